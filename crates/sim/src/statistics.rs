//! 95% intervals over independent runs.

use weir_core::report::Estimate;

/// Student's t at 97.5%, for 1 degree of freedom and up. Beyond the table the last is a little too wide.
const T: [f64; 15] = [
    12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179, 2.160, 2.145, 2.131,
];

/// The ratio of two means over paired runs, with its interval by the delta method. It needs two pairs.
pub fn ratio(pairs: &[(f64, f64)]) -> Estimate {
    let n = pairs.len() as f64;
    let below = pairs.iter().map(|pair| pair.1).sum::<f64>() / n;
    let mean = pairs.iter().map(|pair| pair.0).sum::<f64>() / n / below;
    let variance = pairs.iter().map(|(a, b)| (a - mean * b).powi(2)).sum::<f64>() / (n - 1.0);
    let half = T[pairs.len().clamp(2, T.len() + 1) - 2] * (variance / n).sqrt() / below.abs();
    Estimate { mean, low: mean - half, high: mean + half }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_to_a_constant_has_students_interval() {
        let found = ratio(&[(2.0, 2.0), (4.0, 2.0), (6.0, 2.0)]);
        assert_eq!(found.mean, 2.0);
        assert!((found.high - 2.0 - 4.303 / 3f64.sqrt()).abs() < 1e-9, "{found:?}");
    }

    #[test]
    fn luck_that_both_sides_share_does_not_widen_it() {
        let found = ratio(&[(1.0, 2.0), (10.0, 20.0), (100.0, 200.0)]);
        assert_eq!((found.low, found.high), (0.5, 0.5));
    }
}
