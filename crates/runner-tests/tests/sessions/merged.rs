use weir_runner::{Delivered, Head, Repo};

use crate::scene::Scene;

/// Two sessions, which change line 10 of `notes` and add the file `x`.
fn delivered(scene: &Scene) -> Delivered {
    scene.run("sed 's/^10$/ten/' notes > new; mv new notes");
    let report = scene.run("echo x > x");
    let change = report.change.unwrap();
    Delivered { branch: report.branch.unwrap(), tip: change.tip, base_tip: change.base_tip }
}

#[test]
fn a_merge_is_noticed_however_it_was_made_and_nothing_else_is() {
    let helpers = r#"B=weir/tasks/one
        edit() { sed "s/^$1\$/$2/" notes > new; mv new notes; git commit -qam "Edit $1"; }
        squash() { git merge -q --squash $B; git commit -qm Squashed; }
        on_branch() { git switch -q $B; "$@"; git switch -q main; }
        drop() { git branch -qD $B; }"#;
    let cases = [
        ("git merge -q $B", true),
        ("edit 1 a; git merge -q --no-edit $B; drop", true),
        ("squash; drop", true),
        ("edit 8 near; squash; drop; edit ten later; git rm -q x; git commit -qm Gone", true),
        ("edit 1 a; git cherry-pick main..$B; drop; edit ten later", true),
        ("on_branch edit 2 reviewer; squash; drop", true),
        ("on_branch edit ten reviewer; squash", true),
        ("on_branch edit ten reviewer; git merge -q --squash $B; git commit -q --no-edit; drop", true),
        ("edit 10 clash; git rebase -q -X ours main $B; git switch -q main; git merge -q $B; drop", false),
        ("edit 10 clash; git rebase -q -X theirs main $B; git switch -q main; git merge -q $B; drop", true),
        ("true", false),
        ("drop", false),
        ("edit 1 a; git branch -f $B main", false),
        ("git cherry-pick $B", false),
        ("git cherry-pick $B~", false),
        ("edit 10 other; echo y > x; git add x; git commit -qm X", false),
        ("git switch -qc side; squash; git switch -q main", false),
    ];
    for (script, merged) in cases {
        let scene = Scene::new();
        let deliveries = [delivered(&scene)];
        let ask = || scene.isolation("main").merged(&deliveries, Some(&scene.out.join("cache"))).unwrap();
        assert_eq!(ask(), [false]);
        scene.sh(&format!("{helpers}\n{script}"));
        let files = || scene.sh("find . -type f -exec cksum {} + | sort");
        let before = files();
        assert_eq!([ask(), ask()], [[merged], [merged]], "{script}");
        assert_eq!(files(), before, "{script}");
    }
}

#[test]
fn a_damaged_cache_and_an_unknown_commit_do_no_harm() {
    let scene = Scene::new();
    let known = delivered(&scene);
    let deliveries = [Delivered { tip: "1".repeat(40), ..known.clone() }, known];
    scene.sh("git merge -q weir/tasks/one");
    for _ in 0..2 {
        assert_eq!(scene.isolation("main").merged(&deliveries, Some(&scene.out)).unwrap(), [false, true]);
        scene.sh(r#"for file in "$OUT"/merged-*; do test -e "$file"; echo torn > "$file"; done"#);
    }
    assert!(scene.isolation("gone").merged(&deliveries, None).unwrap_err().to_string().contains("`gone`"));
}

#[test]
fn head_and_its_history_are_known_in_every_state() {
    let empty = Scene::after("git init -qb main; mkdir sub");
    let repo = Repo::find(&empty.root.join("sub")).unwrap();
    repo.check_git().unwrap();
    assert_eq!(repo.head().unwrap(), Head { branch: Some("main".into()), commit: None });
    assert_eq!(repo.contained(&["abc"], None).unwrap(), [false]);
    assert_eq!(Repo::find(&empty.out), None);

    let scene = Scene::new();
    let Delivered { tip, base_tip, .. } = delivered(&scene);
    let commits = [&base_tip, &tip, &"1".repeat(40), "--all", ""];
    assert_eq!(scene.repo().contained(&commits, None).unwrap(), [true, false, false, false, false]);
    scene.sh("git switch -q --detach weir/tasks/one");
    assert_eq!(scene.repo().contained(&commits, None).unwrap(), [true, true, false, false, false]);
    assert_eq!(scene.repo().head().unwrap(), Head { branch: None, commit: Some(tip) });
}

#[test]
fn a_diff_shows_only_the_branchs_side_and_is_bounded() {
    let scene = Scene::new();
    let tip = scene.run("echo first > a; seq 300000 > big").change.unwrap().tip;
    scene.sh("echo later > 0; git add 0; git commit -qm Later");
    let diff = scene.repo().diff("main", &tip).unwrap();
    assert!(diff.contains("+first") && !diff.contains("later") && diff.ends_with("[cut after 256 KiB]\n"));
    assert!(diff.len() < 257 << 10);
    assert!(scene.repo().diff("--output=oops", &tip).is_err());
}

#[test]
fn a_branch_is_deleted_only_at_its_tip_and_when_not_checked_out() {
    let scene = Scene::new();
    let Delivered { branch, tip, base_tip } = delivered(&scene);
    let survives = |at: &str| {
        scene.repo().delete_branch(&branch, at).unwrap();
        scene.repo().tip(&branch).unwrap().is_some()
    };
    assert!(survives(&base_tip));
    scene.sh("git switch -q weir/tasks/one");
    assert!(survives(&tip));
    scene.sh("git switch -q main");
    assert!(!survives(&tip) && !survives(&tip));
}
