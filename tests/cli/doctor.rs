//! `weir doctor`. The tests in `tests/agents` try it on the real agent CLIs.

use super::kit::{Scene, assert_has, list};

fn faults(scene: &Scene) -> Vec<String> {
    let checks = scene.call(&["--json", "doctor"]).exits(1).json();
    let faults = list(&checks["checks"]).iter().filter(|check| check["ok"] == false);
    faults
        .inspect(|fault| assert!(fault["fix"].is_string()))
        .map(|fault| fault["name"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_sound_workspace_has_no_faults() {
    let scene = Scene::new();
    scene.config(&format!("{}[run]\ncheck = ['true']", scene.agent("bot", ""))).task("one", "").commit();
    assert_has(scene.text(&["doctor"]), "No faults.");
}

#[test]
fn each_thing_that_would_stop_a_run_is_a_fault_with_a_fix() {
    let scene = Scene::new();
    scene.config(
        "[source.work]\nkind = 'json'\npath = 'gone.json'
         [lane.news]\nprompt = 'Read.'\nsupply = { path = 'news.json' }
         [gate.prs]\nvalue = { command = ['false'] }\nbelow = 1
         [pool.max]\nusage = { path = 'news.json' }
         [agent.bot]\ncommand = ['./agent.sh']\nhistory = { path = 'gone.jsonl' }
         [run]\nbase = 'trunk'\ncheck = ['no-such-check']",
    );
    scene
        .write("agent.sh", "")
        .write("news.json", "<html>")
        .commit()
        .write(".weir/ledger.db", "not a database");
    let found = faults(&scene);
    for name in [
        "ledger",
        "git",
        "source work",
        "lane news",
        "gate prs",
        "pool max",
        "history of bot",
        "check",
        "agent bot",
    ] {
        assert!(found.contains(&name.to_owned()), "{name} is not among {found:?}");
    }
}

#[test]
fn a_missing_script_or_copy_is_found_before_it_costs_a_session() {
    let scene = Scene::new();
    scene.config(
        "[agent.bot]\ncommand = ['sh', 'agent.sh']
         [run]\ncheck = ['sh', 'check.sh']\njudge = ['sh', '-o', 'errexit', 'grade.sh']\ncopy = ['.env']",
    );
    assert_eq!(faults(scene.task("one", "").commit()), ["check", "copy", "agent bot"]);
    scene.write("agent.sh", "").write("check.sh", "").write(".env", "").text(&["doctor"]);
}

#[test]
fn a_branch_named_weir_is_named_before_any_session_starts() {
    let scene = Scene::new();
    scene.config(&scene.agent("bot", "")).task("one", "").commit().git(&["branch", "weir"]);
    assert_eq!(faults(&scene), ["git"]);
    assert_has(scene.call(&["run", "--until-idle"]).exits(1).stderr, "git branch -m weir");
    assert!(scene.sessions().is_empty());
}

#[test]
fn a_feed_is_tried_afresh() {
    let scene = Scene::new();
    scene.config("[gate.prs]\nvalue = { command = ['cat', 'prs'], every = '1h' }\nbelow = 5");
    scene.write("prs", "1").task("one", "").text(&["next"]);
    assert_eq!(faults(scene.write("prs", "many")), ["gate prs"]);
}

#[test]
fn a_missing_cli_comes_with_the_way_to_install_it() {
    let scene = Scene::new();
    scene.config("[agent.claude]\nharness = 'claude'").task("one", "");
    let nothing_on_path = scene.out.clone();
    assert_has(scene.with_env("PATH", nothing_on_path).call(&["doctor"]).exits(1).stdout, "npm install");
}

#[test]
fn a_remote_that_cannot_be_fetched_is_a_fault() {
    let scene = Scene::new();
    scene.config("[run]\nremote = 'origin'").task("one", "").commit().git(&[
        "remote",
        "add",
        "origin",
        "../gone.git",
    ]);
    assert_eq!(faults(&scene), ["git"]);
}
