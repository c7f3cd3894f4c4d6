//! Trackers that are one file or command of JSON records.

use std::borrow::Borrow;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use weir_core::{Listing, Problem, Task};

use super::draft::Draft;
use super::entry::Entry;
use crate::cache::{BUILD, Slot};
use crate::error::{Fault, quote};
use crate::feed::Content;
use crate::format::decode;
use crate::format::json::{self, Faults, LINES_LIMIT, Lines};
use crate::format::value::Value;
use crate::{Context, Feed, file};

/// In one source. A name takes some 60 bytes of memory, and can be written in two.
const MOST_NAMES: usize = 5_000_000;

/// What sets one such tracker apart from the others.
pub(super) struct Format {
    pub name: &'static str,
    /// One record to a line, rather than a JSON list.
    pub is_lines: bool,
    pub id_key: &'static str,
    /// What to do about a file that is not there.
    pub if_missing: Option<&'static str>,
    /// Makes the entries of a whole file, given a way to visit its records.
    pub parse: fn(&mut Records) -> Result<Vec<Entry>, Fault>,
    pub text: fn(&Value) -> String,
}

/// The records of a feed, and the faults found in them.
pub(super) struct Records<'a> {
    format: &'a Format,
    content: Content,
    faults: Faults,
}

#[derive(Serialize, Deserialize)]
struct Parsed {
    entries: Vec<Entry>,
    faults: Faults,
}

impl Format {
    pub fn read(&self, cx: &Context, feed: &Feed) -> Result<Listing, Problem> {
        let Parsed { entries, faults } = self.load(cx, feed).map_err(|fault| fault.at(feed.place(cx)))?;
        let mut draft = Draft::new(cx, feed.place(cx), None);
        draft.reserve(entries.len());
        for entry in entries.into_iter().map(Ok).chain(faults.into_iter().map(Err)) {
            draft.add(String::new(), entry);
        }
        Ok(draft.finish())
    }

    pub fn text(&self, cx: &Context, feed: &Feed, task: &Task) -> Result<String, Fault> {
        if let Some(text) = self.text_on(task.place.line, cx, feed, task)? {
            return Ok(text);
        }
        // The file has been written again since the task was read.
        let moved = self.load(cx, feed)?.entries.into_iter().find(|entry| entry.id == task.id);
        let text = self.text_on(moved.and_then(|entry| entry.line), cx, feed, task)?;
        text.ok_or_else(|| Fault::new(format!("no longer lists {}", quote(&task.id))))
    }

    fn text_on(
        &self,
        line: Option<u32>,
        cx: &Context,
        feed: &Feed,
        task: &Task,
    ) -> Result<Option<String>, Fault> {
        self.walk(&mut feed.open(cx)?, |number, record| {
            match (Some(number) == line).then(|| json::object::<Value>(record)) {
                Some(Ok(record)) if record.get(self.id_key).text() == Some(&task.id) => {
                    ControlFlow::Break((self.text)(&record))
                }
                _ => ControlFlow::Continue(()),
            }
        })
    }

    fn load(&self, cx: &Context, feed: &Feed) -> Result<Parsed, Fault> {
        let content = feed.open(cx).map_err(|fault| match self.if_missing {
            Some(advice) if feed.is_missing(cx) => Fault::new(format!("{}; {advice}", fault.message)),
            _ => fault,
        })?;
        let slot = Slot::new(cx, &(self.name, feed.place(cx)));
        let version = content.version.map(|version| (&*BUILD, version));
        if let Some(parsed) = version.and_then(|version| slot.load(&version).value()) {
            return Ok(parsed);
        }
        let mut records = Records { format: self, content, faults: Faults::default() };
        let parsed = Parsed { entries: (self.parse)(&mut records)?, faults: records.faults };
        match (parsed.faults.first(), version) {
            // Nothing but faults is some other kind of file, not a tracker without tasks.
            (Some(fault), _) if parsed.entries.is_empty() => return Err(fault.clone()),
            (_, Some(version)) => slot.store(&version, &parsed),
            (_, None) => {}
        }
        Ok(parsed)
    }

    /// Shows `visit` each unparsed record and its line, until it breaks.
    fn walk<T>(
        &self,
        content: &mut Content,
        mut visit: impl FnMut(u32, &[u8]) -> ControlFlow<T>,
    ) -> Result<Option<T>, Fault> {
        if !self.is_lines {
            let bytes = content.bytes()?;
            let text = decode(&bytes)?;
            return Ok(json::members(&text)?
                .try_for_each(|(line, record)| visit(line, record))
                .break_value());
        }
        file::check_size(content.size, LINES_LIMIT)?;
        let mut lines = Lines::new(&mut content.reader, 1);
        while let Some(line) = lines.next()? {
            if let Some(ControlFlow::Break(found)) = line.record().map(|record| visit(line.number, record)) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

impl Records<'_> {
    /// What `read` makes of each record, given its id and line. A record that `is_task` denies is passed over.
    pub fn map<T: Borrow<Entry>>(
        &mut self,
        is_task: fn(&Value) -> bool,
        mut read: impl FnMut(&str, &Value, u32) -> T,
    ) -> Result<Vec<T>, Fault> {
        let (mut all, mut names) = (Vec::new(), 0);
        let key = self.format.id_key;
        let too_many = self.format.walk(&mut self.content, |line, record| {
            match json::object::<Value>(record) {
                Ok(record) if !is_task(&record) => {}
                Ok(record) => match record.get(key).text() {
                    Some(id) => {
                        let read = read(id, &record, line);
                        let Entry { labels, mentions, assignees, .. } = read.borrow();
                        names += labels.len() + mentions.len() + assignees.len();
                        all.push(read);
                    }
                    None => self.faults.push(Fault::new(format!("a record has no `{key}`")).on(line)),
                },
                Err(fault) => self.faults.push(fault.on(line)),
            }
            if names > MOST_NAMES {
                let message =
                    format!("has more than the limit of {MOST_NAMES} labels, assignees and dependencies");
                return ControlFlow::Break(Fault::new(message));
            }
            json::check_count(all.len() + self.faults.len())
                .map_or_else(ControlFlow::Break, ControlFlow::Continue)
        })?;
        too_many.map_or(Ok(all), Err)
    }
}
