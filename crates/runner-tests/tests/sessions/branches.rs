use std::thread;

use weir_core::Outcome::{Done, Failed, Noop, Unavailable};
use weir_runner::{Control, Job};

use crate::defaults::agent;
use crate::scene::{Scene, assert_says};

#[test]
fn work_reaches_the_branch_whatever_the_agent_does_to_git() {
    let cases = [
        "echo a > a; echo b > b",
        "echo a > a; git add a; git commit -qm A; echo b > b",
        "git switch -qc mine; echo a > a; git add a; git commit -qm A; echo b > b",
        "git switch -q --detach; git branch -qD weir/tasks/one; echo a > a; echo b > b",
        "echo a > a; git add a; git commit -qm A; git switch -q --detach main; echo b > b",
        "git checkout -q --orphan fresh; echo a > a; echo b > b",
        r#"touch "$(git rev-parse --git-dir)/index.lock"; echo a > a; echo b > b"#,
        "rm .git; echo a > a; echo b > b; ! git add -A",
        "mkdir -p cache.ignored/deep; touch cache.ignored/deep/f; chmod -R a-w cache.ignored; echo a > a; echo b > b",
    ];
    for script in cases {
        let scene = Scene::new();
        let report = scene.run(script);
        assert_eq!(report.outcome, Done, "{script}: {report:?}");
        assert_eq!(scene.sh("git diff --name-only main weir/tasks/one"), "a\nb", "{script}");
        assert_eq!(scene.sh("git status --porcelain; git log --format=%s main"), "Start", "{script}");
        scene.assert_tidy();
    }
}

#[test]
fn the_files_of_a_repository_that_the_agent_made_are_kept() {
    let scene = Scene::new();
    assert_eq!(scene.run("git init -q app; echo x > app/x").outcome, Done);
    assert_eq!(scene.on_branch("app/x"), "x");
}

#[test]
fn files_that_cannot_be_committed_are_set_aside() {
    let scene = Scene::new();
    scene.sh("git config filter.broken.clean false; git config filter.broken.required true");
    let report = scene.run("echo 'x filter=broken' > .gitattributes; echo x > x");
    assert_eq!(report.outcome, Unavailable);
    assert_says(&report, ".weir/rescued");
    assert_eq!(scene.sh("cat .weir/rescued/*/x"), "x");
    assert_eq!(scene.run("echo y > y").outcome, Done);
}

