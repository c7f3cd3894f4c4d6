use std::fs;

use jiff::SignedDuration;
use weir_core::Kind;
use weir_core::Outcome::{Blocked, Done, Empty, Failed, Noop, Progress, Unavailable};
use weir_runner::harness::{Harness, Program};
use weir_runner::{Agent, Control, Job};

use crate::defaults::{agent, sh};
use crate::scene::{Scene, assert_says};

#[test]
fn the_agents_word_is_held_against_the_files_and_the_check() {
    let cases = [
        ("echo x > x", Done, Some(true)),
        ("rm notes; echo 'weir: progress'", Progress, Some(true)),
        ("echo 'weir: done'", Noop, None),
        ("echo done > tasks/one.md; echo 'weir: progress'", Noop, None),
        ("echo x > x.ignored", Noop, None),
        ("git commit -qm Nothing --allow-empty", Noop, None),
        ("touch broken", Failed, Some(false)),
        ("echo x > x; exit 1", Failed, None),
        ("exit 75", Unavailable, None),
        ("echo 'weir: blocked which database?'", Blocked, None),
        ("echo 'weir: empty'", Empty, None),
    ];
    for (script, outcome, checked) in cases {
        for isolated in [true, false] {
            let mut scene = Scene::new();
            scene.runner.check = Some(sh("test ! -e broken"));
            scene.runner.git.take_if(|_| !isolated);
            let report = scene.run(script);
            assert_eq!(
                (report.outcome, report.checked),
                (outcome, checked),
                "{script}, {isolated}: {report:?}"
            );
        }
    }
}

