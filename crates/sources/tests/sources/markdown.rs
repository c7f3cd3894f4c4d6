use jiff::SignedDuration;
use jiff::tz::{TimeZone, offset};
use weir_core::TaskState::{Finished, NotWork, Open, Started, Waiting};
use weir_core::{Listing, Priority};
use weir_sources::Tracker::Markdown;

use crate::workspace::{Shown, Workspace, at, source};

fn read_one(front: &str) -> Listing {
    Workspace::new().task("one", front).read(Markdown)
}

#[test]
fn front_matter_gives_the_state() {
    let cases = [
        ("priority: low", Open),
        ("state:", Open),
        ("state: Todo", Open),
        ("# triaged\nstate: \"new\"  # was backlog", Open),
        ("state: In Progress", Started),
        ("state: paused", Waiting("paused".into())),
        ("state: ready_for_review", Waiting("ready_for_review".into())),
        ("state: canceled", Finished),
        ("State: DONE", Finished),
        ("status: done", Finished),
        ("state: todo\nstatus: done", Open),
        ("state: active\nstate: done", Finished),
        ("state: todo\nnote: |\n  state: done", Open),
        ("was: &old done\nstate: *old", Finished),
        ("state: active\nwaiting_for: A reply", Waiting("A reply".into())),
        ("waiting_for:\n  - {type: pr_merged, ref: 'a/b#4'}", Waiting("pr_merged a/b#4".into())),
        ("state: done\nwaiting_for: A reply", Finished),
        ("waiting_for: No", Open),
        ("waiting_for: none", Open),
        ("waiting_for: false", Open),
        ("waiting_for: ''", Open),
        ("waiting_for: []", Open),
        ("wait:", Open),
    ];
    for (front, state) in cases {
        let listing = read_one(front);
        assert_eq!((&listing.task("one").state, listing.faults()), (&state, vec![]), "{front}");
    }
}

#[test]
fn a_state_or_wait_that_cannot_be_read_holds_the_task_and_is_reported() {
    let cases = [
        ("state: maybe", "maybe"),
        ("state: [a, b]", "a, b"),
        ("wait: 01/02/2026", "01/02/2026"),
        ("wait: 2026-02-30", "2026-02-30"),
    ];
    for (front, text) in cases {
        let listing = read_one(&format!("priority: low\n{front}"));
        assert_eq!(listing.task("one").state, Waiting(text.into()));
        assert!(listing.faults()[0].starts_with("tasks/one.md:3: ") && listing.faults()[0].contains(text));
    }
}

#[test]
fn a_time_without_an_offset_is_local() {
    let mut workspace = Workspace::new();
    workspace.cx.zone = TimeZone::fixed(offset(2));
    let cases = [
        ("2026-07-01", "2026-06-30T22:00:00Z"),
        ("2026-07-01 09:00", "2026-07-01T07:00:00Z"),
        ("'2026-07-01T09:00:30'", "2026-07-01T07:00:30Z"),
        ("2026-07-01T09:00:00-04:00", "2026-07-01T13:00:00Z"),
        ("2026-07-01 09:00:00 -04:00", "2026-07-01T13:00:00Z"),
        ("2026-07-01 09:00 UTC", "2026-07-01T09:00:00Z"),
        ("2026/07/01", "2026-06-30T22:00:00Z"),
        ("2026-7-1", "2026-06-30T22:00:00Z"),
        ("1 July 2026", "2026-06-30T22:00:00Z"),
        ("Jul 1, 2026", "2026-06-30T22:00:00Z"),
    ];
    for (written, meant) in cases {
        let listing = workspace.task("one", &format!("wait: {written}")).read(Markdown);
        assert_eq!(listing.task("one").not_before, Some(at(meant)), "{written}");
    }
}

