use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use weir_core::{Task, TaskState};
use weir_sources::Tracker::{Backlog, Beads, Json, Markdown};
use weir_sources::{Closed, Closing, Source};

use crate::workspace::{Shown, Workspace, argv, at, files_in, shell, source};

pub fn closing() -> Closing {
    Closing { now: at("2026-06-01T12:34:56Z"), due: None }
}

/// The text of a Markdown task after closing it, which a second close must not change.
fn close_markdown(text: &str, closing: Closing) -> String {
    let workspace = Workspace::new();
    let listing = workspace.write("tasks/one.md", text).read(Markdown);
    let [once, twice] = [(); 2].map(|()| {
        let closed = source(Markdown).close(&workspace.cx, listing.task("one"), &closing);
        assert_eq!(closed, Ok(Closed::Edited("tasks/one.md".into())));
        workspace.text("tasks/one.md")
    });
    assert_eq!(once, twice);
    once
}

#[test]
fn only_the_value_of_the_state_changes() {
    let cases = [
        ("z: é\nstate: todo\na: 'x'", "z: é\nstate: done\na: 'x'"),
        ("state:   \"todo\"  # was new", "state:   \"done\"  # was new"),
        ("'State' : 'active'", "'State' : 'done'"),
        ("state: in progress # now", "state: done # now"),
        ("state:\na: 1", "state: done\na: 1"),
        ("state: # unset\na: 1", "state: done # unset\na: 1"),
        ("state: ~", "state: done"),
        ("state:\n  todo", "state:\n  done"),
        ("state: new\nstate: todo", "state: new\nstate: done"),
        ("status: open", "status: done"),
        (
            "note: |\n  state: todo\nsub:\n  state: todo",
            "note: |\n  state: todo\nsub:\n  state: todo\nstate: done",
        ),
        ("  a: 1", "  a: 1\n  state: done"),
        ("{state: todo, a: 1}", "{state: done, a: 1}"),
        ("state: cancelled", "state: cancelled"),
    ];
    for (before, after) in cases {
        for (bom, newline) in [("", "\n"), ("\u{feff}", "\r\n")] {
            let file = |front| format!("{bom}---\n{front}\n---\nstate: todo").replace('\n', newline);
            assert_eq!(close_markdown(&file(before), closing()), file(after));
        }
    }
}

#[test]
fn a_recurring_task_is_put_off_until_it_is_due() {
    let cases = [
        ("state: active", "2026-06-08T00:00:00Z", "state: todo\nwait: 2026-06-08"),
        ("wait: '2026-06-01'\nstate: done", "2026-06-08T00:00:00Z", "wait: '2026-06-08'\nstate: todo"),
        ("state: todo\nwait:", "2026-06-01T18:30:00Z", "state: todo\nwait: 2026-06-01T18:30:00Z"),
        ("state: cancelled", "2026-06-08T00:00:00Z", "state: cancelled"),
    ];
    for (before, due, after) in cases {
        let file = |front| format!("---\nrecur: 7d\n{front}\n---\n");
        assert_eq!(close_markdown(&file(before), Closing { due: Some(at(due)), ..closing() }), file(after));
    }
}

#[test]
fn a_file_that_cannot_be_edited_safely_is_left_alone() {
    let workspace = Workspace::new();
    let listing = workspace.task("one", "state: todo").read(Markdown);
    for text in ["---\nstate: &s todo\nwas: *s\n---\n", "---\n{a: 1}\n---\n", "---\n<<<<<<< HEAD\n"] {
        workspace.write("tasks/one.md", text);
        let error = source(Markdown).close(&workspace.cx, listing.task("one"), &closing()).unwrap_err();
        assert!(error.to_string().starts_with("tasks/one.md"), "{error}");
        assert_eq!(workspace.text("tasks/one.md"), text);
    }
}

#[test]
fn a_link_a_mode_and_an_edit_made_meanwhile_are_kept() {
    let workspace = Workspace::new();
    workspace.write("real.md", "---\nstate: todo\n---\n");
    fs::create_dir(workspace.path("tasks")).unwrap();
    symlink("../real.md", workspace.path("tasks/one.md")).unwrap();
    let listing = workspace.read(Markdown);
    workspace.write("real.md", "---\nstate: todo\n---\nAdded since.\n");
    fs::set_permissions(workspace.path("real.md"), fs::Permissions::from_mode(0o654)).unwrap();

    source(Markdown).close(&workspace.cx, listing.task("one"), &closing()).unwrap();
    assert_eq!(workspace.text("real.md"), "---\nstate: done\n---\nAdded since.\n");
    assert!(workspace.path("tasks/one.md").is_symlink());
    assert_eq!(fs::metadata(workspace.path("real.md")).unwrap().permissions().mode() & 0o777, 0o654);
    assert_eq!(files_in(&workspace.cx.root).len(), 2);
}

