//! Sessions that ran without weir, from the `session-records.jsonl` of gptme-sessions.

use std::io::{Read, Seek};

use foldhash::{HashSet, HashSetExt};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use weir_core::{Grade, Outcome, PastSession, Problem, time};

use super::Feed;
use crate::error::{Fault, quote};
use crate::format::json::{self, Faults, LINES_LIMIT, Lines};
use crate::format::time::parse_moment;
use crate::format::value::Value;
use crate::{Context, Error, cache, file};

/// What a history feed holds beyond a [`Cursor`].
#[derive(Debug, Clone, PartialEq)]
pub struct History {
    /// Oldest first, with unique ids. One that was seen before may come again, changed or not.
    pub sessions: Vec<PastSession>,
    pub problems: Vec<Problem>,
    pub cursor: Cursor,
    /// It holds all that the feed does, not only what was added.
    pub is_whole: bool,
}

impl History {
    /// A category's name as a history gives it: in lower case, with `-`.
    pub fn category(name: &str) -> String {
        name.to_lowercase().replace('_', "-")
    }
}

/// How much of a history feed has been read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// Of the feed's content at the time. While it stays, there is nothing to read.
    version: Option<String>,
    bytes: u64,
    newlines: u32,
    /// Of those bytes. While they stay, the feed has only been appended to.
    digest: String,
}

impl Feed {
    pub fn history(&self, cx: &Context, seen: Option<&Cursor>) -> Result<History, Error> {
        self.read_history(cx, seen).map_err(|fault| fault.error_at(self.place(cx)))
    }

    fn read_history(&self, cx: &Context, seen: Option<&Cursor>) -> Result<History, Fault> {
        let mut content = self.open(cx)?;
        let version = content.version.map(|version| hex(version.into()));
        if let Some(seen) = seen.filter(|seen| version.is_some() && seen.version == version) {
            return Ok(History {
                sessions: Vec::new(),
                problems: Vec::new(),
                cursor: seen.clone(),
                is_whole: false,
            });
        }
        file::check_size(content.size, LINES_LIMIT)?;

        let mut hasher = blake3::Hasher::new();
        let mut newlines = 0;
        if let Some(seen) = seen {
            if hex(hasher.update_reader((&mut content.reader).take(seen.bytes))?.finalize()) == seen.digest {
                newlines = seen.newlines;
            } else {
                hasher.reset();
                content.reader.rewind()?;
            }
        }
        let from_start = hasher.count() == 0;

        let (mut sessions, mut faults, mut any_record) = (Vec::new(), Faults::default(), false);
        let mut lines = Lines::new(content.reader, newlines + 1);
        let mut unhashed = Vec::new();
        while let Some(line) = lines.next()? {
            let mut flaw = |fault: Fault| faults.push(fault.on(line.number));
            match line
                .record()
                .map(|record| json::object(record).and_then(|it| Record::session(it, &mut flaw)))
            {
                None => {}
                Some(Ok(session)) => {
                    any_record = true;
                    sessions.extend(session);
                }
                // Its writer may not be done. It stays ahead of the cursor, to be read again.
                Some(Err(_)) if !line.is_whole() && line.record().is_some_and(json::is_cut_short) => break,
                Some(Err(fault)) => flaw(fault),
            }
            json::check_count(sessions.len() + faults.len())?;
            newlines += u32::from(line.is_whole());
            // Hashing is several times quicker in large pieces.
            unhashed.extend_from_slice(line.bytes);
            if unhashed.len() >= 64 * 1024 {
                hasher.update(&unhashed);
                unhashed.clear();
            }
        }
        hasher.update(&unhashed);
        if let Some(fault) = faults.first().filter(|_| from_start && !any_record) {
            return Err(fault.clone());
        }
        Ok(History {
            sessions: in_order(sessions),
            problems: faults.into_iter().map(|fault| fault.at(self.place(cx))).collect(),
            cursor: Cursor { version, bytes: hasher.count(), newlines, digest: hex(hasher.finalize()) },
            is_whole: from_start,
        })
    }
}

fn hex(hash: blake3::Hash) -> String {
    hash.to_hex()[..32].to_owned()
}

