//! What weir makes of an agent that misbehaves.

use crate::kit::{Scene, assert_has, column, eventually};
use crate::steps::{WRITES, project, until};

#[test]
fn an_agent_that_cannot_start_is_shown_as_that_and_not_as_a_drought() {
    let scene = project(&["one", "two"], "", "");
    scene.config("[agent.bot]\ncommand = ['./no-such-agent']").commit();
    assert_has(scene.drain()[0]["note"].to_string(), "cannot start `./no-such-agent`");
    assert_eq!(scene.outcomes(), ["unavailable"]);
    let supply = scene.json(&["supply"]);
    assert_eq!([&supply["verdict"], &supply["asks"][0]["blocker"]], ["capacity-bound", "agent:bot"]);
    assert_eq!(scene.ready(), ["one", "two"]);
}

#[test]
fn the_timeout_ends_a_chatty_agent_and_its_children_and_keeps_its_transcript_and_changes() {
    let scene = project(&["one"], "", "");
    let script = r#"echo half > file; (trap '' TERM; sleep 600) & echo $! > "$OUT/child"
                    while :; do echo still here; sleep 0.1; done"#;
    scene.config(&format!("{}timeout = '3s'", scene.agent("bot", script))).commit().drain();
    assert_eq!(scene.outcomes(), ["failed"]);
    let child = scene.trace("child");
    eventually("the child is gone", || {
        scene.sh(&format!("kill -0 {} 2>&1 || echo gone", child.trim())).ends_with("gone")
    });
    assert_has(scene.json(&["log", "1"])["transcript"].to_string(), "still here");
    assert_eq!(scene.sh("git show weir/tasks/one:file"), "half");
}

#[test]
fn an_agent_gets_only_the_allowed_variables_and_those_that_the_config_names() {
    let mut scene = project(&["one"], "", "");
    let agent = scene.agent("bot", r#"env > "$OUT/env""#);
    scene.config(&format!("{agent}pass_env = ['WANTED', 'WEIR_LEDGER']\nenv = {{ GIVEN = 'yes' }}")).commit();
    for name in ["ANTHROPIC_API_KEY", "CLAUDECODE", "GITHUB_TOKEN", "PGPASSWORD", "WANTED"] {
        scene = scene.with_env(name, "yes");
    }
    scene.clone().with_env("WEIR_LEDGER", scene.out.join("ledger.db")).drain();
    assert_eq!(scene.sh("grep -e =yes -e LEDGER $OUT/env | sort"), "GIVEN=yes\nWANTED=yes");
}

#[test]
fn exit_zero_without_a_change_is_a_miss_and_the_task_stays_open() {
    for script in
        ["true", "echo 'bad config' >&2", "echo '---\nstate: done\n---' > tasks/one.md; echo 'weir: done'"]
    {
        let scene = project(&["one"], script, "deliver = 'merge'");
        scene.drain();
        assert_eq!(scene.outcomes(), ["noop"]);
        assert_eq!(scene.reason("one").as_deref(), Some("cooling-down"));
        assert_has(scene.read("tasks/one.md"), "state: todo");
    }
}

#[test]
fn a_session_is_credited_only_with_what_changed_on_its_own_branch() {
    let scene = Scene::new();
    let script =
        format!(r#"touch "$OUT/$ID"; {}; git merge -q main; [ "$ID" = idler ] || {WRITES}"#, until("go"));
    scene.task("idler", "").task("worker", "").config(&format!("{}slots = 2", scene.agent("bot", &script)));
    let mut running = scene.commit().spawn(&["run", "--until-idle"]);
    ["idler", "worker"].into_iter().for_each(|id| scene.await_file(id));
    scene.write("by-a-person", "text").commit().release("go");
    running.wait();
    assert_eq!(scene.outcomes(), ["noop", "done"]);
    assert_eq!(column(&scene.queue(), "files"), ["1"]);
}

#[test]
fn blocked_or_hopeless_work_stays_parked_across_restarts_until_a_person_acts() {
    let scene = project(&["asks", "fails"], r#"[ "$ID" = asks ] && echo 'weir: blocked Which one?'"#, "");
    for hour in ["0h", "1h", "2h", "900h"] {
        scene.at(hour).drain();
    }
    assert_eq!(scene.trace("ran"), "asks\nfails\nfails\n");
    scene.write("tasks/asks.md", scene.read("tasks/asks.md") + "The second.\n");
    assert_eq!(scene.ready(), ["asks"]);
    scene.text(&["retry", "fails"]);
    assert_eq!(scene.ready().len(), 2);
}

#[test]
fn however_a_session_ends_its_changes_are_committed_and_nothing_is_closed() {
    for ending in
        ["exit 1", "exit 75", "kill -9 $$", "echo 'weir: blocked Why?'", "git switch -qc away; exit 1"]
    {
        let scene = project(&["one"], &format!("{WRITES}; {ending}"), "deliver = 'merge'");
        scene.drain();
        assert_eq!(
            scene.sh("git show weir/tasks/one:one.txt; git log --format=%s main"),
            "one\nSet up",
            "{ending}"
        );
        assert_has(scene.read("tasks/one.md"), "state: todo");
        scene.assert_tidy();
    }
}
