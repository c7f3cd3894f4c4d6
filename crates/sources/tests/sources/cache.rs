use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::{Duration, SystemTime};

use jiff::tz::{TimeZone, offset};
use weir_core::{Listing, TaskState};
use weir_sources::Tracker::{Backlog, Beads, Markdown};
use weir_sources::{Context, Tracker};

use crate::workspace::{Shown, Workspace, at, files_in, source, wait_until};

/// Reads until the files are old enough to be cached.
fn warm(workspace: &Workspace, tracker: Tracker) -> Listing {
    wait_until(|| {
        workspace.read(tracker);
        !workspace.cached_files().is_empty()
    });
    workspace.read(tracker)
}

fn uncached(workspace: &Workspace, tracker: Tracker) -> Listing {
    source(tracker).read(&Context { cache: None, ..workspace.cx.clone() })
}

#[test]
fn an_edit_that_keeps_the_size_and_the_date_is_seen() {
    let cases = [
        (Markdown, "tasks/a.md", "---\nstate: todo\n---\n", "---\nstate: done\n---\n"),
        (Beads, ".beads/issues.jsonl", r#"{"id":"a","status":  "open"}"#, r#"{"id":"a","status":"closed"}"#),
    ];
    for (tracker, name, open, done) in cases {
        let workspace = Workspace::new();
        warm(workspace.write(name, open), tracker);
        let modified = fs::metadata(workspace.path(name)).unwrap().modified().unwrap();
        // Many of these fall within one tick of the file system's clock.
        for (text, state) in [(done, TaskState::Finished), (open, TaskState::Open)].iter().cycle().take(100) {
            workspace.write(name, text);
            File::open(workspace.path(name)).unwrap().set_modified(modified).unwrap();
            assert_eq!(workspace.read(tracker).task("a").state, *state);
        }
    }
}

#[test]
fn a_large_folder_reads_the_same_as_files_come_and_go() {
    let workspace = Workspace::new();
    for n in 0..600 {
        workspace.task(&format!("t{n}"), &format!("requires: t{}\ncreated: 2026-01-01\ntags: [a]", n / 2));
    }
    assert_eq!(warm(&workspace, Markdown), uncached(&workspace, Markdown));
    fs::remove_file(workspace.path("tasks/t7.md")).unwrap();
    fs::rename(workspace.path("tasks/t8.md"), workspace.path("tasks/a.md")).unwrap();
    let listing = workspace.task("t30x", "state: maybe").read(Markdown);
    assert_eq!((listing.tasks.len(), listing.problems.len()), (600, 5));
    assert_eq!(listing, uncached(&workspace, Markdown));
}

#[test]
fn a_change_of_time_zone_or_of_statuses_is_seen() {
    let mut workspace = Workspace::new();
    warm(workspace.task("a", "wait: 2026-07-01"), Markdown);
    workspace.cx.zone = TimeZone::fixed(offset(-5));
    assert_eq!(workspace.read(Markdown).task("a").not_before, Some(at("2026-07-01T05:00:00Z")));

    let workspace = Workspace::new();
    workspace.write("backlog/tasks/task-1 - A.md", "---\nid: task-1\nstatus: Live\n---\n");
    assert_eq!(warm(&workspace, Backlog).task("task-1").state, TaskState::Open);
    workspace.write("backlog/config.yml", "statuses: [New, Live]");
    assert_eq!(workspace.read(Backlog).task("task-1").state, TaskState::Finished);
}

#[test]
fn a_warm_read_writes_nothing_and_the_cache_is_private() {
    let workspace = Workspace::new();
    warm(workspace.task("a", "state: todo"), Markdown);
    let inodes =
        || workspace.cached_files().iter().map(|file| fs::metadata(file).unwrap().ino()).collect::<Vec<_>>();
    let before = inodes();
    workspace.read(Markdown);
    assert_eq!(inodes(), before);
    assert_eq!(files_in(&workspace.cx.root), [workspace.path("tasks/a.md")]);
    for file in workspace.cached_files() {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_damaged_or_unwritable_cache_changes_no_answer() {
    let mut workspace = Workspace::new();
    let expected = warm(workspace.task("a", "tags: [one]"), Markdown);
    for file in workspace.cached_files() {
        let whole = fs::read(&file).unwrap();
        for position in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[position] ^= 1;
            for damaged in [&flipped, &whole[..position]] {
                fs::write(&file, damaged).unwrap();
                assert_eq!(workspace.read(Markdown), expected);
            }
        }
    }
    workspace.cx.cache = Some(workspace.path("tasks/a.md/cache"));
    assert_eq!(workspace.read(Markdown), expected);
}

#[test]
fn what_has_long_been_unused_is_pruned() {
    let (old, mut new) = (Workspace::new(), Workspace::new());
    warm(old.task("a", "state: todo"), Markdown);
    let long_ago = SystemTime::now() - Duration::from_secs(40 * 24 * 60 * 60);
    for file in old.cached_files() {
        File::open(file).unwrap().set_modified(long_ago).unwrap();
    }
    new.cx.cache = old.cx.cache.clone();
    new.task("b", "state: todo");
    let is_recent = |file: &std::path::PathBuf| fs::metadata(file).unwrap().modified().unwrap() > long_ago;
    wait_until(|| new.read(Markdown).ids() == ["b"] && new.cached_files().iter().all(is_recent));
}
