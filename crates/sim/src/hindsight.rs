//! The rivals' settings for one world, tuned on the very runs that they are then measured on.
//!
//! The search takes minutes, so its result is kept in `hindsight/`, one file a world.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{Baseline, Scenario, Settings, World, tune_ceiling};

/// Figures are reported on these. Tune weir's defaults on any others.
pub const REPORT_SEEDS: Range<u64> = 101..109;

const BASELINE_TRIES: u32 = 500;
const CEILING_TRIES: u32 = 100;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hindsight {
    /// By name.
    pub baselines: BTreeMap<String, Settings>,
    /// By seed.
    pub ceilings: BTreeMap<u64, Settings>,
}

impl Hindsight {
    pub fn search(world: World) -> Self {
        let scenarios: Vec<Scenario> = REPORT_SEEDS.map(|seed| Scenario::new(world, seed)).collect();
        let tuned =
            |baseline: Baseline| (baseline.name().to_owned(), baseline.tune(&scenarios, BASELINE_TRIES));
        Self {
            baselines: Baseline::ALL.map(tuned).into(),
            ceilings: scenarios.iter().map(|one| (one.seed, tune_ceiling(one, CEILING_TRIES))).collect(),
        }
    }

    pub fn load(world: World) -> Result<Self> {
        let path = path(world);
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {}; `weir-sim tune` writes it", path.display()))
    }

    pub fn store(&self, world: World) -> Result<()> {
        let (path, json) = (path(world), serde_json::to_string_pretty(self)? + "\n");
        std::fs::write(&path, json).with_context(|| format!("cannot write {}", path.display()))
    }
}

fn path(world: World) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "hindsight", &format!("{}.json", world.name)].iter().collect()
}
