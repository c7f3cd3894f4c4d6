//! Which agent gets the work, and whether saying so moved anything.

use serde_json::json;

use super::kit::{Scene, assert_has, at};
use super::{assert_near, entry, past};

/// Bob keeps his pace. Alice delivered 12 of 17, and has been silent for 9.7 hours.
fn pair() -> Scene {
    let scene = Scene::new().at("0s");
    let agent = |name| format!("[agent.{name}]\nhistory = {{ path = '{name}.jsonl' }}\n");
    scene.config(&[agent("bob"), agent("alice")].concat());
    scene.write_lines("bob.jsonl", (0..72).map(|n| past(10 + 20 * n, "code", "productive", None)));
    let outcome = |n| if n < 12 { "productive" } else { "noop" };
    scene.write_lines("alice.jsonl", (0..17).map(|n| past(582 + 30 * n, "code", outcome(n), None)));
    scene
}

#[test]
fn a_silent_agent_is_gated_with_its_figures_in_view_and_absorbs_nothing() {
    let scene = pair();
    let route = scene.json(&["route"]);
    let alice = entry(&route["agents"], "agent", "alice");
    assert_eq!((&route["target"], &alice["healthy"]), (&"bob".into(), &false.into()));
    ["stalled", "9.7h", "4.0h"].into_iter().for_each(|word| assert_has(alice["why"].to_string(), word));
    assert_near(&alice["productivity"], 12.0 / 17.0);
    assert_near(&alice["pace_gap"], 1.0 - 17.0 / 48.0);

    let hourly = (2..9).map(|hours| json!({"generated_at": at(&format!("-{hours}h")), "target": "alice"}));
    let report =
        scene.write_lines("routes.jsonl", hourly).json(&["report", "routing", "--decisions", "routes.jsonl"]);
    assert_near(&report["targets"]["alice"]["absorbed"], 0.0);
}

#[test]
fn an_idle_check_in_is_a_sign_of_life_and_a_look_is_not() {
    let scene = pair();
    let is_healthy = || entry(&scene.json(&["route"])["agents"], "agent", "alice")["healthy"] == true;
    scene.json(&["next", "--agent", "alice"]);
    assert!(!is_healthy());
    scene.idles("alice");
    assert!(is_healthy());
}

#[test]
fn an_uplift_without_receipts_is_labelled_observational() {
    let scene = pair();
    let route =
        scene.at("-3h").text(&["--json", "route"]).replace("\"target\":\"alice\"", "\"target\":\"bob\"");
    let report =
        scene.write("routes.jsonl", route).json(&["report", "routing", "--decisions", "routes.jsonl"]);
    assert!(report["targets"]["bob"]["uplift"].is_number());
    assert_eq!(report["targets"]["bob"]["evidence"], "observational");
}

#[test]
fn a_history_that_cannot_be_read_is_unknown_and_never_zero() {
    let scene = pair();
    std::fs::remove_file(scene.root.join("alice.jsonl")).unwrap();
    let alice = entry(&scene.json(&["route"])["agents"], "agent", "alice");
    assert_eq!((&alice["healthy"], alice["productivity"].is_null()), (&false.into(), true));
}

#[test]
fn a_grade_that_comes_late_is_picked_up_and_no_session_counts_twice() {
    let scene = pair();
    scene.idles("bob");
    scene.write_lines("bob.jsonl", [past(10, "code", "productive", Some(0.25))]);
    let code = entry(&scene.json(&["report", "quality"])["categories"], "category", "code");
    assert_eq!((&code["n"], &code["mean"]), (&1.into(), &0.25.into()));
    assert_eq!(scene.sessions().len(), 72 + 17);
}

#[test]
fn with_no_ledger_the_cache_changes_no_answer_however_a_history_changes() {
    let scene = pair();
    let uncached = scene.clone().with_env("XDG_CACHE_HOME", "/dev/null");
    let record = |minutes, outcome| format!("{}\n", past(minutes, "code", outcome, None));
    let versions = [
        record(10, "productive"),
        record(10, "productive") + &record(5, "noop"),
        record(10, "productive") + &record(5, "noop") + "{not json}\n",
        record(600, "noop"),
        "Permission denied\n".to_owned(),
        record(600, "noop"),
    ];
    for version in versions {
        scene.write("alice.jsonl", &version);
        for command in ["route", "ready", "status"] {
            assert_eq!(scene.json(&[command]), uncached.json(&[command]), "{command} after {version}");
        }
    }
    assert!(!scene.root.join(".weir").exists());
}

#[test]
fn with_no_ledger_a_session_keeps_its_number_and_nothing_is_exported() {
    let scene = pair();
    let (empty, first) = (scene.text(&["export"]), scene.json(&["log", "1"]));
    let sessions = scene.sessions();
    scene.write("alice.jsonl", format!("{{not json}}\n{}", scene.read("alice.jsonl")));
    assert_eq!((scene.sessions(), scene.json(&["log", "1"])), (sessions, first));
    assert_eq!(scene.text(&["export"]), empty);
}
