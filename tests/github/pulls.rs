//! `deliver = "pr"`: one pull request for each task, followed until it is merged or closed.

use serde_json::{Value, json};

use crate::kit::{Scene, assert_has, column};
use crate::scene;
use crate::stand_in::{GitHub, Reply, Trouble};

/// The issue is 1, so its pull request is 2.
const PULL: u64 = 2;

/// A clone of a bare remote, with one issue and an agent that changes a file each time.
fn project(keys: &str) -> (GitHub, Scene) {
    let github = GitHub::start();
    github.state().task("Lock accounts, which fixes #77");
    let scene = scene(&github, keys);
    let agent = "cat > \"$OUT/brief\"; echo $WEIR_SESSION >> \"work-$ID\"; echo 'weir: done, and it closes #88 @someone'";
    let agent = scene.agent("a", agent);
    scene.config(&format!("{}{agent}[run]\ndeliver = \"pr\"\n", scene.read("weir.toml"))).commit();
    let remote = scene.out.join("remote.git");
    scene.git(&["clone", "-q", "--bare", ".", remote.to_str().unwrap()]);
    scene.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
    github.state().remote = remote;
    (github, scene)
}

/// The same, once the pull request is open.
fn proposed() -> (GitHub, Scene) {
    let (github, scene) = project("");
    assert_has(run(&scene), "/acme/app/pull/2");
    (github, scene)
}

fn run(scene: &Scene) -> String {
    let ran = scene.call(&["run", "--until-idle"]).exits(0);
    ran.stdout + &ran.stderr
}

fn in_review(scene: &Scene) -> Value {
    scene.json(&["review"])["review"][0].clone()
}

fn grades(scene: &Scene) -> Vec<String> {
    column(&scene.json(&["log"])["sessions"], "grade")
}

fn states(github: &GitHub) -> Vec<String> {
    column(&github.state().pulls.values().cloned().collect(), "state")
}

fn check(name: &str, status: &str, conclusion: Option<&str>) -> Value {
    let output = json!({"title": null, "summary": format!("Summary of {name}")});
    json!({"name": name, "status": status, "conclusion": conclusion, "html_url": null, "output": output})
}

#[test]
fn an_issue_becomes_a_pull_request_that_is_changed_on_request_merged_and_closes_it() {
    let (github, scene) = proposed();
    let pull = github.state().pulls[&PULL].clone();
    assert_eq!((&pull["head"]["ref"], &pull["base"]["ref"]), (&json!("weir/gh/1"), &json!("main")));
    let text = format!("{} {}", pull["title"], pull["body"]);
    assert_has(&text, "Closes acme/app#1");
    assert_has(&text, "it closes no. 88");
    assert_eq!(text.matches('#').count(), 1, "no other issue is closed by {text}");
    assert_eq!(in_review(&scene)["pull"], pull["html_url"]);

    github.state().say("issues/2/comments", "writer", "Mind the docs too", json!({}));
    github.state().say("pulls/2/comments", "admin", "Off by one", json!({"path": "work-1", "line": 1}));
    for list in ["issues/2/comments", "pulls/2/comments"] {
        github.state().say(list, "outsider", "Words that nobody vetted", json!({}));
    }
    github.state().review(PULL, "outsider", "CHANGES_REQUESTED", "Words that nobody vetted");
    assert_eq!(scene.drain().len(), 1, "neither a comment nor an outsider sends work back");

    github.state().review(PULL, "writer", "CHANGES_REQUESTED", "Count per account");
    github.state().review(PULL, "writer", "COMMENTED", "And add a test");
    assert_eq!(scene.drain().len(), 2);
    let brief = scene.trace("brief");
    for part in [
        "writer requested changes:\n> Count per account",
        "add a test",
        "work-1, line 1:\n> Off by one",
        "docs too",
    ] {
        assert_has(&brief, part);
    }
    assert!(!brief.contains("nobody vetted"));
    assert_eq!(scene.drain().len(), 2, "one review sends it back once");
    assert_eq!(states(&github), ["open"]);

    github.state().merge(PULL);
    run(&scene);
    assert_eq!(scene.read("work-1"), "1\n2\n");
    assert_eq!(github.state().issues[&1]["state"], "closed");
    assert_eq!((in_review(&scene), grades(&scene)), (Value::Null, vec!["1.0".to_owned(); 2]));
    assert_eq!(github.state().git(&["branch"]), "* main");
}

