//! Crashes, full disks, clocks and sleep: nothing is lost, nothing is done twice, and nothing is left behind.

use rustix::process::Signal;

use crate::kit::{Ran, Scene, WEIR, assert_has, eventually};
use crate::steps::{WRITES, clones, project, until};

/// What git changes something with.
const CHANGES: &str = "worktree.add|reset|commit-tree|update-ref|merge.--|push";

/// Each agent, check, closing and call of git that `$OUT/counted` matches is a step. Step `$OUT/fatal` kills
/// weir, and goes on by itself only if `$OUT/survives` is there: otherwise it is as in a power cut.
const STEP: &str = r#"
if [ -e "$OUT/fatal" ] && echo "$STEP" | grep -Eqf "$OUT/counted"; then
  echo "$STEP" >> "$OUT/steps"
  if [ "$(wc -l < "$OUT/steps")" -ge "$(cat "$OUT/fatal")" ] && mv "$OUT/fatal" "$OUT/killed"; then
    until [ -s "$OUT/pid" ]; do sleep 0.01; done
    kill -9 "$(cat "$OUT/pid")"
    [ -e "$OUT/survives" ] || exit 1
  fi
fi"#;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    Merged,
    Pushed,
    ClosedByCommand,
}

fn doomed(way: Way) -> Scene {
    let scene = project(&["one"], "", "");
    let step = |name: &str, then: &str| format!("STEP={name}{STEP}\n{then}");
    let check = scene.script("check", &step("CHECK", "test -e one.txt"));
    let mut run = format!("deliver = 'merge'\ncheck = {check}\n");
    let close = scene
        .script("close", &step("CLOSE", r#"echo >> "$OUT/closed"; sed -i.old s/todo/done/ tasks/one.md"#));
    let close = close.replace(']', r#","{id}"]"#);
    match way {
        Way::Merged => {}
        Way::Pushed => run += "remote = 'origin'",
        Way::ClosedByCommand => {
            run += &format!("[source.tasks]\nkind = 'markdown'\npath = 'tasks'\nclose = {close}")
        }
    }
    let agent = format!(r#"echo > "by-$WEIR_SESSION"; echo "by-$WEIR_SESSION" >> "$OUT/written"; {WRITES}"#);
    scene.configure(&format!("{agent}\n{}", step("AGENT", "")), &run).write(".gitignore", "*.old").commit();
    scene.executable("../bin/git", &step(r#""$*""#, r#"PATH="${PATH#*:}" exec git "$@""#));
    if way == Way::Pushed { clones(&scene)[0].clone() } else { scene }
}

/// Kills weir at each step in turn, starts it again, and looks at what became of the task.
fn kill_at_each_step(way: Way, counted: &str, survives: bool) {
    for fatal in 1.. {
        let scene = doomed(way);
        scene.write(scene.out.join("fatal"), fatal.to_string()).write(scene.out.join("counted"), counted);
        if survives {
            scene.release("survives");
        }
        let mut running =
            scene.clone().with_programs_first("../bin").at("0h").spawn(&["run", "--until-idle"]);
        scene.write(scene.out.join("pid"), running.0.id().to_string());
        if running.wait().is_some() {
            return assert!(
                fatal > 3,
                "there were only these steps:\n{}{}",
                scene.trace("steps"),
                scene.trace("weir.log")
            );
        }
        println!(
            "{way:?}: killed at step {fatal}, {}",
            scene.trace("steps").lines().last().unwrap().rsplit(" -c ").next().unwrap()
        );
        let was_delivered = scene.outcomes() == ["done"];
        scene.at("1h").drain();
        assert_done_once(&scene, way);
        assert!(!was_delivered || scene.trace("ran") == "one\n", "delivered work ran again");
    }
}

fn assert_done_once(scene: &Scene, way: Way) {
    let is_acceptance = |line: &&str| line.replace('\\', "").contains(r#""event":"accepted""#);
    let outcomes = scene.outcomes();
    assert!(outcomes == ["done"] || outcomes == ["lost", "done"], "{outcomes:?}");
    assert_eq!(
        scene.sh("git ls-files 'by-*'"),
        scene.trace("written").trim_end(),
        "every session's file lands"
    );
    assert_has(scene.read("tasks/one.md"), "state: done");
    assert_eq!(scene.text(&["export"]).lines().filter(is_acceptance).count(), 1);
    assert_eq!(scene.reason("one").as_deref(), Some("finished"));
    if way == Way::ClosedByCommand {
        assert_eq!(scene.trace("closed"), "\n");
    } else {
        assert_eq!(scene.sh("git status --short; git log --format=%s | grep ^Done"), "Done: one");
    }
    if way == Way::Pushed {
        assert_eq!(scene.sh("git -C ../remote.git rev-parse main"), scene.sh("git rev-parse main"));
        assert_eq!(scene.sh("git -C ../remote.git branch --list 'weir/*'"), "");
    }
    assert_eq!(scene.sh("git branch --list 'weir/*'; git fsck --no-dangling"), "");
    scene.assert_tidy();
}

#[test]
fn a_kill_before_any_change_to_git_loses_nothing_and_repeats_nothing() {
    kill_at_each_step(Way::Merged, &format!("{CHANGES}|AGENT|CHECK"), false);
}

#[test]
fn a_kill_during_any_push_or_merge_loses_nothing_and_repeats_nothing() {
    kill_at_each_step(Way::Pushed, "push|merge.--|update-ref.*remotes", true);
}

#[test]
fn a_kill_around_a_closing_command_closes_the_task_once() {
    kill_at_each_step(Way::ClosedByCommand, "merge.--|update-ref.-d|CLOSE|CHECK", false);
}

/// These take minutes. Run them after a change to how sessions or merges call git.
mod exhaustive {
    use super::{CHANGES, Way, kill_at_each_step};

    fn kill_everywhere(way: Way) {
        kill_at_each_step(way, ".", true);
        kill_at_each_step(way, &format!("{CHANGES}|fetch|AGENT|CHECK|CLOSE"), false);
    }

    #[test]
    #[ignore = "takes minutes"]
    fn merged_work_survives_a_kill_at_every_call_of_git() {
        kill_everywhere(Way::Merged);
    }

    #[test]
    #[ignore = "takes minutes"]
    fn pushed_work_survives_a_kill_at_every_call_of_git() {
        kill_everywhere(Way::Pushed);
    }

    #[test]
    #[ignore = "takes minutes"]
    fn work_that_a_command_closes_survives_a_kill_at_every_call_of_git() {
        kill_everywhere(Way::ClosedByCommand);
    }
}

#[test]
fn a_lock_that_a_power_cut_left_on_the_branch_is_cleared() {
    let scene = project(&["one"], WRITES, "");
    let cut = r#"case "$*" in *"worktree add"*) mkdir -p .git/refs/heads/weir/tasks
                   : > .git/refs/heads/weir/tasks/one.lock; kill -9 $PPID; exit;; esac; PATH="${PATH#*:}" exec git "$@""#;
    scene.executable("../bin/git", cut);
    assert_eq!(scene.clone().with_programs_first("../bin").at("0h").call(&["run"]).code, None);
    scene.at("1h").drain();
    assert_eq!(scene.outcomes(), ["lost", "done"]);
}

#[test]
fn a_laptop_that_sleeps_past_its_lease_stops_its_agent_and_then_goes_on_from_its_files() {
    let script = r#"[ -e half ] || { echo > half; echo $$ > "$OUT/pid"; mv "$OUT/pid" "$OUT/agent"; sleep 600; }
                    echo > whole"#;
    let scene = project(&["one"], script, "deliver = 'merge'\nlease = '3s'");
    let running = scene.spawn(&["run"]);
    scene.await_file("agent");
    scene.freeze(&running);
    eventually("the agent is gone", || {
        scene.sh("kill -0 $(cat $OUT/agent) 2>&1 || echo gone").ends_with("gone")
    });
    eventually("the lease has run out", || scene.ready() == ["one"]);
    running.signal(Signal::CONT);
    eventually("the task is merged", || {
        scene.root.join("whole").exists() && scene.root.join("half").exists()
    });
    assert_eq!(scene.outcomes()[0], "lost");
}

/// Shifts the wall clock of the programs that load it by the seconds in the file `$SHIFT`.
#[cfg(target_os = "linux")]
const SHIFTED_CLOCK: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    FILE *file = clock == CLOCK_REALTIME ? fopen(getenv("SHIFT"), "re") : NULL;
    long shift;
    if (file && fscanf(file, "%ld", &shift) == 1) time->tv_sec += shift;
    if (file) fclose(file);
    return result;
}"#;

#[test]
#[cfg(target_os = "linux")]
fn a_clock_that_jumps_during_a_session_loses_nothing_and_merges_once() {
    const DAY: i32 = 24 * 3600;
    for (shift, outcomes) in [(3600, &["done"][..]), (-3600, &["done"]), (30 * DAY, &["lost", "done"])] {
        let wait = format!(r#"[ $WEIR_SESSION != 1 ] || {{ touch "$OUT/began"; {}; }}"#, until("go"));
        let scene = project(&["one"], &format!("echo > by-$WEIR_SESSION; {wait}"), "deliver = 'merge'");
        scene.write("../clock.c", SHIFTED_CLOCK).sh("cc -shared -fPIC -o ../clock.so ../clock.c");
        let (library, file) = (scene.root.join("../clock.so"), scene.out.join("shift"));
        let shifted = scene.clone().with_env("LD_PRELOAD", library).with_env("SHIFT", &file);
        let mut running = shifted.spawn(&["run", "--until-idle"]);
        scene.await_file("began");
        scene.write(&file, shift.to_string());
        if shift.abs() < DAY {
            // The jump is seen by a loop that has a reason to look.
            scene.task("later", "state: done").release("go");
        }
        assert_eq!(running.wait(), Some(0));
        assert_eq!(shifted.outcomes(), outcomes, "{shift}: {}", scene.trace("weir.log"));
        assert_eq!(scene.sh("git ls-files by-1; git log --format=%s | grep ^Done"), "by-1\nDone: one");
        let sessions = shifted.sessions();
        assert_eq!(
            sessions[0]["ended_at"] == sessions[0]["started_at"],
            shift < 0,
            "no session ends before it began"
        );
    }
}

/// Runs `script` with the workspace on a small disk of its own, where `weir` is the binary.
fn on_small_disk(scene: &Scene, script: &str) -> String {
    let mount = r#"mkdir ../disk; mount -t tmpfs -o size=4m disk ../disk; cp -a . ../disk/repo; cd ../disk/repo
                   weir() { "$0" "$@"; }"#;
    let mut command = scene.program("unshare");
    command.args(["--user", "--map-root-user", "--mount", "sh", "-ec", &format!("{mount}\n{script}"), WEIR]);
    Ran::of(command.env("OUT", &scene.out).output().unwrap()).exits(0).stdout
}

const FILL: &str = r#"cat /dev/zero > "$WEIR_WORKSPACE/../filler" || true"#;
const RECOVER: &str = r#"weir --now 2099-01-01T00:00:00Z run --until-idle >&2
                         git ls-files 'by-*'; git log --format=%s | grep ^Done; git status --short; ls .weir/worktrees"#;

#[test]
#[ignore = "needs Linux user namespaces; scripts/test runs it"]
fn a_disk_that_fills_loses_no_work() {
    let fills = format!(r#"[ -e "$OUT/full" ] || {{ touch "$OUT/full"; {FILL}; }}"#);
    let writes = "echo $WEIR_SESSION > by-$WEIR_SESSION";
    // While the agent runs, and once its work is committed.
    for (agent, check) in [(format!("{writes}; {fills}"), "true"), (writes.to_owned(), &fills)] {
        let scene = project(&["one"], "", "");
        scene
            .configure(&agent, &format!("deliver = 'merge'\ncheck = {}", scene.script("check", check)))
            .commit();
        let script = format!("weir run --until-idle > $OUT/log 2>&1 || true; rm ../filler\n{RECOVER}");
        let state = on_small_disk(&scene, &script);
        assert!(
            state.starts_with("by-1\n") && state.ends_with("\nDone: one\n"),
            "{state}{}",
            scene.trace("log")
        );
    }
}

#[test]
#[ignore = "needs Linux user namespaces; scripts/test runs it"]
fn a_disk_that_is_full_or_read_only_starts_no_agent_and_says_why() {
    let read_only = |folder: &str| {
        (format!("mount -o bind,ro {folder} {folder}; cd $PWD"), format!("cd /; umount $R/{folder}; cd $R"))
    };
    let full = (format!("WEIR_WORKSPACE=.; {FILL}"), "rm ../filler".to_owned());
    for ((fault, mend), cause) in
        [(full, "full|space"), (read_only("."), "read-?only"), (read_only(".git"), "unable to create")]
    {
        let scene = project(&["one"], "echo > by-agent", "deliver = 'merge'");
        let script = format!(
            r#"R=$PWD; {fault}; weir ready >&2; weir run --until-idle > $OUT/log 2>&1 || true
               grep -Eiq '{cause}' $OUT/log && test ! -e $OUT/ran || {{ cat $OUT/log; exit 1; }}
               {mend}; {RECOVER}"#
        );
        assert_eq!(on_small_disk(&scene, &script), "by-agent\nDone: one\n");
    }
}

#[test]
fn old_transcripts_and_merged_branches_are_cleared_away_and_unmerged_ones_are_kept() {
    let scene = project(&[], WRITES, "");
    scene.sh("git branch weir/tasks/merged; git branch weir/mine; git switch -qc weir/tasks/parked
              git commit -qm Work --allow-empty; git switch -q main
              mkdir -p .weir/sessions; cd .weir/sessions; touch -t 202001010000 old.log; seq 10000 | xargs touch");
    scene.drain();
    assert_eq!(scene.sh("git branch --format='%(refname:short)'"), "main\nweir/mine\nweir/tasks/parked");
    assert_eq!(scene.sh("ls .weir/sessions | grep -c .; ls .weir/sessions | grep old || true"), "10000");
}
