//! From a program's output and its ending to an outcome.

use std::fmt;

use anstream::adapter::strip_str;
use jiff::Timestamp;
use serde_json::Value;
use weir_core::{Outcome, Usage};

use super::report::{Fault, Report};
use super::text::last_words;
use super::{claim, command, event};

/// The caller cuts longer lines. An event holds a whole file when the agent writes one.
pub const MAX_LINE: usize = 4 * 1024 * 1024;

/// Reads one session's output as it comes, in bounded memory.
pub struct Reader {
    /// `None` for a `command`, which prints text and no events.
    dialect: Option<Box<dyn Dialect>>,
    report: Report,
}

/// How one CLI reports on a session.
pub(super) trait Dialect: Send {
    fn event(&mut self, event: &Value, report: &mut Report);

    fn stderr_line(&mut self, _line: &str, _report: &mut Report) {}

    /// Adds what is known only once the process has ended.
    fn finish(&mut self, _ending: Ending, _report: &mut Report) {}
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    /// By weir, for a reason that has nothing to do with the work.
    Stopped,
}

/// How a session went by the program's own account, before weir verifies it.
#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    pub outcome: Outcome,
    /// The outcome is the agent's own `weir: …` line.
    pub explicit: bool,
    pub note: Option<String>,
    /// The end of the final answer.
    pub text: String,
    /// What the agent tried and was not permitted, such as `Bash: git push`.
    pub denied: Vec<String>,
    pub usage: Usage,
}

impl Reader {
    pub(super) fn of_events(dialect: Box<dyn Dialect>) -> Self {
        Self { dialect: Some(dialect), report: Report::default() }
    }

    pub(super) fn of_text() -> Self {
        Self { dialect: None, report: Report::default() }
    }

    pub fn stdout_line(&mut self, line: &str) {
        let Some(dialect) = &mut self.dialect else {
            return self.report.answer.push_line(&strip_str(line).to_string());
        };
        match event::parse(line) {
            Some(event) => dialect.event(&event, &mut self.report),
            // An event that was cut short.
            None if line.starts_with('{') => {}
            None => self.report.stderr.push_line(&strip_str(line).to_string()),
        }
    }

    pub fn stderr_line(&mut self, line: &str) {
        let line = strip_str(line).to_string();
        if let Some(dialect) = &mut self.dialect {
            dialect.stderr_line(&line, &mut self.report);
        }
        self.report.stderr.push_line(&line);
    }

    pub fn finish(self, ending: Ending, now: Timestamp) -> Answer {
        let Self { mut dialect, mut report } = self;
        match &mut dialect {
            Some(dialect) => dialect.finish(ending, &mut report),
            None => command::finish(ending, &mut report),
        }
        let text = report.answer.get();
        let (outcome, explicit, note) = match (mishap(&report, ending), claim::find(text)) {
            (Some((outcome, why)), _) => (outcome, false, Some(why)),
            (None, Some(claim)) => (claim.outcome, true, claim.note),
            // A model that leaves out the line has often stopped short, and says why.
            (None, None) => (Outcome::Done, false, dialect.and_then(|_| last_words(text))),
        };
        Answer { outcome, explicit, note, text: text.into(), usage: report.usage(now), denied: report.denied }
    }
}

/// The outcome and its reason, unless the session ran to its end.
fn mishap(report: &Report, ending: Ending) -> Option<(Outcome, String)> {
    use Outcome::{Failed, Unavailable};
    Some(match (&report.fault, &report.retrying) {
        _ if ending == Ending::Stopped => (Unavailable, ending.to_string()),
        (Some(Fault::Unavailable(why)), _) => (Unavailable, why.clone()),
        (Some(Fault::TooLong(why)), _) => (Failed, why.clone()),
        (Some(Fault::Other(why)), _) if report.reached_model => (Failed, why.clone()),
        (Some(Fault::Other(why)), _) => (Unavailable, why.clone()),
        (None, Some(error)) if ending == Ending::TimedOut => {
            (Unavailable, format!("timed out while retrying: {error}"))
        }
        (None, _) if !report.reached_model => (Unavailable, report.explained(ending)),
        (None, _) if ending == Ending::Exited(0) => return None,
        (None, _) => (Failed, report.explained(ending)),
    })
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Stopped => f.write_str("was stopped by weir"),
        }
    }
}
