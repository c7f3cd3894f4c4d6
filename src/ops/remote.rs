//! Work that moves between hosts: keeping up with the remote, and pushing what a session could not.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail};
use jiff::{SignedDuration, Timestamp};
use weir_core::{Delivery, Findings, Observations};
use weir_ledger::Ledger;
use weir_runner::{Control, Pushed};

use super::{Settled, Settlement};
use crate::config::Deliver;
use crate::workspace::Workspace;

/// How long other hosts leave a merge to the one that delivered the work. Two at once only waste a check.
const HEAD_START: SignedDuration = SignedDuration::from_mins(10);

impl Workspace {
    /// Fetches `base` and weir's branches, and fast-forwards the local base. Gives a warning if that is left behind.
    pub fn fetch(&self, base: &str, control: &Control) -> Result<Option<String>> {
        let runner = self.runner(Some(base))?;
        runner.fetch(control)?;
        Ok(runner.follow(control))
    }

    /// Pushes a delivery that its session could not. `None` once it is on the remote, or if there is none.
    pub fn push(
        &self,
        ledger: &mut Ledger,
        delivery: &Delivery,
        control: &Control,
    ) -> Result<Option<Settled>> {
        self.check_reach(delivery)?;
        if !self.is_unpushed(delivery) {
            return Ok(None);
        }
        let runner = self.runner(Some(&delivery.branch.base))?;
        let settlement = match runner.push(&delivery.work, &|| self.is_in_review(delivery), control) {
            Ok(pushed) => {
                ledger.write(|tx| tx.note_pushed(delivery))?;
                let Some(why) = clash(&pushed) else { return Ok(None) };
                (Settlement::SentBack, why)
            }
            Err(error) => (Settlement::Held, format!("its branch could not be pushed: {error}")),
        };
        self.turn_away(ledger, delivery, settlement).map(Some)
    }

    /// Whether a loop in this checkout has something to do for work in review.
    pub fn is_to_deliver(&self, delivery: &Delivery, now: Timestamp) -> bool {
        let branch = &delivery.branch;
        let is_here = || self.repo.as_ref().is_some_and(|repo| matches!(repo.tip(&branch.name), Ok(Some(_))));
        let is_our_turn =
            || self.config.run.remote.is_none() || now - delivery.since >= HEAD_START || is_here();
        self.check_reach(delivery).is_ok()
            && (self.is_unpushed(delivery) || (self.config.run.deliver != Deliver::Branch && is_our_turn()))
    }

    /// Fails for work whose branch only another checkout has.
    pub(super) fn check_reach(&self, delivery: &Delivery) -> Result<()> {
        let Some(other) = delivery.branch.only_in.as_ref().filter(|other| **other != self.checkout) else {
            return Ok(());
        };
        match &self.config.run.remote {
            Some(remote) => {
                bail!("{} is only in {other}, which has yet to push it to {remote}", delivery.branch.name)
            }
            None => bail!(
                "{} is only in {other}: review it there, or share branches with `remote` under `[run]`",
                delivery.branch.name
            ),
        }
    }

    pub(super) fn is_unpushed(&self, delivery: &Delivery) -> bool {
        self.config.run.remote.is_some() && delivery.branch.only_in.is_some()
    }

    /// The fence for a delivery. A ledger that cannot be read allows nothing.
    pub(super) fn is_in_review(&self, delivery: &Delivery) -> bool {
        let memory =
            self.ledger().and_then(|mut ledger| Ok(ledger.read(|tx| tx.memory(&delivery.work.key()))?));
        memory.is_ok_and(|memory| memory.delivery().is_some_and(|now| now.session == delivery.session))
    }

    /// Without a remote, each checkout of a fleet has a base of its own.
    pub(super) fn has_own_base(&self) -> bool {
        self.shares_ledger() && self.config.run.isolated && self.config.run.remote.is_none()
    }

    /// Looks for the commits that tasks wait for in this checkout's base. Gives whether it found any.
    pub(super) fn look_in_base(&self, seen: &mut Observations, findings: &Findings) -> Result<bool> {
        let Some(in_base) = seen.in_base.as_mut().filter(|_| !findings.awaited.is_empty()) else {
            return Ok(false);
        };
        let commits: Vec<&str> =
            findings.awaited.iter().map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect();
        let repo = self.repo.as_ref().ok_or_else(|| anyhow!("the workspace is no longer in git"))?;
        let found = repo.contained(&commits, self.config.run.base.as_deref())?;
        in_base.extend(commits.iter().map(|&commit| commit.to_owned()).zip(found.iter().copied()));
        Ok(found.contains(&true))
    }
}

/// What an agent must mend after a push, if anything.
pub fn clash(pushed: &Pushed) -> Option<String> {
    let files: Vec<_> = pushed.conflicts.iter().take(10).map(|file| file.display().to_string()).collect();
    (!files.is_empty()).then(|| {
        format!("someone else pushed to its branch meanwhile, which left conflicts in {}", files.join(", "))
    })
}
