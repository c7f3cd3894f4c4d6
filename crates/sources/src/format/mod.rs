//! The notations that trackers and feeds are written in.

pub(crate) mod front_matter;
pub(crate) mod json;
pub(crate) mod time;
pub(crate) mod value;
pub(crate) mod yaml;

use std::borrow::Cow;

use crate::error::Fault;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// Bytes as text, without any byte order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.lines().zip(1..).find(|(line, _)| line.contains(char::REPLACEMENT_CHARACTER));
        return Err(Fault::new("is not UTF-8 text; save it as UTF-8").on(line.map(|(_, number)| number)));
    }
    Ok(text)
}

/// A finite number.
pub(crate) fn parse_number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

pub(crate) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}