#[test]
fn the_other_fields_are_read_however_they_are_written() {
    let listing = read_one(
        "priority: HIGH\ncategory: research\ntype: bug\ntags: [1.10, no, needs: gpu]\nassigned_to: '@bot'\n\
         created: 2026-05-01\nrecur: weekly\nid: 17",
    );
    let task = listing.task("one");
    assert_eq!((task.priority, task.created), (Priority::High, Some(at("2026-05-01T00:00:00Z"))));
    assert_eq!((task.category.as_deref(), task.group.as_deref()), (Some("research"), Some("bug")));
    assert_eq!(task.labels, ["1.10", "no", "needs:gpu"]);
    assert_eq!(task.assignees, ["bot"]);
    assert_eq!(task.recurs, Some(SignedDuration::from_hours(7 * 24)));
    assert_eq!(read_one("tags: infra, gate:ci").task("one").labels, ["infra", "gate:ci"]);
}

#[test]
fn a_cron_schedule_does_not_recur_and_other_text_is_reported() {
    let cron = read_one("recur: 0 9 * * 1");
    assert_eq!((cron.task("one").recurs, cron.faults()), (None, vec![]));
    assert!(read_one("recur: often").faults()[0].starts_with("tasks/one.md:2: `recur` is `often`"));
}

#[test]
fn the_title_is_the_field_or_the_first_heading_or_the_stem() {
    let workspace = Workspace::new();
    workspace.task("field", "title: From the field");
    workspace.write("tasks/heading.md", "---\nstate: todo\n---\n```sh\n# comment\n```\n## Sub\n#\tReal\n");
    workspace.write("tasks/v1.2 notes.md", "---\nstate: todo\n---");
    let titles: Vec<_> = workspace.read(Markdown).tasks.into_iter().map(|task| task.title).collect();
    assert_eq!(titles, ["From the field", "Real", "v1.2 notes"]);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "---\nstate: todo\ntags:\n  - café\n---\n# Title\n\nOne.\nTwo.\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.trim_end().into(),
        clean.replace("---", "--- "),
    ];
    let workspace = Workspace::new();
    let expected = workspace.write("tasks/one.md", clean).read(Markdown);
    assert_eq!(expected.task("one").labels, ["café"]);
    for bytes in saved.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(workspace.write("tasks/one.md", &bytes).read(Markdown), expected, "{bytes:?}");
    }
}

#[test]
fn a_bad_file_is_named_and_the_others_load() {
    let laughs: String = (1..20).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let cases: [(Vec<u8>, &str); 9] = [
        (b"".into(), "tasks/bad.md: is empty"),
        (b"# Notes\n".into(), "tasks/bad.md:1: has no front matter"),
        (b"---\nstate: todo\n".into(), "tasks/bad.md:1: its front matter has no closing"),
        (b"---\nstate: todo\ntitle: a: b\n---\n".into(), "tasks/bad.md:3: invalid YAML"),
        (b"---\n- a list\n---\n".into(), "tasks/bad.md:2: expected `key: value`"),
        (b"---\nstate: todo\n---\ncaf\xe9\n".into(), "tasks/bad.md:4: is not UTF-8"),
        (format!("---\na0: &a0 x\n{laughs}---\n").into(), "aliases stand for too much"),
        (format!("---\na: {}{}\n---\n", "[".repeat(99), "]".repeat(99)).into(), "nested deeper"),
        (format!("---\na: {}\n---\n", "x".repeat(300_000)).into(), "limit of 256 KiB"),
    ];
    for (bytes, message) in cases {
        let listing =
            Workspace::new().task("good", "state: todo").write("tasks/bad.md", bytes).read(Markdown);
        assert_eq!((listing.ids(), listing.problems.len()), (vec!["good"], 1), "{message}");
        assert!(listing.faults()[0].contains(message), "{:?}", listing.faults());
    }
}