#[test]
fn backlog_gets_its_own_word_for_done_and_the_date_even_after_a_rename() {
    for (statuses, done) in [("[To Do, DONE, Later]", "DONE"), ("[To Do, 'Out: live']", "'Out: live'")] {
        let workspace = Workspace::new();
        let (old, new) = ("backlog/tasks/task-1 - Old.md", "backlog/tasks/task-1 - New.md");
        workspace.write("backlog/config.yml", format!("statuses: {statuses}\n"));
        workspace.write(old, "---\nid: task-1\nassignee: [@bot]\nstatus: To Do\n---## Body\n");
        let listing = workspace.read(Backlog);
        fs::rename(workspace.path(old), workspace.path(new)).unwrap();
        for now in [closing().now, at("2026-06-02T00:00:00Z")] {
            let closed =
                source(Backlog).close(&workspace.cx, listing.task("task-1"), &Closing { now, due: None });
            assert_eq!(closed, Ok(Closed::Edited(new.into())));
        }
        let front = format!("id: task-1\nassignee: [@bot]\nstatus: {done}\nupdated_date: '2026-06-01 12:34'");
        assert_eq!(workspace.text(new), format!("---\n{front}\n---## Body\n"));
        assert_eq!(workspace.read(Backlog).task("task-1").state, TaskState::Finished);
    }
}

#[test]
fn an_export_is_never_edited() {
    let workspace = Workspace::new();
    let listing = workspace.write(".beads/issues.jsonl", "{\"id\":\"a\"}").read(Beads);
    assert_eq!(source(Beads).close(&workspace.cx, listing.task("a"), &closing()), Ok(Closed::NotWritable));
    assert_eq!(workspace.text(".beads/issues.jsonl"), "{\"id\":\"a\"}");
}

#[test]
fn a_close_command_makes_the_source_look_again_and_may_fail_on_a_closed_task() {
    let workspace = Workspace::new();
    workspace.write("list", r#"[{"id": "a"}, {"id": "b"}]"#);
    workspace.write("a.closed", r#"[{"id": "a", "state": "done"}, {"id": "b"}]"#);
    let source = Source {
        feed: shell("cat list", 600),
        close: Some(argv(&["mv", "{id}.closed", "list"])),
        ..source(Json)
    };
    let listing = source.read(&workspace.cx);
    for _ in 0..2 {
        assert_eq!(source.close(&workspace.cx, listing.task("a"), &closing()), Ok(Closed::Commanded));
        assert_eq!(source.read(&workspace.cx).task("a").state, TaskState::Finished);
    }
    let error = source.close(&workspace.cx, listing.task("b"), &closing()).unwrap_err().to_string();
    assert!(error.starts_with("mv b.closed list: failed"), "{error}");
}

#[test]
fn an_id_reaches_a_close_command_only_as_a_name() {
    let record = r#"for last; do :; done; printf %s "$last" > closed"#;
    let cases: [(&[&str], &str, bool); 7] = [
        (&["sh", "-c", record, "sh", "{id}"], "it's $(touch oops)", true),
        (&["sh", "-c", record, "sh", "{id}"], "--all", false),
        (&["sh", "-c", record, "sh", "--", "{id}"], "--all", true),
        (&["sh", "-c", "printf %s {id} > closed"], "bd-1.2", true),
        (&["sh", "-c", "printf %s {id} > closed"], "a; touch oops", false),
        (&["sh", "-c", "{id}"], "touch oops", false),
        (&["{id}"], "true", false),
    ];
    for (command, id, runs) in cases {
        let workspace = Workspace::new();
        let source = Source { close: Some(argv(command)), ..source(Json) };
        let closed = source.close(&workspace.cx, &Task { id: id.into(), ..Task::default() }, &closing());
        let written: Vec<_> =
            files_in(&workspace.cx.root).iter().map(|file| fs::read_to_string(file).unwrap()).collect();
        assert_eq!(
            (closed.is_ok(), written),
            (runs, Vec::from_iter(runs.then(|| id.to_owned()))),
            "{command:?}"
        );
    }
}
