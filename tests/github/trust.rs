//! Text that nobody with write access stands behind never reaches an agent.

use serde_json::json;

use crate::kit::{Scene, assert_has, column};
use crate::stand_in::{GitHub, Reply};
use crate::{contents, scene, unknown};

const UNVETTED: &str = "Words that nobody vetted";

/// Its agent notes each brief.
fn with_agent(github: &GitHub, keys: &str) -> Scene {
    let scene = scene(github, keys);
    let agent = scene.agent("a", "cat >> \"$OUT/briefs\"; echo 'weir: done'");
    scene.config(&(scene.read("weir.toml") + &agent));
    scene
}

#[test]
fn an_outsiders_issue_is_work_only_once_someone_with_write_access_labels_it() {
    let github = GitHub::start();
    // An app called `writer` is not the person of that name.
    for labeller in ["outsider", "triager", "writer[bot]", "deleted"] {
        let issue = github.state().open("outsider", UNVETTED, &[]);
        github.state().label(issue, labeller, "weir");
        github.state().label(issue, "writer", "bug");
    }
    let orphan = github.state().open("outsider", UNVETTED, &["weir"]);
    github.state().issue(orphan)["user"] = json!(null);
    let vouched = github.state().open("outsider", "A fair request", &["weir"]);
    github.state().label(vouched, "admin", "weir");
    let own = github.state().open("writer", "A maintainer's own", &[]);
    github.state().label(own, "triager", "weir");

    let scene = with_agent(&github, "");
    assert_eq!(scene.ready(), ["6", "7"]);
    let ask = &scene.json(&["supply"])["asks"][0];
    assert_eq!(ask["frees"], 5);
    assert_has(ask["blocker"].as_str().unwrap(), "someone with write access");
    let named = scene.call(&["claim", "--agent", "a", "1"]).exits(3).stdout;
    assert_eq!(scene.drain().len(), 2);
    assert_has(scene.trace("briefs"), "About: A fair request");
    let shown = [named, scene.text(&["--json", "why", "1"]), scene.trace("briefs"), contents(&scene.root)];
    assert!(!shown.concat().contains(UNVETTED));
}

#[test]
fn an_outsiders_later_edit_holds_the_issue_until_it_is_labelled_anew() {
    let github = GitHub::start();
    let issues = [(); 4].map(|()| {
        let issue = github.state().open("outsider", "A fair request", &[]);
        github.state().edit(issue, "outsider", "body", "Edited before the label");
        github.state().label(issue, "writer", "weir");
        issue
    });
    let [body, title, covered, by_writer] = issues;
    let scene = with_agent(&github, "every = \"30m\"");
    assert_eq!(scene.ready().len(), 4);

    github.state().edit(body, "outsider", "body", UNVETTED);
    github.state().edit(title, "outsider", "title", UNVETTED);
    github.state().edit(covered, "outsider", "body", UNVETTED);
    github.state().edit(covered, "writer", "body", &format!("{UNVETTED}, with a box ticked"));
    github.state().edit(by_writer, "writer", "body", "Made precise by a maintainer");
    assert_eq!(scene.drain().len(), 1);
    assert_has(scene.trace("briefs"), "Made precise by a maintainer");
    assert!(!(scene.trace("briefs") + &contents(&scene.root)).contains(UNVETTED));
    assert_has(scene.text(&["why", "1"]), "an outsider's edit");

    github.state().label(body, "writer", "weir");
    scene.config(&scene.read("weir.toml").replace("30m", "0s"));
    assert_eq!(scene.ready(), ["1"]);
}

#[test]
fn an_edit_in_the_second_of_the_label_or_beyond_the_listed_history_counts_as_an_outsiders() {
    let github = GitHub::start();
    let [hasty, buried] = [(); 2].map(|()| github.state().open("outsider", "A fair request", &[]));
    github.state().label(hasty, "writer", "weir");
    github.state().deeds -= 1;
    github.state().edit(hasty, "outsider", "body", UNVETTED);
    github.state().label(buried, "writer", "weir");
    github.state().edit(buried, "outsider", "body", UNVETTED);
    (0..100).for_each(|_| github.state().edit(buried, "writer", "body", UNVETTED));
    let scene = scene(&github, "");
    assert_eq!(["1", "2"].map(|id| scene.reason(id).unwrap()), ["waiting"; 2]);
}

#[test]
fn trust_that_cannot_be_established_is_not_given() {
    let github = GitHub::start();
    github.state().task("A maintainer's own");
    let issue = github.state().open("outsider", "A fair request", &[]);
    github.state().label(issue, "writer", "weir");
    let scene = scene(&github, "");

    github.fail("/permission", Reply::error(403, "Must have push access"));
    assert_has(unknown(&scene), "cannot tell who has write access");

    github.mend();
    github.fail("graphql", Reply::graphql_error("Resource not accessible"));
    let ready = scene.json(&["ready"]);
    assert_eq!(column(&ready["ready"], "id"), ["1"]);
    assert_has(column(&ready["problems"], "message").concat(), "issue 2: GitHub refused (Resource not");
}
