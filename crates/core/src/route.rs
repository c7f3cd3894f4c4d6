//! Which agent should take the next task. Health is a gate: no score outvotes it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::admission::Seat;
use crate::ranking::Ranking;
use crate::{Action, Board, Candidate, Cause, Decision, Kind, Question, Term};

const SESSIONS_TO_JUDGE: u32 = 10;
const PRODUCTIVITY_FLOOR: f64 = 0.5;
/// What a figure that nobody knows counts for: neither the best nor the worst.
const UNKNOWN: f64 = 0.5;

/// An agent's latest sessions, without `unavailable` ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Track {
    pub last_session: Option<Timestamp>,
    pub last_24_hours: u32,
    /// How many of its last [`Track::SESSIONS`] have a known outcome, and how many of those delivered.
    pub judged: u32,
    pub delivered: u32,
}

impl Track {
    pub const SESSIONS: usize = 100;
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub generated_at: Timestamp,
    pub target: Option<String>,
    pub why: String,
    /// Healthy ones first, then by score.
    pub agents: Vec<Routed>,
}

/// A gated agent keeps all its figures.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Routed {
    pub agent: String,
    pub healthy: bool,
    pub why: String,
    pub last_session: Option<Timestamp>,
    pub productivity: Option<f64>,
    pub pace_gap: Option<f64>,
    pub quota_left: Option<f64>,
    pub score: f64,
    pub terms: Vec<Term>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct AgentStatus {
    pub agent: String,
    pub state: AgentState,
    pub why: String,
    pub until: Option<Timestamp>,
    pub seen_at: Option<Timestamp>,
}

crate::words! {
    pub enum AgentState {
        Running = "running",
        Idle = "idle",
        Resting = "resting",
        Quota = "quota",
        Paused = "paused",
        OffHours = "off-hours",
        Stalled = "stalled",
        Unseen = "unseen",
    }
}

