//! Files as people and programs really save them, and files past every limit, through the binary.

#[path = "../kit/mod.rs"]
mod kit;

mod limits;

use std::os::unix::fs::symlink;

use kit::{Scene, assert_has, column, eventually};

/// Each problem with its place.
fn problems(scene: &Scene) -> String {
    let checks = scene.call(&["--json", "doctor"]).exits(1).json();
    column(&checks["checks"], "why").join("\n")
}

#[test]
fn a_supply_with_one_bad_item_still_gives_work() {
    let scene = Scene::new();
    scene.config("[lane.news]\nprompt = 'Read it.'\nsupply = { path = 'news.json' }");
    scene.write("news.json", "[{\"id\": \"a\", \"points\": NaN},\n{\"id\": \"b\"}]");
    assert_eq!(scene.json(&["next"])["work"]["id"], "b");
    assert_has(problems(&scene), "news.json:1: `points` is `NaN`");
}

#[test]
fn a_running_loop_sees_an_edit_behind_a_symbolic_link() {
    let scene = Scene::new();
    let (real, between) = (scene.out.join("notes/real.md"), scene.out.join("between.md"));
    scene.config(&scene.agent("a", "touch \"$OUT/ran\"; echo 'weir: empty'"));
    scene.write(&real, "---\nstate: waiting\n---\n").write("tasks/README.md", "");
    symlink(&real, &between).unwrap();
    symlink("../../out/between.md", scene.root.join("tasks/linked.md")).unwrap();
    let _running = scene.spawn(&["run"]);
    scene.await_log("1 waiting");
    assert_eq!(scene.ready(), [""; 0]);

    scene.write(&real, "---\nstate: todo   \n---\n");
    eventually("it runs the task", || scene.out.join("ran").exists());
    let watched = weir_sources::link_targets(&scene.root.join("tasks"));
    assert_eq!(watched, [between, real], "it would otherwise wait for its timer");
}

#[test]
fn a_history_says_what_it_cannot_read() {
    let scene = Scene::new();
    scene.config("[agent.a]\nhistory = { path = 'history' }");
    let line = |grade| format!(r#"{{"timestamp": "2026-05-23T09:00:00Z", "trajectory_grade": {grade}}}"#);
    assert_has(problems(scene.write("history", line(75) + "\n")), "history:1: `trajectory_grade` is `75`");
    // No line feed ends this, but it is no record that is still being written.
    assert_has(problems(scene.write("history", [line(1), line(0)].join("\r"))), "history:1: invalid JSON");
}

#[test]
fn a_backlog_whose_prefix_fits_no_file_is_not_empty() {
    let scene = Scene::new();
    scene.write("backlog/tasks/app-1 - A.md", "---\nid: app-1\n---\n").write("backlog/config.yml", "");
    assert_has(problems(&scene), "app-1 - A.md: is not read, as the project's `task_prefix` is `task`");
}

#[test]
fn decisions_take_times_as_other_feeds_do_and_name_a_bad_line() {
    let scene = Scene::new().at("0s");
    let lines = "\u{feff}{\"generated_at\": \"2026-05-23 09:00:00\", \"target\": \"a\"}\r\n\r\n\
                 {\"generated_at\": 1779530400, \"target\": null}\r\n";
    let args = ["report", "routing", "--decisions", "log"];
    assert_eq!(scene.write("log", lines).json(&args)["decisions"], 2);
    scene.write("log", format!("{lines}{{\"generated_at\": 1779530400, \"agent\": \"a\"}}"));
    assert_has(scene.call(&args).exits(1).stderr, "log:4: needs a `target`");
}

#[test]
fn a_config_that_is_saved_or_typed_wrongly_says_how() {
    let cases: [(&[u8], _); 4] = [
        (b"[agent.a]\ntimeout = 50", "give a duration its unit"),
        (b"[lane.a]\nprompt = 'Caf\xe9'", "weir.toml:2: this is not UTF-8"),
        (b"[agent.a]\nslots = '2'", "expected a whole number, without quotes"),
        (b"[lane.a]\nprompt = 'p'\nno_diff = 'true'", "expected true or false, without quotes"),
    ];
    for (text, said) in cases {
        assert_has(Scene::new().write("weir.toml", text).call(&["ready"]).exits(2).stderr, said);
    }
}