/// Oldest first. Of records with one id, the last in the file wins.
fn in_order(mut sessions: Vec<PastSession>) -> Vec<PastSession> {
    let mut seen = HashSet::with_capacity(sessions.len());
    let mut is_last: Vec<bool> = sessions.iter().rev().map(|session| seen.insert(&*session.id)).collect();
    sessions.retain(|_| is_last.pop() == Some(true));
    sessions.sort_by_key(|session| session.started_at);
    sessions
}

/// Only the fields that are used: a real record has dozens more.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Record<'a> {
    session_id: Value<'a>,
    timestamp: Value<'a>,
    start_time: Value<'a>,
    end_time: Value<'a>,
    duration_seconds: Value<'a>,
    run_type: Value<'a>,
    category: Value<'a>,
    outcome: Value<'a>,
    exit_code: Value<'a>,
    trajectory_grade: Value<'a>,
    harness: Value<'a>,
    model: Value<'a>,
    token_count: Value<'a>,
    input_tokens: Value<'a>,
    output_tokens: Value<'a>,
    cost_usd: Value<'a>,
}

impl Record<'_> {
    /// `None` for a run that looks after the agent rather than doing its work. A `flaw` loses one figure.
    fn session(self, mut flaw: impl FnMut(Fault)) -> Result<Option<PastSession>, Fault> {
        let is_self_review = |field: &Value| field.is("self-review") || field.is("self_review");
        if self.run_type.is("operator") || is_self_review(&self.run_type) || is_self_review(&self.category) {
            return Ok(None);
        }
        let (started_at, ended_at) =
            self.times().ok_or_else(|| Fault::new("has no `timestamp` or `start_time` that can be read"))?;
        // Made of what stays the same when the record is written again with its grade.
        let made_up_id = || hex(cache::digest(&(started_at, self.harness.text(), self.run_type.text())));
        let count = |field: &Value| field.number().filter(|count| *count >= 0.0);
        let parts = [&self.input_tokens, &self.output_tokens].into_iter().filter_map(count);
        let grade = self.trajectory_grade.number().and_then(|grade| Grade::try_from(grade).ok());
        if let (None, Some(text)) = (grade, self.trajectory_grade.written()) {
            flaw(Fault::new(format!("`trajectory_grade` is {}, not a grade from 0 to 1", quote(&text))));
        }
        Ok(Some(PastSession {
            id: self.session_id.string().unwrap_or_else(made_up_id),
            started_at,
            ended_at,
            outcome: self.outcome(),
            grade,
            category: self.category.text().map(History::category),
            model: self.model.string().filter(|model| model != "unknown"),
            tokens: count(&self.token_count).or(parts.reduce(|a, b| a + b)).map(|tokens| tokens as u64),
            cost_usd: count(&self.cost_usd),
        }))
    }

    fn times(&self) -> Option<(Timestamp, Timestamp)> {
        let seconds = self.duration_seconds.number().map_or(0, |seconds| seconds.max(0.0) as i64);
        let length = SignedDuration::from_secs(seconds);
        let end = moment(&self.end_time);
        let start = moment(&self.start_time)
            .or_else(|| end.filter(|_| seconds > 0).map(|end| time::after(end, -length)))
            .or_else(|| moment(&self.timestamp))
            .or(end)?;
        Some((start, end.unwrap_or_else(|| time::after(start, length)).max(start)))
    }

    fn outcome(&self) -> Option<Outcome> {
        /// What `timeout` exits with. Such a run may still have delivered.
        const TIMED_OUT: f64 = 124.0;
        let crashed = || self.exit_code.number().is_some_and(|code| code != 0.0 && code != TIMED_OUT);
        match &self.outcome {
            word if word.is("productive") => Some(Outcome::Done),
            word if word.is("noop") => Some(Outcome::Noop),
            word if word.is("failed") || word.is("violated_policy") => Some(Outcome::Failed),
            Value::Null if crashed() => Some(Outcome::Failed),
            _ => None,
        }
    }
}

fn moment(field: &Value) -> Option<Timestamp> {
    let text = field.text()?;
    parse_moment(text, &TimeZone::UTC).or_else(|| {
        // Old files have an hour 24, which gptme-sessions keeps within the same day.
        parse_moment(&text.replacen("T24:00:00", "T23:59:59", 1).replacen("T24:", "T23:", 1), &TimeZone::UTC)
    })
}
