//! A session in a worktree, on the work's own branch.

use std::path::PathBuf;

use weir_core::Kind;

use super::{Evidence, Session};
use crate::git::{Git, commit_message, full_ref, kept_name};
use crate::output::list;
use crate::site::Site;
use crate::worktree::{Record, Unsaved, Worktree};
use crate::{Error, Isolation, branch_name};

/// Where a session begins.
struct Start {
    commit: String,
    /// Files in which the base could not be merged into `commit`.
    conflicts: Vec<PathBuf>,
}

impl Session<'_> {
    pub(super) fn on_branch(&mut self, isolation: &Isolation) -> Result<(), Error> {
        let worktree = self.runner.worktree_for(isolation, self.job, self.control)?;
        worktree.clear()?;
        // After the claim, so that the base holds all that was accepted before it.
        self.runner.fetch(self.control)?;
        let site = Site { worktree: Some(&worktree), ..self.site() };
        match self.job.work.kind {
            Kind::Refresh => self.refresh(isolation, &worktree, &site),
            Kind::Task | Kind::Item | Kind::Standing => self.work(isolation, &worktree, &site),
        }
    }

    /// Only the feed's file is wanted of a refresh, so it needs no branch.
    fn refresh(&mut self, isolation: &Isolation, worktree: &Worktree, site: &Site) -> Result<(), Error> {
        let record = Record { session: Some(self.job.session), ..Record::default() };
        worktree.create(&record, &isolation.base_tip()?)?;
        worktree.furnish()?;
        site.set_up()?;
        let feed = self.job.publishes.as_ref().map(|feed| site.dir().join(feed));
        self.ask(site, &self.job.brief, feed).map(drop)
    }

    fn work(&mut self, isolation: &Isolation, worktree: &Worktree, site: &Site) -> Result<(), Error> {
        let (git, branch) = (isolation.repo.git(), branch_name(&self.job.work));
        let base_tip = isolation.base_tip()?;
        let start = self.start(isolation, &branch, &base_tip)?;
        let mut record =
            Record { session: Some(self.job.session), branch: Some(branch.clone()), unsaved: None };
        worktree.create(&record, &start.commit).or_else(|error| {
            let elsewhere = isolation.repo.checkout_of(&branch)?.filter(|folder| folder != worktree.root());
            Err(elsewhere.map_or(error, |folder| Error::CheckedOut { branch: branch.clone(), folder }))
        })?;
        let (unsaved, brief) = self.prepare(worktree, site, &start, &base_tip)?;
        let found = unsaved.bare.clone();
        record.unsaved = Some(unsaved);
        worktree.write_record(&record)?;

        let answer = self.ask(site, &brief, None);
        // Saying so is the only way to settle a conflict whose right result is already in the files.
        let settled = !start.conflicts.is_empty()
            && answer.as_ref().is_ok_and(|it| it.explicit && it.outcome.delivers());
        let tip = worktree.save(&record, settled).map_err(|cause| Error::Unsaved(cause.into()))?;
        let tip = tip.unwrap_or_else(|| start.commit.clone());
        // The agent may have merged a newer base by itself, and that is not its work.
        let fork = git.fork_point(&isolation.base_tip()?, &tip)?;
        self.report.branch = (fork != tip).then_some(branch);
        self.report.change = git.change(&fork, &tip)?;
        let answer = answer?;

        let own_file =
            self.job.own_file.as_ref().and_then(|file| isolation.repo.name_of(&self.runner.workspace, file));
        let differs = |from: &str| -> Result<bool, Error> {
            Ok(git.differences(from, &tip)?.keys().any(|file| Some(file) != own_file.as_ref()))
        };
        let marked = marked_files(&git, &fork, &tip)?;
        let evidence = if !marked.is_empty() {
            Evidence::ConflictMarkers(marked)
        } else if !differs(&fork)? {
            Evidence::Unchanged
        } else if tip != start.commit && (settled || differs(&found)?) {
            Evidence::Changed
        } else if start.conflicts.is_empty() {
            Evidence::EarlierWork
        } else {
            Evidence::Unchanged
        };
        self.verify(site, &answer, evidence)
    }

    /// The base, or earlier sessions' work with the base merged in.
    fn start(&self, isolation: &Isolation, branch: &str, base_tip: &str) -> Result<Start, Error> {
        let (repo, git) = (&isolation.repo, isolation.repo.git());
        let at = |commit: &str| Start { commit: commit.to_owned(), conflicts: Vec::new() };
        let Some(tip) = self.earlier_work(isolation, branch)? else { return Ok(at(base_tip)) };
        let fork = git.fork_point(base_tip, &tip)?;
        if fork == base_tip {
            return Ok(at(&tip));
        }
        if repo.took(base_tip, &fork, &tip, None)? {
            return Ok(at(base_tip));
        }
        let merge = git.merge(&tip, base_tip)?;
        if !merge.conflicts.is_empty() {
            return Ok(Start { commit: tip, conflicts: merge.conflicts });
        }
        let message = commit_message("Catch up with the base: ", &self.job.work, Some(self.job.session));
        Ok(at(&git.commit(&merge.tree, &[&tip, base_tip], &message)?))
    }

    /// Where the last session left the work, on whichever host.
    fn earlier_work(&self, isolation: &Isolation, branch: &str) -> Result<Option<String>, Error> {
        let git = isolation.repo.git();
        match isolation.both_tips(branch)? {
            [Some(ours), Some(theirs)] if git.is_ancestor(&ours, &theirs)? => Ok(Some(theirs)),
            // A session here lost its lease, and its successor did without its commits.
            [Some(ours), Some(theirs)] if !self.job.unpushed && !git.is_ancestor(&theirs, &ours)? => {
                git.call(["update-ref", &full_ref(&kept_name(branch, &ours)), &ours]).run()?;
                Ok(Some(theirs))
            }
            [ours, theirs] => Ok(ours.or(theirs)),
        }
    }

    /// Gets the worktree ready, and returns its state and the whole brief.
    fn prepare(
        &self,
        worktree: &Worktree,
        site: &Site,
        start: &Start,
        base_tip: &str,
    ) -> Result<(Unsaved, String), Error> {
        let git = worktree.git()?;
        let (bare, mut conflicts) = if start.conflicts.is_empty() {
            (git.tree_of(&start.commit)?, Vec::new())
        } else {
            let merger = git.identified();
            let merge = merger.call(["merge", "--quiet", "--no-ff", "--no-commit", "--no-verify-signatures"]);
            merge.args(["--allow-unrelated-histories", base_tip]).answer()?;
            (worktree.snapshot()?, start.conflicts.clone())
        };
        conflicts.extend(marked_files(&git, base_tip, &start.commit)?);
        conflicts.sort();
        conflicts.dedup();

        let mut brief = self.job.brief.clone();
        if !conflicts.is_empty() {
            brief += &format!(
                "\n\n## Conflicts\n\nMerging the work of others into this branch left conflicts in: {}. \
                 Resolve them first, and leave no conflict markers. Editing the files is enough: weir commits the merge.\n",
                list(conflicts.iter().map(|file| file.display()))
            );
        }
        let copied = worktree.furnish()?;
        match site.set_up() {
            // The conflicts or the earlier work may be what broke it, and only the agent can mend those.
            Err(Error::Setup(why)) if start.commit != base_tip => {
                brief += &format!("\n## Set-up failed\n\nOn this branch as it is, {why}\n")
            }
            result => result?,
        }
        let furnished = if self.runner.setup.is_some() { worktree.snapshot()? } else { bare.clone() };
        let message = commit_message("", &self.job.work, Some(self.job.session));
        Ok((Unsaved { message, start: start.commit.clone(), bare, furnished, copied }, brief))
    }
}

/// The files in which a merge on the branch left conflict markers. Elsewhere, such lines are somebody's text.
fn marked_files(git: &Git, base: &str, tip: &str) -> Result<Vec<PathBuf>, Error> {
    if base == tip {
        return Ok(Vec::new());
    }
    let range = format!("{base}..{tip}");
    let merged =
        git.call(["log", "-z", "--merges", "-c", "--name-only", "--format=", &range, "--"]).paths()?;
    if merged.is_empty() {
        return Ok(merged);
    }
    let marked = git.call(["diff-tree", "-r", "-z", "--name-only", "-G^(<{7}|>{7}) ", base, tip]).paths()?;
    Ok(marked.into_iter().filter(|file| merged.contains(file)).collect())
}
