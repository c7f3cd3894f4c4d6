//! What weir remembers of one agent: when it was last seen, and whether it is fit to work.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::memory::is_miss;
use crate::time::after;
use crate::{Ending, Lease, Outcome, SessionId, WorkId};

const FIRST_REST: SignedDuration = SignedDuration::from_mins(20);
const LONGEST_REST: SignedDuration = SignedDuration::from_hours(2);
const MISSES_TO_BLAME: u32 = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// Its latest session, claim, idle poll or heartbeat.
    pub seen_at: Option<Timestamp>,
    /// When an offer to it last lapsed.
    pub lapsed_at: Option<Timestamp>,
    /// Kept past its end, until the agent works again, so that the next one is longer.
    pub rest: Option<AgentRest>,
    /// In a row.
    pub misses: u32,
    /// The first of those misses.
    pub streak: Option<SessionId>,
    /// Those of them that still count against their work.
    pub unexcused: Vec<Miss>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentRest {
    pub since: Timestamp,
    pub until: Timestamp,
    pub why: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Miss {
    pub session: SessionId,
    pub work: WorkId,
}

/// Misses that are the agent's fault: they neither park their work nor count as grades.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blame {
    pub streak: SessionId,
    pub misses: Vec<Miss>,
}

impl Health {
    pub fn see(&mut self, at: Timestamp) {
        self.seen_at = self.seen_at.max(Some(at));
    }

    pub fn end(&mut self, lease: &Lease, ending: &Ending) -> Option<Blame> {
        if ending.outcome == Outcome::Lost {
            return None;
        }
        self.see(ending.at);
        let note = ending.note.as_deref().and_then(|note| note.lines().next());
        if ending.outcome == Outcome::Unavailable {
            // A parked pool holds the agent until the very reset, and a rest on top would outlast it.
            let reset = ending.usage.limit.and_then(|limit| limit.resets_at);
            if lease.pool.is_none() || reset.is_none_or(|reset| reset <= ending.at) {
                self.begin_rest(lease, ending, note.unwrap_or("it was unavailable").to_owned());
            }
            return None;
        }
        if ending.outcome.delivers() {
            (self.misses, self.streak, self.unexcused) = (0, None, Vec::new());
        }
        let missed = is_miss(lease.work.kind, ending.outcome);
        if missed {
            self.misses += 1;
            self.streak.get_or_insert(lease.session);
            self.unexcused.push(Miss { session: lease.session, work: lease.work.key() });
        }
        if !self.is_blamed() {
            self.rest.take_if(|rest| rest.since <= lease.started_at);
        } else if missed {
            let last = note.map(|note| format!("; the last: {note}")).unwrap_or_default();
            self.begin_rest(lease, ending, format!("it missed {} times in a row{last}", self.misses));
            return Some(Blame { streak: self.streak?, misses: std::mem::take(&mut self.unexcused) });
        }
        None
    }

    fn begin_rest(&mut self, lease: &Lease, ending: &Ending, why: String) {
        let length = match &self.rest {
            // Sessions that ran side by side met the same trouble, and are no sign that it lasts.
            Some(rest) if lease.started_at < rest.since => rest.until - rest.since,
            Some(rest) => ((rest.until - rest.since) * 2).clamp(FIRST_REST, LONGEST_REST),
            None => FIRST_REST,
        };
        self.rest = Some(AgentRest { since: ending.at, until: after(ending.at, length), why });
    }

    /// A person says that the trouble is mended.
    pub fn restart(&mut self) {
        *self = Self { seen_at: self.seen_at, ..Self::default() };
    }

    pub(crate) fn is_blamed(&self) -> bool {
        self.misses >= MISSES_TO_BLAME
    }

    pub(crate) fn resting(&self, now: Timestamp) -> Option<&AgentRest> {
        self.rest.as_ref().filter(|rest| now < rest.until)
    }

    /// How long it has been silent, if that is longer than `liveness`. An agent never seen is not stalled.
    pub(crate) fn stalled(&self, now: Timestamp, liveness: SignedDuration) -> Option<SignedDuration> {
        self.seen_at.map(|seen| now - seen).filter(|silence| *silence > liveness)
    }
}
