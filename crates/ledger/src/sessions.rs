//! The table of sessions: adding rows, and reading them back.

use std::borrow::Cow;

use jiff::Timestamp;
use weir_core::report::{Arms, Sample};
use weir_core::{Kind, Lease, Session, SessionId, Usage, Work, WorkId};

use crate::driver::{Json, Param, Row, Word};
use crate::{Error, Result, Tx};

/// The source of imported sessions' work.
pub const HISTORY: &str = "history";

pub(crate) const COLUMNS: &str = "session, agent, work, kind, title, tier, priority, category, started_at, ended_at, outcome, \
                       grade, cost_usd, tokens, branch, note, model, pool";

weir_core::words! {
    pub(crate) enum Role {
        Own = "own",
        Imported = "imported",
        /// An agent grading another's session. It spends quota, and counts for nothing else.
        Judge = "judge",
    }
}

impl Tx<'_> {
    pub fn next_session(&mut self) -> Result<SessionId> {
        Ok(SessionId(self.number("SELECT MAX(session) FROM sessions", &[])? + 1))
    }

    /// Adds a session. An imported one that is already there is brought up to date. Gives the rows changed.
    pub(crate) fn insert_session(
        &mut self,
        role: Role,
        session: &Session,
        lease: Option<&Lease>,
        arms: Option<&Arms>,
    ) -> Result<u64> {
        const INSERT: &str = "
            INSERT INTO sessions (session, role, agent, work, kind, title, tier, priority, category, lane, pool,
                                  started_at, ended_at, outcome, grade, cost_usd, tokens, model, lease, arms)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20)
            ON CONFLICT (agent, work) WHERE role = 'imported' DO UPDATE
            SET (category, started_at, ended_at, outcome, grade, cost_usd, tokens, model)
                = (?9, ?12, ?13, ?14, ?15, ?16, ?17, ?18)
            WHERE (sessions.category, sessions.started_at, sessions.ended_at, sessions.outcome, sessions.grade,
                   sessions.cost_usd, sessions.tokens, sessions.model)
                  IS DISTINCT FROM (?9, ?12, ?13, ?14, ?15, ?16, ?17, ?18)";
        let work = &session.work;
        let lane = (work.kind != Kind::Task && role == Role::Own).then_some(&work.source);
        let params: [&dyn Param; _] = [
            &session.session,
            &role.as_str(),
            &session.agent,
            &work.key(),
            &work.kind.as_str(),
            &work.title,
            &u64::from(work.tier),
            &work.priority.as_str(),
            &work.category,
            &lane,
            &session.pool,
            &session.started_at,
            &session.ended_at,
            &session.outcome.map(|outcome| outcome.as_str()),
            &session.grade,
            &session.cost_usd,
            &session.tokens,
            &session.model,
            &lease.map(Json),
            &arms.map(Json),
        ];
        // Only an imported session can be there already.
        if role == Role::Imported {
            self.change(INSERT, &params)
        } else {
            self.execute(INSERT, &params).map(|()| 1)
        }
    }

    /// Charges a judge's run to its own agent and pool.
    pub fn charge_judge(
        &mut self,
        judged: &Lease,
        judge: &str,
        pool: Option<&str>,
        usage: &Usage,
    ) -> Result<()> {
        let session = Session {
            session: self.next_session()?,
            agent: judge.to_owned(),
            pool: pool.map(str::to_owned),
            started_at: self.now,
            ended_at: Some(self.now),
            ..Session::from(judged)
        };
        self.insert_session(Role::Judge, &session, None, None)?;
        self.charge(session.session, pool, usage)
    }

    pub fn session(&mut self, id: SessionId) -> Result<Session> {
        Ok(self.session_and_lease(id)?.0)
    }

    pub fn session_and_lease(&mut self, id: SessionId) -> Result<(Session, Option<Lease>)> {
        let sql = format!("SELECT {COLUMNS}, lease FROM sessions WHERE session = ?1");
        let read =
            |row: &dyn Row| Ok((session(row)?, row.get::<Option<Json<Lease>>>(18)?.map(|lease| lease.0)));
        self.first(&sql, &[&id], read)?.ok_or(Error::NoSuchSession(id))
    }

    /// The latest `limit` sessions, oldest first.
    pub fn sessions(&mut self, limit: u64) -> Result<Vec<Session>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM sessions WHERE role <> 'judge' ORDER BY started_at DESC, session DESC LIMIT ?1"
        );
        self.all(&sql, &[&limit], session).map(reversed)
    }

    /// The latest `limit` sessions on one piece of work, oldest first.
    pub fn sessions_on(&mut self, work: &WorkId, limit: u64) -> Result<Vec<Session>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM sessions WHERE role = 'own' AND work = ?1 ORDER BY session DESC LIMIT ?2"
        );
        self.all(&sql, &[work, &limit], session).map(reversed)
    }

    /// The sessions that count towards a lane's daily cap, oldest first.
    pub fn starts_in_lane(&mut self, lane: &str) -> Result<Vec<(Timestamp, SessionId)>> {
        let sql = "SELECT started_at, session FROM sessions
                   WHERE lane = ?1 AND outcome IS DISTINCT FROM 'unavailable' ORDER BY started_at, session";
        self.all(sql, &[&lane], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Shows `visit` each session that started from `since` up to `until`, oldest first.
    pub fn sample(
        &mut self,
        since: Timestamp,
        until: Timestamp,
        mut visit: impl FnMut(&Sample<'_>),
    ) -> Result<()> {
        let sql = "SELECT started_at, agent, category, model, pool, outcome, grade, cost_usd, arms, role
                   FROM sessions WHERE started_at >= ?1 AND started_at <= ?2 ORDER BY started_at, session";
        self.each(sql, &[&since, &until], |row| {
            let text = |column| row.get::<Option<Cow<'_, str>>>(column);
            let (agent, category, model, pool) = (text(1)?, text(2)?, text(3)?, text(4)?);
            visit(&Sample {
                started_at: row.get(0)?,
                agent: agent.as_deref().unwrap_or_default(),
                category: category.as_deref().unwrap_or_default(),
                model: model.as_deref(),
                pool: pool.as_deref(),
                outcome: row.word(5)?,
                grade: row.get(6)?,
                cost_usd: row.get(7)?,
                arms: row.get::<Option<Json<_>>>(8)?.map(|arms| arms.0).unwrap_or_default(),
                judging: row.word(9)? == Some(Role::Judge),
            });
            Ok(())
        })
    }
}

pub(crate) fn session(row: &dyn Row) -> Result<Session> {
    let key: WorkId = row.get(2)?;
    Ok(Session {
        session: row.get(0)?,
        agent: row.get(1)?,
        work: Work {
            source: key.source().to_owned(),
            id: key.id().map(str::to_owned),
            kind: row.get::<Word<_>>(3)?.0,
            title: row.get(4)?,
            tier: row.get(5)?,
            priority: row.get::<Word<_>>(6)?.0,
            category: row.get(7)?,
        },
        started_at: row.get(8)?,
        ended_at: row.get(9)?,
        outcome: row.word(10)?,
        grade: row.get(11)?,
        cost_usd: row.get(12)?,
        tokens: row.get(13)?,
        branch: row.get(14)?,
        note: row.get(15)?,
        model: row.get(16)?,
        pool: row.get(17)?,
    })
}

fn reversed(mut sessions: Vec<Session>) -> Vec<Session> {
    sessions.reverse();
    sessions
}