impl<'a> Board<'a> {
    /// The configured agents or, with none, those that have shown up.
    pub fn agents(&self) -> Vec<&'a str> {
        if self.policy.agents.is_empty() {
            return self.snapshot.fleet.agents.keys().map(String::as_str).collect();
        }
        self.policy.agents.keys().map(String::as_str).collect()
    }

    pub fn status_of(&self, agent: &'a str) -> AgentStatus {
        let seat = self.seat(Some(agent));
        let seen_at = seat.health.and_then(|health| health.seen_at);
        let running = self.snapshot.fleet.running.iter().filter(|lease| lease.agent == agent);
        let running: Vec<String> = running.map(|lease| lease.work.key().to_string()).collect();
        let (state, why, until) = match (&seat.stop, self.stall(&seat), seen_at) {
            _ if !running.is_empty() => (AgentState::Running, running.join(", "), None),
            (_, Some(why), _) => (AgentState::Stalled, why, None),
            (Some(stop), ..) => {
                let state = match stop.cause {
                    Cause::Quota => AgentState::Quota,
                    Cause::Resting => AgentState::Resting,
                    Cause::Paused => AgentState::Paused,
                    Cause::OffHours => AgentState::OffHours,
                    Cause::Busy | Cause::ReviewFull | Cause::NoWork => AgentState::Idle,
                };
                (state, stop.why.clone(), stop.until)
            }
            (None, None, None) => (AgentState::Unseen, "it has never asked for work".to_owned(), None),
            (None, None, Some(seen)) => {
                (AgentState::Idle, format!("seen {} ago", crate::time::short(self.snapshot.now - seen)), None)
            }
        };
        AgentStatus { agent: agent.to_owned(), state, why, until, seen_at }
    }

    fn stall(&self, seat: &Seat<'_>) -> Option<String> {
        let hours = |length: SignedDuration| match length.as_secs_f64() / 3600.0 {
            hours if hours >= 0.1 => format!("{hours:.1}h"),
            _ => crate::time::short(length),
        };
        let (silence, limit) = (hours(self.silence(seat)?), hours(seat.policy.liveness));
        Some(format!("stalled: silent for {silence}, and the limit is {limit}"))
    }

    pub fn route(&self, tracks: &BTreeMap<String, Track>) -> Route {
        let routed = |agent| self.routed(agent, tracks.get(agent).copied().unwrap_or_default());
        let mut agents: Vec<Routed> = self.agents().into_iter().map(routed).collect();
        agents.sort_by(|a, b| b.healthy.cmp(&a.healthy).then(b.score.total_cmp(&a.score)));
        let best = agents.first().filter(|best| best.healthy);
        let why = match (best, agents.iter().filter(|agent| agent.healthy).count()) {
            (None, _) => "no agent is healthy".to_owned(),
            (Some(best), 1) => format!("{} is the only healthy agent", best.agent),
            (Some(best), count) => {
                format!("{} scores best of {count} healthy agents, at {:.2}", best.agent, best.score)
            }
        };
        Route { generated_at: self.snapshot.now, target: best.map(|best| best.agent.clone()), why, agents }
    }

    fn routed(&self, agent: &'a str, track: Track) -> Routed {
        let seat = self.seat(Some(agent));
        let unknown = self.snapshot.fleet.unknown_history.contains_key(agent);
        let productivity = (track.judged > 0).then(|| f64::from(track.delivered) / f64::from(track.judged));
        let wanted = 24.0 * seat.policy.target_per_hour;
        let pace_gap = (!unknown).then(|| (1.0 - f64::from(track.last_24_hours) / wanted).max(0.0));
        let quota_left = self.pool_of(seat.policy).and_then(|(_, allowance)| allowance.left());
        let term = |name: &str, figure: Option<f64>, why: String| Term {
            name: name.to_owned(),
            points: figure.unwrap_or(UNKNOWN),
            why: if figure.is_some() { why } else { "unknown".to_owned() },
        };
        let terms = vec![
            term("quota_left", quota_left, "what its fullest window has left".to_owned()),
            term(
                "productivity",
                productivity,
                format!("{} of its last {} delivered", track.delivered, track.judged),
            ),
            term(
                "pace_gap",
                pace_gap,
                format!("{} sessions in 24 hours, of {wanted:.0}", track.last_24_hours),
            ),
        ];
        let unproductive =
            productivity.filter(|share| track.judged >= SESSIONS_TO_JUDGE && *share < PRODUCTIVITY_FLOOR);
        let gate = self.absence(&seat).or_else(|| {
            let stop =
                seat.stop.as_ref().filter(|stop| stop.cause != Cause::Busy).map(|stop| stop.why.clone());
            stop.or(unproductive
                .map(|share| format!("only {:.0}% of its sessions deliver, under 50%", share * 100.0)))
        });
        Routed {
            agent: agent.to_owned(),
            healthy: gate.is_none(),
            why: gate.unwrap_or_else(|| "alive, and within its quota".to_owned()),
            last_session: track.last_session,
            productivity,
            pace_gap,
            quota_left,
            score: terms.iter().map(|term| term.points).sum(),
            terms,
        }
    }

    /// Why there is no proof that the agent is alive.
    fn absence(&self, seat: &Seat<'_>) -> Option<String> {
        let (now, health) = (self.snapshot.now, seat.health.filter(|health| health.seen_at.is_some()));
        let Some(health) = health.filter(|health| health.stalled(now, seat.policy.liveness).is_none()) else {
            let unknown = self.snapshot.fleet.unknown_history.get(seat.name?);
            let unknown = unknown.map(|why| format!("its history cannot be read: {why}"));
            return unknown
                .or_else(|| self.stall(seat))
                .or_else(|| Some("it has never been seen".to_owned()));
        };
        (health.lapsed_at >= health.seen_at)
            .then(|| "it let an offer lapse, and has not been seen since".to_owned())
    }

    /// The best work that is not yet on offer, for the best healthy agent that may take it and has fewer
    /// open offers than slots.
    pub fn dispatch(&'a self, route: &'a Route, question: &'a Question) -> Decision {
        let wanted =
            route.agents.iter().filter(|routed| question.agent.as_ref().is_none_or(|to| *to == routed.agent));
        let (mut seats, mut gated) = (Vec::new(), Vec::new());
        for Routed { agent, healthy, why, .. } in wanted {
            let seat = self.seat(Some(agent));
            let open = self.snapshot.fleet.offers.iter().filter(|offer| offer.agent == *agent).count();
            match (healthy, open < seat.policy.slots) {
                (true, true) => seats.push(seat),
                (true, false) => gated.push(format!("{agent}: it has as many open offers as slots")),
                (false, _) => gated.push(format!("{agent}: {why}")),
            }
        }
        // An agent with a slot free starts at once, which beats any score.
        seats.sort_by_key(|seat| seat.stop.is_some());
        let mut ranking = Ranking::new(self, &seats);
        let refused = ranking.refusal_counts();
        let selects = question.only.as_ref().map(|only| self.snapshot.selects(only));
        let wanted = |candidate: &Candidate| {
            selects.as_ref().map_or(candidate.work.kind == Kind::Task, |selects| selects(candidate))
        };
        ranking.admitted.retain(|ranked| !seats.is_empty() && !ranked.offered && wanted(ranked.candidate));
        let best = ranking.sort(1).first().copied();
        let action = match best {
            Some(best) => {
                Action::Work { chosen: ranking.scored(best.candidate, best.agent), alternatives: Vec::new() }
            }
            None => {
                let refusal =
                    ranking.refused.iter().find(|(candidate, _)| selects.is_some() && wanted(candidate));
                let why = match refusal {
                    _ if seats.is_empty() && gated.is_empty() => "no agent has been seen".to_owned(),
                    _ if seats.is_empty() => format!("no agent can take an offer ({})", gated.join("; ")),
                    Some((candidate, refusal)) => format!("{} is not admitted: {refusal}", candidate.key),
                    None => "no task is ready that is not already on offer".to_owned(),
                };
                let retry_at = self.snapshot.fleet.offers.iter().map(|offer| offer.lapses_at).min();
                Action::Idle { cause: Cause::NoWork, why, retry_at }
            }
        };
        let agent = best.and_then(|best| best.agent).map(str::to_owned).or_else(|| question.agent.clone());
        Decision { action, agent, refused, supply: self.verdict() }
    }
}
