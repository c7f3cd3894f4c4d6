//! Lanes, gates and droughts.

use super::kit::{Scene, assert_has, at, column, list};
use super::{NO_LUCK, assert_near, entry, lane, points};

const NEWS: &str =
    "[lane.news]\nprompt = 'Read it.'\nbase = 4.88\nsupply = { path = 'news.json' }\nrefreshes = true\n";
const CLEANUP: &str = "[lane.cleanup]\nprompt = 'Tidy up.'\n";
const GATE: &str = "[gate.prs]\nvalue = { path = 'prs' }\nbelow = 12\n";

#[test]
fn a_used_up_digest_offers_no_item_and_its_lane_falls_behind() {
    let scene = Scene::new();
    scene.config(&format!("{NEWS}{}{NO_LUCK}[category.news]\ntarget_share = 0.2\n", lane("novelty", 6.09)));
    scene.supply("news.json", "-20h", &["a", "b", "c"]);
    assert_near(&scene.at("-19h").json(&["next"])["score"], 7.88);
    for item in ["news:a", "news:b", "news:c"] {
        scene.at("-18h").session("bob", item, &["done"]);
    }
    for _ in 0..20 {
        scene.at("-10h").session("bob", "novelty", &["done"]);
    }

    let noon = scene.at("0s");
    let decision = noon.json(&["next"]);
    assert_eq!(
        (&decision["work"]["source"], &decision["refused"]["consumed"]),
        (&"novelty".into(), &3.into())
    );
    assert_eq!(decision["alternatives"][0]["work"]["kind"], "refresh");
    assert_near(&decision["alternatives"][0]["score"], 3.38);
    assert_eq!(noon.session("bob", "news", &["empty"])["outcome"], "empty");
    assert_eq!(scene.at("1h").reason("news").unwrap(), "resting");
}

#[test]
fn items_that_leave_a_supply_are_not_handed_out_a_moment_later() {
    let scene = Scene::new().at("0s");
    scene.config(NEWS).supply("news.json", "-1h", &["a", "b"]);
    assert_eq!(scene.json(&["next"])["work"]["id"], "a");
    scene.supply("news.json", "-1h", &["c", "d"]);
    assert_eq!(scene.json(&["claim", "--agent", "bob"])["work"]["id"], "c");
}

#[test]
fn a_gate_whose_file_has_moved_or_that_prints_nothing_is_unknown_and_closed() {
    for (value, place) in [("{ path = 'state/prs' }", "state/prs"), ("{ command = ['true'] }", "true")] {
        let scene = Scene::new();
        scene.config(&format!("[gate.prs]\nvalue = {value}\nbelow = 12")).task("one", "tags: [gate:prs]");
        assert_eq!(scene.reason("one").unwrap(), "gated");
        let supply = scene.json(&["supply"]);
        assert_eq!(supply["verdict"], "unknown");
        assert_has(supply["unknown"].to_string(), place);
    }
}

#[test]
fn an_agent_with_no_work_is_never_started_and_is_told_when_to_ask_again() {
    let scene = Scene::new();
    scene.config(&scene.agent("bot", "echo woke >$OUT/woke")).task("later", &format!("wait: {}", at("3h")));
    let idle = scene.at("0s").idles("bot");
    assert_eq!((&idle["cause"], &idle["retry_at"]), (&"no-work".into(), &at("3h").into()));
    assert!(scene.at("0s").drain().is_empty());
    assert_eq!(scene.trace("woke"), "");
}

#[test]
fn filler_from_a_standing_lane_rests_it_and_never_ends_the_drought() {
    let scene = Scene::new();
    scene.config(CLEANUP);
    let claimed = scene.at("0s").json(&["claim", "--agent", "bob"]);
    assert!(claimed["brief"].as_str().unwrap().starts_with("GENERATION-BOUND DRAIN"));
    assert_eq!(scene.at("1m").json(&["supply"])["verdict"], "generation-bound");
    scene.at("5m").json(&["finish", "1", "--outcome", "done"]);
    let idle = scene.at("6m").idles("bob");
    assert_eq!((&idle["refused"]["resting"], &idle["supply"]), (&1.into(), &"generation-bound".into()));
}

