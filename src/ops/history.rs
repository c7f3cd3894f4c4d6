//! Brings sessions that ran without weir into the ledger, so that they count like its own.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use weir_core::Observations;
use weir_core::time::after;
use weir_ledger::Ledger;
use weir_sources::{Cursor, History};

use crate::workspace::Workspace;

/// How far ahead another machine's clock may be.
const SKEW: SignedDuration = SignedDuration::from_mins(10);

impl Workspace {
    /// How far each agent's feed has been imported.
    pub(super) fn history_cursors(&self, ledger: &mut Ledger) -> Result<BTreeMap<String, Cursor>> {
        if self.config.history.is_empty() {
            return Ok(BTreeMap::new());
        }
        ledger.read(|tx| {
            let mut cursors = BTreeMap::new();
            for agent in self.config.history.keys() {
                cursors.extend(tx.mark(&self.cursor_name(agent))?.map(|cursor| (agent.clone(), cursor)));
            }
            Ok(cursors)
        })
    }

    pub(super) fn import_history(
        &self,
        ledger: &mut Ledger,
        read: BTreeMap<String, Result<History, weir_sources::Error>>,
        cursors: &BTreeMap<String, Cursor>,
        seen: &mut Observations,
    ) -> Result<()> {
        for (agent, history) in read {
            let history = match history {
                Ok(history) if Some(&history.cursor) == cursors.get(&agent) => continue,
                Ok(history) => history,
                Err(error) => {
                    seen.unknown_history.insert(agent, error.to_string());
                    continue;
                }
            };
            ledger.write(|tx| {
                let (pool, latest) = (&self.config.policy.agent(&agent).pool, tx.now().max(Timestamp::now()));
                tx.import_history(&agent, pool.as_deref(), &history.sessions, after(latest, SKEW))?;
                tx.set_mark(&self.cursor_name(&agent), &history.cursor)
            })?;
            seen.problems.extend(history.problems);
        }
        Ok(())
    }

    /// Each checkout reads its own copy of a feed.
    fn cursor_name(&self, agent: &str) -> String {
        format!("history of {agent} in {}", self.checkout)
    }
}
