//! Fetching from and pushing to the remote. Without one, each of these does nothing.
//!
//! git runs under a guard here, so it has no terminal to prompt on, and it ends with its timeout, with the
//! lease and with weir. Every push names the commit that it expects to replace.

use std::path::{Path, PathBuf};

use weir_core::Work;

use crate::git::{Git, commit_message, full_ref};
use crate::harness::Ending;
use crate::lock::Lock;
use crate::output::Tail;
use crate::process::Process;
use crate::{Control, Error, Isolation, Remote, Runner, branch_name, land, state};

/// Each further try means that someone else pushed to the same branch in between.
const TRIES: usize = 3;

/// Whether the right to push still stands. It is asked between seeing the remote and pushing, so what is
/// replaced cannot be a successor's.
pub type Fence<'a> = &'a dyn Fn() -> bool;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pushed {
    /// Where commits that someone else pushed meanwhile clash with ours. The files hold conflict markers.
    pub conflicts: Vec<PathBuf>,
}

impl Runner {
    /// Fetches the base and all of weir's branches.
    pub fn fetch(&self, control: &Control) -> Result<(), Error> {
        self.connect(control)?.map_or(Ok(()), |line| line.fetch())
    }

    /// Fast-forwards the local base to the remote's, as last fetched. Gives the reason if it is left behind.
    pub fn follow(&self, control: &Control) -> Option<String> {
        let line = self.connect(control).transpose()?;
        let behind = line.and_then(|line| land::follow(line.isolation, &line.turn));
        behind.unwrap_or_else(|error| Some(error.to_string()))
    }

    /// Pushes the work's branch. What others have pushed to it is merged in, never overwritten.
    pub fn push(&self, work: &Work, fence: Fence, control: &Control) -> Result<Pushed, Error> {
        let Some(line) = self.connect(control)? else { return Ok(Pushed::default()) };
        let (isolation, git, branch) = (line.isolation, &line.git, branch_name(work));
        for _ in 0..TRIES {
            let [ours, theirs] = isolation.both_tips(&branch)?;
            let missing = || Error::Git { command: "push".into(), message: format!("{branch} is gone") };
            let (mut commit, mut pushed) = (ours.ok_or_else(missing)?, Pushed::default());
            if let Some(theirs) = &theirs
                && !git.is_ancestor(theirs, &commit)?
                && !isolation.is_spent(&isolation.base_tip()?, theirs)?
            {
                if git.is_ancestor(&commit, theirs)? {
                    return Ok(pushed);
                }
                let merge = git.merge(&commit, theirs)?;
                let message = commit_message("Take in what was pushed: ", work, None);
                commit = git.commit(&merge.tree, &[&commit, theirs], &message)?;
                pushed.conflicts = merge.conflicts;
            }
            if !fence() {
                return Err(Error::Stopped);
            }
            if line.replace(&branch, theirs.as_deref(), Some(&commit))? {
                return Ok(pushed);
            }
        }
        Err(Error::Git { command: "push".into(), message: format!("others keep pushing to {branch}") })
    }

    /// Deletes a branch whose work is in the base, here and on the remote, unless it has gained other work
    /// since it was at `tip`.
    pub fn drop_branch(&self, branch: &str, tip: &str, control: &Control) -> Result<(), Error> {
        let Some(isolation) = &self.git else { return Ok(()) };
        let is_spent =
            |head: &str| Ok::<_, Error>(head == tip || isolation.is_spent(&isolation.base_tip()?, head)?);
        let [ours, theirs] = isolation.both_tips(branch)?;
        if let Some(ours) = ours
            && is_spent(&ours)?
        {
            isolation.repo.delete_branch(branch, &ours)?;
        }
        if let Some(theirs) = theirs
            && is_spent(&theirs)?
            && let Some(line) = self.connect(control)?
        {
            line.replace(branch, Some(&theirs), None)?;
        }
        Ok(())
    }

    /// Waits for this checkout's turn with the remote: two fetches at once would fail on each other's refs.
    pub(crate) fn connect<'a>(&'a self, control: &'a Control) -> Result<Option<Line<'a>>, Error> {
        let Some(isolation @ Isolation { remote: Some(remote), .. }) = &self.git else { return Ok(None) };
        let turn = Lock::take(&state::folder(&self.state, "locks")?.join("remote"), remote.timeout, control)?;
        let git = isolation.repo.git().holding(turn.file());
        Ok(Some(Line { guard: &self.guard, isolation, remote, control, git, turn }))
    }
}

