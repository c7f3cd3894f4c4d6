//! Randomised comparisons of two policies, with a verdict that stays valid however often it is looked at.
//!
//! Sessions are cut into rounds, each ending as soon as it has both arms, and a round gives the difference of
//! their mean grades. With no true effect that is 0 on average, whatever the share. Only neighbours in time
//! are compared, so quality that drifts in both arms cancels out; an interval for each arm would take such
//! drift for an effect.
//!
//! The differences have a confidence sequence by betting (Waudby-Smith and Ramdas, "Estimating means of
//! bounded random variables by betting", 2024: the hedged capital process with their aGRAPA bets). For each
//! candidate mean, one gambler bets that values are higher and one that they are lower. If the candidate
//! is the truth both games are fair, so by Ville's inequality they are unlikely ever to get rich, and a
//! candidate is ruled out for good once either has. Bets follow the variance seen so far, so steady grades
//! give an early verdict.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Estimate, Sample, entry};

/// The chance that an experiment with no true effect ever gives a verdict. Each gambler gets half.
const ERROR_RATE: f64 = 0.05;
/// Candidate means are this many steps apart, and intervals are widened to the next step out. It is even,
/// so that no difference is a candidate.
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
    /// The treatment's mean grade less the control's. This interval holds however often it is looked at.
    pub difference: Option<Estimate>,
    pub arms: Vec<ArmSummary>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ArmSummary {
    pub arm: Arm,
    pub n: u64,
    pub mean: Option<f64>,
    /// An ordinary interval, good for one look. The verdict does not rest on it.
    pub interval: Option<Estimate>,
}

#[derive(Clone, Default)]
pub struct ExperimentTally {
    experiments: BTreeMap<String, Experiment>,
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
                entry(&mut self.experiments, name).add(*arm, sample.grade.map_or(0.0, |grade| grade.get()));
            }
        }
    }

    pub fn report(&self) -> Vec<ExperimentSummary> {
        self.experiments.iter().map(|(name, experiment)| experiment.summary(name)).collect()
    }
}

#[derive(Clone, Default)]
struct Experiment {
    /// By arm: all sessions, and those of the round that is under way.
    totals: [Total; 2],
    round: [Total; 2],
    /// Scaled from -1..1 to 0..1.
    differences: Sequence,
}

impl Experiment {
    fn add(&mut self, arm: Arm, worth: f64) {
        self.totals[arm as usize].add(worth);
        self.round[arm as usize].add(worth);
        if let [Some(control), Some(treatment)] = self.round.map(Total::mean) {
            self.differences.add((1.0 + treatment - control) / 2.0);
            self.round = Default::default();
        }
    }

    fn summary(&self, name: &str) -> ExperimentSummary {
        let difference = self.differences.estimate().map(|scaled| {
            let [mean, low, high] = [scaled.mean, scaled.low, scaled.high].map(|value| 2.0 * value - 1.0);
            Estimate { mean, low, high }
        });
        // A bound is itself ruled out, so one that has reached 0 settles it.
        let verdict = match difference {
            Some(Estimate { mean, low, .. }) if low >= 0.0 && mean > 0.0 => Finding::Better,
            Some(Estimate { mean, high, .. }) if high <= 0.0 && mean < 0.0 => Finding::Worse,
            _ => Finding::Undecided,
        };
        let arm = |(&arm, total): (&Arm, Total)| ArmSummary {
            arm,
            n: total.n,
            mean: total.mean(),
            interval: Estimate::of(total.sum, total.n),
        };
        let arms = Arm::ALL.iter().zip(self.totals).map(arm).collect();
        ExperimentSummary { name: name.to_owned(), verdict, difference, arms }
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Total {
    n: u64,
    sum: f64,
}

impl Total {
    fn add(&mut self, value: f64) {
        self.n += 1;
        self.sum += value;
    }

    fn mean(self) -> Option<f64> {
        (self.n > 0).then(|| self.sum / self.n as f64)
    }
}

/// A confidence sequence for the mean of values from 0 to 1.
#[derive(Clone)]
struct Sequence {
    total: Total,
    squared_errors: f64,
    /// For each candidate mean: the capital of the gambler who bets on higher, and of the one who bets on lower.
    capital: Vec<(f64, f64)>,
    /// Every step up to this is ruled out as too low, and every step from that on as too high.
    too_low: usize,
    too_high: usize,
}

impl Default for Sequence {
    fn default() -> Self {
        Self {
            total: Total::default(),
            squared_errors: 0.0,
            capital: vec![(1.0, 1.0); STEPS + 1],
            too_low: 0,
            too_high: STEPS,
        }
    }
}

impl Sequence {
    fn add(&mut self, value: f64) {
        // Bets may depend only on what came before.
        let (mean, variance) = self.guess();
        for step in self.too_low + 1..self.too_high {
            let candidate = step as f64 / STEPS as f64;
            let (gap, gain) = (mean - candidate, value - candidate);
            let bet = gap / (variance + gap * gap);
            let (higher, lower) = &mut self.capital[step];
            if bet > 0.0 {
                *higher *= 1.0 + bet.min(STAKE / candidate) * gain;
            } else {
                *lower *= 1.0 + bet.max(-STAKE / (1.0 - candidate)) * gain;
            }
        }
        // Bounds pass only steps that are themselves ruled out, so one game decides whether they pass the truth.
        let rich = 2.0 / ERROR_RATE;
        while self.too_low + 1 < self.too_high && self.capital[self.too_low + 1].0 >= rich {
            self.too_low += 1;
        }
        while self.too_low + 1 < self.too_high && self.capital[self.too_high - 1].1 >= rich {
            self.too_high -= 1;
        }
        self.total.add(value);
        self.squared_errors += (value - self.guess().0).powi(2);
    }

    /// The mean and variance so far. One made-up value of the widest spread starts them off.
    fn guess(&self) -> (f64, f64) {
        let seen = self.total.n as f64 + 1.0;
        ((0.5 + self.total.sum) / seen, (0.25 + self.squared_errors) / seen)
    }

    fn estimate(&self) -> Option<Estimate> {
        let mean = self.total.mean()?;
        let at = |step: usize| step as f64 / STEPS as f64;
        // An effect that changes can leave the running mean outside all that was once ruled in.
        Some(Estimate { mean, low: at(self.too_low).min(mean), high: at(self.too_high).max(mean) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are from the paper's own Python package, confseq 0.0.11: `betting_cs` and `betting_mart`,
    /// given the positive and negative parts of `lambda_aKelly` and a `trunc_scale` of 0.75.
    #[test]
    fn the_sequence_agrees_with_its_authors_implementation() {
        let mut sequence = Sequence::default();
        let mut bounds = Vec::new();
        for n in 1..=400 {
            sequence.add((f64::from(n * 37 % 101) / 100.0).powi(2));
            bounds.push(sequence.estimate().map(|found| (found.low, found.high)));
        }
        let expected =
            [(10, 0.02, 0.705), (25, 0.16, 0.52), (50, 0.22, 0.485), (100, 0.245, 0.45), (400, 0.285, 0.395)];
        for (n, low, high) in expected {
            assert_eq!(bounds[n - 1], Some((low, high)), "after {n} values");
        }
        let (higher, lower) = sequence.capital[66];
        assert!(
            (higher - 0.125_305_691_998_716).abs() < 1e-9 && (lower - 0.513_654_487_888_705).abs() < 1e-9
        );
    }
}
