//! Handing out work and taking it back: `claim`, `heartbeat` and `finish`.

use std::path::PathBuf;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use weir_core::report::Arms;
use weir_core::{
    Board, Candidate, Decision, Ending, Grade, Kind, Lease, Limit, Observations, Outcome, Problem, Question,
    Session, SessionId, Snapshot, Supply, Task, Usage, WorkId,
};
use weir_ledger::{Claim, Ledger, Terms, Tx};

use super::brief::Brief;
use crate::failure::usage;
use crate::workspace::Workspace;

/// A lease can be renewed for this many times the agent's timeout in all.
const TIMEOUTS_PER_LEASE: i32 = 8;
const MAX_NOTE_BYTES: usize = 64 << 10;

/// Who will keep the lease alive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Caller,
    Runner,
}

#[derive(Debug, Serialize)]
pub struct Claimed {
    #[serde(flatten)]
    pub decision: Decision,
    /// `None` if the decision is to idle.
    #[serde(flatten)]
    pub granted: Option<Granted>,
    #[serde(skip)]
    pub now: Timestamp,
}

#[derive(Debug, Serialize)]
pub struct Granted {
    pub session: SessionId,
    pub expires_at: Timestamp,
    pub brief: String,
    pub experiments: Arms,
    /// The offer that this claim accepted.
    pub offer: Option<u64>,
    /// What is left of the pool's dollar cap.
    pub budget_usd: Option<f64>,
    #[serde(skip)]
    pub lease: Lease,
    #[serde(skip)]
    pub candidate: Candidate,
    /// The file that holds the task.
    #[serde(skip)]
    pub own_file: Option<PathBuf>,
    /// When the lane's supply was produced.
    #[serde(skip)]
    pub produced_at: Option<Timestamp>,
}

#[derive(Debug, Serialize)]
pub struct Renewal {
    pub expires_at: Timestamp,
}

/// What the holder of a claim says of its session.
#[derive(Debug, Clone)]
pub struct Answer {
    pub outcome: Outcome,
    pub grade: Option<Grade>,
    pub cost_usd: Option<f64>,
    pub note: Option<String>,
    /// With `unavailable`: the pool is at its limit until then.
    pub resets_at: Option<Timestamp>,
}

impl Answer {
    pub fn of(outcome: Outcome) -> Self {
        Self { outcome, grade: None, cost_usd: None, note: None, resets_at: None }
    }
}

/// What was read for one or more claims, with the ledger brought up to date.
pub struct Prepared {
    pub(super) seen: Observations,
    pub(super) only: Option<WorkId>,
    pub problems: Vec<Problem>,
    /// Things that went wrong and stopped nothing.
    pub warnings: Vec<String>,
    /// How things stood when they were read.
    pub snapshot: Snapshot,
}

impl Workspace {
    /// One claim by an agent that has its own loop, and what was read for it.
    pub fn claim_for_caller(&self, agent: &str, work: Option<&str>) -> Result<(Claimed, Prepared)> {
        self.check_agent(agent)?;
        let mut ledger = self.ledger()?;
        let mut prepared = self.prepare(&mut ledger, &[agent], work)?;
        Ok((self.claim(&mut ledger, &mut prepared, agent, Holder::Caller)?, prepared))
    }

    /// Does all that a claim needs which is too slow for its transaction. `agents` are those that will claim.
    pub fn prepare(&self, ledger: &mut Ledger, agents: &[&str], work: Option<&str>) -> Result<Prepared> {
        agents.iter().try_for_each(|agent| self.check_agent(agent))?;
        let mut seen = self.observe(ledger)?;
        let (only, (mut snapshot, findings)) = ledger.read(|tx| {
            let only = work.map(|name| self.resolve(tx, &mut seen, name)).transpose()?;
            let surveyed = self.survey(tx, &mut seen, agents.first().copied(), only.as_ref())?;
            anyhow::Ok((only, surveyed))
        })?;
        let news = self.news(&snapshot.fleet.review, &findings)?;
        let is_outdated = !news.is_empty() || snapshot.has_expired();
        let mut warnings = self.record_news(ledger, news, &seen)?;
        if is_outdated {
            ledger.write(|tx| tx.expire())?;
            snapshot =
                ledger.read(|tx| self.survey(tx, &mut seen, agents.first().copied(), only.as_ref()))?.0;
        }
        warnings.extend(self.tend_trackers(ledger, &seen)?);
        // An agent that is asking for work is alive, however long it was silent before.
        for agent in agents {
            snapshot.fleet.agents.entry((*agent).to_owned()).or_default().see(snapshot.now);
        }
        self.look_again(&mut seen, &snapshot, agents, only.as_ref());
        Ok(Prepared { problems: self.problems(&seen, &findings), seen, only, warnings, snapshot })
    }

