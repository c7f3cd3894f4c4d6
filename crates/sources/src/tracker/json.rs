//! weir's own list of tasks, which a script can make from any other tracker.

use weir_core::{Revision, TaskState};

use super::compose;
use super::entry::{self, Entry, Relation};
use super::records::Format;
use crate::format::value::Value;

pub(super) const FORMAT: Format = Format {
    name: "json",
    is_lines: false,
    id_key: "id",
    if_missing: None,
    parse: |records| records.map(|_| true, read),
    text,
};

fn read(id: &str, task: &Value, line: u32) -> Entry {
    let line = Some(line);
    let word = task.get("state").written().map_or("open".into(), |state| state.to_lowercase());
    let state = match &*word {
        "open" => Some(TaskState::Open),
        "started" => Some(TaskState::Started),
        "waiting" => Some(TaskState::Waiting(word.clone())),
        "done" => Some(TaskState::Finished),
        _ => None,
    };
    let mut entry =
        Entry { line, ..Entry::new(id, task.get("title").text(), state.clone().unwrap_or_default()) };
    if entry.is_finished() {
        return entry;
    }
    if state.is_none() {
        entry.hold_for_unknown_state(&word, "open, started, waiting or done", line);
    }
    entry.priority = entry::priority(task.get("priority"));
    entry.category = task.get("category").string();
    entry.labels = task.get("labels").words();
    entry.mention(Relation::Requires, task.get("requires").names());
    entry.created = entry.time(task, "created", line);
    entry.revision = Revision::of(&entry.title, &text(task));
    entry
}

fn text(task: &Value) -> String {
    compose(&task.get("body").written().unwrap_or_default(), &[])
}
