//! Several checkouts with one ledger, with and without a remote.

use rustix::process::Signal;

use crate::kit::{Scene, assert_has, eventually, list};
use crate::steps::{WRITES, clones, project, until};

const REMOTE: &str = "remote = 'origin'";
const MERGE: &str = "remote = 'origin'\ndeliver = 'merge'";

fn on_remote(scene: &Scene, command: &str) -> String {
    scene.sh(&format!("git -C ../remote.git {command}"))
}

/// Makes the remote refuse pushes to the refs that match `pattern`, until `$OUT/mended` is there.
fn refuse(scene: &Scene, pattern: &str) {
    let hook =
        format!(r#"[ -e "$OUT/mended" ] || ! grep -q '{pattern}' || {{ echo closed today >&2; exit 1; }}"#);
    scene.executable("../remote.git/hooks/pre-receive", &hook);
}

#[test]
fn one_host_continues_and_reviews_what_another_began() {
    let script = r#"if [ -e half ]; then echo > whole; else echo > half; echo 'weir: progress'; fi"#;
    let [a, b] = clones(&project(&["one"], script, REMOTE));
    a.run_one();
    b.run_one();
    assert_eq!(a.outcomes(), ["progress", "done"]);
    assert_eq!(on_remote(&a, "log --format=%s main"), "Set up", "only `accept` moves the base");

    assert_has(a.text(&["review", "show", "one"]), "whole");
    a.text(&["review", "accept", "one"]);
    assert_eq!(on_remote(&a, "ls-tree --name-only main half whole"), "half\nwhole");
    assert_has(on_remote(&a, "show main:tasks/one.md"), "state: done");
    assert_eq!(on_remote(&a, "branch --list 'weir/*'"), "");
    assert_eq!(a.sh("git rev-parse HEAD; git status --short"), on_remote(&a, "rev-parse main"));

    assert_eq!(b.reason("one").as_deref(), Some("finished"));
    b.drain();
    assert_has(b.read("tasks/one.md"), "state: done");
    assert_eq!(b.sh("git branch --all --list '*weir/*'"), "");
}

#[test]
fn a_dependent_starts_on_the_remote_base_that_holds_its_dependency() {
    let script = format!(r#"[ "$ID" = one ] || cat one.txt || exit 1; {WRITES}"#);
    let [a, b] = clones(&project(&["one", "two requires: [one]"], &script, MERGE));
    b.sh("echo private > draft; git add draft; git commit -qm Unpushed");
    a.run_one();
    assert_has(b.run_one(), "it has commits that are not pushed");
    assert_eq!(a.outcomes(), ["done", "done"]);
    assert_eq!(on_remote(&a, "ls-tree --name-only main draft one.txt two.txt"), "one.txt\ntwo.txt");
    assert_eq!(b.sh("git log -1 --format=%s; git status --short"), "Unpushed");
    assert_eq!(b.drain().len(), 2, "a checkout that is behind reopens nothing");
}

#[test]
fn hosts_that_merge_at_once_land_each_task_once() {
    let tasks = ["a", "b", "c", "d", "e", "f"];
    let hosts = clones(&project(&tasks, WRITES, MERGE));
    hosts[0].sh("sed -i.old 's/^.run./slots = 2\\n&/' weir.toml; git commit -qam Slots; git push -q");
    hosts[1].sh("git pull -q");
    for mut running in hosts.each_ref().map(|host| host.spawn(&["run", "--until-idle"])) {
        assert_eq!(running.wait(), Some(0), "{}", hosts[0].trace("weir.log"));
    }
    hosts.iter().for_each(|host| drop(host.drain()));
    assert_eq!(hosts[0].outcomes(), ["done"; 6]);
    assert_eq!(on_remote(&hosts[0], "log --format=%s main | grep -c '^Done'"), "6");
    assert_eq!(on_remote(&hosts[0], "ls-tree --name-only main | grep -c txt"), "6");
}

#[test]
fn a_merge_made_on_the_remote_is_noticed_and_a_local_one_only_once_it_is_pushed() {
    let origin = project(&["one"], WRITES, REMOTE);
    let [a, b] = clones(&origin);
    a.drain();
    a.sh("git merge -q --squash weir/tasks/one; git commit -qm Squashed");
    assert_eq!(a.reason("one").as_deref(), Some("in-review"));
    a.sh("git push -q");
    b.drain();
    assert_eq!(a.reason("one").as_deref(), Some("finished"));
    assert_eq!(on_remote(&a, "branch --list 'weir/*'"), "");
    a.drain();
    assert_eq!(a.sh("git branch --list 'weir/*'"), "");
}

#[test]
fn a_session_that_lost_its_lease_cannot_push_over_its_successor() {
    let script = r#"if [ ! -e "$OUT/began" ]; then echo > stale; touch "$OUT/began"; sleep 600; fi
                    echo >> fresh; echo 'weir: progress'"#;
    let [a, b] = clones(&project(&["one"], script, "remote = 'origin'\nlease = '3s'"));
    let mut asleep = a.spawn(&["run", "--max-sessions", "1"]);
    a.await_file("began");
    a.freeze(&asleep);
    eventually("the lease runs out", || b.ready() == ["one"]);
    b.sh("sed -i.old /lease/d weir.toml");
    b.run_one();
    let successor = on_remote(&b, "rev-parse weir/tasks/one");
    asleep.signal(Signal::CONT);
    assert_eq!(asleep.wait(), Some(0));
    assert_eq!(on_remote(&b, "rev-parse weir/tasks/one"), successor);
    assert_eq!(a.outcomes(), ["lost", "progress"]);

    // When its turn comes again, it goes on from the successor, and still has what it wrote.
    a.sh("sed -i.old /lease/d weir.toml");
    a.run_one();
    assert_eq!(on_remote(&a, "ls-tree --name-only weir/tasks/one fresh stale"), "fresh");
    assert_eq!(a.sh("git ls-tree --name-only $(git branch --list 'weir/tasks/_kept-one-*') stale"), "stale");
}

#[test]
fn what_a_person_pushes_to_the_branch_meanwhile_is_never_overwritten() {
    for (file, outcomes) in [("theirs", &["done"][..]), ("ours", &["progress", "done"])] {
        let script = format!(r#"touch "$OUT/began"; {}; echo "agent $WEIR_SESSION" > ours"#, until("pushed"));
        let origin = project(&["one"], &script, REMOTE);
        let [a, _] = clones(&origin);
        let mut running = a.spawn(&["run", "--until-idle"]);
        a.await_file("began");
        origin.sh(&format!(
            "echo person > {file}; git add -A; git commit -qm Help; git push -q origin HEAD:weir/tasks/one"
        ));
        a.release("pushed");
        running.wait();
        assert_eq!(a.outcomes(), outcomes);
        assert_has(on_remote(&a, "log --format=%s weir/tasks/one"), "Help");
        assert_eq!(a.trace("brief").contains("left conflicts in: ours"), file == "ours");
    }
}

#[test]
fn a_failed_push_of_the_branch_loses_nothing_and_closes_nothing() {
    let [a, b] = clones(&project(&["one", "two requires: [one]"], WRITES, MERGE));
    refuse(&a, "weir/");
    a.drain();
    assert_has(a.queue()[0]["held"].to_string(), "closed today");
    assert_eq!(a.sh("git show weir/tasks/one:one.txt"), "one");
    assert_has(a.read("tasks/one.md"), "state: todo");
    assert_eq!(b.drain().len(), 1);
    assert_has(b.call(&["review", "accept", "one"]).exits(1).stderr, "has yet to push it");

    a.release("mended");
    a.drain();
    assert_eq!(a.trace("ran"), "one\ntwo\n");
    assert_has(on_remote(&a, "show main:tasks/one.md"), "state: done");
}

#[test]
fn a_failed_push_of_the_base_leaves_the_work_in_review_and_the_checkout_as_it_was() {
    let [a, b] = clones(&project(&["one", "two requires: [one]"], WRITES, REMOTE));
    refuse(&a, "heads/main");
    a.drain();
    assert_has(b.call(&["review", "accept", "one"]).exits(1).stdout, "closed today");
    assert_eq!(b.sh("git log --format=%s; git status --short"), "Set up");
    assert_eq!([b.reason("one"), b.reason("two")].map(Option::unwrap), ["in-review", "dependency"]);
    a.release("mended");
    b.text(&["review", "accept", "one"]);
    assert_eq!(a.ready(), ["two"]);
}

#[test]
fn work_that_could_not_be_pushed_stays_with_its_host() {
    let [a, b] = clones(&project(&["one"], "echo >> more; echo 'weir: progress'", REMOTE));
    refuse(&a, "weir/");
    assert_has(a.run_one(), "stays in this checkout");
    assert_eq!(b.reason("one").as_deref(), Some("assigned"));
    a.release("mended");
    a.run_one();
    b.run_one();
    assert_eq!(on_remote(&a, "show weir/tasks/one:more | wc -l").trim(), "3");
}

#[test]
fn the_work_of_a_host_that_is_gone_can_be_started_afresh() {
    let [a, b] = clones(&project(&["one"], WRITES, ""));
    a.drain();
    b.text(&["review", "reject", "one", "--note", "Its host is gone."]);
    b.text(&["retry", "one"]);
    b.drain();
    b.text(&["review", "accept", "one"]);
}

#[test]
fn a_session_that_is_stopped_still_pushes_what_it_wrote() {
    let script = r#"if [ -e half ]; then echo > whole; else echo > half; touch "$OUT/began"; sleep 600; fi"#;
    let [a, b] = clones(&project(&["one"], script, MERGE));
    let mut running = a.spawn(&["run"]);
    a.await_file("began");
    [Signal::INT, Signal::TERM].into_iter().for_each(|signal| running.signal(signal));
    running.wait();
    b.drain();
    assert_eq!(on_remote(&a, "ls-tree --name-only main half whole"), "half\nwhole");
}

#[test]
fn nothing_starts_while_the_remote_is_out_of_reach() {
    let [a, _] = clones(&project(&["one"], WRITES, REMOTE));
    a.sh("mv ../remote.git ../away.git");
    assert_has(a.call(&["run", "--until-idle"]).exits(1).stderr, "nothing starts without the remote");
    assert_eq!(a.ready(), ["one"], "commands that only look do not need it");
    a.sh("git remote rename origin other");
    assert_has(a.call(&["run", "--until-idle"]).exits(1).stderr, "no remote `origin`");
    assert_has(a.call(&["doctor"]).exits(1).stdout, "no remote `origin`");
    assert!(a.sessions().is_empty());
}

#[test]
fn a_remote_that_wants_a_password_is_not_given_a_prompt() {
    use std::io::{Read, Write};
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://someone@{}/repo.git", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let _ = client.read(&mut [0; 4096]);
            let refusal =
                "HTTP/1.1 401 No\r\nWWW-Authenticate: Basic realm=\"x\"\r\nConnection: close\r\n\r\n";
            let _ = client.write_all(refusal.as_bytes());
        }
    });
    let scene = project(&["one"], WRITES, REMOTE);
    let ask = scene.out.join("ask");
    scene.executable(&ask, r#"echo asked >> "$OUT/prompts""#);
    scene.sh(&format!("git remote add origin {url}; git config core.askPass $OUT/ask"));
    let scene = scene.with_env("GIT_ASKPASS", &ask).with_env("SSH_ASKPASS", &ask);
    let said = scene.call(&["run", "--until-idle"]).exits(1).stderr;
    assert_has(&said, "`git fetch origin` failed");
    assert!(!said.contains("someone@"), "{said}");
    assert_eq!(scene.trace("prompts"), "");
}

#[test]
fn a_signal_ends_a_fetch_that_hangs() {
    let [a, _] = clones(&project(&["one"], WRITES, REMOTE));
    a.sh(r#"git config remote.origin.uploadPack "touch $OUT/fetching; sleep 600; :""#);
    let mut running = a.spawn(&["run"]);
    a.await_file("fetching");
    running.signal(Signal::TERM);
    assert_eq!(running.wait(), Some(0));
}

#[test]
fn without_a_remote_started_work_and_its_dependents_stay_with_the_host_that_has_it() {
    let script = format!(r#"if [ -e half ]; then {WRITES}; else echo > half; echo 'weir: progress'; fi"#);
    let [a, b] = clones(&project(&["one", "two requires: [one]"], &script, ""));
    a.run_one();
    assert_has(b.text(&["why", "one"]), "its branch is only in");
    a.run_one();
    assert_has(b.call(&["review", "accept", "one"]).exits(1).stderr, "review it there");
    assert!(list(&b.queue())[0]["held"].is_null());
    a.text(&["review", "accept", "one"]);
    assert_eq!(on_remote(&a, "log --all --format=%s"), "Set up");

    assert_eq!(a.ready(), ["two"]);
    assert_has(b.text(&["why", "two"]), "not in this one's base");
    assert_eq!(b.drain().len(), 2);
    b.sh("sed -i.old s/todo/done/ tasks/one.md");
    assert_eq!(b.reason("two").as_deref(), Some("dependency"), "a closed task is not yet its code");
    b.sh("git checkout -q tasks; git pull -q ../a main");
    assert_eq!(b.ready(), ["two"]);
}
