//! Whether work is flowing and, if not, what a person could do about it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::admission::Seat;
use crate::graph::Reach;
use crate::refusal::Refusal;
use crate::time::short;
use crate::{Board, Candidate, Cause, Hold, Kind, LaneSupply, Parking};

crate::words! {
    pub enum Verdict {
        Flowing = "flowing",
        CapacityBound = "capacity-bound",
        QueueEmpty = "queue-empty",
        GenerationBound = "generation-bound",
        Unknown = "unknown",
    }
}

impl Verdict {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Flowing => "tasks are running, or ready for an agent that can take them",
            Self::CapacityBound => "tasks are ready, but no agent can take them",
            Self::QueueEmpty => "no task is ready, but a lane has unconsumed items",
            Self::GenerationBound => "no task is ready and every supply is dry",
            Self::Unknown => "no work is in sight, but a source or feed could not be read",
        }
    }

    /// What ends a drought in which every supply is dry.
    pub const REMEDY: &str = "The remedy is outside demand (new issues, epics to split, using the product), \
                              never more tuning.";
}

/// Something that only a person can do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Ask {
    pub blocker: String,
    /// The open tasks that it holds, with all that wait on them.
    pub frees: usize,
    /// The lanes that it holds.
    pub lanes: Vec<String>,
    pub since: Option<Timestamp>,
    pub action: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct LaneState {
    pub lane: String,
    pub state: Freshness,
    pub unconsumed: Option<usize>,
    pub produced_at: Option<Timestamp>,
    /// Why its supply is unknown.
    pub why: Option<String>,
}

crate::words! {
    pub enum Freshness {
        Fresh = "fresh",
        Stale = "stale",
        Unknown = "unknown",
        Standing = "standing",
    }
}

impl<'a> Board<'a> {
    pub fn verdict(&'a self) -> Verdict {
        let snapshot = self.snapshot;
        if snapshot.fleet.running.iter().any(|lease| lease.work.kind == Kind::Task) {
            return Verdict::Flowing;
        }
        let mut able = self.seats(None);
        able.retain(|seat| self.is_able(seat));
        let tasks = snapshot.candidates.iter().filter(|candidate| candidate.work.kind == Kind::Task);
        let mut ready = tasks.filter(|task| self.admit(task, &[]).is_ok()).peekable();
        if ready.peek().is_some() {
            let flows = ready.any(|task| able.iter().any(|seat| self.admit_agent(task, seat).is_ok()));
            return if flows { Verdict::Flowing } else { Verdict::CapacityBound };
        }
        let supplies = || snapshot.lanes.values();
        if supplies().any(|supply| matches!(supply, LaneSupply::Listed { unconsumed: 1.., .. })) {
            Verdict::QueueEmpty
        } else if supplies().any(|supply| matches!(supply, LaneSupply::Unknown { .. }))
            || !snapshot.unreadable.is_empty()
            || snapshot.gates.values().any(Result::is_err)
        {
            Verdict::Unknown
        } else {
            Verdict::GenerationBound
        }
    }

    /// How long a stalled agent has been silent. With its history unreadable, nobody knows that it is.
    pub(crate) fn silence(&self, seat: &Seat<'_>) -> Option<SignedDuration> {
        let known = !self.snapshot.fleet.unknown_history.contains_key(seat.name?);
        seat.health?.stalled(self.snapshot.now, seat.policy.liveness).filter(|_| known)
    }

    /// It will take work, now or once a slot is free.
    fn is_able(&self, seat: &Seat<'_>) -> bool {
        self.silence(seat).is_none() && seat.stop.as_ref().is_none_or(|stop| stop.cause == Cause::Busy)
    }

