//! Runs `[notify] command` beside the loop, so that a slow one holds up no session.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use weir_core::Snapshot;
use weir_ledger::Ledger;

use crate::workspace::Workspace;

/// An outage of fewer leases than this is ridden out in silence.
const LEASES_UNTIL_STUCK: u32 = 5;
const AFTER_FAILURE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Notifier {
    announcing: Option<JoinHandle<Result<()>>>,
    failed_at: Option<Instant>,
    /// The start of the last run of failed passes that was announced.
    stuck_since: Option<Instant>,
}

impl Notifier {
    /// Starts announcing what is new. Gives a warning if the last announcement failed.
    pub(super) fn notify(
        &mut self,
        workspace: &Arc<Workspace>,
        ledger: &mut Ledger,
        snapshot: &Snapshot,
    ) -> Result<Option<String>> {
        let Some(command) = workspace.config.notify.clone() else { return Ok(None) };
        if self.announcing.as_ref().is_some_and(|thread| !thread.is_finished()) {
            return Ok(None);
        }
        let warning = self.finish();
        if self.failed_at.is_none_or(|failed| failed.elapsed() >= AFTER_FAILURE) {
            let (alerts, workspace) = (workspace.new_alerts(ledger, snapshot)?, Arc::clone(workspace));
            self.announcing = (!alerts.is_empty())
                .then(|| std::thread::spawn(move || workspace.announce(&command, &alerts)));
        }
        Ok(warning)
    }

    /// Tells, once, that every pass `since` then has failed. Gives a warning if the last announcement failed.
    pub(super) fn stuck(
        &mut self,
        workspace: &Arc<Workspace>,
        since: Instant,
        cause: String,
    ) -> Option<String> {
        let command = workspace.config.notify.clone()?;
        let patience = workspace.config.run.lease.unsigned_abs().saturating_mul(LEASES_UNTIL_STUCK);
        if since.elapsed() < patience || self.stuck_since.replace(since) == Some(since) {
            return None;
        }
        let (warning, workspace) = (self.finish(), Arc::clone(workspace));
        self.announcing = Some(std::thread::spawn(move || workspace.announce_stuck(&command, &cause)));
        warning
    }

    /// Waits for the announcement that is under way. Gives a warning if it fails.
    pub(super) fn finish(&mut self) -> Option<String> {
        let error = self.announcing.take()?.join().ok()?.err()?;
        self.failed_at = Some(Instant::now());
        Some(format!("notify: {error:#}"))
    }
}
