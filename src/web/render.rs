//! The templates, and the filters that write figures and times for people.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, State, UndefinedBehavior, Value, escape_formatter};
use weir_core::time::{short, window_name};
use weir_core::{Term, Work};

use super::chart::Span;
use crate::cli::{harmless, show};

macro_rules! templates {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("templates/", $name)))),+] };
}

/// Their names end in `.html`, which is what turns escaping on.
const TEMPLATES: [(&str, &str); 13] = templates![
    "shell.html",
    "frame.html",
    "parts.html",
    "locked.html",
    "error.html",
    "overview.html",
    "queue.html",
    "work.html",
    "review.html",
    "delivery.html",
    "sessions.html",
    "session.html",
    "reports.html"
];

type Time = Serde<Timestamp>;

pub(super) fn environment(zone: TimeZone) -> Environment<'static> {
    let mut env = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    env.set_syntax(syntax.expect("the delimiters are the usual ones"));
    env.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    // Escaping leaves control codes and the marks that turn text around, with which a diff could mislead.
    env.set_formatter(|out, state, value| {
        match value.as_str().filter(|text| !value.is_safe() && misleads(text)) {
            Some(text) => {
                let visible = text.replace("\r\n", "\n").chars().map(visible).collect::<String>();
                escape_formatter(out, state, &Value::from(visible))
            }
            None => escape_formatter(out, state, value),
        }
    });

    env.add_filter("count", |number: u64, noun: &str| show::count(number, noun));
    env.add_filter("percent", |share: Option<f64>| show::or_dash(share, show::percent));
    env.add_filter("dollars", |usd: Option<f64>| show::or_dash(usd, show::dollars));
    env.add_filter("figure", |number: Option<f64>| show::or_dash(number, figure));
    env.add_filter(
        "signed",
        |number: f64| if number < 0.0 { figure(number) } else { format!("+{number:.2}") },
    );
    env.add_filter("thousands", thousands);
    env.add_filter("across", |share: f64| format!("{:.2}%", share.clamp(0.0, 1.0) * 100.0));
    env.add_filter("key", |work: Serde<Work>| work.key().to_string());
    env.add_filter("stack", |terms: Serde<Vec<Term>>, span: Serde<Span>| {
        Value::from(Serde(span.stack(&terms)))
    });
    env.add_filter("window", window_name);
    env.add_filter("until", |start: Time, end: Time| short(*end - *start));
    env.add_filter("distance", |state: &State<'_, '_>, at: Time| distance(*at, now(state)));
    let local = zone.clone();
    env.add_filter("clock", move |state: &State<'_, '_>, at: Time| clock(*at, now(state), &local));
    env.add_filter("weekday", move |at: Time| at.to_zoned_datetime(zone.clone()).strftime("%a").to_string());
    for (name, source) in TEMPLATES {
        env.add_template(name, source)
            .unwrap_or_else(|error| panic!("the built-in {name} is wrong: {error}"));
    }
    env
}

fn visible(c: char) -> char {
    if c == '\n' { c } else { harmless(c) }
}

fn misleads(text: &str) -> bool {
    text.chars().any(|c| visible(c) != c)
}

fn figure(number: f64) -> String {
    format!("{:.2}", number + 0.0).replace('-', "−")
}

fn thousands(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

fn now(state: &State<'_, '_>) -> Timestamp {
    state.lookup("now").and_then(|now| now.as_str()?.parse().ok()).unwrap_or_else(Timestamp::now)
}

/// No finer than a minute, so that a page on which nothing happens stays the same.
fn distance(at: Timestamp, now: Timestamp) -> String {
    match (at - now).as_secs() {
        -59..=0 => "just now".to_owned(),
        1..60 => "within a minute".to_owned(),
        60.. => format!("in {}", short(at - now)),
        _ => format!("{} ago", short(now - at)),
    }
}

/// A local time, with as much of its date as it takes.
pub(super) fn clock(at: Timestamp, now: Timestamp, zone: &TimeZone) -> String {
    let (local, today) = (at.to_zoned_datetime(zone.clone()), now.to_zoned_datetime(zone.clone()).date());
    let format = match (at - now).as_hours().abs() {
        _ if local.date() == today => "%H:%M",
        ..144 => "%a %H:%M",
        _ if local.year() == today.year() => "%-d %b %H:%M",
        _ => "%-d %b %Y %H:%M",
    };
    local.strftime(format).to_string()
}
