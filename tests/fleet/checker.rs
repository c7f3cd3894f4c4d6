//! Judges a fleet's run by its export and by what its agents wrote down. It uses none of weir's code.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

const DAY_MILLISECONDS: i64 = 86_400_000;

/// What the fleet was told.
pub struct Orders {
    /// Each task, with its `touches:` key if it has one.
    pub tasks: BTreeMap<String, Option<usize>>,
    pub slots: BTreeMap<String, usize>,
    /// The agents that have a pool to themselves, with its cap.
    pub sessions_per_day: BTreeMap<String, usize>,
}

/// One line for each promise that was broken. `trace` has lines of `SESSION WORK MILLISECONDS alive|done`.
pub fn violations(orders: &Orders, export: &str, trace: &str) -> Vec<String> {
    let mut checker = Checker { orders, seen: Seen::default(), found: Vec::new() };
    crate::hosts::events(export).iter().for_each(|event| checker.follow(event));
    checker.conclude();
    checker.compare_with(trace);
    checker.found
}

struct Checker<'a> {
    orders: &'a Orders,
    seen: Seen,
    found: Vec<String>,
}

#[derive(Default)]
struct Seen {
    /// Each session's agent and work.
    sessions: BTreeMap<u64, (String, String)>,
    live: BTreeSet<u64>,
    latest_on: BTreeMap<String, u64>,
    accepted: BTreeMap<String, u64>,
    started_on_day: BTreeMap<(String, i64), usize>,
    /// Each with its agent, its work and its deadline.
    open_offers: BTreeMap<u64, (String, String, i64)>,
}

impl Checker<'_> {
    fn require(&mut self, holds: bool, otherwise: String) {
        self.found.extend((!holds).then_some(otherwise));
    }

    fn follow(&mut self, event: &Value) {
        let text = |field: &str| event[field].as_str().unwrap_or_default().to_owned();
        let number = |field: &str| event[field].as_u64().unwrap_or_default();
        let (at, session, offer) = (number("at") as i64, number("session"), number("offer"));
        let (agent, work) = (text("agent"), text("work"));
        match text("event").as_str() {
            "claimed" => {
                let today =
                    self.seen.started_on_day.entry((agent.clone(), at / DAY_MILLISECONDS)).or_default();
                *today += 1;
                let is_within = self.orders.sessions_per_day.get(&agent).is_none_or(|cap| *today <= *cap);
                self.require(
                    is_within,
                    format!("cap exceeded: session {session} is past the pool of {agent}"),
                );
                self.seen.latest_on.insert(work.clone(), session);
                self.seen.sessions.insert(session, (agent, work));
                self.go_live(session);
            }
            "revived" => self.go_live(session),
            "ended" => {
                self.seen.live.remove(&session);
                let holds_it = self.seen.latest_on.get(&work) == Some(&session);
                self.require(
                    holds_it,
                    format!("stale write: session {session} ended {work} after it was leased again"),
                );
            }
            "accepted" => {
                let earlier = self.seen.accepted.insert(work.clone(), session);
                self.require(
                    earlier.is_none(),
                    format!("accepted twice: {work}, from {earlier:?} and {session}"),
                );
            }
            "offered" => {
                let deadline = text("lapses_at").parse::<Timestamp>().unwrap().as_millisecond();
                self.seen.open_offers.insert(offer, (agent, work, deadline));
            }
            "offer-accepted" => {
                let is_right = self.seen.open_offers.remove(&offer).is_some_and(|(agent, work, deadline)| {
                    at < deadline && self.seen.sessions.get(&session) == Some(&(agent, work))
                });
                self.require(is_right, format!("offer {offer} was accepted late, twice or by another"));
            }
            "offer-lapsed" => {
                let is_right =
                    self.seen.open_offers.remove(&offer).is_some_and(|(.., deadline)| deadline <= at);
                self.require(is_right, format!("offer {offer} lapsed early or twice"));
            }
            _ => {}
        }
    }

    fn go_live(&mut self, session: u64) {
        let (agent, work) = self.seen.sessions[&session].clone();
        let others: Vec<(String, String)> =
            self.seen.live.iter().map(|it| self.seen.sessions[it].clone()).collect();
        let key = |work: &str| self.orders.tasks.get(work).copied().flatten();
        let shares_key = key(&work).is_some() && others.iter().any(|(_, other)| key(other) == key(&work));
        let busy = others.iter().filter(|(other, _)| *other == agent).count();
        let is_reserved =
            self.seen.open_offers.values().any(|(to, offered, _)| *offered == work && *to != agent);
        self.require(others.iter().all(|(_, other)| *other != work), format!("two live leases on {work}"));
        self.require(!shares_key, format!("cap exceeded: session {session} shares a `touches:` key"));
        self.require(
            busy < self.orders.slots[&agent],
            format!("cap exceeded: session {session} has no slot"),
        );
        self.require(!is_reserved, format!("session {session} took {work}, which was offered to another"));
        self.require(
            !self.seen.accepted.contains_key(&work),
            format!("{work} was leased after it was accepted"),
        );
        self.seen.live.insert(session);
    }

    fn conclude(&mut self) {
        let lost = self.orders.tasks.keys().filter(|task| !self.seen.accepted.contains_key(*task));
        self.found.extend(lost.map(|task| format!("lost: {task} was never accepted")));
        self.found
            .extend(self.seen.open_offers.keys().map(|offer| format!("offer {offer} was never settled")));
    }

    fn compare_with(&mut self, trace: &str) {
        let mut lives: BTreeMap<&str, BTreeMap<u64, (i64, i64)>> = BTreeMap::new();
        let mut done = BTreeSet::new();
        for line in trace.lines() {
            // An agent that is stopped between its steps writes no time.
            let [session, work, time, word] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                continue;
            };
            let (session, time): (u64, i64) = (session.parse().unwrap(), time.parse().unwrap());
            let is_leased = self.seen.sessions.get(&session).is_some_and(|(_, leased)| leased == work);
            self.require(
                is_leased,
                format!("an agent ran {work} as session {session}, which the ledger lacks"),
            );
            lives.entry(work).or_default().entry(session).or_insert((time, time)).1 = time;
            done.extend((word == "done").then_some(session));
        }
        for (work, lives) in lives {
            let in_turn =
                lives.values().zip(lives.values().skip(1)).all(|(earlier, later)| earlier.1 <= later.0);
            self.require(in_turn, format!("two agents at once on {work}: {lives:?}"));
        }
        let unearned = self.seen.accepted.iter().filter(|(_, session)| !done.contains(session));
        self.found.extend(
            unearned.map(|(work, session)| format!("{work} was accepted, but {session} never did it")),
        );
    }
}
