//! Committing what an agent wrote, whatever state it left the worktree in.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Record, Worktree, remove_all, remove_file};
use crate::error::{At, Error};
use crate::git::{Git, full_ref};

/// How the agent found the worktree: all that is needed to tell its work from the rest.
#[derive(Serialize, Deserialize)]
pub(crate) struct Unsaved {
    pub message: String,
    /// The branch's commit.
    pub start: String,
    /// The files before `copy` and `setup`. They differ from `start` if a merge left conflicts.
    pub bare: String,
    /// The files after them.
    pub furnished: String,
    pub copied: Vec<PathBuf>,
}

impl Worktree<'_> {
    /// The files as they are now, as a tree. The index is left alone, with any conflicts in it.
    pub(crate) fn snapshot(&self) -> Result<String, Error> {
        let (index, scratch) = (self.git_dir()?.join("index"), self.git_dir()?.join("weir-index"));
        remove_file(&scratch).and_then(|()| fs::hard_link(&index, &scratch)).at(&index)?;
        self.git()?.with_env("GIT_INDEX_FILE", scratch).stage_all()
    }

    /// Puts the agent's work on the record's branch, and leaves `HEAD` detached there, so that nothing that
    /// runs later adds to the branch. Returns the branch's commit, unless there was nothing to save.
    ///
    /// A merge that the agent has not touched is given up, unless it is `settled` as it stands.
    pub(crate) fn save(&self, record: &Record, settled: bool) -> Result<Option<String>, Error> {
        let (Some(branch), Some(unsaved), true) = (&record.branch, &record.unsaved, self.root.exists())
        else {
            return Ok(None);
        };
        let (git, git_dir, branch_ref) = (self.git()?, self.git_dir()?, full_ref(branch));
        // Whatever made these has ended, as the worktree's lock proves.
        self.unlock(branch)?;
        for stale in [git_dir.join("index.lock"), git_dir.join("HEAD.lock")] {
            let _ = fs::remove_file(stale);
        }
        self.save_submodules(&self.root, self.isolation.repo.root(), branch, &unsaved.message)?;
        let tree = self.stage(&git, unsaved)?;

        let [head, merging, on_branch] =
            git.commits(&["HEAD", "MERGE_HEAD", &branch_ref])?.try_into().unwrap_or_default();
        let mut head = head.unwrap_or_else(|| unsaved.start.clone());
        let mut on_branch = on_branch.unwrap_or_else(|| unsaved.start.clone());
        for commit in [&mut head, &mut on_branch] {
            if has_copied_files(&git, unsaved, commit)? {
                commit.clone_from(&unsaved.start);
            }
        }
        let untouched = head == unsaved.start && tree == unsaved.bare && !settled;
        let written = if untouched || (merging.is_none() && tree == git.tree_of(&head)?) {
            head
        } else {
            let parents: Vec<&str> =
                [Some(&head), merging.as_ref()].into_iter().flatten().map(String::as_str).collect();
            git.commit(&tree, &parents, &unsaved.message)?
        };
        let tip = reunite(&git, &on_branch, &written, &unsaved.message)?;

        git.call(["update-ref", "-m", "weir: save a session's work", &branch_ref, &tip]).run()?;
        self.write_record(&Record { session: record.session, branch: Some(branch.clone()), unsaved: None })?;
        git.call(["update-ref", "--no-deref", "HEAD", &tip]).run()?;
        if tip != written || (untouched && merging.is_some()) {
            git.call(["reset", "--quiet", "--hard"]).run()?;
        } else if merging.is_some() {
            git.call(["merge", "--quit"]).run()?;
        }
        Ok(Some(tip))
    }

    /// Stages all that the agent wrote and nothing that `copy` or `setup` did, and returns it as a tree.
    fn stage(&self, git: &Git, unsaved: &Unsaved) -> Result<String, Error> {
        let set_up = git.differences(&unsaved.bare, &unsaved.furnished)?;
        // git would keep only a pointer to a repository that the agent made, and its files would be lost.
        for new in git.call(["ls-files", "-z", "--others", "--exclude-standard"]).paths()? {
            let nested = self.root.join(&new).join(".git");
            let ours =
                set_up.contains_key(&new) || unsaved.copied.iter().any(|copied| new.starts_with(copied));
            if new.as_os_str().as_bytes().ends_with(b"/") && !ours {
                fs::remove_file(&nested).or_else(|_| remove_all(&nested)).at(&nested)?;
            }
        }
        let everything = git.stage_all()?;
        if set_up.is_empty() && unsaved.copied.is_empty() {
            return Ok(everything);
        }

        let edited = git.differences(&unsaved.furnished, &everything)?;
        let left_out = set_up.keys().filter(|path| !edited.contains_key(*path)).chain(&unsaved.copied);
        let paths: Vec<u8> =
            left_out.flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        // With no paths, `reset` would unstage everything.
        if !paths.is_empty() {
            let reset = git.call([
                "reset",
                "--quiet",
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
                &unsaved.bare,
            ]);
            reset.input(paths).run()?;
        }
        git.call(["write-tree"]).text()
    }
}

/// Copied files are often secrets. If the agent committed one, its commits cannot be kept, only their result.
fn has_copied_files(git: &Git, unsaved: &Unsaved, commit: &str) -> Result<bool, Error> {
    if unsaved.copied.is_empty() || commit == unsaved.start {
        return Ok(false);
    }
    let range = format!("{}..{commit}", unsaved.start);
    Ok(!git.call(["rev-list", "-1", "--full-history", &range, "--"]).args(&unsaved.copied).run()?.is_empty())
}

/// One commit with both the branch and what was `written`, which part ways if the agent left the branch.
fn reunite(git: &Git, branch: &str, written: &str, message: &str) -> Result<String, Error> {
    if git.is_ancestor(branch, written)? {
        return Ok(written.to_owned());
    }
    if git.is_ancestor(written, branch)? {
        return Ok(branch.to_owned());
    }
    let merge = git.merge(branch, written)?;
    let tree = if merge.conflicts.is_empty() { merge.tree } else { git.tree_of(written)? };
    git.commit(&tree, &[branch, written], message)
}
