//! `report experiments` invents no effects, and finds real ones.

use weir_core::report::Finding;
use weir_sim::experiments::{Grades, Trial};

/// Of 1,000 experiments, each looked at after every session.
fn false_verdicts(grades: Grades, share: f64) -> usize {
    let trial = Trial { grades, share, harm: 0.0, sessions: 300 };
    (0..1000).filter_map(|seed| trial.run(seed)).count()
}

#[test]
fn with_no_effect_at_most_one_in_twenty_ever_gives_a_verdict() {
    let cases =
        [(Grades::Coin, 0.5), (Grades::RareMisses, 0.2), (Grades::Steady, 0.5), (Grades::Judged, 0.2)];
    for (grades, share) in cases {
        let count = false_verdicts(grades, share);
        assert!(count <= 50, "{count} false verdicts with grades of {grades}");
    }
}

#[test]
fn quality_that_changes_in_both_arms_is_not_taken_for_an_effect() {
    for grades in [Grades::Drifting, Grades::Collapsing] {
        let count = false_verdicts(grades, 0.2);
        assert!(count <= 50, "{count} false verdicts with {grades} grades");
    }
}

#[test]
fn a_real_effect_is_found_nine_times_in_ten() {
    for (grades, harm) in [(Grades::Coin, 0.5), (Grades::Steady, 0.1), (Grades::Drifting, 0.25)] {
        let trial = Trial { grades, share: 0.5, harm, sessions: 800 };
        let found = (0..100).filter(|seed| matches!(trial.run(*seed), Some((Finding::Worse, _)))).count();
        assert!(found >= 90, "found {found} times with grades of {grades}");
    }
}
