//! One task as its own file or record gives it. This is what the cache holds.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use weir_core::{Priority, Revision, TaskState};

use crate::error::{Fault, quote};
use crate::format::time::When;
use crate::format::value::Value;

/// A [`weir_core::Task`] whose names are not yet resolved, nor its times placed in a zone.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entry {
    pub id: String,
    pub title: String,
    pub state: TaskState,
    pub priority: Priority,
    pub category: Option<String>,
    pub group: Option<String>,
    pub labels: Vec<String>,
    pub mentions: Vec<(Relation, String)>,
    pub epic: bool,
    pub assignees: Vec<String>,
    pub created: Option<When>,
    pub not_before: Option<When>,
    pub not_after: Option<When>,
    pub recurs: Option<SignedDuration>,
    pub revision: Revision,
    pub line: Option<u32>,
    /// What is wrong with it, though it is still a task.
    pub faults: Vec<Fault>,
}

/// What a task says about another.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Relation {
    /// Blocked until the other is finished, and for good if there is no such task.
    Requires,
    /// Blocked until the other is finished, if there is one.
    RequiresIfListed,
    ChildOf,
    /// A child that is blocked, or deferred, while its parent is.
    HeirOf,
    AwaitsAllChildren,
    AwaitsAnyChild,
}

impl Entry {
    pub fn new(id: &str, title: Option<&str>, state: TaskState) -> Self {
        Self { id: id.to_owned(), title: title.unwrap_or(id).to_owned(), state, ..Self::default() }
    }

    /// Most tasks are finished, and nothing else about them matters. Readers stop here to keep them small.
    pub fn is_finished(&self) -> bool {
        self.state == TaskState::Finished
    }

    pub fn mention(&mut self, relation: Relation, names: impl IntoIterator<Item = String>) {
        self.mentions.extend(names.into_iter().map(|name| (relation, name)));
    }

    /// Holds a task that could otherwise be ready.
    pub fn hold(&mut self, why: impl Into<String>) {
        if matches!(self.state, TaskState::Open | TaskState::Started) {
            self.state = TaskState::Waiting(why.into());
        }
    }

    /// Reads the time under `key`. One that cannot be read is a fault.
    pub fn time(&mut self, fields: &Value, key: &str, line: Option<u32>) -> Option<When> {
        let text = fields.get(key).written()?;
        let when = When::parse(&text);
        if when.is_none() {
            let message =
                format!("`{key}` is {}, not a date such as 2026-07-01 or 2026-07-01 09:30", quote(&text));
            self.faults.push(Fault::new(message).on(line));
        }
        when
    }

    /// Reads a time that decides whether the task may run. One that cannot be read also holds the task.
    pub fn holding_time(&mut self, fields: &Value, key: &str, line: Option<u32>) -> Option<When> {
        let when = self.time(fields, key, line);
        if let (None, Some(text)) = (when, fields.get(key).written()) {
            self.hold(text);
        }
        when
    }

    /// A state that its tracker does not have: the task is held, and reported.
    pub fn hold_for_unknown_state(&mut self, state: &str, known: &str, line: Option<u32>) {
        self.hold(state);
        self.faults.push(Fault::new(format!("{} is not a state; use {known}", quote(state))).on(line));
    }
}

/// A priority that is written as a word.
pub(super) fn priority(word: &Value) -> Priority {
    word.text().and_then(|word| word.parse().ok()).unwrap_or_default()
}

/// People, who are often written with a leading `@`.
pub(super) fn assignees(names: &Value) -> Vec<String> {
    names.words().iter().map(|name| name.trim_start_matches('@').to_owned()).collect()
}

/// A status in lower case with only its letters and digits, so that `Won't do` equals `wont_do`.
pub(super) fn folded(status: &str) -> String {
    status.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
