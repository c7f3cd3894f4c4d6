//! Closes a task in its tracker, by editing its file, running the source's command or asking GitHub.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use weir_core::{Task, TaskState};

use super::backlog_config::Config;
use super::{Layout, Source, backlog, markdown};
use crate::error::{Fault, quote};
use crate::{Context, Error, command, file};

const TIMEOUT: SignedDuration = SignedDuration::from_secs(60);
const PLACEHOLDER: &str = "{id}";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Closing {
    pub now: Timestamp,
    /// When a recurring task comes back. It then gets `state: todo` and this `wait`, instead of being finished.
    pub due: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Closed {
    /// This file now shows the task as closed. The path has the form of [`Source::own_file`].
    Edited(PathBuf),
    /// A command has run, or a server was told.
    Commanded,
    /// The tracker is an export, and the source has no `close` command.
    NotWritable,
}

impl Source {
    /// Repeating it changes nothing.
    pub fn close(&self, cx: &Context, task: &Task, closing: &Closing) -> Result<Closed, Error> {
        if let Some(template) = &self.close {
            return self.close_by_command(cx, task, template);
        }
        match self.layout(cx).map_err(Error::At)? {
            Layout::Markdown(folder) => {
                edit(cx, folder.join(&task.place.file), |file| markdown::closed(file, cx, closing))
            }
            Layout::Backlog(folder) => {
                let config = Config::load(cx, folder).map_err(Error::At)?;
                edit(cx, backlog::locate(cx, folder, task), |file| backlog::closed(file, &config, closing))
            }
            Layout::Records(_) => Ok(Closed::NotWritable),
            Layout::GitHub(issues) => {
                let closed = issues.close(cx, &task.id);
                self.feed.forget(cx);
                closed.map(|()| Closed::Commanded).map_err(|fault| fault.error_at(self.feed.place(cx)))
            }
        }
    }

    fn close_by_command(&self, cx: &Context, task: &Task, template: &[String]) -> Result<Closed, Error> {
        check_id(template, &task.id).map_err(|fault| fault.error_at(command::show(template)))?;
        let argv: Vec<_> = template.iter().map(|argument| argument.replace(PLACEHOLDER, &task.id)).collect();
        let failure = command::run(&argv, &cx.root, TIMEOUT).failure;
        self.feed.forget(cx);
        // Taskwarrior, for one, fails on a task that is closed already.
        let is_this_finished = |other: &Task| other.id == task.id && other.state == TaskState::Finished;
        match failure {
            Some(fault) if !self.read(cx).tasks.iter().any(is_this_finished) => {
                Err(fault.error_at(command::show(&argv)))
            }
            _ => Ok(Closed::Commanded),
        }
    }
}

fn edit(
    cx: &Context,
    path: PathBuf,
    closed: impl Fn(&[u8]) -> Result<Vec<u8>, Fault>,
) -> Result<Closed, Error> {
    file::rewrite(&cx.root.join(&path), closed).map_err(|fault| fault.error_at(cx.show(&path)))?;
    Ok(Closed::Edited(path))
}

/// Refuses an id that the command could take for anything but a name.
fn check_id(template: &[String], id: &str) -> Result<(), Fault> {
    let is_plain = id.starts_with(char::is_alphanumeric)
        && !id.contains("..")
        && id.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
    // ssh joins its arguments into a line for the other side's shell.
    let is_remote = template.first().is_some_and(|program| Path::new(program).ends_with("ssh"));
    for (position, argument) in
        template.iter().enumerate().filter(|(_, argument)| argument.contains(PLACEHOLDER))
    {
        let before = &template[..position];
        let is_script =
            argument != PLACEHOLDER || is_remote || before.last().is_some_and(|flag| flag == "-c");
        let refusal = if position == 0 {
            "would choose the program; pass {id} as an argument"
        } else if is_script && !is_plain {
            "is not safe inside a script or a longer argument; pass {id} as an argument of its own"
        } else if id.starts_with('-') && !before.iter().any(|argument| argument == "--") {
            "would be taken for an option; put \"--\" before {id}"
        } else {
            continue;
        };
        return Err(Fault::new(format!("was not run: the id {} {refusal}", quote(id))));
    }
    Ok(())
}
