//! The terms of lanes and their supply: `base`, `freshness` and `stale_supply`.

use super::{Subject, Tally};
use crate::time::short;
use crate::{Kind, LanePolicy, LaneSupply};

pub(super) fn base(of: &Subject<'_>, tally: &mut Tally<'_, '_>) {
    let Some(lane) = of.lane() else { return };
    let (name, points) = (&of.candidate.work.source, of.candidate.points);
    tally.add(of.weights().base * (lane.base + points), || match points {
        0.0 => format!("the base of lane {name}"),
        _ => format!("the base of lane {name}, and {points:+} of the item's own"),
    });
}

pub(super) fn freshness(of: &Subject<'_>, tally: &mut Tally<'_, '_>) {
    let now = of.board.snapshot.now;
    if let Some(&LaneSupply::Listed { produced_at, fresh_until, .. }) = of.supply()
        && of.candidate.work.kind == Kind::Item
        && now < fresh_until
    {
        tally.add(of.weights().freshness, || {
            format!("its supply is fresh, from {} ago", short(now - produced_at))
        });
    }
}

/// Soft, because this lane is also the way to a new supply. A quiet or missing supply has misled nobody.
pub(super) fn stale_supply(of: &Subject<'_>, tally: &mut Tally<'_, '_>) {
    let now = of.board.snapshot.now;
    if let Some(&LaneSupply::Listed { produced_at, fresh_until, listed, unconsumed }) = of.supply()
        && fresh_until <= now
        && listed > 0
    {
        tally.add(of.weights().stale_supply, || {
            format!(
                "its supply is {} old, with {unconsumed} of {listed} items unconsumed",
                short(now - produced_at)
            )
        });
    }
}

impl Subject<'_> {
    pub(super) fn lane(&self) -> Option<&LanePolicy> {
        let work = &self.candidate.work;
        (work.kind != Kind::Task).then(|| self.board.policy.lanes.get(&work.source))?
    }

    fn supply(&self) -> Option<&LaneSupply> {
        let work = &self.candidate.work;
        (work.kind != Kind::Task).then(|| self.board.snapshot.lanes.get(&work.source))?
    }
}