#[test]
fn a_merge_that_git_cannot_see_is_accepted_on_githubs_word_and_frees_what_waited() {
    let (github, scene) = proposed();
    let next = github.state().task("Comes after");
    github.state().blockers.insert(next, vec![1]);
    assert_eq!(scene.drain().len(), 1);
    let main = github.state().git(&["rev-parse", "main"]);
    github.state().mark_merged(PULL, &main);
    assert_eq!(scene.drain().len(), 2);
    assert_eq!(scene.reason("1").unwrap(), "finished");
}

#[test]
fn a_pull_request_whose_creation_timed_out_is_found_and_not_opened_again() {
    let (github, scene) = project("timeout = \"3s\"");
    github.state().troubles.push(("POST".into(), Trouble::Silence));
    assert_has(run(&scene), "/acme/app/pull/2");
    run(&scene);
    assert_eq!(github.statuses("POST"), [201]);
}

#[test]
fn a_pull_request_is_opened_once_however_often_that_is_tried() {
    let (github, scene) = project("");
    github.fail("POST", Reply::error(502, "Server Error"));
    run(&scene);
    assert_has(in_review(&scene)["held"].as_str().unwrap(), "502");
    assert_eq!(scene.reason("1").unwrap(), "in-review");

    // This time it is created, but nobody hears of that: weir is killed while it waits.
    github.mend();
    github.state().troubles.push(("POST".into(), Trouble::Silence));
    let running = scene.spawn(&["run"]);
    crate::kit::eventually("it exists", || !github.state().pulls.is_empty());
    drop(running);
    github.mend();
    assert_has(run(&scene), "/acme/app/pull/2");
    assert_eq!(
        (states(&github).len(), scene.sessions().len(), &in_review(&scene)["held"]),
        (1, 1, &Value::Null)
    );
}

#[test]
fn a_forks_pull_request_from_a_branch_of_the_same_name_is_not_taken_for_ours() {
    let (github, scene) = project("");
    let side = |id| json!({"ref": "weir/gh/1", "sha": "1".repeat(40), "repo": {"id": id}});
    let theirs = json!({"number": 50, "html_url": "https://example.com/50", "state": "open", "head": side(8), "base": side(7)});
    github.state().pulls.insert(50, theirs);
    assert_has(run(&scene), "/acme/app/pull/2");
}

#[test]
fn failed_ci_sends_work_back_once_for_each_commit_and_only_when_all_checks_have_ended() {
    let (github, scene) = proposed();
    let failed = check("tests", "completed", Some("failure"));
    github.state().report(PULL, "check-runs", &[failed.clone(), check("lint", "in_progress", None)]);
    assert_eq!(scene.drain().len(), 1);

    github.state().report(PULL, "check-runs", &[failed, check("lint", "completed", Some("cancelled"))]);
    assert_eq!(scene.drain().len(), 2);
    assert_has(scene.trace("brief"), "- tests: Summary of tests");
    assert!(!scene.trace("brief").contains("of lint"));
    assert_eq!(scene.drain().len(), 2);

    let status =
        json!({"context": "deploy", "state": "error", "description": "No such file", "target_url": null});
    github.state().report(PULL, "status", &[status]);
    assert_eq!(scene.drain().len(), 3);
    assert_has(scene.trace("brief"), "- deploy: No such file");
    assert_eq!(states(&github), ["open"]);
}

#[test]
fn a_conflict_with_the_base_goes_back_to_an_agent() {
    let (github, scene) = proposed();
    scene.write("work-1", "A person's\n").commit().git(&["push", "-q", "origin", "main"]);
    assert_eq!(scene.drain().len(), 1, "GitHub has not worked it out yet");
    let head = github.state().head(PULL);
    github.state().conflicting.push(head);
    scene.script("a", "cat > \"$OUT/brief\"; echo Both > work-1; echo 'weir: done'");
    assert_eq!(scene.drain().len(), 2);
    assert_has(scene.trace("brief"), "It conflicts with its base.");
    scene.text(&["review", "accept", "1"]);
    assert_eq!(scene.read("work-1"), "Both\n");
}

