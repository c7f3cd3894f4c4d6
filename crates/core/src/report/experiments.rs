//! Randomised comparisons of two policies, with a verdict that stays valid however often it is looked at.
//!
//! Each arm's mean grade has a confidence sequence by betting (Waudby-Smith and Ramdas, "Estimating means of
//! bounded random variables by betting", 2024: the hedged capital process with their aGRAPA bets). For each
//! candidate mean, one gambler bets that grades are higher and one that they are lower. If the candidate
//! is the truth both games are fair, so by Ville's inequality they are unlikely ever to get rich, and a
//! candidate is ruled out for good once either has. Bets follow the variance seen so far, so steady grades
//! give an early verdict.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Estimate, Sample, entry};

/// The chance that an experiment with no true effect ever gives a verdict. Each arm gets half.
const ERROR_RATE: f64 = 0.05;
/// Candidate means are this many steps apart. Intervals are widened to the next step out.
const STEPS: usize = 200;
/// The share of a gambler's capital that one bet may lose.
const STAKE: f64 = 0.75;

crate::words! {
    pub enum Arm {
        Control = "control",
        Treatment = "treatment",
    }
}

crate::words! {
    /// Of the treatment against the control.
    pub enum Finding {
        Better = "better",
        Worse = "worse",
        Undecided = "undecided",
    }
}

/// A claim's arm in each experiment.
pub type Arms = BTreeMap<String, Arm>;

/// The arm of a claim. It depends on nothing that the scheduler could see or choose.
pub fn assign(seed: u64, experiment: &str, share: f64, claim: u64) -> Arm {
    let mut hasher = blake3::Hasher::new();
    hasher
        .update(b"experiment")
        .update(&seed.to_le_bytes())
        .update(&claim.to_le_bytes())
        .update(experiment.as_bytes());
    let draw = u64::from_le_bytes(*hasher.finalize().as_bytes().first_chunk().expect("a hash has 32 bytes"));
    if (draw as f64) < share * u64::MAX as f64 { Arm::Treatment } else { Arm::Control }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ExperimentSummary {
    pub name: String,
    pub verdict: Finding,
    pub arms: Vec<ArmSummary>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ArmSummary {
    pub arm: Arm,
    pub n: u64,
    pub mean: Option<f64>,
    pub interval: Option<Estimate>,
}

#[derive(Default)]
pub struct ExperimentTally {
    experiments: BTreeMap<String, [Sequence; 2]>,
}

impl ExperimentTally {
    /// `names` are listed even before they have a session.
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        Self { experiments: names.map(|name| (name.to_owned(), Default::default())).collect() }
    }

    /// A session is worth its grade. One that found nothing or stopped to ask is worth 0 here, or an arm
    /// could win by wasting sessions on empty lanes.
    pub fn add(&mut self, sample: &Sample<'_>) {
        if sample.counts() && sample.outcome.is_some_and(|outcome| outcome != crate::Outcome::Lost) {
            for (name, arm) in &sample.arms {
                entry(&mut self.experiments, name)[*arm as usize]
                    .add(sample.grade.map_or(0.0, |grade| grade.get()));
            }
        }
    }

    pub fn report(&self) -> Vec<ExperimentSummary> {
        let summary = |(name, arms): (&String, &[Sequence; 2])| {
            let [control, treatment] = [arms[0].estimate(), arms[1].estimate()];
            let verdict = match control.zip(treatment) {
                Some((control, treatment)) if treatment.low > control.high => Finding::Better,
                Some((control, treatment)) if treatment.high < control.low => Finding::Worse,
                _ => Finding::Undecided,
            };
            let arm = |(arm, sequence): (&Arm, &Sequence)| {
                let interval = sequence.estimate();
                ArmSummary {
                    arm: *arm,
                    n: sequence.n,
                    mean: interval.map(|interval| interval.mean),
                    interval,
                }
            };
            ExperimentSummary {
                name: name.clone(),
                verdict,
                arms: Arm::ALL.iter().zip(arms).map(arm).collect(),
            }
        };
        self.experiments.iter().map(summary).collect()
    }
}

struct Sequence {
    n: u64,
    sum: f64,
    squared_errors: f64,
    /// For each candidate mean: the capital of the gambler who bets on higher, and of the one who bets on lower.
    capital: Vec<(f64, f64)>,
    /// The steps that are ruled out as too low, and as too high.
    too_low: usize,
    too_high: usize,
}

impl Default for Sequence {
    fn default() -> Self {
        Self {
            n: 0,
            sum: 0.0,
            squared_errors: 0.0,
            capital: vec![(1.0, 1.0); STEPS + 1],
            too_low: 0,
            too_high: STEPS,
        }
    }
}

impl Sequence {
    fn add(&mut self, value: f64) {
        // Bets may depend only on what came before. One made-up value of the widest spread starts them off.
        let seen = self.n as f64 + 1.0;
        let (mean, variance) = ((0.5 + self.sum) / seen, (0.25 + self.squared_errors) / seen);
        let rich = 4.0 / ERROR_RATE;
        let (mut too_low, mut too_high) = (self.too_low, self.too_high);
        for step in self.too_low + 1..self.too_high {
            let candidate = step as f64 / STEPS as f64;
            let bet = (mean - candidate) / (variance + (mean - candidate).powi(2));
            let (higher, lower) = &mut self.capital[step];
            *higher *= 1.0 + bet.clamp(0.0, STAKE / candidate) * (value - candidate);
            *lower *= 1.0 - (-bet).clamp(0.0, STAKE / (1.0 - candidate)) * (value - candidate);
            // A game against a mean is also unfair, or fair, against any mean further out.
            if *higher >= rich {
                too_low = step;
            }
            if *lower >= rich {
                too_high = too_high.min(step);
            }
        }
        (self.too_low, self.too_high) = (too_low, too_high);
        self.n += 1;
        self.sum += value;
        self.squared_errors += (value - mean).powi(2);
    }

    fn estimate(&self) -> Option<Estimate> {
        let mean = (self.n > 0).then(|| self.sum / self.n as f64)?;
        let at = |step: usize| step as f64 / STEPS as f64;
        // Grades that drift can leave the running mean outside all that was once ruled in.
        Some(Estimate { mean, low: at(self.too_low).min(mean), high: at(self.too_high).max(mean) })
    }
}
