use serde_json::{Value, json};
use weir_core::TaskState::{Finished, NotWork, Open, Started, Waiting};
use weir_core::{Listing, Priority};
use weir_sources::Tracker::Beads;

use crate::workspace::{Shown, Workspace, at, source};

const FILE: &str = ".beads/issues.jsonl";

fn lines(issues: &[Value]) -> String {
    issues.iter().map(|issue| format!("{issue}\n")).collect()
}

fn read(issues: &[Value]) -> Listing {
    Workspace::new().write(FILE, lines(issues)).read(Beads)
}

fn edge(kind: &str, target: &str) -> Value {
    json!({"depends_on_id": target, "type": kind})
}

#[test]
fn status_flags_and_type_give_the_state() {
    let cases = [
        (json!({"status": null, "labels": null, "dependencies": null, "waiters": 3}), Open),
        (json!({"status": "in_progress", "issue_type": "docs"}), Started),
        (json!({"status": "review"}), Waiting("review".into())),
        (json!({"status": "deferred"}), Waiting("deferred".into())),
        (json!({"status": "deferred", "defer_until": "2026-01-01T00:00:00Z"}), Open),
        (json!({"defer_until": "soon"}), Waiting("soon".into())),
        (json!({"status": "closed", "issue_type": "gate"}), Finished),
        (json!({"status": "pinned"}), Finished),
        (json!({"pinned": true}), NotWork("pinned".into())),
        (json!({"is_template": true, "wisp": false}), NotWork("template".into())),
        (json!({"issue_type": "merge-request"}), NotWork("merge-request".into())),
    ];
    for (mut issue, state) in cases {
        issue["id"] = "a".into();
        assert_eq!(read(&[issue.clone()]).task("a").state, state, "{issue}");
    }
}

#[test]
fn an_absent_priority_is_urgent() {
    use Priority::*;
    let levels = [json!(null), json!(0), json!(1), json!(2), json!(3), json!(4), json!("P1")];
    let issues: Vec<_> =
        levels.iter().enumerate().map(|(id, level)| json!({"id": id, "priority": level})).collect();
    let read: Vec<_> = read(&issues).tasks.iter().map(|task| task.priority).collect();
    assert_eq!(read, [Urgent, Urgent, High, Medium, Low, Low, High]);
}

#[test]
fn only_blocking_edges_to_listed_issues_become_links() {
    let edges = [
        edge("blocks", "a"),
        edge("conditional-blocks", "epic"),
        edge("parent-child", "epic"),
        edge("related", "a"),
        edge("blocks", "A"),
        edge("blocks", "deleted"),
        edge("blocks", "external:other:x"),
    ];
    let listing = read(&[
        json!({"id": "b", "dependencies": edges}),
        json!({"id": "a"}),
        json!({"id": "epic", "issue_type": "epic"}),
        json!({"id": "deleted", "status": "tombstone"}),
    ]);
    assert_eq!(listing.links("b"), ["requires a", "requires epic", "heir of epic"]);
    assert_eq!((listing.ids(), listing.faults()), (vec!["b", "a", "epic"], vec![]));
    assert!(listing.task("epic").epic);
}

