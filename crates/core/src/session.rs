//! A session, the lease that it holds while it runs, and the offer that may come before it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Grade, Outcome, Revision, Usage, Work};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SessionId(pub u64);

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One agent's one go at one piece of work, as users see it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Session {
    pub session: SessionId,
    pub agent: String,
    pub work: Work,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// `None` while it runs, and for an imported session that gave no evidence.
    pub outcome: Option<Outcome>,
    pub grade: Option<Grade>,
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
    pub branch: Option<String>,
    pub note: Option<String>,
    pub model: Option<String>,
    pub pool: Option<String>,
}

impl From<&Lease> for Session {
    fn from(lease: &Lease) -> Self {
        Self {
            session: lease.session,
            agent: lease.agent.clone(),
            work: lease.work.clone(),
            started_at: lease.started_at,
            ended_at: None,
            outcome: None,
            grade: None,
            cost_usd: None,
            tokens: None,
            branch: None,
            note: None,
            model: None,
            pool: lease.pool.clone(),
        }
    }
}

/// A session's sole right to its work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub session: SessionId,
    pub agent: String,
    pub pool: Option<String>,
    pub work: Work,
    pub started_at: Timestamp,
    pub expires_at: Timestamp,
    /// No renewal goes past this.
    pub deadline: Timestamp,
    pub touches: Vec<String>,
    /// `weir run` holds it, and alone may say how it ended.
    pub by_runner: bool,
    /// What it delivers will wait for a person.
    pub for_review: bool,
    /// Of the work's text when the session began.
    pub revision: Revision,
}

/// How a session ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub at: Timestamp,
    pub outcome: Outcome,
    pub grade: Option<Grade>,
    pub note: Option<String>,
    pub usage: Usage,
    /// Where its changes are kept, if it has any.
    pub branch: Option<Branch>,
    /// The branch is finished work that has yet to be accepted.
    pub for_review: bool,
    /// Of the work's text now, where the session itself may have edited it.
    pub revision: Option<Revision>,
    /// When the work comes back, if it recurs and this session's word closes it.
    pub due: Option<Timestamp>,
}

impl Ending {
    pub fn new(at: Timestamp, outcome: Outcome) -> Self {
        Self {
            at,
            outcome,
            grade: outcome.usual_grade(),
            note: None,
            usage: Usage::default(),
            branch: None,
            for_review: false,
            revision: None,
            due: None,
        }
    }
}

/// A branch as a session left it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Branch {
    pub name: String,
    pub tip: String,
    /// The branch that it is meant for, and where that stood.
    pub base: String,
    pub base_tip: String,
    pub files: u32,
    pub insertions: u32,
    pub deletions: u32,
    /// Whether `check` passed, if it ran.
    pub checked: Option<bool>,
    /// The one checkout that has it. `None` once it is on a remote that all share.
    pub only_in: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    /// The reviews, comments and failures on it that an agent has been told of.
    pub told: std::collections::BTreeSet<String>,
}

/// Work reserved for one agent, until it accepts or the offer lapses.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub offer: u64,
    pub agent: String,
    pub work: Work,
    pub made_at: Timestamp,
    pub lapses_at: Timestamp,
    /// With these a machine whose tracker lacks the work can still admit it.
    pub labels: Vec<String>,
    pub revision: Revision,
}