#[test]
fn denied_permissions_are_the_reason_for_a_noop() {
    let scene = Scene::new();
    let message = serde_json::json!({ "type": "assistant", "message": { "model": "any", "content": [] } });
    let result = serde_json::json!({
        "type": "result", "subtype": "success", "is_error": false, "num_turns": 2, "result": "weir: done",
        "total_cost_usd": 0.5, "usage": { "input_tokens": 10, "output_tokens": 5 },
        "permission_denials": [{ "tool_name": "Write", "tool_input": {} }],
    });
    fs::write(scene.out.join("claude"), format!("#!/bin/sh\necho '{message}'\necho '{result}'\n")).unwrap();
    scene.sh(r#"chmod +x "$OUT/claude""#);
    // With nothing else on its PATH, the script is the only `claude` that can start.
    let env = [("PATH".into(), scene.out.display().to_string())].into();
    let claude = Agent { program: Program::Harness(Harness::Claude), env, ..agent("") };
    let report = scene.runner.run(&claude, &scene.job("one"), &Control::new());
    assert_eq!((report.outcome, report.usage.cost_usd), (Noop, Some(0.5)));
    assert_says(&report, "permission was denied for Write");
}

#[test]
fn a_failing_check_shows_its_end_and_its_files_are_not_committed() {
    let mut scene = Scene::new();
    scene.runner.check =
        Some(sh("touch built; git add built; git commit -qm Built; seq 9000; echo boom >&2; exit 3"));
    let report = scene.run("echo x > x");
    assert_says(&report, "exit code 3");
    assert_says(&report, "boom");
    assert!(report.note.unwrap().len() < 4000);
    assert_eq!(scene.sh("git diff --name-only main weir/tasks/one"), "x");
}

#[test]
fn a_check_that_hangs_fails_and_one_that_cannot_start_blames_nobody() {
    let mut scene = Scene::new();
    scene.runner.check = Some(sh("sleep 50"));
    let hasty = Agent { timeout: SignedDuration::from_secs(2), ..agent("echo x > x") };
    let report = scene.runner.run(&hasty, &scene.job("one"), &Control::new());
    assert_eq!(report.outcome, Failed);
    assert_says(&report, "timed out");

    scene.runner.check = Some(vec!["no-such-check".into()]);
    let report = scene.run("echo y > y");
    assert_eq!((report.outcome, report.checked), (Unavailable, None));
    assert_says(&report, "no-such-check");
    assert_eq!(report.change.unwrap().files, 2);
}

#[test]
fn only_an_explicit_done_finishes_earlier_work_and_not_once_it_was_sent_back() {
    let scene = Scene::new();
    scene.run("echo x > x; echo 'weir: progress'");
    scene.sh("echo more > more; git add more; git commit -qm More");
    assert_eq!(scene.run("true").outcome, Noop);
    assert_eq!(scene.run("echo 'weir: progress'").outcome, Noop);
    assert_eq!(
        scene.run_job(&Job { sent_back: true, ..scene.job("one") }, "echo 'weir: done'").outcome,
        Noop
    );
    let report = scene.run("echo 'weir: done'");
    let change = report.change.unwrap();
    assert_eq!((report.outcome, change.files, change.insertions, change.deletions), (Done, 1, 1, 0));
    assert_eq!(format!("{}\n{}", change.tip, change.base_tip), scene.sh("git rev-parse weir/tasks/one main"));
}

#[test]
fn an_agent_gets_no_credit_for_merging_other_peoples_commits() {
    let scene = Scene::new();
    let report =
        scene.run(r#"(cd "$WEIR_WORKSPACE"; echo x > x; git add x; git commit -qm X); git merge -q main"#);
    assert_eq!((report.outcome, report.branch, report.change), (Noop, None, None));
}

#[test]
fn work_that_needs_no_diff_is_done_without_one() {
    let scene = Scene::new();
    let report = scene.run_job(&Job { no_diff: true, ..scene.job("one") }, "true");
    assert_eq!((report.outcome, report.branch, report.change), (Done, None, None));
}

#[test]
fn a_refresh_hands_over_only_a_file_that_it_wrote_and_keeps_no_branch() {
    let scene = Scene::new();
    let refresh = |file: &str, script: &str| {
        let mut job = Job { publishes: Some(file.into()), own_file: None, ..scene.job("one") };
        (job.work.id, job.work.kind) = (None, Kind::Refresh);
        let report = scene.run_job(&job, script);
        assert_eq!(report.branch, None);
        (report.outcome, report.published)
    };
    assert_eq!(
        refresh("feeds/news.ignored", "echo [] > feeds/news.ignored; touch x"),
        (Done, Some(b"[]\n".into()))
    );
    assert_eq!(refresh("weir.toml", "true"), (Done, None));
    assert_eq!(refresh("news", "ln -s notes news"), (Done, None));
    assert_eq!(refresh("news", "head -c 17000000 /dev/zero > news"), (Failed, None));
    assert_eq!(scene.sh("git branch --list 'weir/*'; git status --porcelain"), "");
    scene.assert_tidy();
}

#[test]
fn without_isolation_earlier_edits_are_not_the_agents_and_git_is_only_read() {
    let mut scene = Scene::new();
    scene.runner.git = None;
    scene.sh("echo mine >> notes; echo new > new; git add new; echo loose > loose");
    let state =
        || (fs::read(scene.root.join(".git/index")).unwrap(), scene.sh("git count-objects; git log --all"));
    let before = state();
    assert_eq!(scene.run("touch notes loose").outcome, Noop);
    assert_eq!(scene.run("echo more >> notes").outcome, Done);
    assert_eq!(scene.run("rm loose").outcome, Done);
    assert_eq!(state(), before);
    assert_eq!(scene.run("echo y > y; git add y; git commit -qm Y y").outcome, Done);
}

#[test]
fn outside_git_the_word_stands() {
    assert_eq!(Scene::after("true").run("true").outcome, Done);

    let mut scene = Scene::new();
    scene.sh("mkdir place.ignored");
    scene.move_workspace("place.ignored");
    scene.runner.git = None;
    assert_eq!(scene.run("echo x > x").outcome, Done);
}
