//! Clearing away what crashes and months of sessions leave behind.

use std::time::Duration;

use crate::git::full_ref;
use crate::worktree::Worktree;
use crate::{Control, Error, Isolation, Runner, transcript};

impl Runner {
    /// Commits and removes the worktrees that nobody holds, and deletes old transcripts and merged branches.
    /// Those `in_review` stay, as they may be all that shows a merge.
    ///
    /// What fails now is tried again next time, and is reported by the session that needs it.
    pub fn sweep(&self, in_review: &[&str], control: &Control) {
        transcript::prune(&self.state);
        let Some(isolation) = &self.git else { return };
        for name in Worktree::names(&self.state) {
            let _ = Worktree::take(self, isolation, &name, Duration::ZERO, &Control::new())
                .and_then(|left| left.clear());
        }
        let _ = self.drop_spent_branches(isolation, in_review, control);
        let _ = isolation.repo.collect_garbage();
    }

    /// Branches stay behind where another host merged the work, or a crash followed the merge.
    fn drop_spent_branches(
        &self,
        isolation: &Isolation,
        in_review: &[&str],
        control: &Control,
    ) -> Result<(), Error> {
        let (git, base) = (isolation.repo.git(), isolation.base_tip()?);
        let list = |folder: String, only_merged: bool| -> Result<Vec<(String, String)>, Error> {
            let call = git.call(["for-each-ref", "--format=%(objectname) %(refname)"]);
            let call = call.args(only_merged.then(|| format!("--merged={base}")));
            let listed = call.args([format!("{folder}weir/*/*")]).text()?;
            let branches = listed.lines().filter_map(|line| line.split_once(&format!(" {folder}")));
            let unused =
                branches.filter(|(_, branch)| *branch != isolation.base && !in_review.contains(branch));
            Ok(unused.map(|(tip, branch)| (tip.to_owned(), branch.to_owned())).collect())
        };
        for (tip, branch) in list(isolation.home_of(""), true)? {
            self.drop_branch(&branch, &tip, control)?;
        }
        // A squash costs far more to recognise, so it is looked for only where the remote's branch has gone.
        for (tip, branch) in
            isolation.remote.as_ref().map_or(Ok(Vec::new()), |_| list(full_ref(""), false))?
        {
            if isolation.both_tips(&branch)?[1].is_none() && isolation.is_spent(&base, &tip)? {
                isolation.repo.delete_branch(&branch, &tip)?;
            }
        }
        Ok(())
    }
}
