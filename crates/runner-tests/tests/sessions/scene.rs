//! A scratch repository with a runner.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use weir_runner::{Control, Isolation, Job, Repo, Report, Runner};

use crate::defaults::{self, agent};

const STAND_IN: &str = env!("CARGO_BIN_EXE_weir-runner-stand-in");

pub struct Scene {
    pub root: PathBuf,
    pub out: PathBuf,
    pub runner: Runner,
    sessions: AtomicU64,
    _top: TempDir,
}

impl Scene {
    /// A repository on `main` with the tasks `one` and `two`, `weir.toml`, and `notes` with the lines 1 to 20.
    pub fn new() -> Self {
        Self::after(
            "git init -qb main; git config user.name Test; git config user.email test@example.com
             git config commit.gpgSign false; git config core.hooksPath .git/hooks
             mkdir tasks; echo todo > tasks/one.md; echo todo > tasks/two.md; echo '[run]' > weir.toml
             seq 20 > notes; echo '*.ignored' > .gitignore; git add -A; git commit -qm Start",
        )
    }

    pub fn after(script: &str) -> Self {
        let top = tempfile::tempdir().unwrap();
        let [root, out] = ["repo", "out"].map(|name| top.path().canonicalize().unwrap().join(name));
        fs::create_dir(&root).and_then(|()| fs::create_dir(&out)).unwrap();
        shell(&root, &out, script);
        let runner = defaults::runner(&root, Path::new(STAND_IN));
        Self { root, out, runner, sessions: AtomicU64::new(1), _top: top }
    }

    pub fn move_workspace(&mut self, folder: &str) {
        self.runner = defaults::runner(&self.root.join(folder), Path::new(STAND_IN));
    }

    /// Runs `script` as the user, and returns what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        shell(&self.root, &self.out, script)
    }

    pub fn repo(&self) -> Repo {
        Repo::find(&self.root).unwrap()
    }

    pub fn isolation(&self, base: &str) -> Isolation {
        Isolation { repo: self.repo(), base: base.into(), remote: None }
    }

    pub fn job(&self, id: &str) -> Job {
        defaults::job(self.sessions.fetch_add(1, Ordering::Relaxed) + 1, id)
    }

    /// A whole session of the task `one`.
    pub fn run(&self, script: &str) -> Report {
        self.run_job(&self.job("one"), script)
    }

    pub fn run_job(&self, job: &Job, script: &str) -> Report {
        let report = self.runner.run(&agent(script), job, &Control::new());
        self.runner.release(job);
        report
    }

    /// A weir in a process of its own, with a bare environment.
    pub fn weir(&self, args: &[&str]) -> Command {
        let mut command = Command::new(STAND_IN);
        command.args(args).current_dir(&self.root).stdout(Stdio::piped());
        isolate(&mut command, &self.out);
        command
    }

    /// A file of the branch of the task `one`.
    #[track_caller]
    pub fn on_branch(&self, file: &str) -> String {
        self.sh(&format!("git show weir/tasks/one:{file}"))
    }

    /// Waits for a script to write a line to `$OUT/name`, and returns it.
    pub fn trace(&self, name: &str) -> String {
        let read = || fs::read_to_string(self.out.join(name)).unwrap_or_default();
        eventually(name, || read().ends_with('\n'));
        read().trim_end().to_owned()
    }

    #[track_caller]
    pub fn assert_tidy(&self) {
        assert_eq!(
            self.sh("git worktree list | sed 1d; ls -A .weir/worktrees; find .git -name '*.lock'"),
            ""
        );
    }
}

#[track_caller]
fn shell(dir: &Path, out: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    isolate(&mut command, out);
    let done = command.args(["-ec", script]).current_dir(dir).env("OUT", out).output().unwrap();
    let printed = String::from_utf8_lossy(&done.stdout).trim_end().to_owned();
    assert!(done.status.success(), "{script}\n{printed}\n{}", String::from_utf8_lossy(&done.stderr));
    printed
}

fn isolate(command: &mut Command, home: &Path) {
    let path = std::env::var_os("PATH").unwrap();
    command.env_clear().env("PATH", path).env("HOME", home).env("GIT_CONFIG_NOSYSTEM", "1");
}

#[track_caller]
pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(30), "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_alive(pid: &str) -> bool {
    rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap()).is_ok()
}

#[track_caller]
pub fn assert_says(report: &Report, words: &str) {
    assert!(report.note.as_deref().is_some_and(|note| note.contains(words)), "{report:?}");
}
