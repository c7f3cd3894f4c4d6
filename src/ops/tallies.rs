//! Reports over all of history, for a process that is asked for them again and again.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use weir_core::report::{CategoryQuality, ExperimentSummary, ExperimentTally, QualityTally, Sample};
use weir_core::time::after;
use weir_ledger::{Bookmark, Tx};

use super::View;
use crate::workspace::Workspace;

/// The latest sessions are counted afresh each time, as they still end, and reviews still grade them.
const UNSETTLED: u64 = 2_000;
const SECONDS_PER_POINT: i64 = 3600;

/// The mean of a category's last 15 grades, as it stood after the last one of each hour.
pub type Trend = Vec<(Timestamp, f64)>;

/// What older sessions add up to. It is used only while the ledger vouches that none of them has changed.
#[derive(Default)]
pub struct Tallies(Option<Settled>);

struct Settled {
    sums: Sums,
    until: Timestamp,
    bookmark: Bookmark,
    experiments: Vec<String>,
}

#[derive(Clone)]
struct Sums {
    quality: QualityTally,
    trends: BTreeMap<String, Trend>,
    experiments: ExperimentTally,
}

pub struct Standings {
    pub quality: Vec<CategoryQuality>,
    pub trends: BTreeMap<String, Trend>,
    pub experiments: Vec<ExperimentSummary>,
}

impl Workspace {
    /// The same figures as [`Self::quality_report`] and [`Self::experiments_report`] give.
    pub fn standings(&self, view: &mut View, tallies: &mut Tallies) -> Result<Standings> {
        let experiments = self.config.experiments.keys().cloned().collect();
        let sums = view.ledger.read(|tx| tallies.sum(tx, experiments))?;
        Ok(Standings {
            quality: sums.quality.report(&self.board(view)),
            trends: sums.trends,
            experiments: sums.experiments.report(),
        })
    }
}

impl Tallies {
    fn sum(&mut self, tx: &mut Tx<'_>, experiments: Vec<String>) -> Result<Sums> {
        let (mut sums, counted) = match self.0.take() {
            Some(old) if old.experiments == experiments && tx.is_unchanged(old.until, &old.bookmark)? => {
                (old.sums, old.until)
            }
            _ => (Sums::new(&experiments), Timestamp::MIN),
        };
        let next = |at| after(at, SignedDuration::from_millis(1));
        let until = tx.start_before_latest(UNSETTLED)?.map_or(counted, |start| start.max(counted));
        tx.sample(next(counted), until, |sample| sums.add(sample))?;
        self.0 = Some(Settled { sums: sums.clone(), until, bookmark: tx.bookmark()?, experiments });
        tx.sample(next(until), Timestamp::MAX, |sample| sums.add(sample))?;
        Ok(sums)
    }
}

impl Sums {
    fn new(experiments: &[String]) -> Self {
        let experiments = ExperimentTally::new(experiments.iter().map(String::as_str));
        Self { quality: QualityTally::default(), trends: BTreeMap::new(), experiments }
    }

    fn add(&mut self, sample: &Sample<'_>) {
        self.quality.add(sample);
        self.experiments.add(sample);
        let Some(mean) = sample.grade.and_then(|_| self.quality.mean_of(sample.category)) else { return };
        let hour = |at: Timestamp| at.as_second().div_euclid(SECONDS_PER_POINT);
        let trend = self.trends.entry(sample.category.to_owned()).or_default();
        trend.pop_if(|(last, _)| hour(*last) == hour(sample.started_at));
        trend.push((sample.started_at, mean));
    }
}
