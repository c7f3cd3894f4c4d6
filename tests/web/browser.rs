//! The dashboard in headless Chromium. Each test sets a workspace up, and `browser/scenarios.mjs` uses it.

use crate::dashboard::{Dashboard, delivered};
use crate::kit::{Ran, Scene, WEIR, assert_has, eventually};

#[track_caller]
fn browse(scene: &Scene, dashboard: &Dashboard, scenario: &str) {
    let mut node = scene.program("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web/browser/scenarios.mjs"));
    node.args([scenario, &dashboard.link, WEIR, &dashboard.process.0.id().to_string()]);
    Ran::of(node.envs(std::env::var_os("CHROMIUM").map(|path| ("CHROMIUM", path))).output().unwrap())
        .exits(0);
}

#[test]
#[ignore = "needs Chromium; scripts/test runs it"]
fn review_is_clicked_through_with_accept_reject_and_retry() {
    let scene = delivered(&["one", "two"]);
    scene.task("three", "").commit().session("worker", "three", &["blocked", "--note", "Which one?"]);
    browse(&scene, &Dashboard::of(&scene), "review");
    assert_eq!(scene.read("one.txt"), "made in 1\n");
    assert_eq!(scene.ready(), ["two", "three"]);
    assert_has(scene.text(&["next", "--context"]), "Say <why> & how");
}

#[test]
#[ignore = "needs Chromium; scripts/test runs it"]
fn live_updates_keep_focus_scrolling_and_typed_text() {
    let scene = Scene::new();
    for number in 10..60 {
        scene.task(&format!("task-{number}"), "");
    }
    browse(&scene, &Dashboard::of(&scene), "live");
}

#[test]
#[ignore = "needs Chromium; scripts/test runs it"]
fn a_transcript_grows_and_its_session_can_be_stopped() {
    let scene = Scene::new();
    scene
        .config(&scene.agent("worker", "seq 200 >\"$OUT/said\"\nexec tail -n +1 -f \"$OUT/said\""))
        .task("one", "");
    let _running = scene.spawn(&["run"]);
    eventually("the agent speaks", || !scene.trace("said").is_empty());
    browse(&scene, &Dashboard::of(&scene), "transcript");
    assert_eq!(scene.reason("one").as_deref(), Some("parked"));
}

#[test]
#[ignore = "needs Chromium; scripts/test runs it"]
fn a_private_dashboard_is_unlocked_and_used_by_keyboard_alone() {
    let scene = delivered(&["one"]);
    browse(&scene, &Dashboard::start(&scene, &["serve", "--host", "fleet.example"]), "keyboard");
    assert_eq!(scene.reason("one").as_deref(), Some("finished"));
}

#[test]
#[ignore = "needs Chromium; scripts/test runs it"]
fn every_page_fits_a_phone_in_light_and_dark_with_long_words() {
    let (scene, long) = (delivered(&["one"]), "unbroken".repeat(12));
    let more = format!(
        "[agent.{long}]\npool = '{long}'\n[pool.{long}]\n[experiment.{long}]\nset = {{ 'terms.age' = 0 }}\n"
    );
    scene.config(&(scene.read("weir.toml") + &more));
    for id in ["a", "b", "c", "d", "e"] {
        scene.task(&format!("{id}{long}"), &format!("category: {long}"));
    }
    scene.session(&long, &format!("a{long}"), &["blocked", "--note", &long]);
    scene.text(&["dispatch", &format!("b{long}"), "--to", &long]);
    scene.session(&long, &format!("b{long}"), &["done", "--cost-usd", "1234.5"]);
    scene.text(&["claim", "--agent", &long]);
    browse(&scene, &Dashboard::of(&scene), "phone");
}
