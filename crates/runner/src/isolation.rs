//! Where the base and each work's branch stand, here or on a remote that several hosts share.

use std::time::Duration;

use crate::git::full_ref;
use crate::{Error, Repo};

/// Sessions run in worktrees of `repo`, on branches off `base`.
#[derive(Debug, Clone)]
pub struct Isolation {
    pub repo: Repo,
    pub base: String,
    /// With one, the base is the remote's. Commits that the user has not pushed are never built on or pushed.
    pub remote: Option<Remote>,
}

#[derive(Debug, Clone)]
pub struct Remote {
    /// As `git remote` lists it.
    pub name: String,
    /// For one fetch or push.
    pub timeout: Duration,
}

impl Remote {
    /// The ref that holds the remote's `branch` as it was last seen.
    pub(crate) fn tracking(&self, branch: &str) -> String {
        format!("refs/remotes/{}/{branch}", self.name)
    }
}

impl Isolation {
    /// The commit of the base. A remote's is as of the last fetch.
    pub fn base_tip(&self) -> Result<String, Error> {
        self.repo.git().commit_of(&self.home_of(&self.base))?.ok_or_else(|| self.no_base())
    }

    /// The commit of a work's branch: the remote's, unless the local one adds to that.
    pub fn head(&self, branch: &str) -> Result<Option<String>, Error> {
        Ok(match self.both_tips(branch)? {
            [Some(ours), Some(theirs)] if !self.repo.git().is_ancestor(&theirs, &ours)? => Some(theirs),
            [ours, theirs] => ours.or(theirs),
        })
    }

    /// The local branch's commit, and the remote's.
    pub(crate) fn both_tips(&self, branch: &str) -> Result<[Option<String>; 2], Error> {
        let names = [full_ref(branch), self.home_of(branch)];
        let [ours, theirs] = self.repo.git().commits(&[&names[0], &names[1]])?.try_into().unwrap_or_default();
        Ok([ours, theirs.filter(|_| self.remote.is_some())])
    }

    /// The ref of `branch` that all hosts go by.
    pub(crate) fn home_of(&self, branch: &str) -> String {
        self.remote.as_ref().map_or_else(|| full_ref(branch), |remote| remote.tracking(branch))
    }

    /// Whether the base, at `base_tip`, has taken in all of `tip`: merged, squashed or rebased.
    pub(crate) fn is_spent(&self, base_tip: &str, tip: &str) -> Result<bool, Error> {
        let fork = self.repo.git().fork_point(base_tip, tip)?;
        Ok(fork == tip || (fork != base_tip && self.repo.took(base_tip, &fork, tip, None)?))
    }

    pub(crate) fn no_base(&self) -> Error {
        let remote = self.remote.iter().map(|remote| format!("{}/", remote.name)).collect::<String>();
        Error::NoBase { base: format!("{remote}{}", self.base) }
    }
}
