//! Reports, whose older sessions the dashboard counts only once.

use serde_json::json;

use crate::dashboard::{Dashboard, delivered};
use crate::kit::{Scene, assert_has, at, list};

fn record(id: &str, when: &str, category: &str, grade: f64) -> String {
    let record = json!({
        "session_id": id, "timestamp": when, "category": category, "outcome": "productive", "trajectory_grade": grade,
    });
    format!("{record}\n")
}

#[track_caller]
fn assert_agrees(dashboard: &Dashboard, scene: &Scene, category: &str, mean: f64) {
    let (page, report) = (dashboard.text("/reports"), scene.json(&["report", "quality"]));
    assert_has(&page, &format!(" {category} {mean:.2} "));
    for row in list(&report["categories"]) {
        assert_has(
            &page,
            &format!(" {} {:.2} ", row["category"].as_str().unwrap(), row["mean"].as_f64().unwrap()),
        );
    }
}

#[test]
fn a_change_to_a_session_thousands_back_is_counted() {
    let scene = delivered(&["one"]);
    let later = |seconds| (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds)).to_string();
    let mut history = record("old", &at("0h"), "rare", 0.2);
    history.extend((1..2_200).map(|id| record(&id.to_string(), &later(id), "usual", 0.9)));
    scene.write("../out/history", &history);
    scene.config(&format!("{}history = {{ path = '../out/history' }}\n", scene.read("weir.toml")));
    let dashboard = Dashboard::of(&scene);
    assert_agrees(&dashboard, &scene, "tasks", 1.0);

    dashboard.act("/reject", "session=1&note=No").is(200);
    assert_agrees(&dashboard, &scene, "tasks", 0.0);
    let additions = [
        (record("older", &at("-1h"), "rare", 0.6), "rare", 0.4),
        (record("old", &at("0h"), "rare", 1.0), "rare", 0.8),
        (record("new", &later(3_000), "usual", 0.0), "usual", 0.84),
    ];
    for (line, category, mean) in additions {
        history += &line;
        assert_agrees(&dashboard, scene.write("../out/history", &history), category, mean);
    }
    std::fs::remove_dir_all(scene.root.join(".weir")).unwrap();
    assert_agrees(
        &dashboard,
        scene.write("../out/history", record("only", &at("0h"), "rare", 0.1)),
        "rare",
        0.1,
    );
}

#[test]
fn quality_routing_terms_and_experiments_are_all_there() {
    let scene = Scene::new().at("0h");
    let grades = (0..12).map(|id| record(&id.to_string(), &at(&format!("-{}h", 20 - id)), "news", 0.25));
    scene.write("history", grades.collect::<String>()).task("one", "").task("two", "requires: [one]");
    scene.config(
        "[agent.bob]\nhistory = { path = 'history' }\n[experiment.flat]\nset = { 'terms.age' = 0 }\n",
    );
    scene.at("-9h").text(&["dispatch", "one"]);
    scene.at("-530m").session("bob", "one", &["done", "--cost-usd", "2"]);
    scene.task("two", "state: done");
    let dashboard = Dashboard::of(&scene);
    let page = dashboard.get("/reports?days=1").is(200);
    for part in [
        "news 0.25",
        "drag withheld",
        "threshold of 0.5",
        "1 accepted and 0 lapsed",
        "unblocks 1 0",
        "flat undecided",
    ] {
        assert_has(page.text(), part);
    }
    assert!(page.all("<polyline points=\"", '"')[0].starts_with("16.6,75.0 "));
    assert_has(Dashboard::of(&scene.at("72h")).text("/reports?days=1"), "Nothing was routed.");
}
