//! The ways in which the runner itself can fail, as opposed to an agent.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start `{program}`: {why}")]
    Start { program: String, why: String },
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
    #[error("{found} is too old: weir needs git 2.39 or newer")]
    OldGit { found: String },
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error(
        "the base `{base}` has no commit: make a first commit, or set `[run] base` to a branch that has one"
    )]
    NoBase { base: String },
    #[error("this repository has no remote `{name}`: add it with `git remote add`, or change `[run] remote`")]
    NoRemote { name: String },
    #[error("{branch} is checked out in {}: switch to another branch there", folder.display())]
    CheckedOut { branch: String, folder: PathBuf },
    #[error("cannot copy {} into the worktree: {why}", path.display())]
    Copy { path: PathBuf, why: String },
    #[error("{0}")]
    Setup(String),
    #[error("the agent's files could not be committed, and are kept in .weir/{}: {}", if .0.is_of_the_disk() { "worktrees" } else { "rescued" }, .0)]
    Unsaved(Box<Error>),
    #[error("{} is in use by another weir", path.display())]
    Busy { path: PathBuf },
    #[error("weir stopped it, or its lease ran out")]
    Stopped,
}

impl Error {
    /// The disk is full or cannot be written, so the same step may well work later.
    pub(crate) fn is_of_the_disk(&self) -> bool {
        // git passes on only the system's wording.
        let message = self.to_string().to_lowercase();
        ["no space left", "out of diskspace", "quota exceeded", "read-only file system"]
            .iter()
            .any(|words| message.contains(words))
    }
}

/// Gives an I/O error its place.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::File { path: path.to_owned(), cause })
    }
}
