//! What the pages show.

use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::dashboard::Dashboard;
use crate::kit::{Scene, assert_has, at, column};

const MARKUP: &str = "<img src=x onerror=alert(1)>\"'&\u{202e}\u{1b}[31m";

#[test]
fn an_empty_folder_has_every_page_and_stays_empty() {
    let scene = Scene::new();
    let dashboard = Dashboard::of(&scene);
    let pages = [
        ("/", "Out of work"),
        ("/queue", "Nothing is ready."),
        ("/queue?held=any", "Nothing is held back."),
        ("/review", "Nothing waits for review."),
        ("/sessions", "There have been no sessions."),
        ("/reports", "No session has a grade yet."),
        ("/metrics", "weir_ready_tasks 0"),
    ];
    pages.into_iter().for_each(|(path, part)| assert_has(dashboard.text(path), part));
    assert_eq!(fs::read_dir(&scene.root).unwrap().count(), 0);
}

#[test]
fn the_overview_says_what_ran_what_it_cost_what_is_stuck_and_what_to_do() {
    let scene = Scene::new().at("0h");
    scene.config(
        "[agent.ann]\npool = 'plan'\n[agent.bob]\n[pool.plan]\nusage = { path = 'usage.json' }\n\
         [gate.prs]\nvalue = { path = 'prs' }\nbelow = 12\n",
    );
    let windows = json!([{ "minutes": 300, "used": 0.6, "resets_at": at("150m") }]);
    scene
        .write("usage.json", json!({ "observed_at": at("-1m"), "windows": windows }).to_string())
        .write("prs", "18");
    scene
        .task("old", "")
        .task("good", "")
        .task("bad", "")
        .task("held", "tags: ['gate:prs']")
        .task("after", "requires: [held]");
    scene.at("-30h").session("bob", "old", &["done", "--cost-usd", "100"]);
    scene.at("-2h").session("ann", "good", &["done", "--cost-usd", "1.25"]);
    scene.at("-10m").session("ann", "bad", &["failed"]);
    let page = Dashboard::of(&scene).get("/").is(200);
    for part in [
        "The one thing to do Bring prs from 18 to under 12. frees 2 tasks",
        "bob is stalled",
        "Ran in 24 hours 2 ",
        "1 delivered",
        "Cost in 24 hours $1.25 ",
        "1 session gave no cost",
        "Held back 3 ",
        "60% Ahead of its pace of 45%",
    ] {
        assert_has(page.text(), part);
    }
    assert_eq!(page.all("tabindex=\"-1\"><rect class=\"", '"'), ["done", "failed"]);
}

#[test]
fn the_queue_has_the_order_of_ready_in_pages_and_can_be_searched() {
    let scene = Scene::new();
    for number in 0..120 {
        let priority = ["low", "medium", "high"][number % 3];
        scene.task(&format!("t{number}"), &format!("priority: {priority}\ntags: [Área-{}]", number % 40));
    }
    let dashboard = Dashboard::of(scene.task("late", "requires: [t7]").task("mac", "state: waiting"));
    let ids = |query: &str| {
        let page = dashboard.get(&format!("/queue?{query}")).is(200);
        page.all("id=\"work-tasks%3A", '"').into_iter().map(str::to_owned).collect::<Vec<_>>()
    };
    let ready = scene.ready();
    assert_eq!(
        [ids(""), ids("page=2"), ids("page=3"), ids("page=4"), ids(&format!("page={}", usize::MAX))].concat(),
        ready
    );
    assert_eq!(ids("q=%C3%A1REA-39+T"), ["t119", "t79", "t39"]);
    let place = ready.iter().position(|id| id == "t79").unwrap() + 1;
    assert_has(dashboard.text("/queue?q=t79"), &format!("{place} t79 tasks:t79"));
    assert_has(dashboard.text("/queue?q=t7"), "unblocks +1.00");
    assert_eq!(
        (ids("held=any"), ids("held=waiting")),
        (vec!["late".into(), "mac".into()], vec!["mac".into()])
    );
    assert_has(dashboard.text("/queue?held=dependency"), "it depends on t7, which is unfinished");
    assert_has(dashboard.get("/queue?q=t1&page=1").body, "href=\"&#x2f;queue?q=t1&amp;held=any\"");
}

