//! What a person should hear of because only they can help, each thing once.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use weir_core::{Ask, Board, Snapshot, Verdict};
use weir_ledger::Ledger;

use crate::workspace::Workspace;

/// The mark that lists what has been announced, each with the checkout that did.
const ANNOUNCED: &str = "announced";
const TIMEOUT: SignedDuration = SignedDuration::from_secs(30);

#[derive(Debug, Clone, Serialize)]
pub struct Alert {
    /// `drought`, `parked`, `agent` or `ask`.
    pub kind: &'static str,
    pub message: String,
    pub at: Timestamp,
    pub workspace: String,
    pub verdict: Verdict,
    #[serde(flatten)]
    pub ask: Option<Ask>,
}

impl Alert {
    fn key(&self) -> &str {
        self.ask.as_ref().map_or(self.verdict.as_str(), |ask| &ask.blocker)
    }
}

impl Workspace {
    /// What is true now and has not been announced. From here on it counts as announced, for the whole fleet.
    pub fn new_alerts(&self, ledger: &mut Ledger, snapshot: &Snapshot) -> Result<Vec<Alert>> {
        let board = Board::new(snapshot, &self.config.policy);
        let (verdict, workspace) = (board.verdict(), self.root().display().to_string());
        let alert = |kind, message, ask| Alert {
            kind,
            message,
            at: snapshot.now,
            workspace: workspace.clone(),
            verdict,
            ask,
        };
        let is_drought = !matches!(verdict, Verdict::Flowing | Verdict::QueueEmpty);
        let drought = is_drought
            .then(|| alert("drought", format!("Supply is {verdict}: {}.", verdict.meaning()), None));
        let asks = board.asks().into_iter().map(|ask| {
            let kind =
                ["parked", "agent"].into_iter().find(|kind| ask.blocker.split(':').next() == Some(kind));
            alert(kind.unwrap_or("ask"), ask.action.clone(), Some(ask))
        });
        let mut alerts: Vec<Alert> = drought.into_iter().chain(asks).collect();
        self.change_announced(ledger, |announced| {
            // Another checkout may see an ask that this one does not, so each forgets only its own.
            let current: std::collections::HashSet<&str> = alerts.iter().map(Alert::key).collect();
            announced.retain(|key, by| *by != self.checkout || current.contains(key.as_str()));
            alerts.retain(|alert| !announced.contains_key(alert.key()));
            announced.extend(alerts.iter().map(|alert| (alert.key().to_owned(), self.checkout.clone())));
        })?;
        Ok(alerts)
    }

    /// Runs `command` once for each. At the first failure, that alert and the rest count as new again.
    pub fn announce(&self, command: &[String], alerts: &[Alert]) -> Result<()> {
        for (index, alert) in alerts.iter().enumerate() {
            let input = serde_json::to_string(alert)? + "\n";
            if let Err(error) = weir_sources::tell(&self.context, command, input.as_bytes(), TIMEOUT) {
                let forget = |announced: &mut BTreeMap<_, _>| {
                    alerts[index..].iter().for_each(|alert| drop(announced.remove(alert.key())))
                };
                self.change_announced(&mut self.ledger()?, forget)?;
                return Err(error.into());
            }
        }
        Ok(())
    }

    fn change_announced(
        &self,
        ledger: &mut Ledger,
        change: impl FnOnce(&mut BTreeMap<String, String>),
    ) -> Result<()> {
        Ok(ledger.write(|tx| {
            let before: BTreeMap<String, String> = tx.mark(ANNOUNCED)?.unwrap_or_default();
            let mut announced = before.clone();
            change(&mut announced);
            if announced == before { Ok(()) } else { tx.set_mark(ANNOUNCED, &announced) }
        })?)
    }
}
