//! How each operation's result looks to people.

mod decision;
mod demo;
mod fleet;
mod progress;
mod reports;
mod sessions;
mod set_up;

pub use decision::{claimed, decision, dispatch, ready, score, what_if, why};
pub use demo::{contest, results};
pub use fleet::{init, paused, retried, route, status, supply};
pub use progress::notice;
pub use reports::{experiments, quality, replay, routing, term_effects, yields};
pub use sessions::{
    delivered, ended, renewal, review, session_log, session_rows, sessions, settled, transcript,
};
pub use set_up::{checks, entrance};

/// Titles and notes in a table are cut to this many columns.
const TEXT_WIDTH: usize = 60;

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub fn dollars(usd: f64) -> String {
    format!("${usd:.2}")
}

/// A figure, or a dash where it is unknown.
pub fn or_dash<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "–".to_owned(), show)
}

/// "1 task", "2 tasks".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}