#[test]
fn sessions_are_paged_without_gaps_even_if_they_started_together() {
    let scene = Scene::new().at("0h");
    let records = |count| {
        (0..count)
            .map(|id| format!("{}\n", json!({ "session_id": format!("s{id}"), "timestamp": at("-1h") })))
    };
    scene
        .write("ann.jsonl", records(110).collect::<String>())
        .write("bob.jsonl", records(3).collect::<String>());
    scene.config(
        "[agent.ann]\nhistory = { path = 'ann.jsonl' }\n[agent.bob]\nhistory = { path = 'bob.jsonl' }\n",
    );
    let dashboard = Dashboard::of(&scene);
    let (mut seen, mut path) = (Vec::new(), Some("/sessions".to_owned()));
    while let Some(page) = path.map(|path| dashboard.get(&path).is(200)) {
        seen.extend(page.all("id=\"session-", '"').into_iter().map(str::to_owned));
        path = page.all("before=", '"').first().map(|before| format!("/sessions?before={before}"));
    }
    seen.reverse();
    assert_eq!((seen.len(), &seen), (113, &column(&scene.json(&["log"])["sessions"], "session")));
    assert_eq!(dashboard.get("/sessions?agent=bob").all("id=\"session-", '"').len(), 3);
}

#[test]
fn a_session_shows_its_decision_brief_and_the_end_of_its_transcript() {
    let scene = Scene::new();
    scene.config(&scene.agent("worker", "seq -f 'line %g.' 1000\necho 'weir: blocked Which colour?'"));
    scene.task("one", "").task("two", "requires: [one]").drain();
    let dashboard = Dashboard::of(&scene);
    let text = dashboard.text("/sessions/1");
    for part in [
        "Why it was chosen",
        "unblocks +1.00",
        "# Your work: tasks:one",
        "line 1000.",
        "Which colour?",
        "Read all",
    ] {
        assert_has(&text, part);
    }
    assert!(!text.contains("line 1."));
    assert!(dashboard.text("/sessions/1/transcript").starts_with("line 1. line 2."));
    assert_has(dashboard.text("/work?id=one"), "Its text # one Do it.");
}

#[test]
fn a_lease_that_ran_out_shows_as_lost_before_anyone_records_it() {
    let scene = Scene::new();
    scene.task("one", "").at("-3h").text(&["claim", "--agent", "bob"]);
    let dashboard = Dashboard::of(&scene.at("0h"));
    for path in ["/", "/sessions", "/sessions/1", "/work?id=one"] {
        assert_has(dashboard.text(path), " lost ");
    }
}

#[test]
fn text_from_tasks_agents_and_addresses_stays_text() {
    let scene = Scene::new();
    let agent = scene.agent(
        "worker",
        "cat \"$OUT/markup\" | tee '<img src=x>.txt'\necho\necho \"weir: done $(cat \"$OUT/markup\")\"",
    );
    let task = |id: &str, state| json!({ "id": format!("{id}<img>"), "title": MARKUP, "body": MARKUP, "category": "<img>", "state": state });
    let tasks = json!([task("a", "open"), task("b", "open"), task("c", "open"), task("d", "waiting")]);
    scene.write("../out/markup", MARKUP).write("tasks.json", tasks.to_string());
    scene.config(&format!("{agent}[source.list]\nkind = 'json'\npath = 'tasks.json'\n")).commit();
    scene.text(&["run", "--max-sessions", "1"]);
    scene.session("worker", "b<img>", &["blocked", "--note", MARKUP]);
    let dashboard = Dashboard::of(&scene);
    let paths = [
        "/",
        "/queue",
        "/queue?held=any",
        "/work?id=b%3Cimg%3E",
        "/review",
        "/review/1",
        "/sessions",
        "/sessions/1",
        "/reports",
    ];
    for path in paths.into_iter().chain([
        "/queue?q=%22%3E%3Cimg%3E",
        "/work?id=%3Cimg%3E",
        "/sessions?agent=%3Cimg%3E",
    ]) {
        let page = dashboard.get(path);
        assert_eq!(page.all("<img", '>').len(), 1, "only the logo is an image in {path}");
        assert!(!page.body.contains(['\u{202e}', '\u{1b}']), "{path}");
    }
    paths.into_iter().for_each(|path| assert_has(dashboard.get(path).is(200).body, "&lt;img"));
    assert_eq!(
        dashboard.get("/sessions/1/transcript").header("content-type"),
        Some("text/plain; charset=utf-8")
    );
}

