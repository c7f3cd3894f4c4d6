//! `setup`, `copy` and submodules, in a session and again in a merge.

use crate::kit::{Scene, assert_has};
use crate::steps::{WRITES, clones, project};

#[test]
fn the_agent_and_both_checks_get_copied_files_and_set_up_and_neither_is_committed() {
    let run = r#"deliver = "merge"
                 copy = [".env"]
                 setup = ["cp", ".env", "built"]
                 check = ["sh", "-c", "cat built >> \"$WEIR_WORKSPACE/../out/checks\""]"#;
    let script = r#"cat .env built > /dev/null && echo > one.txt && git add -A && git commit -qm All
                    cd "$WEIR_WORKSPACE"; echo moved > notes; git commit -qm Moved notes"#;
    let scene = project(&["one"], script, run);
    scene.write(".env", "KEY=secret\n").drain();
    assert_eq!(scene.trace("checks"), "KEY=secret\nKEY=secret\n");
    assert_eq!(scene.sh("git log --all --format=%h -SKEY=secret; git ls-files one.txt"), "one.txt");
}

#[test]
fn a_set_up_that_fails_on_the_base_costs_no_session_and_names_the_cause() {
    for (run, cause) in [("setup = ['ls', 'no-lock-file']", "no-lock-file"), ("copy = ['.env']", ".env")] {
        let scene = project(&["one"], WRITES, run);
        assert_has(scene.drain()[0]["note"].to_string(), cause);
        assert_eq!((scene.outcomes(), scene.trace("ran")), (vec!["unavailable".to_owned()], String::new()));
        assert_eq!(scene.ready(), ["one"]);
    }
}

#[test]
fn a_set_up_that_earlier_work_broke_is_the_agents_to_mend() {
    let script = "if [ -e broken ]; then mv broken mended; else echo > broken; echo 'weir: progress'; fi";
    let scene = project(&["one"], script, "setup = ['test', '!', '-e', 'broken']");
    scene.drain();
    assert_eq!(scene.outcomes(), ["progress", "done"]);
    assert_has(scene.trace("brief"), "Set-up failed");
}

fn with_submodule(script: &str, run: &str) -> Scene {
    let scene = project(&["one"], script, run);
    scene.beside("library").write("code", "library\n").commit();
    scene.sh(r#"git config --global protocol.file.allow always
                git submodule -q add "$OUT/../library" library
                git config -f .gitmodules submodule.library.ignore all; git commit -qam Library"#);
    scene
}

#[test]
fn submodules_are_there_for_the_agent_and_the_check_without_their_remote() {
    let scene = with_submodule("cp library/code copy", "check = ['cmp', 'library/code', 'copy']");
    scene.sh("rm -rf ../library");
    scene.drain();
    scene.write("notes", "moved").commit().text(&["review", "accept", "one"]);
    assert_eq!(scene.sh("cat copy; git status --short"), "library");
}

#[test]
fn work_is_not_pushed_before_the_submodule_commit_that_it_needs() {
    let [a, _] = clones(&with_submodule("echo more >> library/code", "remote = 'origin'\ndeliver = 'merge'"));
    a.sh("git submodule -q update --init");
    a.drain();
    assert_has(a.queue()[0]["held"].to_string(), "library");
    a.sh("git -C library push -q origin weir/tasks/one");
    a.drain();
    assert_eq!(a.reason("one").as_deref(), Some("finished"));
}