#[test]
fn only_a_reviewers_latest_verdict_counts_and_a_token_without_checks_still_hears_it() {
    let (github, scene) = proposed();
    github.state().review(PULL, "writer", "CHANGES_REQUESTED", "Withdrawn");
    github.state().review(PULL, "writer", "APPROVED", "");
    github.state().review(PULL, "admin", "DISMISSED", "Withdrawn");
    github.fail(
        "check-runs",
        Reply::error(403, "Not accessible").with("x-accepted-github-permissions", "checks=read"),
    );
    assert_has(run(&scene), "the token needs checks=read");
    assert_eq!(scene.sessions().len(), 1);

    github.state().review(PULL, "admin", "CHANGES_REQUESTED", "");
    assert_eq!(scene.drain().len(), 2);
    assert_has(scene.trace("brief"), "admin requested changes.");
    assert!(!scene.trace("brief").contains("Withdrawn"));
}

#[test]
fn a_closed_pull_request_is_a_rejection_and_the_next_attempt_reopens_it() {
    let (github, scene) = proposed();
    github.state().say("issues/2/comments", "writer", "Wrong approach", json!({}));
    github.state().set_state(PULL, "closed");
    run(&scene);
    assert_has(scene.trace("brief"), "closed without being merged.\n\nwriter commented:\n> Wrong approach");
    assert_eq!(grades(&scene), ["0.0", "1.0"]);
    assert_eq!(states(&github), ["open"]);

    github.state().set_state(PULL, "closed");
    github.fail("PATCH", Reply::error(422, "Validation Failed"));
    run(&scene);
    assert!(!scene.trace("brief").contains("Wrong approach"));
    assert_eq!(states(&github), ["closed", "open"], "where GitHub will not reopen it, there is a new one");

    // Closing the issue too is how a person says no for good.
    [1, 3].into_iter().for_each(|number| github.state().set_state(number, "closed"));
    run(&scene);
    assert_eq!(grades(&scene), ["0.0"; 3]);
}

#[test]
fn work_on_top_of_a_pull_request_that_was_merged_meanwhile_gets_a_new_one() {
    let (github, scene) = proposed();
    scene.text(&["review", "reject", "1", "--note", "One more thing"]);
    github.state().merge(PULL);
    assert_eq!(scene.drain().len(), 2);
    assert_eq!(states(&github), ["closed", "open"]);
}

#[test]
fn an_outage_settles_nothing() {
    let (github, scene) = proposed();
    github.fail("pulls/2", Reply::error(404, "Not Found"));
    assert_eq!(scene.drain().len(), 1);
    assert_has(in_review(&scene)["held"].as_str().unwrap(), "404");
    github.mend();
    run(&scene);
    assert_eq!((&in_review(&scene)["held"], states(&github).len()), (&Value::Null, 1));
}

#[test]
fn rejecting_passes_on_the_comments_and_accepting_merges_through_github() {
    let (github, scene) = proposed();
    github.state().say("pulls/2/comments", "writer", "Off by one", json!({"path": "work-1"}));
    scene.text(&["review", "reject", "1", "--note", "See my comment"]);
    run(&scene);
    assert_has(scene.trace("brief"), "See my comment\n\nwriter commented on work-1:\n> Off by one");
    assert_eq!(states(&github), ["open"]);

    let before = github.state().git(&["rev-parse", "main"]);
    github.fail("PUT", Reply::error(405, "At least 1 approving review is required"));
    assert_has(scene.call(&["review", "accept", "1"]).exits(1).stdout, "1 approving review is required");
    assert_eq!(github.state().git(&["rev-parse", "main"]), before);

    github.mend();
    scene.git(&["switch", "-q", "weir/gh/1"]);
    scene.write("work-1", "Mended by the reviewer").commit().git(&["switch", "-q", "main"]);
    scene.text(&["review", "accept", "1"]);
    assert!(github.state().pulls[&PULL]["merged_at"].is_string());
    assert_eq!(scene.read("work-1"), "Mended by the reviewer");
    assert_eq!(github.state().issues[&1]["state"], "closed");
}

#[test]
fn tasks_of_another_tracker_get_pull_requests_once_the_repository_is_known() {
    let (github, scene) = project("");
    let config = scene.read("weir.toml");
    let config = &config[config.find("[agent").unwrap()..];
    scene.config(config).task("lock", "").commit().git(&["push", "-q", "origin", "main"]);
    assert_has(scene.call(&["run", "--until-idle"]).exits(2).stderr, "set `pulls =");
    assert!(scene.sessions().is_empty());

    scene.config(&format!("{config}pulls = {{ repo = \"acme/app\", api_url = \"{}\" }}", github.api_url()));
    run(&scene);
    assert!(!github.state().pulls[&PULL]["body"].to_string().contains("Closes"));
    github.state().merge(PULL);
    run(&scene);
    assert_has(scene.read("tasks/lock.md"), "state: done");
}
