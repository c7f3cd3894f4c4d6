//! What ran lately, and what it cost.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use weir_core::report::Sample;
use weir_core::time::{DAY, after, start_of_day};
use weir_core::{Outcome, Session};
use weir_ledger::Tx;

use super::View;
use super::log::as_of_now;
use crate::workspace::Workspace;

const DAYS: usize = 7;
const MOST_SESSIONS: usize = 1_500;

#[derive(Debug)]
pub struct Activity {
    /// Those that started in the last 24 hours, newest first.
    pub sessions: Vec<Session>,
    /// There were more than `sessions` holds.
    pub is_cut: bool,
    pub last_day: Totals,
    /// Local days, up to today.
    pub days: Vec<Totals>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Totals {
    pub since: Timestamp,
    pub sessions: u64,
    pub delivered: u64,
    pub outcomes: BTreeMap<Outcome, u64>,
    /// With judges. `None` if no session told.
    pub cost_usd: Option<f64>,
    /// The sessions that have ended, reached their model and told no cost.
    pub unpriced: u64,
}

impl Totals {
    fn since(since: Timestamp) -> Self {
        Self { since, ..Self::default() }
    }

    fn add(&mut self, sample: &Sample<'_>) {
        if let Some(cost) = sample.cost_usd {
            *self.cost_usd.get_or_insert(0.0) += cost;
        }
        self.sessions += u64::from(!sample.judging);
        if let Some(outcome) = sample.outcome.filter(|_| !sample.judging) {
            *self.outcomes.entry(outcome).or_default() += 1;
            self.delivered += u64::from(outcome.delivers());
            self.unpriced += u64::from(sample.cost_usd.is_none() && outcome != Outcome::Unavailable);
        }
    }
}

impl Workspace {
    pub fn activity(&self, view: &mut View) -> Result<Activity> {
        let (now, zone) = (view.snapshot.now, &self.context.zone);
        let day_before =
            |day: &Timestamp| Some(start_of_day(after(*day, SignedDuration::from_secs(-1)), zone));
        let starts = std::iter::successors(Some(start_of_day(now, zone)), day_before).take(DAYS);
        let mut days: Vec<Totals> = starts.map(Totals::since).collect();
        days.reverse();
        as_of_now(&mut view.ledger, |tx| {
            let (last_day, mut days) = (last_day(tx, now)?, days.clone());
            tx.sample(days[0].since, now, |sample| {
                let day = days.iter_mut().rfind(|day| day.since <= sample.started_at);
                day.into_iter().for_each(|day| day.add(sample));
            })?;
            let mut sessions = tx.sessions_between(last_day.since, None, None, MOST_SESSIONS as u64)?;
            sessions.retain(|session| session.started_at <= now);
            Ok(Activity { is_cut: last_day.sessions > sessions.len() as u64, sessions, last_day, days })
        })
    }

    pub fn last_day(&self, view: &mut View) -> Result<Totals> {
        let now = view.snapshot.now;
        as_of_now(&mut view.ledger, |tx| last_day(tx, now))
    }
}

fn last_day(tx: &mut Tx<'_>, now: Timestamp) -> weir_ledger::Result<Totals> {
    let mut totals = Totals::since(after(now, -DAY));
    tx.sample(totals.since, now, |sample| totals.add(sample))?;
    Ok(totals)
}
