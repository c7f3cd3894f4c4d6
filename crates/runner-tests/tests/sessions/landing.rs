use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use weir_runner::{Control, Landed, Landing};

use crate::defaults::{landing, sh};
use crate::scene::{Scene, eventually, is_alive};

const MOVE_BASE: &str = "echo m > m; git add m; git commit -qm Moved";

fn deliver(scene: &Scene, id: &str, script: &str) -> Landing {
    landing(id, &scene.run_job(&scene.job(id), script).change.unwrap().tip)
}

fn land(scene: &Scene, landing: &Landing) -> Landed {
    let file = format!("tasks/{}.md", landing.work.id.as_ref().unwrap());
    let close =
        |workspace: &Path| fs::write(workspace.join(&file), "done\n").map_err(|error| error.to_string());
    scene.runner.land(landing, &close, &|| true, &Control::new())
}

#[track_caller]
fn assert_merged(scene: &Scene, landing: &Landing, closed: bool) {
    assert_eq!(land(scene, landing), Landed::Merged { commit: scene.sh("git rev-parse main"), closed });
}

#[track_caller]
fn assert_held(scene: &Scene, landing: &Landing, words: &str) {
    let landed = land(scene, landing);
    assert!(matches!(&landed, Landed::Held { why } if why.contains(words)), "{words}: {landed:?}");
}

