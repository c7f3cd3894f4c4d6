//! Brings sessions that ran without weir into the ledger, so that they count like its own.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use weir_core::Observations;
use weir_core::time::after;
use weir_ledger::{Ledger, Location};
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
                let cursor: Option<Cursor> = tx.mark(&self.cursor_name(agent))?.flatten();
                cursors.extend(cursor.map(|cursor| (agent.clone(), cursor)));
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
        for (agent, mut history) in read {
            if let Ok(history) = &mut history {
                self.respell_categories(history);
            }
            let known = cursors.get(&agent);
            if history.as_ref().is_ok_and(|history| Some(&history.cursor) == known) {
                continue;
            }
            // A ledger keeps what has left a feed. A stand-in must answer as if it had just been made.
            let is_stand_in = !self.location.exists()?;
            let cursor = history.as_ref().ok().filter(|it| !is_stand_in || it.problems.is_empty());
            if history.is_ok() || is_stand_in {
                ledger.write(|tx| {
                    let sessions = history.as_ref().map_or(&[][..], |history| &history.sessions);
                    if is_stand_in && history.as_ref().map_or(true, |history| history.is_whole) {
                        tx.forget_history(&agent, sessions)?;
                    }
                    let (pool, latest) =
                        (&self.config.policy.agent(&agent).pool, tx.now().max(Timestamp::now()));
                    tx.import_history(&agent, pool.as_deref(), sessions, after(latest, SKEW))?;
                    tx.set_mark(&self.cursor_name(&agent), &cursor.map(|history| &history.cursor))
                })?;
            }
            match history {
                Ok(history) => seen.problems.extend(history.problems),
                Err(error) => drop(seen.unknown_history.insert(agent, error.to_string())),
            }
        }
        Ok(())
    }

    /// Spells a history's categories as weir.toml does.
    fn respell_categories(&self, history: &mut History) {
        let policy = &self.config.policy;
        let configured = policy.categories.keys().chain(policy.lanes.values().map(|lane| &lane.category));
        let spelled: BTreeMap<_, _> = configured.map(|name| (History::category(name), name)).collect();
        for category in history.sessions.iter_mut().filter_map(|session| session.category.as_mut()) {
            if let Some(name) = spelled.get(category) {
                category.clone_from(name);
            }
        }
    }

    /// What stands in for a ledger that does not exist yet. Importing a long history takes a second, so with
    /// history feeds it is kept in the cache folder.
    pub fn stand_in(&self) -> Result<Ledger> {
        let kept =
            self.context.cache.as_ref().filter(|_| !self.config.history.is_empty()).and_then(|cache| {
                let agents =
                    self.config.history.keys().map(|agent| (agent, &self.config.policy.agent(agent).pool));
                let key =
                    format!("{:?}", (env!("CARGO_PKG_VERSION"), self.root(), agents.collect::<Vec<_>>()));
                let folder = cache.join("history").join(&blake3::hash(key.as_bytes()).to_hex()[..32]);
                let opened = Ledger::open(&Location::Sqlite(folder.join("ledger.db")));
                opened.inspect_err(|_| drop(std::fs::remove_dir_all(&folder))).ok()
            });
        Ok(kept.map_or_else(|| Ledger::open(&Location::Memory), Ok)?)
    }

    /// Each checkout reads its own copy of a feed.
    fn cursor_name(&self, agent: &str) -> String {
        format!("history of {agent} in {}", self.checkout)
    }
}
