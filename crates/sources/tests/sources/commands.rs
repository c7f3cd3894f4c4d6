use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use jiff::SignedDuration;
use weir_sources::{Context, Feed};

use crate::workspace::{Workspace, argv, shell, wait_until};

/// Prints how often it has run.
const COUNT: &str = "echo >> runs; wc -l < runs";

#[test]
fn output_is_kept_until_it_is_due_or_forgotten() {
    let workspace = Workspace::new();
    let (cx, feed) = (&workspace.cx, shell(COUNT, 600));
    assert_eq!([feed.number(cx), feed.number(cx)], [Ok(1.0), Ok(1.0)]);
    feed.forget(cx);
    assert_eq!([feed.number(cx), feed.number(cx)], [Ok(2.0), Ok(2.0)]);
    assert_eq!(shell(COUNT, 0).number(cx), Ok(3.0));
    assert_eq!(feed.number(&Context { cache: None, ..cx.clone() }), Ok(4.0));
    wait_until(|| shell(COUNT, 1).number(cx) == Ok(5.0));
}

#[test]
fn workspaces_do_not_share_output() {
    let (one, mut other) = (Workspace::new(), Workspace::new());
    other.cx.cache = one.cx.cache.clone();
    let feed = shell("cat value", 600);
    assert_eq!(feed.number(&one.write("value", "1").cx), Ok(1.0));
    assert_eq!(feed.number(&other.write("value", "2").cx), Ok(2.0));
}

#[test]
fn racing_readers_run_it_once() {
    let workspace = Workspace::new();
    let feed = shell(&format!("sleep 0.2; {COUNT}"), 600);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(feed.number(&workspace.cx), Ok(1.0)));
        }
    });
}

#[test]
fn forgetting_also_disowns_a_run_that_is_under_way() {
    let workspace = Workspace::new();
    let feed = shell(&format!("{COUNT}; until [ -e go ]; do sleep 0.01; done"), 600);
    std::thread::scope(|scope| {
        scope.spawn(|| feed.number(&workspace.cx));
        wait_until(|| workspace.path("runs").exists());
        feed.forget(&workspace.cx);
        workspace.write("go", "");
    });
    assert_eq!(feed.number(&workspace.cx), Ok(2.0));
}

#[test]
fn a_hanging_command_is_ended_with_its_children_and_not_run_again_at_once() {
    let workspace = Workspace::new();
    let feed = Feed::Command {
        argv: argv(&["sh", "-c", "sleep 600 & echo $! >> children; echo 1; sleep 600"]),
        every: SignedDuration::from_mins(5),
        timeout: SignedDuration::from_secs(1),
    };
    for _ in 0..2 {
        assert!(feed.number(&workspace.cx).unwrap_err().to_string().ends_with("timed out after 1s"));
    }
    let children = workspace.text("children");
    assert_eq!(children.lines().count(), 1);
    // Where nothing reaps orphans, an ended one lingers as a zombie.
    let count_live = shell(&format!("ps -o stat= -p {} | grep -v Z | wc -l", children.trim()), 0);
    wait_until(|| count_live.number(&workspace.cx) == Ok(0.0));
}

#[test]
fn a_child_that_holds_the_pipes_is_not_waited_for() {
    let started = Instant::now();
    assert_eq!(shell("sleep 600 & cat; echo 7", 0).number(&Workspace::new().cx), Ok(7.0));
    assert!(started.elapsed() < Duration::from_secs(30));
}

#[test]
fn a_failure_names_the_command_and_its_cause() {
    let cases = [
        ("echo 3; echo first >&2; echo 'no login' >&2; exit 4", "failed (exit status: 4): no login"),
        ("cat /dev/zero", "printed more than the limit of 64 MiB"),
    ];
    for (script, cause) in cases {
        let error = shell(script, 0).number(&Workspace::new().cx).unwrap_err();
        assert_eq!(error.to_string(), format!("sh -c {script}: {cause}"));
    }
}

#[test]
fn a_relative_program_is_found_in_the_workspace() {
    let workspace = Workspace::new();
    let feed =
        Feed::Command { argv: argv(&["./count"]), every: SignedDuration::ZERO, timeout: SignedDuration::MAX };
    assert!(feed.number(&workspace.cx).unwrap_err().to_string().starts_with("./count: could not be started"));
    workspace.write("count", "#!/bin/sh\necho 5\n");
    fs::set_permissions(workspace.path("count"), fs::Permissions::from_mode(0o700)).unwrap();
    // Another test's fork may hold the new file open for a moment, and it cannot be run until then.
    wait_until(|| feed.number(&workspace.cx) == Ok(5.0));
}
