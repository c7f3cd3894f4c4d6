//! gptme. Its events are the conversation; a failure shows only in its exit status and its log.

use jiff::Timestamp;
use serde_json::Value;

use super::event::{shown_call, sum, text};
use super::reader::Dialect;
use super::report::{Fault, Report};
use super::text::one_line;
use super::{Ending, Launch, Permissions, Request};

pub(super) const LOGIN_VARIABLES: &[&str] = &["XDG_CONFIG_HOME", "XDG_DATA_HOME"];

const RATE_LIMITED: i32 = 75;
const BAD_LOGIN: i32 = 76;
const NO_SUCH_MODEL: i32 = 77;

pub(super) fn launch(request: &Request) -> Launch {
    let mut launch =
        Launch::new(&["--non-interactive", "--output-format=json", "--tool-format=tool"], Gptme::default());
    // Its shell tool is all or nothing, so it cannot be allowed the `check` command alone.
    launch.argv.extend(match request.permissions {
        Permissions::Read => Some("--tools=read".into()),
        Permissions::Edit => Some("--tools=read,save,append,patch".into()),
        Permissions::Full => None,
    });
    launch
}

#[derive(Default)]
struct Gptme {
    /// The log since `Fatal error occurred`, with its wrapped lines joined.
    fatal: Option<String>,
}

impl Dialect for Gptme {
    fn event(&mut self, event: &Value, report: &mut Report) {
        let content = text(&event["content"]);
        match text(&event["role"]) {
            "assistant" => message(content, &event["metadata"], report),
            "system" if content.ends_with("is not available for execution.") => {
                report.deny(content.split('\'').nth(1).unwrap_or(content));
            }
            _ => {}
        }
    }

    fn stderr_line(&mut self, line: &str, report: &mut Report) {
        let line = line.trim_start_matches(['·', ' ']);
        if let Some(fatal) = &mut self.fatal {
            *fatal = one_line(&format!("{fatal} {}", line.trim_start_matches("ERROR")));
        } else if line.starts_with("ERROR") && line.contains("Fatal error occurred") {
            self.fatal = Some(String::new());
        } else if let Some(warning) =
            line.strip_prefix("WARNING").filter(|w| w.contains("API transient error"))
        {
            report.retrying = Some(one_line(warning));
        }
    }

    fn finish(&mut self, ending: Ending, report: &mut Report) {
        let Ending::Exited(code @ 1..) = ending else { return };
        let fatal = self.fatal.take().unwrap_or_else(|| ending.to_string());
        // The log ends with the place in gptme's source.
        let message = fatal.split(" at /").next().unwrap_or_default();
        let status = number_after(message, "Error code: ");
        let is_spent =
            ["usage_limit_reached", "insufficient_quota"].iter().any(|kind| message.contains(kind));
        report.fault = match code {
            _ if is_spent => {
                let reset =
                    number_after(message, "'resets_at': ").and_then(|s| Timestamp::from_second(s).ok());
                return report.hit_limit(message, reset);
            }
            RATE_LIMITED | BAD_LOGIN | NO_SUCH_MODEL => Some(Fault::Unavailable(message.into())),
            _ if status.is_some() || report.retrying.is_some() => Some(Fault::of_request(status, message)),
            _ => None,
        };
    }
}

/// After a plain answer gptme asks twice whether the model meant to finish, so the answer is all that
/// was said since the last piece of work.
fn message(content: &str, metadata: &Value, report: &mut Report) {
    report.model_answered();
    report.set_model(metadata["model"].as_str());
    let counts = ["input_tokens", "cache_read_tokens", "cache_creation_tokens", "output_tokens"];
    report.add_tokens(sum(&metadata["usage"], &counts));
    report.add_cost(metadata["cost"].as_f64());

    if content.lines().filter_map(call).any(|(tool, _)| tool != "complete") {
        report.answer.clear();
    }
    let prose = content.lines().filter(|line| call(line).is_none()).collect::<Vec<_>>().join("\n");
    if !report.answer.get().ends_with(prose.trim()) {
        prose.lines().for_each(|line| report.answer.push_line(line));
    }
}

/// `@TOOL(ID): ARGUMENTS`
fn call(line: &str) -> Option<(&str, &str)> {
    let (tool, rest) = line.strip_prefix('@')?.split_once('(')?;
    Some((tool, rest.split_once("): ")?.1))
}

fn number_after<T: std::str::FromStr>(text: &str, label: &str) -> Option<T> {
    text.split_once(label)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Also hides the prompt in Gemini CLI's output, which has the same shape.
pub(super) fn readable(event: &Value) -> Option<String> {
    let role = event["role"].as_str().filter(|_| event["type"] == "message")?;
    let said = if role == "assistant" { text(&event["content"]) } else { "" };
    let lines = said.lines().map(|line| match call(line) {
        Some((tool, arguments)) => shown_call(tool, &serde_json::from_str(arguments).unwrap_or_default()),
        None => line.into(),
    });
    Some(lines.collect::<Vec<_>>().join("\n"))
}
