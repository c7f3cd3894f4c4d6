//! For a reader that comes back often: sessions a page at a time, and how far back they have changed.

use jiff::Timestamp;
use serde::Deserialize;
use weir_core::{Session, SessionId};

use crate::sessions::{COLUMNS, session};
use crate::{Result, Tx};

/// How far the ledger had got when it was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bookmark {
    position: u64,
    /// The time and text of the event there, which tell this ledger from one that has taken its place.
    last: Option<(Timestamp, String)>,
    next_session: SessionId,
}

/// What any event says of the sessions that it changed.
#[derive(Deserialize)]
struct Touched {
    session: Option<SessionId>,
    /// How many an import added or changed.
    #[serde(default)]
    sessions: u64,
}

impl Tx<'_> {
    /// Up to `limit` sessions that started at `since` or later and come before `before`, newest first.
    pub fn sessions_between(
        &mut self,
        since: Timestamp,
        before: Option<SessionId>,
        agent: Option<&str>,
        limit: u64,
    ) -> Result<Vec<Session>> {
        let until = before.map(|id| self.session(id)).transpose()?.map_or(Timestamp::MAX, |it| it.started_at);
        let before = before.unwrap_or(SessionId(0));
        let of_agent = if agent.is_some() { "AND agent = ?5" } else { "" };
        let sql = format!(
            "SELECT {COLUMNS} FROM sessions
             WHERE started_at >= ?1 AND started_at <= ?2 AND (started_at < ?2 OR session < ?3)
               AND role <> 'judge' {of_agent}
             ORDER BY started_at DESC, session DESC LIMIT ?4"
        );
        match agent {
            Some(agent) => self.all(&sql, &[&since, &until, &before, &limit, &agent], session),
            None => self.all(&sql, &[&since, &until, &before, &limit], session),
        }
    }

    /// When the session before the latest `count` started.
    pub fn start_before_latest(&mut self, count: u64) -> Result<Option<Timestamp>> {
        let sql = "SELECT started_at FROM sessions ORDER BY started_at DESC LIMIT 1 OFFSET ?1";
        self.first(sql, &[&count], |row| row.get(0))
    }

    pub fn bookmark(&mut self) -> Result<Bookmark> {
        let position = self.position()?;
        Ok(Bookmark { position, last: self.event_at(position)?, next_session: self.next_session()? })
    }

    /// Whether the sessions that started up to `until` are certainly just as they were at `then`.
    pub fn is_unchanged(&mut self, until: Timestamp, then: &Bookmark) -> Result<bool> {
        if self.event_at(then.position)? != then.last {
            return Ok(false);
        }
        let sql = "SELECT MIN(started_at), COUNT(*) FILTER (WHERE role = 'imported')
                   FROM sessions WHERE session >= ?1";
        let added = self.first(sql, &[&then.next_session], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let (earliest, imported): (Option<Timestamp>, u64) = added.unwrap_or_default();
        let sql = "SELECT event FROM events WHERE position > ?1";
        let events: Vec<Touched> = self.all(sql, &[&then.position], |row| row.json(0))?;
        // An import that changed more sessions than it added does not say which.
        if earliest.is_some_and(|earliest| earliest <= until)
            || events.iter().map(|event| event.sessions).sum::<u64>() != imported
        {
            return Ok(false);
        }
        for older in events.iter().filter_map(|event| event.session).filter(|id| *id < then.next_session) {
            if self.session(older)?.started_at <= until {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn event_at(&mut self, position: u64) -> Result<Option<(Timestamp, String)>> {
        let sql = "SELECT at, event FROM events WHERE position = ?1";
        self.first(sql, &[&position], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}
