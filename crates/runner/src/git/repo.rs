//! The user's repository.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use super::{Git, SUBMODULES, fields, full_ref, path};
use crate::Error;

/// More than anyone reviews, and as much as a judge's context can spare.
const DIFF_LIMIT: usize = 256 << 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repo {
    root: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Head {
    /// `None` when detached.
    pub branch: Option<String>,
    /// `None` before the first commit.
    pub commit: Option<String>,
}

impl Repo {
    /// The repository that `workspace` is in. It starts no process.
    pub fn find(workspace: &Path) -> Option<Self> {
        let is_root = |folder: &&Path| folder.join(".git").is_file() || folder.join(".git/HEAD").is_file();
        workspace.canonicalize().ok()?.ancestors().find(is_root).map(|root| Self { root: root.to_owned() })
    }

    /// The top folder of the checkout.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Fails if git is missing or too old.
    pub fn check_git(&self) -> Result<(), Error> {
        self.git().check_version()
    }

    /// Fails if there is no such remote. git itself would take the name for a path.
    pub fn check_remote(&self, name: &str) -> Result<(), Error> {
        self.remote_url(name)?.map(drop).ok_or_else(|| Error::NoRemote { name: name.to_owned() })
    }

    pub fn head(&self) -> Result<Head, Error> {
        let git = self.git();
        let name = git.call(["symbolic-ref", "--quiet", "HEAD"]).answer()?;
        let branch = name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned()));
        Ok(Head { branch, commit: git.commit_of("HEAD")? })
    }

    /// The commit that `HEAD`'s history starts with, which all clones have in common. A shallow clone does
    /// not know it. With `remember`, the answer is kept, and stays the same whatever is checked out later.
    pub fn first_commit(&self, remember: bool) -> Result<Option<String>, Error> {
        let folder = self.common_dir()?;
        let file = folder.join("weir-first-commit");
        if let Some(kept) = fs::read_to_string(&file).ok().filter(|kept| kept.ends_with('\n')) {
            return Ok(Some(kept.trim_end().to_owned()));
        } else if folder.join("shallow").exists() || self.git().commit_of("HEAD")?.is_none() {
            return Ok(None);
        }
        let git = self.git();
        let roots = git.call(["rev-list", "--max-parents=0", "--first-parent", "HEAD", "--"]).text()?;
        if remember {
            // It only spares the walk next time.
            let _ = fs::write(file, format!("{}\n", roots.trim_end()));
        }
        Ok(Some(roots.trim_end().to_owned()))
    }

    /// As it is configured, so it may hold a password.
    pub fn remote_url(&self, remote: &str) -> Result<Option<String>, Error> {
        self.git().call(["config", "--get", &format!("remote.{remote}.url")]).answer()
    }

    /// The commit of a local branch, if there is such a branch.
    pub fn tip(&self, branch: &str) -> Result<Option<String>, Error> {
        self.git().commit_of(&full_ref(branch))
    }

    /// Whether each commit is in the history of `branch`, or else of `HEAD`. One that git does not know is not.
    pub fn contained(&self, commits: &[&str], branch: Option<&str>) -> Result<Vec<bool>, Error> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let git = self.git();
        let head = branch.map_or_else(|| "HEAD".to_owned(), full_ref);
        let mut known = git.commits(&[commits, &[&head]].concat())?;
        let Some(head) = known.pop().flatten() else { return Ok(vec![false; commits.len()]) };
        let lines: String = known.iter().flatten().map(|commit| format!("{commit}\n")).collect();
        let outside = git.call(["rev-list", "--stdin"]).input(format!("{lines}^{head}\n")).text()?;
        let outside: BTreeSet<&str> = outside.lines().collect();
        Ok(known
            .iter()
            .map(|commit| commit.as_deref().is_some_and(|commit| !outside.contains(commit)))
            .collect())
    }

    /// What `tip` changed since it left `base`, as a summary and a patch, cut at 256 KiB.
    pub fn diff(&self, base: &str, tip: &str) -> Result<String, Error> {
        self.patch(&format!("{base}...{tip}"))
    }

    pub(crate) fn patch(&self, range: &str) -> Result<String, Error> {
        let git = self.git();
        let call = git.call([
            "diff",
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
            SUBMODULES,
            "--stat",
            "--patch",
        ]);
        call.args(["--end-of-options", range, "--"]).text_up_to(DIFF_LIMIT)
    }

    /// Deletes `branch`, unless it has moved on from `tip` or is checked out.
    pub fn delete_branch(&self, branch: &str, tip: &str) -> Result<(), Error> {
        // In one turn, so that no session can check it out in between.
        self.with_worktrees(|| {
            if self.tip(branch)?.as_deref() == Some(tip) && self.find_checkout(branch)?.is_none() {
                self.git().call(["update-ref", "-d", &full_ref(branch), tip]).run()?;
            }
            Ok(())
        })
    }

    /// What git does by itself after a person's commands, which a clone that only weir uses never gets.
    /// It follows the user's `gc.auto`, and goes on in the background.
    pub(crate) fn collect_garbage(&self) -> Result<(), Error> {
        let git = self.git().without_setting("gc.auto=0").with_setting("gc.worktreePruneExpire=never");
        git.call(["gc", "--auto", "--quiet"]).run().map(drop)
    }

    pub(crate) fn git(&self) -> Git {
        Git::at(&self.root)
    }

    /// The folder that all worktrees share: `.git`, in a plain clone.
    pub(crate) fn common_dir(&self) -> Result<PathBuf, Error> {
        let plain = self.root.join(".git");
        if plain.is_dir() {
            return Ok(plain);
        }
        let found = self.git().call(["rev-parse", "--path-format=absolute", "--git-common-dir"]).run()?;
        Ok(path(found.trim_ascii_end()))
    }

    /// git's own folder for each linked worktree.
    pub(crate) fn linked_dirs(&self) -> Result<Vec<PathBuf>, Error> {
        let entries = fs::read_dir(self.common_dir()?.join("worktrees")).into_iter().flatten().flatten();
        Ok(entries.map(|entry| entry.path()).collect())
    }

    /// Runs `action` while no other weir adds, lists or removes worktrees: git fails on one that is half made.
    pub(crate) fn with_worktrees<T>(&self, action: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        // Where a folder cannot be locked, as on NFS, the rare race is better than no session at all.
        let lock = File::open(self.common_dir()?).ok().filter(|folder| folder.lock().is_ok());
        let result = action();
        let _ = lock.map(|lock| lock.unlock());
        result
    }

    /// The folder in which `branch` is checked out.
    pub(crate) fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>, Error> {
        self.with_worktrees(|| self.find_checkout(branch))
    }

    fn find_checkout(&self, branch: &str) -> Result<Option<PathBuf>, Error> {
        let list = self.git().call(["worktree", "list", "--porcelain", "-z"]).run()?;
        let wanted = format!("branch {}", full_ref(branch));
        let mut folder = None;
        for field in fields(&list) {
            if field == wanted.as_bytes() {
                return Ok(folder.map(path));
            }
            folder = field.strip_prefix(b"worktree ").or(folder);
        }
        Ok(None)
    }

    /// The name that git has for `file`, which is absolute or relative to `workspace` and need not exist.
    pub(crate) fn name_of(&self, workspace: &Path, file: &Path) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        for component in workspace.canonicalize().ok()?.join(file).components() {
            if component == Component::ParentDir {
                real.pop();
            } else {
                real.push(component);
                real = real.canonicalize().unwrap_or(real);
            }
        }
        real.strip_prefix(&self.root).ok().map(Path::to_owned)
    }

    /// The same, but where `file` is a link, the name of the link and not of what it leads to.
    pub(crate) fn name_of_link(&self, workspace: &Path, file: &Path) -> Option<PathBuf> {
        Some(self.name_of(workspace, file.parent()?)?.join(file.file_name()?))
    }
}
