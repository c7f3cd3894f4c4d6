//! Files of JSON records, one by one, so that a bad record does not take the others with it.

use std::io::{BufRead, BufReader, Read};

use serde_json::value::RawValue;

use super::value::Value;
use super::without_bom;
use crate::error::Fault;
use crate::file::{MIB, TASK_LIMIT, check_size};

/// The most that a file of lines may hold.
pub(crate) const LINES_LIMIT: u64 = 1024 * MIB;

/// Reads JSON Lines, holding one line at a time.
pub(crate) struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    /// The number of the line that the next byte is on.
    number: u32,
}

pub(crate) struct Line<'a> {
    pub number: u32,
    /// With its line ending, if it has one yet.
    pub bytes: &'a [u8],
}

impl<R: Read> Lines<R> {
    pub fn new(reader: R, first: u32) -> Self {
        Self { reader: BufReader::with_capacity(64 * 1024, reader), line: Vec::new(), number: first }
    }

    pub fn next(&mut self) -> Result<Option<Line<'_>>, Fault> {
        self.line.clear();
        let length = self.reader.by_ref().take(TASK_LIMIT + 1).read_until(b'\n', &mut self.line)?;
        let number = self.number;
        check_size(length as u64, TASK_LIMIT).map_err(|fault| fault.on(number))?;
        self.number = number.saturating_add(1);
        Ok((length > 0).then_some(Line { number, bytes: &self.line }))
    }
}

impl<'a> Line<'a> {
    /// `None` for a blank line.
    pub fn record(&self) -> Option<&'a [u8]> {
        Some(without_bom(self.bytes).trim_ascii()).filter(|record| !record.is_empty())
    }

    pub fn is_whole(&self) -> bool {
        self.bytes.ends_with(b"\n")
    }
}

/// The members of a JSON list, unparsed, each with the line that it starts on.
pub(crate) fn members(text: &str) -> Result<impl Iterator<Item = (u32, &[u8])>, Fault> {
    if text.trim().is_empty() {
        return Err(Fault::new("is empty; a list of no tasks is written `[]`"));
    }
    let (mut line, mut counted) = (1, 0);
    Ok(serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(move |member| {
        let start = member.get().as_ptr().addr() - text.as_ptr().addr();
        line += text.as_bytes()[counted..start].iter().filter(|&&byte| byte == b'\n').count() as u32;
        counted = start;
        (line, member.get().as_bytes())
    }))
}

/// Parses a record that is a JSON object.
pub(crate) fn object<'a, T: serde::Deserialize<'a>>(record: &'a [u8]) -> Result<T, Fault> {
    let text = str::from_utf8(record).map_err(|_| Fault::new("is not UTF-8 text; save it as UTF-8"))?;
    if !text.starts_with('{') {
        serde_json::from_str::<Value>(text)?;
        return Err(Fault::new("expected a JSON object"));
    }
    Ok(serde_json::from_str(text)?)
}

/// The faults of one file. A file of some other kind has one on every line, and a few of them tell as much.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Faults {
    first: Vec<Fault>,
    more: usize,
}

impl Faults {
    const MOST: usize = 100;

    pub fn push(&mut self, fault: Fault) {
        if self.first.len() < Self::MOST { self.first.push(fault) } else { self.more += 1 }
    }

    pub fn first(&self) -> Option<&Fault> {
        self.first.first()
    }

    pub fn into_iter(self) -> impl Iterator<Item = Fault> {
        let rest = (self.more > 0).then(|| Fault::new(format!("has {} more problems", self.more)));
        self.first.into_iter().chain(rest)
    }
}
