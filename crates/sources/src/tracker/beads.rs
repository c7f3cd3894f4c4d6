//! The `issues.jsonl` export of beads.

use foldhash::{HashMap, HashMapExt};
use jiff::Timestamp;
use weir_core::{Priority, Revision, TaskState};

use super::compose;
use super::entry::{self, Entry, Relation};
use super::records::{Format, Records};
use crate::error::Fault;
use crate::format::time::When;
use crate::format::value::Value;

pub(super) const FORMAT: Format = Format {
    name: "beads",
    is_lines: true,
    id_key: "id",
    if_missing: Some("write it with `bd export -o .beads/issues.jsonl`"),
    parse,
    text,
};

/// Types that beads and its orchestrators use for their own bookkeeping.
const NOT_WORK: [&str; 10] =
    ["merge-request", "gate", "molecule", "message", "agent", "role", "rig", "event", "convoy", "milestone"];

/// One line about an issue. A merge can leave several.
struct Version {
    entry: Entry,
    updated_at: Option<Timestamp>,
    is_deleted: bool,
}

impl std::borrow::Borrow<Entry> for Version {
    fn borrow(&self) -> &Entry {
        &self.entry
    }
}

fn parse(records: &mut Records) -> Result<Vec<Entry>, Fault> {
    let is_issue = |record: &Value| record.get("_type").text().is_none_or(|kind| kind == "issue");
    let versions = records.map(is_issue, |id, issue, line| Version {
        entry: read(id, issue, line),
        updated_at: issue.get("updated_at").text().and_then(When::parse).map(When::in_utc),
        is_deleted: issue.get("status").is("tombstone"),
    })?;
    let mut latest = HashMap::with_capacity(versions.len());
    for (position, version) in versions.iter().enumerate() {
        let this = (version.updated_at, position);
        latest.entry(&version.entry.id).and_modify(|best| *best = this.max(*best)).or_insert(this);
    }
    let mut counts = vec![false; versions.len()];
    for (_, position) in latest.into_values() {
        counts[position] = !versions[position].is_deleted;
    }
    Ok(versions
        .into_iter()
        .zip(counts)
        .filter(|(_, counts)| *counts)
        .map(|(version, _)| version.entry)
        .collect())
}

fn read(id: &str, issue: &Value, line: u32) -> Entry {
    let line = Some(line);
    let mut entry = Entry { line, ..Entry::new(id, issue.get("title").text(), state(issue)) };
    let dependencies = issue.get("dependencies").items().iter();
    entry.mentions = dependencies
        .filter_map(|dependency| Some((relation(dependency)?, dependency.get("depends_on_id").string()?)))
        .collect();
    if entry.is_finished() {
        // A closed child still opens an `any-children` gate, and a closed parent still defers its children.
        let is_closed = issue.get("status").is("closed");
        entry.mentions.retain(|(relation, _)| is_closed && *relation == Relation::HeirOf);
        entry.not_before = issue.get("defer_until").text().and_then(When::parse);
        return entry;
    }
    entry.priority = match issue.get("priority").text().map(|level| level.trim_start_matches(['P', 'p'])) {
        // Some versions leave out a 0.
        None | Some("0") => Priority::Urgent,
        Some("1") => Priority::High,
        Some("3" | "4") => Priority::Low,
        Some(_) => entry::priority(issue.get("priority")),
    };
    entry.group = Some(issue.get("issue_type").text().unwrap_or("task").to_owned());
    entry.epic = issue.get("issue_type").is("epic");
    entry.labels = issue.get("labels").words();
    entry.assignees = entry::assignees(issue.get("assignee"));
    entry.created = entry.time(issue, "created_at", line);
    entry.not_before = entry.holding_time(issue, "defer_until", line);
    entry.revision = Revision::of(&entry.title, &text(issue));
    entry
}

fn state(issue: &Value) -> TaskState {
    let status = issue.get("status").written().map_or("open".into(), |status| status.to_lowercase());
    let flag = ["pinned", "ephemeral", "wisp", "is_template"]
        .into_iter()
        .find(|flag| issue.get(flag).is("true") || issue.get(flag).is("1"));
    let kind = NOT_WORK.into_iter().find(|kind| issue.get("issue_type").is(kind));
    match (&*status, flag.or(kind)) {
        // A pinned issue stays for good, and blocks nothing.
        ("closed" | "pinned" | "tombstone", _) => TaskState::Finished,
        (_, Some(what)) => TaskState::NotWork(what.trim_start_matches("is_").to_owned()),
        ("hooked", _) => TaskState::NotWork("hooked by another orchestrator".to_owned()),
        ("open", _) => TaskState::Open,
        ("in_progress", _) => TaskState::Started,
        // `bd defer --until` sets both, and nothing sets the status back when the day comes.
        ("deferred", _) if issue.get("defer_until").text().is_some() => TaskState::Open,
        _ => TaskState::Waiting(status),
    }
}

fn relation(dependency: &Value) -> Option<Relation> {
    match dependency.get("type").text()? {
        "blocks" | "conditional-blocks" => Some(Relation::RequiresIfListed),
        "parent-child" => Some(Relation::HeirOf),
        "waits-for" => {
            // Depending on the version, this is an object or the text of one.
            let metadata = dependency.get("metadata");
            let inner: Option<Value> = metadata.text().and_then(|text| serde_json::from_str(text).ok());
            let any = inner.as_ref().unwrap_or(metadata).get("gate").is("any-children");
            Some(if any { Relation::AwaitsAnyChild } else { Relation::AwaitsAllChildren })
        }
        _ => None,
    }
}

fn text(issue: &Value) -> String {
    let parts = [("Design", "design"), ("Acceptance criteria", "acceptance_criteria"), ("Notes", "notes")];
    let parts = parts.map(|(heading, key)| (heading, issue.get(key).text()));
    compose(issue.get("description").text().unwrap_or_default(), &parts)
}
