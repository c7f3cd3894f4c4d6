//! What the loop has to tell.

use jiff::Timestamp;
use weir_core::{Cause, Problem, Scored, Session, SessionId};

use crate::ops::Settled;

#[derive(Debug)]
pub enum Notice {
    Began {
        agents: Vec<String>,
        base: Option<String>,
    },
    Started {
        session: SessionId,
        agent: String,
        chosen: Scored,
    },
    Ended(Session),
    Settled(Settled),
    Idle {
        agent: String,
        cause: Cause,
        why: String,
        retry_at: Option<Timestamp>,
    },
    Problem(Problem),
    Warning(String),
    Reloaded,
    /// The first signal lets sessions end; the second stops them.
    Stopping {
        sessions: usize,
        at_once: bool,
    },
}
