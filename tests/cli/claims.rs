//! What holds over any run of claims.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::kit::Scene;
use super::lane;

const CONFIG: &str = "
    [lane.news]
    prompt = 'Read it.'
    supply = { path = 'news.json' }
    [experiment.flat]
    share = 0.5
    set = { 'terms.quality' = 0, 'lane.cleanup.base' = 9 }
";
const OUTCOMES: &[&str] = &["done", "done", "progress", "noop", "failed", "empty", "blocked", "unavailable"];
const ITEMS: &[&str] = &["a", "b", "c", "d", "e"];

#[derive(Debug, Clone)]
struct Step {
    agent: &'static str,
    /// What the feed lists by then.
    items: Vec<&'static str>,
    /// `None` lets the lease run out.
    outcome: Option<&'static str>,
    minutes: u32,
}

fn step() -> impl Strategy<Value = Step> {
    let outcome = prop::option::weighted(0.85, prop::sample::select(OUTCOMES));
    (prop::sample::select(&["bob", "cy"][..]), prop::sample::subsequence(ITEMS, 0..=4), outcome, 0..90u32)
        .prop_map(|(agent, items, outcome, minutes)| Step { agent, items, outcome, minutes })
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn next_and_claim_agree_and_nothing_is_delivered_twice(steps in prop::collection::vec(step(), 20)) {
        let scene = Scene::new();
        scene.config(&format!("{CONFIG}{}", lane("cleanup", 4.5))).task("one", "").task("two", "requires: [one]");
        let (mut minutes, mut delivered) = (0, BTreeSet::new());
        for step in steps {
            minutes += step.minutes;
            let now = scene.at(&format!("{minutes}m"));
            now.supply("news.json", &format!("{minutes}m"), &step.items);
            let next = now.json(&["next", "--agent", step.agent]);
            let claimed = now.call(&["--json", "claim", "--agent", step.agent]).json();
            for field in ["action", "work", "score", "terms", "alternatives", "cause", "retry_at"] {
                prop_assert_eq!(&next[field], &claimed[field], "{}", field);
            }
            let id = claimed["work"]["id"].as_str().map(str::to_owned);
            prop_assert!(id.as_ref().is_none_or(|id| !delivered.contains(id)), "{:?} came again", id);
            if let Some((outcome, session)) = step.outcome.zip(claimed["session"].as_u64()) {
                now.json(&["finish", &session.to_string(), "--outcome", outcome]);
                delivered.extend(id.filter(|_| outcome == "done"));
            }
        }
        prop_assert_eq!(&scene.json(&["replay"])["changed"], 0);
    }
}

#[test]
fn finishing_twice_is_harmless_and_another_outcome_is_refused() {
    let scene = Scene::new();
    let ended = scene.task("one", "").session("bob", "one", &["progress"]);
    assert_eq!(scene.json(&["finish", "1", "--outcome", "progress"]), ended);
    scene.call(&["finish", "1", "--outcome", "done"]).exits(1);
    scene.call(&["finish", "2", "--outcome", "done"]).exits(2);
}

#[test]
fn an_agent_that_keeps_missing_is_blamed_before_its_work() {
    let scene = Scene::new();
    for id in ["a", "b", "c", "d", "e"] {
        scene.task(id, "").at("0s").session("bob", id, &["noop"]);
    }
    assert_eq!(scene.at("1m").idles("bob")["cause"], "resting");
    assert_eq!(scene.at("1m").json(&["supply"])["asks"][0]["blocker"], "agent:bob");
    scene.at("1h").session("cy", "a", &["noop"]);
    assert_eq!(scene.at("2h").reason("a"), None, "bob's miss does not count towards parking");
}

#[test]
fn work_that_has_made_progress_gets_a_third_try() {
    let scene = Scene::new();
    for (hour, outcome) in [("0h", "progress"), ("1h", "noop"), ("2h", "failed"), ("3h", "noop")] {
        scene.task("one", "").at(hour).session("bob", "one", &[outcome]);
    }
    assert_eq!(scene.at("9h").reason("one").unwrap(), "parked");
}
