//! The one admission rule: what holds work back from everyone, what from one agent, and what stops an agent.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::Timestamp;

use crate::quota::LOWEST_FLOOR;
use crate::refusal::Refusal;
use crate::rule::Scope;
use crate::time::after;
use crate::{
    AgentPolicy, Allowance, Candidate, Cause, Effect, Health, Hold, Hours, Kind, Lease, Offer, Policy,
    Quality, Review, Snapshot, Work, WorkId,
};

/// A snapshot and a policy, with the indexes that admission and scoring need built once.
pub struct Board<'a> {
    pub snapshot: &'a Snapshot,
    pub policy: &'a Policy,
    pub pools: BTreeMap<&'a str, Allowance>,
    /// This hour's draw for each lane category that has enough grades.
    pub(crate) draws: BTreeMap<&'a str, f64>,
    pub(crate) scope: Option<Scope>,
    leases: HashMap<WorkId, &'a Lease>,
    offers: HashMap<WorkId, &'a Offer>,
    touched: HashMap<&'a str, &'a Work>,
    /// All that waits for review or soon will, and the part of it that came from lanes.
    pile: usize,
    lane_pile: usize,
}

/// An agent as admission sees it. With no name it stands for any agent of a fleet that lists none.
#[derive(Debug, Clone)]
pub(crate) struct Seat<'a> {
    pub name: Option<&'a str>,
    pub policy: &'a AgentPolicy,
    pub health: Option<&'a Health>,
    pub stop: Option<Stop>,
}

/// Why an agent can start nothing at all.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Stop {
    pub cause: Cause,
    pub why: String,
    pub until: Option<Timestamp>,
}

impl<'a> Board<'a> {
    pub fn new(snapshot: &'a Snapshot, policy: &'a Policy) -> Self {
        let (fleet, now) = (&snapshot.fleet, snapshot.now);
        let allowances = fleet
            .pools
            .iter()
            .map(|(name, pool)| (name.as_str(), pool.allowance(policy.pool(name), now, snapshot.tomorrow)));
        let draws = policy.lanes.values().filter_map(|lane| {
            let quality = fleet.quality.get(&lane.category).filter(|quality| quality.is_known())?;
            Some((lane.category.as_str(), quality.draw(snapshot.seed, &lane.category, now)))
        });
        // Work that weir is about to merge keeps its keys, or the next task would start from a base without it.
        let landing = fleet
            .review
            .iter()
            .filter(|delivery| policy.review == Review::WhenHeld && delivery.held.is_none());
        let under_way = (fleet.running.iter().map(|lease| (&lease.touches, &lease.work)))
            .chain(landing.map(|delivery| (&delivery.touches, &delivery.work)));
        let coming = fleet.running.iter().filter(|lease| lease.for_review).map(|lease| &lease.work);
        let pile = fleet.review.iter().map(|delivery| &delivery.work).chain(coming);
        Self {
            snapshot,
            policy,
            pools: allowances.collect(),
            draws: draws.collect(),
            scope: (!policy.rules.is_empty()).then(|| Scope::new(snapshot)),
            leases: fleet.running.iter().map(|lease| (lease.work.key(), lease)).collect(),
            offers: fleet.offers.iter().map(|offer| (offer.work.key(), offer)).collect(),
            touched: under_way
                .flat_map(|(keys, work)| keys.iter().map(move |key| (key.as_str(), work)))
                .collect(),
            lane_pile: pile.clone().filter(|work| work.kind != Kind::Task).count(),
            pile: pile.count(),
        }
    }

