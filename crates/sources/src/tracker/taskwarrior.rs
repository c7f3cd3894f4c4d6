//! The output of Taskwarrior's `task export`.

use foldhash::HashSet;
use weir_core::{Priority, Revision, TaskState};

use super::entry::{Entry, Relation};
use super::records::{Format, Records};
use crate::error::Fault;
use crate::format::time::When;
use crate::format::value::Value;

pub(super) const FORMAT: Format =
    Format { name: "taskwarrior", is_lines: false, id_key: "uuid", if_missing: None, parse, text };

fn parse(records: &mut Records) -> Result<Vec<Entry>, Fault> {
    let mut entries = records.map(|_| true, read)?;
    // A template is never finished, yet blocks nothing.
    let templates = entries.iter().filter(|entry| matches!(entry.state, TaskState::NotWork(_)));
    let templates: HashSet<String> = templates.map(|entry| entry.id.clone()).collect();
    for entry in &mut entries {
        entry.mentions.retain(|(_, uuid)| !templates.contains(uuid));
    }
    Ok(entries)
}

fn read(uuid: &str, task: &Value, line: u32) -> Entry {
    let line = Some(line);
    let status = task.get("status").written().map_or("pending".into(), |status| status.to_lowercase());
    let state = match &*status {
        "completed" | "deleted" => TaskState::Finished,
        "recurring" => TaskState::NotWork("the template of a recurring task".to_owned()),
        _ if task.get("start").text().is_some() => TaskState::Started,
        _ => TaskState::Open,
    };
    let mut entry = Entry { line, ..Entry::new(uuid, task.get("description").text(), state) };
    if entry.is_finished() {
        return entry;
    }
    if !matches!(&*status, "pending" | "waiting" | "recurring") {
        entry.hold_for_unknown_state(&status, "pending, completed or deleted", line);
    }
    entry.priority = match task.get("priority") {
        level if level.is("H") => Priority::High,
        level if level.is("L") => Priority::Low,
        _ => Priority::Medium,
    };
    entry.category = task.get("category").string();
    entry.group = task.get("project").string();
    entry.labels = task.get("tags").words();
    // Before version 2.6 this is one string with commas.
    entry.mention(Relation::RequiresIfListed, task.get("depends").words());
    entry.created = entry.time(task, "entry", line);
    let holds = ["wait", "scheduled"].map(|key| entry.holding_time(task, key, line).map(When::in_utc));
    entry.not_before = holds.into_iter().flatten().max().map(When::Exact);
    entry.not_after = entry.holding_time(task, "until", line);
    entry.revision = Revision::of(&entry.title, &text(task));
    entry
}

/// A task has no body, only annotations.
fn text(task: &Value) -> String {
    let notes = task.get("annotations").items().iter().filter_map(|note| note.get("description").text());
    notes.map(|note| format!("- {note}")).collect::<Vec<_>>().join("\n")
}
