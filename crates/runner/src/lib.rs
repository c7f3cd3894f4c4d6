//! One agent session of weir: worktree, process, harness output, verification and delivery.
//!
//! It never chooses work, and knows neither the ledger nor any tracker. A session is [`Runner::run`], perhaps
//! [`Runner::judge`] and [`Runner::push`], and [`Runner::release`].
//! [`Runner::land`] merges what it delivered.

mod environment;
mod error;
mod examine;
mod git;
pub mod harness;
mod isolation;
mod judge;
mod land;
mod lock;
mod output;
mod process;
mod remote;
mod session;
mod site;
mod state;
mod sweep;
mod transcript;
mod worktree;

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::SignedDuration;
use weir_core::{Outcome, Usage, Work};

pub use environment::on_path;
pub use error::Error;
pub use examine::{Examination, Login, Manual};
pub use git::{Delivered, Head, Repo, branch_name, inert};
use harness::{Permissions, Program};
pub use isolation::{Isolation, Remote};
pub use judge::{Judge, Judgement};
pub use land::{Landed, Landing};
pub use process::{Control, GUARD_ARG, guard_main};
pub use remote::{Fence, Pushed};
pub use state::make_state;
pub use transcript::{brief_path, transcript_path};

/// How sessions run in one workspace. Any number of threads and processes may use the same one.
#[derive(Debug, Clone)]
pub struct Runner {
    /// An absolute path. It may be a subfolder of the repository.
    pub workspace: PathBuf,
    /// The `.weir` folder.
    pub state: PathBuf,
    /// An executable that calls [`guard_main`] when its first argument is [`GUARD_ARG`].
    pub guard: PathBuf,
    /// With `None`, sessions run in the workspace itself, without `setup` and `copy`.
    pub git: Option<Isolation>,
    pub check: Option<Vec<String>>,
    pub setup: Option<Vec<String>>,
    /// Untracked files and folders that each worktree gets, and that are never committed.
    pub copy: Vec<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct Agent {
    pub name: String,
    pub program: Program,
    pub model: Option<String>,
    pub permissions: Permissions,
    /// For the agent, and again for each of `setup`, `check` and a judge's command.
    pub timeout: SignedDuration,
    pub pass_env: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// What one session is to do. Paths are absolute, or relative to the workspace.
#[derive(Debug, Clone)]
pub struct Job {
    pub session: u64,
    pub work: Work,
    pub brief: String,
    /// The file that holds the task. Changing only that is no work.
    pub own_file: Option<PathBuf>,
    /// It can deliver without changing a file.
    pub no_diff: bool,
    /// What the branch holds was found wanting, so only a further change delivers.
    pub sent_back: bool,
    /// The local branch holds work that could not be pushed, so it counts even if the remote's has moved.
    pub unpushed: bool,
    /// The feed's file that a refresh is to write.
    pub publishes: Option<PathBuf>,
    pub budget_usd: Option<f64>,
}

/// How a session went, after verification.
#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub outcome: Outcome,
    pub note: Option<String>,
    pub usage: Usage,
    /// The work's branch, if it has commits of its own and so outlasts the session.
    pub branch: Option<String>,
    pub change: Option<Change>,
    /// Whether `check` passed, if it ran.
    pub checked: Option<bool>,
    /// The feed's file, if a refresh wrote it. It has not been validated.
    pub published: Option<Vec<u8>>,
}

/// What a branch holds beyond the base, from all its sessions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub tip: String,
    /// The commit of the base that `tip` builds on.
    pub base_tip: String,
    pub files: u32,
    pub insertions: u32,
    pub deletions: u32,
}
