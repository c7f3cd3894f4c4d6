//! `weir demo`: the real thing in a temporary repository, with shell scripts standing in for the agents.

mod fleet;
mod history;
mod story;

use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
pub use fleet::serve;
use jiff::Timestamp;
pub use story::tell;
use tempfile::TempDir;

use crate::workspace::{Options, Workspace};

/// A workspace that is deleted with this.
struct Scratch {
    folder: TempDir,
}

impl Scratch {
    fn new() -> Result<Self> {
        let scratch = Self { folder: tempfile::Builder::new().prefix("weir-demo-").tempdir()? };
        std::fs::create_dir_all(scratch.root().join("tasks"))?;
        scratch.git(&["init", "-qb", "main"])?;
        // Whatever the person has set up for their own commits has no place here.
        for (key, value) in [("commit.gpgsign", "false"), ("core.hooksPath", "/dev/null")] {
            scratch.git(&["config", key, value])?;
        }
        Ok(scratch)
    }

    fn root(&self) -> std::path::PathBuf {
        self.folder.path().join("linkcheck")
    }

    fn write(&self, path: impl AsRef<Path>, text: impl AsRef<[u8]>) -> Result<()> {
        Ok(std::fs::write(self.root().join(path), text)?)
    }

    /// `fields` is its front matter, a line each. Its state is `todo` unless given.
    fn task(&self, id: &str, fields: &str, text: &str) -> Result<()> {
        let state = if fields.contains("state:") { "" } else { "state: todo\n" };
        self.write(
            format!("tasks/{id}.md"),
            format!("---\n{state}{}\n---\n# {}\n", fields.trim(), text.trim()),
        )
    }

    fn commit(&self) -> Result<()> {
        self.git(&["add", "-A"])?;
        self.git(&[
            "-c",
            "user.name=weir",
            "-c",
            "user.email=weir@localhost",
            "commit",
            "-qm",
            "Set up the demo",
        ])
    }

    fn open(&self, now: Option<Timestamp>) -> Result<Workspace> {
        let cache = Some(self.folder.path().join("cache"));
        Workspace::open(&Options { dir: Some(self.root()), cache, now, ..Options::default() })
    }

    fn git(&self, args: &[&str]) -> Result<()> {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(self.root());
        let done = git.args(args).output().context("the demo needs git")?;
        ensure!(done.status.success(), "git {}: {}", args[0], String::from_utf8_lossy(&done.stderr).trim());
        Ok(())
    }
}
