//! The trackers that are one JSON list: Taskwarrior's export, and weir's own.

use jiff::Timestamp;
use serde_json::json;
use weir_core::Priority;
use weir_core::TaskState::{Finished, NotWork, Open, Started, Waiting};
use weir_sources::Source;
use weir_sources::Tracker::{Json, Markdown, Taskwarrior};

use crate::workspace::{Shown, Workspace, at, shell, source};

#[test]
fn taskwarrior_tasks_are_known_by_uuid_and_held_by_their_dates() {
    let export = json!([
        {"id": 1, "uuid": "a", "description": "A", "status": "pending", "start": "20260501T090000Z", "priority": "H",
         "project": "site.docs", "tags": ["next"], "annotations": [{"description": "See the log"}]},
        {"uuid": "b", "status": "waiting", "wait": "20260601T120000Z", "scheduled": "20260602T120000Z",
         "until": "20260603T120000Z", "due": "20270101T000000Z"},
        {"uuid": "someday", "status": "pending", "wait": "99991230T235959Z"},
        {"id": 0, "uuid": "gone", "status": "deleted"},
    ]);
    let workspace = Workspace::new();
    let listing = workspace.write("tasks.json", export.to_string()).read(Taskwarrior);
    let (a, b) = (listing.task("a"), listing.task("b"));
    assert_eq!((&a.state, a.priority, a.group.as_deref()), (&Started, Priority::High, Some("site.docs")));
    assert_eq!((&b.state, b.not_before), (&Open, Some(at("2026-06-02T12:00:00Z"))));
    assert_eq!(b.not_after, Some(at("2026-06-03T12:00:00Z")));
    assert_eq!(listing.task("someday").not_before, Some(Timestamp::MAX));
    assert_eq!(listing.task("gone").state, Finished);
    assert_eq!(source(Taskwarrior).text(&workspace.cx, a).unwrap(), "- See the log");
}

#[test]
fn in_taskwarrior_neither_a_template_nor_a_missing_task_blocks() {
    let export = json!([
        {"uuid": "template", "status": "recurring"},
        {"uuid": "a", "status": "pending", "parent": "template"},
        {"uuid": "new", "status": "pending", "depends": ["a", "template", "missing"]},
        {"uuid": "old", "status": "pending", "depends": "a,new"},
    ]);
    let listing = Workspace::new().write("tasks.json", export.to_string()).read(Taskwarrior);
    assert!(matches!(listing.task("template").state, NotWork(_)));
    assert!(listing.links("a").is_empty());
    assert_eq!(listing.links("new"), ["requires a"]);
    assert_eq!(listing.links("old"), ["requires a", "requires new"]);
}

#[test]
fn a_bad_member_of_a_list_is_named_by_its_line() {
    let list = r#"[
        {"id": 1, "title": "One", "state": "Started", "priority": "urgent", "labels": ["x"]},
        {"id": "two", "requires": [1, "three"]},
        {"title": "No id"},
        {"id": "odd", "state": "later"},
        {"id": "twice"},
        {"id": "twice"},
        7
    ]"#;
    let listing = Workspace::new().write("tasks.json", list).read(Json);
    assert_eq!(listing.ids(), ["1", "two", "odd", "twice"]);
    assert_eq!((&listing.task("1").state, listing.task("1").priority), (&Started, Priority::Urgent));
    assert_eq!(listing.links("two"), ["requires 1", "unresolved three"]);
    assert_eq!(listing.task("odd").state, Waiting("later".into()));
    assert!(matches!(listing.task("twice").state, NotWork(_)));
    assert_eq!(
        listing.problems.iter().map(|problem| problem.line.unwrap()).collect::<Vec<_>>(),
        [3, 4, 5, 7, 8]
    );
}

#[test]
fn what_is_not_a_list_is_unreadable_not_empty() {
    for text in ["", "Please log in", "{\"id\": 1}", "[{\"id\": 1},"] {
        let listing = Workspace::new().write("tasks.json", text).read(Json);
        assert!(listing.unreadable.unwrap().starts_with("tasks.json"), "{text}");
    }
    assert_eq!(Workspace::new().write("tasks.json", "[]").read(Json).unreadable, None);
}

#[test]
fn a_command_can_be_the_tracker_unless_that_is_a_folder() {
    let workspace = Workspace::new();
    workspace.write("list", r#"[{"id": "a", "body": "First."}, {"id": "b", "body": "Second."}]"#);
    let json = Source { feed: shell("cat list", 60), ..source(Json) };
    let listing = json.read(&workspace.cx);
    assert_eq!(json.text(&workspace.cx, listing.task("b")).unwrap(), "Second.");
    assert_eq!(json.path_of(&workspace.cx, listing.task("b")), "sh -c cat list");
    assert!(Source { tracker: Markdown, ..json }.read(&workspace.cx).unreadable.unwrap().contains("`path`"));
}
