//! Feeds the ledger's sessions to the core's statistics.

use std::path::Path;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use weir_core::report::{
    AgentsReport, CategoryQuality, ExperimentSummary, ExperimentTally, QualityTally, RoutingReport,
    RoutingTally, Sample, YieldTally,
};
use weir_core::time::after;
use weir_ledger::Ledger;

use super::View;
use crate::failure::usage;
use crate::workspace::Workspace;

/// With no bound, all of time.
#[derive(Debug, Clone, Copy, Default)]
pub struct Period {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Period {
    fn sample(self, ledger: &mut Ledger, visit: impl FnMut(&Sample<'_>)) -> Result<()> {
        if self.since.zip(self.until).is_some_and(|(since, until)| since >= until) {
            return Err(usage("--since must be earlier than --until"));
        }
        let (since, until) = (self.since.unwrap_or(Timestamp::MIN), self.until.unwrap_or(Timestamp::MAX));
        Ok(ledger.read(|tx| tx.sample(since, until, visit))?)
    }
}

impl Workspace {
    /// The ledger to look at, with the history feeds imported.
    pub(super) fn ledger_with_history(&self) -> Result<Ledger> {
        let ledger = self.ledger_to_read()?;
        Ok(if self.config.history.is_empty() { ledger } else { self.look_at_fleet(ledger)?.ledger })
    }

    pub fn quality_report(&self, view: &mut View) -> Result<Vec<CategoryQuality>> {
        let mut tally = QualityTally::default();
        Period::default().sample(&mut view.ledger, |sample| tally.add(sample))?;
        Ok(tally.report(&self.board(view)))
    }

    pub fn agents_report(&self, period: Period) -> Result<AgentsReport> {
        let mut view = self.look_at_sessions()?;
        let mut tally = yield_tally(&view);
        period.sample(&mut view.ledger, |sample| tally.add(sample))?;
        Ok(tally.report())
    }

    /// The agents' and the routing report from `since` until now, in one pass over the sessions.
    pub fn reports_since(
        &self,
        view: &mut View,
        since: Timestamp,
        window: SignedDuration,
    ) -> Result<(AgentsReport, Result<RoutingReport>)> {
        let period = Period { since: Some(since), until: Some(view.snapshot.now) };
        let mut tally = yield_tally(view);
        let routing = self.routing_in(view, None, window, period, |sample| tally.add(sample));
        if routing.is_err() {
            tally = yield_tally(view);
            period.sample(&mut view.ledger, |sample| tally.add(sample))?;
        }
        Ok((tally.report(), routing))
    }

    pub fn experiments_report(&self) -> Result<Vec<ExperimentSummary>> {
        let mut tally = ExperimentTally::new(self.config.experiments.keys().map(String::as_str));
        Period::default().sample(&mut self.ledger_to_read()?, |sample| tally.add(sample))?;
        Ok(tally.report())
    }

    /// `file` holds the decisions to use instead of the ledger's. The period starts at the first by default.
    pub fn routing_report(
        &self,
        file: Option<&Path>,
        window: SignedDuration,
        period: Period,
    ) -> Result<RoutingReport> {
        self.routing_in(&mut self.look_at_sessions()?, file, window, period, |_| {})
    }

    /// `also` is shown each session of the period.
    fn routing_in(
        &self,
        View { snapshot, ledger, .. }: &mut View,
        file: Option<&Path>,
        window: SignedDuration,
        period: Period,
        mut also: impl FnMut(&Sample<'_>),
    ) -> Result<RoutingReport> {
        if let Some((agent, why)) = snapshot.fleet.unknown_history.first_key_value() {
            anyhow::bail!(
                "the history of {agent} cannot be read, and its sessions must not count as none: {why}"
            );
        }
        let earliest = period.since.unwrap_or(Timestamp::MIN);
        let (recorded, mut receipts) =
            ledger.read(|tx| anyhow::Ok((tx.routes(earliest)?, tx.receipts(earliest)?)))?;
        if snapshot.fleet.offers.len()
            < receipts.iter().filter(|receipt| receipt.settled_at.is_none()).count()
        {
            receipts = ledger.rehearse(|tx| tx.expire().and_then(|()| tx.receipts(earliest)))?;
        }
        let routes = file.map_or(Ok(recorded), |file| read_decisions(&self.context, file))?;
        let offered = receipts.iter().filter(|_| file.is_none()).map(|receipt| receipt.made_at);
        let until = period.until.unwrap_or(snapshot.now);
        let first = routes.iter().map(|(at, _)| *at).chain(offered).min();
        let since = period.since.unwrap_or(first.unwrap_or(until).min(after(until, -weir_core::time::DAY)));
        if since >= until {
            return Err(usage("--since must be earlier than --until, which is now by default"));
        }
        let mut tally = RoutingTally::new(self.config.agents.keys().map(String::as_str));
        Period { since: Some(since), until: Some(after(until, window)) }.sample(ledger, |sample| {
            tally.add(sample);
            if sample.started_at <= until {
                also(sample);
            }
        })?;
        Ok(tally.report(&routes, (&receipts, file.is_none()), (since, until), window))
    }
}

fn yield_tally(view: &View) -> YieldTally {
    let pools = view.snapshot.fleet.pools.iter();
    let costs =
        pools.filter_map(|(name, pool)| Some((name.clone(), pool.meter.windows.last()?.measured_cost()?)));
    YieldTally::new(costs.collect())
}

fn read_decisions(context: &weir_sources::Context, path: &Path) -> Result<Vec<(Timestamp, Option<String>)>> {
    let file = std::fs::File::open(path).map_err(|error| usage(format!("{}: {error}", path.display())))?;
    Ok(weir_sources::read_decisions(context, file, path)?)
}
