//! What these tests do again and again.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::Signal;
use serde_json::Value;

use crate::kit::{Ran, Running, Scene, column, eventually};

/// An agent that adds a file named after its work.
pub const WRITES: &str = r#"echo "$ID" > "$ID.txt""#;

/// A repository with these tasks, the agent `bot` that runs `script`, and `run` under `[run]`.
pub fn project(tasks: &[&str], script: &str, run: &str) -> Scene {
    let scene = Scene::new();
    for task in tasks {
        let (id, fields) = task.split_once(' ').unwrap_or((task, ""));
        scene.task(id, fields);
    }
    scene.write("notes", "one\ntwo\nthree\n").configure(script, run).commit();
    scene
}

impl Scene {
    pub fn configure(&self, script: &str, run: &str) -> &Self {
        let script = format!("cat > \"$OUT/brief\"; echo \"$ID\" >> \"$OUT/ran\"\n{script}");
        self.config(&format!("{}[run]\n{run}\n", self.agent("bot", &script)))
    }

    /// Runs `script` as the user, and gives what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let ran = self.program("sh").args(["-ec", script]).env("OUT", &self.out).output().unwrap();
        Ran::of(ran).exits(0).stdout.trim_end().to_owned()
    }

    pub fn executable(&self, path: impl AsRef<Path>, script: &str) {
        self.write(&path, format!("#!/bin/sh\nOUT='{}'\n{script}\n", self.out.display()));
        fs::set_permissions(self.root.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// The same, with `folder` at the front of `PATH`.
    pub fn with_programs_first(self, folder: &str) -> Self {
        let path = format!("{}:{}", self.root.join(folder).display(), self.env["PATH"].display());
        self.with_env("PATH", path)
    }

    #[track_caller]
    pub fn outcomes(&self) -> Vec<String> {
        column(&self.json(&["log"])["sessions"], "outcome")
    }

    #[track_caller]
    pub fn queue(&self) -> Value {
        self.json(&["review"])["review"].clone()
    }

    /// Runs at most one session, and gives all that weir said.
    #[track_caller]
    pub fn run_one(&self) -> String {
        let ran = self.call(&["run", "--until-idle", "--max-sessions", "1"]).exits(0);
        ran.stdout + &ran.stderr
    }

    /// Waits for a script to make `$OUT/name`.
    #[track_caller]
    pub fn await_file(&self, name: &str) {
        eventually(name, || self.out.join(name).exists());
    }

    /// Suspends a weir, as a closed lid does, at a moment when it does not hold the ledger's lock.
    pub fn freeze(&self, running: &Running) {
        loop {
            running.signal(Signal::STOP);
            let mut writer = self.spawn(&["resume"]);
            for _ in 0..100 {
                if writer.0.try_wait().unwrap().is_some_and(|status| status.success()) {
                    return;
                }
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            running.signal(Signal::CONT);
            writer.wait();
        }
    }

    /// No worktree of weir's, and no lock of git's, is left.
    #[track_caller]
    pub fn assert_tidy(&self) {
        let left =
            "git worktree list | grep -F /.weir || true; ls -A .weir/worktrees; find .git -name '*.lock'";
        assert_eq!(self.sh(left), "");
    }
}

/// Shell that waits for `$OUT/name`, or for the end of the test.
pub fn until(name: &str) -> String {
    format!(r#"while [ -d "$OUT" ] && [ ! -e "$OUT/{name}" ]; do sleep 0.05; done"#)
}

/// Two clones of `origin`'s repository, by way of the bare one `../remote.git`, that share one ledger.
pub fn clones(origin: &Scene) -> [Scene; 2] {
    origin
        .sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git fetch -q origin");
    origin.sh("git clone -q ../remote.git ../a; git clone -q --single-branch ../remote.git ../b");
    ["a", "b"].map(|name| origin.beside(name).with_env("WEIR_LEDGER", origin.out.join("ledger.db")))
}
