//! Past and running sessions.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde::Serialize;
use weir_core::report::Arms;
use weir_core::{Decision, Explanation, Session, SessionId, WorkId};
use weir_ledger::{Ledger, Tx};
use weir_runner::{brief_path, transcript_path};

use super::View;
use crate::workspace::Workspace;

const SESSIONS_ON_WORK: u64 = 50;

/// One session, with all that is known of it. Briefs and transcripts are only on the machine that ran it.
#[derive(Debug, Serialize)]
pub struct SessionLog {
    #[serde(flatten)]
    pub session: Session,
    pub decision: Option<Decision>,
    pub experiments: Arms,
    pub brief: Option<String>,
    pub transcript: Option<String>,
}

/// One piece of work: where it stands, what it says and who has tried it.
#[derive(Debug, Serialize)]
pub struct Dossier {
    #[serde(flatten)]
    pub explanation: Explanation,
    /// The session whose delivery waits for review.
    pub in_review: Option<SessionId>,
    pub text: Result<String, String>,
    /// The latest, oldest first.
    pub sessions: Vec<Session>,
}

impl Workspace {
    /// The latest `limit`, oldest first.
    pub fn sessions(&self, limit: Option<u64>) -> Result<Vec<Session>> {
        as_of_now(&mut self.ledger_with_history()?, |tx| tx.sessions(limit.unwrap_or(u64::MAX)))
    }

    /// A view for questions that no tracker bears on, and so reads none.
    pub fn look_at_sessions(&self) -> Result<View> {
        self.look_at_fleet(self.ledger_to_read()?)
    }

    /// Up to `limit` of the sessions before the given one, newest first.
    pub fn sessions_before(
        &self,
        view: &mut View,
        before: Option<SessionId>,
        agent: Option<&str>,
        limit: u64,
    ) -> Result<Vec<Session>> {
        as_of_now(&mut view.ledger, |tx| tx.sessions_between(Timestamp::MIN, before, agent, limit))
    }

    pub fn session(&self, id: SessionId) -> Result<SessionLog> {
        let (session, claim) =
            as_of_now(&mut self.ledger_with_history()?, |tx| Ok((tx.session(id)?, tx.claim(id)?)))?;
        let (decision, experiments) =
            claim.map(|claim| (Some(claim.decision), claim.arms)).unwrap_or_default();
        let read = |path| std::fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let (brief, transcript) = (read(brief_path(&self.state(), id.0)), read(self.transcript_path(id)));
        Ok(SessionLog { session, decision, experiments, brief, transcript })
    }

    /// All that is known of the work in focus.
    pub fn dossier(&self, view: &mut View) -> Result<Dossier> {
        let explanation = self.why(view, None)?;
        let key = explanation.scored.work.key();
        let delivered = view.snapshot.fleet.review.iter().find(|delivery| delivery.work.key() == key);
        Ok(Dossier {
            in_review: delivered.map(|delivery| delivery.session),
            text: self.text(view, &key).map_err(|error| format!("{error:#}")),
            sessions: as_of_now(&mut view.ledger, |tx| tx.sessions_on(&key, SESSIONS_ON_WORK))?,
            explanation,
        })
    }

    /// What an agent would be given to read.
    pub fn text(&self, view: &mut View, work: &WorkId) -> Result<String> {
        let candidate = view.snapshot.candidate(work).ok_or_else(|| anyhow!("{work} is no longer listed"))?;
        let (_, carried) = view.ledger.read(|tx| self.recall(tx, candidate, &view.snapshot))?;
        self.text_of(&view.seen, &candidate.work, carried)
    }

    pub fn transcript_path(&self, id: SessionId) -> PathBuf {
        transcript_path(&self.state(), id.0)
    }
}

/// A session whose lease has run out is lost, whether or not a claim has recorded that yet.
pub fn as_of_now<T>(ledger: &mut Ledger, ask: impl Fn(&mut Tx<'_>) -> weir_ledger::Result<T>) -> Result<T> {
    let current = ledger.read(|tx| {
        let expired = tx.leases()?.iter().any(|lease| lease.expires_at <= tx.now());
        (!expired).then(|| ask(tx)).transpose()
    })?;
    Ok(current.map_or_else(|| ledger.rehearse(|tx| tx.expire().and_then(|()| ask(tx))), Ok)?)
}
