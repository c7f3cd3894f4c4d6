//! A quick stand-in for the ledger's tables and queries, for one pool.
//!
//! It only stores and counts; each change of state is a call into `weir-core`. A test runs it beside a real
//! ledger and compares every snapshot.

use std::collections::BTreeMap;

use jiff::Timestamp;
use weir_core::time::{DAY, after, start_of_day};
use weir_core::{
    Blame, Ending, Fleet, Grade, Health, Kind, Lease, Memories, Meter, Observations, Outcome, Pool, Priority,
    Quality, Reading, Recent, SessionId, Snapshot, Spent, Survey,
};

use super::{Books, POOL};

#[derive(Default)]
pub struct Notebook {
    /// An agent can be blamed for a run of misses.
    blames: bool,
    memories: Memories,
    agents: BTreeMap<String, Health>,
    meter: Meter,
    running: Vec<Lease>,
    /// In the order of their ids, which count from 1.
    sessions: Vec<Row>,
    by_category: BTreeMap<String, Vec<SessionId>>,
}

struct Row {
    kind: Kind,
    priority: Priority,
    recent: Recent,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
    /// It was not `unavailable`.
    counts: bool,
    grade: Option<Grade>,
}

impl Notebook {
    pub fn new(blames: bool) -> Self {
        Self { blames, ..Self::default() }
    }

    fn row(&mut self, session: SessionId) -> &mut Row {
        &mut self.sessions[session.0 as usize - 1]
    }

    fn since(&self, start: Timestamp) -> impl Iterator<Item = &Row> + Clone {
        let first = self.sessions.partition_point(|row| row.started_at < start);
        self.sessions[first..].iter().filter(|row| row.counts)
    }

    fn observe(&mut self, reading: &Reading) {
        let last = self.meter.observed_at.unwrap_or(reading.observed_at);
        let ended = self.since(after(last, -DAY)).filter(|row| row.ended_at > Some(last)).count();
        let running = self.running.iter().any(|lease| lease.started_at < reading.observed_at);
        self.meter.observe(reading, ended as u32, running);
    }

    fn spent(&self, survey: &Survey<'_>) -> Spent {
        let horizon = after(survey.now, -self.meter.horizon());
        let observed = self.meter.observed_at.unwrap_or(survey.now);
        let mut tasks = [0; 4];
        self.since(horizon)
            .filter(|row| row.kind == Kind::Task)
            .for_each(|row| tasks[row.priority as usize] += 1);
        let lately = self.since(after(observed, -DAY));
        Spent {
            sessions_today: self.since(start_of_day(survey.now, survey.zone)).count() as u32,
            usd_today: 0.0,
            running: self.running.len() as u32,
            uncovered: lately.filter(|row| row.ended_at.is_none_or(|end| end > observed)).count() as u32,
            task_sessions: tasks.iter().sum(),
            by_priority: [tasks[0], tasks[1], tasks[2]],
            first_session: self.sessions.first().map(|row| row.started_at),
        }
    }

    fn quality(&self, category: &str, now: Timestamp) -> Option<Quality> {
        let rows = self.by_category.get(category)?.iter().rev().map(|id| &self.sessions[id.0 as usize - 1]);
        let grades = rows.filter_map(|row| Some((row.started_at, row.grade?)));
        Quality::of(&grades.take(Quality::GRADES_NEEDED).collect::<Vec<_>>(), now)
    }
}

impl Books for Notebook {
    fn snapshot(&mut self, survey: &Survey<'_>, seen: &Observations) -> Snapshot {
        seen.usage.values().flatten().for_each(|reading| self.observe(reading));
        let pool = Pool { meter: self.meter.clone(), unreadable: None, spent: self.spent(survey) };
        let recent = self.sessions.iter().rev().filter(|row| row.counts).take(Fleet::RECENT);
        let fleet = Fleet {
            agents: self.agents.clone(),
            pools: [(POOL.to_owned(), pool)].into(),
            running: self.running.clone(),
            recent: recent.map(|row| row.recent.clone()).collect(),
            ..Fleet::default()
        };
        let (mut snapshot, _) = survey.snapshot(seen, &self.memories, fleet);
        for category in self.by_category.keys() {
            if snapshot.candidates.iter().any(|candidate| candidate.work.category == *category) {
                let quality = self.quality(category, survey.now);
                snapshot.fleet.quality.extend(quality.map(|quality| (category.clone(), quality)));
            }
        }
        snapshot
    }

    fn begin(&mut self, lease: &Lease) {
        let work = &lease.work;
        self.memories.entry(work.key()).or_default().begin(lease);
        self.agents.entry(lease.agent.clone()).or_default().see(lease.started_at);
        self.running.push(lease.clone());
        self.by_category.entry(work.category.clone()).or_default().push(lease.session);
        let lane = (work.kind != Kind::Task).then(|| work.source.clone());
        self.sessions.push(Row {
            kind: work.kind,
            priority: work.priority,
            recent: Recent { category: work.category.clone(), lane },
            started_at: lease.started_at,
            ended_at: None,
            counts: true,
            grade: None,
        });
    }

    fn end(&mut self, lease: &Lease, ending: &Ending) {
        self.running.retain(|running| running.session != lease.session);
        let row = self.row(lease.session);
        (row.ended_at, row.grade) = (Some(ending.at), ending.grade);
        row.counts = ending.outcome != Outcome::Unavailable;
        self.memories.entry(lease.work.key()).or_default().end(lease, ending);
        let health = self.agents.entry(lease.agent.clone()).or_default();
        if !self.blames {
            health.misses = 0;
        }
        if let Some(Blame { streak, misses }) = health.end(lease, ending) {
            for miss in misses {
                self.memories.entry(miss.work).or_default().excuse(streak);
                self.row(miss.session).grade = None;
            }
        }
        if let Some(reading) = &ending.usage.reading {
            self.observe(reading);
        }
        if let Some(limit) = ending.usage.limit {
            self.meter.park(limit, ending.at);
        }
    }
}
