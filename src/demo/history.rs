//! The demo fleet's past: real claims, offers and endings on a moved clock, with made-up results.

use anyhow::{Context as _, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use weir_core::time::DAY;
use weir_core::{Ending, Grade, Kind, Outcome, Reading, Usage, Window};
use weir_ledger::Ledger;
use weir_runner::{brief_path, transcript_path};

use super::Scratch;
use crate::ops::{Granted, Holder, Offering};
use crate::workspace::Workspace;

const DAYS: i32 = 7;
/// The past ends this long ago, and leaves room for the sessions that really run.
const MARGIN: SignedDuration = minutes(85);
/// Each with its usual minutes between sessions on the last day. Earlier days are thinner, to be quick.
const AGENTS: [(&str, f64); 4] = [("builder", 62.0), ("fixer", 85.0), ("writer", 130.0), ("scout", 105.0)];
const THINNING: f64 = 3.2;
const SCOUT_SILENT_FOR: SignedDuration = minutes(570);
/// Each window of the pool `plan`: its length, the minutes until it resets, and what a session takes of it.
const WINDOWS: [(u32, i64, f64); 2] = [(300, 130, 0.032), (10_080, 3_000, 0.0062)];

const PARTS: [&str; 13] = [
    "the link finder",
    "the option parser",
    "the report",
    "the config reader",
    "the installer",
    "the Markdown reader",
    "the HTML reader",
    "the summary line",
    "the proxy support",
    "the log file",
    "the address cleaner",
    "the file walker",
    "the rate limiter",
];
const CHORES: [(&str, &str); 11] = [
    ("code", "Handle empty input in"),
    ("tests", "Test the edge cases of"),
    ("code", "Speed up"),
    ("docs", "Document"),
    ("code", "Improve the errors of"),
    ("tests", "Fix a flaky test of"),
    ("code", "Simplify"),
    ("docs", "Add an example for"),
    ("code", "Handle long lines in"),
    ("tests", "Add a regression test for"),
    ("code", "Remove dead code from"),
];

pub(super) struct History<'a> {
    scratch: &'a Scratch,
    weir: Workspace,
    ledger: Ledger,
    /// The real time.
    today: Timestamp,
    /// When each session of the pool `plan` ended.
    spent: Vec<Timestamp>,
    /// The files of the tasks that have not been finished.
    open: Vec<String>,
    tasks: usize,
    draws: u64,
}

const fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

impl<'a> History<'a> {
    pub(super) fn live(scratch: &'a Scratch, today: Timestamp) -> Result<Self> {
        // These sessions leave no branches, and asking git about each would take longer than all the rest.
        let weir = Workspace { repo: None, ..scratch.open(None)? };
        let ledger = weir.ledger()?;
        let mut past =
            Self { scratch, weir, ledger, today, spent: Vec::new(), open: Vec::new(), tasks: 0, draws: 0 };
        let start = today - DAY * DAYS;
        let mut due = AGENTS.map(|(_, between)| start + minutes(between as i64));
        let mut digest = start;
        while let Some((agent, at)) = due.into_iter().enumerate().min_by_key(|(_, at)| *at)
            && at < today - MARGIN
        {
            if at >= digest && today - at > DAY {
                past.news(at)?;
                digest += minutes(22 * 60);
            }
            let (name, between) = AGENTS[agent];
            if name == "scout" && today - at < SCOUT_SILENT_FOR {
                past.offer(at, name, true)?;
                due[agent] = today;
                continue;
            }
            let length = between * (0.3 + 0.3 * past.draw());
            let length = minutes(length as i64).min(minutes(45)).min(today - MARGIN - at + minutes(9));
            past.session(name, at, length)?;
            let pause = minutes((between * (0.65 + 0.7 * past.draw())) as i64);
            let thinned = (at + pause.mul_f64(THINNING)).min(today - DAY);
            due[agent] = thinned.max(at + pause);
        }
        past.open.iter().try_for_each(|file| std::fs::remove_file(scratch.root().join(file)))?;
        Ok(past)
    }

    /// One more session, which ends with a question.
    pub(super) fn ask(&mut self, work: &str, question: &str) -> Result<()> {
        let at = self.today - MARGIN + minutes(10);
        let granted = self.claim("fixer", at, Some(work))?.context("the demo's task was refused")?;
        self.end(&granted, minutes(12), (Outcome::Blocked, None, Some(question)))
    }

    fn session(&mut self, agent: &str, at: Timestamp, length: SignedDuration) -> Result<()> {
        let lane = (agent == "scout").then(|| if self.draw() < 0.65 { "news" } else { "research" });
        while self.open.len() < 5 {
            self.add_task(at)?;
        }
        match self.draw() {
            ..0.12 if lane.is_none() => self.offer(at - minutes(2), agent, false)?,
            0.8.. => self.weir_at(at - minutes(1))?.route(true).map(drop)?,
            _ => {}
        }
        let mut granted = self.claim(agent, at, lane)?;
        if granted.is_none() && lane.is_some() {
            granted = self.claim(agent, at, None)?;
        }
        let Some(granted) = granted else { return Ok(()) };
        let age = (self.today - at).div_duration_f64(DAY * DAYS);
        let usual = match granted.lease.work.category.as_str() {
            "code" => 0.86,
            "tests" => 0.9 - 0.4 * age,
            "docs" => 0.76,
            "news" => 0.1 + 0.62 * age,
            _ => 0.66,
        };
        let grade = (usual + 0.3 * (self.draw() - 0.5)).clamp(0.05, 1.0);
        let result = match (granted.lease.work.kind, self.draw()) {
            (Kind::Refresh, _) | (Kind::Standing, ..0.15) => (Outcome::Empty, None, Some("Nothing new.")),
            (Kind::Task, ..0.05) => (Outcome::Failed, None, Some("the check failed")),
            (Kind::Task, ..0.09) => (Outcome::Noop, None, Some("the agent changed nothing")),
            (Kind::Task, ..0.17) => (Outcome::Progress, Some(grade), Some("Half of the cases are done.")),
            _ => (Outcome::Done, Some(grade), None),
        };
        self.end(&granted, length, result)
    }