/// The turn to talk to the remote.
pub(crate) struct Line<'a> {
    guard: &'a Path,
    isolation: &'a Isolation,
    remote: &'a Remote,
    control: &'a Control,
    git: Git,
    turn: Lock,
}

impl Line<'_> {
    fn fetch(&self) -> Result<(), Error> {
        let name = &self.remote.name;
        self.isolation.repo.check_remote(name)?;
        let [base, branches] = [&self.isolation.base, "weir/*"]
            .map(|branch| format!("+{}:{}", full_ref(branch), self.remote.tracking(branch)));
        // Most of these undo what a user's config may add to a fetch.
        #[rustfmt::skip]
        self.talk(&[
            "fetch", "--quiet", "--prune", "--no-prune-tags", "--no-tags", "--no-recurse-submodules",
            "--no-write-fetch-head", "--refmap=", "--", name, &base, &branches,
        ])?;
        Ok(())
    }

    /// Moves the remote's `branch` from `old` to `new`, where `None` is no branch. `false` if someone else
    /// moved it first.
    pub(crate) fn replace(&self, branch: &str, old: Option<&str>, new: Option<&str>) -> Result<bool, Error> {
        let (name, tracking) = (&self.remote.name, self.remote.tracking(branch));
        let Err(failure) = self.send(branch, old, new) else {
            // git does this itself, except in a clone of a single branch.
            match new {
                Some(new) => {
                    self.git.call(["update-ref", "-m", &format!("weir: push to {name}"), &tracking, new])
                }
                None => self.git.call(["update-ref", "-d", &tracking]),
            }
            .run()?;
            return Ok(true);
        };
        // Only the remote can tell a refusal from a lost race, or from a push whose answer was lost.
        if self.fetch().is_err() {
            return Err(failure);
        }
        match (self.git.commit_of(&tracking)?.as_deref(), new) {
            (None, None) => Ok(true),
            (Some(now), Some(new)) if self.git.is_ancestor(new, now)? => Ok(true),
            (now, _) if now != old => Ok(false),
            _ => Err(failure),
        }
    }

    fn send(&self, branch: &str, old: Option<&str>, new: Option<&str>) -> Result<(), Error> {
        let (name, target) = (&self.remote.name, full_ref(branch));
        // Git LFS uploads from a hook, and weir runs none.
        if let Some(commit) = new
            && self.isolation.repo.common_dir()?.join("lfs/objects").is_dir()
        {
            self.talk(&["lfs", "push", name, commit])?;
        }
        let expected = format!("--force-with-lease={target}:{}", old.unwrap_or_default());
        // A commit that points at a submodule's unpushed one could be checked out nowhere else.
        #[rustfmt::skip]
        self.talk(&[
            "push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=check", &expected,
            "--", name, &format!("{}:{target}", new.unwrap_or_default()),
        ])?;
        Ok(())
    }

    fn talk(&self, args: &[&str]) -> Result<(), Error> {
        let settings = self.git.settings().map(|word| word.to_string_lossy().into_owned());
        let process = Process {
            guard: self.guard,
            program: Path::new("git"),
            args: &settings.chain(args.iter().map(|&arg| arg.to_owned())).collect::<Vec<_>>(),
            dir: self.isolation.repo.root(),
            env: &self.git.environment(),
            input: "",
            timeout: self.remote.timeout,
            hold: None,
        };
        let mut said = Tail::default();
        let message = match process.run(self.control, |_, chunk| said.push(chunk))? {
            Ending::Exited(0) => return Ok(()),
            Ending::Stopped => return Err(Error::Stopped),
            Ending::TimedOut => format!("it timed out after {}s", self.remote.timeout.as_secs()),
            Ending::Signalled(signal) => format!("it was ended by signal {signal}"),
            Ending::Exited(_) => in_one_line(&said.text()),
        };
        Err(Error::Git { command: format!("{} {}", args[0], self.remote.name), message })
    }
}

/// What git said, without its hints, and without the password or token that a URL in it may hold.
fn in_one_line(said: &str) -> String {
    let hidden = |word: &str| {
        let parts =
            word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
        parts.map_or_else(|| word.to_owned(), |(scheme, place)| format!("{scheme}://{place}"))
    };
    let words = said.lines().filter(|line| !line.starts_with("hint:")).flat_map(str::split_whitespace);
    words.map(hidden).collect::<Vec<_>>().join(" ")
}
