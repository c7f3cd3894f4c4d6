//! What a supply lane's feed lists.

use foldhash::{HashSet, HashSetExt};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::value::RawValue;
use weir_core::{Item, Supply};

use super::{DOCUMENT_LIMIT, Feed, syndication};
use crate::error::{Fault, quote};
use crate::format::time::moment_in;
use crate::format::value::Value;
use crate::format::{decode, parse_number};
use crate::{Context, Error, cache, file};

impl Feed {
    pub fn supply(&self, cx: &Context) -> Supply {
        let read = || -> Result<Supply, Fault> {
            let mut content = self.open(cx)?;
            let (produced_at, items) = parse(&content.bytes()?, &cx.zone)?;
            Ok(Supply::Listed { produced_at: produced_at.unwrap_or(content.changed_at), items })
        };
        read().unwrap_or_else(|fault| {
            let why = fault.at(self.place(cx)).to_string();
            if self.is_missing(cx) { Supply::Missing { why } } else { Supply::Unreadable { why } }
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

#[derive(Deserialize)]
#[serde(expecting = "a list of items, or an object with `items`")]
struct Document<'a> {
    #[serde(default, borrow)]
    produced_at: Value<'a>,
    items: Vec<Listed>,
}

/// An item that has been checked. It is made while parsing, so that a fault gets its line.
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

fn parse(bytes: &[u8], zone: &TimeZone) -> Result<(Option<Timestamp>, Vec<Item>), Fault> {
    if syndication::is_xml(bytes) {
        return Ok((None, without_repeats(syndication::parse(bytes)?)));
    }
    let text = decode(bytes)?;
    let Document { produced_at, items } = match text.trim_start().chars().next() {
        None => return Err(Fault::new("is empty; a supply of no items is written `[]`")),
        Some('[') => Document { produced_at: Value::Null, items: serde_json::from_str(&text)? },
        Some(_) => serde_json::from_str(&text)?,
    };
    let items = without_repeats(items.into_iter().map(|listed| listed.0).collect());
    Ok((moment_in(&produced_at, "produced_at", zone)?, items))
}

/// Of items with one id, keeps the first.
fn without_repeats(mut items: Vec<Item>) -> Vec<Item> {
    let mut seen = HashSet::with_capacity(items.len());
    let is_first: Vec<bool> = items.iter().map(|item| seen.insert(&*item.id)).collect();
    let mut is_first = is_first.into_iter();
    items.retain(|_| is_first.next() == Some(true));
    items
}
