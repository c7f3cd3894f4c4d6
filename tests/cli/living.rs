//! Steering a fleet that is left running.

use rustix::process::Signal;

use super::kit::{Scene, assert_has, at, eventually, list};

#[test]
fn a_pause_holds_one_agent_or_the_fleet_until_it_is_resumed() {
    let scene = Scene::new();
    scene.config("[agent.bob]\n[agent.cy]").task("one", "");
    scene.text(&["pause", "bob"]);
    assert_eq!(scene.idles("bob")["cause"], "paused");
    assert_eq!(scene.json(&["next"])["agent"], "cy");
    scene.text(&["pause"]);
    assert_eq!(scene.idles("cy")["cause"], "paused");
    scene.text(&["resume"]);
    assert_eq!(scene.json(&["claim", "--agent", "cy"])["work"]["id"], "one");
}

#[test]
fn a_running_loop_wakes_when_it_is_resumed() {
    let scene = Scene::new();
    scene.config(&scene.agent("bot", "echo $ID >>$OUT/ran")).task("one", "").text(&["pause"]);
    let _run = scene.spawn(&["run"]);
    scene.await_log("paused");
    scene.text(&["resume"]);
    eventually("the task runs", || scene.trace("ran") == "one\n");
}

#[test]
fn an_agent_starts_work_only_in_its_local_hours() {
    let scene = Scene::new().with_env("TZ", "JST-9");
    scene.config("[agent.bob]\nhours = '22:00-07:00'").task("one", "");
    let idle = scene.at("0s").idles("bob");
    assert_eq!((&idle["cause"], &idle["retry_at"]), (&"off-hours".into(), &at("1h").into()));
    assert_eq!(scene.at("9h").json(&["next"])["action"], "work");
    assert_eq!(scene.at("10h").json(&["next"])["action"], "idle");
}

#[test]
fn a_changed_config_is_taken_up_and_a_broken_one_is_refused() {
    let scene = Scene::new();
    let agent = |word: &str| {
        format!("[agent.bot]\ncommand = {}\n", scene.script(word, &format!("echo {word} >>$OUT/ran")))
    };
    scene.config(&agent("old")).task("zero", "state: done");
    let _run = scene.spawn(&["run"]);
    scene.await_log("no open work");

    scene.config("[agent.bot]\ncomand = 1");
    scene.await_log("weir.toml:2");
    scene.task("one", "");
    eventually("the old agent runs", || scene.trace("ran") == "old\n");
    scene.config(&agent("new")).task("two", "");
    eventually("the new agent runs", || scene.trace("ran") == "old\nnew\n");
}

#[test]
fn a_stopped_session_ends_its_agent_and_keeps_its_changes() {
    let scene = Scene::new();
    scene
        .config(&scene.agent("bot", "echo half >work; echo >$OUT/began; sleep 600"))
        .task("one", "")
        .commit();
    let mut run = scene.spawn(&["run", "--until-idle"]);
    eventually("the agent begins", || !scene.trace("began").is_empty());
    scene.text(&["stop", "1"]);
    assert_eq!(run.wait(), Some(0));
    assert_eq!(scene.git(&["show", "weir/tasks/one:work"]), "half\n");
    assert_eq!(scene.reason("one").unwrap(), "parked");
}

#[test]
fn a_first_signal_lets_the_session_end_and_starts_no_other() {
    let scene = Scene::new();
    scene.config(&scene.agent("bot", "echo >$OUT/began; until [ -e $OUT/go ]; do sleep 0.05; done"));
    let mut run = scene.task("one", "").task("two", "").spawn(&["run"]);
    eventually("the agent begins", || !scene.trace("began").is_empty());
    run.signal(Signal::TERM);
    scene.await_log("again");
    scene.write(scene.out.join("go"), "");
    assert_eq!(run.wait(), Some(0));
    assert_eq!(super::kit::column(&scene.sessions().into(), "outcome"), ["done"]);
}

#[test]
fn following_the_log_prints_a_transcript_as_it_grows_and_ends_with_it() {
    let scene = Scene::new();
    scene.config(
        &scene.agent("bot", "echo early words; until [ -e $OUT/go ]; do sleep 0.05; done; echo late words"),
    );
    let _run = scene.task("one", "").spawn(&["run", "--until-idle"]);
    eventually("the session starts", || !list(&scene.json(&["status"])["running"]).is_empty());
    let mut follower = scene.spawn(&["log", "1", "--follow"]);
    scene.await_log("early words");
    scene.write(scene.out.join("go"), "");
    assert_eq!(follower.wait(), Some(0));
    assert_has(scene.trace("weir.log"), "late words");
}

#[test]
fn following_a_session_ends_when_its_lease_has_run_out() {
    let scene = Scene::new();
    scene.task("one", "").at("0s").json(&["claim", "--agent", "bob"]);
    assert_eq!(scene.at("1h").spawn(&["log", "1", "--follow"]).wait(), Some(0));
    assert_has(scene.trace("weir.log"), "lost");
    scene.at("1h").call(&["--json", "log", "1", "--follow"]).exits(2);
}

#[test]
fn a_unit_runs_this_workspace_whatever_its_name_and_holds_no_secret() {
    let scene = Scene::new().beside("50% \"a\" & <b>").with_env("GITHUB_TOKEN", "secret");
    scene.config("[agent.bot]\ncommand = ['true']");
    let (systemd, launchd) = (scene.text(&["service", "systemd"]), scene.text(&["service", "launchd"]));
    assert_has(&systemd, r#"50%% \"a\" & <b>/weir.toml" "run""#);
    assert_has(&launchd, "50% &quot;a&quot; &amp; &lt;b&gt;");
    assert!(!systemd.contains("secret") && !launchd.contains("secret"));
}

#[test]
fn completions_man_pages_and_the_schema_need_no_workspace() {
    let scene = Scene::new();
    scene.config("not toml").write("weir.bash", scene.text(&["completions", "bash"]));
    let complete = ". ./weir.bash; COMP_WORDS=(weir doc) COMP_CWORD=1; _weir weir doc weir; echo $COMPREPLY";
    assert_eq!(scene.program("bash").args(["-c", complete]).output().unwrap().stdout, b"doctor\n");
    assert_has(scene.text(&["man"]), ".TH weir 1");
    scene.text(&["man", "man1"]);
    assert_has(scene.read("man1/weir-review-accept.1"), "Merge delivered work");
    assert!(scene.json(&["schema"])["definitions"]["Agent"]["properties"]["hours"].is_object());
}

#[test]
fn nobody_but_the_loop_can_finish_a_session_of_the_loop() {
    let scene = Scene::new();
    scene.config(&scene.agent("bot", "echo >$OUT/began; sleep 600")).task("one", "").commit();
    let _run = scene.spawn(&["run"]);
    eventually("the agent begins", || !scene.trace("began").is_empty());
    assert_has(scene.call(&["finish", "1", "--outcome", "done"]).exits(2).stderr, "weir stop 1");
    assert_eq!(scene.reason("one").unwrap(), "leased");
}

#[test]
fn days_end_at_midnight_in_a_named_zone() {
    let scene = Scene::new().with_env("TZ", "Europe/Berlin").at("0s");
    scene.config("[lane.docs]\nprompt = 'Write.'\nmax_per_day = 1").session("bob", "docs", &["done"]);
    assert_eq!(scene.idles("bob")["retry_at"], at("10h"));
}
