//! `weir demo`, in a terminal and as a dashboard.

use std::fs;

use rustix::process::Signal;

use crate::dashboard::Dashboard;
use crate::kit::{Scene, assert_has, column, eventually, list};

fn with_own_temporary_folder() -> Scene {
    let scene = Scene::new();
    scene.clone().with_env("TMPDIR", &scene.out)
}

#[test]
fn the_demo_tells_its_story_on_one_screen_and_leaves_nothing() {
    let scene = with_own_temporary_folder();
    let story = scene.text(&["demo"]);
    for part in
        ["stand-in", "checked and merged", "the agent changed nothing", "stale_supply", "generation-bound"]
    {
        assert_has(&story, part);
    }
    assert!(story.lines().count() <= 24 && !story.contains("\n\n\n"), "{story}");
    assert_eq!([&scene.root, &scene.out].map(|folder| fs::read_dir(folder).unwrap().count()), [0, 0]);
}

#[test]
fn the_demo_fleet_is_lived_in_labelled_and_gone_after_an_interrupt() {
    let scene = with_own_temporary_folder();
    let mut dashboard = Dashboard::start(&scene, &["demo", "--serve"]);
    let status = dashboard.get("/api/status").json();
    assert_eq!(column(&status["agents"], "state"), ["running", "running", "stalled", "idle"]);
    assert_eq!(
        [&status["review"], &status["pools"], &status["problems"]].map(|all| list(all).len()),
        [3, 2, 0]
    );
    assert_eq!(status["asks"][0]["blocker"], "review");

    let (running, review) = (&status["running"][0]["session"], &status["review"][0]["session"]);
    for path in
        ["/", "/queue", "/review", "/sessions", "/sessions/1", "/reports", &format!("/review/{review}")]
    {
        assert_has(dashboard.text(path), "The agents are stand-ins");
    }
    assert_has(dashboard.text("/reports"), "no-monotony");
    eventually("the agent speaks", || {
        dashboard.text(&format!("/sessions/{running}")).contains("I am a stand-in")
    });
    assert_has(dashboard.act("/accept", &format!("session={review}")).is(200).body, "is merged.");

    dashboard.process.signal(Signal::INT);
    assert_eq!(dashboard.process.wait(), Some(0));
    assert_eq!([&scene.root, &scene.out].map(|folder| fs::read_dir(folder).unwrap().count()), [0, 0]);
}
