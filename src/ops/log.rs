//! Past and running sessions.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use weir_core::report::Arms;
use weir_core::{Decision, Session, SessionId};
use weir_runner::{brief_path, transcript_path};

use crate::workspace::Workspace;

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

impl Workspace {
    /// The latest `limit`, oldest first.
    pub fn sessions(&self, limit: Option<u64>) -> Result<Vec<Session>> {
        let mut ledger = self.ledger_with_history()?;
        let limit = limit.unwrap_or(u64::MAX);
        // A session whose lease has run out is lost, whether or not a claim has recorded that yet.
        let current = ledger.read(|tx| {
            let expired = tx.leases()?.iter().any(|lease| lease.expires_at <= tx.now());
            (!expired).then(|| tx.sessions(limit)).transpose()
        })?;
        Ok(current.map_or_else(|| ledger.rehearse(|tx| tx.expire().and_then(|()| tx.sessions(limit))), Ok)?)
    }

    pub fn session(&self, id: SessionId) -> Result<SessionLog> {
        let (session, claim) =
            self.ledger_to_read()?.read(|tx| anyhow::Ok((tx.session(id)?, tx.claim(id)?)))?;
        let (decision, experiments) =
            claim.map(|claim| (Some(claim.decision), claim.arms)).unwrap_or_default();
        let read = |path| std::fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let (brief, transcript) = (read(brief_path(&self.state(), id.0)), read(self.transcript_path(id)));
        Ok(SessionLog { session, decision, experiments, brief, transcript })
    }

    pub fn transcript_path(&self, id: SessionId) -> PathBuf {
        transcript_path(&self.state(), id.0)
    }
}