#[test]
fn waits_for_names_the_children_of_its_target() {
    let child = |id, status| json!({"id": id, "status": status, "dependencies": [edge("parent-child", "p")]});
    let waiter = |id, target, metadata: Value| json!({"id": id, "dependencies": [{"depends_on_id": target, "type": "waits-for", "metadata": metadata}]});
    let listing = read(&[
        waiter("all", "p", json!("{}")),
        waiter("any", "p", json!(r#"{"gate":"any-children"}"#)),
        waiter("any-object", "p", json!({"gate": "any-children"})),
        waiter("none", "open", json!({"gate": "any-children"})),
        json!({"id": "p"}),
        child("open", "open"),
        child("closed", "closed"),
        child("pinned", "pinned"),
    ]);
    assert_eq!(listing.links("all"), ["requires open", "requires closed"]);
    assert_eq!(listing.links("any"), ["any of open closed"]);
    assert_eq!(listing.links("any-object"), ["any of open closed"]);
    assert!(listing.links("none").is_empty());
}

#[test]
fn a_deferral_passes_down_one_level() {
    let listing = read(&[
        json!({"id": "parent", "defer_until": "2026-07-01T02:00:00.123456789+02:00"}),
        json!({"id": "child", "dependencies": [edge("parent-child", "parent")]}),
        json!({"id": "grandchild", "dependencies": [edge("parent-child", "child")]}),
    ]);
    assert_eq!(listing.task("child").not_before, Some(at("2026-07-01T00:00:00.123456789Z")));
    assert_eq!(listing.task("grandchild").not_before, None);
}

#[test]
fn of_lines_with_one_id_the_latest_wins_and_then_the_last() {
    let line = |id, status, time| json!({"id": id, "status": status, "updated_at": time});
    let listing = read(&[
        line("later", "closed", "2026-05-01T11:00:00Z"),
        line("later", "open", "2026-05-01T12:00:00+02:00"),
        line("tie", "open", "2026-05-01T11:00:00Z"),
        line("tie", "closed", "2026-05-01T11:00:00Z"),
        line("deleted", "open", "2026-05-01T11:00:00Z"),
        line("deleted", "tombstone", "2026-05-02T11:00:00Z"),
    ]);
    assert_eq!((listing.ids(), listing.faults()), (vec!["later", "tie"], vec![]));
    assert!(listing.tasks.iter().all(|task| task.state == Finished));
}

#[test]
fn a_bad_line_is_named_and_the_others_load() {
    let text = "\u{feff}{\"id\":\"a\"}\r\n\r\n<<<<<<< HEAD\n{\"_type\":\"memory\"}\n{\"title\":\"T\"}\n[]\n{\"id\":\"b\",\"ti";
    let listing = Workspace::new().write(FILE, text).read(Beads);
    assert_eq!(listing.ids(), ["a"]);
    assert_eq!(
        listing.problems.iter().map(|problem| problem.line.unwrap()).collect::<Vec<_>>(),
        [3, 5, 6, 7]
    );
}

#[test]
fn a_flood_of_bad_lines_is_summed_up() {
    let listing =
        Workspace::new().write(FILE, "{\"id\":\"a\"}\n".to_owned() + &"?\n".repeat(5000)).read(Beads);
    assert_eq!(listing.problems.len(), 101);
    assert_eq!(listing.faults()[0], ".beads/issues.jsonl: has 4900 more problems");
}

#[test]
fn a_file_that_is_absent_or_of_another_kind_is_unreadable() {
    let workspace = Workspace::new();
    assert!(workspace.read(Beads).unreadable.unwrap().contains("bd export"));
    assert!(
        workspace
            .write(FILE, "version 1\noid 2\n")
            .read(Beads)
            .unreadable
            .unwrap()
            .contains(":1: invalid JSON")
    );
    assert_eq!(workspace.write(FILE, "").read(Beads), Listing::default());
}

#[test]
fn the_text_follows_an_issue_to_another_line() {
    let workspace = Workspace::new();
    let issue = json!({"id": "a", "description": "Do it.", "acceptance_criteria": "It works.", "notes": ""});
    let listing = workspace.write(FILE, format!("{issue}\n")).read(Beads);
    let text = || source(Beads).text(&workspace.cx, listing.task("a")).map_err(|error| error.to_string());
    assert_eq!(text().unwrap(), "Do it.\n\n## Acceptance criteria\n\nIt works.");
    workspace.write(FILE, lines(&[json!({"id": "b", "description": "Not this."}), issue]));
    assert!(text().unwrap().starts_with("Do it."));
    workspace.write(FILE, "");
    assert_eq!(text().unwrap_err(), ".beads/issues.jsonl: no longer lists `a`");
}
