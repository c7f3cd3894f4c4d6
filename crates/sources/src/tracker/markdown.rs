//! One Markdown file for each task, with the front matter of gptodo.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::SignedDuration;
use weir_core::{Listing, Problem, Revision, TaskState, time};

use super::draft::Draft;
use super::entry::{self, Entry, Relation};
use super::folder::{self, Folder};
use super::{Closing, compose};
use crate::error::{Fault, quote};
use crate::format::decode;
use crate::format::front_matter::{self, Dialect, Page};
use crate::format::value::Value;
use crate::format::yaml::Mapping;
use crate::{Context, file, parse_duration};

pub(super) fn read(cx: &Context, source: &Path) -> Result<Listing, Problem> {
    let mut draft = Draft::new(cx, cx.show(source), None);
    let top = Folder::list(cx, source, "", is_task).map_err(|fault| fault.at(cx.show(source)))?;
    top.read_into(&mut draft, &"markdown", parse);

    let mut missing: BTreeSet<String> = draft.missing().map(str::to_owned).collect();
    if missing.is_empty() {
        return Ok(draft.finish());
    }
    // A file that cannot be read is still the one that is meant, not its namesake in the archive.
    strike(&mut missing, &top);
    for prefix in archives(&cx.root.join(source)) {
        match Folder::list(cx, source, &prefix, |stem| missing.contains(stem)) {
            Ok(archive) => {
                archive.read_into(&mut draft, &"archive", parse_archived);
                strike(&mut missing, &archive);
            }
            Err(fault) => draft.add(prefix.clone(), Err(fault)),
        }
    }
    Ok(draft.finish())
}

/// `None` unless the task is in the usual place, under the usual name.
pub(super) fn read_one(cx: &Context, source: &Path, id: &str) -> Option<Listing> {
    let name = Some(format!("{id}.md")).filter(|name| !name.contains('/'))?;
    let bytes = file::read(&cx.root.join(source).join(&name)).ok()?;
    let mut draft = Draft::new(cx, cx.show(source), None);
    draft.add(name, decode(&bytes).and_then(|text| parse(id, &text)));
    Some(draft.finish())
}

fn strike(missing: &mut BTreeSet<String>, found: &Folder) {
    for stem in found.names.iter().filter_map(|name| folder::stem(name)) {
        missing.remove(stem);
    }
}

pub(super) fn is_task(stem: &str) -> bool {
    !stem.eq_ignore_ascii_case("readme")
}

/// `archive/` and the folders in it, nearest first. Links inside it are not followed, as they could loop.
fn archives(source: &Path) -> Vec<String> {
    let mut found = Vec::from_iter(source.join("archive").is_dir().then(|| "archive/".to_owned()));
    let mut next = 0;
    while let Some(prefix) = found.get(next) {
        let entries = fs::read_dir(source.join(prefix)).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let names = folders.filter_map(|entry| entry.file_name().into_string().ok());
        let inner: BTreeSet<_> = names.map(|name| format!("{prefix}{name}/")).collect();
        found.extend(inner);
        next += 1;
    }
    found
}

pub(super) fn watched(source: &Path) -> Vec<PathBuf> {
    let archives = archives(source).into_iter().map(|prefix| source.join(prefix.trim_end_matches('/')));
    std::iter::once(source.to_owned()).chain(archives).collect()
}

fn parse(stem: &str, text: &str) -> Result<Entry, Fault> {
    let page = Page::split(text, Dialect::Plain)?;
    let front = page.mapping()?;
    let fields = &front.fields;
    let key = state_key(fields);
    let word = fields.get(key).written().unwrap_or("backlog".into());
    let state = state(&word);
    let title = fields.get("title").text().or_else(|| heading(page.body));
    let mut entry = Entry::new(stem, title, state.clone().unwrap_or_default());
    if entry.is_finished() {
        return Ok(entry);
    }
    if state.is_none() {
        entry.hold_for_unknown_state(&word, "todo, active, waiting, done or cancelled", front.line(key));
    }
    if let Some(what) = waiting_for(fields.get("waiting_for")) {
        entry.state = TaskState::Waiting(what);
    }
    entry.not_before = entry.holding_time(fields, "wait", front.line("wait"));
    entry.created = entry.time(fields, "created", front.line("created"));
    entry.recurs = recurrence(&front).unwrap_or_else(|fault| {
        entry.faults.push(fault);
        None
    });
    entry.priority = entry::priority(fields.get("priority"));
    entry.category = fields.get("category").string();
    entry.group = fields.get("task_type").string().or_else(|| fields.get("type").string());
    entry.labels = fields.get("tags").words();
    entry.assignees = entry::assignees(fields.get("assigned_to"));
    entry.mention(Relation::Requires, fields.get("requires").names().chain(fields.get("depends").names()));
    entry.mention(Relation::ChildOf, fields.get("parent").names().chain(fields.get("spawned_from").names()));
    entry.revision = Revision::of(&entry.title, page.body);
    Ok(entry)
}

