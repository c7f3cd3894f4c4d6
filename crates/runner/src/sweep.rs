//! Clearing away what crashes and months of sessions leave behind.

use std::time::Duration;

use crate::worktree::Worktree;
use crate::{Control, Error, Isolation, Runner, transcript};

impl Runner {
    /// Commits and removes the worktrees that nobody holds, and deletes old transcripts and merged branches.
    ///
    /// What fails now is tried again next time, and is reported by the session that needs it.
    pub fn sweep(&self) {
        transcript::prune(&self.state);
        let Some(isolation) = &self.git else { return };
        for name in Worktree::names(&self.state) {
            let _ = Worktree::take(self, isolation, &name, Duration::ZERO, &Control::new())
                .and_then(|left| left.clear());
        }
        let _ = isolation.drop_spent_branches();
        let _ = isolation.repo.collect_garbage();
    }
}

impl Isolation {
    /// Local branches stay behind where another host merged the work, or a crash followed the merge.
    fn drop_spent_branches(&self) -> Result<(), Error> {
        let (git, base) = (self.repo.git(), self.base_tip()?);
        let list = git.call(["for-each-ref", "--format=%(objectname) %(refname:lstrip=2)"]);
        // A squash costs far more to recognise, and without a remote it is found through the review queue.
        let merged = self.remote.is_none().then(|| format!("--merged={base}"));
        let listed = list.args(merged).args(["refs/heads/weir/*/*"]).text()?;
        for (tip, branch) in listed.lines().filter_map(|line| line.split_once(' ')) {
            let is_live = self.both_tips(branch)?[1].is_some();
            if branch != self.base && !is_live && self.is_spent(&base, tip)? {
                self.repo.delete_branch(branch, tip)?;
            }
        }
        Ok(())
    }
}
