//! Did routing move anything? Joins decisions with the sessions that followed them.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{Sample, entry};
use crate::time::after;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RoutingReport {
    pub since: Timestamp,
    pub until: Timestamp,
    pub window_minutes: f64,
    pub decisions: usize,
    /// Each agent's sessions an hour over the whole period.
    pub baselines: BTreeMap<String, f64>,
    pub targets: BTreeMap<String, Target>,
    pub offers: Offers,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Target {
    pub n: usize,
    pub share: f64,
    pub sessions_per_window: f64,
    /// Against its baseline: −1 is −100%. `None` where it had no session at all.
    pub uplift: Option<f64>,
    /// The share of decisions that a session of the target followed.
    pub absorbed: f64,
    /// The other agents' sessions in the same windows.
    pub cross_talk: BTreeMap<String, f64>,
    pub evidence: Evidence,
    pub offers: Offers,
}

crate::words! {
    pub enum Evidence {
        Observational = "observational",
        /// Every decision for this target was an offer.
        Receipts = "receipts",
    }
}

impl Evidence {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Observational => {
                "These figures show what followed a recommendation, not what it caused: an agent is often \
                 recommended exactly when it is busy anyway. They can show that routing moved nothing. Only \
                 offers, with their receipts, or a randomised holdout can show that it moved something."
            }
            Self::Receipts => {
                "Each accepted offer is a session that routing started. The uplift is still only a comparison \
                 with the agent's usual rate, and does not show what it would have done otherwise."
            }
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Offers {
    pub made: usize,
    pub accepted: usize,
    pub lapsed: usize,
    /// The accepted share of those that are settled.
    pub absorption: Option<f64>,
    /// The median wait for an acceptance.
    pub seconds_to_accept: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Receipt {
    pub agent: String,
    pub made_at: Timestamp,
    pub state: OfferState,
    pub settled_at: Option<Timestamp>,
}

crate::words! {
    pub enum OfferState {
        Open = "open",
        Accepted = "accepted",
        Lapsed = "lapsed",
    }
}

/// When each agent's sessions started.
#[derive(Default)]
pub struct RoutingTally {
    starts: BTreeMap<String, Vec<Timestamp>>,
}

impl RoutingTally {
    /// `agents` are listed even if they had no session.
    pub fn new<'a>(agents: impl Iterator<Item = &'a str>) -> Self {
        Self { starts: agents.map(|agent| (agent.to_owned(), Vec::new())).collect() }
    }

    pub fn add(&mut self, sample: &Sample<'_>) {
        if sample.counts() {
            entry(&mut self.starts, sample.agent).push(sample.started_at);
        }
    }

    /// `routes` are recommendations, each a time and a target. An offer is a decision too, if `with_offers`.
    pub fn report(
        &self,
        routes: &[(Timestamp, Option<String>)],
        (receipts, with_offers): (&[Receipt], bool),
        (since, until): (Timestamp, Timestamp),
        window: SignedDuration,
    ) -> RoutingReport {
        let period = since..=until;
        let receipts: Vec<&Receipt> =
            receipts.iter().filter(|receipt| period.contains(&receipt.made_at)).collect();
        let routes =
            routes.iter().filter(|(at, _)| period.contains(at)).map(|(at, target)| (*at, target.as_deref()));
        let offered = receipts
            .iter()
            .filter(|_| with_offers)
            .map(|receipt| (receipt.made_at, Some(receipt.agent.as_str())));
        let decisions: Vec<(Timestamp, Option<&str>)> = routes.chain(offered).collect();

        let between = |starts: &[Timestamp], from, to| {
            starts.partition_point(|at| *at < to).saturating_sub(starts.partition_point(|at| *at < from))
        };
        let hours = |length: SignedDuration| length.as_secs_f64() / 3600.0;
        let baseline = |starts: &Vec<Timestamp>| match starts.iter().filter(|at| period.contains(*at)).count()
        {
            0 => 0.0,
            count => count as f64 / hours(until - since).max(hours(window)),
        };
        let baselines: BTreeMap<String, f64> =
            self.starts.iter().map(|(agent, starts)| (agent.clone(), baseline(starts))).collect();

        let mut times: BTreeMap<String, Vec<Timestamp>> = BTreeMap::new();
        for (at, target) in &decisions {
            target.iter().for_each(|target| entry(&mut times, target).push(*at));
        }
        let target = |(name, times): (String, Vec<Timestamp>)| {
            let n = times.len() as f64;
            let followed = |starts: &[Timestamp]| {
                times.iter().map(|at| between(starts, *at, after(*at, window))).collect::<Vec<_>>()
            };
            let mean = |counts: &[usize]| counts.iter().sum::<usize>() as f64 / n;
            let own = followed(self.starts.get(&name).map_or(&[], Vec::as_slice));
            let usual = baselines.get(&name).map(|rate| rate * hours(window)).filter(|usual| *usual > 0.0);
            let others = self.starts.iter().filter(|(other, _)| **other != name);
            let offers = Offers::of(receipts.iter().copied().filter(|receipt| receipt.agent == name));
            let target = Target {
                n: times.len(),
                share: n / decisions.len() as f64,
                sessions_per_window: mean(&own),
                uplift: usual.map(|usual| mean(&own) / usual - 1.0),
                absorbed: own.iter().filter(|count| **count > 0).count() as f64 / n,
                cross_talk: others.map(|(other, starts)| (other.clone(), mean(&followed(starts)))).collect(),
                evidence: if with_offers && offers.made == times.len() {
                    Evidence::Receipts
                } else {
                    Evidence::Observational
                },
                offers,
            };
            (name, target)
        };
        RoutingReport {
            since,
            until,
            window_minutes: window.as_secs_f64() / 60.0,
            decisions: decisions.len(),
            targets: times.into_iter().map(target).collect(),
            baselines,
            offers: Offers::of(receipts.iter().copied()),
        }
    }
}

impl Offers {
    fn of<'a>(receipts: impl Iterator<Item = &'a Receipt> + Clone) -> Self {
        let with = |state| receipts.clone().filter(move |receipt| receipt.state == state);
        let mut waits: Vec<SignedDuration> = with(OfferState::Accepted)
            .filter_map(|receipt| Some(receipt.settled_at? - receipt.made_at))
            .collect();
        waits.sort();
        let (accepted, lapsed) = (waits.len(), with(OfferState::Lapsed).count());
        Self {
            made: receipts.clone().count(),
            accepted,
            lapsed,
            absorption: (accepted + lapsed > 0).then(|| accepted as f64 / (accepted + lapsed) as f64),
            seconds_to_accept: waits.get(accepted / 2).map(SignedDuration::as_secs_f64),
        }
    }
}