    fn claim(&mut self, agent: &str, at: Timestamp, work: Option<&str>) -> Result<Option<Granted>> {
        self.weir_at(at)?;
        let mut prepared = self.weir.prepare(&mut self.ledger, &[agent], work)?;
        Ok(self.weir.claim(&mut self.ledger, &mut prepared, agent, Holder::Caller)?.granted)
    }

    fn end(
        &mut self,
        Granted { session, lease, brief, .. }: &Granted,
        length: SignedDuration,
        (outcome, grade, note): (Outcome, Option<f64>, Option<&str>),
    ) -> Result<()> {
        let (at, key) = (lease.started_at + length, lease.work.key());
        let cost = length.as_secs_f64() / 60.0 * (0.012 + 0.02 * self.draw());
        let usage = Usage {
            cost_usd: Some((cost * 100.0).round() / 100.0),
            tokens: Some((cost * 310_000.0) as u64),
            reading: (lease.pool.as_deref() == Some("plan")).then(|| self.meter(at)),
            ..Usage::default()
        };
        let grade = grade.map(|grade| Grade::try_from((grade * 100.0).round() / 100.0)).transpose()?;
        let (grade, note) = (grade.or(outcome.usual_grade()), note.map(str::to_owned));
        let transcript = format!(
            "This session is made up: no agent ran.\n→ Read: linkcheck.sh\n→ Bash: sh -n linkcheck.sh\n\
             weir: {outcome} {}\n",
            note.as_deref().unwrap_or_default()
        );
        self.weir_at(at)?;
        self.weir.end(
            &mut self.ledger,
            *session,
            &key,
            Ending { grade, note, usage, ..Ending::new(at, outcome) },
            false,
        )?;
        // Each step reads every task file, so those that have had their session go.
        let file = format!("tasks/{}.md", key.id().unwrap_or_default());
        if outcome != Outcome::Progress && self.open.extract_if(.., |open| *open == file).count() > 0 {
            std::fs::remove_file(self.scratch.root().join(file))?;
        }
        let (state, number) = (self.weir.state(), session.0);
        let files = [(brief_path(&state, number), brief), (transcript_path(&state, number), &transcript)];
        std::fs::create_dir_all(files[0].0.parent().unwrap_or(&state))?;
        Ok(files.iter().try_for_each(|(path, text)| std::fs::write(path, text))?)
    }

    /// What the pool's meter says once a session has ended.
    fn meter(&mut self, at: Timestamp) -> Reading {
        self.spent.push(at);
        let window = |(length, resets_in, share): (u32, i64, f64)| {
            let (span, last) = (minutes(length.into()), self.today + minutes(resets_in));
            let resets_at = last - span * ((last - at).div_duration_f64(span) as i32);
            let sessions = self.spent.iter().filter(|ended| **ended >= resets_at - span).count();
            Window { minutes: length, used: (sessions as f64 * share).min(0.6), resets_at: Some(resets_at) }
        };
        Reading { observed_at: at, windows: WINDOWS.map(window).into() }
    }

    /// An offer that is to lapse is for a task of its own, which then holds up nothing.
    fn offer(&mut self, at: Timestamp, agent: &str, lapses: bool) -> Result<()> {
        let work = lapses.then(|| self.add_task(at)).transpose()?;
        let offering = Offering { work: work.as_deref(), to: Some(agent), ..Offering::default() };
        self.weir_at(at)?.dispatch(offering).map(drop)
    }

    fn add_task(&mut self, at: Timestamp) -> Result<String> {
        let ((category, chore), part) = (CHORES[self.tasks % CHORES.len()], PARTS[self.tasks % PARTS.len()]);
        self.tasks += 1;
        let (id, created) = (format!("chore-{}", self.tasks), at - DAY.mul_f64(20.0 * self.draw()));
        self.scratch.task(
            &id,
            &format!("category: {category}\ncreated: {created:.0}"),
            &format!("{chore} {part}"),
        )?;
        self.open.push(format!("tasks/{id}.md"));
        Ok(id)
    }

    fn news(&mut self, at: Timestamp) -> Result<()> {
        let titles =
            ["A new release of curl", "A change in how grep treats escapes", "A report of a false alarm"];
        let items =
            titles.map(|title| json!({ "id": format!("n{}", (self.draw() * 1e5) as u32), "title": title }));
        self.scratch.write("news.json", json!({ "produced_at": at, "items": items }).to_string())
    }

    /// Moves the clock.
    fn weir_at(&mut self, at: Timestamp) -> Result<&Workspace> {
        self.weir.now = Some(at);
        self.ledger = self.weir.ledger()?;
        Ok(&self.weir)
    }

    /// From 0 to 1, and the same in every demo.
    fn draw(&mut self) -> f64 {
        self.draws += 1;
        let hash = blake3::hash(&self.draws.to_le_bytes());
        f64::from(u16::from_le_bytes([hash.as_bytes()[0], hash.as_bytes()[1]])) / 65_536.0
    }
}
