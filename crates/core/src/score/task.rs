//! The terms of tasks: `unblocks`, `age` and `retry`.

use super::{Subject, Tally};
use crate::Kind;
use crate::time::{DAY, short};

const DAYS_TO_FULL_AGE: f64 = 30.0;

/// Logarithmic, so that the root of a long chain does not outweigh all else for good.
pub(super) fn unblocks(of: &Subject<'_>, tally: &mut Tally<'_, '_>) {
    let waiting = of.candidate.unblocks;
    tally.add(of.weights().unblocks * (1.0 + waiting as f64).log2(), || match waiting {
        1 => "1 task waits on it".to_owned(),
        _ => format!("{waiting} tasks wait on it"),
    });
}

pub(super) fn age(of: &Subject<'_>, tally: &mut Tally<'_, '_>) {
    let Some(created) = of.candidate.created else { return };
    let age = of.board.snapshot.now - created;
    let share = (age.div_duration_f64(DAY) / DAYS_TO_FULL_AGE).clamp(0.0, 1.0);
    tally.add(of.weights().age * share, || format!("it is {} old", short(age)));
}

pub(super) fn retry(of: &Subject<'_>, tally: &mut Tally<'_, '_>) {
    let Some(memory) = of.candidate.memory.as_ref().filter(|_| of.candidate.work.kind == Kind::Task) else {
        return;
    };
    let misses = memory.attempts.misses;
    tally.add(of.weights().retry * f64::from(misses), || match misses {
        1 => "its last session missed".to_owned(),
        _ => format!("its last {misses} sessions missed"),
    });
}
