//! Files of JSON records, one by one, so that a bad record does not take the others with it.

use std::borrow::Cow;
use std::fmt;
use std::io::{BufRead, BufReader, Read};

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, SeqAccess, Visitor};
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
    Ok(with_lines(text, serde_json::from_str(text)?))
}

/// `members` are parts of `text`.
pub(crate) fn with_lines<'a>(
    text: &'a str,
    members: List<&'a RawValue>,
) -> impl Iterator<Item = (u32, &'a [u8])> {
    let (mut line, mut counted) = (1, 0);
    members.0.into_iter().map(move |member| {
        let start = member.get().as_ptr().addr() - text.as_ptr().addr();
        line += text.as_bytes()[counted..start].iter().filter(|&&byte| byte == b'\n').count() as u32;
        counted = start;
        (line, member.get().as_bytes())
    })
}

/// A list of records, which is refused as soon as it has too many.
pub(crate) struct List<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(record) = list.next_element()? {
            self.0.push(record);
            check_count(self.0.len()).map_err(|fault| A::Error::custom(fault.message))?;
        }
        Ok(self)
    }
}

/// Tasks, items, sessions or decisions, in one source or feed.
pub(crate) fn check_count(records: usize) -> Result<(), Fault> {
    const MOST_RECORDS: usize = 1_000_000;
    if records > MOST_RECORDS {
        return Err(Fault::new(format!("has more than the limit of {MOST_RECORDS} records")));
    }
    Ok(())
}

/// Whether more text could still make `record` a JSON object.
pub(crate) fn is_cut_short(record: &[u8]) -> bool {
    let error = serde_json::from_slice::<IgnoredAny>(record).err();
    record.starts_with(b"{") && error.is_some_and(|error| error.is_eof())
}

/// With quotes around each `NaN` and `Infinity`, which Python writes for such numbers and JSON does not have.
pub(crate) fn quote_non_finite(text: &str) -> Cow<'_, str> {
    let (mut quoted, mut copied) = (String::new(), 0);
    let (mut in_string, mut is_escaped) = (false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'"' if !is_escaped => in_string = !in_string,
            b'N' | b'I' | b'-' if !in_string && at >= copied => {
                let mut words = ["NaN", "Infinity", "-Infinity"].into_iter();
                if let Some(word) = words.find(|word| text[at..].starts_with(word)) {
                    quoted.extend([&text[copied..at], "\"", word, "\""]);
                    copied = at + word.len();
                }
            }
            _ => {}
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    if copied == 0 { text.into() } else { (quoted + &text[copied..]).into() }
}

/// Parses a record that is a JSON object.
pub(crate) fn object<'a, T: Deserialize<'a>>(record: &'a [u8]) -> Result<T, Fault> {
    check_size(record.len() as u64, TASK_LIMIT)?;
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

    pub fn len(&self) -> usize {
        self.first.len() + self.more
    }

    pub fn first(&self) -> Option<&Fault> {
        self.first.first()
    }

    pub fn into_iter(self) -> impl Iterator<Item = Fault> {
        let rest = (self.more > 0).then(|| Fault::new(format!("has {} more problems", self.more)));
        self.first.into_iter().chain(rest)
    }
}
