//! The review queue, and what settles it: merging a delivered branch, or sending it back.

use std::fs::File;
use std::path::Path;

use anyhow::{Context as _, Result, anyhow};
use jiff::Timestamp;
use serde::Serialize;
use weir_core::{Delivery, Grade, SessionId, TaskState, Witness, Work, WorkId};
use weir_ledger::Ledger;
use weir_runner::{Control, Isolation, Landed, Landing};
use weir_sources::{Closing, Context, Tracker};

use super::View;
use super::names::find;
use crate::failure::usage;
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Reviewable {
    pub work: Work,
    pub branch: String,
    pub since: Timestamp,
    pub session: SessionId,
    pub agent: String,
    /// The open tasks that accepting it would finish or free.
    pub frees: usize,
    pub files: u32,
    pub insertions: u32,
    pub deletions: u32,
    /// Whether `check` passed, if there is one.
    pub checked: Option<bool>,
    pub grade: Option<Grade>,
    pub cost_usd: Option<f64>,
    pub note: Option<String>,
    /// Why weir could not merge it by itself.
    pub held: Option<String>,
    /// The address of its pull request.
    pub pull: Option<String>,
}

/// What became of delivered work.
#[derive(Debug, Clone, Serialize)]
pub struct Settled {
    pub work: Work,
    pub result: Settlement,
    pub why: Option<String>,
}

weir_core::words! {
    pub enum Settlement {
        Merged = "merged",
        SentBack = "sent-back",
        /// It stays in review.
        Held = "held",
        /// It has a pull request now, and stays in review.
        Proposed = "proposed",
    }
}

