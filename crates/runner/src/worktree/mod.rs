//! weir's own worktrees.
//!
//! Beside each folder `NAME` are `NAME.lock`, held by whoever uses it, and `NAME.json`, which tells a later
//! weir what to do with it. The record is written before the folder is made and removed after it is gone.

mod furnish;
mod save;
mod submodules;

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use save::Unsaved;

use crate::error::{At, Error};
use crate::git::{self, Git};
use crate::lock::Lock;
use crate::{Control, Isolation, Runner, state};

const FOLDER: &str = "worktrees";
/// Where a worktree goes if what it holds cannot be committed.
const RESCUED: &str = "rescued";

/// The sole right to one worktree's place, whether or not anything is there yet.
pub(crate) struct Worktree<'a> {
    runner: &'a Runner,
    isolation: &'a Isolation,
    root: PathBuf,
    record: PathBuf,
    lock: Lock,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub session: Option<u64>,
    pub branch: Option<String>,
    /// Set from the agent's start until its work is committed. At other times, nothing there is worth keeping.
    pub unsaved: Option<Unsaved>,
}

impl<'a> Worktree<'a> {
    /// Waits for the place `name` for up to `patience`.
    pub(crate) fn take(
        runner: &'a Runner,
        isolation: &'a Isolation,
        name: &str,
        patience: Duration,
        control: &Control,
    ) -> Result<Self, Error> {
        let root = state::folder(&runner.state, FOLDER)?.join(name);
        let lock = Lock::take(&root.with_extension("lock"), patience, control)?;
        let record = root.with_extension("json");
        // The guard of a killed weir holds the record until its agent has ended, which takes seconds at most.
        if let Ok(guarded) = File::open(&record) {
            guarded.lock().and_then(|()| guarded.unlock()).at(&record)?;
        }
        Ok(Self { runner, isolation, root, record, lock })
    }

