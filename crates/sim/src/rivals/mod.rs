//! The schedulers that weir is measured against: two baselines, and a ceiling.

mod cascade;
mod clairvoyant;
mod queue;
mod retries;

use weir_core::PoolPolicy;

use crate::search::{Settings, search};
use crate::view::{Answer, View};
use crate::{Scenario, Tally, run};

/// Like weir, every rival leaves the owner's reserve alone.
const FULL: f64 = 1.0 - PoolPolicy::DEFAULT.reserve;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Baseline {
    Queue,
    Cascade,
}

impl Baseline {
    pub const ALL: [Self; 2] = [Self::Queue, Self::Cascade];

    pub fn name(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::Cascade => "cascade",
        }
    }

    pub fn run(self, scenario: &Scenario, settings: &Settings) -> Tally {
        match self {
            Self::Queue => run(scenario, &mut queue::Queue::new(&scenario.setup, settings)),
            Self::Cascade => {
                run(scenario, &mut cascade::Cascade::new(&scenario.setup, scenario.seed, settings))
            }
        }
    }

    /// The settings that yield most on these very scenarios.
    pub fn tune(self, scenarios: &[Scenario], tries: u32) -> Settings {
        let own: &[_] = match self {
            Self::Queue => &queue::KNOBS,
            Self::Cascade => &cascade::KNOBS,
        };
        let value = |settings: &Settings| scenarios.iter().map(|one| self.run(one, settings).value).sum();
        search(&[own, &retries::KNOBS].concat(), tries, value)
    }
}

/// What a scheduler that knows the hidden truth yields.
pub fn ceiling(scenario: &Scenario, prices: &Settings) -> Tally {
    run(scenario, &mut clairvoyant::Clairvoyant::new(scenario, prices))
}

/// The ceiling's best prices for this one run.
pub fn tune_ceiling(scenario: &Scenario, tries: u32) -> Settings {
    search(&clairvoyant::KNOBS, tries, |prices| ceiling(scenario, prices).value)
}

fn is_full(view: &View) -> bool {
    view.used().iter().any(|used| *used >= FULL)
}

/// Rivals look again every ten minutes, as well as whenever something happens.
fn poll(view: &View) -> Answer {
    Answer::Idle { until: (view.now / 10 + 1) * 10 }
}
