//! GitHub's issues as tasks.

use weir_core::{Listing, Priority, Problem, Revision, Task, TaskState};

use super::compose;
use super::draft::Draft;
use super::entry::{Entry, Relation, folded};
use crate::error::Fault;
use crate::format::time::When;
use crate::github::issues::Issue;
use crate::{Context, Feed};

pub(super) fn read(cx: &Context, feed: &Feed) -> Result<Listing, Problem> {
    let mut draft = Draft::new(cx, feed.place(cx), None);
    for issue in issues(cx, feed).map_err(|fault| fault.at(feed.place(cx)))? {
        draft.add(String::new(), Ok(entry(issue)));
    }
    Ok(draft.finish())
}

pub(super) fn text(cx: &Context, feed: &Feed, task: &Task) -> Result<String, Fault> {
    let issue = issues(cx, feed)?.into_iter().find(|issue| issue.number.to_string() == task.id);
    let text = issue.and_then(|issue| issue.text);
    let (_, body) = text.ok_or_else(|| Fault::new(format!("issue {} is no longer work", task.id)))?;
    Ok(compose(&body, &[]))
}

fn issues(cx: &Context, feed: &Feed) -> Result<Vec<Issue>, Fault> {
    Ok(serde_json::from_slice(&feed.open(cx)?.bytes()?)?)
}

fn entry(issue: Issue) -> Entry {
    let (title, body) = issue.text.unwrap_or_else(|| (format!("Issue {}", issue.number), String::new()));
    let state = match issue.held.or_else(|| issue.labels.iter().find(|label| holds(label)).cloned()) {
        _ if !issue.is_open => TaskState::Finished,
        Some(what) => TaskState::Waiting(what),
        None => TaskState::Open,
    };
    let mut entry = Entry {
        priority: issue.labels.iter().filter_map(|label| priority(label)).min().unwrap_or_default(),
        group: issue.kind.map(|kind| kind.to_lowercase()),
        epic: issue.has_open_children,
        assignees: issue.assignees,
        created: issue.created.map(When::Exact),
        revision: Revision::of(&title, &body),
        faults: issue.fault.into_iter().collect(),
        labels: issue.labels,
        ..Entry::new(&issue.number.to_string(), Some(&title), state)
    };
    entry.mention(Relation::Requires, issue.blockers);
    entry
}

/// `P1`, `priority: high`, `priority/high` and `high priority` all say the same.
fn priority(label: &str) -> Option<Priority> {
    let label = folded(label);
    let named =
        ["priority", "prio"].iter().find_map(|word| label.strip_prefix(word).or(label.strip_suffix(word)));
    match (named.unwrap_or(&label), named.is_some()) {
        ("p0" | "urgent" | "critical", _) | ("0", true) => Some(Priority::Urgent),
        ("p1", _) | ("1" | "high", true) => Some(Priority::High),
        ("p2", _) | ("2" | "medium" | "normal", true) => Some(Priority::Medium),
        ("p3" | "p4", _) | ("3" | "4" | "low", true) => Some(Priority::Low),
        _ => None,
    }
}

fn holds(label: &str) -> bool {
    let label = folded(label);
    matches!(label.strip_prefix("status").unwrap_or(&label), "blocked" | "waiting" | "onhold" | "paused")
}
