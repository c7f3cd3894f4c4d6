//! The decision: what an agent does next, or why it idles and until when.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::admission::{Seat, Stop};
use crate::ranking::Ranking;
use crate::{Board, Kind, LaneSupply, Policy, Reason, Snapshot, Term, Verdict, Work, WorkId};

const ALTERNATIVES: usize = 10;

/// Who asks, and for what.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// `None` is whichever agent could take the work.
    pub agent: Option<String>,
    /// This work or none. A supply lane's name stands for its items.
    pub only: Option<WorkId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    #[serde(flatten)]
    pub action: Action,
    pub agent: Option<String>,
    pub refused: BTreeMap<Reason, usize>,
    pub supply: Verdict,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Action {
    Work {
        #[serde(flatten)]
        chosen: Scored,
        alternatives: Vec<Scored>,
    },
    Idle {
        cause: Cause,
        why: String,
        retry_at: Option<Timestamp>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scored {
    pub work: Work,
    pub score: f64,
    pub terms: Vec<Term>,
}

crate::words! {
    pub enum Cause {
        Quota = "quota",
        Resting = "resting",
        Busy = "busy",
        ReviewFull = "review-full",
        NoWork = "no-work",
        Paused = "paused",
        OffHours = "off-hours",
    }
}

/// Why one piece of work is or is not next.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub scored: Scored,
    pub admitted: bool,
    pub reason: Option<Reason>,
    pub why: String,
    /// When the refusal may end by itself.
    pub until: Option<Timestamp>,
}

pub fn decide(snapshot: &Snapshot, policy: &Policy, question: &Question) -> Decision {
    Board::new(snapshot, policy).decide(question)
}

impl Decision {
    pub fn chosen(&self) -> Option<&Scored> {
        match &self.action {
            Action::Work { chosen, .. } => Some(chosen),
            Action::Idle { .. } => None,
        }
    }
}

impl<'a> Board<'a> {
    pub fn decide(&'a self, question: &'a Question) -> Decision {
        let (seats, stop) = self.free_seats(question.agent.as_deref());
        let mut ranking = Ranking::new(self, &seats);
        let refused = ranking.refusal_counts();
        if let Some(only) = &question.only {
            let selects = self.snapshot.selects(only);
            ranking.admitted.retain(|ranked| selects(ranked.candidate));
            ranking.refused.retain(|(candidate, _)| selects(candidate));
        }
        let best = ranking.sort(1 + ALTERNATIVES).to_vec();
        let mut scored = best.iter().map(|ranked| ranking.scored(ranked.candidate, ranked.agent));
        let (action, agent) = match (stop, scored.next()) {
            (None, Some(chosen)) => (Action::Work { chosen, alternatives: scored.collect() }, best[0].agent),
            (stop, _) => {
                let Stop { cause, why, until } =
                    stop.unwrap_or_else(|| self.lack_of_work(&ranking, question));
                (Action::Idle { cause, why, retry_at: until }, question.agent.as_deref())
            }
        };
        Decision { action, agent: agent.map(str::to_owned), refused, supply: self.verdict() }
    }

    /// The agents that could start something, the live ones first. If none could: all of them, and what
    /// stops the one that will be free soonest.
    pub(crate) fn free_seats(&self, agent: Option<&'a str>) -> (Vec<Seat<'a>>, Option<Stop>) {
        let mut seats = self.seats(agent);
        if seats.iter().any(|seat| seat.stop.is_none()) {
            seats.retain(|seat| seat.stop.is_none());
            seats.sort_by_key(|seat| self.silence(seat).is_some());
            return (seats, None);
        }
        let named = |seat: &Seat<'_>| {
            let stop = seat.stop.clone()?;
            let name = seat.name.filter(|_| agent.is_none());
            Some(Stop {
                why: name.map_or_else(|| stop.why.clone(), |name| format!("{name}: {}", stop.why)),
                ..stop
            })
        };
        let soonest = seats.iter().filter_map(named).min_by_key(|stop| stop.until.unwrap_or(Timestamp::MAX));
        (seats, soonest)
    }

    fn lack_of_work(&self, ranking: &Ranking<'_>, question: &Question) -> Stop {
        let now = self.snapshot.now;
        let goes_stale = self.snapshot.lanes.iter().filter_map(|(name, supply)| match supply {
            LaneSupply::Listed { fresh_until, .. } if self.policy.lanes.get(name)?.refreshes => {
                Some(*fresh_until)
            }
            LaneSupply::Listed { .. } | LaneSupply::Unknown { .. } => None,
        });
        let ends = ranking.refused.iter().filter_map(|(_, refusal)| refusal.until());
        let until = ends.chain(goes_stale).filter(|until| now < *until).min();
        let full = ranking.refused.iter().find(|(_, refusal)| refusal.reason() == Reason::ReviewFull);
        let why = match (full, &question.only, ranking.refused.first()) {
            (Some((_, refusal)), ..) => refusal.to_string(),
            (None, Some(only), Some((_, refusal))) => format!("{only} is not admitted: {refusal}"),
            (None, ..) => self.census(ranking),
        };
        Stop { cause: if full.is_some() { Cause::ReviewFull } else { Cause::NoWork }, why, until }
    }

    /// "14 held back: 9 dependency, 3 leased, 2 parked".
    fn census(&self, ranking: &Ranking<'_>) -> String {
        let mut counts: Vec<(Reason, usize)> = ranking.refusal_counts().into_iter().collect();
        counts.retain(|(reason, _)| !matches!(reason, Reason::Finished | Reason::Consumed));
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let parts: Vec<String> = counts.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
        let held = match counts.iter().map(|(_, count)| count).sum::<usize>() {
            0 if self.snapshot.unreadable.is_empty() => "there is no open work".to_owned(),
            0 => "no open work is known".to_owned(),
            total => format!("{total} held back: {}", parts.join(", ")),
        };
        self.snapshot
            .unreadable
            .keys()
            .fold(held, |text, source| format!("{text}; source {source} cannot be read"))
    }

    /// The tasks that nothing holds back, best first, whichever agent would take them.
    pub fn ready(&'a self) -> Vec<(&'a Work, f64)> {
        let mut ranking = Ranking::new(self, &[]);
        ranking.admitted.retain(|ranked| ranked.candidate.work.kind == Kind::Task);
        ranking.sort(usize::MAX).iter().map(|ranked| (&ranked.candidate.work, ranked.score)).collect()
    }

    /// `None` if the snapshot has no such work.
    pub fn explain(&'a self, work: &WorkId, agent: Option<&'a str>) -> Option<Explanation> {
        let (_, stop) = self.free_seats(agent);
        let seats = self.seats(agent);
        let mut ranking = Ranking::new(self, &seats);
        let selects = self.snapshot.selects(work);
        let order = ranking.sort(usize::MAX).to_vec();
        let Some(place) = order.iter().position(|ranked| selects(ranked.candidate)) else {
            let (candidate, refusal) = ranking.refused.iter().find(|(candidate, _)| selects(candidate))?;
            let (reason, why, until) = (Some(refusal.reason()), refusal.to_string(), refusal.until());
            return Some(Explanation {
                scored: ranking.scored(candidate, agent),
                admitted: false,
                reason,
                why,
                until,
            });
        };
        let (own, first) = (order[place], order[0]);
        let (ours, theirs) = (&own.candidate.work, &first.candidate.work);
        let lead = if first.offered && !own.offered {
            "is on offer".to_owned()
        } else if ours.tier != theirs.tier {
            format!("is in tier {}, not {}", theirs.tier, ours.tier)
        } else if ours.priority != theirs.priority {
            format!("has {} priority, not {}", theirs.priority, ours.priority)
        } else if own.score != first.score {
            format!("scores {:.2} against {:.2}", first.score, own.score)
        } else {
            "scores the same, and is older or first by name".to_owned()
        };
        let mut why = match place {
            0 => "it is next".to_owned(),
            _ => format!("it is number {} in line; the first, {}, {lead}", place + 1, first.candidate.key),
        };
        why.extend(stop.as_ref().map(|stop| format!("; but nothing can start now: {}", stop.why)));
        let until = stop.and_then(|stop| stop.until);
        Some(Explanation {
            scored: ranking.scored(own.candidate, own.agent),
            admitted: true,
            reason: None,
            why,
            until,
        })
    }

    /// All parked work.
    pub fn parked(&self) -> Vec<&'a WorkId> {
        let max = self.policy.max_sessions_per_task;
        let parked = |memory: &crate::Memory| memory.delivery().is_none() && memory.parking(max).is_some();
        let candidates = self.snapshot.candidates.iter();
        candidates
            .filter(|candidate| candidate.memory.as_deref().is_some_and(parked))
            .map(|found| &found.key)
            .collect()
    }
}
