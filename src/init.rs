//! `weir init`: a commented config for what is in this folder and on this machine.

use std::fmt::Write as _;
use std::io::{ErrorKind, Write as _};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use serde::Serialize;
use weir_runner::harness::Harness;
use weir_runner::on_path;
use weir_sources::{Feed, Source, Tracker};

use crate::config::FILE_NAME;
use crate::workspace::Options;

#[derive(Debug, Serialize)]
pub struct Initialised {
    pub path: PathBuf,
    pub sources: Vec<String>,
    pub agents: Vec<String>,
    pub check: Option<String>,
}

/// A file that marks a kind of project, its usual check, and what a bare checkout needs before that works.
const PROJECTS: [(&str, &[&str], &[&str]); 5] = [
    ("Cargo.toml", &["cargo", "test"], &[]),
    ("go.mod", &["go", "test", "./..."], &[]),
    ("package.json", &["npm", "test"], &["npm", "ci"]),
    ("pyproject.toml", &["uv", "run", "pytest"], &["uv", "sync"]),
    ("Makefile", &["make", "test"], &["make"]),
];

/// Never overwrites a config.
pub fn init(options: &Options) -> Result<Initialised> {
    let path = options.start()?.join(options.config.as_deref().unwrap_or(Path::new(FILE_NAME)));
    let root = path.parent().context("a config is in a folder")?;
    let sources = weir_sources::discover(root);
    let mut text =
        "# weir's settings. Every key is optional; those that are commented out show an example.\n"
            .to_owned();
    write_sources(&mut text, &sources)?;
    let agents = write_agents(&mut text)?;
    let check = write_run(&mut text, root)?;
    text += "\n# When no task is ready, agents idle, or else take up a lane.\n\
             # [lane.cleanup]\n# prompt = \"Find one small thing to tidy up, and do it.\"\n# max_per_day = 3\n";
    match std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} exists, and is left as it is", path.display())
        }
        written => written.with_context(|| format!("cannot write {}", path.display()))?,
    }
    Ok(Initialised { sources: sources.into_iter().map(|source| source.name).collect(), path, agents, check })
}

fn write_sources(text: &mut String, sources: &[Source]) -> std::fmt::Result {
    if sources.is_empty() {
        *text += "\n# No tracker was found. A tasks/, .beads/ or backlog/ folder is picked up as soon as it appears.\n\
                  # [source.tasks]\n# kind = \"markdown\"  # or beads, backlog, taskwarrior, json, github\n# path = \"tasks\"\n";
    }
    *text += "\n# GitHub issues with this label. With any [source], trackers are no longer found by themselves.\n\
              # [source.issues]\n# kind = \"github\"\n# repo = \"owner/name\"\n# label = \"weir\"\n";
    for Source { name, tracker, feed, .. } in sources {
        writeln!(text, "\n[source.{name}]\nkind = \"{tracker}\"")?;
        if let Feed::Path(path) = feed {
            writeln!(text, "path = {}", toml::Value::from(path.to_string_lossy().as_ref()))?;
        }
        if *tracker == Tracker::Beads {
            let tool = ["bd", "br"].into_iter().find(|tool| on_path(tool).is_some());
            let (off, tool) = (if tool.is_some() { "" } else { "# " }, tool.unwrap_or("bd"));
            writeln!(text, "# The file is an export, so tasks are closed through the tracker's own tool.")?;
            writeln!(
                text,
                "{off}close = [\"{tool}\", \"close\", \"{{id}}\", \"--reason\", \"Done through weir\"]"
            )?;
        }
    }
    Ok(())
}

/// Gives the agents that it turned on.
fn write_agents(text: &mut String) -> Result<Vec<String>, std::fmt::Error> {
    let found: Vec<Harness> =
        Harness::ALL.iter().copied().filter(|harness| on_path(harness.executable()).is_some()).collect();
    let mut agents = Vec::new();
    if found.is_empty() {
        *text += "\n# No agent CLI was found on PATH.\n# [agent.claude]\n\
                  # harness = \"claude\"  # or codex, gemini, opencode, gptme; or command = [\"./agent.sh\"]\n";
    }
    for harness in found {
        // The others are mostly paid by the token, which nobody should find out from a bill.
        let is_on = agents.is_empty() || harness == Harness::Codex;
        let off = if is_on { "" } else { "# " };
        writeln!(text, "\n{off}[agent.{harness}]\n{off}harness = \"{harness}\"")?;
        if agents.is_empty() {
            writeln!(
                text,
                "# slots = 2              # sessions at once\n\
                 # timeout = \"50m\"\n\
                 # permissions = \"full\"   # by default it can edit files and run `check`\n\
                 # pass_env = [\"NAME\"]    # it gets few variables, and no API key, unless they are named here\n\n\
                 # [pool.{harness}]\n\
                 # reserve = 0.10         # the share of each quota window that is left to you\n\
                 # max_usd_per_day = 20.0"
            )?;
        }
        agents.extend(is_on.then(|| harness.to_string()));
    }
    Ok(agents)
}

/// Gives the check that it turned on. One that needs set-up is only suggested: if it failed in a bare
/// checkout, so would every session.
fn write_run(text: &mut String, root: &Path) -> Result<Option<String>, std::fmt::Error> {
    *text += "\n[run]\n# \"branch\": finished work waits for `weir review`. \"merge\": it is merged once `check` passes.\n\
              # \"pr\": it becomes a pull request on GitHub.\n\
              deliver = \"branch\"\n# Runs in the agent's worktree. Work counts only if it exits 0.\n";
    let project = PROJECTS.iter().find(|(marker, ..)| root.join(marker).exists());
    let (_, check, setup) = project.unwrap_or(&PROJECTS[PROJECTS.len() - 1]);
    let is_on = project.is_some() && setup.is_empty() && on_path(check[0]).is_some();
    writeln!(text, "{}check = {check:?}", if is_on { "" } else { "# " })?;
    if !setup.is_empty() {
        writeln!(text, "# setup = {setup:?}  # prepares each worktree")?;
    }
    *text += "# copy = [\".env\"]  # ignored files that each worktree needs\n# max_unreviewed = 12\n";
    Ok(is_on.then(|| check.join(" ")))
}
