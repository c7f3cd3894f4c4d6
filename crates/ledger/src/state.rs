//! Loads and stores what is remembered of work, agents and pools.

use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_core::{Closure, Health, Memories, Memory, Meter, Paused, Phase, Reading, WorkId};

use crate::driver::Json;
use crate::events::Event;
use crate::{ADHOC, Result, Tx};

/// Values of `work.awaits`.
pub(crate) const REVIEW: &str = "review";
pub(crate) const CLOSING: &str = "closing";
pub(crate) const SIGHT: &str = "sight";

const PAUSED: &str = "paused";

/// An agent that polls every second need not cost a write every second.
const CHECK_IN_SECONDS: i64 = 30;

impl Tx<'_> {
    pub fn memory(&mut self, work: &WorkId) -> Result<Memory> {
        Ok(self
            .first("SELECT memory FROM work WHERE work = ?1", &[work], |row| row.json(0))?
            .unwrap_or_default())
    }

    /// The memories of those of `keys` that have one.
    pub fn memories(&mut self, keys: &[WorkId]) -> Result<Memories> {
        let mut memories = Memories::default();
        let mut keys: Vec<&str> = keys.iter().map(WorkId::as_str).collect();
        // Early on, few of the open tasks have been handed out, and listing those beats asking for each.
        if self.remembers_few_of(keys.len())? {
            let wanted: std::collections::HashSet<&str> = keys.iter().copied().collect();
            self.each("SELECT work, memory FROM work", &[], |row| {
                let work: WorkId = row.get(0)?;
                if wanted.contains(work.as_str()) {
                    memories.insert(work, row.json(1)?);
                }
                Ok(())
            })?;
            return Ok(memories);
        }
        keys.sort_unstable();
        self.driver.query_keys("SELECT work, memory FROM work WHERE work = ?1", &keys, &mut |row| {
            memories.insert(row.get(0)?, row.json(1)?);
            Ok(())
        })?;
        Ok(memories)
    }

    pub(crate) fn remembers_few_of(&mut self, wanted: usize) -> Result<bool> {
        let few = wanted as u64 / 4;
        let sql = "SELECT COUNT(*) FROM (SELECT 1 FROM work LIMIT ?1) AS first_rows";
        Ok(few > 0 && self.number(sql, &[&few])? < few)
    }

    pub(crate) fn remember(&mut self, work: &WorkId, memory: &Memory) -> Result<()> {
        let (awaits, since) = match &memory.phase {
            Phase::InReview(delivery) => (Some(REVIEW), delivery.since),
            // A prompt has no tracker but this table.
            Phase::Accepted(acceptance) if work.source() == ADHOC => {
                self.execute("DELETE FROM prompts WHERE id = ?1", &[&work.id()])?;
                (None, acceptance.at)
            }
            Phase::Accepted(acceptance) => match acceptance.closure {
                Closure::Due { retry_at, .. } => (Some(CLOSING), retry_at),
                Closure::Unseen => (acceptance.due.is_none().then_some(SIGHT), acceptance.at),
                Closure::Seen(_) => (None, acceptance.at),
            },
            Phase::Open | Phase::Consumed => (None, self.now),
        };
        let sql = "INSERT INTO work (work, awaits, since, memory) VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT (work) DO UPDATE SET awaits = ?2, since = ?3, memory = ?4";
        self.execute(sql, &[work, &awaits, &since, &Json(memory)])
    }

    /// Changes a work's memory, and stores it if that made a difference.
    pub(crate) fn change_memory<T>(
        &mut self,
        work: &WorkId,
        change: impl FnOnce(&mut Memory) -> T,
    ) -> Result<T> {
        let before = self.memory(work)?;
        let mut memory = before.clone();
        let result = change(&mut memory);
        if memory != before {
            self.remember(work, &memory)?;
        }
        Ok(result)
    }

    pub(crate) fn health(&mut self, agent: &str) -> Result<Health> {
        let stored =
            self.first("SELECT health FROM agents WHERE agent = ?1", &[&agent], |row| row.json(0))?;
        Ok(stored.unwrap_or_default())
    }

    pub(crate) fn change_health<T>(
        &mut self,
        agent: &str,
        change: impl FnOnce(&mut Health) -> T,
    ) -> Result<T> {
        let before = self.health(agent)?;
        let mut health = before.clone();
        let result = change(&mut health);
        if health != before {
            let sql = "INSERT INTO agents (agent, changed_at, health) VALUES (?1, ?2, ?3)
                       ON CONFLICT (agent) DO UPDATE SET changed_at = ?2, health = ?3";
            let now = self.now;
            self.execute(sql, &[&agent, &now, &Json(health)])?;
        }
        Ok(result)
    }

    /// An idle poll is a sign of life.
    pub fn check_in(&mut self, agent: &str) -> Result<()> {
        let now = self.now;
        self.change_health(agent, |health| {
            let recent = health.seen_at.is_some_and(|seen| (now - seen).as_secs() < CHECK_IN_SECONDS);
            if !recent || health.lapsed_at >= health.seen_at {
                health.see(now);
            }
        })
    }

    /// Gives work a fresh start.
    pub fn retry(&mut self, work: &WorkId) -> Result<()> {
        self.change_memory(work, Memory::restart)?;
        self.record(&Event::Retried { work })
    }

    /// Ends an agent's rest, and the parking of its pool.
    pub fn retry_agent(&mut self, agent: &str, pool: Option<&str>) -> Result<()> {
        self.change_health(agent, Health::restart)?;
        if let Some(pool) = pool {
            let mut meter = self.meter(pool)?;
            meter.unpark();
            self.store_meter(pool, &meter)?;
        }
        self.record(&Event::AgentRetried { agent })
    }

    pub(crate) fn paused(&mut self) -> Result<Paused> {
        Ok(self.mark(PAUSED)?.unwrap_or_default())
    }

    /// Pauses or resumes one agent, or with none the fleet. Resuming the fleet resumes each agent too.
    pub fn pause(&mut self, agent: Option<&str>, pause: bool) -> Result<Paused> {
        let mut paused = self.paused()?;
        match (agent, pause) {
            (Some(agent), true) => drop(paused.agents.insert(agent.to_owned())),
            (Some(agent), false) => drop(paused.agents.remove(agent)),
            (None, true) => paused.fleet = true,
            (None, false) => paused = Paused::default(),
        }
        self.set_mark(PAUSED, &paused)?;
        self.record(&Event::Paused { paused: &paused })?;
        Ok(paused)
    }

    pub(crate) fn meter(&mut self, pool: &str) -> Result<Meter> {
        Ok(self
            .first("SELECT meter FROM pools WHERE pool = ?1", &[&pool], |row| row.json(0))?
            .unwrap_or_default())
    }

    pub(crate) fn store_meter(&mut self, pool: &str, meter: &Meter) -> Result<()> {
        let sql =
            "INSERT INTO pools (pool, meter) VALUES (?1, ?2) ON CONFLICT (pool) DO UPDATE SET meter = ?2";
        self.execute(sql, &[&pool, &Json(meter)])
    }

    /// Keeps a reading, unless the pool has a newer one.
    pub fn observe(&mut self, pool: &str, reading: &Reading) -> Result<()> {
        let mut meter = self.meter(pool)?;
        if self.take_in(pool, &mut meter, reading)? {
            self.store_meter(pool, &meter)?;
            self.record(&Event::Metered { pool, reading })?;
        }
        Ok(())
    }

    /// Whether the reading changed `meter`.
    pub(crate) fn take_in(&mut self, pool: &str, meter: &mut Meter, reading: &Reading) -> Result<bool> {
        // A reading from a clock that runs ahead would shut out every true one until its time came.
        let reading = Reading { observed_at: reading.observed_at.min(self.now), ..reading.clone() };
        if !meter.is_news(&reading) {
            return Ok(false);
        }
        let since = meter.observed_at.unwrap_or(reading.observed_at);
        let sql = "SELECT COUNT(*) FROM sessions
                   WHERE pool = ?1 AND started_at >= ?2 AND ended_at > ?3 AND ended_at <= ?4
                     AND outcome IS DISTINCT FROM 'unavailable'";
        let earliest = weir_core::time::after(since, -weir_core::time::DAY);
        let sessions = self.number(sql, &[&pool, &earliest, &since, &reading.observed_at])?;
        let sql = "SELECT COUNT(*) FROM sessions WHERE ended_at IS NULL AND pool = ?1 AND started_at < ?2";
        let running = self.number(sql, &[&pool, &reading.observed_at])?;
        meter.observe(&reading, sessions as u32, running > 0);
        Ok(true)
    }

    pub fn mark<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        self.first("SELECT mark FROM marks WHERE name = ?1", &[&name], |row| row.json(0))
    }

    pub fn set_mark(&mut self, name: &str, mark: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO marks (name, mark) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET mark = ?2";
        self.execute(sql, &[&name, &Json(mark)])
    }
}