    /// A kept listing may list a task that has been closed since, and a session costs far more
    /// than asking again.
    fn look_again(
        &self,
        seen: &mut Observations,
        snapshot: &Snapshot,
        agents: &[&str],
        only: Option<&WorkId>,
    ) {
        let sources = self.sources();
        let mut kept: Vec<_> = sources.iter().filter(|source| source.feed.is_kept()).collect();
        for agent in agents {
            if kept.is_empty() {
                return;
            }
            let question = Question { agent: Some((*agent).to_owned()), only: only.cloned() };
            let decision = weir_core::decide(snapshot, &self.config.policy, &question);
            let is_chosen =
                |name: &String| decision.chosen().is_some_and(|chosen| chosen.work.source == *name);
            for source in kept.extract_if(.., |source| is_chosen(&source.name)) {
                source.feed.forget(&self.context);
                seen.listings.insert(source.name.clone(), source.read(&self.context));
            }
        }
    }

    /// Decides and leases in one transaction.
    pub fn claim(
        &self,
        ledger: &mut Ledger,
        prepared: &mut Prepared,
        agent: &str,
        holder: Holder,
    ) -> Result<Claimed> {
        let question = Question { agent: Some(agent.to_owned()), only: prepared.only.clone() };
        let seen = &mut prepared.seen;
        let (mut claimed, recalled) = ledger.write(|tx| {
            tx.expect_claim(agent);
            self.bring_up_to_date(tx, seen)?;
            tx.check_in(agent)?;
            let (snapshot, _) = self.survey(tx, seen, Some(agent), question.only.as_ref())?;
            let arms = self.arms(tx)?;
            let treatment = self.config.treatment(&arms)?;
            let board = Board::new(&snapshot, treatment.as_ref().unwrap_or(&self.config.policy));
            let decision = board.decide(&question);
            let Some(candidate) = decision.chosen().and_then(|chosen| snapshot.candidate(&chosen.work.key()))
            else {
                return anyhow::Ok((Claimed { decision, granted: None, now: tx.now() }, None));
            };
            let recalled = self.recall(tx, candidate, &snapshot)?;
            let granted = self.grant(tx, &board, seen, candidate, (agent, holder), arms)?;
            let (facts, effects) = board.evidence(&question);
            let claim = Claim { decision, facts, arms: granted.experiments.clone() };
            tx.keep_claim(granted.session, &claim, &effects)?;
            Ok((Claimed { decision: claim.decision, granted: Some(granted), now: tx.now() }, Some(recalled)))
        })?;
        if let Some((granted, (earlier, carried))) = claimed.granted.as_mut().zip(recalled) {
            let (decision, candidate, session) = (&claimed.decision, &granted.candidate, granted.session);
            // An agent must not be sent off with half a task.
            let text = self.text_of(seen, &candidate.work, carried).inspect_err(|error| {
                let ending =
                    Ending { note: Some(error.to_string()), ..Ending::new(claimed.now, Outcome::Lost) };
                let _ = ledger.write(|tx| tx.finish(session, &ending));
            })?;
            let session = Some((session, holder));
            granted.brief =
                Brief { workspace: self, decision, candidate, text: &text, earlier: &earlier, session }
                    .to_string();
        }
        Ok(claimed)
    }

    /// Ends what has run out, and keeps what the usage feeds said.
    pub(super) fn bring_up_to_date(&self, tx: &mut Tx<'_>, seen: &Observations) -> Result<()> {
        tx.expire()?;
        for (pool, reading) in &seen.usage {
            reading.iter().try_for_each(|reading| tx.observe(pool, reading))?;
        }
        Ok(())
    }

