//! Brings trackers up to date with what the ledger has accepted.

use std::collections::HashSet;

use anyhow::Result;
use jiff::SignedDuration;
use weir_core::time::after;
use weir_core::{Closure, Observations, Task, TaskState, Witness, WorkId};
use weir_ledger::Ledger;
use weir_sources::{Closed, Closing, Feed, Source};

use crate::workspace::Workspace;

/// The waits between tries double from this, so the last comes after about a day.
const FIRST_WAIT: SignedDuration = SignedDuration::from_mins(5);
const TRIES: u32 = 9;

impl Workspace {
    /// Closes an accepted task, given as its tracker shows it. The task counts as finished even if that
    /// fails, so a failure is a warning, and is tried again later.
    pub(super) fn close(
        &self,
        ledger: &mut Ledger,
        work: &WorkId,
        task: Option<&Task>,
    ) -> Result<Option<String>> {
        let (now, memory) = ledger.read(|tx| anyhow::Ok((tx.now(), tx.memory(work)?)))?;
        let Some(due) = memory.acceptance().map(|accepted| accepted.due) else { return Ok(None) };
        // Where this checkout lacks the task, another that has it will close it.
        let Some((source, task)) = self.source(work.source()).zip(task) else { return Ok(None) };
        let closed = match task.state {
            TaskState::Finished => Ok(true),
            _ => source
                .close(&self.context, task, &Closing { now, due })
                .map(|how| matches!(how, Closed::Edited(_))),
        };
        match closed {
            // A recurring task stays open in its tracker, so seeing it open is no reopening.
            Ok(true) if due.is_none() => {
                let witness = self.witness_here(&source)?;
                ledger.write(|tx| tx.witness(work, &witness))?;
            }
            Ok(_) => self.leave_unseen(ledger, work)?,
            Err(error) => {
                return Ok(Some(format!(
                    "{work} is finished, but could not be closed in its tracker: {error}"
                )));
            }
        }
        Ok(None)
    }

    pub(super) fn leave_unseen(&self, ledger: &mut Ledger, work: &WorkId) -> Result<()> {
        let unseen = |old: &Closure| matches!(old, Closure::Due { .. }).then_some(Closure::Unseen);
        Ok(ledger.write(|tx| tx.advance_closure(work, unseen)).map(drop)?)
    }

    /// Closes what a crash or a failure left open, and notes the tasks that trackers now show as closed.
    pub(super) fn tend_trackers(&self, ledger: &mut Ledger, seen: &Observations) -> Result<Vec<String>> {
        let (overdue, unseen) =
            ledger.read(|tx| anyhow::Ok((tx.overdue_closings()?, tx.unseen_closings()?)))?;
        let mut warnings = Vec::new();
        for work in &overdue {
            let is_ours = ledger.write(|tx| {
                let now = tx.now();
                tx.advance_closure(work, |closure| match *closure {
                    Closure::Due { retry_at, .. } if now < retry_at => None,
                    Closure::Due { tries: TRIES.., .. } => Some(Closure::Unseen),
                    Closure::Due { tries, .. } => Some(Closure::Due {
                        retry_at: after(now, FIRST_WAIT * (1 << tries)),
                        tries: tries + 1,
                    }),
                    Closure::Unseen | Closure::Seen(_) => None,
                })
            })?;
            if is_ours {
                warnings.extend(self.close(ledger, work, seen.task(work))?);
            }
        }
        for source in self.sources().iter().filter(|_| !unseen.is_empty()) {
            let awaited: HashSet<&str> =
                unseen.iter().filter(|work| work.source() == source.name).filter_map(WorkId::id).collect();
            let tasks = seen.listings.get(&source.name).into_iter().flat_map(|listing| &listing.tasks);
            let closed =
                tasks.filter(|task| task.state == TaskState::Finished && awaited.contains(task.id.as_str()));
            let closed: Vec<WorkId> = closed.map(|task| WorkId::new(&source.name, Some(&task.id))).collect();
            if !closed.is_empty() {
                let witness = self.witness_here(source)?;
                ledger.write(|tx| closed.iter().try_for_each(|work| tx.witness(work, &witness)))?;
            }
        }
        Ok(warnings)
    }

    /// This checkout and, for a tracker that changes with the branch, what it has checked out.
    fn witness_here(&self, source: &Source) -> Result<Witness> {
        let follows_head = |repo: &&weir_runner::Repo| matches!(&source.feed, Feed::Path(path) if self.root().join(path).starts_with(repo.root()));
        let head = self.repo.as_ref().filter(follows_head).map(|repo| repo.head()).transpose()?;
        let (branch, commit) = head.map(|head| (head.branch, head.commit)).unwrap_or_default();
        Ok(Witness { checkout: Some(self.checkout.clone()), branch, commit })
    }

    /// The task as its tracker shows it now.
    pub(super) fn read_task(&self, work: &WorkId) -> Option<Task> {
        self.source(work.source())?.find(&self.context, work.id()?)
    }
}
