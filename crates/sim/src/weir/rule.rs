//! Takes one of weir's rules out: by a setting where there is one, or else by hiding the fact that it acts on.

use jiff::SignedDuration;
use weir_core::{Board, Kind, Policy, Priority, Snapshot};

weir_core::words! {
    pub enum Rule {
        Priority = "priority",
        StartedFirst = "started first",
        Unblocks = "unblocks",
        Age = "age",
        Retry = "retry",
        Base = "base",
        Freshness = "freshness",
        StaleSupply = "stale_supply",
        Monotony = "monotony",
        Quality = "quality",
        QualityDrag = "quality_drag",
        CoolDown = "cool-down",
        Parking = "parking after misses",
        EarlyParking = "parking so early (one more try instead)",
        ThirdTry = "a third try after progress",
        SessionCap = "max_sessions_per_task",
        Rest = "lanes rest",
        AdaptiveRest = "rest adapts",
        Blame = "blaming the agent",
        AgentRest = "agents rest",
        Surplus = "lanes spend the surplus",
        Room = "tasks leave room for higher priorities",
        Floor = "quality floor",
    }
}

impl Rule {
    pub(super) fn strip_policy(self, policy: &mut Policy) {
        let weights = &mut policy.weights;
        let mut rest_for = |hours| {
            policy.lanes.values_mut().for_each(|lane| lane.rest = Some(SignedDuration::from_hours(hours)));
        };
        match self {
            Self::Unblocks => weights.unblocks = 0.0,
            Self::Age => weights.age = 0.0,
            Self::Retry => weights.retry = 0.0,
            Self::Base => weights.base = 0.0,
            Self::Freshness => weights.freshness = 0.0,
            Self::StaleSupply => weights.stale_supply = 0.0,
            Self::Monotony => weights.monotony = 0.0,
            Self::Quality => weights.quality = 0.0,
            Self::QualityDrag => weights.quality_drag = 0.0,
            Self::SessionCap => policy.max_sessions_per_task = u32::MAX,
            Self::Rest => rest_for(0),
            Self::AdaptiveRest => rest_for(4),
            Self::Floor => policy.quality_floor = false,
            _ => {}
        }
    }

    pub(super) fn strip_snapshot(self, snapshot: &mut Snapshot) {
        if self == Self::AgentRest {
            snapshot.fleet.agents.values_mut().for_each(|health| health.rest = None);
        }
        for candidate in &mut snapshot.candidates {
            let started = candidate.memory.as_ref().is_some_and(|memory| memory.started);
            let (work, attempts) =
                (&mut candidate.work, candidate.memory.as_mut().map(|found| &mut found.attempts));
            match (self, attempts) {
                (Self::Priority, _) if work.kind == Kind::Task => {
                    (work.priority, work.tier) = (Priority::Medium, if work.tier == 1 { 1 } else { 2 });
                }
                (Self::StartedFirst, _) if work.tier == 1 => work.tier = 2,
                (Self::CoolDown, Some(attempts)) => attempts.last_ended = None,
                (Self::EarlyParking, Some(attempts)) => attempts.excused += 1,
                (Self::ThirdTry, Some(attempts)) if started && attempts.misses == attempts.excused + 2 => {
                    attempts.misses += 1;
                }
                (Self::Parking, Some(attempts)) => attempts.excused = attempts.misses,
                _ => {}
            }
        }
    }

    pub(super) fn strip_board(self, board: &mut Board<'_>) {
        for allowance in board.pools.values_mut() {
            match self {
                Self::Surplus => allowance.closed_to_lanes = None,
                Self::Room => allowance.closed_to_tasks.clear(),
                _ => {}
            }
        }
    }
}
