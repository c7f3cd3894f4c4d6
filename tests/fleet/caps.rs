//! Limits hold for the fleet as a whole, also when machines race for the last place.

use serde_json::json;

use crate::hosts::{WAITS, at_once, await_starts, claim, copy, outcomes, release};
use crate::kit::{Scene, at};

on_both! {
    slots_a_pool_s_cap_touches_and_a_lane_s_rest_hold_across_machines,
    the_newest_reading_wins_in_whatever_order_machines_write,
    running_work_counts_against_the_review_limit_on_every_machine,
}

fn slots_a_pool_s_cap_touches_and_a_lane_s_rest_hold_across_machines(scene: Scene) {
    // The limit, the agent's config, each task's labels, and how many of 6 racing claims succeed.
    let cases = [
        ("slots", "slots = 2", Some(""), 2),
        ("pool", "slots = 9\npool = 'p'\n[pool.p]\nmax_sessions_per_day = 3", Some(""), 3),
        ("touches", "slots = 9", Some("tags: ['touches:schema']"), 1),
        ("rest", "slots = 9\n[lane.tidy]\nprompt = 'Tidy.'", None, 1),
    ];
    for (limit, config, labels, expected) in cases {
        let first = scene.beside(limit).at("0s");
        first.config(&format!("[agent.{limit}]\n{config}"));
        for (number, labels) in (0..6).filter_map(|number| Some((number, labels?))) {
            first.task(&format!("{limit}{number}"), labels);
        }
        let hosts = [copy(&first, &format!("other-{limit}")), first];
        let claims = at_once(&[0, 1, 0, 1, 0, 1], |host| claim(&hosts[*host], limit));
        assert_eq!(claims.iter().flatten().count(), expected, "{limit}: {claims:?}");
    }
}

fn the_newest_reading_wins_in_whatever_order_machines_write(scene: Scene) {
    scene.config("[pool.p]\nusage = { path = 'usage.json' }\n[agent.bob]\npool = 'p'\nslots = 2");
    let scene = scene.task("one", "").task("two", "").at("0s");
    let behind = copy(&scene, "other");
    let reading = |age, used| {
        json!({"observed_at": at(age), "windows": [{"minutes": 300, "used": used, "resets_at": at("3h")}]})
            .to_string()
    };
    assert_eq!(claim(behind.write("usage.json", reading("-20m", 1.003)), "bob"), Err("quota".into()));
    claim(scene.write("usage.json", reading("-1m", 0.047)), "bob").unwrap();
    claim(&behind, "bob").unwrap();
}

fn running_work_counts_against_the_review_limit_on_every_machine(scene: Scene) {
    let work = format!("{WAITS}\necho work > \"$ID\"");
    let agents = ["a", "b", "c"].map(|name| format!("{}slots = 4\n", scene.agent(name, &work)));
    for number in 0..12 {
        scene.task(&format!("t{number}"), "");
    }
    scene.config(&format!("[run]\nmax_unreviewed = 5\n{}", agents.concat())).commit();
    let hosts = ["a", "b", "c"].map(|name| (name, copy(&scene, name)));
    let mut runs = hosts.each_ref().map(|(name, host)| host.spawn(&["run", "--until-idle", "--agent", name]));
    await_starts(&scene, 5);
    release(&scene);
    assert_eq!(runs.each_mut().map(|run| run.wait()), [Some(0); 3]);
    assert_eq!(outcomes(&scene), ["done"; 5]);
}
