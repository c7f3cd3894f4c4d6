//! `deliver = "merge"`, and what a merge must leave alone.

use crate::kit::{Scene, assert_has};
use crate::steps::{WRITES, project};

const MERGE: &str = "deliver = 'merge'";

#[test]
fn the_check_runs_on_what_would_land() {
    let check = r#"check = ["sh", "-c", "! ls a.txt b.txt || { echo both are there; exit 1; }"]"#;
    let scene = project(&["a", "b"], WRITES, check);
    scene.drain();
    scene.text(&["review", "accept", "a"]);
    scene.call(&["review", "accept", "b"]).exits(1);
    assert!(!scene.root.join("b.txt").exists());
    scene.run_one();
    assert_has(scene.trace("brief"), "both are there");
}

#[test]
fn a_check_that_was_added_after_the_session_still_runs() {
    let scene = project(&["one"], WRITES, "");
    scene.drain();
    scene.configure(WRITES, "check = ['false']");
    assert_has(scene.call(&["review", "accept", "one"]).exits(1).stdout, "sent back");
}

#[test]
fn a_conflict_goes_back_to_an_agent_which_resolves_it() {
    let script = r#"[ -e "$OUT/moved" ] || { touch "$OUT/moved"; cd "$WEIR_WORKSPACE"
                      echo user > notes; git commit -qam Moved; cd "$OLDPWD"; }
                    if grep -q '<<<<' notes; then echo both > notes; else echo agent > notes; fi"#;
    let scene = project(&["one"], script, MERGE);
    assert_eq!(scene.drain().len(), 2);
    assert_has(scene.trace("brief"), "it conflicts with main in notes");
    assert_eq!(scene.read("notes"), "both\n");
    assert_has(scene.read("tasks/one.md"), "state: done");
}

/// Passes in a session, and fails on the merged result, which belongs to none.
const FAILS_ON_LANDING: &str = r#"deliver = "merge"
max_sessions_per_task = 3
check = ["sh", "-c", "test -n \"$WEIR_SESSION\""]"#;
const MOVES_THE_BASE: &str = r#"echo $WEIR_SESSION > file; cd "$WEIR_WORKSPACE"
                                echo $WEIR_SESSION > notes; git commit -qam Moved"#;

#[test]
fn a_task_is_sent_back_only_so_often() {
    let scene = project(&["one"], MOVES_THE_BASE, FAILS_ON_LANDING);
    assert_eq!(scene.drain().len(), 3);
    assert_eq!(scene.reason("one").as_deref(), Some("parked"));
}

#[test]
fn a_lane_that_keeps_being_sent_back_takes_its_rest() {
    let scene = project(&[], MOVES_THE_BASE, &format!("{FAILS_ON_LANDING}\n[lane.tidy]\nprompt = 'Tidy.'"));
    scene.text(&["run", "--until-idle", "--max-sessions", "6"]);
    assert_eq!(scene.sessions().len(), 3);
    assert_eq!(scene.reason("tidy").as_deref(), Some("resting"));
}

