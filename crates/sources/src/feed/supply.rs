//! What a supply lane's feed lists.

use foldhash::{HashSet, HashSetExt};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::value::RawValue;
use weir_core::{Item, Problem, Supply, time};

use super::{DOCUMENT_LIMIT, Feed, syndication};
use crate::error::{Fault, quote};
use crate::format::json::{self, Faults, List};
use crate::format::time::moment_in;
use crate::format::value::Value;
use crate::format::{decode, parse_number};
use crate::{Context, Error, cache, file};

impl Feed {
    /// Also gives the items that cannot be read, and are left out. `now` stands in for the clock.
    pub fn supply(&self, cx: &Context, now: Option<Timestamp>) -> (Supply, Vec<Problem>) {
        let read = || -> Result<_, Fault> {
            let mut content = self.open(cx)?;
            let Parsed { mut produced_at, items, mut faults } = parse(&content.bytes()?, &cx.zone)?;
            // A wrong date would keep the supply fresh, and its lane from renewing it, until that day.
            let latest = time::after(now.unwrap_or(Timestamp::MIN).max(Timestamp::now()), time::DAY);
            if let Some(stated) = produced_at.take_if(|stated| *stated > latest) {
                faults.push(Fault::new(format!("`produced_at` is in the future, {stated}, and is ignored")));
            }
            let supply = Supply::Listed { produced_at: produced_at.unwrap_or(content.changed_at), items };
            Ok((supply, faults.into_iter().map(|fault| fault.at(self.place(cx))).collect()))
        };
        read().unwrap_or_else(|fault| {
            let why = fault.at(self.place(cx)).to_string();
            (
                if self.is_missing(cx) { Supply::Missing { why } } else { Supply::Unreadable { why } },
                Vec::new(),
            )
        })
    }
}

/// Checks that [`Feed::supply`] could read a file of these bytes.
pub fn validate_supply(bytes: &[u8]) -> Result<(), Error> {
    let parsed =
        file::check_size(bytes.len() as u64, DOCUMENT_LIMIT).and_then(|()| parse(bytes, &TimeZone::UTC));
    parsed.map(drop).map_err(|Fault { line, message }| match line {
        Some(line) => Error::Invalid(format!("line {line}: {message}")),
        None => Error::Invalid(message),
    })
}

#[derive(Default)]
struct Parsed {
    produced_at: Option<Timestamp>,
    items: Vec<Item>,
    faults: Faults,
}

#[derive(Deserialize)]
#[serde(expecting = "a list of items, or an object with `items`")]
struct Document<'a, T> {
    #[serde(default, borrow)]
    produced_at: Value<'a>,
    items: List<T>,
}

/// An item that has been checked.
#[derive(Deserialize)]
#[serde(try_from = "Written")]
struct Listed(Item);

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", expecting = "an item: {id, title, body, points}")]
struct Written<'a> {
    id: Value<'a>,
    title: Value<'a>,
    body: Value<'a>,
    /// Unparsed, since a [`Value`] would print each number only for it to be parsed again.
    points: Option<&'a RawValue>,
}

impl TryFrom<Written<'_>> for Listed {
    type Error = String;

    fn try_from(item: Written) -> Result<Self, String> {
        let text = item.points.map_or("0", |points| points.get().trim_matches('"'));
        let points =
            parse_number(text).ok_or_else(|| format!("`points` is {}, not a number", quote(text)))?;
        let body = item.body.into_text().unwrap_or_default().into_owned();
        let id = item.id.string().or_else(|| Some(made_up_id(item.title.text()?, "")));
        let id = id.ok_or("an item has neither an `id` nor a `title`")?;
        Ok(Self(Item { title: item.title.string().unwrap_or_else(|| id.clone()), id, body, points }))
    }
}

/// An id for an item that has none, which stays the same each time it is listed.
pub(super) fn made_up_id(title: &str, detail: &str) -> String {
    cache::digest(&(title, detail)).to_hex()[..16].to_owned()
}

fn parse(bytes: &[u8], zone: &TimeZone) -> Result<Parsed, Fault> {
    if syndication::is_xml(bytes) {
        return Ok(Parsed { items: without_repeats(syndication::parse(bytes)?), ..Parsed::default() });
    }
    let text = decode(bytes)?;
    // Most supplies have no fault, and one pass reads them in half the time.
    if let Ok(Document { produced_at, items }) = document::<Listed>(&text) {
        let items = without_repeats(items.0.into_iter().map(|listed| listed.0).collect());
        return Ok(Parsed {
            produced_at: moment_in(&produced_at, "produced_at", zone)?,
            items,
            ..Parsed::default()
        });
    }
    let text = json::quote_non_finite(&text);
    let Document { produced_at, items: members } = document(&text)?;
    let (mut items, mut faults) = (Vec::new(), Faults::default());
    for (line, member) in json::with_lines(&text, members) {
        match json::object::<Written>(member).and_then(|item| Listed::try_from(item).map_err(Fault::new)) {
            Ok(Listed(item)) => items.push(item),
            Err(fault) => faults.push(fault.on(line)),
        }
    }
    // Nothing but faults is some other kind of list, not a supply that has run dry.
    if let Some(fault) = faults.first().filter(|_| items.is_empty()) {
        return Err(fault.clone());
    }
    Ok(Parsed {
        produced_at: moment_in(&produced_at, "produced_at", zone)?,
        items: without_repeats(items),
        faults,
    })
}

fn document<'a, T: Deserialize<'a>>(text: &'a str) -> Result<Document<'a, T>, Fault> {
    Ok(match text.trim_start().chars().next() {
        None => return Err(Fault::new("is empty; a supply of no items is written `[]`")),
        Some('[') => Document { produced_at: Value::Null, items: serde_json::from_str(text)? },
        Some(_) => serde_json::from_str(text)?,
    })
}

/// Of items with one id, keeps the first.
fn without_repeats(mut items: Vec<Item>) -> Vec<Item> {
    let mut seen = HashSet::with_capacity(items.len());
    let is_first: Vec<bool> = items.iter().map(|item| seen.insert(&*item.id)).collect();
    let mut is_first = is_first.into_iter();
    items.retain(|_| is_first.next() == Some(true));
    items
}
