//! Why work is not admitted: a code for programs, a sentence for people, and when that may change.

use std::fmt;

use jiff::Timestamp;

use crate::{Closed, Delivery, Hold, Lease, Offer, Parking};

crate::words! {
    pub enum Reason {
        Finished = "finished",
        Waiting = "waiting",
        Dependency = "dependency",
        Deferred = "deferred",
        Umbrella = "umbrella",
        Assigned = "assigned",
        Leased = "leased",
        InReview = "in-review",
        Consumed = "consumed",
        CoolingDown = "cooling-down",
        Unknown = "unknown",
        Parked = "parked",
        Resting = "resting",
        Capped = "capped",
        Gated = "gated",
        Conflict = "conflict",
        NoAgent = "no-agent",
        Quota = "quota",
        NotWorthIt = "not-worth-it",
        Empty = "empty",
        Rule = "rule",
        ReviewFull = "review-full",
    }
}

/// Borrows from the snapshot, so that refusing thousands of candidates writes no sentence.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Refusal<'a> {
    Held(&'a Hold),
    Leased(&'a Lease),
    InReview(&'a Delivery),
    Parked(Parking<'a>),
    CoolingDown { until: Timestamp },
    Resting { until: Timestamp },
    Capped { cap: u32, until: Timestamp },
    GateClosed { gate: &'a str, value: f64, below: f64 },
    GateUnknown { gate: &'a str, why: &'a str },
    Conflict { key: &'a str, with: &'a crate::Work },
    Elsewhere { checkout: &'a str },
    Assigned { to: &'a [String] },
    Offered(&'a Offer),
    Lacks { capability: &'a str },
    ReviewFull { waiting: usize, limit: usize },
    NoSurplus { pool: &'a str, closed: &'a Closed },
    NoRoom { pool: &'a str, closed: &'a Closed },
    NotWorthIt { draw: f64, floor: f64, until: Timestamp },
    Rule { rule: &'a crate::Rule, failed: bool },
}

impl Refusal<'_> {
    pub(crate) fn reason(&self) -> Reason {
        match self {
            Self::Held(Hold::Finished) => Reason::Finished,
            Self::Held(Hold::Consumed) => Reason::Consumed,
            Self::Held(Hold::Waiting(_) | Hold::NotWork(_) | Hold::Expired(_)) => Reason::Waiting,
            Self::Held(
                Hold::Behind(_) | Hold::Unresolved(_) | Hold::Under(_) | Hold::NotInBase(_) | Hold::Circular,
            ) => Reason::Dependency,
            Self::Held(Hold::Deferred(_)) => Reason::Deferred,
            Self::Held(Hold::Epic | Hold::Parent { .. }) => Reason::Umbrella,
            Self::Held(Hold::Empty) => Reason::Empty,
            Self::Held(Hold::Unknown(_)) => Reason::Unknown,
            Self::Leased(_) => Reason::Leased,
            Self::InReview(_) => Reason::InReview,
            Self::Parked(_) => Reason::Parked,
            Self::CoolingDown { .. } => Reason::CoolingDown,
            Self::Resting { .. } => Reason::Resting,
            Self::Capped { .. } => Reason::Capped,
            Self::GateClosed { .. } | Self::GateUnknown { .. } => Reason::Gated,
            Self::Conflict { .. } => Reason::Conflict,
            Self::Elsewhere { .. } | Self::Assigned { .. } | Self::Offered(_) => Reason::Assigned,
            Self::Lacks { .. } => Reason::NoAgent,
            Self::ReviewFull { .. } => Reason::ReviewFull,
            Self::NoSurplus { .. } | Self::NoRoom { .. } => Reason::Quota,
            Self::NotWorthIt { .. } => Reason::NotWorthIt,
            Self::Rule { .. } => Reason::Rule,
        }
    }

    /// When it may end by itself.
    pub(crate) fn until(&self) -> Option<Timestamp> {
        match *self {
            Self::Held(&Hold::Deferred(until))
            | Self::CoolingDown { until }
            | Self::Resting { until }
            | Self::Capped { until, .. }
            | Self::NotWorthIt { until, .. } => Some(until),
            Self::Leased(lease) => Some(lease.expires_at),
            Self::Offered(offer) => Some(offer.lapses_at),
            Self::NoSurplus { closed, .. } | Self::NoRoom { closed, .. } => closed.until,
            Self::Held(_)
            | Self::InReview(_)
            | Self::Parked(_)
            | Self::GateClosed { .. }
            | Self::GateUnknown { .. }
            | Self::Conflict { .. }
            | Self::Elsewhere { .. }
            | Self::Assigned { .. }
            | Self::Lacks { .. }
            | Self::ReviewFull { .. }
            | Self::Rule { .. } => None,
        }
    }
}

impl fmt::Display for Refusal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Held(hold) => hold.fmt(f),
            Self::Leased(lease) => write!(f, "{} is working on it in session {}", lease.agent, lease.session),
            Self::InReview(delivery) => {
                write!(f, "it is delivered on {} and not yet accepted", delivery.branch.name)?;
                delivery.held.iter().try_for_each(|why| write!(f, ": {why}"))
            }
            Self::Parked(parking) => write!(f, "it is parked; {parking}"),
            Self::CoolingDown { .. } => f.write_str("its last session missed, so it is cooling down"),
            Self::Resting { .. } => f.write_str("the lane is resting between sessions"),
            Self::Capped { cap, .. } => write!(f, "the lane has had its {cap} sessions today"),
            Self::GateClosed { gate, value, below } => {
                write!(f, "gate {gate} is at {value}, and opens below {below}")
            }
            Self::GateUnknown { gate, why } => write!(f, "gate {gate} cannot be read: {why}"),
            Self::Conflict { key, with } => {
                write!(f, "it touches {key}, as does {}, which is under way", with.key())
            }
            Self::Elsewhere { checkout } => write!(f, "its branch is only in {checkout}"),
            Self::Assigned { to } => write!(f, "it is assigned to {}", to.join(" and ")),
            Self::Offered(offer) => write!(f, "it is offered to {}", offer.agent),
            Self::Lacks { capability } => write!(f, "it needs an agent with the capability `{capability}`"),
            Self::ReviewFull { waiting, limit } => {
                write!(f, "the review queue holds {waiting}, running work included, and its limit is {limit}")
            }
            Self::NoSurplus { pool, closed } => {
                write!(f, "pool {pool} has no surplus for lanes: {}", closed.why)
            }
            Self::NoRoom { pool, closed } => write!(f, "pool {pool} is running short: {}", closed.why),
            Self::NotWorthIt { draw, floor, .. } => {
                write!(
                    f,
                    "it promises a grade of {draw:.2}, and a lane must promise {floor:.2} to be worth its quota"
                )
            }
            Self::Rule { rule, failed: false } => write!(f, "rule {} refuses it: {}", rule.name, rule.when),
            Self::Rule { rule, failed: true } => {
                write!(f, "rule {} could not be worked out: {}", rule.name, rule.when)
            }
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished => f.write_str("it is finished"),
            Self::Consumed => f.write_str("the item has been used"),
            Self::Waiting(what) => write!(f, "its tracker holds it: {what}"),
            Self::NotWork(what) => write!(f, "it is not work for an agent: {what}"),
            Self::Behind(id) => write!(f, "it depends on {id}, which is unfinished"),
            Self::Unresolved(name) => write!(f, "it depends on {name}, which is no task that weir can read"),
            Self::Under(id) => write!(f, "its parent {id} is behind a dependency"),
            Self::NotInBase(id) => {
                write!(
                    f,
                    "it depends on {id}, which was merged in another checkout and is not in this one's base"
                )
            }
            Self::Circular => f.write_str("it is part of a dependency cycle"),
            Self::Deferred(_) => f.write_str("it is not due yet"),
            Self::Expired(at) => write!(f, "it expired at {at}"),
            Self::Epic => f.write_str("it is an epic: the work is in its children"),
            Self::Parent { open_children } => write!(f, "{open_children} of its children are still open"),
            Self::Empty => f.write_str("its supply lists nothing unconsumed"),
            Self::Unknown(why) => write!(f, "its supply cannot be read: {why}"),
        }
    }
}

impl fmt::Display for Parking<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Question(question) => write!(f, "blocked: {question}"),
            Self::Misses(misses) => write!(f, "{misses} sessions in a row missed"),
            Self::Sessions(sessions) => write!(f, "{sessions} sessions have not finished it"),
        }
    }
}
