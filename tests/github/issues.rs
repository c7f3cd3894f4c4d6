//! Which issues are work, in what order, and how they are closed.

use serde_json::json;

use crate::kit::{assert_has, column};
use crate::stand_in::{GitHub, Reply};
use crate::{scene, unknown};

#[test]
fn every_page_is_read_before_anything_is_ordered_or_left_out() {
    let github = GitHub::start();
    for number in 1..=250 {
        // All of the first page is held, and the most urgent is the very last.
        let label = match number {
            ..=100 => "blocked",
            250 => "P0",
            _ => "bug",
        };
        github.state().open("writer", "Task", &["weir", label]);
    }
    let scene = scene(&github, "");
    let ready = scene.ready();
    assert_eq!((ready.len(), &*ready[0]), (150, "250"));
    assert_eq!(github.statuses("state=open"), [200; 3]);

    assert_eq!(scene.ready(), ready);
    assert_eq!(github.statuses(""), [304; 4], "another process uses the first one's ETags");

    github.state().set_state(250, "closed");
    assert_eq!(scene.ready().len(), 149);
    assert_eq!(github.statuses("state=open"), [304, 304, 200]);

    scene.call(&["doctor"]);
    assert_eq!(
        github.statuses("/permission"),
        [200],
        "even without the cache, each author is asked about once"
    );

    github.fail("page=3", Reply::error(502, "Server Error"));
    assert_has(unknown(&scene), "502");
}

#[test]
fn a_page_of_only_pull_requests_is_not_the_end_even_if_it_once_was_the_last() {
    let github = GitHub::start();
    for _ in 0..100 {
        let pull = github.state().task("A pull request");
        github.state().issue(pull)["pull_request"] = json!({});
    }
    let scene = scene(&github, "");
    assert_eq!(scene.ready(), [""; 0]);
    github.state().task("The first on a new page");
    assert_eq!(scene.ready(), ["101"]);
}

#[test]
fn labels_select_order_and_hold_issues() {
    let github = GitHub::start();
    let label = "agent work/α & co";
    for other in ["priority/low", "high", "Priority: High", "critical", "status: on hold", "P3", "needs:gpu"]
    {
        github.state().open("writer", other, &[label, other]);
    }
    github.state().task("Has another label");
    github.state().issue(2)["body"] = json!(null);
    github.state().issue(2)["type"] = json!({"name": "Bug"});
    let scene = scene(&github, &format!("label = \"{label}\"\n[agent.a]"));
    let ready = &scene.json(&["ready"])["ready"];
    assert_eq!(column(ready, "id"), ["4", "3", "2", "7", "1", "6"]);
    assert_eq!(column(ready, "priority"), ["urgent", "high", "medium", "medium", "low", "low"]);
    assert_eq!(ready[2]["category"], "bug");
    assert_eq!(scene.reason("5").unwrap(), "waiting");
    assert_eq!(scene.json(&["why", "7", "--agent", "a"])["reason"], "no-agent");
}

#[test]
fn open_blockers_and_open_sub_issues_hold_an_issue() {
    let github = GitHub::start();
    let [first, second, behind_other, behind_hidden, parent] = [(); 5].map(|()| github.state().task("Task"));
    let unlabelled = github.state().open("writer", "Not for agents", &[]);
    let closed = github.state().task("Done");
    // Another repository's issue 1 is not ours.
    github.state().issue(unlabelled)["html_url"] = json!("https://example.com/acme/lib/issues/1");
    github.state().set_state(closed, "closed");
    github.state().blockers =
        [(second, vec![closed, first]), (behind_other, vec![unlabelled]), (behind_hidden, vec![99])].into();
    github.state().issue(parent)["sub_issues_summary"] = json!({"total": 2, "completed": 1});
    let scene = scene(&github, "");
    let ready = scene.json(&["ready"]);
    assert_eq!((column(&ready["ready"], "id"), &ready["problems"]), (vec!["1".to_owned()], &json!([])));
    let reasons = ["2", "3", "4", "5"].map(|id| scene.reason(id).unwrap());
    assert_eq!(reasons, ["dependency", "dependency", "waiting", "umbrella"]);
    assert_eq!(github.statuses("blocked_by").len(), 3, "each is asked for once");

    scene.session("a", "1", &["done"]);
    assert_eq!(scene.ready(), ["2"]);
    github.state().set_state(unlabelled, "closed");
    github.state().issue(parent)["sub_issues_summary"] = json!({"total": 2, "completed": 2});
    assert_eq!(scene.ready(), ["2", "3", "5"]);
}

#[test]
fn an_issue_closed_since_the_list_was_kept_gets_no_session() {
    let github = GitHub::start();
    let [first, second, _] = ["First", "Second", "Third"].map(|title| github.state().task(title));
    let scene = scene(&github, "every = \"30m\"\n[agent.a]\nslots = 2");
    assert_eq!(scene.ready(), ["1", "2", "3"]);
    github.statuses("");
    github.state().set_state(first, "closed");
    assert_eq!(scene.ready(), ["1", "2", "3"]);
    assert!(github.statuses("").is_empty());

    let claimed = scene.json(&["claim", "--agent", "a"]);
    assert_eq!(claimed["work"]["id"], second.to_string());
    assert_has(claimed["brief"].as_str().unwrap(), "About: Second");

    github.fail("GET", Reply::error(503, "Unavailable"));
    scene.call(&["claim", "--agent", "a"]).exits(3);
}

#[test]
fn an_offer_of_an_issue_that_was_closed_meanwhile_is_not_taken() {
    let github = GitHub::start();
    let issue = github.state().task("Task");
    let scene = scene(&github, "every = \"30m\"\n[agent.a]");
    scene.call(&["claim", "--agent", "a"]).exits(0);
    scene.text(&["finish", "1", "--outcome", "progress"]);
    scene.text(&["dispatch", "1", "--to", "a"]);
    github.state().set_state(issue, "closed");
    scene.call(&["claim", "--agent", "a"]).exits(3);
}

#[test]
fn finished_work_closes_its_issue_and_runs_again_if_that_is_reopened() {
    let github = GitHub::start();
    let issue = github.state().task("Task");
    let scene = scene(&github, "every = \"30m\"");
    scene.session("a", "1", &["done"]);
    assert_eq!(github.state().issues[&issue]["state_reason"], "completed");
    scene.call(&["claim", "--agent", "a"]).exits(3);
    assert_eq!(scene.reason("1").unwrap(), "finished");

    github.state().set_state(issue, "open");
    scene.config(&scene.read("weir.toml").replace("30m", "0s"));
    assert_eq!(scene.ready(), ["1"]);
}

#[test]
fn an_issue_that_could_not_be_closed_stays_finished_and_is_closed_later() {
    let github = GitHub::start();
    let issue = github.state().task("Task");
    let scene = scene(&github, "");
    github.fail(
        "PATCH",
        Reply::error(403, "Not accessible").with("x-accepted-github-permissions", "issues=write"),
    );
    scene.at("0s").text(&["claim", "--agent", "a"]);
    let finished = scene.at("0s").call(&["finish", "1", "--outcome", "done"]).exits(0);
    assert_has(finished.stderr, "the token needs issues=write");
    assert_eq!(scene.ready(), [""; 0]);

    github.mend();
    scene.at("10m").call(&["claim", "--agent", "a"]).exits(3);
    assert_eq!(github.state().issues[&issue]["state"], "closed");
}
