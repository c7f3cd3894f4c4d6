//! What the buttons do.

use rustix::process::Signal;

use crate::dashboard::{Dashboard, delivered};
use crate::kit::{Scene, assert_has, column, eventually};

#[test]
fn accepting_merges_the_work_once() {
    let scene = delivered(&["one"]);
    let dashboard = Dashboard::of(&scene);
    assert_has(dashboard.text("/review/1"), "one.txt +1 −0");
    assert_eq!(dashboard.act("/accept", "session=1").is(200).json()["message"], "tasks:one is merged.");
    assert_eq!(
        (scene.read("one.txt").as_str(), scene.reason("one").as_deref()),
        ("made in 1\n", Some("finished"))
    );
    assert_has(dashboard.act("/accept", "session=1").is(400).body, "nothing from session 1 waits");
    assert_has(dashboard.text("/review"), "Nothing waits for review");
}

#[test]
fn rejecting_needs_a_note_which_the_next_session_gets() {
    let scene = delivered(&["one"]);
    let dashboard = Dashboard::of(&scene);
    assert_has(dashboard.act("/reject", "session=1&note=+").is(400).body, "say in the note");
    dashboard.act("/reject", "session=1&note=Too+short%0D%0Aby+far").is(200);
    assert_eq!(scene.drain()[0]["grade"], 0.0);
    assert_has(scene.trace("brief"), "Too short\nby far");
    // A page that is still open on the first delivery cannot settle the second.
    dashboard.act("/accept", "session=1").is(400);
    assert_eq!(scene.reason("one").as_deref(), Some("in-review"));
}

#[test]
fn a_branch_that_changed_since_it_was_read_is_not_accepted() {
    let scene = delivered(&["one"]);
    let dashboard = Dashboard::of(&scene);
    let form = || format!("session=1&seen={}", dashboard.get("/review/1").all("seen=", '"')[0]);
    let as_read = form();
    scene.git(&["switch", "-q", "weir/tasks/one"]);
    scene.write("unread.txt", "later").commit().git(&["switch", "-q", "main"]);
    assert_has(dashboard.act("/accept", &as_read).is(409).body, "has changed since you opened it");
    assert!(!scene.root.join("one.txt").exists());
    dashboard.act("/accept", &form()).is(200);
    assert_eq!(scene.read("unread.txt"), "later");
}

#[test]
fn work_that_cannot_land_is_reported_as_such() {
    let scene = delivered(&["one"]);
    let done = Dashboard::of(scene.write("one.txt", "the owner's own\n")).act("/accept", "session=1").json();
    assert_has(done["message"].as_str().unwrap(), "stays in review");
    assert_eq!((&done["wary"], scene.read("one.txt").as_str()), (&true.into(), "the owner's own\n"));
}

#[test]
fn a_signal_lets_a_merge_finish() {
    let scene = delivered(&["one"]);
    let check =
        scene.script("check", "echo began >\"$OUT/check\"\nwhile [ ! -e \"$OUT/go\" ]; do sleep 0.05; done");
    scene.config(&format!("{}[run]\ncheck = {check}\n", scene.read("weir.toml"))).commit();
    let mut dashboard = Dashboard::of(&scene);
    std::thread::scope(|scope| {
        let accepting = scope.spawn(|| dashboard.act("/accept", "session=1"));
        eventually("the check runs", || !scene.trace("check").is_empty());
        assert_has(dashboard.text("/review"), "one");
        dashboard.process.signal(Signal::TERM);
        eventually("it takes no more requests", || std::net::TcpStream::connect(&dashboard.address).is_err());
        scene.write("../out/go", "");
        accepting.join().unwrap().is(200);
    });
    assert_eq!(dashboard.process.wait(), Some(0));
    assert_eq!(scene.reason("one").as_deref(), Some("finished"));
}

#[test]
fn stopping_parks_work_and_retrying_frees_it() {
    let scene = Scene::new();
    scene.task("one", "").task("two", "").session("bob", "two", &["blocked", "--note", "Which one?"]);
    scene.text(&["claim", "--agent", "bob", "one"]);
    let dashboard = Dashboard::of(&scene);
    dashboard.act("/stop", "session=2").is(200);
    assert_has(dashboard.act("/stop", "session=2").is(409).body, "is not running");
    assert_has(dashboard.text("/review"), "blocked: Which one?");
    dashboard.act("/retry", "work=tasks%3Atwo").is(200);
    assert_eq!(scene.ready(), ["two"]);
    for wrong in ["", "work=three", "work=one&all=true"] {
        dashboard.act("/retry", wrong).is(400);
    }
    dashboard.act("/retry", "all=true").is(200);
    assert_eq!(scene.ready().len(), 2);
}

#[test]
fn an_agent_or_the_fleet_is_paused_and_resumed() {
    let scene = Scene::new();
    let dashboard = Dashboard::of(scene.config("[agent.ann]\n[agent.bob]\n"));
    let states = || column(&scene.json(&["status"])["agents"], "state");
    // A misspelt field must not pause everyone.
    dashboard.act("/pause", "agnet=bob").is(422);
    assert_has(dashboard.act("/pause", "agent=bobb").is(400).body, "did you mean `bob`");
    dashboard.act("/pause", "agent=bob").is(200);
    assert_eq!(states(), ["unseen", "paused"]);
    dashboard.act("/pause", "").is(200);
    assert_has(dashboard.text("/queue"), "The fleet is paused.");
    dashboard.act("/resume", "").is(200);
    assert_eq!(states(), ["unseen", "unseen"]);
}
