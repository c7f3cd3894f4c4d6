//! A session's life: the lease that starts it, renewals, and its end. Each write is fenced by the lease.

use jiff::SignedDuration;
use weir_core::report::Arms;
use weir_core::time::after;
use weir_core::{
    Blame, Candidate, Ending, Lease, Outcome, Phase, Policy, Revision, Session, SessionId, Usage,
};

use crate::driver::Json;
use crate::events::Event;
use crate::sessions::Role;
use crate::{Error, Result, Tx};

/// What a lease is granted on.
#[derive(Debug, Clone, Copy)]
pub struct Terms<'a> {
    pub agent: &'a str,
    pub pool: Option<&'a str>,
    pub model: Option<&'a str>,
    pub length: SignedDuration,
    /// How long it can be renewed for in all.
    pub longest: SignedDuration,
    pub by_runner: bool,
    pub for_review: bool,
    pub revision: Revision,
    pub arms: &'a Arms,
}

impl Tx<'_> {
    /// Leases work that a decision in this same transaction chose.
    pub fn lease(&mut self, candidate: &Candidate, terms: &Terms<'_>) -> Result<Lease> {
        let (now, work) = (self.now, &candidate.key);
        self.read_ahead(|tx| Ok((tx.memory(work)?, tx.health(terms.agent)?)));
        let lease = Lease {
            session: self.next_session()?,
            agent: terms.agent.to_owned(),
            pool: terms.pool.map(str::to_owned),
            work: candidate.work.clone(),
            started_at: now,
            expires_at: after(now, terms.length),
            deadline: after(now, terms.longest),
            touches: candidate.touches(),
            by_runner: terms.by_runner,
            for_review: terms.for_review,
            revision: terms.revision,
        };
        let session = Session { model: terms.model.map(str::to_owned), ..Session::from(&lease) };
        self.insert_session(
            Role::Own,
            &session,
            Some(&lease),
            Some(terms.arms).filter(|arms| !arms.is_empty()),
        )?;
        self.change_memory(work, |memory| memory.begin(&lease))?;
        self.change_health(terms.agent, |health| health.see(now))?;
        self.record(&Event::Claimed {
            session: lease.session,
            agent: terms.agent,
            work,
            expires_at: lease.expires_at,
        })?;
        Ok(lease)
    }

    /// The leases of all sessions that have not ended, also those that have run out.
    pub fn leases(&mut self) -> Result<Vec<Lease>> {
        let mut leases: Vec<Lease> =
            self.all("SELECT lease FROM sessions WHERE ended_at IS NULL", &[], |row| row.json(0))?;
        leases.sort_by_key(|lease| lease.session);
        Ok(leases)
    }

    /// Says that a claim by `agent` follows, so that its first reads can share one round trip.
    pub fn expect_claim(&mut self, agent: &str) {
        self.read_ahead(|tx| Ok((tx.health(agent)?, tx.next_session()?)));
    }

    /// Ends the sessions whose lease has run out as `lost`, and lets overdue offers lapse.
    pub fn expire(&mut self) -> Result<()> {
        self.read_ahead(|tx| Ok((tx.open_offers()?, tx.prompts()?)));
        for lease in self.leases()? {
            if lease.expires_at <= self.now {
                self.end(&lease, &Ending::new(lease.expires_at, Outcome::Lost))?;
            }
        }
        self.lapse_offers()
    }

    /// Renews a lease for `length` from now. One that ran out is taken up again, if nothing has taken its place.
    pub fn renew(&mut self, id: SessionId, length: SignedDuration, policy: &Policy) -> Result<Lease> {
        let (session, mut lease) = self.held(id)?;
        let (now, work) = (self.now, &lease.work.key());
        if lease.deadline <= now {
            return Err(Error::Overdue(id));
        }
        if session.outcome == Some(Outcome::Lost) {
            if self.is_displaced(&lease, policy)? {
                return Err(Error::LeaseLost(id));
            }
            self.change_memory(work, weir_core::Memory::found_again)?;
            self.record(&Event::Revived { session: id, work })?;
        }
        lease.expires_at = after(now, length).min(lease.deadline).max(lease.expires_at);
        let sql = "UPDATE sessions SET lease = ?2, ended_at = NULL, outcome = NULL WHERE session = ?1";
        self.execute(sql, &[&id, &Json(&lease)])?;
        self.check_in(&lease.agent)?;
        Ok(lease)
    }

    /// Whether other work has taken what a lost lease held: its work, its `touches:`, its slot or its review room.
    fn is_displaced(&mut self, lease: &Lease, policy: &Policy) -> Result<bool> {
        let running = self.leases()?;
        let count = |counts: &dyn Fn(&Lease) -> bool| running.iter().filter(|other| counts(other)).count();
        Ok(self.open_offers()?.iter().any(|offer| offer.work.key() == lease.work.key())
            || count(&|other| other.touches.iter().any(|key| lease.touches.contains(key))) > 0
            || count(&|other| other.agent == lease.agent) >= policy.agent(&lease.agent).slots
            || (lease.for_review
                && count(&|other| other.for_review) + self.deliveries()?.len() >= policy.max_unreviewed))
    }

    /// Ends a session, also a late one whose work nobody else has leased. Saying the same again is harmless.
    pub fn finish(&mut self, id: SessionId, ending: &Ending) -> Result<Session> {
        match self.held(id) {
            Err(Error::Ended { outcome, .. }) if outcome == Some(ending.outcome) => {}
            Err(error) => return Err(error),
            Ok((session, lease)) => {
                if session.outcome == Some(Outcome::Lost) {
                    self.change_memory(&lease.work.key(), weir_core::Memory::found_again)?;
                }
                self.end(&lease, ending)?;
            }
        }
        self.session(id)
    }

    /// The fence: a session with its lease, if it may still write.
    fn held(&mut self, id: SessionId) -> Result<(Session, Lease)> {
        let (session, lease) = self.session_and_lease(id)?;
        let lease = lease.ok_or(Error::Ended { session: id, outcome: session.outcome })?;
        self.read_ahead(|tx| tx.health(&lease.agent));
        if self.memory(&lease.work.key())?.holder != Some(id) && is_fenced() {
            return Err(Error::LeaseLost(id));
        }
        Ok((session, lease))
    }

    fn end(&mut self, lease: &Lease, ending: &Ending) -> Result<()> {
        let (session, work, outcome) = (lease.session, &lease.work.key(), ending.outcome);
        let sql =
            "UPDATE sessions SET ended_at = ?2, outcome = ?3, grade = ?4, note = ?5, branch = ?6, lease = ?7
                   WHERE session = ?1";
        let branch = ending.branch.as_ref().map(|branch| &branch.name);
        let may_return = (outcome == Outcome::Lost).then_some(Json(lease));
        let at = ending.at.max(lease.started_at);
        self.execute(
            sql,
            &[&session, &at, &outcome.as_str(), &ending.grade, &ending.note, &branch, &may_return],
        )?;
        self.record(&Event::Ended { session, work, outcome, grade: ending.grade })?;
        let in_review = self.change_memory(work, |memory| {
            memory.end(lease, ending);
            matches!(memory.phase, Phase::InReview(_))
        })?;
        if outcome == Outcome::Done && !in_review {
            self.record(&Event::Accepted { session, work })?;
        }
        if let Some(Blame { streak, misses }) =
            self.change_health(&lease.agent, |health| health.end(lease, ending))?
        {
            for miss in misses {
                self.change_memory(&miss.work, |memory| memory.excuse(streak))?;
                self.execute("UPDATE sessions SET grade = NULL WHERE session = ?1", &[&miss.session])?;
                self.record(&Event::Excused { session: miss.session, work: &miss.work })?;
            }
        }
        // A session's own reading covers it, though its check and its judge came after. Otherwise it would
        // count twice, and could close a pool that gets its next reading only from another session.
        let mut usage = ending.usage.clone();
        if let Some((pool, reading)) = lease.pool.as_deref().zip(usage.reading.as_mut())
            && (at - reading.observed_at).as_hours() < 1
            && self.meter(pool)?.is_news(reading)
        {
            reading.observed_at = reading.observed_at.max(at);
        }
        self.charge(session, lease.pool.as_deref(), &usage)
    }

    /// Records what a session used. It is not fenced: money is spent whether or not the work counts.
    pub fn charge(&mut self, session: SessionId, pool: Option<&str>, usage: &Usage) -> Result<()> {
        if *usage == Usage::default() {
            return Ok(());
        }
        let sql =
            "UPDATE sessions SET cost_usd = ?2, tokens = ?3, model = COALESCE(?4, model) WHERE session = ?1";
        self.execute(sql, &[&session, &usage.cost_usd, &usage.tokens, &usage.model])?;
        let Some(pool) = pool else { return Ok(()) };
        if let Some(reading) = &usage.reading {
            self.observe(pool, reading)?;
        }
        if let Some(limit) = usage.limit {
            let mut meter = self.meter(pool)?;
            meter.park(limit, self.now);
            self.store_meter(pool, &meter)?;
            self.record(&Event::Parked { pool, until: meter.parked_until })?;
        }
        Ok(())
    }
}

/// The chaos test takes the fence out, to show that its checker notices. A release build has no such switch.
fn is_fenced() -> bool {
    #[cfg(debug_assertions)]
    if std::env::var_os("WEIR_TEST_WITHOUT_FENCE").is_some() {
        return false;
    }
    true
}