impl Workspace {
    /// Best first, by what each frees.
    pub fn review_queue(&self, view: &mut View) -> Result<Vec<Reviewable>> {
        let snapshot = &view.snapshot;
        let entry = |tx: &mut weir_ledger::Tx<'_>, delivery: &Delivery| {
            let (session, branch) = (tx.session(delivery.session)?, &delivery.branch);
            Ok(Reviewable {
                work: delivery.work.clone(),
                branch: branch.name.clone(),
                since: delivery.since,
                session: delivery.session,
                agent: session.agent,
                frees: snapshot.frees(&delivery.work.key()),
                files: branch.files,
                insertions: branch.insertions,
                deletions: branch.deletions,
                checked: branch.checked,
                grade: session.grade,
                cost_usd: session.cost_usd,
                note: session.note,
                held: delivery.held.clone(),
                pull: delivery.pull.as_ref().map(|pull| pull.url.clone()),
            })
        };
        let review = snapshot.fleet.review.iter();
        let mut queue =
            view.ledger.read(|tx| review.map(|delivery| entry(tx, delivery)).collect::<Result<Vec<_>>>())?;
        queue.sort_by_key(|entry| std::cmp::Reverse(entry.frees));
        Ok(queue)
    }

    /// The work in review that a person means by `name`.
    pub fn delivery(&self, name: &str) -> Result<Delivery> {
        let review = self.ledger_to_read()?.read(|tx| tx.deliveries())?;
        let names =
            review.iter().map(|delivery| (delivery.work.source.as_str(), delivery.work.id.as_deref()));
        let key = find("work in review", name, names)?;
        Ok(review
            .into_iter()
            .find(|delivery| delivery.work.key() == key)
            .expect("the name was found among these"))
    }

    /// What this session delivered, if that is still in review.
    pub fn delivery_of(&self, session: SessionId) -> Result<Delivery> {
        let review = self.ledger_to_read()?.read(|tx| tx.deliveries())?;
        let found = review.into_iter().find(|delivery| delivery.session == session);
        found.ok_or_else(|| usage(format!("nothing from session {session} waits for review")))
    }

    /// What accepting would merge, with any commits that the reviewer has added.
    pub fn diff(&self, delivery: &Delivery) -> Result<String> {
        self.check_reach(delivery)?;
        let (base, branch) = (self.base_of(delivery)?, &delivery.branch);
        let head = if self.is_unpushed(delivery) {
            base.repo.tip(&branch.name)?
        } else {
            let fetched = self.runner(Some(&base.base))?.fetch(&Control::new());
            // Without the remote, what was fetched before can still be read.
            if base.head(&branch.name)?.is_none() {
                fetched?;
            }
            base.head(&branch.name)?
        };
        Ok(base.repo.diff(&base.base_tip()?, head.as_ref().unwrap_or(&branch.tip))?)
    }

    pub fn accept(&self, delivery: &Delivery) -> Result<Settled> {
        if let Some(session) = self.enclosing_session() {
            return Err(usage(format!("accepting work is for a person, and this is session {session}")));
        }
        let settled = self.land(&mut self.ledger()?, delivery, true, &Control::new())?;
        settled.ok_or_else(|| anyhow!("{} is no longer in review", delivery.work.key()))
    }

    /// An error ends it, unless something has been merged by then: that must not go untold.
    pub fn accept_all(&self, deliveries: &[Delivery]) -> Result<Vec<Settled>> {
        let mut settled = Vec::new();
        for delivery in deliveries {
            settled.push(match self.accept(delivery) {
                Err(error) if !settled.is_empty() => {
                    let why = Some(format!("{error:#}"));
                    Settled { work: delivery.work.clone(), result: Settlement::Held, why }
                }
                result => result?,
            });
        }
        Ok(settled)
    }

    pub fn reject(&self, delivery: &Delivery, note: &str) -> Result<Settled> {
        if note.trim().is_empty() {
            return Err(usage("say in the note what is wrong: it is all that the agent has to go on"));
        }
        let mut ledger = self.ledger()?;
        let _turn = self.turn_to_land()?;
        if !self.reject_with_feedback(&mut ledger, delivery, note)? {
            return Err(anyhow!("{} is no longer in review", delivery.work.key()));
        }
        Ok(Settled { work: delivery.work.clone(), result: Settlement::SentBack, why: Some(note.to_owned()) })
    }

    /// Merges delivered work and closes its task. `None` if someone else has settled it meanwhile.
    pub fn land(
        &self,
        ledger: &mut Ledger,
        delivery: &Delivery,
        reviewed: bool,
        control: &Control,
    ) -> Result<Option<Settled>> {
        let _turn = self.turn_to_land()?;
        let work = delivery.work.key();
        let (now, memory, session) =
            ledger.read(|tx| anyhow::Ok((tx.now(), tx.memory(&work)?, tx.session(delivery.session)?)))?;
        let Some(current) = memory.delivery().filter(|current| current.session == delivery.session) else {
            return Ok(None);
        };
        if let Some(settled) = self.push(ledger, delivery, control)? {
            return Ok(Some(settled));
        }
        if self.goes_by_pull(current) {
            return self.follow_pull(ledger, current, reviewed, control);
        }
        // The task's file may have come from another host, along with the work.
        if let Err(error) = self.fetch(&delivery.branch.base, control) {
            return self.turn_away(ledger, delivery, (Settlement::Held, error.to_string())).map(Some);
        }
        let (source, task) = (self.source(work.source()), self.read_task(&work));
        let own = source.as_ref().zip(task.as_ref());
        // Whoever closed it may have cancelled it. In other trackers, agents often close their own tasks.
        let is_withdrawn = own.is_some_and(|(source, task)| {
            task.state == TaskState::Finished
                && (source.tracker.reads_folder() || source.tracker == Tracker::GitHub)
        });
        if is_withdrawn && !reviewed {
            let held =
                (Settlement::Held, "its task has been closed meanwhile: accept or reject it".to_owned());
            return self.turn_away_if_in_review(ledger, delivery, held);
        }
        let due = task.as_ref().and_then(|task| task.next_due(now, &self.context.zone));
        let landing = Landing {
            work: delivery.work.clone(),
            branch: delivery.branch.name.clone(),
            tip: delivery.branch.tip.clone(),
            checked: delivery.branch.checked == Some(true),
            own_file: own.and_then(|(source, task)| source.own_file(task)),
            protected: self.protected_paths(),
            reviewed,
            agent: self.config.agents.get(&session.agent).and_then(|agent| agent.launch.clone()),
            timeout: self.config.timeout(&session.agent),
        };
        // A `close` command acts on the tracker itself, so it must wait until the work has landed.
        let edits_file = source.as_ref().is_some_and(|source| source.close.is_none());
        let close = |folder: &Path| {
            let Some((source, task)) = own.filter(|_| edits_file) else { return Ok(()) };
            let there = Context { root: folder.to_owned(), cache: None, zone: self.context.zone.clone() };
            source.close(&there, task, &Closing { now, due }).map(drop).map_err(|error| error.to_string())
        };
        let runner = self.runner(Some(&delivery.branch.base))?;
        let refusal = match runner.land(&landing, &close, &|| self.is_in_review(delivery), control) {
            Landed::Merged { commit, closed } => {
                // Whoever notices the merge first closes the task.
                let is_first = ledger.write(|tx| tx.accept(delivery, due, Some(commit.clone())))?;
                let behind = runner.follow(control);
                let closed_in = (closed && edits_file).then_some(commit);
                let unclosed =
                    is_first.then(|| self.close_landed(ledger, &work, closed_in, due)).transpose()?;
                self.drop_branch(delivery);
                let why = unclosed.flatten().or(behind);
                return Ok(Some(Settled { work: delivery.work.clone(), result: Settlement::Merged, why }));
            }
            Landed::SentBack { why } => (Settlement::SentBack, why),
            Landed::Held { why } => (Settlement::Held, why),
        };
        self.turn_away_if_in_review(ledger, delivery, refusal)
    }

    /// Records that weir has sent the work back, or else that it is held.
    pub(super) fn turn_away(
        &self,
        ledger: &mut Ledger,
        delivery: &Delivery,
        (result, why): (Settlement, String),
    ) -> Result<Settled> {
        ledger.write(|tx| match result {
            Settlement::SentBack => tx.send_back(delivery, &why, false),
            _ => tx.hold(delivery, &why),
        })?;
        Ok(Settled { work: delivery.work.clone(), result, why: Some(why) })
    }

    /// `None` if someone else has settled it meanwhile.
    pub(super) fn turn_away_if_in_review(
        &self,
        ledger: &mut Ledger,
        delivery: &Delivery,
        refusal: (Settlement, String),
    ) -> Result<Option<Settled>> {
        self.is_in_review(delivery).then(|| self.turn_away(ledger, delivery, refusal)).transpose()
    }

    /// `closed_in` is the commit that closed the task, if the landing did.
    fn close_landed(
        &self,
        ledger: &mut Ledger,
        work: &WorkId,
        closed_in: Option<String>,
        due: Option<Timestamp>,
    ) -> Result<Option<String>> {
        match (closed_in, due) {
            (None, _) => return self.close(ledger, work, self.read_task(work).as_ref()),
            (commit, None) => {
                ledger.write(|tx| tx.witness(work, &Witness { commit, ..Witness::default() }))?
            }
            (Some(_), Some(_)) => self.leave_unseen(ledger, work)?,
        }
        Ok(None)
    }

    /// A branch that stays behind is only clutter: its work is in the base.
    pub(super) fn drop_branch(&self, Delivery { branch, .. }: &Delivery) {
        let runner = self.runner(Some(&branch.base));
        let _ = runner.map(|runner| runner.drop_branch(&branch.name, &branch.tip, &Control::new()));
    }

    fn base_of(&self, delivery: &Delivery) -> Result<Isolation> {
        let base = self.isolation(&delivery.branch.base);
        base.ok_or_else(|| anyhow!("{} is not in a git repository", self.root().display()))
    }

    /// Between reading that work is in review and recording what became of it, nobody else may settle it.
    fn turn_to_land(&self) -> Result<File> {
        let path = self.state().join("review.lock");
        let turn = File::create(&path).and_then(|file| file.lock().map(|()| file));
        turn.with_context(|| format!("cannot lock {}", path.display()))
    }
}
