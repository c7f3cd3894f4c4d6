//! Tasks as their trackers show them, in terms that no longer depend on the tracker.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Priority, Revision};

/// All that one source showed at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Listing {
    /// Finished ones too. Ids are unique.
    pub tasks: Vec<Task>,
    pub problems: Vec<Problem>,
    /// Why the source as a whole could not be read. Its tasks are then unknown, not absent.
    pub unreadable: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Task {
    /// As the tracker writes it.
    pub id: String,
    pub title: String,
    pub state: TaskState,
    pub priority: Priority,
    /// A `category` field, which outranks the labels.
    pub category: Option<String>,
    /// The type or project: the category when neither a field nor a label gives one.
    pub group: Option<String>,
    pub labels: Vec<String>,
    pub links: Vec<Link>,
    /// Never work in itself, even with no children.
    pub epic: bool,
    /// Pins the task only where one of these names a configured agent.
    pub assignees: Vec<String>,
    pub created: Option<Timestamp>,
    /// Held while this is later than now.
    pub not_before: Option<Timestamp>,
    /// Held once this has passed.
    pub not_after: Option<Timestamp>,
    pub recurs: Option<SignedDuration>,
    pub revision: Revision,
    pub place: Place,
}

impl Task {
    /// When a recurring task that is finished at `now` comes back. Whole days count from local midnight.
    pub fn next_due(&self, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        const DAY: i64 = 24 * 60 * 60;
        let every = self.recurs?;
        let later_of = |from: Timestamp| self.not_before.map_or(from, |wait| wait.max(from));
        if every.as_secs() % DAY != 0 {
            return later_of(now).checked_add(every).ok();
        }
        let days = Span::new().try_days(every.as_secs() / DAY).ok()?;
        let from = later_of(crate::time::start_of_day(now, zone)).to_zoned_datetime(zone.clone());
        Some(from.checked_add(days).ok()?.timestamp())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskState {
    #[default]
    Open,
    Started,
    /// Unfinished, and held by its tracker. The text is what it waits for, or else its status.
    Waiting(String),
    /// Unfinished, so it blocks its dependents, but not work and nothing to ask a person about:
    /// a template, a message, a gate. The text says what it is.
    NotWork(String),
    Finished,
}

/// An edge to other tasks, which are given by their position in the same [`Listing`].
///
/// Sources resolve names; whether a target counts as finished is for the core to say, since the ledger may
/// know better than the tracker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Link {
    /// Blocked while the target is unfinished.
    Requires(usize),
    /// Blocked until one of the targets is finished.
    RequiresAny(Vec<usize>),
    /// Blocked by a name that is no readable task.
    Unresolved(String),
    /// This task makes its parent an umbrella. With `inherits`, it is blocked while the parent is.
    Parent { parent: usize, inherits: bool },
}

impl Link {
    /// The tasks of which it needs one finished.
    pub(crate) fn targets(&self) -> &[usize] {
        match self {
            Self::Requires(target) => std::slice::from_ref(target),
            Self::RequiresAny(targets) => targets,
            Self::Unresolved(_) | Self::Parent { .. } => &[],
        }
    }
}

/// Where a task is written, within its source.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The task's own file, relative to the source's path. Empty where the source is one file or command.
    pub file: String,
    pub line: Option<u32>,
}

/// A fault in a user's file. It never stops the rest from loading.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    /// Relative to the workspace where it lies inside; for a command, the command.
    pub path: String,
    pub line: Option<u32>,
    pub message: String,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path, self.message),
            None => write!(f, "{}: {}", self.path, self.message),
        }
    }
}
