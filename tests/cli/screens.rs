//! What people read. `INSTA_UPDATE=always cargo test --test cli` accepts a change.

use serde_json::json;

use super::kit::{Scene, at};

/// A morning's work, with something running, something parked and something held.
fn fleet() -> Scene {
    let scene = Scene::new();
    scene.config(
        "[agent.claude]\npool = 'max'\n[agent.codex]\n[pool.max]\nusage = { path = 'usage.json' }
         [gate.pr-queue]\nvalue = { path = 'prs' }\nbelow = 12
         [lane.news]\nprompt = 'Read it.'\nsupply = { path = 'news.json' }
         [lane.cleanup]\nprompt = 'Tidy up.'",
    );
    let windows = json!([
        {"minutes": 300, "used": 0.42, "resets_at": at("2h")},
        {"minutes": 10080, "used": 0.31, "resets_at": at("50h")},
    ]);
    scene.write("usage.json", json!({"observed_at": at("-10m"), "windows": windows}).to_string());
    scene.write("prs", "18").supply("news.json", "-3h", &["a"]);
    scene.task("parser", "created: 2026-05-01").task("storage", "").task("docs", "").task("lexer", "");
    scene
        .task("cli", "requires: [parser]")
        .task("api", "tags: [gate:pr-queue]")
        .task("page", "requires: [api]");
    scene.at("-3h").session("claude", "lexer", &["done", "--cost-usd", "1.25", "--grade", "0.9"]);
    scene.at("-2h").session("codex", "storage", &["blocked", "--note", "SQLite or plain files?"]);
    scene.at("-5m").json(&["claim", "--agent", "codex", "docs"]);
    scene.at("0s")
}

#[test]
fn each_command_reads_well() {
    let scene = fleet();
    let commands = [
        "status",
        "ready",
        "next",
        "next --context",
        "next --agent codex",
        "why page",
        "supply",
        "log",
        "log 2",
        "route",
        "report agents",
        "report quality",
        "report terms",
        "whatif --penalize tasks",
    ];
    let screen =
        |command: &str| format!("$ weir {command}\n{}", scene.text(&command.split(' ').collect::<Vec<_>>()));
    insta::assert_snapshot!(commands.map(screen).join("\n"));
}

#[test]
fn the_demo_tells_its_story_on_one_screen() {
    let story = Scene::new().text(&["demo"]);
    assert!(story.contains("stand-in") && story.lines().count() <= 50, "{story}");
}
