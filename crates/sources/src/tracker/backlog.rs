//! A Backlog.md project.

use std::path::{Path, PathBuf};

use weir_core::{Listing, Priority, Problem, Revision, Task, TaskState};

use super::backlog_config::{Config, ROOT_CONFIG};
use super::draft::Draft;
use super::entry::{self, Entry, Relation, folded};
use super::folder::Folder;
use super::{Closing, compose};
use crate::error::{Fault, quote};
use crate::format::decode;
use crate::format::front_matter::{self, Dialect, Page};
use crate::format::time::When;
use crate::format::value::Value;
use crate::{Context, file};

const TASKS: &str = "tasks/";
const COMPLETED: &str = "completed/";

pub(super) fn read(cx: &Context, source: &Path) -> Result<Listing, Problem> {
    let root = cx.root.join(source);
    std::fs::read_dir(&root).map_err(|error| Fault::from(error).at(cx.show(source)))?;
    let config = Config::load(cx, source)?;
    let is_task = |stem: &str| {
        let parts = stem.split_at_checked(config.prefix.len());
        parts.is_some_and(|(prefix, rest)| {
            prefix.eq_ignore_ascii_case(&config.prefix) && rest.starts_with('-')
        })
    };
    let mut draft = Draft::new(cx, cx.show(source), Some(comparable));
    for prefix in [TASKS, COMPLETED] {
        // git keeps no empty folder.
        if matches!(root.join(prefix).try_exists(), Ok(false)) {
            continue;
        }
        let folder = Folder::list(cx, source, prefix, is_task);
        let folder = folder.map_err(|fault| fault.at(cx.show(&source.join(prefix))))?;
        if folder.names.is_empty() && prefix == TASKS {
            stray(cx, source, &config).into_iter().for_each(|(file, fault)| draft.add(file, Err(fault)));
        }
        folder.read_into(&mut draft, &config, |_, text| parse(text, &config, prefix == COMPLETED));
    }
    Ok(draft.finish())
}

/// Backlog.md passes over files of another prefix. Where there are only such, it is the prefix that is wrong.
fn stray(cx: &Context, source: &Path, config: &Config) -> Option<(String, Fault)> {
    let name = Folder::list(cx, source, TASKS, |stem| stem.contains(" - ")).ok()?.names.into_iter().next()?;
    let message = format!("is not read, as the project's `task_prefix` is {}", quote(&config.prefix));
    Some((format!("{TASKS}{name}"), Fault::new(message)))
}

pub(super) fn watched(cx: &Context, source: &Path) -> Vec<PathBuf> {
    let root = cx.root.join(source);
    let [tasks, completed] = [TASKS, COMPLETED].map(|prefix| root.join(prefix.trim_end_matches('/')));
    let at_root = Some(cx.root.join(ROOT_CONFIG)).filter(|config| config.exists());
    [root, tasks, completed].into_iter().chain(at_root).collect()
}

fn parse(text: &str, config: &Config, completed: bool) -> Result<Entry, Fault> {
    let page = Page::split(text, Dialect::Backlog)?;
    let front = page.mapping()?;
    let fields = &front.fields;
    let id = fields.get("id").text().ok_or_else(|| Fault::new("its front matter has no `id`"))?;
    let state = if completed { TaskState::Finished } else { state(fields, config) };
    let mut entry = Entry::new(id, fields.get("title").text(), state);
    if entry.is_finished() {
        return Ok(entry);
    }
    let priority = fields.get("priority");
    entry.priority = if priority.is("critical") { Priority::Urgent } else { entry::priority(priority) };
    entry.category = fields.get("category").string();
    entry.group = fields.get("type").string();
    entry.labels = fields.get("labels").words();
    entry.assignees = entry::assignees(fields.get("assignee"));
    let created = entry.time(fields, "created_date", front.line("created_date"));
    entry.created = created.map(|when| When::Exact(when.in_utc()));
    match fields.get("dependencies") {
        list @ Value::List(_) => {
            entry.mention(Relation::Requires, list.names().map(|id| prefixed(id, "task")))
        }
        other if other.written().is_some() => {
            let fault = Fault::new("`dependencies` is ignored unless it is a list, such as [task-1]");
            entry.faults.push(fault.on(front.line("dependencies")));
        }
        _ => {}
    }
    entry.mention(
        Relation::ChildOf,
        fields.get("parent_task_id").names().map(|id| prefixed(id, &config.prefix)),
    );
    entry.revision = Revision::of(&entry.title, page.body);
    Ok(entry)
}

fn state(fields: &Value, config: &Config) -> TaskState {
    let Some(status) = fields.get("status").text() else { return TaskState::Open };
    match &*folded(status) {
        "done" | "complete" | "completed" | "cancelled" | "canceled" | "abandoned" | "wontdo" | "wontfix" => {
            TaskState::Finished
        }
        "blocked" | "waiting" | "onhold" | "paused" | "deferred" | "draft" | "someday" | "icebox"
        | "review" | "inreview" => TaskState::Waiting(status.to_owned()),
        // Statuses such as "✅" have no letters to compare.
        "" if status == config.last_status() => TaskState::Finished,
        word if !word.is_empty() && word == folded(config.last_status()) => TaskState::Finished,
        "inprogress" | "doing" | "started" | "active" => TaskState::Started,
        _ => TaskState::Open,
    }
}

fn is_number(text: &str) -> bool {
    text.split('.').all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
}

fn prefixed(id: String, prefix: &str) -> String {
    if is_number(&id) { format!("{prefix}-{id}") } else { id }
}

/// The form in which `task-007.01` equals `TASK-7.1`.
fn comparable(id: &str) -> String {
    let id = id.to_lowercase();
    match id.split_once('-') {
        Some((prefix, number))
            if number.split('.').any(|part| part.starts_with('0')) && is_number(number) =>
        {
            let parts = number
                .split('.')
                .map(|part| Some(part.trim_start_matches('0')).filter(|part| !part.is_empty()));
            format!("{prefix}-{}", parts.map(|part| part.unwrap_or("0")).collect::<Vec<_>>().join("."))
        }
        _ => id,
    }
}

/// The task's file as it is named now: Backlog.md renames it with its title, and moves it once it is complete.
pub(super) fn locate(cx: &Context, source: &Path, task: &Task) -> PathBuf {
    let known = source.join(&task.place.file);
    if cx.root.join(&known).exists() {
        return known;
    }
    let id = comparable(&task.id);
    let tasks = read(cx, source).map(|listing| listing.tasks).unwrap_or_default();
    tasks
        .iter()
        .find(|other| comparable(&other.id) == id)
        .map_or(known, |moved| source.join(&moved.place.file))
}

pub(super) fn text(path: &Path) -> Result<String, Fault> {
    let bytes = file::read(path)?;
    let text = decode(&bytes)?;
    let page = Page::split(&text, Dialect::Backlog)?;
    let references = page.mapping()?.fields.get("references").written().map(String::from);
    Ok(compose(page.body, &[("References", references.as_deref())]))
}

/// The file once its task is closed.
pub(super) fn closed(file: &[u8], config: &Config, closing: &Closing) -> Result<Vec<u8>, Fault> {
    if parse(&decode(file)?, config, false)?.is_finished() {
        return Ok(file.to_vec());
    }
    let done = config.statuses.iter().find(|status| folded(status) == "done");
    let file =
        front_matter::set(file, Dialect::Backlog, "status", done.map_or(config.last_status(), |done| done))?;
    front_matter::set(
        &file,
        Dialect::Backlog,
        "updated_date",
        &closing.now.strftime("%Y-%m-%d %H:%M").to_string(),
    )
}
