//! What grades do to scores.

use super::kit::{Scene, assert_has, column};
use super::{NO_LUCK, entry, lane, past, points};

const HISTORY: &str = "[agent.bob]\nhistory = { path = 'past.jsonl' }\n";

fn grades(
    category: &str,
    from_minutes: u32,
    count: u32,
    grade: f64,
) -> impl Iterator<Item = serde_json::Value> {
    (0..count).map(move |n| past(from_minutes + n, category, "productive", Some(grade)))
}

/// Content is low and cleanup borderline. The better work is behind a gate.
fn fleet_with_open_prs(count: &str) -> Scene {
    let scene = Scene::new().at("0s");
    let lanes = [lane("content", 5.0), lane("cleanup", 3.5), lane("research", 4.0)].concat();
    let gate = "gates = ['prs']\n[gate.prs]\nvalue = { path = 'prs' }\nbelow = 12\n";
    scene.config(&format!("{HISTORY}{NO_LUCK}{lanes}{gate}")).write("prs", count);
    scene.write_lines("past.jsonl", grades("content", 10, 15, 0.456).chain(grades("cleanup", 30, 14, 0.498)));
    scene
}

fn drag(scene: &Scene, category: &str) -> serde_json::Value {
    entry(&scene.json(&["report", "quality"])["categories"], "category", category)["drag"].clone()
}

#[test]
fn a_low_category_is_dragged_towards_better_work_and_a_borderline_one_is_not() {
    let scene = fleet_with_open_prs("3");
    assert_eq!([drag(&scene, "content"), drag(&scene, "cleanup")], ["applied", "borderline"]);
    assert_eq!(points(&scene.json(&["why", "content"]), "quality_drag"), Some(-2.0));
    assert_eq!(scene.json(&["next"])["work"]["source"], "research");
}

#[test]
fn with_nowhere_better_to_go_there_is_no_penalty_and_the_blocker_is_named() {
    let scene = fleet_with_open_prs("18");
    scene.task("api", "tags: [gate:prs]").task("page", "requires: [api]");
    assert_eq!(drag(&scene, "content"), "withheld");
    assert_eq!(points(&scene.json(&["why", "content"]), "quality_drag"), None);
    let supply = scene.json(&["supply"]);
    assert_eq!((&supply["asks"][0]["blocker"], &supply["asks"][0]["frees"]), (&"gate:prs".into(), &2.into()));
    assert_eq!(column(&supply["withheld"], "category"), ["content"]);
    assert_eq!(scene.json(&["whatif", "--penalize", "content"])["verdict"], "shuffles");
}

#[test]
fn a_poor_record_is_not_forgotten_while_a_category_has_no_supply() {
    let scene = Scene::new().at("0s");
    scene.config(&format!("{HISTORY}{}", lane("fresh", 5.0))).task("old", "category: social").task("new", "");
    scene.write_lines("past.jsonl", grades("social", 200 * 24 * 60, 60, 0.29));
    let why = scene.json(&["why", "old"]);
    assert_eq!(points(&why, "quality_drag"), Some(-2.0));
    assert!(points(&why, "quality").unwrap() < -1.0, "{why}");
}

#[test]
fn a_target_whose_category_has_no_candidates_is_pointed_out() {
    let scene = Scene::new();
    scene.config("[category.strategy]\ntarget_share = 0.093").task("one", "").task("two", "");
    scene.session("bob", "one", &["done"]);
    let text = scene.text(&["report", "terms"]);
    assert_has(&text, "strategy");
    assert_has(&text, "no supply");
    assert_eq!(entry(&scene.json(&["report", "terms"])["terms"], "name", "steering_gap")["decisive"], 0);
}

#[test]
fn monotony_never_outranks_priority_and_its_effect_is_counted() {
    let scene = Scene::new();
    scene.task("other", "category: docs\npriority: low");
    for id in ["a", "b", "c", "d"] {
        scene.task(id, "category: code\npriority: high");
    }
    for session in ["1", "2", "3", "4"] {
        assert_eq!(scene.json(&["claim", "--agent", "bob"])["work"]["category"], "code");
        scene.json(&["finish", session, "--outcome", "done"]);
    }
    let monotony = entry(&scene.json(&["report", "terms"])["terms"], "name", "monotony");
    assert_eq!((&monotony["fired"], &monotony["decisive"]), (&3.into(), &0.into()));
}