fn parse_archived(stem: &str, text: &str) -> Result<Entry, Fault> {
    let entry = parse(stem, text)?;
    let state = if entry.is_finished() { entry.state } else { TaskState::NotWork("archived".to_owned()) };
    Ok(Entry::new(stem, Some(&entry.title), state))
}

fn state_key(fields: &Value) -> &'static str {
    let has = |key| fields.get(key).written().is_some();
    if !has("state") && has("status") { "status" } else { "state" }
}

fn state(word: &str) -> Option<TaskState> {
    match &*entry::folded(word) {
        "backlog" | "new" | "todo" | "open" => Some(TaskState::Open),
        "active" | "inprogress" => Some(TaskState::Started),
        "waiting" | "someday" | "readyforreview" | "expired" | "blocked" | "paused" => {
            Some(TaskState::Waiting(word.to_lowercase()))
        }
        "done" | "completed" | "closed" | "cancelled" | "canceled" => Some(TaskState::Finished),
        _ => None,
    }
}

/// The first `# ` heading. In a code block, such a line is a comment.
fn heading(body: &str) -> Option<&str> {
    let mut in_code = false;
    body.lines().find_map(|line| {
        in_code ^= line.starts_with("```") || line.starts_with("~~~");
        let title = line.strip_prefix('#')?.strip_prefix(char::is_whitespace)?.trim();
        (!in_code && !title.is_empty()).then_some(title)
    })
}

fn waiting_for(value: &Value) -> Option<String> {
    let conditions =
        value.items().iter().filter(|item| !["none", "no", "false"].iter().any(|no| item.is(no)));
    let conditions: Vec<_> = conditions
        .filter_map(|item| match (item.get("type").text(), item.get("ref").text()) {
            (Some(kind), Some(target)) => Some(format!("{kind} {target}").into()),
            _ => item.written(),
        })
        .collect();
    (!conditions.is_empty()).then(|| conditions.join(", "))
}

/// A cron schedule is not an interval, and such a task just closes.
fn recurrence(front: &Mapping) -> Result<Option<SignedDuration>, Fault> {
    let Some(text) = front.fields.get("recur").written() else { return Ok(None) };
    match &*text.to_lowercase() {
        "daily" => Ok(Some(time::DAY)),
        "weekly" => Ok(Some(time::DAY * 7)),
        "monthly" => Ok(Some(time::DAY * 30)),
        "none" | "no" | "false" => Ok(None),
        other => match parse_duration(other) {
            Ok(every) if every.is_positive() => Ok(Some(every)),
            _ if other.starts_with('@') || other.split_whitespace().count() >= 5 => Ok(None),
            _ => {
                let message =
                    format!("`recur` is {}, not an interval such as 7d, 24h or weekly", quote(&text));
                Err(Fault::new(message).on(front.line("recur")))
            }
        },
    }
}

pub(super) fn text(path: &Path) -> Result<String, Fault> {
    let bytes = file::read(path)?;
    let text = decode(&bytes)?;
    let page = Page::split(&text, Dialect::Plain)?;
    let fields = page.mapping()?.fields;
    let [next_action, criterion] = ["next_action", "success_criterion"].map(|key| fields.get(key).written());
    let parts = [("Next action", next_action.as_deref()), ("Success criterion", criterion.as_deref())];
    Ok(compose(page.body, &parts))
}

/// The file once its task is closed.
pub(super) fn closed(file: &[u8], cx: &Context, closing: &Closing) -> Result<Vec<u8>, Fault> {
    let text = decode(file)?;
    let page = Page::split(&text, Dialect::Plain)?;
    let fields = page.mapping()?.fields;
    let key = state_key(&fields);
    let word = fields.get(key).text().unwrap_or_default();
    let is_cancelled = matches!(&*entry::folded(word), "cancelled" | "canceled");
    match closing.due {
        // An agent that marks a recurring task `done` means this round. Only cancelling ends them all.
        Some(due) if !is_cancelled => {
            let wait = if time::start_of_day(due, &cx.zone) == due {
                cx.zone.to_datetime(due).date().to_string()
            } else {
                due.to_string()
            };
            let file = front_matter::set(file, Dialect::Plain, key, "todo")?;
            front_matter::set(&file, Dialect::Plain, "wait", &wait)
        }
        _ if state(word) == Some(TaskState::Finished) => Ok(file.to_vec()),
        _ => front_matter::set(file, Dialect::Plain, key, "done"),
    }
}
