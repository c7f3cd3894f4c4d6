//! Every harness prints JSON Lines keyed on `type`. Fields are picked one by one, so that a new or
//! changed field costs one figure and never the whole event.

use anstream::adapter::strip_str;
use jiff::Timestamp;
use serde_json::Value;

use super::text::one_line;
use super::{claude, codex, gemini, gptme, opencode};

/// A line of a transcript as a person wants to see it: what the agent said, and which tools it ran.
/// Plain text passes through, less its terminal codes. Bookkeeping is `None`.
pub fn readable(transcript_line: &str) -> Option<String> {
    let harnesses =
        [claude::readable, codex::readable, opencode::readable, gemini::readable, gptme::readable];
    let shown = parse(transcript_line).and_then(|event| harnesses.iter().find_map(|show| show(&event)));
    match shown.as_deref().map(str::trim) {
        Some("") => None,
        shown => Some(strip_str(shown.unwrap_or(transcript_line)).to_string()),
    }
}

pub(super) fn parse(line: &str) -> Option<Value> {
    serde_json::from_str(line).ok().filter(|event: &Value| event["type"].is_string())
}

/// A string field; empty if it is missing.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The sum of those counts that `object` has; `None` if it has none.
pub(super) fn sum(object: &Value, counts: &[&str]) -> Option<u64> {
    counts.iter().filter_map(|count| object[count].as_u64()).reduce(u64::saturating_add)
}

pub(super) fn unix_time(seconds: &Value) -> Option<Timestamp> {
    Timestamp::from_second(seconds.as_i64()?).ok()
}

/// A tool call by its name and its most telling argument, as in `Bash: cargo test`.
pub(super) fn tool_call(name: &str, input: &Value) -> String {
    const TELLING: [&str; 8] =
        ["command", "file_path", "filePath", "pattern", "path", "url", "query", "description"];
    match input.as_str().or_else(|| TELLING.iter().find_map(|key| input[key].as_str())) {
        Some(argument) => one_line(&format!("{name}: {argument}")),
        None => one_line(name),
    }
}

pub(super) fn shown_call(name: &str, input: &Value) -> String {
    format!("→ {}", tool_call(name, input))
}

pub(super) fn shown_error(message: &str) -> String {
    format!("! {}", one_line(message))
}
