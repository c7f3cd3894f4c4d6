//! Did it help? Statistics over past sessions, each labelled with what it can and cannot show.

mod agents;
mod experiments;
mod interval;
mod quality;
mod routing;

use std::collections::BTreeMap;

pub use agents::{AgentsReport, Yield, YieldTally};
pub use experiments::{Arm, ArmSummary, Arms, ExperimentSummary, ExperimentTally, Finding, assign};
pub use interval::Estimate;
use jiff::Timestamp;
pub use quality::{CategoryQuality, Drag, QualityTally, Recheck, Redirection};
pub use routing::{Evidence, OfferState, Offers, Receipt, RoutingReport, RoutingTally, Target};

pub use crate::quality::PAR;
use crate::{Grade, Outcome};

/// What reports need of one session. They are shown these oldest first, and keep few of them.
#[derive(Debug, Clone, Default)]
pub struct Sample<'a> {
    pub started_at: Timestamp,
    pub agent: &'a str,
    pub category: &'a str,
    pub model: Option<&'a str>,
    pub pool: Option<&'a str>,
    pub outcome: Option<Outcome>,
    pub grade: Option<Grade>,
    pub cost_usd: Option<f64>,
    pub arms: Arms,
    /// It graded another session.
    pub judging: bool,
}

impl Sample<'_> {
    /// An outage or a judge's run is no session of work.
    fn counts(&self) -> bool {
        !self.judging && self.outcome != Some(Outcome::Unavailable)
    }
}

/// The entry for `key`, without making a `String` of it when it is there already.
fn entry<'m, V: Default>(map: &'m mut BTreeMap<String, V>, key: &str) -> &'m mut V {
    if !map.contains_key(key) {
        map.insert(key.to_owned(), V::default());
    }
    map.get_mut(key).expect("it was just inserted")
}