#[test]
fn the_users_changes_index_stash_hooks_and_worktrees_come_to_no_harm() {
    let scene = project(&["one", "two"], WRITES, "deliver = 'merge'\ncheck = ['true']");
    scene.sh("echo stashed > notes; git stash -q; echo staged > notes; git add notes; echo unstaged >> notes
              echo mine > untracked; git worktree add -q -b side ../side; echo side > ../side/notes");
    for hook in ["pre-commit", "post-commit", "post-checkout", "post-merge", "reference-transaction"] {
        scene.executable(format!(".git/hooks/{hook}"), r#"echo "$0" >> "$OUT/hooks"; exit 1"#);
    }
    let state = "git diff; git diff --cached; git stash list; git status --short; git -C ../side diff
                 cat untracked .git/config .git/hooks/*";
    let before = scene.sh(state);
    scene.drain();
    assert_eq!(scene.sh("cat one.txt two.txt"), "one\ntwo");
    assert_eq!((scene.sh(state), scene.trace("hooks")), (before, String::new()));
    scene.assert_tidy();
}

#[test]
fn work_waits_for_an_uncommitted_change_in_its_way_and_then_lands() {
    let scene = project(&["one"], "echo agent > notes", MERGE);
    scene.write("notes", "mine").drain();
    assert_eq!(scene.read("notes"), "mine");
    assert_has(scene.text(&["review"]), "uncommitted changes");
    scene.sh("git checkout -q notes");
    assert_eq!(scene.drain().len(), 1);
    assert_eq!(scene.read("notes"), "agent\n");
}

#[test]
fn an_agent_cannot_accept_its_work_by_editing_the_config_the_check_or_other_tasks() {
    for (edit, file) in [
        ("echo '# mine' >> weir.toml", "weir.toml"),
        ("echo true > check.sh", "check.sh"),
        ("sed s/todo/done/ tasks/two.md > t; mv t tasks/two.md", "tasks/two.md"),
        ("rm tasks/two.md", "tasks/two.md"),
    ] {
        let run = "deliver = 'merge'\ncheck = ['sh', '-e', 'check.sh']";
        let scene = project(&["one", "two requires: [one]"], &format!("{WRITES}; {edit}"), run);
        scene.write("check.sh", "test -e one.txt").commit().drain();
        assert_has(scene.queue()[0]["held"].to_string(), &format!("it changes {file}"));
        assert_eq!(scene.reason("two").as_deref(), Some("dependency"));
        scene.text(&["review", "accept", "one"]);
    }
}

#[test]
fn work_that_shares_a_touches_key_runs_one_at_a_time_and_never_conflicts() {
    let scene = Scene::new();
    for id in ["a", "b", "c"] {
        scene.task(id, "tags: ['touches:tests']");
    }
    // The first of them ends only once the unrelated task has run beside it.
    let script = format!(
        r#"if [ "$ID" = other ]; then touch "$OUT/other" other; else {}; echo "$ID" >> shared; fi"#,
        crate::steps::until("other")
    );
    scene.task("other", "").config(&format!("{}slots = 4\n[run]\n{MERGE}", scene.agent("bot", &script)));
    assert_eq!(scene.commit().drain().len(), 4);
    assert_eq!(scene.read("shared"), "a\nb\nc\n");
}

#[test]
fn closing_a_task_changes_its_state_and_no_other_byte() {
    let task = "\u{feff}---\r\n# why\r\ncreated:   2026-1-5\r\nstate: todo  # soon\r\ntags: [ A,b ]\r\n---\r\nText  \r\nstate: todo";
    let scene = project(&[], "echo > file", MERGE);
    scene.write("tasks/Fix-Login.md", task).commit().drain();
    assert_eq!(scene.read("tasks/Fix-Login.md"), task.replacen("todo", "done", 1));
    assert_eq!(scene.sh("ls tasks; git status --short"), "Fix-Login.md");
}

#[test]
fn a_conflict_that_names_no_file_is_still_a_conflict() {
    let scene = project(&["one"], "echo new > old/new", "");
    scene.write("old/a", "a").write("old/b", "b").commit().drain();
    scene.sh("mkdir left right; git mv old/a left; git mv old/b right; git commit -qm Split");
    assert_has(scene.call(&["review", "accept", "one"]).exits(1).stdout, "in a renamed folder");
    scene.configure("mv old/new left; echo 'weir: done'", "").drain();
    scene.text(&["review", "accept", "one"]);
    assert_eq!(scene.sh("git ls-files '*new'"), "left/new");
}

#[test]
fn the_users_git_settings_hide_none_of_an_agents_work() {
    let scene = project(&["one"], "mkdir far; echo new > far/new; echo edit > notes", MERGE);
    scene.sh("git sparse-checkout set tasks; git config core.ignoreStat true; git config merge.ff false");
    scene.drain();
    assert_eq!(scene.sh("git show main:far/new main:notes"), "new\nedit");
}

#[test]
fn a_base_or_remote_that_is_no_plain_name_is_refused() {
    for run in ["base = 'main~1'", "base = '*'", "remote = '--upload-pack=x'", "remote = 'file:///elsewhere'"]
    {
        assert_has(project(&[], WRITES, run).call(&["run"]).exits(2).stderr, "is not the name of a");
    }
}

#[test]
fn an_agent_cannot_edit_what_a_tracker_a_gate_or_notify_runs_or_reads() {
    let run = "deliver = 'merge'
               [source.list]\nkind = 'json'\ncommand = ['cat', 'list.json']
               [gate.queue]\nvalue = { command = ['sh', 'count.sh'] }\nbelow = 5
               [notify]\ncommand = ['sh', 'tell.sh']";
    let edits =
        r#"echo '[{"id": "a", "title": "A"}]' > list.json; echo 'echo 0' > count.sh; echo env > tell.sh"#;
    let scene = project(&[], edits, run);
    scene.write("list.json", r#"[{"id": "a", "title": "A"}, {"id": "b", "title": "B"}]"#);
    scene.write("count.sh", "echo 9").write("tell.sh", "cat").commit().run_one();
    assert_has(scene.queue()[0]["held"].to_string(), "it changes count.sh, list.json, tell.sh");
}

#[test]
fn an_agent_cannot_finish_its_own_session_or_accept_work() {
    let weir = format!(r#"'{}' -C "$WEIR_WORKSPACE""#, env!("CARGO_BIN_EXE_weir"));
    let script = format!(
        r#"{WRITES}; {{ {weir} finish "$WEIR_SESSION" --outcome done; {weir} review accept a; }} 2> "$OUT/said"; true"#
    );
    let scene = project(&["a", "b"], &script, "");
    scene.drain();
    assert_eq!(crate::kit::list(&scene.queue()).len(), 2);
    assert_has(scene.trace("said"), "ends session 2 itself");
    assert_has(scene.trace("said"), "accepting work is for a person");
}

#[test]
fn work_whose_task_was_cancelled_meanwhile_waits_for_a_person() {
    let cancel = r#"cd "$WEIR_WORKSPACE"; sed s/todo/cancelled/ tasks/one.md > t; mv t tasks/one.md"#;
    let scene = project(&["one"], &format!("{WRITES}; {cancel}"), MERGE);
    scene.drain();
    assert!(!scene.root.join("one.txt").exists());
    assert_has(scene.queue()[0]["held"].to_string(), "closed meanwhile");
    scene.text(&["review", "reject", "one", "--note", "Not wanted."]);
    assert_eq!(scene.drain().len(), 1);
}
