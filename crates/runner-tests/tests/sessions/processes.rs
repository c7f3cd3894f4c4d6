use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::thread;
use std::time::{Duration, SystemTime};

use jiff::SignedDuration;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use weir_core::Outcome;
use weir_runner::harness::Program;
use weir_runner::{Agent, Control, Job, brief_path, transcript_path};

use crate::defaults::agent;
use crate::scene::{Scene, assert_says, eventually, is_alive};

const HANGS: &str = r#"echo half > half; echo $$ > "$OUT/pid"; exec sleep 50"#;

#[test]
fn a_timeout_ends_even_children_that_ignore_sigterm_and_keeps_the_work() {
    let scene = Scene::new();
    let script = r#"trap '' TERM; sleep 50 & echo $! > "$OUT/pid"; echo half > half; wait"#;
    let agent = Agent { timeout: SignedDuration::from_secs(2), ..agent(script) };
    let report = scene.runner.run(&agent, &scene.job("one"), &Control::new());
    assert_eq!(report.outcome, Outcome::Failed);
    assert!(!is_alive(&scene.trace("pid")));
    assert_eq!(scene.on_branch("half"), "half");
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_in_a_session_of_its_own_ends_with_the_agent() {
    let scene = Scene::new();
    let report = scene.run(
        r#"mkfifo "$OUT/up"; (setsid sh -c 'echo $$ > "$0/pid"; echo > "$0/up"; exec sleep 50' "$OUT" &)
           read -r _ < "$OUT/up"; echo x > x"#,
    );
    assert_eq!(report.outcome, Outcome::Done);
    assert!(!is_alive(&scene.trace("pid")));
}

#[test]
fn stopping_asks_politely_first_and_is_not_the_works_fault() {
    let (scene, control) = (Scene::new(), Control::new());
    let agent = agent(r#"trap 'echo bye > last-words; exit 0' TERM; echo > "$OUT/up"; sleep 50 & wait"#);
    let report = thread::scope(|scope| {
        let session = scope.spawn(|| scene.runner.run(&agent, &scene.job("one"), &control));
        scene.trace("up");
        control.stop();
        session.join().unwrap()
    });
    assert_eq!((report.outcome, report.branch.as_deref()), (Outcome::Unavailable, Some("weir/tasks/one")));
    assert_eq!(scene.on_branch("last-words"), "bye");

    let late = scene.runner.run(&self::agent(r#"touch "$OUT/ran""#), &scene.job("two"), &control);
    assert_eq!((late.outcome, scene.out.join("ran").exists()), (Outcome::Unavailable, false));
}

#[test]
fn extending_the_lease_keeps_a_session_alive() {
    let (scene, control) = (Scene::new(), Control::new());
    control.extend(Duration::from_secs(3));
    let agent = agent(r#"echo > "$OUT/up"; sleep 3.5; echo x > x"#);
    let report = thread::scope(|scope| {
        let session = scope.spawn(|| scene.runner.run(&agent, &scene.job("one"), &control));
        scene.trace("up");
        control.extend(Duration::from_secs(60));
        session.join().unwrap()
    });
    assert_eq!(report.outcome, Outcome::Done);
}

#[test]
fn the_agent_ends_with_its_lease_while_weir_is_suspended() {
    let scene = Scene::new();
    let weir = scene.weir(&["run", HANGS, "3000"]).spawn().unwrap();
    let agent = scene.trace("pid");
    kill_process(Pid::from_child(&weir), Signal::STOP).unwrap();
    eventually("the agent's end", || !is_alive(&agent));
    kill_process(Pid::from_child(&weir), Signal::CONT).unwrap();
    assert_eq!(weir.wait_with_output().unwrap().stdout, b"unavailable\n");
}

#[test]
fn killing_weir_ends_the_agent_and_the_next_session_has_its_last_write() {
    let scene = Scene::new();
    let slow_to_end =
        r#"trap 'sleep 0.5; echo half > half; exit' TERM; echo $$ > "$OUT/pid"; sleep 50 & wait"#;
    let mut weir = scene.weir(&["run", slow_to_end]).spawn().unwrap();
    let agent = scene.trace("pid");
    weir.kill().and_then(|()| weir.wait()).unwrap();
    assert_eq!(scene.run("cp half rest").outcome, Outcome::Done);
    assert!(!is_alive(&agent));
    assert_eq!(scene.on_branch("rest"), "half");
    scene.assert_tidy();
}

#[test]
fn a_sweep_leaves_a_live_session_alone_and_saves_a_dead_one() {
    let scene = Scene::new();
    let mut weir = scene.weir(&["run", HANGS]).spawn().unwrap();
    scene.trace("pid");
    scene.runner.sweep(&[], &Control::new());
    assert_eq!(scene.sh("cat .weir/worktrees/*/half"), "half");
    weir.kill().and_then(|()| weir.wait()).unwrap();
    scene.runner.sweep(&[], &Control::new());
    assert_eq!(scene.on_branch("half"), "half");
    scene.assert_tidy();
}

#[test]
fn ctrl_c_reaches_the_agent_only_as_weirs_sigterm() {
    let scene = Scene::new();
    let script = r#"trap 'echo int > "$OUT/got"; exit' INT; trap 'echo term > "$OUT/got"; exit' TERM
                    echo > "$OUT/up"; sleep 50 & wait"#;
    let mut weir = scene.weir(&["run", script]).process_group(0).spawn().unwrap();
    scene.trace("up");
    kill_process_group(Pid::from_child(&weir), Signal::INT).unwrap();
    weir.wait().unwrap();
    assert_eq!(scene.trace("got"), "term");
}

#[test]
fn an_agent_whose_guard_is_killed_is_ended_too() {
    let scene = Scene::new();
    let report =
        scene.run(r#"cat > /dev/null; echo $$ > "$OUT/pid"; kill -9 $PPID; sleep 50; echo x > survived"#);
    assert_eq!((report.outcome, report.change), (Outcome::Failed, None));
}

#[test]
fn only_listed_variables_reach_the_agent() {
    let scene = Scene::new();
    let secrets =
        ["ANTHROPIC_API_KEY", "WEIR_LEDGER", "PGPASSWORD", "SSH_AUTH_SOCK"].map(|name| (name, "secret"));
    let mut weir = scene.weir(&["run", r#"env > "$OUT/env"; pwd -P > "$OUT/pwd""#]);
    weir.envs(secrets).env("WANTED", "yes").env("LC_TIME", "C").output().unwrap();
    let env = scene.trace("env");
    assert!(!env.contains("secret"), "{env}");
    let places = [format!("PWD={}", scene.trace("pwd")), format!("WEIR_WORKSPACE={}", scene.root.display())];
    let fixed =
        ["WANTED=yes", "GIVEN=yes", "LC_TIME=C", "WEIR_SESSION=1", "WEIR_WORK=tasks:one", "WEIR_AGENT=bot"];
    for line in fixed.into_iter().chain(places.iter().map(String::as_str)) {
        assert!(env.lines().any(|set| set == line), "{line} is not in {env}");
    }
}

#[test]
fn a_flood_of_output_and_an_unread_brief_do_no_harm() {
    let scene = Scene::new();
    let job = Job { brief: "word ".repeat(200_000), ..scene.job("one") };
    let script = r#"echo first; head -c 200000000 /dev/zero; echo x > x; printf '\nweir: progress last'"#;
    let report = scene.run_job(&job, script);
    assert_eq!((report.outcome, report.note.as_deref()), (Outcome::Progress, Some("last")));

    let path = transcript_path(&scene.runner.state, job.session);
    let kept = fs::read(&path).unwrap();
    assert!(kept.len() <= 8 << 20 && kept.starts_with(b"first\n") && kept.ends_with(b"weir: progress last"));
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    assert_eq!(fs::read_to_string(brief_path(&scene.runner.state, job.session)).unwrap(), job.brief);
}

#[test]
fn the_transcript_can_be_followed_while_the_agent_runs() {
    let scene = Scene::new();
    let follows = r#"echo hello >&2; until grep -q hello "$WEIR_WORKSPACE/.weir/sessions/$WEIR_SESSION.log"
                     do sleep 0.01; done; cat > brief"#;
    assert_eq!(scene.run(follows).outcome, Outcome::Done);
    assert_eq!(scene.on_branch("brief"), "The brief.");
}

#[test]
fn a_sweep_deletes_the_oldest_transcripts_beyond_the_total() {
    let scene = Scene::new();
    scene.run("true");
    let paths = [11, 12, 13].map(|session| transcript_path(&scene.runner.state, session));
    for (age, path) in paths.iter().rev().enumerate() {
        let sparse = File::create(path).unwrap();
        sparse.set_len(400 << 20).unwrap();
        sparse.set_modified(SystemTime::now() - Duration::from_secs(60 * age as u64)).unwrap();
    }
    scene.runner.sweep(&[], &Control::new());
    assert_eq!(paths.map(|path| path.exists()), [false, true, true]);
}

#[test]
fn a_missing_program_is_named_and_leaves_nothing() {
    let scene = Scene::new();
    let (job, program) = (scene.job("one"), Program::Command(vec!["no-such-agent".into()]));
    let report = scene.runner.run(&Agent { program, ..agent("") }, &job, &Control::new());
    scene.runner.release(&job);
    assert_eq!((report.outcome, &report.branch), (Outcome::Unavailable, &None));
    assert_says(&report, "no-such-agent");
    assert_eq!(scene.sh("git branch --list 'weir/*'"), "");
    scene.assert_tidy();
}

#[test]
fn a_script_that_git_does_not_track_is_found_in_the_workspace() {
    let scene = Scene::new();
    scene.sh(r"printf '#!/bin/sh\necho x > x\n' > agent.sh; chmod +x agent.sh");
    let agent = Agent { program: Program::Command(vec!["./agent.sh".into()]), ..agent("") };
    assert_eq!(scene.runner.run(&agent, &scene.job("one"), &Control::new()).outcome, Outcome::Done);
    assert_eq!(scene.on_branch("x"), "x");
}
