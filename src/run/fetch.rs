//! Keeps the loop up with the remote, where people merge work and add tasks.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use weir_runner::Control;

use crate::workspace::Workspace;

/// Under the loop's longest sleep, so that each of those ends in a fetch. Sessions and merges fetch for themselves.
const BETWEEN_FETCHES: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Fetcher {
    /// Ends a fetch that would keep the loop from a signal.
    pub control: Control,
    fetched_at: Option<Instant>,
    told: Option<String>,
}

impl Fetcher {
    /// Fails while the remote cannot be reached, as no session could start then. Gives a warning that is new.
    pub(super) fn fetch(&mut self, workspace: &Workspace, base: Option<&str>) -> Result<Option<String>> {
        let run = &workspace.config.run;
        let base = run.base.as_deref().or(base).filter(|_| run.isolated && run.remote.is_some());
        let is_due = self.fetched_at.is_none_or(|at| at.elapsed() >= BETWEEN_FETCHES);
        let Some(base) = base.filter(|_| is_due) else { return Ok(None) };
        let warning = workspace.fetch(base, &self.control).context("nothing starts without the remote")?;
        self.fetched_at = Some(Instant::now());
        Ok((std::mem::replace(&mut self.told, warning.clone()) != warning).then_some(warning).flatten())
    }
}
