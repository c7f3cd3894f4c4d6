//! Claude Code.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde_json::Value;
use weir_core::{Limit, Window};

use super::event::{list, shown_call, shown_error, sum, text, tool_call, unix_time};
use super::reader::Dialect;
use super::report::{FIVE_HOURS, Fault, Report, SEVEN_DAYS};
use super::text::one_line;
use super::{Launch, Permissions, Request};

pub(super) const LOGIN_VARIABLES: &[&str] = &["CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR"];

/// Claude Code refuses a budget of zero.
const LEAST_BUDGET_USD: f64 = 0.0001;
/// More messages than a session's subagents have under way at once.
const OPEN_MESSAGES: usize = 64;

pub(super) fn launch(request: &Request) -> Launch {
    let mut launch = Launch::new(&["--print", "--output-format=stream-json", "--verbose"], Claude::default());
    let argv = &mut launch.argv;
    match request.permissions {
        Permissions::Read => {
            argv.extend(["--permission-mode=dontAsk".into(), "--tools=Read,Grep,Glob".into()])
        }
        Permissions::Edit => {
            argv.push("--permission-mode=acceptEdits".into());
            argv.extend(request.check_rule().map(|check| format!("--allowedTools=Bash({check})")));
        }
        Permissions::Full => argv.push("--dangerously-skip-permissions".into()),
    }
    argv.extend(request.budget_usd.map(|usd| format!("--max-budget-usd={:.4}", usd.max(LEAST_BUDGET_USD))));
    launch
}

#[derive(Default)]
struct Claude {
    /// The tokens counted for the latest messages, each of which is printed once per content block.
    counted: VecDeque<(String, u64)>,
    /// The reset of the window that the latest quota event is about.
    resets_at: Option<Timestamp>,
}

impl Dialect for Claude {
    fn event(&mut self, event: &Value, report: &mut Report) {
        match (text(&event["type"]), text(&event["subtype"])) {
            ("assistant", _) if !is_error_message(event) => self.message(event, report),
            ("rate_limit_event", _) => self.quota(&event["rate_limit_info"], report),
            ("system", "api_retry") => report.retrying = Some(retried_error(event)),
            ("result", _) => self.result(event, report),
            _ => {}
        }
    }
}

impl Claude {
    fn message(&mut self, event: &Value, report: &mut Report) {
        let message = &event["message"];
        report.model_answered();
        self.count(message, report);
        let is_subagent = event["parent_tool_use_id"].is_string();
        if !is_subagent {
            report.set_model(message["model"].as_str());
            if let Some(block) = list(&message["content"]).iter().rfind(|block| block["type"] == "text") {
                report.say(text(&block["text"]));
            }
        }
    }

    /// Keeps a count for a session that is cut off before its `result`.
    fn count(&mut self, message: &Value, report: &mut Report) {
        let counts =
            ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
        let Some(tokens) = sum(&message["usage"], &counts) else { return };
        let id = one_line(text(&message["id"]));
        let seen = self.counted.iter().position(|(seen, _)| *seen == id);
        let earlier = seen.and_then(|at| self.counted.remove(at)).map_or(0, |(_, tokens)| tokens);
        report.add_tokens(Some(tokens.saturating_sub(earlier)));
        self.counted.push_front((id, tokens.max(earlier)));
        self.counted.truncate(OPEN_MESSAGES);
    }

    /// A `status` of `rejected` proves nothing here: it follows a transient 429 too.
    fn quota(&mut self, info: &Value, report: &mut Report) {
        self.resets_at = unix_time(&info["resetsAt"]);
        let overage = info["isUsingOverage"] == true;
        report.limit = overage.then_some(Limit { resets_at: self.resets_at });

        let window = |(name, minutes): (&str, u32)| {
            let window = &info["unifiedWindows"][name];
            let least = if overage && info["rateLimitType"] == name { 1.0 } else { 0.0 };
            let used = window["utilization"].as_f64()?.max(least);
            Some(Window { minutes, used, resets_at: unix_time(&window["resetsAt"]) })
        };
        let windows = [("five_hour", FIVE_HOURS), ("seven_day", SEVEN_DAYS)].map(window);
        if windows.iter().any(Option::is_some) {
            report.windows = windows.into_iter().flatten().collect();
        }
    }

    fn result(&self, result: &Value, report: &mut Report) {
        // Both are running totals that include subagents, which `usage` leaves out.
        let counts = ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens"];
        let models = result["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
        let tokens = models.filter_map(|model| sum(model, &counts)).reduce(u64::saturating_add);
        report.tokens = tokens.or(report.tokens);
        report.cost_usd = result["total_cost_usd"].as_f64().or(report.cost_usd);
        for denial in list(&result["permission_denials"]) {
            report.deny(&tool_call(text(&denial["tool_name"]), &denial["tool_input"]));
        }

        // `subtype` is `success` after an API error too.
        if result["is_error"] != true {
            report.fault = None;
            if let Some(answer) = result["result"].as_str().filter(|answer| !answer.is_empty()) {
                report.say(answer);
            }
            return;
        }
        let message = error_message(result);
        let status = result["api_error_status"].as_u64();
        let reason = text(&result["terminal_reason"]);
        report.fault = Some(match text(&result["api_error"]) {
            "usage_limit_reached" => return report.hit_limit(&message, self.resets_at),
            _ if result["subtype"] == "error_max_budget_usd" => Fault::Unavailable(message),
            _ if matches!(reason, "prompt_too_long" | "blocking_limit") => Fault::TooLong(message),
            _ if reason == "api_error" || status.is_some() => Fault::of_request(status, &message),
            _ => Fault::Other(message),
        });
    }
}

/// Claude Code prints its own errors as if the model had said them.
fn is_error_message(event: &Value) -> bool {
    event["is_api_error_message"] == true || event["message"]["model"] == "<synthetic>"
}

fn error_message(result: &Value) -> String {
    let sources = [&result["result"], &result["errors"][0], &result["subtype"]];
    one_line(sources.into_iter().find_map(Value::as_str).unwrap_or("error"))
}

fn retried_error(event: &Value) -> String {
    let status = event["error_status"].as_u64().map(|status| format!(" ({status})")).unwrap_or_default();
    one_line(&format!("{}{status}", text(&event["error"])))
}

pub(super) fn readable(event: &Value) -> Option<String> {
    event.get("session_id")?;
    let blocks = |show: fn(&Value) -> Option<String>| {
        list(&event["message"]["content"]).iter().filter_map(show).collect::<Vec<_>>().join("\n")
    };
    Some(match (text(&event["type"]), text(&event["subtype"])) {
        ("assistant", _) if !is_error_message(event) => blocks(|block| match text(&block["type"]) {
            "text" => Some(text(&block["text"]).into()),
            "tool_use" => Some(shown_call(text(&block["name"]), &block["input"])),
            _ => None,
        }),
        ("user", _) => {
            blocks(|block| block["content"].as_str().filter(|_| block["is_error"] == true).map(shown_error))
        }
        ("system", "api_retry") => shown_error(&format!("retrying: {}", retried_error(event))),
        ("result", _) if event["is_error"] == true => shown_error(&error_message(event)),
        _ => String::new(),
    })
}
