//! What people and scripts see of weir's decisions, through the binary.

#[path = "../kit/mod.rs"]
mod kit;

mod claims;
mod doctor;
mod insight;
mod living;
mod mcp;
mod quality;
mod quota;
mod routing;
mod screens;
mod supply;
mod trackers;

use serde_json::{Value, json};

use kit::{Scene, at, list};

/// Without the draw, scores can be worked out by hand.
const NO_LUCK: &str = "[terms]\nquality = 0\nmonotony = 0\n";

/// A standing lane that never rests.
fn lane(name: &str, base: f64) -> String {
    format!("[lane.{name}]\nprompt = 'Do some {name}.'\nbase = {base}\nrest = '0s'\n")
}

/// The points of one term in a score, if it has any.
fn points(scored: &Value, term: &str) -> Option<f64> {
    list(&scored["terms"])
        .iter()
        .find(|found| found["name"] == term)
        .and_then(|found| found["points"].as_f64())
}

/// The entry whose `field` is `name`.
#[track_caller]
fn entry(entries: &Value, field: &str, name: &str) -> Value {
    let found = list(entries).iter().find(|entry| entry[field] == name);
    found.unwrap_or_else(|| panic!("no {name} in {entries}")).clone()
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!(
        value.as_f64().is_some_and(|value| (value - expected).abs() < 0.006),
        "{value} is not {expected}"
    );
}

/// A session that ran without weir, this many minutes before noon.
fn past(minutes: u32, category: &str, outcome: &str, grade: Option<f64>) -> Value {
    json!({
        "session_id": format!("{category}-{minutes}"), "timestamp": at(&format!("-{minutes}m")),
        "category": category, "outcome": outcome, "trajectory_grade": grade,
    })
}

impl Scene {
    fn write_lines(&self, path: &str, records: impl IntoIterator<Item = Value>) -> &Self {
        self.write(path, records.into_iter().map(|record| format!("{record}\n")).collect::<String>())
    }

    fn supply(&self, path: &str, produced: &str, ids: &[&str]) -> &Self {
        let items: Vec<Value> =
            ids.iter().map(|id| json!({"id": id, "title": format!("Story {id}")})).collect();
        self.write(path, json!({"produced_at": at(produced), "items": items}).to_string())
    }

    /// The decision of a claim that has nothing to hand out.
    #[track_caller]
    fn idles(&self, agent: &str) -> Value {
        self.call(&["--json", "claim", "--agent", agent]).exits(3).json()
    }
}
