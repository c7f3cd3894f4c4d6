//! Trackers and config as they are found in the wild.

use serde_json::{Value, json};

use super::kit::{Scene, assert_has, at, column};

fn bead(id: &str, status: &str, more: Value) -> Value {
    let mut bead = json!({"id": id, "title": id, "status": status, "priority": 2, "issue_type": "task"});
    bead.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    bead
}

fn with_beads(beads: impl IntoIterator<Item = Value>) -> Scene {
    let scene = Scene::new().at("0s");
    scene.write_lines(".beads/issues.jsonl", beads);
    scene
}

#[test]
fn an_epic_is_no_work_and_its_children_wait_while_it_is_blocked() {
    let link = |id, to, kind| json!({"dependencies": [{"issue_id": id, "depends_on_id": to, "type": kind}]});
    let scene = with_beads([
        bead("open-epic", "open", json!({"issue_type": "epic"})),
        bead("free-child", "open", link("free-child", "open-epic", "parent-child")),
        bead("held-epic", "open", link("held-epic", "free-child", "blocks")),
        bead("held-child", "open", link("held-child", "held-epic", "parent-child")),
    ]);
    assert_eq!(scene.ready(), ["free-child"]);
    assert_eq!(scene.reason("open-epic").unwrap(), "umbrella");
    assert_eq!(scene.reason("held-child").unwrap(), "dependency");
}

#[test]
fn a_dated_deferral_ends_when_it_is_due_and_only_an_undated_one_lasts() {
    let scene = with_beads([
        bead("overdue", "deferred", json!({"defer_until": at("-1h")})),
        bead("early", "deferred", json!({"defer_until": at("1h")})),
        bead("undated", "deferred", json!({})),
    ]);
    assert_eq!(scene.ready(), ["overdue"]);
    assert_eq!(scene.at("2h").ready(), ["early", "overdue"]);
}

#[test]
fn a_union_merge_and_a_header_leave_one_task_for_each_id() {
    let scene = with_beads([
        json!({"_type": "header", "version": 1}),
        bead("one", "closed", json!({"updated_at": at("-1h")})),
        bead("one", "open", json!({"updated_at": at("-2h")})),
        bead("two", "closed", json!({"updated_at": at("-2h")})),
        bead("two", "open", json!({"updated_at": at("-1h")})),
    ]);
    assert_eq!(scene.ready(), ["two"]);
}

#[test]
fn one_broken_task_is_reported_with_its_line_and_fails_doctor_while_the_rest_goes_on() {
    let scene = Scene::new();
    scene.task("fine", "").task("broken", "tags: [a, b");
    let ready = scene.json(&["ready"]);
    assert_eq!(column(&ready["ready"], "id"), ["fine"]);
    assert_eq!(column(&ready["problems"], "path"), ["tasks/broken.md"]);
    assert!(ready["problems"][0]["line"].is_u64());
    assert_has(scene.call(&["doctor"]).exits(1).stdout, "tasks/broken.md:");
}

#[test]
fn every_command_refuses_the_same_bad_value_with_its_line() {
    let scene = Scene::new();
    scene.config("[agent.bob]\ncommand = ['true']\nmodel = 5\n").task("one", "");
    for command in ["doctor", "ready", "status", "run", "claim --agent bob", "mcp", "service", "log"] {
        let ran = scene.call(&command.split(' ').collect::<Vec<_>>()).exits(2);
        assert_has(ran.stdout + &ran.stderr, "weir.toml:3");
    }
}

#[test]
fn a_misspelt_key_gets_a_suggestion() {
    let scene = Scene::new();
    scene.config("[agent.bob]\ntimout = '5m'");
    assert_has(
        scene.call(&["next"]).exits(2).stderr,
        "weir.toml:2: unknown key `timout`; did you mean `timeout`?",
    );
}

#[test]
fn commands_that_only_look_write_nothing_into_the_workspace() {
    let scene = Scene::new();
    scene.task("one", "");
    for command in
        ["ready", "next", "why one", "status", "supply", "log", "review", "route", "doctor", "replay"]
    {
        scene.text(&command.split(' ').collect::<Vec<_>>());
    }
    assert_eq!(std::fs::read_dir(&scene.root).unwrap().count(), 1);
}

#[test]
fn a_title_cannot_send_control_codes_to_the_terminal() {
    let scene = with_beads([bead("one", "open", json!({"title": "Clear \u{1b}[2J\u{7} it"}))]);
    let coloured = scene.with_env("CLICOLOR_FORCE", "1");
    for command in ["ready", "next"] {
        assert_has(coloured.text(&[command]), "Clear \u{fffd}[2J\u{fffd} it");
    }
}

#[test]
fn the_reference_config_loads_and_shows_every_key() {
    let page = include_str!("../../docs/config.md");
    let config = page.split("```").find_map(|block| block.strip_prefix("toml\n")).unwrap();
    let scene = Scene::new();
    scene.config(config).commit();
    scene.text(&["replay"]);
    let schema = scene.json(&["schema"]);
    let tables = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    for key in tables.filter_map(|table| table["properties"].as_object()).flat_map(|keys| keys.keys()) {
        let is_shown = [format!("{key} ="), format!("[{key}")].iter().any(|form| config.contains(form));
        assert!(is_shown, "docs/config.md lacks `{key}`");
    }
}
