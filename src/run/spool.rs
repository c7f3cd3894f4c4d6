//! Results on their way to the ledger. They wait on disk until it has taken them.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use weir_core::{Ending, Lease, Session, SessionId};
use weir_ledger::{Error, Ledger};

use super::Notice;
use crate::workspace::Workspace;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Finished {
    pub lease: Lease,
    pub ending: Ending,
    /// It ran in the workspace itself.
    pub in_place: bool,
}

impl Finished {
    /// It goes to disk first: a ledger that is out of reach may take long to fail, and weir may be killed by then.
    pub(super) fn hand_in(&self, workspace: &Workspace) -> Result<((Session, Option<String>), Ledger)> {
        let file = folder(workspace).join(format!("{}.json", self.lease.session));
        let kept = self.keep(&file);
        let recorded =
            workspace.ledger().and_then(|mut ledger| Ok((self.record(workspace, &mut ledger)?, ledger)));
        match (recorded, kept) {
            (Ok(recorded), _) => {
                let _ = std::fs::remove_file(file);
                Ok(recorded)
            }
            (Err(error), Ok(())) => {
                Err(error.context("its result is kept, and will be recorded once the ledger takes it"))
            }
            (Err(error), Err(unkept)) => {
                Err(error.context(format!("its result could not be kept ({unkept:#}) or recorded")))
            }
        }
    }

    /// Harmless to repeat. Gives the session as the ledger has it, and any warning.
    fn record(&self, workspace: &Workspace, ledger: &mut Ledger) -> Result<(Session, Option<String>)> {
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

    fn keep(&self, file: &Path) -> Result<()> {
        let folder = file.parent().context("a result's file is in a folder")?;
        std::fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&serde_json::to_vec(self)?)?;
        draft.as_file().sync_data()?;
        draft.persist(file)?;
        Ok(())
    }
}

/// Records all that waits, apart from what a thread of `running` is seeing to, and gives what there is to tell.
pub(super) fn drain(
    workspace: &Workspace,
    ledger: &mut Ledger,
    running: &BTreeSet<SessionId>,
) -> Result<Vec<Notice>> {
    let files =
        std::fs::read_dir(folder(workspace)).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut notices = Vec::new();
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "json")) {
        // Another `run` in this workspace may have been quicker.
        let Ok(bytes) = std::fs::read(&file) else { continue };
        let finished: Finished = match serde_json::from_slice(&bytes) {
            Ok(finished) => finished,
            Err(error) => {
                let aside = file.with_extension("damaged");
                std::fs::rename(&file, &aside).with_context(|| file.display().to_string())?;
                notices.push(Notice::Warning(format!(
                    "{} is no result that can be read: {error}",
                    aside.display()
                )));
                continue;
            }
        };
        if running.contains(&finished.lease.session) {
            continue;
        }
        // After a change of ledger, the same number is another session.
        match ledger.read(|tx| tx.session(finished.lease.session)) {
            Ok(session) if session.started_at == finished.lease.started_at => {
                let (session, warning) = finished.record(workspace, ledger)?;
                notices.push(Notice::Ended(session));
                notices.extend(warning.map(Notice::Warning));
            }
            Ok(_) | Err(Error::NoSuchSession(_)) => continue,
            Err(error) => return Err(error.into()),
        }
        let _ = std::fs::remove_file(file);
    }
    Ok(notices)
}

fn folder(workspace: &Workspace) -> PathBuf {
    workspace.state().join("results")
}
