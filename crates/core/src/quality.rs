//! What a category's grades say about its next session.

use jiff::{SignedDuration, Timestamp};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand_distr::{Beta, Distribution};
use serde::{Deserialize, Serialize};

use crate::Grade;

const GRADES_TO_JUDGE: u32 = 3;
/// A grade tells more than one toss of a coin would.
const GRADE_WEIGHT: f64 = 4.0;
const HALF_LIFE: SignedDuration = SignedDuration::from_hours(72);
/// Time widens the doubt about a category, but never clears its record.
const LEAST_WEIGHT: f64 = 12.0;
const SECONDS_PER_DRAW: i64 = 3600;

pub(crate) const DRAG_WINDOW: usize = 15;
const GRADES_TO_DRAG: u32 = 10;
/// The mean under which a category is low.
pub const PAR: f64 = 0.5;
/// A mean this little under par is within the noise of 15 grades.
const MARGIN: f64 = 0.02;
const ROUNDING: f64 = 1e-9;

/// A summary of one category's latest grades.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Quality {
    /// How many of the last 15 sessions' grades there are, and their plain mean.
    pub n: u32,
    pub mean: f64,
    /// The mean in which newer grades weigh more, and their weight in all.
    pub belief: f64,
    pub weight: f64,
}

/// How a category's mean stands against par.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Sound,
    Borderline,
    Low,
}

impl Quality {
    /// More grades than this add almost nothing: by then a draw varies by about 0.03.
    pub const GRADES_NEEDED: usize = 64;

    /// `grades` are newest first.
    pub fn of(grades: &[(Timestamp, Grade)], now: Timestamp) -> Option<Self> {
        let (newest, _) = *grades.first()?;
        // Ages count from the newest grade, so that the weights of very old ones do not vanish together.
        let decay =
            |from: Timestamp, to: Timestamp| (-(to - from).div_duration_f64(HALF_LIFE).max(0.0)).exp2();
        let weight: f64 = grades.iter().map(|(at, _)| decay(*at, newest)).sum();
        let sum: f64 = grades.iter().map(|(at, grade)| decay(*at, newest) * grade.get()).sum();
        let last = &grades[..grades.len().min(DRAG_WINDOW)];
        Some(Self {
            n: last.len() as u32,
            mean: last.iter().map(|(_, grade)| grade.get()).sum::<f64>() / last.len() as f64,
            belief: sum / weight,
            weight: (GRADE_WEIGHT * weight * decay(newest, now)).max(LEAST_WEIGHT),
        })
    }

    pub(crate) fn is_known(&self) -> bool {
        self.n >= GRADES_TO_JUDGE
    }

    /// A Thompson draw. It is fixed by seed, category and hour, so polling cannot fish for luck.
    pub(crate) fn draw(&self, seed: u64, category: &str, now: Timestamp) -> f64 {
        let hour = now.as_second().div_euclid(SECONDS_PER_DRAW);
        let mut hasher = blake3::Hasher::new();
        hasher
            .update(b"quality")
            .update(&seed.to_le_bytes())
            .update(&hour.to_le_bytes())
            .update(category.as_bytes());
        let mut rng = ChaCha8Rng::from_seed(*hasher.finalize().as_bytes());
        let beta = Beta::new(1.0 + self.weight * self.belief, 1.0 + self.weight * (1.0 - self.belief));
        let draw: f64 = beta.map_or(self.belief, |beta| beta.sample(&mut rng));
        // The last bits of a draw differ between platforms.
        (draw * 1e6).round() / 1e6
    }

    pub(crate) fn next_draw(now: Timestamp) -> Timestamp {
        let hour = now.as_second().div_euclid(SECONDS_PER_DRAW) + 1;
        Timestamp::from_second(hour * SECONDS_PER_DRAW).unwrap_or(Timestamp::MAX)
    }

    pub fn standing(&self) -> Standing {
        Standing::of(self.n, self.mean)
    }
}

impl Standing {
    pub(crate) fn of(n: u32, mean: f64) -> Self {
        if n < GRADES_TO_DRAG || mean + ROUNDING >= PAR {
            Self::Sound
        } else if mean + ROUNDING >= PAR - MARGIN {
            Self::Borderline
        } else {
            Self::Low
        }
    }
}
