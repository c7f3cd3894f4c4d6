//! Replay, rules and experiments.

use serde_json::{Value, json};

use super::kit::{Scene, assert_has, column, list};
use super::{NO_LUCK, entry, lane, points};

fn two_lanes(more: &str) -> Scene {
    let scene = Scene::new().at("0s");
    scene.config(&[NO_LUCK, &lane("content", 6.0), &lane("research", 5.0), more].concat());
    scene
}

fn play(scene: &Scene, sessions: u32, grade: impl Fn(&Value) -> &'static str) {
    for _ in 0..sessions {
        let claimed = scene.json(&["claim", "--agent", "bob"]);
        scene.json(&[
            "finish",
            &claimed["session"].to_string(),
            "--outcome",
            "done",
            "--grade",
            grade(&claimed),
        ]);
    }
}

#[test]
fn replay_needs_no_sources_and_shows_what_a_change_would_change() {
    let scene = two_lanes("");
    play(scene.task("one", ""), 4, |_| "0.7");
    std::fs::remove_dir_all(scene.root.join("tasks")).unwrap();
    let same = scene.json(&["replay"]);
    assert_eq!((&same["decisions"], &same["changed"]), (&4.into(), &0.into()));
    let other = scene.json(&["replay", "--set", "lane.research.base=9"]);
    assert_eq!(column(&other["changes"], "session"), ["2", "3", "4"]);
    assert_has(scene.text(&["replay", "--set", "lane.research.base=9"]), "cannot");
}

#[test]
fn the_facts_of_a_decision_stay_small_with_ten_thousand_tasks() {
    let scene = two_lanes("[source.big]\nkind = 'json'\npath = 'big.json'");
    let task = |n: usize| {
        let (title, priority) = ("A title of the usual length, number", ["high", "medium", "low"][n % 3]);
        json!({"id": format!("task-{n}"), "title": format!("{title} {n}"), "state": "open", "priority": priority,
               "category": format!("area-{}", n % 200), "labels": ["backend", "good first issue"]})
    };
    scene.write("big.json", Value::from_iter((0..10_000).map(task)).to_string());
    scene.json(&["claim", "--agent", "bob"]);
    let whole_ledger = scene.text(&["export"]);
    assert_has(&whole_ledger, "candidates");
    assert!(whole_ledger.len() < 20_000, "{} bytes", whole_ledger.len());
}

#[test]
fn a_rule_is_a_named_term_or_a_refusal_and_its_effect_is_counted() {
    let rule = |name, effect| {
        format!("[[rule]]\nname = '{name}'\nwhen = \"work.category == 'content'\"\n{effect}\n")
    };
    let scene = two_lanes(&[rule("idle", "points = -0.1"), rule("real", "points = -3")].concat());
    assert_eq!(points(&scene.json(&["why", "content"]), "real"), Some(-3.0));
    play(&scene, 2, |_| "0.7");
    let terms = scene.json(&["report", "terms"]);
    assert_eq!(["idle", "real"].map(|name| entry(&terms["terms"], "name", name)["decisive"].clone()), [0, 2]);
    assert_eq!(two_lanes(&rule("never", "refuse = true")).reason("content").unwrap(), "rule");
}

#[test]
fn a_rule_with_a_typo_is_refused_at_load() {
    let scene = two_lanes("[[rule]]\nname = 'r'\nwhen = \"work.categroy == 'x'\"\nrefuse = true");
    assert_has(scene.call(&["next"]).exits(2).stderr, "categroy");
}

#[test]
fn an_experiment_keeps_its_arm_with_the_claim_and_finds_a_large_effect() {
    let scene = two_lanes("[experiment.study]\nshare = 0.5\nset = { 'lane.research.base' = 9 }");
    play(&scene, 100, |claimed| {
        let is_treated = claimed["experiments"]["study"] == "treatment";
        assert_eq!(claimed["work"]["source"] == "research", is_treated);
        if is_treated { "1" } else { "0.5" }
    });
    let study = &scene.json(&["report", "experiments"])["experiments"][0];
    assert_eq!(study["verdict"], "better", "{study}");
    assert_eq!(list(&study["arms"]).iter().filter_map(|arm| arm["n"].as_u64()).sum::<u64>(), 100);
}

#[test]
fn a_rule_with_an_unknown_filter_test_method_or_index_is_refused_at_load() {
    let load =
        |when| two_lanes(&format!("[[rule]]\nname = 'r'\nwhen = '''{when} '''\npoints = 1")).call(&["next"]);
    for (when, name) in [
        ("work.title | lowr == 'x'", "lowr"),
        ("work.kind == 'item' and work.title is not startswith('x')", "startswith"),
        ("work.title.endswith('x')", "endswith"),
        ("work['titel'] == 'x'", "titel"),
        ("gates [ 'prs' ] > 1", "prs"),
    ] {
        assert_has(load(when).exits(2).stderr, name);
    }
    load(r"work['title']|lower is not startingwith('it\'s |x is y.z()') and work.id is not none").exits(0);
    load("work.category is in ['a'] or work.labels|length is gt 1").exits(0);
}

#[test]
fn replay_tries_a_cap_that_the_lane_never_had_and_names_a_setting_that_it_cannot_try() {
    let scene = two_lanes("");
    play(&scene, 3, |_| "0.7");
    let capped = scene.json(&["replay", "--set", "lane.content.max_per_day=2"]);
    assert_eq!(column(&capped["changes"], "session"), ["3"]);
    assert_has(
        scene.text(&["replay", "--set", "lane.content.category=x"]),
        "cannot try lane.content.category",
    );
    assert_has(scene.call(&["replay", "--set", "pool.typo.reserve=0.5"]).exits(2).stderr, "typo");
}