    /// The named agent, or else every agent.
    pub(crate) fn seats(&self, agent: Option<&'a str>) -> Vec<Seat<'a>> {
        if agent.is_some() || self.policy.agents.is_empty() {
            return vec![self.seat(agent)];
        }
        self.policy.agents.keys().map(|name| self.seat(Some(name))).collect()
    }

    pub(crate) fn seat(&self, name: Option<&'a str>) -> Seat<'a> {
        let policy = self.policy.agent(name.unwrap_or_default());
        let health = name.and_then(|name| self.snapshot.fleet.agents.get(name));
        let quota = || {
            let (pool, allowance) = self.pool_of(policy)?;
            let closed = allowance.closed.as_ref()?;
            Some(Stop {
                cause: Cause::Quota,
                why: format!("pool {pool} is closed: {}", closed.why),
                until: closed.until,
            })
        };
        let resting = || {
            let rest = health?.resting(self.snapshot.now)?;
            Some(Stop {
                cause: Cause::Resting,
                why: format!("it is resting: {}", rest.why),
                until: Some(rest.until),
            })
        };
        let busy = || {
            let own = self.snapshot.fleet.running.iter().filter(|lease| Some(lease.agent.as_str()) == name);
            let until = own.clone().map(|lease| lease.expires_at).min();
            let why = match policy.slots {
                1 => "its one slot is taken".to_owned(),
                slots => format!("all of its {slots} slots are taken"),
            };
            (own.count() >= policy.slots).then_some(Stop { cause: Cause::Busy, why, until })
        };
        let paused = || {
            let paused = &self.snapshot.fleet.paused;
            let why = match name.filter(|name| paused.agents.contains(*name)) {
                _ if paused.fleet => "the fleet is paused, until `weir resume`".to_owned(),
                agent => format!("it is paused, until `weir resume {}`", agent?),
            };
            Some(Stop { cause: Cause::Paused, why, until: None })
        };
        let off_hours = || {
            let until = Hours::closed_until(&policy.hours, &self.snapshot.local_time())?;
            Some(Stop {
                cause: Cause::OffHours,
                why: "it is outside its hours".to_owned(),
                until: Some(until),
            })
        };
        let stop = paused().or_else(quota).or_else(off_hours).or_else(resting).or_else(busy);
        Seat { name, policy, health, stop }
    }

    pub(crate) fn pool_of(&self, agent: &'a AgentPolicy) -> Option<(&'a str, &Allowance)> {
        let name = agent.pool.as_deref()?;
        Some((name, self.pools.get(name)?))
    }

    pub fn offer(&self, candidate: &Candidate) -> Option<&'a Offer> {
        self.offers.get(&candidate.key).copied()
    }

    /// The first of `seats` that may take the work, or why the first may not. With no seats, only
    /// what would hold it back from anyone is asked.
    pub(crate) fn admit<'s>(
        &'s self,
        candidate: &'a Candidate,
        seats: &'s [Seat<'a>],
    ) -> Result<Option<&'s Seat<'a>>, Refusal<'s>> {
        self.admit_work(candidate)?;
        if seats.is_empty() {
            return self.pass_rules(candidate, None).map(|()| None);
        }
        let mut refusals = Vec::new();
        for seat in seats {
            match self.admit_agent(candidate, seat) {
                Ok(()) => return Ok(Some(seat)),
                Err(refusal) => refusals.push(refusal),
            }
        }
        // An agent that the work is not meant for has the least to say about it.
        let unfit = |refusal: &Refusal<'_>| {
            matches!(refusal, Refusal::Assigned { .. } | Refusal::Offered(_) | Refusal::Lacks { .. })
        };
        Err(refusals.into_iter().min_by_key(unfit).expect("there is a seat, and it refused"))
    }

    pub(crate) fn admit_work(&self, candidate: &'a Candidate) -> Result<(), Refusal<'a>> {
        let (now, memory) = (self.snapshot.now, candidate.memory.as_deref());
        let held = candidate.hold.as_ref().map(Refusal::Held);
        if matches!(candidate.hold, Some(Hold::Finished | Hold::Consumed)) {
            refuse(held)?;
        }
        refuse(self.leases.get(&candidate.key).map(|lease| Refusal::Leased(lease)))?;
        refuse(memory.and_then(|memory| memory.delivery()).map(Refusal::InReview))?;
        refuse(held)?;
        if let Some(memory) = memory {
            refuse(memory.parking(self.policy.max_sessions_per_task).map(Refusal::Parked))?;
            let until = memory.attempts.cool_until().filter(|until| now < *until);
            refuse(until.map(|until| Refusal::CoolingDown { until }))?;
        }
        if candidate.work.kind != Kind::Task {
            self.admit_lane(candidate)?;
        }
        if !self.policy.gates.is_empty() {
            candidate.labelled("gate").try_for_each(|gate| self.pass_gate(gate))?;
        }
        if !self.touched.is_empty() {
            for key in candidate.labelled("touches") {
                refuse(
                    self.touched.get(key.to_lowercase().as_str()).map(|with| Refusal::Conflict { key, with }),
                )?;
            }
        }
        let elsewhere = memory.and_then(|memory| memory.only_in.as_deref());
        refuse(
            elsewhere
                .filter(|other| *other != self.snapshot.checkout)
                .map(|checkout| Refusal::Elsewhere { checkout }),
        )
    }

    fn admit_lane(&self, candidate: &'a Candidate) -> Result<(), Refusal<'a>> {
        let Some(lane) = self.policy.lanes.get(&candidate.work.source) else { return Ok(()) };
        let today = self.snapshot.fleet.sessions_today.get(&candidate.work.source).copied().unwrap_or(0);
        let reached = lane.max_per_day.filter(|cap| today >= *cap);
        refuse(reached.map(|cap| Refusal::Capped { cap, until: self.snapshot.tomorrow }))?;
        let rest =
            candidate.memory.as_ref().filter(|memory| !memory.skips_rest()).and_then(|memory| memory.rest);
        let until = rest.map(|rest| after(rest.from, lane.rest.unwrap_or(rest.interval)));
        refuse(until.filter(|until| self.snapshot.now < *until).map(|until| Refusal::Resting { until }))
    }

    fn pass_gate(&self, label: &'a str) -> Result<(), Refusal<'a>> {
        let Some((gate, below)) = self.policy.gate_named(label) else {
            return Err(Refusal::GateUnknown { gate: label, why: "weir.toml has no such gate" });
        };
        match self.snapshot.gates.get(gate) {
            Some(Ok(value)) if *value < below => Ok(()),
            Some(Ok(value)) => Err(Refusal::GateClosed { gate, value: *value, below }),
            Some(Err(why)) => Err(Refusal::GateUnknown { gate, why }),
            None => Err(Refusal::GateUnknown { gate, why: "it was not read" }),
        }
    }

    pub(crate) fn admit_agent<'s>(
        &'s self,
        candidate: &'a Candidate,
        seat: &Seat<'a>,
    ) -> Result<(), Refusal<'s>> {
        let is_seat = |agent: &String| Some(agent.as_str()) == seat.name;
        match self.offer(candidate) {
            Some(offer) if !is_seat(&offer.agent) => return Err(Refusal::Offered(offer)),
            None if !candidate.assignees.is_empty() && !candidate.assignees.iter().any(is_seat) => {
                return Err(Refusal::Assigned { to: &candidate.assignees });
            }
            Some(_) | None => {}
        }
        let lacking = candidate.labelled("needs").find(|capability| !seat.policy.can(capability));
        refuse(lacking.map(|capability| Refusal::Lacks { capability }))?;
        self.pass_rules(candidate, seat.name)?;
        if self.leaves_a_branch(candidate, seat.policy) {
            self.has_review_room(candidate.work.kind)?;
        }
        let pool = self.pool_of(seat.policy);
        if candidate.work.kind == Kind::Task {
            // What is assigned, started or on offer has been promised its quota.
            let closed = pool.and_then(|(pool, allowance)| {
                Some(Refusal::NoRoom {
                    pool,
                    closed: allowance.closed_to_tasks.get(&candidate.work.priority)?,
                })
            });
            return refuse(closed.filter(|_| candidate.work.tier == 2 && self.offer(candidate).is_none()));
        }
        if let Some((pool, allowance)) = pool {
            refuse(allowance.closed_to_lanes.as_ref().map(|closed| Refusal::NoSurplus { pool, closed }))?;
        }
        let floor = pool.map_or(LOWEST_FLOOR, |(_, allowance)| allowance.floor);
        let poor = self
            .draws
            .get(candidate.work.category.as_str())
            .filter(|draw| self.policy.quality_floor && **draw < floor);
        refuse(poor.map(|&draw| Refusal::NotWorthIt {
            draw,
            floor,
            until: Quality::next_draw(self.snapshot.now),
        }))
    }

    fn leaves_a_branch(&self, candidate: &Candidate, agent: &AgentPolicy) -> bool {
        self.policy.review != Review::Never
            && agent.run_by_weir
            && candidate.work.kind != Kind::Refresh
            && !candidate.no_diff()
    }

    /// Whether what `agent` delivers for this work will wait for a person.
    pub fn is_for_review(&self, candidate: &Candidate, agent: &str) -> bool {
        self.policy.review == Review::Always && self.leaves_a_branch(candidate, self.policy.agent(agent))
    }

    fn has_review_room(&self, kind: Kind) -> Result<(), Refusal<'a>> {
        let limit = self.policy.max_unreviewed;
        refuse((self.pile >= limit).then_some(Refusal::ReviewFull { waiting: self.pile, limit }))?;
        let half = (limit / 2).max(1);
        let full = kind != Kind::Task && self.lane_pile >= half;
        refuse(full.then_some(Refusal::ReviewFull { waiting: self.lane_pile, limit: half }))
    }

    /// A refusing rule that cannot be worked out refuses, as an unreadable gate does.
    fn pass_rules(&self, candidate: &Candidate, agent: Option<&str>) -> Result<(), Refusal<'a>> {
        let mut refusing = self.policy.rules.iter().filter(|rule| rule.effect == Effect::Refuse).peekable();
        let Some(scope) = self.scope.as_ref().filter(|_| refusing.peek().is_some()) else { return Ok(()) };
        let scope = scope.of(candidate, agent);
        refusing.try_for_each(|rule| match rule.matches(&scope) {
            Ok(false) => Ok(()),
            matched => Err(Refusal::Rule { rule, failed: matched.is_err() }),
        })
    }
}

fn refuse(refusal: Option<Refusal<'_>>) -> Result<(), Refusal<'_>> {
    refusal.map_or(Ok(()), Err)
}
