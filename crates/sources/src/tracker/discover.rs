//! Finds the trackers of a workspace that has no `[source]`.

use std::fs;
use std::path::{Path, PathBuf};

use super::backlog_config::{self, FOLDER_CONFIGS};
use super::{Source, Tracker, folder, markdown};
use crate::format::decode;
use crate::{Feed, file};

/// The sources `tasks`, `beads` and `backlog`, as far as `root` has them.
pub fn discover(root: &Path) -> Vec<Source> {
    let usual = |tracker: Tracker, is_there: bool| tracker.default_feed().filter(|_| is_there);
    let found = [
        ("tasks", Tracker::Markdown, usual(Tracker::Markdown, is_task_folder(&root.join("tasks")))),
        ("beads", Tracker::Beads, usual(Tracker::Beads, root.join(".beads").is_dir())),
        ("backlog", Tracker::Backlog, backlog_folder(root).map(Feed::Path)),
    ];
    let source = |(name, tracker, feed): (&str, _, Option<_>)| {
        Some(Source { name: name.to_owned(), tracker, feed: feed?, close: None })
    };
    found.into_iter().filter_map(source).collect()
}

/// Ansible, rake and Celery have a `tasks` folder too. Theirs holds other files, and no front matter.
fn is_task_folder(path: &Path) -> bool {
    let Ok(entries) = fs::read_dir(path) else { return path.is_dir() };
    let mut has_other_files = false;
    for entry in entries.flatten() {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        match folder::stem(&name) {
            Some(stem) if markdown::is_task(stem) && opens_with_rule(&entry.path()) => return true,
            Some(_) => {}
            None => has_other_files |= !name.starts_with('.') && !entry.path().is_dir(),
        }
    }
    !has_other_files
}

fn opens_with_rule(path: &Path) -> bool {
    file::read(path).is_ok_and(|bytes| decode(&bytes).is_ok_and(|text| text.starts_with("---")))
}

fn backlog_folder(root: &Path) -> Option<PathBuf> {
    let is_project = |folder: &PathBuf| {
        let mut signs = ["tasks", "completed"].into_iter().chain(FOLDER_CONFIGS);
        root.join(folder).is_dir() && signs.any(|sign| root.join(folder).join(sign).exists())
    };
    backlog_config::named_folder(root)
        .or_else(|| ["backlog", ".backlog"].map(PathBuf::from).into_iter().find(is_project))
}
