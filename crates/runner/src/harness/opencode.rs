//! opencode. It shows quota only in the response headers of a request that failed.

use jiff::Timestamp;
use serde_json::Value;
use weir_core::Window;

use super::event::{shown_call, shown_error, sum, text, tool_call, unix_time};
use super::reader::Dialect;
use super::report::{FIVE_HOURS, Fault, Report, SEVEN_DAYS};
use super::text::one_line;
use super::{Launch, Permissions, Request};

pub(super) const LOGIN_VARIABLES: &[&str] =
    &["XDG_CONFIG_HOME", "XDG_DATA_HOME", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"];

pub(super) fn launch(request: &Request) -> Launch {
    // Without a title it spends a request on making one up.
    let opencode = Opencode { model: request.model.map(Into::into) };
    let mut launch = Launch::new(&["run", "--format=json", "--title=weir"], opencode);
    // It edits in `$PWD`, whatever its working directory is.
    launch.env.push(("PWD".into(), request.dir.to_string_lossy().into()));
    match request.permissions {
        Permissions::Read => launch.env.push(permission("deny", None)),
        Permissions::Edit => launch.env.push(permission("allow", request.check_rule())),
        Permissions::Full => launch.argv.push("--auto".into()),
    }
    launch
}

/// The last rule that matches wins, so the order of the keys matters. A `deny` lets the agent go on,
/// where the default `ask` would end the session.
fn permission(edit: &str, check: Option<String>) -> (String, String) {
    let check = check.map(|check| format!(r#",{}:"allow""#, Value::from(check))).unwrap_or_default();
    let outside = r#""webfetch":"deny","websearch":"deny","external_directory":"deny""#;
    ("OPENCODE_PERMISSION".into(), format!(r#"{{"edit":"{edit}","bash":{{"*":"deny"{check}}},{outside}}}"#))
}

struct Opencode {
    /// The one that was asked for: no event names it.
    model: Option<String>,
}

impl Dialect for Opencode {
    fn event(&mut self, event: &Value, report: &mut Report) {
        let part = &event["part"];
        match text(&event["type"]) {
            "text" => report.say(text(&part["text"])),
            "tool_use" if is_refusal(text(&part["state"]["error"])) => {
                report.deny(&tool_call(text(&part["tool"]), &part["state"]["input"]));
            }
            "tool_use" => {}
            "step_finish" => {
                report.add_tokens(sum(&part["tokens"], &["input", "output", "reasoning"]));
                report.add_tokens(sum(&part["tokens"]["cache"], &["read", "write"]));
                report.add_cost(part["cost"].as_f64());
            }
            "error" => return failure(&event["error"], report),
            _ => return,
        }
        // It goes on after some errors, such as an overflow that compacting the context cures.
        report.fault = None;
        report.model_answered();
        report.set_model(self.model.as_deref());
    }
}

fn is_refusal(error: &str) -> bool {
    error.starts_with("The user rejected permission") || error.starts_with("The user has specified a rule")
}

fn failure(error: &Value, report: &mut Report) {
    let data = &error["data"];
    let message = error_message(error);
    let headers = Headers(&data["responseHeaders"]);
    let body: Value = serde_json::from_str(text(&data["responseBody"])).unwrap_or_default();
    let status = data["statusCode"].as_u64();
    report.windows = headers.windows();

    let is_spent = matches!(text(&body["error"]["type"]), "usage_limit_reached" | "insufficient_quota")
        || (status == Some(429) && report.windows.iter().any(|window| window.used >= 1.0));
    report.fault = Some(match text(&error["name"]) {
        _ if is_spent => return report.hit_limit(&message, unix_time(&body["error"]["resets_at"])),
        "APIError" | "ProviderAuthError" => Fault::of_request(status, &message),
        "ContextOverflowError" => Fault::TooLong(message),
        _ => Fault::Other(message),
    });
}

fn error_message(error: &Value) -> String {
    one_line(error["data"]["message"].as_str().unwrap_or(text(&error["name"])))
}

struct Headers<'a>(&'a Value);

impl Headers<'_> {
    /// The windows of an Anthropic subscription, or else of an OpenAI one.
    fn windows(&self) -> Vec<Window> {
        let anthropic = [("5h", FIVE_HOURS), ("7d", SEVEN_DAYS)].map(|(name, minutes)| {
            let prefix = format!("anthropic-ratelimit-unified-{name}");
            Some(Window {
                minutes,
                used: self.get(&prefix, "utilization")?,
                resets_at: self.time(&prefix, "reset"),
            })
        });
        let openai = ["x-codex-primary", "x-codex-secondary"].map(|prefix| {
            let used = self.get::<f64>(prefix, "used-percent")? / 100.0;
            Some(Window {
                minutes: self.get(prefix, "window-minutes")?,
                used,
                resets_at: self.time(prefix, "reset-at"),
            })
        });
        let windows = if anthropic.iter().any(Option::is_some) { anthropic } else { openai };
        windows.into_iter().flatten().collect()
    }

    fn get<T: std::str::FromStr>(&self, prefix: &str, name: &str) -> Option<T> {
        self.0[format!("{prefix}-{name}")].as_str()?.parse().ok()
    }

    fn time(&self, prefix: &str, name: &str) -> Option<Timestamp> {
        Timestamp::from_second(self.get(prefix, name)?).ok()
    }
}

pub(super) fn readable(event: &Value) -> Option<String> {
    event.get("sessionID")?;
    let part = &event["part"];
    Some(match text(&event["type"]) {
        "text" => text(&part["text"]).into(),
        "tool_use" => {
            let error = part["state"]["error"].as_str().map(shown_error).unwrap_or_default();
            format!("{}\n{error}", shown_call(text(&part["tool"]), &part["state"]["input"]))
        }
        "error" => shown_error(&error_message(&event["error"])),
        _ => String::new(),
    })
}
