//! Where things go in a chart. Places are shares of its width, so that it fits any screen.

use std::fmt::Write;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use weir_core::time::{DAY, after, short};
use weir_core::{Scored, Session, SessionId, Term};

use super::render::clock;
use crate::cli::show::dollars;
use crate::ops::Activity;

/// Sessions that overlap in greater number than this are drawn over each other.
const MOST_TRACKS: usize = 8;
const HOURS_PER_TICK: i8 = 4;
/// A session of a few seconds is still to be seen.
const NARROWEST: f64 = 0.004;
const MOST_POINTS: usize = 160;

/// The scale that the scores on one page share.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Span {
    /// Where 0 is.
    zero: f64,
    per_point: f64,
}

#[derive(Debug, Serialize)]
pub(super) struct Segment<'a> {
    term: &'a Term,
    x: f64,
    width: f64,
}

impl Span {
    pub(super) fn of<'a>(scores: impl IntoIterator<Item = &'a Scored>) -> Self {
        let (mut lost, mut gained) = (0.0_f64, 1.0_f64);
        for scored in scores {
            let points = || scored.terms.iter().map(|term| term.points);
            lost = lost.max(-points().filter(|points| *points < 0.0).sum::<f64>());
            gained = gained.max(points().filter(|points| *points > 0.0).sum());
        }
        Self { zero: lost / (lost + gained), per_point: 1.0 / (lost + gained) }
    }

    /// Gains go right from 0, one after the other, and losses go left.
    pub(super) fn stack(self, terms: &[Term]) -> Vec<Segment<'_>> {
        let (mut left, mut right) = (self.zero, self.zero);
        let segments = terms.iter().map(|term| {
            let width = term.points.abs() * self.per_point;
            if term.points < 0.0 {
                left -= width;
                Segment { term, x: left, width }
            } else {
                right += width;
                Segment { term, x: right - width, width }
            }
        });
        segments.collect()
    }
}

/// The last day's sessions, by agent.
#[derive(Debug, Serialize)]
pub(super) struct Timeline<'a> {
    rows: Vec<Row<'a>>,
    ticks: Vec<(f64, String)>,
    is_cut: bool,
}

#[derive(Debug, Serialize)]
struct Row<'a> {
    agent: &'a str,
    /// Where the last bar of each track ends.
    tracks: Vec<f64>,
    bars: Vec<Bar>,
}

#[derive(Debug, Serialize)]
struct Bar {
    session: SessionId,
    x: f64,
    width: f64,
    track: usize,
    outcome: &'static str,
    label: String,
}

impl<'a> Timeline<'a> {
    pub(super) fn new(
        agents: impl Iterator<Item = &'a str>,
        activity: &'a Activity,
        now: Timestamp,
        zone: &TimeZone,
    ) -> Self {
        let end = next_minute(now);
        let start = after(end, -DAY);
        let place = |at| share(at, start, end);
        let row = |agent| Row { agent, tracks: Vec::new(), bars: Vec::new() };
        let mut rows: Vec<Row<'_>> = agents.map(row).collect();
        for session in activity.sessions.iter().rev() {
            let index = rows.iter().position(|row| row.agent == session.agent).unwrap_or_else(|| {
                rows.push(row(&session.agent));
                rows.len() - 1
            });
            let (from, to) = (place(session.started_at), place(session.ended_at.unwrap_or(end)));
            rows[index].add(session, from, to, clock(session.started_at, now, zone));
        }
        let hours = (0..=24).map(|hour| after(start, SignedDuration::from_hours(hour)));
        let ticks = hours.filter_map(|at| {
            let local = at.to_zoned_datetime(zone.clone());
            let x = place(after(at, SignedDuration::from_mins(-i64::from(local.minute()))));
            (local.hour() % HOURS_PER_TICK == 0 && (0.03..0.97).contains(&x))
                .then(|| (x, format!("{:02}:00", local.hour())))
        });
        Self { rows, ticks: ticks.collect(), is_cut: activity.is_cut }
    }
}

impl Row<'_> {
    fn add(&mut self, session: &Session, from: f64, to: f64, started: String) {
        let free = self.tracks.iter().position(|end| *end <= from);
        let track = free.unwrap_or(self.tracks.len().min(MOST_TRACKS - 1));
        self.tracks.resize(self.tracks.len().max(track + 1), 0.0);
        self.tracks[track] = to;
        let outcome = match (session.outcome, session.ended_at) {
            (Some(outcome), _) => outcome.as_str(),
            (None, Some(_)) => "unknown",
            (None, None) => "running",
        };
        let took = session.ended_at.map(|ended| short(ended - session.started_at));
        let facts = [Some(started), Some(outcome.to_owned()), took, session.cost_usd.map(dollars)];
        let facts: Vec<String> = facts.into_iter().flatten().collect();
        let label = format!("#{} {}\n{}", session.session, session.work.title, facts.join(" · "));
        let width = (to - from).max(NARROWEST);
        self.bars.push(Bar {
            session: session.session,
            x: from.min(1.0 - width),
            width,
            track,
            outcome,
            label,
        });
    }
}

/// A value from 0 to 1 over time, in a box of 100 by 100.
#[derive(Debug, Serialize)]
pub(super) struct Line {
    points: String,
    /// Where it begins.
    from: f64,
}

impl Line {
    /// `values` are oldest first. The last one holds until `until`.
    pub(super) fn new(values: &[(Timestamp, f64)], since: Timestamp, until: Timestamp) -> Self {
        let first = values.partition_point(|(at, _)| *at < since).saturating_sub(1);
        let values = &values[first..values.partition_point(|(at, _)| *at <= until).max(first)];
        let thinned = values.rchunks(values.len().div_ceil(MOST_POINTS).max(1)).rev().filter_map(<[_]>::last);
        let held = values.last().map(|(_, value)| (until, *value));
        let end = next_minute(until);
        let (mut points, mut from) = (String::new(), None);
        for (at, value) in thinned.copied().chain(held) {
            let x = if at == until { 100.0 } else { share(at, end - (until - since), end) * 100.0 };
            from.get_or_insert(x);
            let _ = write!(points, "{x:.1},{:.1} ", (1.0 - value) * 100.0);
        }
        Self { points, from: from.unwrap_or(100.0) }
    }
}

fn share(at: Timestamp, start: Timestamp, end: Timestamp) -> f64 {
    (at - start).div_duration_f64(end - start).clamp(0.0, 1.0)
}

/// Charts move on once a minute, so that a page on which nothing happens stays the same.
fn next_minute(at: Timestamp) -> Timestamp {
    Timestamp::from_second((at.as_second().div_euclid(60) + 1) * 60).unwrap_or(at)
}
