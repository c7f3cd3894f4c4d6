//! The part of the ledger that only grows.

use jiff::Timestamp;
use serde::Serialize;
use weir_core::{Grade, Outcome, Paused, Reading, Route, SessionId, WorkId};

use crate::{Result, Tx};

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub(crate) enum Event<'a> {
    Claimed {
        session: SessionId,
        agent: &'a str,
        work: &'a WorkId,
        expires_at: Timestamp,
    },
    /// A lost session turned up again before anyone took its work.
    Revived {
        session: SessionId,
        work: &'a WorkId,
    },
    Ended {
        session: SessionId,
        work: &'a WorkId,
        outcome: Outcome,
        grade: Option<Grade>,
    },
    Excused {
        session: SessionId,
        work: &'a WorkId,
    },
    Accepted {
        session: SessionId,
        work: &'a WorkId,
    },
    SentBack {
        session: SessionId,
        work: &'a WorkId,
        why: &'a str,
        rejected: bool,
    },
    SeenClosed {
        work: &'a WorkId,
    },
    Reopened {
        work: &'a WorkId,
    },
    Retried {
        work: &'a WorkId,
    },
    AgentRetried {
        agent: &'a str,
    },
    Paused {
        paused: &'a Paused,
    },
    Metered {
        pool: &'a str,
        reading: &'a Reading,
    },
    Parked {
        pool: &'a str,
        until: Option<Timestamp>,
    },
    Imported {
        agent: &'a str,
        sessions: u64,
    },
    Routed {
        route: &'a Route,
    },
    Offered {
        offer: u64,
        agent: &'a str,
        work: &'a WorkId,
        lapses_at: Timestamp,
    },
    OfferAccepted {
        offer: u64,
        session: SessionId,
    },
    OfferLapsed {
        offer: u64,
    },
}

impl Tx<'_> {
    pub(crate) fn record(&mut self, event: &Event<'_>) -> Result<()> {
        let sql = "INSERT INTO events (position, at, event)
                   VALUES ((SELECT COALESCE(MAX(position), 0) + 1 FROM events), ?1, ?2)";
        let (now, event) = (self.now, serde_json::to_string(event)?);
        self.execute(sql, &[&now, &event])?;
        self.last_event = Some(event);
        Ok(())
    }

    /// Whether `event` was recorded at `at`, a moment ago.
    pub(crate) fn has_recorded(&mut self, at: Timestamp, event: &str) -> Result<bool> {
        const A_MOMENT: u64 = 100_000;
        let sql = "SELECT COUNT(*) FROM events
                   WHERE position > (SELECT MAX(position) FROM events) - ?3 AND at = ?1 AND event = ?2";
        Ok(self.number(sql, &[&at, &event, &A_MOMENT])? > 0)
    }

    /// How many events there have been. It moves whenever something happened that a decision could depend on.
    pub fn position(&mut self) -> Result<u64> {
        self.number("SELECT MAX(position) FROM events", &[])
    }
}
