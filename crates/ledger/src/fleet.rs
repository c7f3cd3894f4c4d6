//! Gathers what the ledger knows into a snapshot.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use weir_core::time::{DAY, after, start_of_day, start_of_next_day};
use weir_core::{
    Findings, Fleet, Health, Kind, Observations, Pool, Quality, Reading, Recent, Snapshot, Spent, Survey,
};

use crate::{Result, Tx};

/// Where no agents are configured any name can claim, and only the latest are of interest.
const UNLISTED_AGENTS: u64 = 100;

impl Tx<'_> {
    /// Call [`Tx::expire`] first, or leases that have run out still hold their work.
    pub fn snapshot(
        &mut self,
        survey: &Survey<'_>,
        seen: &Observations,
        agent: Option<&str>,
    ) -> Result<(Snapshot, Findings)> {
        let mut keys = seen.open_work(survey.policy);
        keys.extend(survey.focus.cloned());
        self.read_ahead(|tx| Ok((tx.fleet(survey, seen, agent)?, tx.remembers_few_of(keys.len())?)));
        let fleet = self.fleet(survey, seen, agent)?;
        keys.extend(fleet.offers.iter().map(|offer| offer.work.key()));
        let memories = self.memories(&keys)?;
        let (mut snapshot, findings) = survey.snapshot(seen, &memories, fleet);
        let categories: BTreeSet<&str> =
            snapshot.candidates.iter().map(|found| found.work.category.as_str()).collect();
        self.read_ahead(|tx| categories.iter().try_for_each(|category| tx.quality(category).map(drop)));
        for category in categories {
            snapshot
                .fleet
                .quality
                .extend(self.quality(category)?.map(|quality| (category.to_owned(), quality)));
        }
        Ok((snapshot, findings))
    }

    fn fleet(&mut self, survey: &Survey<'_>, seen: &Observations, agent: Option<&str>) -> Result<Fleet> {
        let policy = survey.policy;
        let today = (start_of_day(self.now, survey.zone), start_of_next_day(self.now, survey.zone));
        let mut fleet = Fleet {
            agents: self
                .agents(policy.agents.keys().map(String::as_str).chain(agent), policy.agents.is_empty())?,
            unknown_history: seen.unknown_history.clone(),
            paused: self.paused()?,
            running: self.leases()?,
            offers: self.open_offers()?,
            review: self.deliveries()?,
            recent: self.recent()?,
            ..Fleet::default()
        };
        for pool in policy.pools.keys() {
            fleet.pools.insert(pool.clone(), self.pool(pool, seen.usage.get(pool), today)?);
        }
        for lane in policy.lanes.iter().filter_map(|(name, lane)| lane.max_per_day.and(Some(name))) {
            let sql = "SELECT COUNT(*) FROM sessions WHERE lane = ?1 AND started_at >= ?2 AND started_at < ?3
                       AND outcome IS DISTINCT FROM 'unavailable'";
            fleet.sessions_today.insert(lane.clone(), self.number(sql, &[lane, &today.0, &today.1])? as u32);
        }
        Ok(fleet)
    }

    fn agents<'a>(
        &mut self,
        named: impl Iterator<Item = &'a str>,
        any: bool,
    ) -> Result<BTreeMap<String, Health>> {
        let mut agents = BTreeMap::new();
        let mut keep = |row: &dyn crate::driver::Row| {
            agents.insert(row.get(0)?, row.json(1)?);
            Ok(())
        };
        let named: Vec<&str> = named.collect();
        self.driver.query_keys("SELECT agent, health FROM agents WHERE agent = ?1", &named, &mut keep)?;
        if any {
            self.each(
                "SELECT agent, health FROM agents ORDER BY changed_at DESC LIMIT ?1",
                &[&UNLISTED_AGENTS],
                keep,
            )?;
        }
        Ok(agents)
    }

    fn recent(&mut self) -> Result<Vec<Recent>> {
        let sql = "SELECT category, lane FROM sessions WHERE outcome IS DISTINCT FROM 'unavailable' AND role <> 'judge'
                   ORDER BY started_at DESC, session DESC LIMIT ?1";
        self.all(sql, &[&(Fleet::RECENT as u64)], |row| {
            Ok(Recent { category: row.get(0)?, lane: row.get(1)? })
        })
    }

    fn quality(&mut self, category: &str) -> Result<Option<Quality>> {
        let sql = "SELECT started_at, grade FROM sessions WHERE category = ?1 AND grade IS NOT NULL
                   ORDER BY started_at DESC, session DESC LIMIT ?2";
        let grades = self
            .all(sql, &[&category, &(Quality::GRADES_NEEDED as u64)], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(Quality::of(&grades, self.now))
    }

    fn pool(
        &mut self,
        name: &str,
        feed: Option<&Result<Reading, String>>,
        today: (Timestamp, Timestamp),
    ) -> Result<Pool> {
        let mut meter = self.meter(name)?;
        if let Some(Ok(reading)) = feed {
            self.take_in(name, &mut meter, reading)?;
        }
        let horizon = after(self.now, -meter.horizon());
        let sql = "
            SELECT COUNT(*) FILTER (WHERE counts AND today),
                   SUM(cost_usd) FILTER (WHERE today),
                   COUNT(*) FILTER (WHERE ended_at IS NULL),
                   COUNT(*) FILTER (WHERE counts AND (ended_at IS NULL OR ended_at > ?5)),
                   COUNT(*) FILTER (WHERE counts AND on_task),
                   (SELECT MIN(started_at) FROM sessions WHERE pool = ?1),
                   COUNT(*) FILTER (WHERE counts AND on_task AND priority = 'urgent'),
                   COUNT(*) FILTER (WHERE counts AND on_task AND priority = 'high'),
                   COUNT(*) FILTER (WHERE counts AND on_task AND priority = 'medium')
            FROM (SELECT ended_at, priority, cost_usd,
                         kind = ?6 AND started_at >= ?7 AS on_task,
                         outcome IS DISTINCT FROM 'unavailable' AS counts,
                         started_at >= ?3 AND started_at < ?4 AS today
                  FROM sessions WHERE pool = ?1 AND started_at >= ?2) AS lately";
        let since = horizon.min(after(self.now, -DAY)).min(today.0);
        let observed = meter.observed_at.unwrap_or(self.now);
        let params: [&dyn crate::driver::Param; 7] =
            [&name, &since, &today.0, &today.1, &observed, &Kind::Task.as_str(), &horizon];
        let spent = self.first(sql, &params, |row| {
            Ok(Spent {
                sessions_today: row.get(0)?,
                usd_today: row.get::<Option<f64>>(1)?.unwrap_or(0.0),
                running: row.get(2)?,
                uncovered: row.get(3)?,
                task_sessions: row.get(4)?,
                first_session: row.get(5)?,
                by_priority: [row.get(6)?, row.get(7)?, row.get(8)?],
            })
        })?;
        Ok(Pool {
            meter,
            unreadable: feed.and_then(|feed| feed.clone().err()),
            spent: spent.unwrap_or_default(),
        })
    }
}
