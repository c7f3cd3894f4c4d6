//! Pools, their limits and their pace.

use serde_json::json;

use super::kit::{Scene, at};
use super::{NO_LUCK, lane};

fn two_pools() -> Scene {
    let scene = Scene::new();
    let pools = "[pool.max]\n[pool.pro]\n[agent.bob]\npool = 'max'\n[agent.cy]\npool = 'pro'";
    scene.config(pools).task("one", "");
    scene
}

fn metered(short_window: f64, week: f64, week_resets: &str) -> Scene {
    let scene = Scene::new();
    let pool = "[pool.max]\nusage = { path = 'usage.json' }\n[agent.bob]\npool = 'max'\n";
    let windows = json!([
        {"minutes": 300, "used": short_window, "resets_at": at("2h")},
        {"minutes": 10080, "used": week, "resets_at": at(week_resets)},
    ]);
    scene.config(&format!("{pool}{NO_LUCK}{}", lane("cleanup", 5.0)));
    scene.write("usage.json", json!({"observed_at": at("0s"), "windows": windows}).to_string());
    scene.at("0s")
}

#[test]
fn a_limit_parks_its_pool_and_leaves_the_task_to_another() {
    let scene = two_pools();
    let ended = scene.at("0s").session("bob", "one", &["unavailable", "--resets-at", &at("100h")]);
    assert!(ended["grade"].is_null());
    assert_eq!(scene.at("99h").idles("bob")["cause"], "quota");
    let claimed = scene.at("1m").json(&["claim", "--agent", "cy"]);
    assert_eq!((&claimed["work"]["id"], super::points(&claimed, "retry")), (&"one".into(), None));
}

#[test]
fn work_resumes_by_itself_at_the_limits_own_reset() {
    let scene = two_pools();
    scene.at("0s").session("bob", "one", &["unavailable", "--resets-at", &at("7m")]);
    assert_eq!(scene.at("1m").idles("bob")["retry_at"], at("7m"));
    assert_eq!(scene.at("7m").json(&["claim", "--agent", "bob"])["work"]["id"], "one");
}

#[test]
fn the_reserve_is_left_until_the_full_windows_reset() {
    let scene = metered(0.92, 0.3, "72h");
    scene.task("one", "");
    let idle = scene.idles("bob");
    assert_eq!((&idle["cause"], &idle["retry_at"]), (&"quota".into(), &at("2h").into()));
    assert_eq!(scene.at("2h").json(&["claim", "--agent", "bob"])["work"]["id"], "one");
}

#[test]
fn lanes_get_the_quota_that_would_otherwise_expire() {
    assert_eq!(metered(0.1, 0.7, "144h").reason("cleanup").unwrap(), "quota");
    assert_eq!(metered(0.1, 0.7, "6h").reason("cleanup"), None);
}

#[test]
fn an_unreadable_meter_stops_lanes_and_lets_tasks_go_on() {
    let scene = metered(0.1, 0.1, "6h");
    scene.write("usage.json", "Please log in").task("one", "");
    assert_eq!((scene.reason("cleanup").as_deref(), scene.reason("one")), (Some("quota"), None));
}

#[test]
fn a_dollar_cap_holds_across_agents_until_the_local_day_ends() {
    let scene = Scene::new().with_env("TZ", "JST-9");
    scene.config("[pool.api]\nmax_usd_per_day = 5\n[agent.bob]\npool = 'api'\n[agent.cy]\npool = 'api'");
    scene.task("one", "").task("two", "");
    scene.at("0s").session("bob", "one", &["done", "--cost-usd", "5.5"]);
    assert_eq!(scene.at("1h").idles("cy")["retry_at"], at("3h"));
    assert_eq!(scene.at("3h").json(&["claim", "--agent", "cy"])["budget_usd"], 5.0);
}

#[test]
fn a_persons_own_use_over_idle_days_is_not_taken_for_the_cost_of_a_session() {
    let scene = metered(0.0, 0.0, "160h");
    for (id, now, used) in [("one", "1m", 0.10), ("two", "48h", 0.55)] {
        let week = json!({"minutes": 10080, "used": used, "resets_at": at("160h")});
        scene
            .task(id, "")
            .write("usage.json", json!({"observed_at": at(now), "windows": [week]}).to_string());
        let session = scene.at(now).json(&["claim", "--agent", "bob"])["session"].to_string();
        scene.at(if id == "one" { "10m" } else { "48h10m" }).json(&["finish", &session, "--outcome", "done"]);
    }
    assert_eq!(scene.task("three", "").at("49h").json(&["next"])["work"]["id"], "three");
}
