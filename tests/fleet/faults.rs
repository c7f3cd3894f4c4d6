//! What happens when the database, the network or a machine fails.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, test_kill_process};

use crate::hosts::{
    Postgres, WAITS, await_starts, claim, copy, count_events, on_postgres, outcomes, release,
};
use crate::kit::{Running, Scene, assert_has, eventually};
use crate::link::{Link, Mishap};

fn one_waiting_task(scene: &Scene, lease: &str) {
    scene
        .task("one", "")
        .config(&format!("[run]\nlease = '{lease}'\n{}[agent.rival]", scene.agent("bot", WAITS)));
}

/// The agent has finished, and its loop cannot reach the database.
fn a_result_in_an_outage() -> (Scene, Link, Running) {
    let scene = on_postgres();
    let (host, link) = Link::before(&scene);
    one_waiting_task(&scene, "60s");
    let run = host.spawn(&["run"]);
    await_starts(&scene, 1);
    link.set_down(true);
    release(&scene);
    scene.await_log("its result is kept");
    (scene, link, run)
}

fn agent_process(scene: &Scene) -> Pid {
    eventually("the agent has started", || scene.trace("pid").ends_with('\n'));
    Pid::from_raw(scene.trace("pid").trim().parse().unwrap()).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_result_is_kept_through_an_outage_and_recorded_once() {
    let (scene, link, _run) = a_result_in_an_outage();
    assert_eq!(outcomes(&scene), ["running"]);
    link.set_down(false);
    scene.task("two", "");
    eventually("the slot is used again", || outcomes(&scene) == ["done", "done"]);
    assert_eq!((count_events(&scene, "ended"), scene.trace("started").as_str()), (2, "one\ntwo\n"));
    assert_has(scene.read("tasks/one.md"), "state: done");
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_kept_result_survives_a_kill_and_is_harmless_to_record_again() {
    let (scene, _link, run) = a_result_in_an_outage();
    drop(run);
    let kept = scene.read(".weir/results/1.json");
    scene.write(".weir/results/2.json", &kept[..40]);
    assert_has(format!("{:?}", scene.call(&["run", "--until-idle"]).exits(0)), "2.damaged");
    scene.write(".weir/results/1.json", kept).drain();
    assert_eq!((outcomes(&scene), count_events(&scene, "ended")), (vec!["done".to_owned()], 1));
    assert!(!scene.root.join(".weir/results/1.json").exists());
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_machine_that_is_cut_off_has_stopped_its_agent_before_another_gets_the_work() {
    let scene = on_postgres();
    let (host, link) = Link::before(&scene);
    one_waiting_task(&scene, "10s");
    let (other, _run) = (copy(&scene, "other"), host.spawn(&["run"]));
    let agent = agent_process(&scene);
    link.set_down(true);
    eventually("the work is free", || claim(&other, "rival").is_ok());
    assert!(test_kill_process(agent).is_err(), "two agents are at one task");
    link.set_down(false);
    scene.await_log("#1 lost");
    assert_eq!(outcomes(&scene), ["lost", "running"]);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_frozen_machine_s_agent_is_stopped_before_another_gets_the_work() {
    let scene = on_postgres();
    one_waiting_task(&scene, "10s");
    let (other, run) = (copy(&scene, "other"), scene.spawn(&["run"]));
    let agent = agent_process(&scene);
    run.signal(Signal::STOP);
    eventually("the work is free", || claim(&other, "rival").is_ok());
    assert!(test_kill_process(agent).is_err(), "two agents are at one task");
    run.signal(Signal::CONT);
    scene.await_log("#1 lost");
    assert_eq!(outcomes(&scene), ["lost", "running"]);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_machine_that_freezes_in_its_turn_to_write_does_not_stall_the_fleet() {
    crate::hosts::at_once(&[Mishap::Stalls, Mishap::StallsHalfway], |stall| {
        let scene = on_postgres();
        let (host, link) = Link::before(scene.task("one", ""));
        link.plan(*stall);
        let frozen = host.spawn(&["claim", "--agent", "frozen"]);
        eventually("it is in its turn", || link.has_struck());
        frozen.signal(Signal::STOP);
        assert_eq!(claim(&scene, "bob"), Ok("one".into()));
        assert_eq!(scene.sessions().len(), 1);
    });
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_claim_whose_commit_was_cut_off_says_truly_whether_it_was_kept() {
    let scene = on_postgres();
    let (host, link) = Link::before(scene.task("one", ""));
    link.plan(Mishap::Lost);
    let refused = host.call(&["claim", "--agent", "bob"]).exits(1);
    assert!(!refused.stderr.contains("may or may not") && scene.sessions().is_empty(), "{refused:?}");
    link.plan(Mishap::Unanswered);
    assert_eq!(claim(&host, "bob"), Ok("one".into()));
    assert!(link.has_struck());
    assert_eq!(outcomes(&scene), ["running"]);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn run_waits_for_its_ledger_with_ever_longer_pauses() {
    let scene = on_postgres();
    let (host, link) = Link::before(&scene);
    link.set_down(true);
    scene.task("one", "").config(&scene.agent("bot", "true"));
    assert_has(host.call(&["run", "--until-idle"]).exits(1).stderr, "ledger postgres://weir@127.0.0.1");
    let (began, before) = (Instant::now(), link.connections());
    let _run = host.spawn(&["run"]);
    eventually("it has tried six times", || link.connections() >= before + 6);
    // Load can only make this longer.
    assert!(began.elapsed() > Duration::from_millis(1500), "it does not back off");
    link.set_down(false);
    eventually("the task is done", || outcomes(&scene) == ["done"]);
    assert_eq!(scene.trace("weir.log").matches("trying again").count(), 1);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn an_offer_is_taken_up_without_any_notification() {
    let scene = on_postgres();
    let (host, link) = Link::before(&copy(scene.config(&scene.agent("bot", "true")), "other"));
    link.hide_notifications();
    let _run = host.spawn(&["run"]);
    scene.await_log("idles");
    for done in 1..=2 {
        scene.text(&["dispatch", "--prompt", "Rotate the logs."]);
        eventually("it is done", || outcomes(&scene) == vec!["done"; done]);
    }
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn a_session_rides_out_a_crash_of_the_database() {
    let scene = Scene::new();
    let server = Postgres::own(&scene);
    let scene = server.join(scene);
    one_waiting_task(&scene, "60s");
    let mut run = scene.spawn(&["run", "--until-idle"]);
    await_starts(&scene, 1);
    server.script(&["crash"]);
    release(&scene);
    assert_eq!(run.wait(), Some(0));
    assert_eq!(outcomes(&scene), ["done"]);
}

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn work_finished_during_a_long_outage_is_not_done_again_by_the_first_machine_back() {
    let scene = on_postgres();
    one_waiting_task(&scene, "6s");
    let [(slow, slow_link), (quick, quick_link)] = [&scene, &copy(&scene, "other")].map(Link::before);
    let _slow = slow.spawn(&["run"]);
    await_starts(&scene, 1);
    let _quick = quick.spawn(&["run"]);
    scene.await_log("idles");
    slow_link.set_down(true);
    quick_link.set_down(true);
    release(&scene);
    eventually("the lease has run out", || outcomes(&scene) == ["lost"]);
    let tried = quick_link.connections();
    quick_link.set_down(false);
    eventually("one machine is back", || quick_link.connections() > tried);
    slow_link.set_down(false);
    eventually("the result is in", || outcomes(&scene).contains(&"done".to_owned()));
    assert_eq!(scene.trace("started"), "one\n");
}
