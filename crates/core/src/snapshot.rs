//! Everything that a decision depends on, apart from the policy.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::{Delivery, Health, Lease, Memory, Offer, Pool, Quality, Reason, Revision, Work, WorkId};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub now: Timestamp,
    /// The start of the next local day, and the local offset in seconds.
    pub tomorrow: Timestamp,
    pub utc_offset: i32,
    pub seed: u64,
    /// Names the checkout that is asking.
    pub checkout: String,
    /// All unfinished work.
    pub candidates: Vec<Candidate>,
    /// How much work is no candidate, as it is finished or consumed.
    pub spent: BTreeMap<Reason, usize>,
    pub lanes: BTreeMap<String, LaneSupply>,
    /// Each gate's value, or why it could not be read.
    pub gates: BTreeMap<String, Result<f64, String>>,
    /// Why each source that could not be read could not.
    pub unreadable: BTreeMap<String, String>,
    pub fleet: Fleet,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub key: WorkId,
    pub work: Work,
    /// What its tracker or supply holds against it.
    pub hold: Option<Hold>,
    pub labels: Vec<String>,
    /// The configured agents that it is pinned to.
    pub assignees: Vec<String>,
    pub created: Option<Timestamp>,
    /// An item's own points.
    pub points: f64,
    /// How many open tasks wait on it, transitively.
    pub unblocks: usize,
    pub revision: Revision,
    /// `None` for work that weir has never handed out, which most is.
    pub memory: Option<Box<Memory>>,
    /// Positions of the candidates that wait on it directly.
    #[serde(skip)]
    pub dependents: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hold {
    Finished,
    Consumed,
    Waiting(String),
    NotWork(String),
    Behind(String),
    Unresolved(String),
    Under(String),
    /// What it depends on was merged in another checkout, and is not in this one's base.
    NotInBase(String),
    Circular,
    Deferred(Timestamp),
    Expired(Timestamp),
    Epic,
    Parent {
        open_children: u32,
    },
    Empty,
    Unknown(String),
}

/// The state of one lane's supply. A standing lane has none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LaneSupply {
    Listed { produced_at: Timestamp, fresh_until: Timestamp, listed: usize, unconsumed: usize },
    Unknown { why: String },
}

/// What the ledger knows of the fleet as a whole. None of it grows with history.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fleet {
    pub agents: BTreeMap<String, Health>,
    /// Why each history feed that could not be read could not, by agent.
    pub unknown_history: BTreeMap<String, String>,
    pub paused: Paused,
    pub pools: BTreeMap<String, Pool>,
    pub running: Vec<Lease>,
    pub offers: Vec<Offer>,
    pub review: Vec<Delivery>,
    /// The latest sessions, newest first, without `unavailable` ones.
    pub recent: Vec<Recent>,
    pub quality: BTreeMap<String, Quality>,
    /// Today's sessions of each lane that has a cap.
    pub sessions_today: BTreeMap<String, u32>,
}

impl Fleet {
    /// How many sessions `recent` must hold: the longest window of any term.
    pub const RECENT: usize = 20;
}

/// Who a person has told to start nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Paused {
    pub fleet: bool,
    pub agents: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recent {
    pub category: String,
    pub lane: Option<String>,
}

impl Candidate {
    /// The values of its labels of the form `PREFIX:VALUE`.
    pub(crate) fn labelled<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.labels.iter().filter_map(move |label| {
            let (head, value) = label.split_once(':')?;
            head.trim().eq_ignore_ascii_case(prefix).then(|| value.trim())
        })
    }

    pub fn touches(&self) -> Vec<String> {
        self.labelled("touches").map(str::to_lowercase).collect()
    }

    /// It can deliver without changing a file.
    pub fn no_diff(&self) -> bool {
        self.labels.iter().any(|label| label.eq_ignore_ascii_case("no-diff"))
    }
}

impl Snapshot {
    /// It holds a lease or an offer that has run out, and that the ledger has yet to end.
    pub fn has_expired(&self) -> bool {
        self.fleet.running.iter().any(|lease| lease.expires_at <= self.now)
            || self.fleet.offers.iter().any(|offer| offer.lapses_at <= self.now)
    }

    pub(crate) fn local_time(&self) -> ZonedDateTime {
        self.now
            .to_zoned_datetime(TimeZone::fixed(Offset::from_seconds(self.utc_offset).unwrap_or(Offset::UTC)))
    }

    /// The candidates that `name` stands for: one piece of work, or all the items of a lane.
    pub(crate) fn selects<'a>(&self, name: &'a WorkId) -> impl Fn(&Candidate) -> bool + use<'a> {
        let whole_lane =
            name.id().is_none() && !self.candidates.iter().any(|candidate| candidate.key == *name);
        move |candidate| candidate.key == *name || (whole_lane && candidate.work.source == name.source())
    }

    pub fn candidate(&self, key: &WorkId) -> Option<&Candidate> {
        self.candidates.iter().find(|candidate| candidate.key == *key)
    }
}
