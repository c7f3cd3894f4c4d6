//! How a session can end.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Reading;

crate::words! {
    pub enum Outcome {
        Done = "done",
        Progress = "progress",
        /// It claimed to have done something, and had not.
        Noop = "noop",
        Failed = "failed",
        /// It looked, and there was nothing to do.
        Empty = "empty",
        /// It needs an answer from a person.
        Blocked = "blocked",
        /// A limit, a login or an outage: nothing that the work caused.
        Unavailable = "unavailable",
        /// Its lease ran out.
        Lost = "lost",
    }
}

impl Outcome {
    pub fn delivers(self) -> bool {
        matches!(self, Self::Done | Self::Progress)
    }

    /// The grade when no judge, reviewer or caller gives one.
    pub fn usual_grade(self) -> Option<Grade> {
        match self {
            Self::Done | Self::Progress => Some(Grade::BEST),
            Self::Noop | Self::Failed => Some(Grade::WORST),
            Self::Empty | Self::Blocked | Self::Unavailable | Self::Lost => None,
        }
    }
}

/// The worth of a session, from 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Grade(f64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a grade is a number from 0 to 1")]
pub struct NotAGrade;

impl Grade {
    pub const BEST: Self = Self(1.0);
    pub const WORST: Self = Self(0.0);

    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Grade {
    type Error = NotAGrade;

    fn try_from(value: f64) -> Result<Self, NotAGrade> {
        (0.0..=1.0).contains(&value).then_some(Self(value)).ok_or(NotAGrade)
    }
}

impl std::str::FromStr for Grade {
    type Err = NotAGrade;

    fn from_str(text: &str) -> Result<Self, NotAGrade> {
        text.trim().parse::<f64>().map_err(|_| NotAGrade)?.try_into()
    }
}

/// What a session used up, as far as its harness told.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Input, cached or not, plus output.
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// The model that answered.
    pub model: Option<String>,
    pub reading: Option<Reading>,
    /// Set when the subscription is spent: the session hit its limit, or is being billed for overage.
    pub limit: Option<Limit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    /// The reset of the very window that is spent, if the harness told.
    pub resets_at: Option<Timestamp>,
}

/// A session that ran without weir, from an agent's history feed.
#[derive(Debug, Clone, PartialEq)]
pub struct PastSession {
    /// Unique within its feed.
    pub id: String,
    pub started_at: Timestamp,
    /// Equal to the start where the length is unknown.
    pub ended_at: Timestamp,
    /// `None` is no evidence either way.
    pub outcome: Option<Outcome>,
    pub grade: Option<Grade>,
    pub category: Option<String>,
    pub model: Option<String>,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}
