//! Trackers and feeds, read into facts; closing a task in its tracker; and GitHub's pull requests.
//!
//! Nothing here knows about leases or scores, and reading never writes into the workspace.

mod cache;
mod command;
mod error;
mod feed;
mod file;
mod format;
pub mod github;
mod tracker;

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

pub use command::tell;
pub use error::Error;
pub use feed::{Cursor, Feed, History, read_decisions, validate_supply};
pub use file::link_targets;
pub use format::time::parse_duration;
pub use tracker::{Closed, Closing, Memo, Source, Tracker, discover};

/// Where, and in which time zone, sources and feeds are read.
#[derive(Debug, Clone)]
pub struct Context {
    /// Paths are relative to it, and commands run in it.
    pub root: PathBuf,
    /// weir's folder in the user's cache folder. `None` keeps nothing between calls.
    pub cache: Option<PathBuf>,
    /// For times that are written without an offset.
    pub zone: TimeZone,
}

impl Context {
    /// A path as messages show it: relative to the workspace where it lies inside.
    fn show(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).display().to_string()
    }
}
