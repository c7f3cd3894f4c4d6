//! RSS and Atom feeds as a supply.
//!
//! Their own dates are not used: many servers stamp each response with the time of the request.

use quick_xml::events::Event;
use weir_core::Item;

use super::supply::made_up_id;
use crate::error::{Fault, shorten};
use crate::file::{MIB, check_size};
use crate::format::without_bom;

const LIMIT: u64 = 32 * MIB;
const MOST_DEPTH: usize = 100;
const MOST_ELEMENTS: usize = 500_000;

pub(super) fn is_xml(bytes: &[u8]) -> bool {
    without_bom(bytes).trim_ascii_start().starts_with(b"<")
}

pub(super) fn parse(bytes: &[u8]) -> Result<Vec<Item>, Fault> {
    let fault =
        |cause: &dyn ToString| Fault::new(format!("invalid feed: {}", shorten(&cause.to_string(), 200)));
    check_size(bytes.len() as u64, LIMIT)?;
    check_shape(bytes)?;
    match rss::Channel::read_from(bytes) {
        Ok(channel) => Ok(channel.items().iter().filter_map(from_rss).collect()),
        Err(rss::Error::InvalidStartTag) => match atom_syndication::Feed::read_from(bytes) {
            Ok(feed) => Ok(feed.entries().iter().filter_map(from_atom).collect()),
            Err(atom_syndication::Error::InvalidStartTag) => {
                Err(Fault::new("is XML or HTML, but neither RSS nor Atom"))
            }
            Err(error) => Err(fault(&error)),
        },
        Err(error) => Err(fault(&error)),
    }
}

/// The feed parsers recurse into extensions, and hold hundreds of bytes for each element.
fn check_shape(bytes: &[u8]) -> Result<(), Fault> {
    let (mut reader, mut depth, mut elements) = (quick_xml::Reader::from_reader(bytes), 0_usize, 0);
    while depth <= MOST_DEPTH && elements <= MOST_ELEMENTS {
        match reader.read_event() {
            Ok(Event::Start(_)) => (depth, elements) = (depth + 1, elements + 1),
            Ok(Event::Empty(_)) => elements += 1,
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            // They read with the same parser, so they stop at the same place, and say why.
            Ok(Event::Eof) | Err(_) => return Ok(()),
            Ok(_) => {}
        }
    }
    Err(Fault::new(format!("is over the limit of {MOST_ELEMENTS} elements, nested {MOST_DEPTH} deep")))
}

fn from_rss(entry: &rss::Item) -> Option<Item> {
    item(
        entry.guid().map(rss::Guid::value),
        entry.title(),
        entry.link(),
        entry.content().or(entry.description()),
    )
}

fn from_atom(entry: &atom_syndication::Entry) -> Option<Item> {
    let link = entry.links().iter().find(|link| link.rel() == "alternate").map(|link| link.href());
    let content = entry.content().and_then(|content| content.value());
    item(Some(entry.id()), Some(entry.title()), link, content.or(entry.summary().map(|text| text.as_str())))
}

/// `None` for an entry with nothing in it.
fn item(id: Option<&str>, title: Option<&str>, link: Option<&str>, text: Option<&str>) -> Option<Item> {
    let [id, title, link, text] =
        [id, title, link, text].map(|part| part.map(str::trim).filter(|part| !part.is_empty()));
    let title = title.map(str::to_owned).or_else(|| Some(shorten(text.or(link).or(id)?, 80)))?;
    // The link alone will not do: a changelog's entries often all point at one page.
    let id = id.map_or_else(|| made_up_id(&title, link.or(text).unwrap_or_default()), str::to_owned);
    let body = [link, text].into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    Some(Item { id, title, body, points: 0.0 })
}
