use jiff::tz::{TimeZone, offset};
use weir_core::Priority;
use weir_core::TaskState::{Finished, NotWork, Open, Started, Waiting};
use weir_sources::Tracker::Backlog;

use crate::workspace::{Shown, Workspace, at};

fn add(workspace: &Workspace, folder: &str, id: &str, front: &str) {
    let name = format!("backlog/{folder}/{} - Title.md", id.to_lowercase());
    workspace.write(&name, format!("---\nid: {id}\ntitle: Title\n{front}\n---\nBody.\n"));
}

#[test]
fn the_first_rule_that_fits_a_status_wins() {
    let cases = [
        ("completed", "To Do", Finished),
        ("tasks", "Done", Finished),
        ("tasks", "Won't Do", Finished),
        ("tasks", "On Hold", Waiting("On Hold".into())),
        ("tasks", "shipped", Finished),
        ("tasks", "In Progress", Started),
        ("tasks", "Not configured", Open),
        ("tasks", "", Open),
    ];
    for (folder, status, state) in cases {
        let workspace = Workspace::new();
        workspace
            .write("backlog/config.yml", "project_name: a: b\nstatuses:\n- To Do\n- Done\n- Shipped\nx: @\n");
        add(&workspace, folder, "task-1", &format!("status: {status}"));
        assert_eq!(workspace.read(Backlog).task("task-1").state, state, "{status}");
    }
}

#[test]
fn ids_are_compared_without_case_or_leading_zeros() {
    let workspace = Workspace::new();
    add(&workspace, "tasks", "TASK-7.1", "");
    add(&workspace, "tasks", "task-7.10", "");
    add(&workspace, "archive/tasks", "task-8", "status: Done");
    add(
        &workspace,
        "tasks",
        "task-9",
        "dependencies: [task-007.01, 7.10, task-8, back-7.1]\nparent_task_id: 7.1",
    );
    let links = [
        "requires TASK-7.1",
        "requires task-7.10",
        "unresolved task-8",
        "unresolved back-7.1",
        "child of TASK-7.1",
    ];
    assert_eq!(workspace.read(Backlog).links("task-9"), links);
}

#[test]
fn the_prefix_picks_the_files_and_completes_only_a_parent() {
    let workspace = Workspace::new();
    workspace
        .write("backlog/config.yml", "task_prefix: \"back\"\n")
        .write("backlog/tasks/readme.md", "Hello");
    add(&workspace, "tasks", "task-3", "");
    add(&workspace, "tasks", "BACK-1", "");
    add(&workspace, "tasks", "BACK-2", "dependencies: [1]\nparent_task_id: 1");
    let listing = workspace.read(Backlog);
    assert_eq!(listing.ids(), ["BACK-1", "BACK-2"]);
    assert_eq!(listing.links("BACK-2"), ["unresolved task-1", "child of BACK-1"]);
}

#[test]
fn two_files_with_one_id_make_one_task_that_is_not_work() {
    let workspace = Workspace::new();
    add(&workspace, "tasks", "task-1", "status: Done");
    add(&workspace, "completed", "TASK-01", "status: Done");
    add(&workspace, "tasks", "task-2", "dependencies: [task-1]");
    let listing = workspace.read(Backlog);
    assert_eq!(
        (listing.ids(), listing.links("task-2")),
        (vec!["task-1", "task-2"], vec!["requires task-1".into()])
    );
    assert!(matches!(listing.task("task-1").state, NotWork(_)));
    assert!(
        listing.faults()[0].contains("completed/task-01") && listing.faults()[0].contains("tasks/task-1 ")
    );
}

#[test]
fn what_the_tool_accepts_beyond_yaml_is_accepted() {
    let workspace = Workspace::new();
    add(&workspace, "tasks", "task-1", "assignee: [@one,@two]\nreporter: @three\nlabels: ['@ home']");
    add(&workspace, "tasks", "task-2", "assignee:\n  - @one\n  - two@example.com");
    workspace.write("backlog/tasks/task-3 - Run on.md", "---\nid: task-3\n---## Description\n");
    let listing = workspace.read(Backlog);
    assert_eq!((listing.tasks.len(), listing.faults()), (3, vec![]));
    assert_eq!(listing.task("task-1").assignees, ["one", "two"]);
    assert_eq!(listing.task("task-1").labels, ["@ home"]);
    assert_eq!(listing.task("task-2").assignees, ["one", "two@example.com"]);
}

#[test]
fn dates_are_utc_and_critical_is_urgent() {
    let mut workspace = Workspace::new();
    workspace.cx.zone = TimeZone::fixed(offset(9));
    add(&workspace, "tasks", "task-1", "created_date: '2026-05-01 10:00'\npriority: Critical");
    let listing = workspace.read(Backlog);
    let task = listing.task("task-1");
    assert_eq!((task.created, task.priority), (Some(at("2026-05-01T10:00:00Z")), Priority::Urgent));
}

#[test]
fn a_file_without_an_id_and_dependencies_that_are_no_list_are_reported() {
    let workspace = Workspace::new();
    workspace.write("backlog/tasks/task-1 - Title.md", "---\ntitle: Title\n---\n");
    add(&workspace, "tasks", "task-2", "dependencies: task-1");
    let listing = workspace.read(Backlog);
    assert_eq!((listing.ids(), listing.links("task-2")), (vec!["task-2"], vec![]));
    assert!(listing.faults()[0].contains("no `id`") && listing.faults()[1].contains(":4: `dependencies`"));
}

#[test]
fn statuses_that_cannot_be_read_make_the_source_unreadable() {
    let workspace = Workspace::new();
    add(&workspace, "tasks", "task-1", "");
    let listing = workspace.write("backlog/config.yml", "labels: []\nstatuses: [To Do,\n").read(Backlog);
    assert!(listing.unreadable.unwrap().starts_with("backlog/config.yml:2: invalid YAML"));
}
