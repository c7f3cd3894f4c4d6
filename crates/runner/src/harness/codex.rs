//! Codex. Its quota, its model and the kind of a failure are not on stdout, but in its rollout file.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde_json::Value;
use weir_core::{Limit, Window};

use super::event::{self, list, shown_call, shown_error, sum, text, tool_call, unix_time};
use super::reader::Dialect;
use super::report::{Fault, Report};
use super::text::one_line;
use super::{Ending, Launch, Permissions, Request};

pub(super) const LOGIN_VARIABLES: &[&str] = &["CODEX_HOME"];

/// The figures are repeated after every request, so the end of a rollout has them all.
const ROLLOUT_TAIL: u64 = 4 * 1024 * 1024;
/// A rollout is filed under the day on which its session began.
const DAYS_SEARCHED: usize = 8;
/// `input_tokens` includes the cached ones.
const COUNTS: [&str; 2] = ["input_tokens", "output_tokens"];

pub(super) fn launch(request: &Request) -> Launch {
    let variable = |name: &str| request.env.get(OsStr::new(name)).filter(|value| !value.is_empty());
    let home = variable("CODEX_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(Path::new(variable("HOME")?).join(".codex")));
    let codex =
        Codex { sessions: home.map(|home| request.dir.join(home).join("sessions")), ..Codex::default() };
    let sandbox = match request.permissions {
        Permissions::Read => "--sandbox=read-only",
        Permissions::Edit => "--sandbox=workspace-write",
        Permissions::Full => "--dangerously-bypass-approvals-and-sandbox",
    };
    Launch::new(
        &["exec", "--json", "--skip-git-repo-check", "-c", "approval_policy=never", sandbox, "-"],
        codex,
    )
}

#[derive(Default)]
struct Codex {
    sessions: Option<PathBuf>,
    thread: Option<String>,
    /// The message of `turn.failed`.
    failure: Option<String>,
    /// The rollout's `codex_error_info`: a word, or an object with one key.
    error_info: Value,
    has_credits: bool,
}

impl Dialect for Codex {
    fn event(&mut self, event: &Value, report: &mut Report) {
        let item = &event["item"];
        match text(&event["type"]) {
            "thread.started" => self.thread = event["thread_id"].as_str().map(one_line),
            // Items of the type `error` are warnings of Codex's own.
            "item.started" | "item.completed" if item["type"] != "error" => {
                report.model_answered();
                if item["type"] == "agent_message" {
                    report.say(text(&item["text"]));
                } else if let Some(what) = refused(item) {
                    report.deny(&what);
                }
            }
            "error" => report.retrying = Some(one_line(text(&event["message"]))),
            "turn.completed" => {
                report.model_answered();
                report.tokens = sum(&event["usage"], &COUNTS);
            }
            "turn.failed" => self.failure = Some(one_line(text(&event["error"]["message"]))),
            _ => {}
        }
    }

    fn stderr_line(&mut self, line: &str, report: &mut Report) {
        if let Some((_, error)) = line.split_once("codex_core::tools::router: error=")
            && error.contains("rejected")
        {
            report.deny(error);
        }
    }

    fn finish(&mut self, _: Ending, report: &mut Report) {
        // Without its rollout a session still has an outcome; its quota stays unknown.
        let rollout = self.rollout().and_then(|path| end_of(&path).ok()).unwrap_or_default();
        rollout.lines().filter_map(event::parse).for_each(|line| self.rollout_line(&line, report));

        if self.has_credits && report.windows.iter().any(|window| window.used >= 1.0) {
            report.limit = Some(Limit { resets_at: None });
        }
        let Some(message) = self.failure.take() else { return };
        let detail = self.error_info.as_object().and_then(|info| info.iter().next());
        let kind = detail.map_or(text(&self.error_info), |(kind, _)| kind);
        report.fault = Some(match kind {
            "usage_limit_exceeded" => return report.hit_limit(&message, None),
            "" if message.contains("hit your usage limit") => return report.hit_limit(&message, None),
            "context_window_exceeded" => Fault::TooLong(message),
            "bad_request" | "sandbox_error" | "cyber_policy" => Fault::Other(message),
            _ => Fault::of_request(
                detail.and_then(|(_, detail)| detail["http_status_code"].as_u64()),
                &message,
            ),
        });
    }
}

impl Codex {
    /// `sessions/YYYY/MM/DD/rollout-TIME-THREAD.jsonl`
    fn rollout(&self) -> Option<PathBuf> {
        let ending = format!("-{}.jsonl", self.thread.as_ref()?);
        let years = latest_first(self.sessions.clone()?);
        let days = years.into_iter().flat_map(latest_first).flat_map(latest_first).take(DAYS_SEARCHED);
        days.flat_map(latest_first).find(|path| path.to_string_lossy().ends_with(&ending))
    }

    fn rollout_line(&mut self, line: &Value, report: &mut Report) {
        let payload = &line["payload"];
        match (text(&line["type"]), text(&payload["type"])) {
            ("turn_context" | "token_usage_record", _) => report.set_model(payload["model"].as_str()),
            ("event_msg", "token_count") => {
                // A running total, except that Codex zeroes it when the context overflows.
                report.tokens = sum(&payload["info"]["total_token_usage"], &COUNTS).max(report.tokens);
                let limits = &payload["rate_limits"];
                let windows: Vec<_> =
                    ["primary", "secondary"].iter().filter_map(|key| window(&limits[key])).collect();
                if !windows.is_empty() {
                    report.windows = windows;
                    self.has_credits = limits["credits"]["has_credits"] == true;
                }
            }
            ("event_msg", "task_complete") => self.error_info = payload["error"]["codex_error_info"].clone(),
            _ => {}
        }
    }
}

/// Where its sandbox cannot start, as in many containers, Codex goes on and exits with 0.
fn refused(item: &Value) -> Option<String> {
    let output = text(&item["aggregated_output"]);
    let has_no_sandbox = output.starts_with("bwrap: ") || output.starts_with("error building bubblewrap");
    match (text(&item["type"]), text(&item["status"])) {
        ("file_change", "failed") => Some(tool_call("edit", &item["changes"][0])),
        ("command_execution", "declined") => Some(tool_call("shell", item)),
        ("command_execution", "failed") if has_no_sandbox => Some(format!("its sandbox: {output}")),
        _ => None,
    }
}

fn window(window: &Value) -> Option<Window> {
    Some(Window {
        minutes: window["window_minutes"].as_u64()?.try_into().ok()?,
        used: window["used_percent"].as_f64()? / 100.0,
        resets_at: unix_time(&window["resets_at"]),
    })
}

fn latest_first(folder: PathBuf) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort_unstable_by(|a, b| b.cmp(a));
    paths
}

fn end_of(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(ROLLOUT_TAIL)))?;
    let mut bytes = Vec::new();
    file.take(ROLLOUT_TAIL).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn readable(event: &Value) -> Option<String> {
    let item = &event["item"];
    Some(match (text(&event["type"]), text(&item["type"])) {
        ("item.started", "command_execution") => shown_call("shell", item),
        ("item.completed", "agent_message") => text(&item["text"]).into(),
        ("item.completed", "file_change") => {
            let changes =
                list(&item["changes"]).iter().map(|change| shown_call(text(&change["kind"]), change));
            changes.collect::<Vec<_>>().join("\n")
        }
        ("item.completed", "mcp_tool_call") => shown_call(text(&item["tool"]), &item["arguments"]),
        ("item.completed", "web_search") => shown_call("search", item),
        ("item.completed", "error") => shown_error(text(&item["message"])),
        // Gemini CLI's errors have this shape too. `turn.failed` repeats the last of them.
        ("error", _) => shown_error(event["message"].as_str()?),
        (kind, _) if ["thread.", "turn.", "item."].iter().any(|family| kind.starts_with(family)) => {
            String::new()
        }
        _ => return None,
    })
}