#[test]
fn a_lane_that_rightly_finds_nothing_rests_longer_and_keeps_its_quality() {
    let scene = Scene::new();
    scene.config(&format!("{CLEANUP}{NO_LUCK}"));
    scene.at("-48h").session("bob", "cleanup", &["done", "--grade", "0.8"]);
    let rest = |offset| {
        assert!(scene.at(offset).session("bob", "cleanup", &["empty"])["grade"].is_null());
        let until: jiff::Timestamp =
            scene.at(offset).idles("bob")["retry_at"].as_str().unwrap().parse().unwrap();
        until.duration_since(at(offset).parse().unwrap())
    };
    assert!(rest("-24h") < rest("0s"));
    let quality = entry(&scene.at("1h").json(&["report", "quality"])["categories"], "category", "cleanup");
    assert_eq!((&quality["n"], &quality["mean"]), (&1.into(), &0.8.into()));
}

#[test]
fn asks_are_ranked_by_all_the_tasks_that_each_would_free() {
    let scene = Scene::new();
    scene.config(&format!("{GATE}[agent.bob]")).write("prs", "18\n");
    scene.task("api", "tags: [gate:prs]").task("page", "requires: [api]").task("launch", "requires: [page]");
    scene.task("train", "tags: [needs:gpu]");
    let supply = scene.json(&["supply"]);
    assert_eq!(column(&supply["asks"], "blocker"), ["gate:prs", "needs:gpu"]);
    assert_eq!(column(&supply["asks"], "frees"), ["3", "1"]);
    assert_eq!(scene.write("prs", "11").json(&["supply"])["verdict"], "flowing");
}

#[test]
fn a_wait_in_free_text_outlasts_the_links_in_it_and_becomes_an_ask() {
    let scene = Scene::new();
    scene.task("closed", "state: done").task("one", "state: waiting\nwaiting_for: a decision about closed");
    scene.write("tasks/one.md", scene.read("tasks/one.md") + "See [the other](closed.md).\n");
    assert_eq!(scene.reason("one").unwrap(), "waiting");
    assert_eq!(column(&scene.json(&["supply"])["asks"], "blocker"), ["waiting:a decision about closed"]);
}

#[test]
fn an_atom_feed_is_a_supply() {
    let scene = Scene::new();
    scene.config("[lane.news]\nprompt = 'Read it.'\nsupply = { path = 'news.xml' }").write(
        "news.xml",
        "<feed xmlns='http://www.w3.org/2005/Atom'><entry><id>v2</id><title>Version 2</title></entry></feed>",
    );
    assert_eq!(points(&scene.json(&["next"]), "freshness"), Some(1.0));
    assert_eq!(scene.session("bob", "news:v2", &["done"])["work"]["title"], "Version 2");
    assert_eq!(scene.reason("news:v2").unwrap(), "consumed");
}

#[test]
fn the_example_loads_and_names_its_drought() {
    let scene = Scene::new().at("0s");
    let example =
        |command| scene.json(&["-C", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/fleet"), command]);
    let supply = example("supply");
    assert_eq!(column(&supply["lanes"], "lane"), ["cleanup", "content", "ideas", "news", "research"]);
    assert_eq!(
        (&supply["asks"][0]["blocker"], &supply["asks"][0]["frees"]),
        (&"gate:pr-queue".into(), &2.into())
    );
    assert!(list(&example("ready")["problems"]).is_empty());
    assert_eq!(example("next")["work"]["tier"], 3);
}

#[test]
fn a_refresh_is_told_the_time() {
    let scene = Scene::new().at("0s");
    assert_has(scene.config(NEWS).text(&["next", "--context"]), &at("0s"));
}

#[test]
fn a_lane_that_hides_a_tracker_of_its_name_is_a_problem() {
    let scene = Scene::new();
    scene.config(&lane("tasks", 5.0)).task("one", "");
    assert_has(scene.json(&["ready"])["problems"].to_string(), "lane `tasks`");
}

#[test]
fn a_historys_grades_reach_a_lane_with_an_underscore_in_its_name() {
    let scene = Scene::new().at("0s");
    scene.config(&format!("[agent.bob]\nhistory = {{ path = 'past.jsonl' }}\n{}", lane("Code_review", 5.0)));
    scene.write_lines("past.jsonl", (1..4).map(|n| super::past(n, "code_review", "productive", Some(1.0))));
    assert!(points(&scene.json(&["why", "Code_review"]), "quality").is_some());
}
