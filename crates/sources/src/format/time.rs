//! Dates, times and durations as they are written in files.

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};

use super::value::Value;
use crate::Error;
use crate::error::{Fault, quote};

/// Reads a length of time such as `50m`, `1h30m`, `7d` or `2 weeks`. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<SignedDuration, Error> {
    let span = text.trim().parse::<Span>().ok().filter(|span| !span.is_negative());
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()).ok_or_else(|| {
        Error::Invalid(format!("{} is not a duration such as 30s, 50m, 1h30m, 7d or 2 weeks", quote(text)))
    })
}

/// A time as it was written. It is cached in this form, so a change of time zone leaves nothing stale.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum When {
    Exact(Timestamp),
    Local(DateTime),
}

impl When {
    /// Reads ISO 8601, and other spellings that can mean only one day. `01/02/2026` could mean two.
    pub fn parse(text: &str) -> Option<Self> {
        Self::iso(text).or_else(|| Self::with_zone_apart(text)).or_else(|| Self::typed_date(text))
    }

    /// A date, or a date and time with optional seconds and offset.
    fn iso(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let written = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        Some(match pieces.to_numeric_offset() {
            Some(offset) => Self::Exact(offset.to_timestamp(written).unwrap_or(end_near(written))),
            None => Self::Local(written),
        })
    }

    /// `2026-07-01 09:00:00 -04:00`, as YAML and git write it.
    fn with_zone_apart(text: &str) -> Option<Self> {
        let (time, zone) = text.rsplit_once(' ').filter(|(time, _)| time.contains(':'))?;
        let when = Self::iso(&[time, if matches!(zone, "UTC" | "GMT") { "Z" } else { zone }].concat())?;
        matches!(when, Self::Exact(_)).then_some(when)
    }

    fn typed_date(text: &str) -> Option<Self> {
        const FORMATS: [&str; 7] =
            ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y"];
        let mut dates = FORMATS.iter().filter_map(|format| Date::strptime(format, text).ok());
        // With a short year, `01/02/03` would pass for the year 1.
        dates.find(|date| date.year() >= 1000).map(|date| Self::Local(date.into()))
    }

    pub fn in_zone(self, zone: &TimeZone) -> Timestamp {
        match self {
            Self::Exact(time) => time,
            Self::Local(written) => zone.to_timestamp(written).unwrap_or(end_near(written)),
        }
    }

    pub fn in_utc(self) -> Timestamp {
        self.in_zone(&TimeZone::UTC)
    }
}

/// "Never" is often written as the last day of 9999, just past the last timestamp.
fn end_near(written: DateTime) -> Timestamp {
    if written.year() > 0 { Timestamp::MAX } else { Timestamp::MIN }
}

/// The time at which something happened, from a script: ISO 8601, or seconds since 1970.
pub(crate) fn parse_moment(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    When::parse(text).map(|when| when.in_zone(zone)).or_else(|| {
        Timestamp::from_duration(SignedDuration::try_from_secs_f64(text.parse().ok()?).ok()?).ok()
    })
}

/// The moment in the field `name`, if that is not blank.
pub(crate) fn moment_in(field: &Value, name: &str, zone: &TimeZone) -> Result<Option<Timestamp>, Fault> {
    let Some(text) = field.written() else { return Ok(None) };
    let message = || format!("`{name}` is {}, not a time such as 2026-06-01T09:00:00Z", quote(&text));
    parse_moment(&text, zone).map(Some).ok_or_else(|| Fault::new(message()))
}
