//! Moving the base branch without harm to whoever has it checked out.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::git::{self, Git, full_ref};
use crate::lock::Lock;
use crate::output::list;
use crate::{Error, Isolation};

/// The files in a checkout's git folder that show something half done.
const UNDER_WAY: &[(&str, &str)] = &[
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase or `git am`"),
];

/// The local base at one moment.
pub(super) struct Base<'a> {
    isolation: &'a Isolation,
    pub tip: String,
    checkout: Option<PathBuf>,
}

/// Fast-forwards the local base to the remote's. Gives the reason if it is left behind.
pub(crate) fn follow(isolation: &Isolation, turn: &Lock) -> Result<Option<String>, Error> {
    let git = isolation.repo.git();
    let [Some(ours), Some(theirs)] = isolation.both_tips(&isolation.base)? else { return Ok(None) };
    if git.is_ancestor(&theirs, &ours)? {
        return Ok(None);
    }
    let base = Base::look(isolation)?;
    let obstacle = if git.is_ancestor(&base.tip, &theirs)? {
        base.obstacle(&git.differences(&base.tip, &theirs)?)?
    } else {
        Some("it has commits that are not pushed".to_owned())
    };
    if obstacle.is_none() {
        base.advance(turn, &theirs)?;
    }
    Ok(obstacle.map(|why| format!("{} is behind the remote's: {why}", isolation.base)))
}

impl<'a> Base<'a> {
    pub(super) fn look(isolation: &'a Isolation) -> Result<Self, Error> {
        let Isolation { repo, base, .. } = isolation;
        let tip = repo.tip(base)?.ok_or_else(|| isolation.no_base())?;
        Ok(Self { isolation, tip, checkout: repo.checkout_of(base)? })
    }

    /// Why the base cannot take `changes` now, if it cannot.
    pub(super) fn obstacle(&self, changes: &BTreeMap<PathBuf, u8>) -> Result<Option<String>, Error> {
        let Some(checkout) = &self.checkout else {
            return Ok(self
                .is_being_rebased()?
                .then(|| format!("a rebase of {} is under way", self.isolation.base)));
        };
        let git = Git::at(checkout);
        let git_dir = git::path(git.call(["rev-parse", "--absolute-git-dir"]).run()?.trim_ascii_end());
        if let Some((_, what)) = UNDER_WAY.iter().find(|(file, _)| git_dir.join(file).exists()) {
            return Ok(Some(format!("{what} is under way in {}", checkout.display())));
        }

        let mut in_the_way = git.uncommitted("no")?;
        in_the_way.retain(|file| changes.contains_key(file));
        let added = changes.iter().filter(|(_, how)| **how == b'A');
        in_the_way.extend(added.filter_map(|(file, _)| occupant(checkout, file, changes)));
        in_the_way.sort();
        in_the_way.dedup();
        let files = list(in_the_way.iter().map(|file| file.display()));
        Ok((!files.is_empty())
            .then(|| format!("uncommitted changes in {} are in the way: {files}", checkout.display())))
    }

    /// Moves the base to `commit`, a descendant of its tip. `false` if someone else moved it first.
    ///
    /// Either way it is one git process, which finishes even if weir is killed.
    pub(super) fn advance(&self, turn: &Lock, commit: &str) -> Result<bool, Error> {
        let Isolation { repo, base, .. } = self.isolation;
        let moved = match &self.checkout {
            None => {
                let git = repo.git().holding(turn.file());
                git.call(["update-ref", "-m", "weir: land", &full_ref(base), commit, &self.tip]).run()
            }
            Some(checkout) => {
                let git = Git::at(checkout).holding(turn.file()).with_env("GIT_REFLOG_ACTION", "weir: land");
                let git = git.with_setting(format!("branch.{base}.mergeOptions="));
                let merge =
                    git.call(["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore"]);
                merge.args(["--no-verify-signatures", commit]).run()
            }
        };
        match moved {
            Err(_) if repo.tip(base)?.as_ref() != Some(&self.tip) => Ok(false),
            moved => moved.map(|_| true),
        }
    }

    /// A rebase detaches `HEAD`, and at its end expects the branch where it left it.
    fn is_being_rebased(&self) -> Result<bool, Error> {
        let Isolation { repo, base, .. } = self.isolation;
        let git_dirs = repo.linked_dirs()?.into_iter().chain([repo.common_dir()?]);
        let mut names = git_dirs
            .flat_map(|dir| ["rebase-merge", "rebase-apply"].map(|way| dir.join(way).join("head-name")));
        Ok(names.any(|file| fs::read_to_string(file).is_ok_and(|name| name.trim_end() == full_ref(base))))
    }
}

/// An untracked or ignored file where `file`, or a folder above it, is to go.
fn occupant(checkout: &Path, file: &Path, changes: &BTreeMap<PathBuf, u8>) -> Option<PathBuf> {
    let is_file = |name: &&Path| checkout.join(name).symlink_metadata().is_ok_and(|facts| !facts.is_dir());
    // Where letter case is ignored, a file that is only renamed seems to be in its own way.
    let goes = |name: &Path| {
        changes.iter().any(|(gone, how)| *how == b'D' && gone.as_os_str().eq_ignore_ascii_case(name))
    };
    file.ancestors().find(is_file).filter(|name| !goes(name)).map(Path::to_owned)
}
