//! The local times of the week at which an agent may start work.

use std::str::FromStr;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use crate::time::after;

const DAY: i64 = 24 * 60;
const WEEK: i64 = 7 * DAY;
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Such as `22:00-07:00`, `sat-sun` or `mon-fri 18:00-08:00`. The days are those on which the span starts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hours {
    /// Each in minutes since Monday began.
    starts: Vec<i64>,
    minutes: i64,
}

impl Hours {
    /// When the next of `all` begins, if there are any and `now` is in none of them.
    pub(crate) fn closed_until(all: &[Self], now: &ZonedDateTime) -> Option<Timestamp> {
        let day = i64::from(now.weekday().to_monday_zero_offset());
        let minute = day * DAY + i64::from(now.hour()) * 60 + i64::from(now.minute());
        let wait = |hours: &Self, start: i64| match (minute - start).rem_euclid(WEEK) {
            since if since < hours.minutes => 0,
            since => WEEK - since,
        };
        let waits = all.iter().flat_map(|hours| hours.starts.iter().map(move |start| wait(hours, *start)));
        let wait = SignedDuration::from_mins(waits.min().filter(|wait| *wait > 0)?);
        Some(after(now.timestamp(), wait - SignedDuration::new(now.second().into(), now.subsec_nanosecond())))
    }
}

impl FromStr for Hours {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let text = text.trim().to_lowercase().replace('–', "-");
            let (days, times) = text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len()));
            let (first, last) =
                if days.is_empty() && !times.is_empty() { (0, 6) } else { span(days, weekday)? };
            let (from, to) = if times.is_empty() {
                (0, DAY)
            } else {
                span(times, minute).filter(|(from, to)| from != to)?
            };
            let starts = (0..=(last - first).rem_euclid(7)).map(|day| (first + day) % 7 * DAY + from);
            Some(Self { starts: starts.collect(), minutes: (to - from - 1).rem_euclid(DAY) + 1 })
        };
        parse()
            .ok_or_else(|| format!("`{text}` is not like `22:00-07:00`, `sat-sun` or `mon-fri 18:00-08:00`"))
    }
}

fn span(text: &str, read: fn(&str) -> Option<i64>) -> Option<(i64, i64)> {
    let (from, to) = text.split_once('-').unwrap_or((text, text));
    read(from.trim()).zip(read(to.trim()))
}

fn weekday(word: &str) -> Option<i64> {
    WEEKDAYS.iter().position(|day| word.len() >= 3 && day.starts_with(word)).map(|day| day as i64)
}

fn minute(time: &str) -> Option<i64> {
    let (hour, minute) = time.split_once(':').unwrap_or((time, "0"));
    let (hour, minute): (u8, u8) = (hour.parse().ok()?, minute.parse().ok().filter(|minute| *minute < 60)?);
    Some(i64::from(hour) * 60 + i64::from(minute)).filter(|minute| *minute <= DAY)
}
