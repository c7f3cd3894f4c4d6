//! Simulated experiments, fed to the real assignment and the real report, and looked at after every session.

use rand::RngExt;
use weir_core::report::{Arm, ExperimentTally, Finding, Sample, assign};
use weir_core::{Grade, Outcome};

use crate::scenario::Dice;

const NAME: &str = "trial";

weir_core::words! {
    /// How sessions grade, in both arms alike.
    pub enum Grades {
        /// 0 or 1, as with no judge.
        Coin = "0 or 1, evenly",
        RareMisses = "1, with 5% misses",
        Steady = "0.55 ± 0.05",
        Judged = "0.65 ± 0.15, with 25% misses",
        /// Quality swings between 0.3 and 0.8 and back in 400 sessions.
        Drifting = "drifting",
        /// Quality drops from 0.8 to 0.3 after 150 sessions.
        Collapsing = "collapsing",
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Trial {
    pub grades: Grades,
    /// Of claims, for the treatment.
    pub share: f64,
    /// How much lower the treatment's mean grade is, as a share of the control's.
    pub harm: f64,
    pub sessions: u64,
}

impl Trial {
    /// The first verdict, and after how many sessions it came.
    pub fn run(&self, seed: u64) -> Option<(Finding, u64)> {
        let mut dice = Dice::new(seed, "experiment");
        let mut tally = ExperimentTally::new([NAME].into_iter());
        let mut sample = Sample { outcome: Some(Outcome::Done), ..Sample::default() };
        (1..=self.sessions).find_map(|session| {
            let arm = assign(seed, NAME, self.share, session);
            let harm = if arm == Arm::Treatment { self.harm } else { 0.0 };
            sample.grade = Grade::try_from(self.grades.draw(session, 1.0 - harm, &mut dice)).ok();
            sample.arms.insert(NAME.to_owned(), arm);
            tally.add(&sample);
            let verdict = tally.report()[0].verdict;
            (verdict != Finding::Undecided).then_some((verdict, session))
        })
    }
}

impl Grades {
    /// A grade whose mean is `scale` times the usual.
    fn draw(self, session: u64, scale: f64, dice: &mut Dice) -> f64 {
        let grade = match self {
            Self::Coin => return f64::from(dice.chance(0.5 * scale)),
            Self::RareMisses => return f64::from(dice.chance(0.95 * scale)),
            Self::Steady => dice.0.random_range(0.5..0.6),
            Self::Judged => f64::from(dice.chance(0.75)) * (0.65 + dice.normal(0.15)),
            Self::Drifting => {
                0.55 + 0.25 * (session as f64 / 400.0 * std::f64::consts::TAU).cos() + dice.normal(0.1)
            }
            Self::Collapsing => (if session <= 150 { 0.8 } else { 0.3 }) + dice.normal(0.1),
        };
        grade.clamp(0.0, 1.0) * scale
    }
}
