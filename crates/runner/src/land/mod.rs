//! Merging delivered work into the base, one landing at a time.

mod base;
mod protected;

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::SignedDuration;
use weir_core::Work;

use base::Base;
pub(crate) use base::follow;

use crate::git::{Git, commit_message};
use crate::output::list;
use crate::site::{Site, Verdict};
use crate::worktree::{Record, Worktree};
use crate::{Agent, Control, Error, Fence, Isolation, Runner};

/// The one place for landings, whose lock is therefore the queue. A session's place ends in a digest.
const PLACE: &str = "landing";
/// Each try may run the whole check, so a base that never keeps still is left for later.
const TRIES: usize = 5;

#[derive(Debug, Clone)]
pub struct Landing {
    pub work: Work,
    pub branch: String,
    /// What was verified. Commits added to the branch since then land only if it is `reviewed`.
    pub tip: String,
    /// `check` passed on `tip`.
    pub checked: bool,
    pub own_file: Option<PathBuf>,
    /// `weir.toml` and the trackers' paths.
    pub protected: Vec<PathBuf>,
    /// A person accepted it.
    pub reviewed: bool,
    /// For `setup`, and again for `check`.
    pub timeout: SignedDuration,
    /// The agent that did the work, if it is still configured: `setup` and `check` get its `pass_env` and
    /// `env`, as they did in the session.
    pub agent: Option<Agent>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Landed {
    /// The base is at `commit`. If `closed`, that includes the closing of the task.
    Merged { commit: String, closed: bool },
    /// An agent can mend it: a conflict, or a check that fails on the merged result.
    SentBack { why: String },
    /// It stays in review.
    Held { why: String },
}

/// Closes the task in the copy of the workspace that it is given.
type Close<'a> = &'a dyn Fn(&Path) -> Result<(), String>;

impl Runner {
    /// Merges the work, checks the result, and moves the base there. Trouble of weir's own is `Held`.
    ///
    /// With a remote, it is the remote's base that moves, if `fence` still allows it by then.
    pub fn land(&self, landing: &Landing, close: Close, fence: Fence, control: &Control) -> Landed {
        let Some(isolation) = &self.git else {
            return Landed::Held { why: "weir merges nothing when `isolation` is `none`".into() };
        };
        let landed = Worktree::take(self, isolation, PLACE, Duration::MAX, control).and_then(|worktree| {
            let git = worktree.git_at(isolation.repo.root());
            let lander =
                Lander { runner: self, isolation, worktree: &worktree, git, landing, close, fence, control };
            let landed = (0..TRIES).find_map(|_| lander.try_once().transpose()).transpose();
            // The result stands either way, and a sweep removes what is left.
            let _ = worktree.clear();
            landed
        });
        match landed {
            Ok(Some(landed)) => landed,
            Ok(None) => {
                Landed::Held { why: format!("{} kept moving while the work was checked", isolation.base) }
            }
            Err(error) => Landed::Held { why: error.to_string() },
        }
    }
}

struct Lander<'a> {
    runner: &'a Runner,
    isolation: &'a Isolation,
    worktree: &'a Worktree<'a>,
    git: Git,
    landing: &'a Landing,
    close: Close<'a>,
    fence: Fence<'a>,
    control: &'a Control,
}

