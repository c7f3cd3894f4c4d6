use weir_core::Outcome::{Done, Noop, Unavailable};

use crate::defaults::sh;
use crate::scene::{Scene, assert_says};

#[test]
fn copied_files_are_there_and_never_committed_even_by_the_agent() {
    let mut scene = Scene::new();
    scene.sh("echo secret > .env; mkdir -p deep/er; echo key > deep/er/key; echo local > tasks/local; echo mine > tasks/two.md");
    scene.runner.copy = vec![".env".into(), "deep/er".into(), "tasks".into()];
    assert_eq!(scene.run("echo more >> .env").outcome, Noop);
    let report =
        scene.run("cat .env deep/er/key tasks/local tasks/two.md > seen; git add -A; git commit -qm All");
    assert_eq!(report.outcome, Done);
    assert_eq!(scene.sh("git log --format= --name-only main..weir/tasks/one"), "seen");
    assert_eq!(scene.on_branch("seen"), "secret\nkey\nlocal\ntodo");
}

#[test]
fn a_copy_that_is_missing_or_outside_is_named() {
    for path in [".env", "../out", ".weir"] {
        let mut scene = Scene::new();
        scene.runner.copy = vec![path.into()];
        let report = scene.run("echo x > x");
        assert_eq!(report.outcome, Unavailable);
        assert_says(&report, &format!("cannot copy {path}"));
    }
}

#[test]
fn what_setup_makes_is_not_the_agents_work_until_the_agent_edits_it() {
    let mut scene = Scene::new();
    scene.runner.setup = Some(sh("echo $GIVEN > made; echo 21 >> notes; echo lock > lock"));
    assert_eq!(scene.run("test -e made").outcome, Noop);
    assert_eq!(scene.run("cp made x; echo more >> lock").outcome, Done);
    assert_eq!(
        scene.sh("git diff --name-only main weir/tasks/one; git show weir/tasks/one:x"),
        "lock\nx\nyes"
    );
}

#[test]
fn a_failing_setup_starts_no_agent_unless_a_conflict_may_be_the_cause() {
    let mut scene = Scene::new();
    scene.run("echo ours > notes");
    scene.runner.setup = Some(sh("touch half; echo no network; exit 1"));
    let report = scene.run_job(&scene.job("two"), r#"touch "$OUT/ran""#);
    assert_eq!((report.outcome, scene.out.join("ran").exists()), (Unavailable, false));
    assert_says(&report, "no network");
    assert_eq!(scene.sh("git branch --list weir/tasks/two"), "");

    scene.sh("echo theirs > notes; git commit -qam Theirs");
    assert_eq!(scene.run("grep -q 'no network'; echo both > notes").outcome, Done);
}

#[test]
fn submodules_come_from_the_users_checkout_and_edits_in_them_are_kept() {
    let scene = Scene::new();
    scene.sh(r#"git config --global user.name Test; git config --global user.email test@example.com
        git config --global protocol.file.allow always
        for name in inner lib; do
          git init -q "$OUT/$name"; (cd "$OUT/$name"; echo $name > file; git add file; git commit -qm File)
        done
        (cd "$OUT/lib"; git submodule -q add "$OUT/inner" inner; git commit -qm Inner)
        git submodule -q add "$OUT/lib" lib; git submodule -q update --init --recursive; git commit -qm Lib
        rm -rf "$OUT/lib" "$OUT/inner""#);
    let config = scene.sh("cat .git/config .git/modules/lib/config");
    assert_eq!(scene.run("true").outcome, Noop);
    let report = scene.run("cat lib/file lib/inner/file > seen; echo new > lib/file");
    assert_eq!(report.outcome, Done, "{report:?}");
    assert_eq!(scene.on_branch("seen"), "lib\ninner");
    assert_eq!(scene.run("cp lib/file again").outcome, Done);
    assert_eq!(scene.on_branch("again"), "new");
    assert_eq!(
        scene.sh("git -C lib show weir/tasks/one:file; cat lib/file; git status --porcelain"),
        "new\nlib"
    );
    assert_eq!(scene.sh("cat .git/config .git/modules/lib/config"), config);
    scene.assert_tidy();
}
