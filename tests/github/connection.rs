//! Outages, rate limits, redirects, and where the token goes.

use std::os::unix::fs::PermissionsExt;

use jiff::{SignedDuration, Timestamp};

use crate::kit::{Scene, assert_has, eventually};
use crate::stand_in::{GitHub, Reply, TOKEN, Trouble};
use crate::{contents, scene, unknown};

#[test]
fn an_outage_or_a_refusal_is_unknown_and_never_an_empty_list() {
    let github = GitHub::start();
    github.state().task("Task");
    let scene = scene(&github, "");
    assert_eq!(scene.ready(), ["1"]);
    for (reply, said) in [
        (Reply::error(404, "Not Found"), "the token may not see it"),
        (Reply::error(500, "Server Error"), "answered 500"),
        (Reply::error(403, "Forbidden").with("x-ratelimit-remaining", 4000), "answered 403"),
        (Reply::error(200, "Sign in to the network"), "is `api_url` right?"),
    ] {
        github.fail("GET", reply);
        assert_has(unknown(&scene), said);
        scene.call(&["doctor"]).exits(1);
        github.mend();
        assert_eq!(scene.ready(), ["1"], "none of these starts a pause");
    }
    assert_has(unknown(&scene.clone().with_env("GH_ENTERPRISE_TOKEN", "another")), "wrong or has expired");

    github.state().troubles.push(("GET".into(), Trouble::Silence));
    scene.config(&(scene.read("weir.toml") + "timeout = \"200ms\""));
    assert_has(unknown(&scene), "did not answer within 200ms");
}

#[test]
fn each_kind_of_rate_limit_stops_all_requests_for_as_long_as_it_says() {
    let spent = |reply: Reply| {
        let reset = Timestamp::now().as_second() + 1800;
        reply.with("x-ratelimit-remaining", 0).with("x-ratelimit-reset", reset)
    };
    let secondary = |status| Reply::error(status, "You have exceeded a secondary rate limit");
    let cases = [
        ("GET", spent(Reply::error(403, "API rate limit exceeded")), "hourly", 1800),
        ("GET", spent(Reply::error(429, "API rate limit exceeded")), "hourly", 1800),
        ("graphql", spent(Reply::graphql_error("API rate limit exceeded")), "hourly", 1800),
        ("GET", secondary(429).with("retry-after", 600), "secondary", 600),
        ("/permission", secondary(403).with("retry-after", 600), "secondary", 600),
        ("GET", secondary(403), "secondary", 60),
    ];
    for (part, reply, kind, seconds) in cases {
        let github = GitHub::start();
        github.state().open("outsider", "Task", &["weir"]);
        github.fail(part, reply);
        let scene = scene(&github, "");
        let said = unknown(&scene);
        assert_has(&said, &format!("{kind} rate limit"));
        let until: Timestamp = said.rsplit(' ').next().unwrap().parse().unwrap();
        let off = until.duration_since(Timestamp::now()) - SignedDuration::from_secs(seconds);
        assert!((-55..=1).contains(&off.as_secs()), "{said}");

        github.mend();
        github.statuses("");
        let other = scene.beside("other");
        other.config(&scene.read("weir.toml"));
        assert_eq!(unknown(&other), said, "the limit is the token's, not the workspace's");
        assert!(github.statuses("").is_empty());
    }
}

#[test]
fn a_limit_that_is_met_again_doubles_the_wait_and_work_resumes_by_itself() {
    let github = GitHub::start();
    github.state().task("Task");
    let limit = Reply::error(403, "You have exceeded a secondary rate limit");
    let problem =
        |scene: &Scene| scene.json(&["ready"])["problems"][0]["message"].as_str().map(str::to_owned);
    let [resumes, backs_off] = [(); 2].map(|()| scene(&github, ""));
    github.fail("GET", limit.clone().with("retry-after", 1));
    assert!(problem(&resumes).is_some());
    let first = problem(&backs_off);
    github.mend();
    eventually("the pause is over", || resumes.ready() == ["1"]);

    github.fail("GET", limit);
    eventually("it has asked again", || problem(&backs_off) != first);
    let until: Timestamp = problem(&backs_off).unwrap().rsplit(' ').next().unwrap().parse().unwrap();
    assert!(until.duration_since(Timestamp::now()).as_secs() > 61);
}

