//! Tunes a scheduler in hindsight: random starts, then a climb from the best by ever smaller steps.

use std::collections::BTreeMap;

use rand::RngExt;

use crate::scenario::Dice;

/// A value for each knob, by name.
pub type Settings = BTreeMap<String, f64>;

/// A setting with its lowest, its usual and its highest value.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Knob(pub &'static str, pub f64, pub f64, pub f64);

impl Knob {
    /// `position` runs from -1 through 0, the usual value, to 1. Positive ranges are spanned by ratios.
    fn at(&self, position: f64) -> (String, f64) {
        let Self(name, lowest, usual, highest) = *self;
        let (end, share) = (if position < 0.0 { lowest } else { highest }, position.abs());
        let value =
            if lowest > 0.0 { usual * (end / usual).powf(share) } else { usual + (end - usual) * share };
        (name.to_owned(), (value * 1000.0).round() / 1000.0)
    }
}

/// The best of the usual settings and `tries` others, by `value`.
pub(crate) fn search(knobs: &[Knob], tries: u32, mut value: impl FnMut(&Settings) -> f64) -> Settings {
    let settings = |point: &[f64]| knobs.iter().zip(point).map(|(knob, at)| knob.at(*at)).collect();
    let mut dice = Dice::new(0, "search");
    let mut best = vec![0.0; knobs.len()];
    let mut highest = value(&settings(&best));
    for nth in 0..tries {
        let done = f64::from(nth) / f64::from(tries);
        let mut point = best.clone();
        if done < 0.15 {
            point.fill_with(|| dice.0.random_range(-1.0..1.0));
        } else {
            for _ in 0..dice.0.random_range(1..=3) {
                let at = &mut point[dice.0.random_range(0..knobs.len())];
                *at = (*at + dice.normal(0.9 - 0.75 * done)).clamp(-1.0, 1.0);
            }
        }
        let found = value(&settings(&point));
        if found > highest {
            (best, highest) = (point, found);
        }
    }
    settings(&best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_finds_a_peak_far_from_the_usual_settings() {
        let knobs = [Knob("a", 0.0, 1.0, 10.0), Knob("b", 1.0, 100.0, 1000.0)];
        let found = search(&knobs, 300, |at| -(at["a"] - 7.0).powi(2) - (at["b"] / 5.0).ln().powi(2));
        assert!((found["a"] - 7.0).abs() < 0.3 && (found["b"] - 5.0).abs() < 1.0, "{found:?}");
    }
}
