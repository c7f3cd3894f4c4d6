//! Gemini CLI. It tells neither cost nor quota.

use serde_json::Value;

use super::event::{shown_call, shown_error, text, tool_call};
use super::reader::Dialect;
use super::report::{Fault, Report};
use super::text::one_line;
use super::{Ending, Launch, Permissions, Request};

pub(super) const LOGIN_VARIABLES: &[&str] =
    &["GEMINI_CLI_HOME", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID"];

pub(super) fn launch(request: &Request) -> Launch {
    let mode = match request.permissions {
        Permissions::Read => "--approval-mode=default",
        Permissions::Edit => "--approval-mode=auto_edit",
        Permissions::Full => "--approval-mode=yolo",
    };
    // A new worktree is never among the trusted folders.
    let mut launch = Launch::new(&["--output-format=stream-json", "--skip-trust", mode], Gemini::default());
    // The option is a list that is split at every comma.
    let check =
        request.check_rule().filter(|check| request.permissions == Permissions::Edit && !check.contains(','));
    launch.argv.extend(check.map(|check| format!("--allowed-tools=run_shell_command({check})")));
    launch
}

#[derive(Default)]
struct Gemini {
    /// The latest call, by id, for a refusal to name.
    call: (String, String),
    /// The text that follows a tool call is a new answer.
    ran_tool: bool,
    failure: Option<String>,
    /// Gemini CLI's own judgment that a 429 will not clear by retrying.
    quota_is_spent: bool,
}

impl Dialect for Gemini {
    fn event(&mut self, event: &Value, report: &mut Report) {
        match text(&event["type"]) {
            "message" if event["role"] == "assistant" => {
                report.model_answered();
                if std::mem::take(&mut self.ran_tool) {
                    report.answer.clear();
                }
                report.answer.push(text(&event["content"]));
            }
            "tool_use" => {
                report.model_answered();
                self.ran_tool = true;
                self.call = (
                    one_line(text(&event["tool_id"])),
                    tool_call(text(&event["tool_name"]), &event["parameters"]),
                );
            }
            // A tool that is not permitted is not offered at all.
            "tool_result"
                if matches!(text(&event["error"]["type"]), "tool_not_registered" | "policy_violation") =>
            {
                let (id, call) = &self.call;
                report.deny(if event["tool_id"] == *id { call } else { text(&event["error"]["message"]) });
            }
            "result" => {
                report.tokens = event["stats"]["total_tokens"].as_u64();
                let models = event["stats"]["models"].as_object().into_iter().flatten();
                let busiest = models.max_by_key(|(_, stats)| stats["total_tokens"].as_u64());
                report.set_model(busiest.map(|(model, _)| model.as_str()));
                self.failure = (event["status"] == "error").then(|| error_message(event));
            }
            _ => {}
        }
    }

    fn stderr_line(&mut self, line: &str, report: &mut Report) {
        if line.starts_with("Attempt ") && line.contains(" failed") {
            report.retrying = Some(one_line(line));
        }
        self.quota_is_spent |=
            line.starts_with("Error when talking to") && line.contains("TerminalQuotaError");
    }

    fn finish(&mut self, ending: Ending, report: &mut Report) {
        let Some(message) = self.failure.take() else { return };
        if self.quota_is_spent || message.contains("exhausted your daily quota") {
            report.hit_limit(&message, None);
        } else if message.starts_with("[API Error") {
            // The exit status is the HTTP status modulo 256.
            let status = if let Ending::Exited(code) = ending {
                u64::try_from(i64::from(code) + 256).ok()
            } else {
                None
            };
            report.fault = Some(Fault::of_request(status, &message));
        } else {
            report.fault = Some(Fault::Other(message));
        }
    }
}

/// The lines after the first are advice for interactive use.
fn error_message(result: &Value) -> String {
    one_line(text(&result["error"]["message"]).lines().next().unwrap_or("Gemini CLI reported an error"))
}

pub(super) fn readable(event: &Value) -> Option<String> {
    event.get("timestamp")?;
    Some(match text(&event["type"]) {
        "message" if event["delta"] == true => text(&event["content"]).into(),
        "tool_use" => shown_call(text(&event["tool_name"]), &event["parameters"]),
        "tool_result" | "result" if event["status"] == "error" => shown_error(&error_message(event)),
        "tool_result" | "result" => String::new(),
        _ => return None,
    })
}