    /// The names of all places that are in use, or were left behind.
    pub(crate) fn names(state: &Path) -> BTreeSet<String> {
        let entries = fs::read_dir(state.join(FOLDER)).into_iter().flatten().flatten();
        let name = |file: &str| Some(file.strip_suffix(".json").or(file.strip_suffix(".lock"))?.to_owned());
        entries.filter_map(|entry| name(entry.file_name().to_str()?)).collect()
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn record_path(&self) -> &Path {
        &self.record
    }

    /// The counterpart of the workspace's folder.
    pub(crate) fn workspace(&self) -> PathBuf {
        let name = self.isolation.repo.name_of(&self.runner.workspace, Path::new(""));
        self.root.join(name.unwrap_or_default()).components().collect()
    }

    pub(crate) fn lock(&self) -> &Lock {
        &self.lock
    }

    /// git in `dir`, keeping this place locked for as long as it runs.
    pub(crate) fn git_at(&self, dir: &Path) -> Git {
        Git::at(dir).holding(self.lock.file())
    }

    /// git in this worktree. It is told where that is, for an agent may have removed or replaced `.git`.
    pub(crate) fn git(&self) -> Result<Git, Error> {
        Ok(self.git_at(&self.root).with_env("GIT_DIR", self.git_dir()?).with_env("GIT_WORK_TREE", &self.root))
    }

    /// Checks out `commit`, with the record's branch moved there if it has one. The place must be clear.
    pub(crate) fn create(&self, record: &Record, commit: &str) -> Result<(), Error> {
        self.write_record(record)?;
        let repo = &self.isolation.repo;
        let head = record.branch.as_ref().map_or(vec!["--detach"], |branch| vec!["--no-track", "-B", branch]);
        repo.with_worktrees(|| {
            let git = self.git_at(repo.root());
            let add = git.call(["worktree", "add", "--quiet", "--no-checkout"]);
            add.args(head).args([&self.root]).args([commit]).run()
        })?;
        // The slow part needs no turn-taking.
        self.git()?.call(["reset", "--quiet", "--hard"]).run()?;
        fs::create_dir_all(self.workspace()).at(&self.root)
    }

    /// Commits what an agent left, and removes the worktree and a branch that holds nothing.
    pub(crate) fn clear(&self) -> Result<(), Error> {
        if !self.record.exists() && !self.root.exists() {
            return remove_file(&self.draft()).at(&self.record);
        }
        let record = self.read_record();
        if let Some(branch) = record.as_ref().and_then(|record| record.branch.as_ref()) {
            self.unlock(branch)?;
        }
        let saved = match record.as_ref().map(|record| self.save(record, false)) {
            Some(Err(error)) if error.is_of_the_disk() => return Err(error),
            saved => matches!(saved, Some(Ok(_))),
        };
        if self.root.exists() {
            if saved { remove_all(&self.root).at(&self.root)? } else { self.rescue()? }
        }
        // `git worktree prune` would also forget the user's own worktrees on a disk that is not mounted.
        if let Ok(git_dir) = self.git_dir() {
            self.isolation.repo.with_worktrees(|| remove_all(&git_dir).at(&git_dir))?;
        }
        if let Some(branch) = record.and_then(|record| record.branch) {
            self.drop_if_empty(&branch)?;
        }
        remove_file(&self.draft()).and_then(|()| remove_file(&self.record)).at(&self.record)
    }

    /// Removes the lock of a git that was killed while it moved `branch`. The place's own lock proves that it has ended.
    fn unlock(&self, branch: &str) -> Result<(), Error> {
        let _ = fs::remove_file(
            self.isolation.repo.common_dir()?.join(format!("{}.lock", git::full_ref(branch))),
        );
        Ok(())
    }

    fn draft(&self) -> PathBuf {
        self.record.with_extension("new")
    }

    pub(crate) fn read_record(&self) -> Option<Record> {
        serde_json::from_slice(&fs::read(&self.record).ok()?).ok()
    }

    pub(crate) fn write_record(&self, record: &Record) -> Result<(), Error> {
        let draft = self.draft();
        let json = serde_json::to_vec(record).map_err(io::Error::from);
        json.and_then(|json| fs::write(&draft, json))
            .and_then(|()| fs::rename(&draft, &self.record))
            .at(&self.record)
    }

    /// git's own folder for this worktree, found by its link back, which is stale if the repository was moved.
    fn git_dir(&self) -> Result<PathBuf, Error> {
        let ending = Path::new(FOLDER).join(self.root.file_name().unwrap_or_default());
        let is_ours = |dir: &PathBuf| {
            let link = dir.join(git::path(fs::read(dir.join("gitdir")).unwrap_or_default().trim_ascii_end()));
            let named = link.parent().filter(|folder| folder.ends_with(&ending));
            named.is_some_and(|folder| folder.canonicalize().map_or(true, |folder| folder == self.root))
        };
        let found = self.isolation.repo.linked_dirs()?.into_iter().find(is_ours);
        found.ok_or_else(|| io::Error::other("git no longer knows this worktree")).at(&self.root)
    }

    fn drop_if_empty(&self, branch: &str) -> Result<(), Error> {
        let repo = &self.isolation.repo;
        match (repo.tip(branch)?, self.isolation.base_tip().ok()) {
            (Some(tip), Some(base)) if repo.git().is_ancestor(&tip, &base)? => {
                repo.delete_branch(branch, &tip)
            }
            _ => Ok(()),
        }
    }

    /// Moves the files aside, so that they are neither lost nor in the next session's way.
    fn rescue(&self) -> Result<(), Error> {
        let name = self.root.file_name().unwrap_or_default().display();
        let time = jiff::Timestamp::now().as_millisecond();
        let place = state::folder(&self.runner.state, RESCUED)?.join(format!("{name}-{time}"));
        fs::rename(&self.root, &place).at(&place)
    }
}

fn remove_file(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Some build tools, such as Go's, leave folders that even their owner cannot write to.
fn remove_all(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|_| {
        let mut next = vec![folder.to_owned()];
        while let Some(folder) = next.pop() {
            fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
            let inside = fs::read_dir(&folder)?.flatten();
            next.extend(
                inside.filter(|one| one.file_type().is_ok_and(|kind| kind.is_dir())).map(|one| one.path()),
            );
        }
        fs::remove_dir_all(folder)
    })
}
