//! Results that the ledger could not take. They wait on disk, and are recorded once it is back.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use weir_core::{Ending, Lease, Session};
use weir_ledger::{Error, Ledger};

use crate::workspace::Workspace;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Finished {
    pub lease: Lease,
    pub ending: Ending,
    /// It ran in the workspace itself.
    pub in_place: bool,
}

impl Finished {
    /// Harmless to repeat. Gives the session as the ledger has it, and any warning.
    pub(super) fn record(
        &self,
        workspace: &Workspace,
        ledger: &mut Ledger,
    ) -> Result<(Session, Option<String>)> {
        let (id, usage) = (self.lease.session, &self.ending.usage);
        let (session, warning) =
            match workspace.end(ledger, id, &self.lease.work.key(), self.ending.clone(), self.in_place) {
                Err(error)
                    if matches!(error.downcast_ref(), Some(Error::LeaseLost(_) | Error::Ended { .. })) =>
                {
                    (ledger.read(|tx| tx.session(id))?, None)
                }
                ended => ended?,
            };
        if session.tokens != usage.tokens || session.cost_usd != usage.cost_usd {
            ledger.write(|tx| tx.charge(id, self.lease.pool.as_deref(), usage))?;
        }
        Ok((session, warning))
    }

    pub(super) fn keep(&self, workspace: &Workspace) -> Result<()> {
        let folder = folder(workspace);
        std::fs::create_dir_all(&folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        draft.write_all(&serde_json::to_vec(self)?)?;
        draft.as_file().sync_data()?;
        draft.persist(folder.join(format!("{}.json", self.lease.session)))?;
        Ok(())
    }
}

/// Records all that waits, and gives what [`Finished::record`] gave for each.
pub(super) fn drain(workspace: &Workspace, ledger: &mut Ledger) -> Result<Vec<(Session, Option<String>)>> {
    let files =
        std::fs::read_dir(folder(workspace)).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut recorded = Vec::new();
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "json")) {
        // Another `run` in this workspace may have been quicker.
        let Ok(bytes) = std::fs::read(&file) else { continue };
        let finished: Finished =
            serde_json::from_slice(&bytes).with_context(|| file.display().to_string())?;
        // After a change of ledger, the same number is another session.
        match ledger.read(|tx| tx.session(finished.lease.session)) {
            Ok(session) if session.started_at == finished.lease.started_at => {
                recorded.push(finished.record(workspace, ledger)?)
            }
            Ok(_) | Err(Error::NoSuchSession(_)) => continue,
            Err(error) => return Err(error.into()),
        }
        let _ = std::fs::remove_file(file);
    }
    Ok(recorded)
}

fn folder(workspace: &Workspace) -> PathBuf {
    workspace.state().join("results")
}
