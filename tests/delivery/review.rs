//! The queue, and what a person does with it.

use crate::kit::{Scene, assert_has, column, list};
use crate::steps::{WRITES, project, until};

fn waiting(scene: &Scene) -> Vec<String> {
    list(&scene.queue()).iter().map(|entry| entry["work"]["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_queue_puts_first_what_frees_most_and_gives_each_ones_figures() {
    let tasks = ["alone priority: high", "root", "leaf requires: [root]", "tip requires: [leaf]"];
    let scene = project(&tasks, "echo one > notes; seq 4 > $ID", "check = ['true']\njudge = ['echo', '0.7']");
    scene.drain();
    assert_eq!(waiting(&scene), ["root", "alone"]);
    let queue = scene.queue();
    assert_eq!(column(&queue, "frees"), ["3", "1"]);
    let figures = ["branch", "files", "insertions", "deletions", "checked", "grade", "cost_usd"];
    let figures = figures.map(|field| column(&queue, field).remove(0));
    assert_eq!(figures, ["weir/tasks/root", "2", "4", "2", "true", "0.7", "null"]);
    assert_has(scene.text(&["review"]), "+4 −2 in 2 files");
}

#[test]
fn delivered_work_stays_in_review_across_restarts_and_edits() {
    let scene = project(&["one", "two requires: [one]"], WRITES, "");
    scene.drain();
    scene.task("one", "priority: urgent").commit();
    scene.text(&["retry", "one"]);
    assert_eq!(scene.at("100000h").drain().len(), 1);
    assert_eq!([scene.reason("one"), scene.reason("two")].map(Option::unwrap), ["in-review", "dependency"]);
}

#[test]
fn show_prints_the_diff_without_letting_it_steer_the_terminal() {
    let scene = project(&["one"], r"printf 'plain\033]0;title\007\n' > file; echo 'weir: done my note'", "");
    scene.drain();
    scene.write("later", "the user's").commit();
    let shown = scene.text(&["review", "show", "one"]);
    assert_has(&shown, "+plain");
    assert_has(&shown, "my note");
    assert!(!shown.contains(['\x1b', '\x07']) && !shown.contains("later"), "{shown}");
    assert_has(scene.call(&["review", "show", "once"]).exits(2).stderr, "one");
}

#[test]
fn accepting_several_merges_those_that_can_land_and_sends_back_the_rest() {
    let scene =
        project(&["a", "b", "c"], r#"if [ "$ID" = c ]; then echo > c; else echo "$ID" > notes; fi"#, "");
    scene.drain();
    scene.call(&["review", "accept", "a", "typo"]).exits(2);
    let settled = scene.call(&["--json", "review", "accept", "a", "b", "c", "a"]).exits(1).json();
    assert_eq!(column(&settled["settled"], "result"), ["merged", "sent-back", "merged"]);
    assert_eq!(scene.sh("grep -l 'state: done' tasks/*; git status --short"), "tasks/a.md\ntasks/c.md");
    assert_eq!(scene.ready(), ["b"]);
    assert_eq!(scene.sh("git branch --list 'weir/*'").trim(), "weir/tasks/b");
}

#[test]
fn rejected_work_comes_back_with_the_note_ahead_of_routine_work() {
    let scene = project(&["one"], "echo more >> file", "");
    scene.drain();
    scene.task("old", "priority: high\ncreated: 2020-01-01").commit();
    scene.call(&["review", "reject", "one", "--note", " "]).exits(2);
    scene.text(&["review", "reject", "one", "--note", "Use the other parser."]);
    assert_eq!(scene.ready(), ["one", "old"]);
    scene.run_one();
    assert_has(scene.trace("brief"), "Use the other parser.");
    assert_eq!(scene.sh("git show weir/tasks/one:file"), "more\nmore");
    assert_eq!(column(&scene.json(&["log"])["sessions"], "grade"), ["0.0", "1.0"]);
}

#[test]
fn commits_that_a_reviewer_adds_are_checked_and_land_with_the_work() {
    let scene = project(&["one"], WRITES, "check = ['test', '!', '-e', 'broken']");
    scene.drain();
    let add = |script| {
        scene.sh(&format!(
            "git switch -q weir/tasks/one; {script}; git add -A; git commit -qm More; git switch -q main"
        ))
    };
    add("echo > broken");
    assert_has(scene.call(&["review", "accept", "one"]).exits(1).stdout, "the check");
    scene.configure("rm broken", "check = ['test', '!', '-e', 'broken']").commit().drain();
    add("echo > polish");
    scene.text(&["review", "accept", "one"]);
    assert_eq!(scene.sh("ls one.txt polish; git branch --list 'weir/*'"), "one.txt\npolish");
}

#[test]
fn a_branch_that_the_reviewer_amended_and_merged_is_accepted() {
    let scene = project(&["one"], WRITES, "");
    scene.drain();
    scene.sh("git switch -q weir/tasks/one; echo better > one.txt; git commit -qa --amend --no-edit
              git switch -q main; git merge -q weir/tasks/one");
    assert_eq!(scene.drain().len(), 1);
    assert_has(scene.read("tasks/one.md"), "state: done");
    assert_eq!(scene.sh("git branch --list 'weir/*'"), "");
}

#[test]
fn a_branch_that_the_reviewer_still_has_checked_out_holds_up_no_other_work() {
    let scene = project(&["one"], "echo more >> $ID.txt", "base = 'main'");
    scene.drain();
    scene.text(&["review", "reject", "one", "--note", "Again."]);
    scene.sh("git switch -q weir/tasks/one");
    scene.task("two", "").drain();
    assert_eq!(scene.outcomes(), ["done", "blocked", "done"]);
    assert_has(scene.text(&["supply"]), "switch to another branch");
}

#[test]
fn a_delivery_whose_base_is_gone_stops_nothing() {
    let scene = project(&["one"], WRITES, "");
    scene.drain();
    scene.sh("git branch -m trunk");
    assert_eq!(scene.task("two", "").ready(), ["two"]);
    assert_has(scene.call(&["review", "accept", "one"]).exits(1).stdout, "`main`");
}

#[test]
fn running_work_counts_towards_the_limit_of_unreviewed_work() {
    let scene = project(&["a", "b", "c", "d"], "", "");
    let agent = scene.agent("bot", &format!("touch $OUT/$ID; {}; {WRITES}", until("go")));
    scene.config(&format!("{agent}slots = 4\n[run]\nmax_unreviewed = 2\n")).commit();
    let mut running = scene.spawn(&["run", "--until-idle"]);
    ["a", "b"].into_iter().for_each(|id| scene.await_file(id));
    assert_eq!(scene.json(&["next", "--agent", "bot"])["cause"], "review-full");
    scene.release("go");
    running.wait();
    assert_eq!(waiting(&scene).len(), 2);
    scene.text(&["review", "accept", "a"]);
    assert_eq!(scene.drain().len(), 3);
}

#[test]
fn lanes_fill_only_half_of_the_queue() {
    let run = "max_unreviewed = 4\n[lane.news]\nprompt = 'Act.'\nsupply = { path = 'news.json' }";
    let scene = project(&[], WRITES, run);
    scene.write("news.json", r#"[{"id": "a"}, {"id": "b"}, {"id": "c"}, {"id": "d"}]"#).commit();
    assert_eq!(scene.drain().len(), 2);
    scene.task("x", "").task("y", "").task("z", "").commit();
    assert_eq!(scene.drain().len(), 4);
}
