//! An offer is accepted or it lapses, and either way it is counted.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::hosts::{at_once, claim, copy, count_events, outcomes};
use crate::kit::{Scene, assert_has, eventually};

on_both! {
    the_target_s_next_claim_is_the_offered_work_with_its_brief,
    an_offer_to_a_busy_agent_lapses_and_frees_the_work,
    one_key_makes_one_offer_however_many_send_it,
    racing_dispatches_give_no_agent_more_offers_than_slots,
    a_prompt_starts_on_a_machine_that_is_waiting,
    a_refused_prompt_leaves_nothing_behind,
}

/// Two agents that have been seen alive.
fn alive(scene: &Scene) -> Scene {
    let scene = scene.config("[agent.alice]\ntimeout = '5h'\n[agent.bob]").at("0s");
    ["alice", "bob"].into_iter().for_each(|agent| drop(claim(&scene, agent).unwrap_err()));
    scene
}

fn receipts(scene: &Scene) -> Value {
    let offers = &scene.json(&["report", "routing"])["offers"];
    json!([offers["made"], offers["accepted"], offers["lapsed"]])
}

fn the_target_s_next_claim_is_the_offered_work_with_its_brief(scene: Scene) {
    let scene = alive(&scene);
    let other = copy(&scene, "other");
    scene.write("tasks/one.md", "---\nstate: todo\npriority: low\n---\n# One\n\nOnly here.\n");
    scene.text(&["dispatch", "one", "--to", "alice"]);
    assert_eq!(claim(&scene, "bob"), Err("no-work".into()));
    let claimed = other.task("pressing", "priority: urgent").json(&["claim", "--agent", "alice"]);
    assert_has(claimed["brief"].as_str().unwrap(), "Only here.");
    assert_eq!(receipts(&scene), json!([1, 1, 0]));
}

fn an_offer_to_a_busy_agent_lapses_and_frees_the_work(scene: Scene) {
    let scene = alive(&scene);
    claim(scene.task("long", ""), "alice").unwrap();
    scene.task("one", "").text(&["dispatch", "one", "--to", "alice"]);
    assert_eq!(claim(&scene.at("59m"), "bob"), Err("no-work".into()));
    assert_eq!(receipts(&scene.at("61m")), json!([1, 0, 1]));
    assert_eq!(scene.at("61m").json(&["dispatch"])["agent"], "bob");
    assert_eq!(claim(&scene.at("62m"), "bob"), Ok("one".into()));
    assert_eq!((receipts(&scene.at("63m")), count_events(&scene, "offer-lapsed")), (json!([2, 1, 1]), 1));
}

fn one_key_makes_one_offer_however_many_send_it(scene: Scene) {
    let scene = alive(&scene);
    let send = |(): &()| {
        scene.json(&["dispatch", "--prompt", "Rotate the logs.", "--key", "nightly"])["offer"].as_u64()
    };
    assert_eq!(at_once(&[(); 6], send), [Some(1); 6]);
    assert_eq!(receipts(&scene), json!([1, 0, 0]));
    scene.call(&["dispatch", "--key", &"k".repeat(2000)]).exits(2);
    // As from a variable that is not set, which would make one offer of all that follow.
    scene.call(&["dispatch", "--prompt", "Another.", "--key", ""]).exits(2);
}

fn racing_dispatches_give_no_agent_more_offers_than_slots(scene: Scene) {
    let scene = alive(&scene);
    scene.task("a", "").task("b", "").task("c", "").task("d", "");
    let sent = at_once(&[(); 6], |()| scene.call(&["--json", "dispatch"]));
    let offers: Vec<Value> = sent.iter().filter(|ran| ran.code != Some(3)).map(|ran| ran.json()).collect();
    let distinct =
        |field: &str| offers.iter().map(|offer| offer[field].to_string()).collect::<BTreeSet<_>>().len();
    assert_eq!((offers.len(), distinct("agent"), distinct("work")), (2, 2, 2));
}

fn a_prompt_starts_on_a_machine_that_is_waiting(scene: Scene) {
    let other = copy(scene.config(&scene.agent("bot", r#"cat > "$OUT/brief""#)), "other");
    let _run = other.spawn(&["run"]);
    eventually("the agent has checked in", || scene.json(&["route"])["target"] == "bot");
    scene.text(&["dispatch", "--prompt", "Rotate the logs."]);
    eventually("it is done", || outcomes(&scene) == ["done"]);
    assert_has(scene.trace("brief"), "Rotate the logs.");
    assert_eq!(receipts(&scene), json!([1, 1, 0]));
}

fn a_refused_prompt_leaves_nothing_behind(scene: Scene) {
    let later = alive(&scene).at("9h");
    later.call(&["dispatch", "--prompt", "Nobody is alive."]).exits(3);
    assert_eq!(claim(&later, "bob"), Err("no-work".into()));
}