impl Lander<'_> {
    /// `None` if the base moved meanwhile. Whatever can refuse cheaply comes before the check.
    fn try_once(&self) -> Result<Option<Landed>, Error> {
        let (git, landing, base_name) = (&self.git, self.landing, &self.isolation.base);
        self.runner.fetch(self.control)?;
        let base = self.isolation.base_tip()?;
        let Some((verified, tip)) = self.tips()? else {
            return held(format!(
                "the commit {} of {} is not in this repository",
                landing.tip, landing.branch
            ));
        };
        let merge = git.merge(&base, &tip)?;
        if !merge.conflicts.is_empty() {
            let files = list(merge.conflicts.iter().map(|file| file.display()));
            return Ok(Some(Landed::SentBack { why: format!("it conflicts with {base_name} in {files}") }));
        }
        let changes = git.differences(&base, &merge.tree)?;
        let own_file = landing.own_file.as_ref().and_then(|file| self.name_of(file));
        if !landing.reviewed {
            let touched = self.protected_files(&changes, own_file.as_deref(), &base, &merge.tree)?;
            if !touched.is_empty() {
                let files = list(touched.iter().map(|file| file.display()));
                return held(format!("it changes {files}, which only a person may accept"));
            }
        }
        if self.isolation.remote.is_none()
            && let Some(why) = Base::look(self.isolation)?.obstacle(&changes)?
        {
            return held(why);
        }

        let mut commit = self.join(&base, &tip, &merge.tree)?;
        let passed = verified.filter(|_| landing.checked).map(|commit| git.tree_of(&commit)).transpose()?;
        let is_new = !changes.is_empty() && passed.as_ref() != Some(&merge.tree);
        let check = self.runner.check.as_ref().filter(|_| is_new);
        let closable = own_file.map_or(Ok(false), |file| self.is_committed(&file, &base))?;
        if closable || check.is_some() {
            self.worktree.clear()?;
            self.worktree.create(&Record::default(), &commit)?;
        }
        let closed = closable && self.close_task(&mut commit)?;
        if let Some(Err(why)) = check.map(|check| self.check(check)).transpose()? {
            return Ok(Some(Landed::SentBack { why: format!("merged with {base_name}, {why}") }));
        }
        self.advance(&base, commit, closed)
    }

    /// Moves the base from `base` to `commit`. `None` if it is no longer there.
    fn advance(&self, base: &str, commit: String, closed: bool) -> Result<Option<Landed>, Error> {
        let line = self.runner.connect(self.control)?;
        if self.control.is_over() || !(self.fence)() {
            return Err(Error::Stopped);
        }
        if let Some(line) = line {
            let moved = line.replace(&self.isolation.base, Some(base), Some(&commit))?;
            return Ok(moved.then_some(Landed::Merged { commit, closed }));
        }
        // A check takes long enough for the user to commit, edit or switch branches.
        let now = Base::look(self.isolation)?;
        if now.tip != base {
            return Ok(None);
        }
        if let Some(why) = now.obstacle(&self.git.differences(base, &commit)?)? {
            return held(why);
        }
        Ok(now.advance(self.worktree.lock(), &commit)?.then_some(Landed::Merged { commit, closed }))
    }

    /// The commit that was verified, unless a reviewer has rewritten it out of reach, and the one to land.
    fn tips(&self) -> Result<Option<(Option<String>, String)>, Error> {
        let verified = self.git.commit_of(&self.landing.tip)?;
        let head = self.isolation.head(&self.landing.branch)?.filter(|_| self.landing.reviewed);
        Ok(head.or(verified.clone()).map(|tip| (verified, tip)))
    }

    /// A commit of `tree` that has both `base` and `tip` in its history.
    fn join(&self, base: &str, tip: &str, tree: &str) -> Result<String, Error> {
        match self.git.fork_point(base, tip)? {
            fork if fork == tip => Ok(base.to_owned()),
            fork if fork == base => Ok(tip.to_owned()),
            _ => self.git.commit(tree, &[base, tip], &commit_message("Merge: ", &self.landing.work, None)),
        }
    }

    /// Whether the task's file is on the base as the user has it, so that closing it there closes it for them.
    fn is_committed(&self, file: &Path, base: &str) -> Result<bool, Error> {
        let tracked = !self.git.call(["ls-tree", base, "--"]).args([file]).run()?.is_empty();
        let edited =
            self.git.call(["status", "--porcelain", "--untracked-files=all", "--"]).args([file]).run()?;
        Ok(tracked && edited.is_empty())
    }

    /// Adds the closing of the task to `commit`. If it cannot be closed here, the work still lands.
    fn close_task(&self, commit: &mut String) -> Result<bool, Error> {
        let git = self.worktree.git()?;
        let closed = (self.close)(&self.worktree.workspace()).is_ok();
        let tree = git.stage_all()?;
        if closed && tree != git.tree_of(commit)? {
            *commit = git.commit(&tree, &[commit], &commit_message("Done: ", &self.landing.work, None))?;
        }
        git.call(["reset", "--quiet", "--hard", commit]).run()?;
        Ok(closed)
    }

    fn check(&self, check: &[String]) -> Result<Verdict, Error> {
        let site = Site {
            runner: self.runner,
            worktree: Some(self.worktree),
            work: &self.landing.work,
            session: None,
            agent: self.landing.agent.as_ref(),
            timeout: self.landing.timeout,
            control: self.control,
        };
        self.worktree.furnish()?;
        site.set_up()?;
        site.command("check", check, "")
    }

    fn name_of(&self, file: &Path) -> Option<PathBuf> {
        self.isolation.repo.name_of(&self.runner.workspace, file)
    }
}

fn held(why: String) -> Result<Option<Landed>, Error> {
    Ok(Some(Landed::Held { why }))
}
