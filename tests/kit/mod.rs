//! A scratch workspace, and ways to call the `weir` binary in it. Each test binary includes this file.
#![allow(dead_code, reason = "each test binary uses a part of the kit")]

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const WEIR: &str = env!("CARGO_BIN_EXE_weir");
pub const NOON: &str = "2026-05-23T12:00:00Z";

/// A time relative to [`NOON`], such as `at("-2h")`.
pub fn at(offset: &str) -> String {
    (NOON.parse::<Timestamp>().unwrap() + offset.parse::<SignedDuration>().unwrap()).to_string()
}

/// A workspace with a home of its own and an environment that holds nothing else of this machine's.
#[derive(Clone)]
pub struct Scene {
    pub root: PathBuf,
    /// A folder outside the workspace, for scripts and their traces.
    pub out: PathBuf,
    pub env: BTreeMap<String, OsString>,
    now: Option<String>,
    _folder: Arc<TempDir>,
}

impl Scene {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("weir-test-").tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let (root, out, home) = (top.join("repo"), top.join("out"), top.join("home"));
        [&root, &out, &home].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        fs::write(home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n").unwrap();
        let path = std::env::var_os("PATH").unwrap();
        let env = [("PATH", path), ("HOME", home.into()), ("TZ", "UTC".into()), ("LANG", "C.UTF-8".into())];
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        Self { root, out, env, now: None, _folder: Arc::new(folder) }
    }

    /// The same workspace, with `--now` at this offset from [`NOON`].
    pub fn at(&self, offset: &str) -> Self {
        Self { now: Some(at(offset)), ..self.clone() }
    }

    /// An empty folder beside this workspace, with the same home, environment and `out`.
    pub fn beside(&self, name: &str) -> Self {
        let root = self.out.with_file_name(name);
        fs::create_dir_all(&root).unwrap();
        Self { root, ..self.clone() }
    }

    pub fn with_env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let file = self.root.join(path);
        fs::read_to_string(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
    }

    pub fn config(&self, text: &str) -> &Self {
        self.write("weir.toml", text)
    }

    /// A Markdown task in `tasks/`. `fields` is more front matter, a line each; the state is `todo` unless given.
    pub fn task(&self, id: &str, fields: &str) -> &Self {
        let state = if fields.contains("state:") { "" } else { "state: todo\n" };
        let fields: String = fields.lines().map(|line| format!("{}\n", line.trim())).collect();
        self.write(format!("tasks/{id}.md"), format!("---\n{state}{fields}---\n# {id}\n\nDo it.\n"))
    }

    /// A shell script in `out`, as an argv in TOML. `$OUT` and the work's `$ID` are set in it.
    pub fn script(&self, name: &str, body: &str) -> String {
        let file = self.out.join(format!("{name}.sh"));
        fs::write(&file, format!("OUT='{}'\nID=\"${{WEIR_WORK#*:}}\"\n{body}\n", self.out.display()))
            .unwrap();
        serde_json::json!(["sh", file]).to_string()
    }

    /// The config of an agent that runs this script.
    pub fn agent(&self, name: &str, body: &str) -> String {
        format!("[agent.{name}]\ncommand = {}\n", self.script(name, body))
    }

    /// What scripts have written to `$OUT/name`, if anything.
    pub fn trace(&self, name: &str) -> String {
        fs::read_to_string(self.out.join(name)).unwrap_or_default()
    }

    /// Lets go a script that waits for `$OUT/name`.
    pub fn release(&self, name: &str) {
        fs::write(self.out.join(name), "").unwrap();
    }

    /// Waits until a weir in the background has said this.
    pub fn await_log(&self, text: &str) {
        eventually(&format!("weir says {text:?}"), || self.trace("weir.log").contains(text));
    }

    /// Any program, in this workspace and environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Ran::of(self.program("git").args(args).output().unwrap()).exits(0).stdout
    }

    /// Commits everything, in a new repository on `main` if there is none.
    pub fn commit(&self) -> &Self {
        if !self.root.join(".git").exists() {
            self.git(&["init", "-qb", "main"]);
        }
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "Set up", "--allow-empty"]);
        self
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(WEIR);
        command.args(self.now.iter().flat_map(|now| ["--now", now])).args(args);
        command
    }

    pub fn call(&self, args: &[&str]) -> Ran {
        Ran::of(self.command(args).output().unwrap())
    }

    /// What a command that succeeds prints for people.
    #[track_caller]
    pub fn text(&self, args: &[&str]) -> String {
        self.call(args).exits(0).stdout
    }

    /// What a command that succeeds prints with `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.call(&[&["--json"], args].concat()).exits(0).json()
    }

    /// Starts weir in the background, with its output added to the trace `weir.log`.
    pub fn spawn(&self, args: &[&str]) -> Running {
        let log = || fs::File::options().create(true).append(true).open(self.out.join("weir.log")).unwrap();
        Running(self.command(args).stdout(log()).stderr(log()).spawn().unwrap())
    }

    /// Runs the loop until it is idle, and gives all sessions.
    #[track_caller]
    pub fn drain(&self) -> Vec<Value> {
        self.text(&["run", "--until-idle"]);
        self.sessions()
    }

    #[track_caller]
    pub fn sessions(&self) -> Vec<Value> {
        list(&self.json(&["log"])["sessions"]).to_vec()
    }

    #[track_caller]
    pub fn ready(&self) -> Vec<String> {
        column(&self.json(&["ready"])["ready"], "id")
    }

    /// Why some work is refused, if it is.
    #[track_caller]
    pub fn reason(&self, work: &str) -> Option<String> {
        self.json(&["why", work])["reason"].as_str().map(str::to_owned)
    }

    /// Claims this work and finishes it; `ending` is the outcome and any further options.
    #[track_caller]
    pub fn session(&self, agent: &str, work: &str, ending: &[&str]) -> Value {
        let session = self.json(&["claim", "--agent", agent, work])["session"].to_string();
        self.json(&[&["finish", &session, "--outcome"], ending].concat())
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// A process that is killed when the test ends.
pub struct Running(pub Child);

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    /// Waits for it to end, and gives its exit code.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        eventually("the process ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The deadline is generous, since only a failing test waits it out.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(40));
    }
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

/// One field of each entry, as text.
#[track_caller]
pub fn column(entries: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    list(entries).iter().map(|entry| text(&entry[field])).collect()
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no {part:?} in:\n{}", text.as_ref());
}
