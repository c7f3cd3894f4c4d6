//! What each agent, model and category delivers for a session, a dollar and a point of quota.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Estimate, Sample, entry};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct AgentsReport {
    pub agents: Vec<Yield>,
    pub models: Vec<Yield>,
    pub categories: Vec<Yield>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Yield {
    pub name: String,
    /// Those with a known outcome, other than `unavailable`.
    pub sessions: u64,
    pub deliveries: u64,
    pub cost_usd: Option<f64>,
    pub per_session: Option<Estimate>,
    /// Over the sessions whose cost is known.
    pub per_dollar: Option<Estimate>,
    /// For 1% of the longest window, over the sessions whose pool's cost has been measured.
    pub per_quota_point: Option<Estimate>,
    pub grade: Option<Estimate>,
}

pub struct YieldTally {
    /// The share of its longest window that one session uses, by pool.
    session_costs: BTreeMap<String, f64>,
    agents: BTreeMap<String, Sums>,
    models: BTreeMap<String, Sums>,
    categories: BTreeMap<String, Sums>,
}

#[derive(Default)]
struct Sums {
    all: Spending,
    dollars: Spending,
    quota: Spending,
    grades: u64,
    grade_sum: f64,
}

#[derive(Default)]
struct Spending {
    sessions: u64,
    deliveries: u64,
    spent: f64,
}

impl Spending {
    fn add(&mut self, sample: &Sample<'_>, spent: Option<f64>) {
        let Some(spent) = spent else { return };
        self.spent += spent;
        if let Some(outcome) = sample.outcome.filter(|_| sample.counts()) {
            self.sessions += 1;
            self.deliveries += u64::from(outcome.delivers());
        }
    }

    fn per_session(&self) -> Option<Estimate> {
        Estimate::of(self.deliveries as f64, self.sessions)
    }

    fn per_unit(&self) -> Option<Estimate> {
        self.per_session()
            .filter(|_| self.spent > 0.0)
            .map(|share| share.scaled(self.sessions as f64 / self.spent))
    }
}

impl YieldTally {
    pub fn new(session_costs: BTreeMap<String, f64>) -> Self {
        Self { session_costs, agents: BTreeMap::new(), models: BTreeMap::new(), categories: BTreeMap::new() }
    }

    pub fn add(&mut self, sample: &Sample<'_>) {
        // With no outcome, counting what it spent would make the rest look dear.
        let is_known = sample.outcome.is_some() || sample.judging;
        let pool = sample.pool.filter(|_| is_known && sample.counts());
        let points = pool.and_then(|pool| self.session_costs.get(pool)).map(|share| share * 100.0);
        let groups = [
            (&mut self.agents, sample.agent),
            (&mut self.models, sample.model.unwrap_or("unknown")),
            (&mut self.categories, sample.category),
        ];
        for (group, name) in groups {
            let sums = entry(group, name);
            sums.all.add(sample, Some(0.0));
            sums.dollars.add(sample, sample.cost_usd.filter(|_| is_known));
            sums.quota.add(sample, points);
            sums.grades += u64::from(sample.grade.is_some());
            sums.grade_sum += sample.grade.map_or(0.0, |grade| grade.get());
        }
    }

    pub fn report(self) -> AgentsReport {
        let row = |(name, sums): (String, Sums)| Yield {
            name,
            sessions: sums.all.sessions,
            deliveries: sums.all.deliveries,
            cost_usd: (sums.dollars.sessions > 0 || sums.dollars.spent > 0.0).then_some(sums.dollars.spent),
            per_session: sums.all.per_session(),
            per_dollar: sums.dollars.per_unit(),
            per_quota_point: sums.quota.per_unit(),
            grade: Estimate::of(sums.grade_sum, sums.grades),
        };
        let rows = |group: BTreeMap<String, Sums>| group.into_iter().map(row).collect();
        AgentsReport {
            agents: rows(self.agents),
            models: rows(self.models),
            categories: rows(self.categories),
        }
    }
}
