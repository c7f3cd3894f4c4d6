//! One pass of the loop: takes in what has changed, and starts all that can start.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use weir_core::{Action, Cause, Delivery, Problem};

use super::session::Shift;
use super::{LONGEST_SLEEP, Loop, Notice, agents, spool};
use crate::failure::usage;
use crate::ops::{Holder, Prepared};
use crate::workspace::Workspace;

const SHORTEST_SLEEP: Duration = Duration::from_millis(50);
/// A held merge may have cost a whole `setup`, so it is not tried again at every pass.
const BETWEEN_LANDINGS: Duration = Duration::from_secs(50);
const BETWEEN_SWEEPS: Duration = Duration::from_secs(600);

impl Loop<'_> {
    /// Starts all that can start, and gives the time until that may change by itself.
    pub(super) fn pass(&mut self) -> Result<Duration> {
        self.reload();
        let workspace = Arc::clone(&self.workspace);
        let mut free = agents(&workspace, self.plan)?;
        free.retain(|agent| self.has_slot(agent));
        if free.is_empty() && workspace.config.notify.is_none() {
            return Ok(LONGEST_SLEEP);
        }
        // Watching comes before reading, so that no change can fall between the two.
        self.files.watch(&workspace);
        // After a sleep of the machine, our own claim must not take our own sessions for lost.
        self.keeper.renew(&mut self.ledger)?;
        spool::drain(&workspace, &mut self.ledger, &self.threads)?.into_iter().for_each(&mut self.tell);
        self.keeper.let_others_catch_up(&mut self.ledger)?;
        let warning = self.fetcher.fetch(&workspace, self.base.as_deref())?;
        self.warn(warning);
        self.sweep()?;
        let names: Vec<&str> = free.iter().map(String::as_str).collect();
        let mut prepared = workspace.prepare(&mut self.ledger, &names, None)?;
        self.report(&mut prepared);
        self.land_leftovers(&prepared.snapshot.fleet.review, prepared.snapshot.now)?;
        let (mut sleep, started_before) = (LONGEST_SLEEP, self.started);
        // One session each in turn, so that a short queue is shared.
        while !free.is_empty() && self.may_start() {
            let agent = free.remove(0);
            match self.start(&mut prepared, &agent)? {
                Some(until_retry) => sleep = sleep.min(until_retry),
                None if self.has_slot(&agent) => free.push(agent),
                None => {}
            }
        }
        // A claim has made the snapshot old, and will cause another pass.
        if self.started == started_before {
            let warning = self.notifier.notify(&workspace, &mut self.ledger, &prepared.snapshot)?;
            self.warn(warning);
        }
        Ok(sleep.max(SHORTEST_SLEEP))
    }

    fn has_slot(&self, agent: &str) -> bool {
        self.busy.get(agent).copied().unwrap_or(0) < self.workspace.config.policy.agent(agent).slots
    }

    /// Starts a session, or gives the time until the agent should ask again.
    fn start(&mut self, prepared: &mut Prepared, agent: &str) -> Result<Option<Duration>> {
        let (shift, asked) = (self.shift()?, Instant::now());
        let claimed = self.workspace.claim(&mut self.ledger, prepared, agent, Holder::Runner)?;
        match (claimed.decision.action, claimed.granted) {
            (Action::Work { chosen, .. }, Some(granted)) => {
                self.started += 1;
                self.threads.insert(granted.session);
                *self.busy.entry(agent.to_owned()).or_default() += 1;
                self.told.idle.remove(agent);
                (self.tell)(Notice::Started { session: granted.session, agent: agent.to_owned(), chosen });
                let held = self.keeper.hold(granted.session, &self.workspace, asked);
                shift.run(granted, held);
                Ok(None)
            }
            (Action::Idle { cause, why, retry_at }, _) => {
                // While sessions run, the count of what is held back changes all the time.
                let is_news = self.threads.is_empty() || !matches!(cause, Cause::NoWork | Cause::Busy);
                if is_news && self.told.idle.insert(agent.to_owned(), why.clone()).as_ref() != Some(&why) {
                    (self.tell)(Notice::Idle { agent: agent.to_owned(), cause, why, retry_at });
                }
                Ok(Some(
                    retry_at.map_or(LONGEST_SLEEP, |at| (at - claimed.now).try_into().unwrap_or_default()),
                ))
            }
            (Action::Work { .. }, None) => unreachable!("a claim that chose work has leased it"),
        }
    }

    fn shift(&self) -> Result<Shift> {
        let run = &self.workspace.config.run;
        let base = run.base.as_ref().or(self.base.as_ref()).filter(|_| run.isolated);
        if run.isolated && base.is_none() {
            return Err(usage("worktrees need a base: set `base` under `[run]`"));
        }
        Ok(Shift {
            workspace: Arc::clone(&self.workspace),
            runner: self.workspace.runner(base.map(String::as_str))?,
            post: self.post.clone(),
            landing: self.landing.clone(),
        })
    }

    /// Pushes or merges what a crash left undone, and what was held and may be free by now.
    fn land_leftovers(&mut self, review: &[Delivery], now: Timestamp) -> Result<()> {
        self.landings.retain(|session, _| review.iter().any(|delivery| delivery.session == *session));
        for delivery in review {
            let is_due = |tried: &Instant| !self.plan.until_idle && tried.elapsed() >= BETWEEN_LANDINGS;
            if self.landings.get(&delivery.session).is_none_or(is_due)
                && !self.threads.contains(&delivery.session)
                && self.workspace.is_to_deliver(delivery, now)
            {
                self.shift()?.land_later(delivery.clone());
                self.threads.insert(delivery.session);
                self.landings.insert(delivery.session, Instant::now());
            }
        }
        Ok(())
    }

    fn sweep(&mut self) -> Result<()> {
        if self.swept.is_none_or(|swept| swept.elapsed() >= BETWEEN_SWEEPS) {
            let review = self.ledger.read(|tx| tx.deliveries())?;
            let in_review: Vec<&str> = review.iter().map(|delivery| delivery.branch.name.as_str()).collect();
            self.shift()?.runner.sweep(&in_review, &self.fetcher.control);
            self.swept = Some(Instant::now());
        }
        Ok(())
    }

    /// Running sessions keep the config that they started with. A broken one is refused, and the old one kept.
    fn reload(&mut self) {
        let checked = |workspace: Workspace| agents(&workspace, self.plan).map(|_| workspace);
        match self.workspace.reloaded().and_then(|reloaded| reloaded.map(checked).transpose()) {
            Ok(reloaded) => {
                self.told.config = None;
                if let Some(workspace) = reloaded {
                    self.workspace = Arc::new(workspace);
                    (self.tell)(Notice::Reloaded);
                }
            }
            Err(error) => {
                let text = format!("{error:#}; going on with the config as it was");
                if self.told.config.replace(text.clone()).as_ref() != Some(&text) {
                    (self.tell)(Notice::Warning(text));
                }
            }
        }
    }

    fn report(&mut self, prepared: &mut Prepared) {
        let problems: BTreeSet<Problem> = std::mem::take(&mut prepared.problems).into_iter().collect();
        problems
            .difference(&self.told.problems)
            .for_each(|problem| (self.tell)(Notice::Problem(problem.clone())));
        self.told.problems = problems;
        self.warn(prepared.warnings.drain(..));
    }
}
