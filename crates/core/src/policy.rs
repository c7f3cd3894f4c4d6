//! What the owner has set: the part of `weir.toml` that decisions depend on.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use crate::{Hours, Rule, Weights};

#[derive(Debug, Clone)]
pub struct Policy {
    /// With none, any name is an agent with the default policy.
    pub agents: BTreeMap<String, AgentPolicy>,
    pub lanes: BTreeMap<String, LanePolicy>,
    /// Each configured category, with its target share if it has one.
    pub categories: BTreeMap<String, Option<f64>>,
    /// Each gate is open while its value is below this.
    pub gates: BTreeMap<String, f64>,
    pub pools: BTreeMap<String, PoolPolicy>,
    pub weights: Weights,
    /// Lanes must be worth their quota. It goes with the `quality` term, but an experiment on that term's
    /// weight leaves it alone, so that both arms admit the same work.
    pub quality_floor: bool,
    pub rules: Vec<Rule>,
    pub review: Review,
    pub max_unreviewed: usize,
    pub max_sessions_per_task: u32,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            agents: BTreeMap::new(),
            lanes: BTreeMap::new(),
            categories: BTreeMap::new(),
            gates: BTreeMap::new(),
            pools: BTreeMap::new(),
            weights: Weights::default(),
            quality_floor: true,
            rules: Vec::new(),
            review: Review::Never,
            max_unreviewed: 12,
            max_sessions_per_task: 8,
        }
    }
}

impl Policy {
    pub fn agent(&self, name: &str) -> &AgentPolicy {
        static DEFAULT: AgentPolicy = AgentPolicy::DEFAULT;
        self.agents.get(name).unwrap_or(&DEFAULT)
    }

    pub fn pool(&self, name: &str) -> &PoolPolicy {
        self.pools.get(name).unwrap_or(&PoolPolicy::DEFAULT)
    }

    /// The gate that `label` names in any letter case, with its limit.
    pub(crate) fn gate_named(&self, label: &str) -> Option<(&str, f64)> {
        let found = self.gates.iter().find(|(name, _)| name.eq_ignore_ascii_case(label));
        found.map(|(name, below)| (name.as_str(), *below))
    }

    /// The configured category, or the category of the lane, that `label` names in any letter case.
    pub(crate) fn category_named(&self, label: &str) -> Option<&str> {
        let is_label = |name: &str| name.eq_ignore_ascii_case(label);
        let of_lane = || self.lanes.iter().find(|(name, lane)| is_label(name) || is_label(&lane.category));
        let own = self.categories.keys().find(|name| is_label(name));
        own.or_else(|| of_lane().map(|(_, lane)| &lane.category)).map(String::as_str)
    }
}

/// Whether what weir's own sessions change waits for a person.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Review {
    /// There are no branches.
    Never,
    /// weir merges by itself; only work that cannot land waits.
    WhenHeld,
    Always,
}

#[derive(Debug, Clone, PartialEq)]
pub struct AgentPolicy {
    pub pool: Option<String>,
    pub slots: usize,
    pub capabilities: Vec<String>,
    /// weir starts this agent itself. Otherwise it has its own loop, and its word is accepted at once.
    pub run_by_weir: bool,
    pub target_per_hour: f64,
    pub liveness: SignedDuration,
    pub accept_within: SignedDuration,
    /// When it may start work. With none, always.
    pub hours: Vec<Hours>,
}

impl AgentPolicy {
    pub const DEFAULT: Self = Self {
        pool: None,
        slots: 1,
        capabilities: Vec::new(),
        run_by_weir: false,
        target_per_hour: 2.0,
        liveness: SignedDuration::from_hours(4),
        accept_within: SignedDuration::from_hours(1),
        hours: Vec::new(),
    };

    pub(crate) fn can(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|own| own.eq_ignore_ascii_case(capability))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct LanePolicy {
    pub prompt: String,
    pub category: String,
    pub base: f64,
    /// How long a supply stays fresh. `None` is the local day on which it was produced.
    pub fresh_for: Option<SignedDuration>,
    pub refreshes: bool,
    /// `None` is adaptive.
    pub rest: Option<SignedDuration>,
    pub max_per_day: Option<u32>,
    pub family: Option<String>,
    pub needs: Vec<String>,
    pub gates: Vec<String>,
    pub no_diff: bool,
}

impl LanePolicy {
    pub fn new(name: &str, prompt: &str) -> Self {
        Self {
            prompt: prompt.to_owned(),
            category: name.to_owned(),
            base: 5.0,
            fresh_for: None,
            refreshes: false,
            rest: None,
            max_per_day: None,
            family: None,
            needs: Vec::new(),
            gates: Vec::new(),
            no_diff: false,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct PoolPolicy {
    /// The share of each window that is left to the person.
    pub reserve: f64,
    /// `None` is a default cap that applies only while there is no recent reading.
    pub max_sessions_per_day: Option<u32>,
    pub max_usd_per_day: Option<f64>,
}

impl PoolPolicy {
    pub const DEFAULT: Self = Self { reserve: 0.10, max_sessions_per_day: None, max_usd_per_day: None };
}