#[test]
fn every_change_to_a_task_shows_in_the_very_next_answer() {
    let scene = Scene::new();
    scene.task("one", "").write("../out/linked.md", "---\nstate: todo\n---\n# first\n");
    std::os::unix::fs::symlink(scene.out.join("linked.md"), scene.root.join("tasks/linked.md")).unwrap();
    let dashboard = Dashboard::of(&scene);
    let edit = |path, title| {
        scene.write(path, format!("---\nstate: todo\n---\n# {title}\n"));
    };
    let changes: [(&dyn Fn(), &str); 6] = [
        (&|| edit("tasks/one.md", "uno"), "uno tasks:one"),
        (&|| edit("tasks/one.md", "una"), "una tasks:one"),
        (&|| edit("../out/linked.md", "later"), "later tasks:linked"),
        (&|| edit("tasks/two.md", "two"), "Next 3"),
        (
            &|| fs::rename(scene.root.join("tasks/two.md"), scene.root.join("tasks/dos.md")).unwrap(),
            "tasks:dos",
        ),
        (&|| fs::remove_file(scene.root.join("tasks/one.md")).unwrap(), "Next 2"),
    ];
    for (change, shown) in changes {
        // Files are trusted to be unchanged only once they are this old.
        std::thread::sleep(Duration::from_millis(120));
        assert!(!dashboard.text("/queue").contains(shown));
        change();
        assert_has(dashboard.text("/queue"), shown);
    }
}

#[test]
fn a_page_is_sent_again_only_if_it_has_changed() {
    let scene = Scene::new().at("0h");
    let dashboard = Dashboard::of(scene.task("one", ""));
    let first = dashboard.get("/");
    let again = || dashboard.send("GET", "/", &[("If-None-Match", first.header("etag").unwrap())], "").status;
    assert_eq!(again(), 304);
    scene.text(&["claim", "--agent", "bob"]);
    assert_eq!(again(), 200);
}

#[test]
fn it_follows_the_config_and_keeps_the_last_good_one() {
    let scene = Scene::new();
    let dashboard = Dashboard::of(scene.config("[agent.ann]\n"));
    scene.config("[agent.bob]\n");
    assert_has(dashboard.text("/"), "bob unseen");
    scene.config("[agent.cy]\ntimout = '1h'\n");
    for part in ["bob unseen", "the last good one stays in use", "weir.toml:2: unknown key `timout`"] {
        assert_has(dashboard.text("/"), part);
    }
    scene.config("[agent.cy]\n");
    assert!(!dashboard.text("/").contains("last good one"));
}

#[test]
fn what_cannot_be_read_is_named_and_never_shown_as_empty() {
    let scene = Scene::new();
    scene.config(
        "[source.list]\nkind = 'json'\npath = 'list.json'\n[gate.prs]\nvalue = { path = 'prs' }\nbelow = 2\n",
    );
    let dashboard = Dashboard::of(&scene);
    for part in ["Cannot see the work", "Cannot read source list", "Cannot read gate prs"] {
        assert_has(dashboard.text("/"), part);
    }
    assert!(
        !dashboard.text("/").contains("Nothing needs you")
            && !dashboard.text("/metrics").contains("gate_value{")
    );
    scene.write(".weir/ledger.db", "not a database, but long enough to be taken for a damaged one");
    assert_has(dashboard.get("/").is(500).text(), "ledger.db");
    dashboard.get("/metrics").is(500);
}

#[test]
fn an_address_that_names_nothing_says_so() {
    let scene = Scene::new();
    let dashboard = Dashboard::of(scene.task("parser", "").config("[agent.ann]\n"));
    let cases = [
        ("/nowhere", 404, "no such page"),
        ("/work?id=parsr", 404, "did you mean parser"),
        ("/sessions/7", 404, "session 7"),
        ("/sessions/18446744073709551615", 404, "session"),
        ("/sessions?before=7", 404, "session 7"),
        ("/review/7", 404, "nothing from session 7"),
        ("/queue?agent=bob", 404, "no agent bob"),
        ("/queue?held=bored", 404, "is not one of"),
        ("/reports?days=0", 404, "at least one day"),
        ("/queue?page=-1", 400, "page"),
    ];
    cases
        .into_iter()
        .for_each(|(path, status, part)| assert_has(dashboard.get(path).is(status).text(), part));
}

#[test]
fn the_api_and_the_metrics_agree_with_the_command_line() {
    let scene = Scene::new().at("0h");
    scene.task("one", "").task("two", "requires: [one]").task("three", "").task("four", "");
    scene.at("-1h").session("b\"ob", "four", &["done", "--cost-usd", "0.5"]);
    scene.text(&["claim", "--agent", "b\"ob", "one"]);
    let dashboard = Dashboard::of(&scene);
    assert_eq!(dashboard.get("/api/status").json(), scene.json(&["status"]));
    let metrics = dashboard.get("/metrics").is(200).body;
    for sample in [
        "weir_supply{verdict=\"flowing\"} 1",
        "weir_ready_tasks 1",
        "weir_running_sessions 1",
        "weir_held_work{reason=\"dependency\"} 1",
        "weir_agent_state{agent=\"b\\\"ob\",state=\"running\"} 1",
        "weir_last_day_sessions{outcome=\"done\"} 1",
        "weir_last_day_cost_usd 0.5",
        "# EOF",
    ] {
        assert_has(&metrics, &format!("\n{sample}"));
    }
}
