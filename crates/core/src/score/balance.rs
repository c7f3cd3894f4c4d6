//! The terms that balance the fleet's recent sessions: `steering_gap`, `monotony` and `family_saturation`.

use super::{Subject, Tally};
use crate::{Fleet, Recent};

const MONOTONY_WINDOW: usize = 3;
const FAMILY_WINDOW: usize = 10;

pub(super) fn steering_gap(of: &Subject<'_>, tally: &mut Tally<'_, '_>) {
    let category = of.category();
    let Some(&Some(target)) = of.board.policy.categories.get(category) else { return };
    let sessions = of.recent(Fleet::RECENT, |_| true);
    let share =
        of.recent(Fleet::RECENT, |recent| recent.category == category) as f64 / sessions.max(1) as f64;
    if share < target {
        tally.add(of.weights().steering_gap * (target - share) / target, || {
            format!(
                "{category} had {:.0}% of recent sessions; its target is {:.0}%",
                share * 100.0,
                target * 100.0
            )
        });
    }
}

pub(super) fn monotony(of: &Subject<'_>, tally: &mut Tally<'_, '_>) {
    let category = of.category();
    let count = of.recent(MONOTONY_WINDOW, |recent| recent.category == category);
    tally.add(of.weights().monotony * count as f64, || {
        format!("{category} had {count} of the last {MONOTONY_WINDOW} sessions")
    });
}

pub(super) fn family_saturation(of: &Subject<'_>, tally: &mut Tally<'_, '_>) {
    let Some(family) = of.lane().and_then(|lane| lane.family.as_ref()) else { return };
    let family_of = |recent: &Recent| of.board.policy.lanes.get(recent.lane.as_ref()?)?.family.as_ref();
    let count = of.recent(FAMILY_WINDOW, |recent| family_of(recent) == Some(family));
    if count * 2 >= FAMILY_WINDOW {
        tally.add(of.weights().family_saturation, || {
            format!("the {family} lanes had {count} of the last {FAMILY_WINDOW} sessions")
        });
    }
}

impl Subject<'_> {
    fn recent(&self, window: usize, counts: impl Fn(&Recent) -> bool) -> usize {
        self.board.snapshot.fleet.recent.iter().take(window).filter(|recent| counts(recent)).count()
    }
}
