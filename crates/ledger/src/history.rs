//! Sessions that ran without weir, and what routing knows of each agent.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use weir_core::time::{DAY, after};
use weir_core::{
    Kind, LONGEST_NAME, Outcome, PastSession, Priority, Route, Session, SessionId, Track, Work, WorkId,
};

use crate::events::Event;
use crate::sessions::Role;
use crate::{HISTORY, Result, Tx};

impl Tx<'_> {
    /// Adds an agent's sessions by id, and updates those that have changed, as when a grade came late.
    /// A session that ends after `latest` has a wrong clock, and is no sign of life.
    pub fn import_history(
        &mut self,
        agent: &str,
        pool: Option<&str>,
        sessions: &[PastSession],
        latest: Timestamp,
    ) -> Result<()> {
        let first = self.next_session()?.0;
        let mut changed = 0;
        for past in sessions {
            let session = Session {
                session: SessionId(first + changed),
                agent: agent.to_owned(),
                work: Work {
                    source: HISTORY.to_owned(),
                    id: Some(clipped(&past.id)),
                    kind: Kind::Task,
                    title: String::new(),
                    tier: 2,
                    category: clipped(past.category.as_deref().unwrap_or(HISTORY)),
                    priority: Priority::Medium,
                },
                started_at: past.started_at,
                ended_at: Some(past.ended_at),
                outcome: past.outcome,
                grade: past.grade,
                cost_usd: past.cost_usd,
                tokens: past.tokens,
                branch: None,
                note: None,
                model: past.model.clone(),
                pool: pool.map(str::to_owned),
            };
            changed += self.insert_session(Role::Imported, &session, None, None)?;
        }
        if let Some(seen) = sessions.iter().map(|past| past.ended_at).filter(|ended| *ended <= latest).max() {
            self.change_health(agent, |health| health.see(seen))?;
        }
        if changed > 0 {
            self.record(&Event::Imported { agent, sessions: changed })?;
        }
        Ok(())
    }

    /// Takes back what was imported for an agent and is no longer `listed`. It is for a stand-in, which only
    /// mirrors its feeds. The other sessions keep their numbers, which pages link to.
    pub fn forget_history(&mut self, agent: &str, listed: &[PastSession]) -> Result<()> {
        let listed: HashSet<WorkId> =
            listed.iter().map(|past| WorkId::new(HISTORY, Some(&clipped(&past.id)))).collect();
        let sql = "SELECT session, work FROM sessions WHERE agent = ?1 AND role = 'imported'";
        let mut gone: Vec<(SessionId, WorkId)> =
            self.all(sql, &[&agent], |row| Ok((row.get(0)?, row.get(1)?)))?;
        gone.retain(|(_, work)| !listed.contains(work));
        for (session, _) in &gone {
            self.execute("DELETE FROM sessions WHERE session = ?1", &[session])?;
        }
        if !gone.is_empty() {
            self.record(&Event::Imported { agent, sessions: gone.len() as u64 })?;
        }
        self.execute("DELETE FROM agents WHERE agent = ?1", &[&agent])
    }

    pub fn tracks(&mut self, agents: &[&str]) -> Result<BTreeMap<String, Track>> {
        let mut tracks = BTreeMap::new();
        for some in agents.chunks(100) {
            self.read_ahead(|tx| some.iter().try_for_each(|agent| tx.track(agent).map(drop)));
            for agent in some {
                tracks.insert((*agent).to_owned(), self.track(agent)?);
            }
        }
        Ok(tracks)
    }

    pub fn track(&mut self, agent: &str) -> Result<Track> {
        let sql = "SELECT started_at, outcome FROM sessions
                   WHERE agent = ?1 AND outcome IS DISTINCT FROM 'unavailable' AND role <> 'judge'
                   ORDER BY started_at DESC LIMIT ?2";
        let latest: Vec<(Timestamp, Option<Outcome>)> =
            self.all(sql, &[&agent, &(Track::SESSIONS as u64)], |row| Ok((row.get(0)?, row.word(1)?)))?;
        let outcomes = || latest.iter().filter_map(|(_, outcome)| *outcome);
        let sql = "SELECT COUNT(*) FROM sessions WHERE agent = ?1 AND started_at > ?2 AND started_at <= ?3
                   AND outcome IS DISTINCT FROM 'unavailable' AND role <> 'judge'";
        let now = self.now;
        Ok(Track {
            last_session: latest.first().map(|(started_at, _)| *started_at),
            last_24_hours: self.number(sql, &[&agent, &after(now, -DAY), &now])? as u32,
            judged: outcomes().count() as u32,
            delivered: outcomes().filter(|outcome| outcome.delivers()).count() as u32,
        })
    }

    pub fn record_route(&mut self, route: &Route) -> Result<()> {
        self.record(&Event::Routed { route })?;
        let position = self.position()?;
        let sql = "INSERT INTO routes (position, at, target) VALUES (?1, ?2, ?3)";
        self.execute(sql, &[&position, &route.generated_at, &route.target])
    }

    /// The time and target of each route recorded at `since` or later.
    pub fn routes(&mut self, since: Timestamp) -> Result<Vec<(Timestamp, Option<String>)>> {
        let sql = "SELECT at, target FROM routes WHERE at >= ?1 ORDER BY position";
        self.all(sql, &[&since], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}

fn clipped(name: &str) -> String {
    name[..name.floor_char_boundary(LONGEST_NAME)].to_owned()
}