#[test]
fn work_is_merged_and_closed_around_the_users_uncommitted_changes() {
    let scene = Scene::new();
    let landing = deliver(&scene, "one", "echo x > x");
    scene.sh(MOVE_BASE);
    scene.sh("echo stashed >> notes; git stash -q; echo staged >> notes; git add notes; echo edited >> notes; touch loose
              git config merge.autoStash true; git config branch.main.mergeOptions --squash");
    let mine = || scene.sh("git status --porcelain; git diff; git diff --cached; git stash list");
    let before = mine();
    assert_merged(&scene, &landing, true);
    assert_eq!(scene.sh("cat x m tasks/one.md"), "x\nm\ndone");
    assert_eq!(mine(), before);
    scene.assert_tidy();

    let tip = scene.sh("git rev-parse main");
    assert_eq!(land(&scene, &landing), Landed::Merged { commit: tip, closed: true });
}

#[test]
fn a_base_that_is_not_checked_out_moves_alone() {
    let scene = Scene::new();
    let landing = deliver(&scene, "one", "echo x > x");
    scene.sh("git switch -qc feature");
    assert_merged(&scene, &landing, true);
    assert_eq!(scene.sh("git show main:x; git status --porcelain; cat tasks/one.md"), "x\ntodo");
}

#[test]
fn whatever_is_in_the_way_holds_the_work_before_any_check_runs() {
    let cases = [
        ("echo mine > notes", "notes"),
        ("echo mine > notes; git add notes", "notes"),
        ("rm notes", "notes"),
        ("mkdir new; echo mine > new/file", "new/file"),
        ("echo mine > new", "new"),
        ("echo mine > forced.ignored", "forced.ignored"),
        (
            "git switch -qc side HEAD~; touch s; git add s; git commit -qm S; git switch -q main; git merge --no-commit side",
            "a merge",
        ),
        ("! git rebase -q --exec false HEAD~", "a rebase"),
    ];
    for (script, words) in cases {
        let mut scene = Scene::new();
        let work = "echo agent > notes; mkdir new; touch new/file forced.ignored; git add -f forced.ignored";
        let landing = deliver(&scene, "one", work);
        scene.runner.check = Some(sh(r#"touch "$OUT/checked""#));
        scene.sh(&format!("{MOVE_BASE}; {script}"));
        let state = || {
            scene.sh(r#"git rev-parse main; git status; git diff HEAD; grep -r mine ./* || true; ls "$OUT""#)
        };
        let before = state();
        assert_held(&scene, &landing, words);
        assert_eq!(state(), before, "{script}");
    }
}

#[test]
fn ignored_files_in_a_folder_that_would_become_a_file_are_kept() {
    let scene = Scene::new();
    let landing = deliver(&scene, "one", "echo agent > data");
    scene.sh("mkdir data; echo mine > data/a.ignored");
    assert_held(&scene, &landing, "data");
    assert_eq!(scene.sh("cat data/a.ignored"), "mine");
}

#[test]
fn a_conflict_is_sent_back_with_its_files() {
    let scene = Scene::new();
    let landing = deliver(&scene, "one", "echo ours > notes");
    scene.sh("echo theirs > notes; git commit -qam Theirs");
    assert_eq!(land(&scene, &landing), Landed::SentBack { why: "it conflicts with main in notes".into() });
}

#[test]
fn of_two_branches_that_fail_together_only_one_lands() {
    let mut scene = Scene::new();
    let landings = ["one", "two"].map(|id| deliver(&scene, id, &format!("touch {id}.txt")));
    scene.runner.check = Some(sh(r#"ls ./*.txt; test "$(ls ./*.txt | wc -l)" -le 1"#));
    let landed = thread::scope(|scope| {
        landings
            .each_ref()
            .map(|landing| scope.spawn(|| land(&scene, landing)))
            .map(|one| one.join().unwrap())
    });
    let sent_back =
        |one: &&Landed| matches!(one, Landed::SentBack { why } if why.contains("./one.txt\n./two.txt"));
    assert_eq!(landed.iter().filter(sent_back).count(), 1, "{landed:?}");
    assert_eq!(scene.sh("ls ./*.txt; git status --porcelain").lines().count(), 1);
    scene.assert_tidy();
}

#[test]
fn the_check_runs_furnished_on_a_new_tree_and_again_if_the_base_moves_meanwhile() {
    let mut scene = Scene::new();
    let [one, two] = ["one", "two"].map(|id| deliver(&scene, id, &format!("touch {id}")));
    scene.sh("echo secret > .env");
    scene.runner.copy = vec![".env".into()];
    scene.runner.setup = Some(sh("touch built"));
    scene.runner.check = Some(sh(&format!(
        r#"test -e built; echo $GIVEN $(cat .env tasks/two.md) $(ls m one two) >> "$OUT/checks"
           test -e m || (cd "$WEIR_WORKSPACE"; {MOVE_BASE})"#
    )));
    assert_merged(&scene, &one, true);
    assert_merged(&scene, &two, true);
    assert_eq!(scene.trace("checks"), "yes secret done one two\nyes secret done m one two");
    assert_eq!(scene.sh("git ls-files .env built m"), "m");
}

#[test]
fn an_edit_made_during_the_check_holds_the_work() {
    let mut scene = Scene::new();
    let landing = deliver(&scene, "one", "echo agent > notes");
    scene.sh(MOVE_BASE);
    scene.runner.check = Some(sh(r#"echo mine > "$WEIR_WORKSPACE/notes""#));
    assert_held(&scene, &landing, "notes");
    assert_eq!(scene.sh("cat notes"), "mine");
}

#[test]
fn a_task_that_is_untracked_edited_or_cannot_be_closed_is_left_to_the_caller() {
    let scene = Scene::new();
    let [one, two, three] = ["one", "two", "three"].map(|id| deliver(&scene, id, &format!("touch {id}")));
    scene.sh("echo hint >> tasks/one.md; echo todo > tasks/three.md");
    assert_merged(&scene, &one, false);
    assert_merged(&scene, &three, false);
    let gives_up = |workspace: &Path| {
        fs::write(workspace.join("tasks/two.md"), "torn").map_or(Ok(()), |()| Err("no".into()))
    };
    assert!(matches!(
        scene.runner.land(&two, &gives_up, &|| true, &Control::new()),
        Landed::Merged { closed: false, .. }
    ));
    assert_eq!(scene.sh("cat one two three tasks/*"), "todo\nhint\ntodo\ntodo");
}

#[test]
fn the_config_and_other_tasks_change_only_with_a_review() {
    let own = r#"{"id":"one","status":"closed"}"#;
    let other = r#"{"id": "two", "status": "open"}"#;
    let cases = [
        ("echo 'check = []' >> weir.toml".to_owned(), Some("weir.toml")),
        ("echo done > tasks/two.md".into(), Some("tasks/two.md")),
        ("mv tasks/two.md tasks/later.md".into(), Some("tasks/two.md")),
        ("echo todo > tasks/new.md; echo note >> tasks/one.md".into(), None),
        (r#"echo '{"id":"new"}' >> issues.jsonl"#.into(), None),
        (format!("printf '%s\n' '{other}' '{own}' > issues.jsonl"), None),
        (r#"echo '{"id":"two","status":"closed"}' >> issues.jsonl"#.into(), Some("issues.jsonl")),
        (format!("echo '{own}' > issues.jsonl"), Some("issues.jsonl")),
        ("echo '{torn' >> issues.jsonl".into(), Some("issues.jsonl")),
        ("rm issues.jsonl".into(), Some("issues.jsonl")),
    ];
    for (script, held) in cases {
        let scene = Scene::new();
        scene.sh(r#"printf '{"id":"%s","status":"open"}\n' one two > issues.jsonl; git add .; git commit -qm Issues"#);
        let mut landing = deliver(&scene, "one", &format!("touch x; {script}"));
        if script.contains("issues.jsonl") {
            landing.own_file = Some("issues.jsonl".into());
        }
        if let Some(file) = held {
            assert_held(&scene, &landing, file);
            landing.reviewed = true;
        }
        assert!(matches!(land(&scene, &landing), Landed::Merged { .. }), "{script}");
    }
}

#[test]
fn commits_added_after_verification_land_only_when_a_person_accepts() {
    for reviewed in [false, true] {
        let scene = Scene::new();
        let landing = Landing { reviewed, ..deliver(&scene, "one", "touch x") };
        scene.sh("git switch -q weir/tasks/one; touch added; git add added; git commit -qm Added; git switch -q main");
        assert_merged(&scene, &landing, true);
        assert_eq!(scene.root.join("added").exists(), reviewed);
    }
}

#[test]
fn a_landing_that_is_killed_at_any_moment_can_be_made_again() {
    for step in 0..12 {
        let scene = Scene::new();
        let landing = deliver(&scene, "one", "echo x > x");
        scene.sh(MOVE_BASE);
        let mut weir = scene.weir(&["land", "true"]).spawn().unwrap();
        thread::sleep(Duration::from_millis(step * 12));
        weir.kill().and_then(|()| weir.wait()).unwrap();
        assert_merged(&scene, &landing, true);
        assert_eq!(scene.sh("cat x; git status --porcelain"), "x");
        scene.assert_tidy();
    }
}

#[test]
fn killing_weir_during_the_check_ends_the_check_and_lands_nothing() {
    let scene = Scene::new();
    deliver(&scene, "one", "echo x > x");
    scene.sh(MOVE_BASE);
    let mut weir = scene.weir(&["land", r#"echo $$ > "$OUT/pid"; exec sleep 50"#]).spawn().unwrap();
    let check = scene.trace("pid");
    weir.kill().and_then(|()| weir.wait()).unwrap();
    eventually("the check's end", || !is_alive(&check));
    scene.runner.sweep(&[], &Control::new());
    assert!(!scene.root.join("x").exists());
    scene.assert_tidy();
}
