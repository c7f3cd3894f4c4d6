//! One piece of work has one holder, on whichever machine.

use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::hosts::{WAITS, at_once, await_starts, claim, copy, count_events, outcomes, release};
use crate::kit::{Scene, assert_has, eventually};

on_both! {
    agents_that_wake_together_each_get_different_work,
    next_offers_nothing_that_a_claim_would_refuse,
    a_late_finish_is_refused_and_leaves_the_successor_untouched,
    a_late_finish_counts_if_nobody_took_the_work,
    a_lease_with_no_process_behind_it_lasts_until_it_expires,
    a_lost_lease_is_not_revived_into_a_slot_that_is_taken,
    every_ending_frees_the_work,
    a_killed_machine_s_work_and_slot_come_free_by_themselves,
    a_lease_outlasts_slow_set_up_and_checks,
    an_id_too_long_to_index_holds_up_no_other_work,
}

fn agents_that_wake_together_each_get_different_work(scene: Scene) {
    for number in 0..9 {
        scene.task(&format!("t{number}"), "");
    }
    let hosts = [scene.clone(), copy(&scene, "other")];
    let claims =
        at_once(&Vec::from_iter(0..12), |number| claim(&hosts[number % 2], &format!("agent{number}")));
    assert_eq!(claims.iter().flatten().collect::<BTreeSet<_>>().len(), 9, "{claims:?}");
    assert_eq!(claims.iter().filter(|claim| **claim == Err("no-work".into())).count(), 3);
}

fn next_offers_nothing_that_a_claim_would_refuse(scene: Scene) {
    scene.config("[lane.tidy]\nprompt = 'Tidy.'\nmax_per_day = 1\nrest = '1m'");
    let other = copy(&scene, "other").at("2h");
    scene.at("0s").session("a", "tidy", &["done"]);
    assert_eq!(other.json(&["next", "--agent", "b"])["refused"]["capped"], 1);
    assert_eq!(claim(&other, "b"), Err("no-work".into()));
}

fn a_late_finish_is_refused_and_leaves_the_successor_untouched(scene: Scene) {
    let other = copy(scene.task("one", ""), "other").at("1h");
    claim(&scene.at("0s"), "bob").unwrap();
    // The successor has the same name, so only the session tells them apart.
    assert_eq!(claim(&other, "bob"), Ok("one".into()));
    scene.at("61m").call(&["finish", "1", "--outcome", "done"]).exits(4);
    scene.at("61m").call(&["heartbeat", "1"]).exits(4);
    assert_eq!(outcomes(&other), ["lost", "running"]);
    assert_has(scene.read("tasks/one.md"), "state: todo");
    other.text(&["finish", "2", "--outcome", "done"]);
}

fn a_late_finish_counts_if_nobody_took_the_work(scene: Scene) {
    claim(&scene.task("one", "").at("0s"), "bob").unwrap();
    let later = scene.task("two", "").at("1h");
    later.json(&["claim", "--agent", "alice", "two"]);
    assert_eq!(outcomes(&later), ["lost", "running"]);
    later.text(&["finish", "1", "--outcome", "done"]);
    assert_eq!(later.reason("one").unwrap(), "finished");
}

fn a_lease_with_no_process_behind_it_lasts_until_it_expires(scene: Scene) {
    scene.task("one", "").config(&format!("[agent.\"host/odd name:7\"]\n{}", scene.agent("bot", "true")));
    let other = copy(&scene, "other");
    claim(&scene.at("0s"), "host/odd name:7").unwrap();
    assert_eq!(other.at("49m").drain().len(), 1);
    other.at("51m").drain();
    assert_eq!(outcomes(&other.at("51m")), ["lost", "done"]);
}

fn a_lost_lease_is_not_revived_into_a_slot_that_is_taken(scene: Scene) {
    scene.task("one", "").task("two", "").at("0s").json(&["claim", "--agent", "bob", "one"]);
    let later = scene.at("1h");
    later.json(&["claim", "--agent", "bob", "two"]);
    later.call(&["heartbeat", "1"]).exits(4);
    later.text(&["finish", "2", "--outcome", "done"]);
    later.text(&["heartbeat", "1"]);
    assert_eq!(outcomes(&later), ["running", "done"]);
}

fn every_ending_frees_the_work(scene: Scene) {
    let agent =
        scene.agent("bot", r#"case $ID in crashes) kill -9 $$;; fails) exit 1;; hangs) sleep 600;; esac"#);
    scene
        .task("crashes", "")
        .task("fails", "")
        .task("hangs", "")
        .config(&format!("{agent}slots = 3\ntimeout = '2s'"));
    scene.at("0s").drain();
    assert_eq!(outcomes(&scene.at("1m")), ["failed"; 3]);
    assert_eq!(scene.at("31m").ready(), ["crashes", "fails", "hangs"]);
}

fn a_killed_machine_s_work_and_slot_come_free_by_themselves(scene: Scene) {
    scene.task("one", "").config(&format!("[run]\nlease = '4s'\n{}", scene.agent("bot", WAITS)));
    let (other, first) = (copy(&scene, "other"), scene.spawn(&["run"]));
    await_starts(&scene, 1);
    let _second = other.spawn(&["run"]);
    first.signal(Signal::KILL);
    await_starts(&scene, 2);
    release(&scene);
    eventually("the other machine has done it", || outcomes(&other) == ["lost", "done"]);
}

fn a_lease_outlasts_slow_set_up_and_checks(scene: Scene) {
    let (slow, agent) =
        (scene.script("slow", r#"touch "$OUT/slow"; sleep 6"#), scene.agent("bot", "echo work > work"));
    scene
        .task("one", "")
        .config(&format!("[run]\nlease = '5s'\nsetup = {slow}\ncheck = {slow}\n{agent}[agent.rival]"));
    let (rival, mut run) = (copy(scene.commit(), "other"), scene.spawn(&["run", "--until-idle"]));
    eventually("set-up has begun", || scene.out.join("slow").exists());
    eventually("the session has ended", || {
        assert_eq!(claim(&rival, "rival"), Err("no-work".into()));
        std::thread::sleep(std::time::Duration::from_millis(500));
        run.0.try_wait().unwrap().is_some()
    });
    assert_eq!((outcomes(&scene), count_events(&scene, "ended")), (vec!["done".to_owned()], 1));
}

fn an_id_too_long_to_index_holds_up_no_other_work(scene: Scene) {
    let long: String = (0..100_u8).map(|part| blake3::hash(&[part]).to_string()).collect();
    let tasks = serde_json::json!([
        {"id": long, "title": "Long", "priority": "urgent"},
        {"id": "wide", "title": "Wide", "priority": "urgent", "category": long},
        {"id": long[..1990], "title": "A title with \0 in it"},
    ]);
    scene.config("[source.list]\nkind = 'json'\npath = 'list.json'").write("list.json", tasks.to_string());
    assert_eq!(claim(&scene, "bob").unwrap(), long[..1990]);
    assert_has(scene.text(&["why", "wide"]), "longer than 2000 bytes");
}
