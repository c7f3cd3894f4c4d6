//! Means with 95% intervals.

use serde::Serialize;

const Z: f64 = 1.959_964;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Estimate {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// Wilson's interval for the mean of `n` values from 0 to 1. No such values vary more than a coin with
    /// the same mean does, so it also holds for grades, and never has zero width.
    pub(super) fn of(sum: f64, n: u64) -> Option<Self> {
        let n = (n > 0).then_some(n as f64)?;
        let mean = sum / n;
        let centre = (sum + Z * Z / 2.0) / (n + Z * Z);
        let half = Z * (n * mean * (1.0 - mean) + Z * Z / 4.0).sqrt() / (n + Z * Z);
        Some(Self { mean, low: (centre - half).clamp(0.0, mean), high: (centre + half).clamp(mean, 1.0) })
    }

    pub(super) fn scaled(self, factor: f64) -> Self {
        Self { mean: self.mean * factor, low: self.low * factor, high: self.high * factor }
    }
}
