//! Grades from a command, from another agent and from a reviewer.

use serde_json::Value;

use crate::kit::{Ran, Scene, assert_has, column};
use crate::steps::{WRITES, project};

fn grades(scene: &Scene) -> Vec<String> {
    column(&scene.json(&["log"])["sessions"], "grade")
}

fn run_bot(scene: &Scene) -> Ran {
    scene.call(&["run", "--until-idle", "--agent", "bot"]).exits(0)
}

#[test]
fn a_command_gets_the_session_in_the_worktree_and_grades_it() {
    let scene = project(&["one"], "", "");
    let judge = scene.script("judge", r#"cat > "$OUT/session"; cat one.txt && echo > litter && echo 0.25"#);
    scene.configure(WRITES, &format!("judge = {judge}")).commit().drain();
    assert_eq!(grades(&scene), ["0.25"]);
    let session: Value = serde_json::from_str(&scene.trace("session")).unwrap();
    assert_eq!([&session["outcome"], &session["branch"]], ["done", "weir/tasks/one"]);
    assert_eq!(scene.sh("git diff --name-only main weir/tasks/one"), "one.txt");
}

#[test]
fn a_judge_that_fails_leaves_no_grade_and_the_work_is_still_delivered() {
    for judge in ["['false']", "['echo', '7']", "['echo', 'NaN']", "['no-such-judge']"] {
        let scene = project(&["one"], WRITES, &format!("judge = {judge}"));
        assert_has(run_bot(&scene).stderr, "has no grade");
        assert_eq!(grades(&scene), ["null"]);
        assert_eq!(scene.reason("one").as_deref(), Some("in-review"));
    }
}

#[test]
fn an_agent_reads_the_task_and_the_diff_and_what_it_writes_does_not_land() {
    let scene = project(&["one"], "", "");
    let critic =
        r#"cat > "$OUT/question"; echo spoiled > one.txt; git commit -qam Spoiled; echo '**Grade: 0.4**'"#;
    let run = format!("deliver = 'merge'\njudge = {{ agent = 'critic' }}\n{}", scene.agent("critic", critic));
    run_bot(scene.configure(WRITES, &run).commit());
    assert_eq!(grades(&scene), ["0.4"]);
    assert_has(scene.trace("question"), "Do it.");
    assert_has(scene.trace("question"), "+one");
    assert_eq!(scene.read("one.txt"), "one\n");
}

#[test]
fn an_agent_judges_read_only_and_under_its_pools_quota() {
    let run = "judge = { agent = 'critic' }\n[agent.critic]\nharness = 'claude'\npermissions = 'full'\n\
               [pool.claude]\nmax_usd_per_day = 3.0";
    let scene = project(&["a", "b", "c"], WRITES, run);
    let cli = r#"echo "$*" >> "$OUT/launches"; cat > /dev/null
        echo '{"type":"assistant","message":{"id":"m","model":"m","content":[{"type":"text","text":"grade: 0.5"}]}}'
        echo '{"type":"result","subtype":"success","is_error":false,"result":"grade: 0.5","total_cost_usd":2}'"#;
    scene.executable("../bin/claude", cli);
    let scene = scene.with_programs_first("../bin");
    assert_has(run_bot(&scene).stderr, "pool claude is closed");
    assert_eq!(grades(&scene), ["0.5", "0.5", "null"]);
    let launches = scene.trace("launches");
    assert_eq!(launches.lines().count(), 2);
    assert!(!launches.contains("bypass") && !launches.contains("acceptEdits"), "{launches}");
    assert_has(launches.lines().last().unwrap(), "--max-budget-usd=1.0");
}

#[test]
fn judges_and_reviewers_feed_the_quality_term() {
    let scene = project(&["a", "b", "c"], WRITES, "judge = ['echo', '0.9']");
    scene.drain();
    scene.task("next", "");
    let quality = || {
        let terms = scene.json(&["why", "next"])["terms"].clone();
        let at = column(&terms, "name").iter().position(|name| name == "quality").unwrap();
        terms[at]["points"].as_f64().unwrap()
    };
    let judged = quality();
    scene.text(&["review", "reject", "a", "--note", "No."]);
    assert!(judged > 1.0 && quality() < judged - 1.0, "{judged}, then {}", quality());
    let mean = scene.json(&["report", "quality"])["categories"][0]["mean"].as_f64().unwrap();
    assert!((mean - 0.6).abs() < 1e-6, "{mean}");
}