#[test]
fn hooks_signing_a_missing_identity_and_inherited_git_variables_are_not_in_the_way() {
    let scene = Scene::new();
    scene.sh(
        r#"git config --remove-section user; git config commit.gpgSign true; git config gpg.program false
        mkdir -p .git/hooks
        for hook in pre-commit commit-msg post-checkout post-merge reference-transaction post-index-change; do
          printf '#!/bin/sh\ntouch "%s/hook"; exit 1\n' "$OUT" > .git/hooks/$hook; chmod +x .git/hooks/$hook
        done"#,
    );
    let foreign =
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"].map(|name| (name, &scene.out));
    assert_eq!(scene.weir(&["run", "echo x > x"]).envs(foreign).output().unwrap().stdout, b"done\n");
    assert!(scene.weir(&["land", "true"]).envs(foreign).output().unwrap().stdout.starts_with(b"Merged"));
    assert_eq!(scene.sh(r#"ls "$OUT"; cat x; git log -1 --format=%an"#), "x\nweir");
}

#[test]
fn a_commit_message_cannot_close_an_issue() {
    let scene = Scene::new();
    let mut job = scene.job("one");
    job.work.title = "Fixes #12,\ncloses a/b#3, GH-4, fix https://example.com/a/b/issues/5".into();
    scene.run_job(&job, "echo x > x");
    assert_eq!(
        scene.sh("git log -1 --format=%B weir/tasks/one"),
        "Fixes no. 12, closes a/b no. 3, GH 4, fix https://example.com/a/b/issues 5\n\n\
         Weir-Work: tasks:one\nWeir-Session: 2"
    );
}

#[test]
fn a_branch_is_continued_with_the_base_merged_in() {
    let scene = Scene::new();
    scene.run("echo a > a; echo 'weir: progress'");
    scene.sh("echo b > b; git add b; git commit -qm B");
    assert_eq!(scene.run("cat a b > c").outcome, Done);
    assert_eq!(scene.on_branch("c"), "a\nb");
}

#[test]
fn a_branch_that_was_squashed_into_the_base_starts_afresh() {
    let scene = Scene::new();
    scene.run("echo a > a");
    scene.sh(
        "git merge -q --squash weir/tasks/one; git commit -qm Squashed; echo b > a; git commit -qam Later",
    );
    assert_eq!(scene.run("cp a c").outcome, Done);
    assert_eq!(scene.sh("git rev-list --count main..weir/tasks/one; git show weir/tasks/one:c"), "1\nb");
}

fn in_conflict(on_main: &str) -> Scene {
    let scene = Scene::new();
    scene.run("echo ours > notes");
    scene.sh(&format!("{on_main}; git commit -qam Theirs"));
    scene
}

#[test]
fn a_conflict_is_left_to_the_agent_and_markers_are_never_delivered() {
    let scene = in_conflict("echo theirs > notes");
    let before = scene.sh("git rev-parse weir/tasks/one");
    assert_eq!(scene.run(r#"cat > "$OUT/brief""#).outcome, Noop);
    assert!(scene.trace("brief").contains("conflicts in: notes"));
    assert_eq!(scene.run("git merge --abort; echo 'weir: done'").outcome, Noop);
    assert_eq!(scene.sh("git rev-parse weir/tasks/one"), before);

    for script in ["echo x > x", r#"cat > "$OUT/again"; echo y > y"#] {
        let report = scene.run(script);
        assert_eq!(report.outcome, Failed);
        assert_says(&report, "conflict markers are left in notes");
    }
    assert!(scene.trace("again").contains("conflicts in: notes"));
    assert_eq!(scene.run("echo both > notes").outcome, Done);
    assert_eq!(scene.sh("git merge -q --ff-only weir/tasks/one; cat notes x y"), "both\nx\ny");
}

#[test]
fn keeping_the_branchs_side_of_a_conflict_is_a_resolution() {
    for (on_main, script) in
        [("echo theirs > notes", "echo ours > notes"), ("git rm -q notes", "echo 'weir: done'")]
    {
        let scene = in_conflict(on_main);
        assert_eq!(
            scene.run_job(&Job { sent_back: true, ..scene.job("one") }, script).outcome,
            Done,
            "{on_main}"
        );
        assert_eq!(scene.sh("git merge -q --ff-only weir/tasks/one; cat notes"), "ours");
    }
}

#[test]
fn text_that_only_looks_like_conflict_markers_is_delivered() {
    assert_eq!(Scene::new().run(r"printf '<<<<<<< HEAD\n=======\n>>>>>>> theirs\n' > example").outcome, Done);
}

#[test]
fn many_sessions_and_sweeps_at_once_do_not_harm_each_other() {
    let scene = Scene::new();
    thread::scope(|scope| {
        for n in 0..16 {
            let scene = &scene;
            scope.spawn(move || {
                let report = scene.run_job(&scene.job(&format!("t{}", n % 12)), "echo $WEIR_SESSION >> log");
                assert_eq!(report.outcome, Done, "{report:?}");
                scene.runner.sweep(&[], &Control::new());
            });
        }
    });
    assert_eq!(scene.sh("git rev-list --count --branches ^main"), "16");
    scene.runner.sweep(&[], &Control::new());
    scene.assert_tidy();
}

#[test]
fn a_late_release_leaves_the_next_sessions_worktree_alone() {
    let scene = Scene::new();
    let (first, second) = (scene.job("one"), scene.job("one"));
    scene.runner.run(&agent("echo a > a"), &first, &Control::new());
    scene.runner.run(&agent("echo b > b"), &second, &Control::new());
    scene.runner.release(&first);
    assert_eq!(scene.sh("cat .weir/worktrees/*/b"), "b");
}

#[test]
fn the_users_own_worktrees_are_left_alone() {
    let scene = Scene::new();
    scene.run("echo a > a");
    scene.sh(r#"git worktree add -q "$OUT/review" weir/tasks/one
                git worktree add -q --detach "$OUT/unmounted"; rm -r "$OUT/unmounted""#);
    let report = scene.run("echo b > b");
    assert_eq!(report.outcome, weir_core::Outcome::Blocked);
    assert_says(&report, "review");
    scene.runner.sweep(&[], &Control::new());
    assert_eq!(
        scene.sh(r#"ls .git/worktrees; git -C "$OUT/review" status --porcelain"#),
        "review\nunmounted"
    );
}

#[test]
fn a_workspace_may_be_a_subfolder_of_the_repository() {
    let mut scene = Scene::new();
    scene.sh("mkdir app; git mv tasks app; git commit -qm Move");
    scene.move_workspace("app");
    assert_eq!(scene.run("echo done > tasks/one.md").outcome, Noop);
    assert_eq!(scene.run("echo x > x").outcome, Done);
    assert_eq!(scene.on_branch("app/x"), "x");
}

#[test]
fn a_repository_without_a_commit_says_so() {
    let report = Scene::after("git init -qb main").run("true");
    assert_eq!(report.outcome, Unavailable);
    assert_says(&report, "make a first commit");
}