    /// Ranked by the open tasks that each would free.
    pub fn asks(&'a self) -> Vec<Ask> {
        let (candidates, seats) = (&self.snapshot.candidates, self.seats(None));
        let able: Vec<&Seat<'_>> = seats.iter().filter(|seat| self.is_able(seat)).collect();
        let ailing: Vec<(&Seat<'_>, Ask)> =
            seats.iter().filter_map(|seat| Some((seat, self.ask_for(seat)?))).collect();
        let mut asks: BTreeMap<String, (Ask, Vec<usize>)> = BTreeMap::new();
        let mut note = |ask: &Ask, held: Option<usize>| {
            let (ask, tasks) = asks.entry(ask.blocker.clone()).or_insert_with(|| (ask.clone(), Vec::new()));
            match held.map(|index| (index, &candidates[index].work)) {
                Some((index, work)) if work.kind == Kind::Task => tasks.push(index),
                Some((_, work)) if !ask.lanes.contains(&work.source) => ask.lanes.push(work.source.clone()),
                Some(_) | None => {}
            }
        };
        ailing.iter().for_each(|(_, ask)| note(ask, None));
        // Where any name can claim, names come and go: a rest is worth an ask, but silence is not.
        if self.policy.agents.is_empty() {
            let known = self.agents().into_iter().map(|name| self.seat(Some(name)));
            let resting =
                known.filter(|seat| seat.stop.as_ref().is_some_and(|stop| stop.cause == Cause::Resting));
            resting.filter_map(|seat| self.ask_for(&seat)).for_each(|ask| note(&ask, None));
        }
        for (index, candidate) in candidates.iter().enumerate() {
            let takes = |seat: &Seat<'a>| self.admit_agent(candidate, seat).is_ok();
            match self.admit(candidate, &seats) {
                Err(refusal) => {
                    self.ask_about(candidate, refusal).iter().for_each(|ask| note(ask, Some(index)))
                }
                Ok(_) if able.iter().any(|seat| takes(seat)) => {}
                Ok(_) => {
                    ailing.iter().filter(|(seat, _)| takes(seat)).for_each(|(_, ask)| note(ask, Some(index)))
                }
            }
        }
        let mut reach = Reach::new(candidates.len());
        let counted = asks.into_values().map(|(ask, tasks)| Ask {
            frees: reach.count(&tasks, |index| &candidates[index].dependents),
            ..ask
        });
        let mut asks: Vec<Ask> = counted.collect();
        asks.sort_by_key(|ask| std::cmp::Reverse((ask.frees, ask.lanes.len())));
        asks
    }

    fn ask_for(&self, seat: &Seat<'_>) -> Option<Ask> {
        let (name, health) = (seat.name?, seat.health?);
        let (since, action) = if let Some(silence) = self.silence(seat) {
            let how = if seat.policy.run_by_weir {
                format!("`weir run --agent {name}`")
            } else {
                "its loop".to_owned()
            };
            (health.seen_at, format!("Restart {how}: {name} has been silent for {}.", short(silence)))
        } else {
            let rest =
                health.rest.as_ref().filter(|rest| health.is_blamed() || self.snapshot.now < rest.until)?;
            (Some(rest.since), format!("Mend {name}, then run `weir retry --agent {name}`: {}", rest.why))
        };
        Some(Ask::new(format!("agent:{name}"), since, action))
    }

    fn ask_about(&self, candidate: &Candidate, refusal: Refusal<'_>) -> Option<Ask> {
        let key = &candidate.key;
        Some(match refusal {
            Refusal::GateClosed { gate, value, below } => {
                Ask::new(format!("gate:{gate}"), None, format!("Bring {gate} from {value} to under {below}."))
            }
            Refusal::GateUnknown { gate, why } => {
                Ask::new(format!("gate:{gate}"), None, format!("Make gate {gate} readable: {why}"))
            }
            Refusal::Lacks { capability } => {
                let action = format!("Give an agent `capabilities = [{capability:?}]` in weir.toml.");
                Ask::new(format!("needs:{capability}"), None, action)
            }
            Refusal::InReview(_) | Refusal::ReviewFull { .. } => {
                let oldest = self.snapshot.fleet.review.iter().min_by_key(|delivery| delivery.since)?;
                let action = match self.snapshot.fleet.review.len() {
                    1 => format!("Review {}: see `weir review`.", oldest.branch.name),
                    count => format!("Review the {count} delivered branches: see `weir review`."),
                };
                Ask::new("review".to_owned(), Some(oldest.since), action)
            }
            Refusal::Held(Hold::Waiting(what)) => {
                let action =
                    format!("Settle “{what}”, then reopen what waits for it in its tracker, such as {key}.");
                Ask::new(format!("waiting:{what}"), None, action)
            }
            Refusal::Parked(parking) => {
                let retry = format!("weir retry {}", shell_word(key.as_str()));
                let action = match parking {
                    Parking::Question(question) => {
                        format!("Answer in the text of {key}, or run `{retry}`: {question}")
                    }
                    Parking::Misses(_) | Parking::Sessions(_) => {
                        format!("Clarify {key}, or run `{retry}`: {parking}.")
                    }
                };
                Ask::new(format!("parked:{key}"), candidate.memory.as_ref()?.attempts.last_ended, action)
            }
            _ => return None,
        })
    }

    /// The categories that have a target share and nothing but work that its tracker or supply holds back.
    pub fn unsupplied(&self) -> Vec<&'a str> {
        let targets = self.policy.categories.iter().filter(|(_, target)| target.is_some());
        let open = || self.snapshot.candidates.iter().filter(|candidate| candidate.hold.is_none());
        targets
            .map(|(name, _)| name.as_str())
            .filter(|name| !open().any(|open| open.work.category == *name))
            .collect()
    }

    pub fn lanes(&self) -> Vec<LaneState> {
        let state = |lane: &String| {
            let (state, unconsumed, produced_at, why) = match self.snapshot.lanes.get(lane) {
                None => (Freshness::Standing, None, None, None),
                Some(LaneSupply::Unknown { why }) => (Freshness::Unknown, None, None, Some(why.clone())),
                Some(&LaneSupply::Listed { produced_at, fresh_until, unconsumed, .. }) => {
                    let state =
                        if self.snapshot.now < fresh_until { Freshness::Fresh } else { Freshness::Stale };
                    (state, Some(unconsumed), Some(produced_at), None)
                }
            };
            LaneState { lane: lane.clone(), state, unconsumed, produced_at, why }
        };
        self.policy.lanes.keys().map(state).collect()
    }
}

impl crate::Snapshot {
    /// How many open tasks are this one or wait on it.
    pub fn frees(&self, work: &crate::WorkId) -> usize {
        let own =
            self.candidates.iter().position(|found| found.key == *work && found.work.kind == Kind::Task);
        Reach::new(self.candidates.len()).count(own.as_slice(), |index| &self.candidates[index].dependents)
    }
}

impl Ask {
    fn new(blocker: String, since: Option<Timestamp>, action: String) -> Self {
        Self { blocker, frees: 0, lanes: Vec::new(), since, action }
    }
}

/// `text` as one word of a command that a person will paste into a shell.
pub fn shell_word(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/@+,=".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
