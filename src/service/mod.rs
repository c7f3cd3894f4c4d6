//! `weir service`: a unit that keeps `weir run` going, for systemd or launchd.

use anyhow::{Context as _, Result};
use jiff::SignedDuration;
use minijinja::{Environment, context};
use serde::Serialize;

use crate::config::DEFAULT_TIMEOUT;
use crate::failure::usage;
use crate::workspace::Workspace;

/// A session is its agent, and may also be `setup`, `check`, a judge, and `setup` and `check` again at the merge.
const TIMEOUTS_PER_SESSION: i32 = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };
}

#[derive(Debug, Serialize)]
pub struct Service {
    /// Where the manager looks for it.
    pub path: String,
    pub unit: String,
    /// What starts it, once it is saved.
    pub start: String,
}

/// The unit holds `PATH`, since a service gets too short a one to find agent CLIs, and no secret.
pub fn service(workspace: &Workspace, manager: Manager) -> Result<Service> {
    let text = |path: &std::path::Path| match path.to_str() {
        Some(text) if !text.contains(char::is_control) => Ok(text.to_owned()),
        _ => Err(usage(format!("{path:?} cannot be written in a unit"))),
    };
    let argv =
        [text(&std::env::current_exe()?)?, "--config".into(), text(&workspace.config_path)?, "run".into()];
    crate::run::agents(workspace, &crate::run::Plan::default())?;
    let folder = workspace.root().file_name().unwrap_or_default().to_string_lossy();
    let name = format!("weir-{}", folder.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    let timeouts = workspace.config.agents.values().map(|agent| agent.timeout);
    let patience: SignedDuration =
        timeouts.max().unwrap_or(DEFAULT_TIMEOUT).saturating_mul(TIMEOUTS_PER_SESSION);
    let (template, source, path, start) = match manager {
        Manager::Systemd => (
            "unit",
            include_str!("systemd.service"),
            format!("~/.config/systemd/user/{name}.service"),
            format!("systemctl --user enable --now {name} && loginctl enable-linger"),
        ),
        Manager::Launchd => (
            // The ending turns escaping on.
            "unit.xml",
            include_str!("launchd.plist"),
            format!("~/Library/LaunchAgents/{name}.plist"),
            format!("launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/{name}.plist"),
        ),
    };
    let mut templates = Environment::new();
    templates.add_filter("quoted", quoted);
    let facts = context! {
        name => &name,
        argv => argv.to_vec(),
        home => text(&std::env::home_dir().context("HOME is not set")?)?,
        search_path => text(std::env::var_os("PATH").unwrap_or_default().as_ref())?,
        stop_seconds => patience.as_secs(),
    };
    Ok(Service { unit: templates.render_named_str(template, source, facts)?, path, start })
}

/// One word of a systemd unit, in which `%` starts a specifier.
fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}