#[test]
fn a_renamed_repository_is_followed_but_no_link_to_another_host() {
    let (github, elsewhere) = (GitHub::start(), GitHub::start());
    github.state().task("Task");
    let scene = scene(&github, "");
    let list = "/repositories/7/issues?labels=weir&state=open&sort=created";
    let moved = |to: &GitHub| Reply::error(301, "Moved Permanently").with("location", to.api_url() + list);
    github.fail("app/issues?labels=weir&state=open", moved(&github));
    assert_eq!(scene.ready(), ["1"]);

    let linked = Reply::empty_list().with("link", format!("<{}{list}>; rel=\"next\"", elsewhere.api_url()));
    for reply in [moved(&elsewhere), linked] {
        github.mend();
        github.fail("state=open", reply);
        assert_has(unknown(&scene), "another host");
    }
    assert!(elsewhere.statuses("").is_empty());
}

#[test]
fn the_token_reaches_no_output_file_or_agent() {
    let github = GitHub::start();
    github.state().task(&format!("Someone pasted {TOKEN}"));
    let scene = scene(&github, "");
    let agent = scene.agent("a", "{ env; cat; } > \"$OUT/seen\"");
    scene.config(&(scene.read("weir.toml") + &agent));
    let mut shown = vec![scene.call(&["run", "--until-idle"]).exits(0)];
    assert_has(scene.trace("seen"), "Someone pasted [token]");
    github.fail("GET", Reply::error(502, &format!("The proxy could not pass on: Bearer {TOKEN}")));
    shown.extend(["ready", "doctor", "status", "export"].map(|command| scene.call(&[command])));
    let everything = format!("{shown:?}") + &contents(scene.root.parent().unwrap());
    assert_has(&everything, "Bearer [token]");
    assert!(!everything.contains(TOKEN));
}

#[test]
fn without_a_variable_the_token_is_that_of_ghs_login_for_the_host() {
    let github = GitHub::start();
    github.state().task("Task");
    let mut scene = scene(&github, "");
    scene.env.remove("GH_ENTERPRISE_TOKEN");
    // The only `gh` to be found is this script.
    let scene = scene.clone().with_env("PATH", &scene.out);
    assert_has(unknown(&scene), "set GH_ENTERPRISE_TOKEN, or run `gh auth login`");
    let gh = scene.out.join("gh");
    scene.write(&gh, format!("#!/bin/sh\n[ \"$*\" = 'auth token --hostname 127.0.0.1' ] && echo {TOKEN}\n"));
    std::fs::set_permissions(gh, PermissionsExt::from_mode(0o755)).unwrap();
    eventually("the script can be started", || scene.ready() == ["1"]);
}

#[test]
fn a_config_that_could_expose_the_token_or_misread_the_list_is_refused_with_its_line() {
    let scene = Scene::new();
    for (keys, said) in [
        (
            "repo = 'a/b'\napi_url = 'http://git.example.com/api/v3'",
            ":4: `api_url`: `git.example.com` needs https",
        ),
        ("repo = 'a/b'\napi_url = 'https://me:secret@git.example.com'", ":4: `api_url`: it must not hold"),
        ("repo = 'a/b'\napi_url = 'https://github.com'", "is https://api.github.com"),
        (
            "repo = 'https://me:secret@git.example.com/a/b'",
            ":3: source gh: a repository is written `owner/name`",
        ),
        ("repo = 'a/..'", "`owner/name`"),
        ("repo = 'a/b'\nlabel = 'x,y'", ":4: source gh: `label`"),
        ("repo = 'a/b'\nlabel = ''", ":4: source gh: `label`"),
        ("path = 'issues'", ":3: source gh: a github source takes a `repo`"),
        ("", "it needs `repo"),
    ] {
        // `log` reads the config and no source.
        let refusal =
            scene.config(&format!("[source.gh]\nkind = 'github'\n{keys}")).call(&["log"]).exits(2).stderr;
        assert_has(&refusal, said);
        assert!(!refusal.contains("secret"));
    }
}