#[test]
fn what_cannot_be_read_as_a_file_is_refused_at_once() {
    let workspace = Workspace::new();
    workspace.task("good", "state: todo");
    std::os::unix::fs::symlink("nowhere", workspace.path("tasks/dangling.md")).unwrap();
    std::fs::File::create(workspace.path("tasks/huge.md")).unwrap().set_len(1 << 30).unwrap();
    assert!(
        std::process::Command::new("mkfifo").arg(workspace.path("tasks/pipe.md")).status().unwrap().success()
    );
    let faults = [
        "tasks/dangling.md: does not exist",
        "tasks/huge.md: is larger than the limit of 16 MiB",
        "tasks/pipe.md: is not a regular file",
    ];
    assert_eq!(workspace.read(Markdown).faults(), faults);
}

#[test]
fn only_visible_files_at_the_top_are_tasks() {
    let workspace = Workspace::new();
    for stem in ["one", ".draft", "README", "templates/new", "archive/old", "folder.md/inner"] {
        workspace.task(stem, "state: todo");
    }
    let listing = workspace.write("tasks/notes.txt", "Notes").read(Markdown);
    assert_eq!((listing.ids(), listing.faults()), (vec!["one"], vec![]));
}

#[test]
fn names_become_links_and_a_missing_one_blocks() {
    let workspace = Workspace::new();
    workspace.task("a", "state: done").task("b", "state: todo");
    workspace
        .task("c", "requires: [a, a.md, 'https://example.com/1']\ndepends: b\nparent: b\nspawned_from: gone");
    let listing = workspace.read(Markdown);
    let links =
        ["requires a", "unresolved a.md", "unresolved https://example.com/1", "requires b", "child of b"];
    assert_eq!(listing.links("c"), links);
    assert_eq!(listing.faults(), ["tasks/c.md: `c` depends on `a.md`, which is no readable task"]);
}

#[test]
fn the_archive_answers_only_for_names_that_are_not_at_the_top() {
    let workspace = Workspace::new();
    workspace.task("one", "requires: [shipped, dropped, torn]").write("tasks/torn.md", "---\n<<<<<<<");
    workspace.task("archive/2025/shipped", "state: done").task("archive/dropped", "state: todo");
    workspace.task("archive/torn", "state: done").task("archive/unasked", "state: done");
    let listing = workspace.read(Markdown);
    assert_eq!(listing.ids(), ["one", "dropped", "shipped"]);
    assert_eq!(listing.links("one"), ["requires shipped", "requires dropped", "unresolved torn"]);
    assert_eq!(listing.task("shipped").state, Finished);
    assert_eq!(listing.task("dropped").state, NotWork("archived".into()));
    assert!(source(Markdown).watched(&workspace.cx).contains(&workspace.path("tasks/archive/2025")));
}

#[test]
fn only_the_title_and_body_make_the_revision() {
    let workspace = Workspace::new();
    let revision = |text: &str| workspace.write("tasks/one.md", text).read(Markdown).task("one").revision;
    let first = revision("---\nstate: todo\n---\nBody\n");
    assert_eq!(revision("---\nstate: active\nwait: 2026-01-01\n---\nBody\n"), first);
    assert_ne!(revision("---\nstate: todo\n---\nOther\n"), first);
    assert_ne!(revision("---\nstate: todo\ntitle: New\n---\nBody\n"), first);
}

#[test]
fn the_text_is_the_body_and_the_next_action() {
    let workspace = Workspace::new();
    let listing = workspace.task("one", "next_action: Write the test").read(Markdown);
    let text = source(Markdown).text(&workspace.cx, listing.task("one")).unwrap();
    assert_eq!(text, "# Title\n\nBody.\n\n## Next action\n\nWrite the test");
}

#[test]
fn a_missing_folder_is_unreadable_not_empty() {
    let listing = Workspace::new().read(Markdown);
    assert_eq!(listing.unreadable.as_deref(), Some("tasks: does not exist"));
    assert_eq!(listing.faults(), ["tasks: does not exist"]);
}