    fn grant(
        &self,
        tx: &mut Tx<'_>,
        board: &Board<'_>,
        seen: &Observations,
        candidate: &Candidate,
        (agent, holder): (&str, Holder),
        arms: Arms,
    ) -> Result<Granted> {
        let (timeout, key) = (self.config.timeout(agent), &candidate.key);
        let (length, longest) = match holder {
            Holder::Caller => (timeout, timeout * TIMEOUTS_PER_LEASE),
            // Git's own steps have no timeout, and need time however short the agent's is.
            Holder::Runner => {
                (self.config.run.lease, timeout * TIMEOUTS_PER_LEASE + SignedDuration::from_hours(1))
            }
        };
        let pool = board.policy.agent(agent).pool.as_deref();
        let terms = Terms {
            agent,
            pool,
            model: self.config.agents.get(agent).and_then(|agent| agent.model.as_deref()),
            length,
            longest,
            by_runner: holder == Holder::Runner,
            for_review: holder == Holder::Runner && board.is_for_review(candidate, agent),
            revision: seen.revision(key).unwrap_or(candidate.revision),
            arms: &arms,
        };
        let lease = tx.lease(candidate, &terms)?;
        let offer = board.offer(candidate).map(|offer| offer.offer);
        offer.map(|offer| tx.accept_offer(offer, lease.session)).transpose()?;
        Ok(Granted {
            session: lease.session,
            expires_at: lease.expires_at,
            brief: String::new(),
            experiments: arms,
            offer,
            budget_usd: pool.and_then(|pool| board.pools.get(pool)?.usd_left),
            lease,
            candidate: candidate.clone(),
            own_file: seen.task(key).and_then(|task| self.source(key.source())?.own_file(task)),
            produced_at: seen.supplies.get(key.source()).and_then(Supply::produced_at),
        })
    }

    pub fn heartbeat(&self, session: SessionId) -> Result<Renewal> {
        self.ledger_to_read()?.write(|tx| {
            let agent = tx.session(session)?.agent;
            let lease = tx.renew(session, self.config.timeout(&agent), &self.config.policy)?;
            Ok(Renewal { expires_at: lease.expires_at })
        })
    }

    /// Ends a claimed session on the caller's word. Gives a warning if its tracker could not be written.
    pub fn finish(&self, session: SessionId, answer: &Answer) -> Result<(Session, Option<String>)> {
        if answer.outcome == Outcome::Lost {
            return Err(usage(
                "`lost` is what weir records when a lease runs out; say `failed` or `unavailable`",
            ));
        } else if answer.cost_usd.is_some_and(|cost| !(0.0..1e9).contains(&cost)) {
            return Err(usage("a cost is a number of dollars, 0 or more"));
        } else if answer.note.as_ref().is_some_and(|note| note.len() > MAX_NOTE_BYTES) {
            return Err(usage("a note is at most 64 KiB"));
        } else if answer.resets_at.is_some() && answer.outcome != Outcome::Unavailable {
            return Err(usage("the time of a reset goes with the outcome `unavailable`"));
        }
        let mut ledger = self.ledger_to_read()?;
        let (Session { work, .. }, lease) = ledger.read(|tx| tx.session_and_lease(session))?;
        // Anyone else's word would get round `check` and review, and leave the work behind on its branch.
        if lease.is_some_and(|lease| lease.by_runner) {
            return Err(usage(format!(
                "`weir run` ends session {session} itself. Its agent ends its answer with a line such as \
                 `weir: done`; a person can run `weir stop {session}`"
            )));
        }
        if let Some(feed) = self.config.supplies.get(&work.source).filter(|_| work.kind == Kind::Refresh) {
            feed.forget(&self.context);
        }
        let limit = answer.resets_at.map(|reset| Limit { resets_at: Some(reset) });
        let ending = Ending {
            // An outage says nothing of the work, whatever grade a script passes along.
            grade: answer
                .grade
                .filter(|_| answer.outcome != Outcome::Unavailable)
                .or(answer.outcome.usual_grade()),
            note: answer.note.clone(),
            usage: Usage { cost_usd: answer.cost_usd, limit, ..Usage::default() },
            ..Ending::new(Timestamp::UNIX_EPOCH, answer.outcome)
        };
        self.end(&mut ledger, session, &work.key(), ending, true)
    }

    /// Records how a session ended, now, and closes the task if that accepts it. `in_place` is a session
    /// that worked in the workspace itself, so that an edit of its task may be its own.
    pub fn end(
        &self,
        ledger: &mut Ledger,
        session: SessionId,
        work: &WorkId,
        mut ending: Ending,
        in_place: bool,
    ) -> Result<(Session, Option<String>)> {
        let accepts = ending.outcome == Outcome::Done && !ending.for_review;
        let task: Option<Task> = (accepts || in_place).then(|| self.read_task(work)).flatten();
        ending.revision = task.as_ref().filter(|_| in_place).map(|task| task.revision);
        let (is_first, ended) = ledger.write(|tx| {
            ending.at = tx.now();
            ending.due = task.as_ref().and_then(|task| task.next_due(ending.at, &self.context.zone));
            anyhow::Ok((tx.session(session)?.outcome != Some(ending.outcome), tx.finish(session, &ending)?))
        })?;
        let warning = if accepts && is_first { self.close(ledger, work, task.as_ref())? } else { None };
        Ok((ended, warning))
    }
}
