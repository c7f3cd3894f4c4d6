//! From delivery to a closed tracker: accepting, sending back, closing and reopening.

use jiff::Timestamp;
use weir_core::{Closure, Delivery, Grade, Memory, Phase, Pull, Witness, WorkId};

use crate::events::Event;
use crate::state::{CLOSING, REVIEW, SIGHT};
use crate::{Result, Tx};

/// A tracker that is never written leaves every accepted task unseen. Only the latest are looked for.
const AWAITED: u64 = 500;

impl Tx<'_> {
    /// Oldest first.
    pub fn deliveries(&mut self) -> Result<Vec<Delivery>> {
        let sql = "SELECT memory FROM work WHERE awaits = ?1 ORDER BY since, work";
        let memories: Vec<Memory> = self.all(sql, &[&REVIEW], |row| row.json(0))?;
        Ok(memories.iter().filter_map(Memory::delivery).cloned().collect())
    }

    /// Changes the memory of delivered work, unless someone has settled that delivery since it was read.
    fn settle(&mut self, delivery: &Delivery, change: impl FnOnce(&mut Memory)) -> Result<bool> {
        self.change_memory(&delivery.work.key(), |memory| {
            let current = memory.delivery().is_some_and(|current| current.session == delivery.session);
            current.then(|| change(memory)).is_some()
        })
    }

    /// `commit` is the commit of the base that holds it. Gives whether it was still in review.
    pub fn accept(
        &mut self,
        delivery: &Delivery,
        due: Option<Timestamp>,
        commit: Option<String>,
    ) -> Result<bool> {
        let now = self.now;
        let settled = self.settle(delivery, |memory| memory.accept(delivery.work.kind, now, due, commit))?;
        if settled {
            self.record(&Event::Accepted { session: delivery.session, work: &delivery.work.key() })?;
        }
        Ok(settled)
    }

    /// A reviewer's rejection also grades the session 0. A merge that failed says nothing of its worth.
    pub fn send_back(&mut self, delivery: &Delivery, why: &str, rejected: bool) -> Result<bool> {
        let session = delivery.session;
        let settled = self.settle(delivery, |memory| memory.send_back(why))?;
        if settled {
            if rejected {
                self.execute(
                    "UPDATE sessions SET grade = ?2 WHERE session = ?1",
                    &[&session, &Grade::WORST],
                )?;
            }
            self.record(&Event::SentBack { session, work: &delivery.work.key(), why, rejected })?;
        }
        Ok(settled)
    }

    /// Notes why weir could not merge it. It stays in review.
    pub fn hold(&mut self, delivery: &Delivery, why: &str) -> Result<bool> {
        self.settle(delivery, |memory| {
            if let Phase::InReview(delivery) = &mut memory.phase {
                delivery.held = Some(why.to_owned());
            }
        })
    }

    /// Notes that its branch has reached the remote. It stays in review, and is no longer held.
    pub fn note_pushed(&mut self, delivery: &Delivery) -> Result<bool> {
        self.settle(delivery, |memory| {
            memory.only_in = None;
            if let Phase::InReview(delivery) = &mut memory.phase {
                (delivery.branch.only_in, delivery.held) = (None, None);
            }
        })
    }

    /// Notes its pull request. It stays in review, and is no longer held.
    pub fn note_pull(&mut self, delivery: &Delivery, pull: &Pull) -> Result<bool> {
        self.settle(delivery, |memory| {
            if let Phase::InReview(delivery) = &mut memory.phase {
                (delivery.pull, delivery.held) = (Some(pull.clone()), None);
            }
        })
    }

    /// Accepted tasks whose tracker should have been written by now.
    pub fn overdue_closings(&mut self) -> Result<Vec<WorkId>> {
        let now = self.now;
        let sql = "SELECT work FROM work WHERE awaits = ?1 AND since <= ?2 ORDER BY since LIMIT ?3";
        self.all(sql, &[&CLOSING, &now, &AWAITED], |row| row.get(0))
    }

    /// Accepted tasks that have not yet been seen closed.
    pub fn unseen_closings(&mut self) -> Result<Vec<WorkId>> {
        self.all(
            "SELECT work FROM work WHERE awaits = ?1 ORDER BY since DESC LIMIT ?2",
            &[&SIGHT, &AWAITED],
            |row| row.get(0),
        )
    }

    /// Moves an accepted task's closure on, and gives whether `next` had a step for it.
    pub fn advance_closure(
        &mut self,
        work: &WorkId,
        next: impl FnOnce(&Closure) -> Option<Closure>,
    ) -> Result<bool> {
        self.change_memory(work, |memory| {
            let Phase::Accepted(acceptance) = &mut memory.phase else { return false };
            next(&acceptance.closure).map(|closure| acceptance.closure = closure).is_some()
        })
    }

    /// Records where an accepted task was seen closed.
    pub fn witness(&mut self, work: &WorkId, witness: &Witness) -> Result<()> {
        if self.advance_closure(work, |old| {
            (!matches!(old, Closure::Seen(_))).then_some(Closure::Seen(witness.clone()))
        })? {
            self.record(&Event::SeenClosed { work })?;
        }
        Ok(())
    }

    /// Lets an accepted task run again, if `witness` is still the one that saw it closed.
    pub fn reopen(&mut self, work: &WorkId, witness: &Witness) -> Result<()> {
        let reopened = self.change_memory(work, |memory| {
            let current = memory
                .acceptance()
                .is_some_and(|accepted| accepted.closure == Closure::Seen(witness.clone()));
            current.then(|| memory.restart()).is_some()
        })?;
        if reopened { self.record(&Event::Reopened { work }) } else { Ok(()) }
    }
}
