//! Calling git so that no hook, prompt, terminal signal or inherited variable gets in the way.

mod history;
mod merged;
mod names;
mod repo;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

pub use merged::Delivered;
pub use names::{branch_name, inert};
pub(crate) use names::{commit_message, folder_name, full_ref, kept_name};
pub use repo::{Head, Repo};

use crate::Error;
use crate::environment::Environment;

/// Only a filter that hangs, such as Git LFS without its server, makes a local command take this long.
const TIMEOUT: Duration = Duration::from_mins(30);

/// Nobody is there to answer git, ssh or a credential manager. An empty `GIT_ASKPASS` also turns off the
/// programs that git would fall back on.
const VARIABLES: &[(&str, &str)] = &[
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GCM_INTERACTIVE", "never"),
    ("LANGUAGE", "en"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_LITERAL_PATHSPECS", "1"),
];

/// Hooks are for a person's commits, and a daemon or a collection would outlive the call.
const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.safecrlf=false",
    "diff.autoRefreshIndex=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "rerere.enabled=false",
    "log.showSignature=false",
    "credential.interactive=false",
    "core.ignoreStat=false",
    "i18n.commitEncoding=UTF-8",
    // By default git leaves these to the system, and a power cut could undo a commit that the ledger has on record.
    "core.fsync=objects,reference",
    "core.fsyncMethod=batch",
    // Another session, or the user's own git, may have a ref locked for a moment.
    "core.filesRefLockTimeout=5000",
    "core.packedRefsTimeout=5000",
];

/// `.gitmodules` and the user's config can hide a submodule's changes, even from plumbing.
const SUBMODULES: &str = "--ignore-submodules=none";

/// The prefixes of git's own variables that say nothing about which repository is meant.
const INHERITED: &[&str] = &[
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_KEY_",
    "GIT_CONFIG_VALUE_",
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_EXEC_PATH",
    "GIT_LFS_",
    "GIT_SSH",
    "GIT_SSL_",
    "GIT_HTTP_",
    "GIT_PROXY_",
    "GIT_ALLOW_PROTOCOL",
];

/// One checkout to run git in.
#[derive(Debug, Clone)]
pub(crate) struct Git {
    dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
    settings: Vec<OsString>,
    lock: Option<Arc<File>>,
}

impl Git {
    pub(crate) fn at(dir: &Path) -> Self {
        let settings = SETTINGS.iter().map(OsString::from).collect();
        Self { dir: dir.to_owned(), env: Vec::new(), settings, lock: None }
    }

    pub(crate) fn with_env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    pub(crate) fn with_setting(mut self, setting: impl Into<OsString>) -> Self {
        self.settings.push(setting.into());
        self
    }

    fn without_setting(mut self, setting: &str) -> Self {
        self.settings.retain(|other| other != setting);
        self
    }

    /// git outlives a killed weir. With the empty lock file as its input, it keeps the lock until it is done.
    pub(crate) fn holding(mut self, lock: Arc<File>) -> Self {
        self.lock = Some(lock);
        self
    }

    /// The arguments that come before the command's name.
    pub(crate) fn settings(&self) -> impl Iterator<Item = &OsStr> {
        self.settings.iter().flat_map(|setting| [OsStr::new("-c"), setting])
    }

    pub(crate) fn environment(&self) -> Environment {
        let foreign =
            |name: &str| name.starts_with("GIT_") && !INHERITED.iter().any(|kept| name.starts_with(kept));
        let inherited = std::env::vars_os().filter(|(name, _)| !name.to_str().is_some_and(foreign));
        let fixed = VARIABLES.iter().map(|&(name, value)| (name.into(), value.into()));
        inherited
            .chain(fixed)
            .chain(self.env.iter().map(|(name, value)| (name.into(), value.clone())))
            .collect()
    }

    pub(crate) fn call<const N: usize>(&self, args: [&str; N]) -> Call<'_> {
        // With a bare name and a new environment, std would fork, which costs more the larger weir has grown.
        let mut command = Command::new(crate::on_path("git").unwrap_or_else(|| "git".into()));
        command
            .env_clear()
            .arg("-C")
            .arg(&self.dir)
            .args(self.settings())
            .args(args)
            .envs(self.environment())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        Call { git: self, name: args.first().copied().unwrap_or_default().to_owned(), command, input: None }
    }
}

/// One git command, ready to run.
pub(crate) struct Call<'a> {
    git: &'a Git,
    name: String,
    command: Command,
    input: Option<Vec<u8>>,
}

impl Call<'_> {
    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub(crate) fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    /// Its standard output.
    pub(crate) fn run(mut self) -> Result<Vec<u8>, Error> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    pub(crate) fn text(self) -> Result<String, Error> {
        Ok(text(&self.run()?))
    }

    /// For output under `-z`.
    pub(crate) fn paths(self) -> Result<Vec<PathBuf>, Error> {
        Ok(fields(&self.run()?).map(path).collect())
    }

    /// For the commands whose exit code 1 means "no" or "none".
    pub(crate) fn answer(mut self) -> Result<Option<String>, Error> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(text(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    /// At most `limit` bytes of output, and a line that says so if there was more.
    pub(crate) fn text_up_to(mut self, limit: usize) -> Result<String, Error> {
        let (mut child, mut start) = (self.spawn()?, Vec::new());
        let _watch = watch(&child);
        let stdout = child.stdout.take().expect("stdout was piped");
        stdout.take(limit as u64).read_to_end(&mut start).map_err(cannot_start)?;
        let output = child.wait_with_output().map_err(cannot_start)?;
        let shown = String::from_utf8_lossy(&start);
        match (start.len() == limit, output.status.success()) {
            (true, _) => Ok(format!("{shown}\n[cut after {} KiB]\n", limit >> 10)),
            (false, true) => Ok(shown.into_owned()),
            (false, false) => Err(self.failure(&output)),
        }
    }

    fn spawn(&mut self) -> Result<Child, Error> {
        let stdin = match (&self.input, &self.git.lock) {
            (Some(_), _) => Stdio::piped(),
            (None, Some(lock)) => lock.try_clone().map_err(cannot_start)?.into(),
            (None, None) => Stdio::null(),
        };
        self.command.stdin(stdin).spawn().map_err(cannot_start)
    }

    fn output(&mut self) -> Result<Output, Error> {
        let mut child = self.spawn()?;
        let _watch = watch(&child);
        thread::scope(|scope| {
            if let Some((mut stdin, input)) = child.stdin.take().zip(self.input.as_ref()) {
                // If git stops reading, its exit code says why.
                scope.spawn(move || stdin.write_all(input));
            }
            child.wait_with_output().map_err(cannot_start)
        })
    }

    fn failure(&self, output: &Output) -> Error {
        let said = text(&output.stderr);
        let message =
            if said.is_empty() { output.status.to_string() } else { said.chars().take(1000).collect() };
        Error::Git { command: self.name.clone(), message }
    }
}

/// Ends git and what it started, unless the result is dropped in time. On SIGTERM, git removes its locks.
fn watch(git: &Child) -> Sender<()> {
    let (group, (watch, dropped)) = (Pid::from_child(git), mpsc::channel());
    thread::spawn(move || {
        if dropped.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            let _ = kill_process_group(group, Signal::TERM);
        }
    });
    watch
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::Start { program: "git".into(), why: error.to_string() }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}

/// The NUL-separated fields of `-z` output, without empty ones.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

pub(crate) fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
