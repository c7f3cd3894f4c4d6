//! Sources: a tracker's tasks, where they are kept, and how one is closed.

mod backlog;
mod backlog_config;
mod beads;
mod close;
mod discover;
mod draft;
mod entry;
mod folder;
mod github;
mod json;
mod markdown;
mod memo;
mod records;
mod taskwarrior;

use std::path::{Path, PathBuf};

use jiff::SignedDuration;
use weir_core::{Listing, Problem, Task};

pub use close::{Closed, Closing};
pub use discover::discover;
pub use memo::Memo;

use crate::error::Fault;
use crate::github::Issues;
use crate::{Context, Error, Feed};
use records::Format;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    pub name: String,
    pub tracker: Tracker,
    pub feed: Feed,
    /// The command that closes the task `{id}`.
    pub close: Option<Vec<String>>,
}

weir_core::words! {
    pub enum Tracker {
        Markdown = "markdown",
        Beads = "beads",
        Backlog = "backlog",
        Taskwarrior = "taskwarrior",
        GitHub = "github",
        Json = "json",
    }
}

impl Tracker {
    /// Where its tasks are, unless the config says otherwise.
    pub fn default_feed(self) -> Option<Feed> {
        match self {
            Self::Markdown => Some(Feed::Path("tasks".into())),
            Self::Beads => Some(Feed::Path(".beads/issues.jsonl".into())),
            Self::Backlog => Some(Feed::Path("backlog".into())),
            Self::Taskwarrior => Some(Feed::Command {
                argv: ["task", "rc.verbose=nothing", "rc.json.array=on", "export"].map(String::from).into(),
                every: SignedDuration::from_secs(30),
                timeout: SignedDuration::from_secs(30),
            }),
            Self::GitHub | Self::Json => None,
        }
    }

    /// Whether each task is a file in a folder, so that a command cannot be its feed.
    pub fn reads_folder(self) -> bool {
        matches!(self, Self::Markdown | Self::Backlog)
    }

    fn format(self) -> Option<&'static Format> {
        match self {
            Self::Markdown | Self::Backlog | Self::GitHub => None,
            Self::Beads => Some(&beads::FORMAT),
            Self::Taskwarrior => Some(&taskwarrior::FORMAT),
            Self::Json => Some(&json::FORMAT),
        }
    }
}

/// The ways in which a source can be stored.
enum Layout<'a> {
    Markdown(&'a Path),
    Backlog(&'a Path),
    Records(&'static Format),
    GitHub(&'a Issues),
}

impl Source {
    /// Never fails: a source that cannot be read is `unreadable`, and has that as its problem.
    pub fn read(&self, cx: &Context) -> Listing {
        let listing = self.layout(cx).and_then(|layout| match layout {
            Layout::Markdown(folder) => markdown::read(cx, folder),
            Layout::Backlog(folder) => backlog::read(cx, folder),
            Layout::Records(format) => format.read(cx, &self.feed),
            Layout::GitHub(_) => github::read(cx, &self.feed),
        });
        listing.unwrap_or_else(|problem| Listing {
            tasks: Vec::new(),
            unreadable: Some(problem.to_string()),
            problems: vec![problem],
        })
    }

    /// One task as it is now. Its links may be unresolved, since a Markdown task is read without the others.
    pub fn find(&self, cx: &Context, id: &str) -> Option<Task> {
        let alone = match self.layout(cx) {
            Ok(Layout::Markdown(folder)) => markdown::read_one(cx, folder, id),
            _ => None,
        };
        alone.unwrap_or_else(|| self.read(cx)).tasks.into_iter().find(|task| task.id == id)
    }

    /// The task's full text, as it is now, for an agent's brief.
    pub fn text(&self, cx: &Context, task: &Task) -> Result<String, Error> {
        let text = match self.layout(cx).map_err(Error::At)? {
            Layout::Markdown(folder) => markdown::text(&cx.root.join(folder).join(&task.place.file)),
            Layout::Backlog(folder) => backlog::text(&cx.root.join(backlog::locate(cx, folder, task))),
            Layout::Records(format) => format.text(cx, &self.feed, task),
            Layout::GitHub(_) => github::text(cx, &self.feed, task),
        };
        text.map_err(|fault| fault.error_at(self.path_of(cx, task)))
    }

    /// The task's own file, if it has one: relative to the root, unless the source's path is absolute.
    pub fn own_file(&self, task: &Task) -> Option<PathBuf> {
        match &self.feed {
            Feed::Path(folder) if self.tracker.reads_folder() => Some(folder.join(&task.place.file)),
            Feed::Path(_) | Feed::Command { .. } | Feed::GitHub(_) => None,
        }
    }

    /// The `path` of a problem with this task.
    pub fn path_of(&self, cx: &Context, task: &Task) -> String {
        self.own_file(task).map_or_else(|| self.feed.place(cx), |file| cx.show(&file))
    }

    /// The files, and the folders without their subfolders, whose change may change the listing. Some may not
    /// exist yet.
    pub fn watched(&self, cx: &Context) -> Vec<PathBuf> {
        match (self.layout(cx), &self.feed) {
            (Ok(Layout::Markdown(folder)), _) => markdown::watched(&cx.root.join(folder)),
            (Ok(Layout::Backlog(folder)), _) => backlog::watched(cx, folder),
            (_, Feed::Path(file)) => vec![cx.root.join(file)],
            (_, Feed::Command { .. } | Feed::GitHub(_)) => Vec::new(),
        }
    }

    fn layout(&self, cx: &Context) -> Result<Layout<'_>, Problem> {
        match (self.tracker.format(), &self.feed) {
            (_, Feed::GitHub(issues)) => Ok(Layout::GitHub(issues)),
            (Some(format), _) => Ok(Layout::Records(format)),
            _ if self.tracker == Tracker::GitHub => {
                Err(Fault::new("a github source is a repository: give it a `repo`").at(self.feed.place(cx)))
            }
            (None, Feed::Path(folder)) if self.tracker == Tracker::Backlog => Ok(Layout::Backlog(folder)),
            (None, Feed::Path(folder)) => Ok(Layout::Markdown(folder)),
            (None, Feed::Command { .. }) => {
                let message = format!("a {} source is a folder: give it a `path`", self.tracker);
                Err(Fault::new(message).at(self.feed.place(cx)))
            }
        }
    }
}

/// A task's text: its body, then each part that it has under a heading.
fn compose(body: &str, parts: &[(&str, Option<&str>)]) -> String {
    let parts = parts.iter().filter_map(|(heading, text)| Some(format!("\n\n## {heading}\n\n{}", (*text)?)));
    let text: String = std::iter::once(body.trim().to_owned()).chain(parts).collect();
    text.trim_start().replace("\r\n", "\n")
}
