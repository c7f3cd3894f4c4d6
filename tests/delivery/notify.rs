//! `[notify] command`.

use rustix::process::Signal;
use serde_json::Value;

use crate::kit::{Scene, assert_has, column, eventually};
use crate::steps::{WRITES, clones, project};

const LISTENS: &str = r#"cat >> "$OUT/alerts""#;

fn notifying(tasks: &[&str], script: &str, run: &str, command: &str) -> Scene {
    let scene = project(tasks, "", "");
    let command = scene.script("notify", command);
    scene.configure(script, &format!("{run}\n[notify]\ncommand = {command}")).commit();
    scene
}

fn alerts(scene: &Scene) -> Value {
    scene.trace("alerts").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

fn kinds(scene: &Scene) -> Vec<String> {
    column(&alerts(scene), "kind")
}

#[test]
fn a_question_and_a_drought_are_each_told_once_and_again_when_they_come_anew() {
    let question = "echo 'weir: blocked Which \"key\", $(touch pwned)?'";
    let scene = notifying(&["one", "two requires: [one]"], question, "", LISTENS);
    scene.drain();
    scene.drain();
    assert_eq!(kinds(&scene), ["drought", "parked"]);
    let parked = &alerts(&scene)[1];
    assert_eq!([&parked["blocker"], &parked["verdict"]], ["parked:tasks:one", "generation-bound"]);
    assert_eq!(parked["frees"], 2);
    assert_has(parked["message"].as_str().unwrap(), "Which \"key\", $(touch pwned)?");

    scene.text(&["retry", "one"]);
    scene.drain();
    assert_eq!(kinds(&scene).iter().filter(|kind| *kind == "parked").count(), 2);
}

#[test]
fn a_running_loop_tells_of_review_and_of_a_wait_that_appears_later() {
    let scene = notifying(&["one"], WRITES, "", LISTENS);
    let _running = scene.spawn(&["run"]);
    let hears = |blocker: &str| eventually(blocker, || scene.trace("alerts").contains(blocker));
    hears(r#""blocker":"review""#);
    scene.task("two", "tags: ['needs:gpu']");
    hears(r#""blocker":"needs:gpu""#);
    assert_eq!(scene.trace("alerts").matches(r#""blocker":"review""#).count(), 1);
}

#[test]
fn a_stalled_agent_is_told_of() {
    let scene = notifying(&[], WRITES, "[agent.outside]", LISTENS);
    scene.at("-9h").call(&["claim", "--agent", "outside"]).exits(3);
    scene.at("0h").drain();
    assert_eq!(kinds(&scene), ["drought", "agent"]);
    assert_has(alerts(&scene)[1]["message"].to_string(), "silent for 9.0h");
}

#[test]
fn merges_under_way_and_a_pause_raise_no_alarm() {
    let run = "deliver = 'merge'\ncheck = ['true']";
    let scene = notifying(&["a", "b requires: [a]", "c requires: [b]"], WRITES, run, LISTENS);
    scene.text(&["pause"]);
    scene.drain();
    scene.text(&["resume"]);
    assert_eq!(scene.drain().len(), 3);
    assert_eq!(kinds(&scene), ["drought"]);
}

#[test]
fn a_fleet_tells_once() {
    let hosts = clones(&notifying(&["one tags: ['needs:gpu']"], WRITES, "", LISTENS));
    for mut running in hosts.each_ref().map(|host| host.spawn(&["run", "--until-idle"])) {
        running.wait();
    }
    assert_eq!(kinds(&hosts[0]), ["drought", "ask"]);
}

#[test]
fn what_a_failing_command_did_not_deliver_is_told_later() {
    let scene = notifying(&[], WRITES, "", &format!(r#"ls "$OUT/mended" && {LISTENS}"#));
    assert_has(scene.call(&["run", "--until-idle"]).exits(0).stderr, "notify:");
    scene.release("mended");
    scene.drain();
    assert_eq!(kinds(&scene), ["drought"]);
}

#[test]
fn what_a_killed_weir_meant_to_tell_is_told_later() {
    let hangs = format!(
        r#"[ -e "$OUT/began" ] || {{ touch "$OUT/began"; {}; exit; }}"#,
        crate::steps::until("never")
    );
    let scene = notifying(&[], WRITES, "", &format!("{hangs}; {LISTENS}"));
    let mut running = scene.at("0h").spawn(&["run"]);
    scene.await_file("began");
    running.signal(Signal::KILL);
    running.wait();
    scene.at("1h").drain();
    scene.at("100h").drain();
    assert_eq!(kinds(&scene), ["drought"]);
}

#[test]
fn a_loop_that_cannot_reach_its_remote_is_told_of() {
    let scene = notifying(&["one"], WRITES, "remote = 'origin'\nlease = '1s'", LISTENS);
    scene.git(&["remote", "add", "origin", "../gone.git"]);
    let _run = scene.spawn(&["run"]);
    eventually("the alert comes", || scene.trace("alerts").ends_with('\n'));
    assert_eq!(kinds(&scene), ["stuck"]);
    assert_has(alerts(&scene)[0]["message"].as_str().unwrap(), "gone.git");
}
