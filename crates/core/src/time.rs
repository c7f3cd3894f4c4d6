//! Local days, and lengths of time as people say them.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

pub const DAY: SignedDuration = SignedDuration::from_hours(24);

/// The start of the local day that `at` falls in.
pub fn start_of_day(at: Timestamp, zone: &TimeZone) -> Timestamp {
    at.to_zoned_datetime(zone.clone()).start_of_day().map_or(at, |start| start.timestamp())
}

/// The start of the local day after the one that `at` falls in.
pub fn start_of_next_day(at: Timestamp, zone: &TimeZone) -> Timestamp {
    let start = at.to_zoned_datetime(zone.clone()).tomorrow().and_then(|day| day.start_of_day());
    start.map_or(Timestamp::MAX, |start| start.timestamp())
}

/// `at` moved by `length`, stopping at the ends of the calendar.
pub fn after(at: Timestamp, length: SignedDuration) -> Timestamp {
    at.checked_add(length).unwrap_or(if length.is_negative() { Timestamp::MIN } else { Timestamp::MAX })
}

/// A length in one unit: `45s`, `20m`, `9.7h`, `3.5d`.
pub fn short(length: SignedDuration) -> String {
    match length.as_secs_f64().abs() {
        seconds if seconds < 59.5 => format!("{seconds:.0}s"),
        seconds if seconds < 59.5 * 60.0 => format!("{:.0}m", seconds / 60.0),
        seconds if seconds < 48.0 * 3600.0 => format!("{:.1}h", seconds / 3600.0),
        seconds => format!("{:.1}d", seconds / 86_400.0),
    }
}

/// What a quota window of this many minutes is called: `5h`, `7d`.
pub fn window_name(minutes: u32) -> String {
    short(SignedDuration::from_mins(minutes.into())).replace(".0", "")
}
