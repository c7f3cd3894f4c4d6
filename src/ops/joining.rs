//! Outside git nothing names a workspace, so all share one fleet. This keeps an evident stranger out of it.

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use weir_ledger::Ledger;

use crate::failure::usage;
use crate::workspace::Workspace;

/// Says that this folder, or the one that it is a copy of, has worked in the fleet.
const JOINED: &str = "joined";
const SESSIONS_COMPARED: u64 = 1000;

impl Workspace {
    /// Fails for a newcomer whose ids the fleet knows, but only as those of other tasks: they would count as
    /// finished or running here. A member may retitle its tasks as it likes.
    pub fn check_belonging(&self, ledger: &mut Ledger, joins: bool) -> Result<()> {
        let mark = self.state().join(JOINED);
        if !self.is_nameless || mark.exists() {
            return Ok(());
        }
        let sessions = ledger.read(|tx| tx.sessions(SESSIONS_COMPARED))?;
        let mut clash = None;
        for source in self.sources().iter() {
            let mut theirs = sessions
                .iter()
                .map(|session| &session.work)
                .filter(|work| work.source == source.name)
                .peekable();
            let tasks = theirs.peek().map(|_| source.read(&self.context).tasks).unwrap_or_default();
            let titles: HashMap<&str, &str> = tasks.iter().map(|task| (&*task.id, &*task.title)).collect();
            let known: Vec<_> = theirs
                .filter_map(|work| Some((work, *titles.get(work.id.as_deref()?)? == work.title)))
                .collect();
            if known.iter().any(|(_, is_same)| *is_same) {
                clash = None;
                break;
            }
            clash = clash.or(known.first().map(|(work, _)| *work));
        }
        if let Some(work) = clash {
            return Err(usage(format!(
                "another workspace seems to use this ledger, in which {} is {:?}: give this one a fleet of its \
                 own with `?fleet=NAME` in the ledger's URL, or join that one with `?fleet=default`",
                work.key(),
                work.title
            )));
        }
        if joins {
            std::fs::write(&mark, "").with_context(|| format!("cannot write {}", mark.display()))?;
        }
        Ok(())
    }
}
