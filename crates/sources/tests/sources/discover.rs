use weir_core::TaskState;
use weir_sources::discover;

use crate::workspace::{Shown, Workspace};

const TASK: &str = "---\nid: task-1\nstatus: Shipped\n---\n";

#[test]
fn trackers_are_told_from_folders_of_the_same_name() {
    type Files = &'static [(&'static str, &'static str)];
    let cases: [(Files, &[&str]); 8] = [
        (&[], &[]),
        (
            &[("tasks/a.md", TASK), (".beads/config.yaml", ""), ("backlog/config.yml", "")],
            &["tasks", "beads", "backlog"],
        ),
        (&[("tasks/.gitkeep", "")], &["tasks"]),
        (&[("tasks/a.md", TASK), ("tasks/plot.png", "")], &["tasks"]),
        (&[("tasks/main.yml", "---\n- name: Install\n"), ("tasks/NOTES.md", "# Notes")], &[]),
        (&[("tasks", "a file")], &[]),
        (&[(".backlog/tasks/task-1 - A.md", TASK)], &["backlog"]),
        (&[("backlog/ideas.txt", "")], &[]),
    ];
    for (files, names) in cases {
        let workspace = Workspace::new();
        for (name, text) in files {
            workspace.write(name, text);
        }
        let found: Vec<_> = discover(&workspace.cx.root).into_iter().map(|source| source.name).collect();
        assert_eq!(found, names, "{files:?}");
    }
}

#[test]
fn a_config_at_the_root_names_the_backlog_folder_and_its_statuses() {
    let workspace = Workspace::new();
    workspace.write("backlog.config.yml", "backlog_directory: \"docs/plan\"\nstatuses: [New, Shipped]\n");
    workspace.write("docs/plan/tasks/task-1 - A.md", TASK);
    let source = discover(&workspace.cx.root).pop().unwrap();
    let listing = source.read(&workspace.cx);
    assert_eq!(listing.task("task-1").state, TaskState::Finished);
    assert_eq!(source.own_file(listing.task("task-1")), Some("docs/plan/tasks/task-1 - A.md".into()));
    assert!(source.watched(&workspace.cx).contains(&workspace.path("backlog.config.yml")));
}
