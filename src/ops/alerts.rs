//! What a person should hear of because only they can help, each thing once.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use weir_core::{AgentState, Ask, Board, Delivery, Snapshot, Verdict};
use weir_ledger::Ledger;

use crate::config::Deliver;
use crate::workspace::Workspace;

/// The mark that lists what has been announced.
const ANNOUNCED: &str = "announced";
const TIMEOUT: SignedDuration = SignedDuration::from_secs(30);
/// By then, the weir that meant to announce it has died.
const UNTOLD_FOR: SignedDuration = SignedDuration::from_mins(10);
/// By then, the checkout that announced it is gone, and will never say that it is over.
const UNSEEN_FOR: SignedDuration = SignedDuration::from_hours(24);
const BETWEEN_SIGHTINGS: SignedDuration = SignedDuration::from_hours(1);
const LONGEST_MERGE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Clone, Serialize)]
pub struct Alert {
    /// `drought`, `parked`, `agent`, `ask` or `stuck`.
    pub kind: &'static str,
    pub message: String,
    pub at: Timestamp,
    pub workspace: String,
    pub verdict: Verdict,
    #[serde(flatten)]
    pub ask: Option<Ask>,
}

/// By the key of its alert.
type Announced = BTreeMap<String, Announcement>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Announcement {
    /// The checkout that made it, and when that last found it true.
    by: String,
    at: Timestamp,
    /// The command has succeeded.
    told: bool,
}

impl Alert {
    /// Work that is parked anew is news, however short its time in between was.
    fn key(&self) -> String {
        match &self.ask {
            Some(Ask { blocker, since: Some(since), .. }) if self.kind == "parked" => {
                format!("{blocker} {since}")
            }
            Some(ask) => ask.blocker.clone(),
            None => self.verdict.to_string(),
        }
    }
}

impl Workspace {
    /// What is true now and has not been announced. From here on it is this checkout's to announce.
    pub fn new_alerts(&self, ledger: &mut Ledger, snapshot: &Snapshot) -> Result<Vec<Alert>> {
        let (mut alerts, now) = (self.alerts(snapshot), snapshot.now);
        let current: HashSet<String> = alerts.iter().map(Alert::key).collect();
        self.change_announced(ledger, |announced| {
            announced.retain(|key, one| {
                let (is_ours, age) = (one.by == self.checkout, now - one.at);
                if one.told && current.contains(key) {
                    if age >= BETWEEN_SIGHTINGS {
                        (one.by, one.at) = (self.checkout.clone(), now);
                    }
                    return true;
                }
                // Another checkout may see an ask that this one does not, so each forgets only its own.
                (current.contains(key) || !is_ours) && age < if one.told { UNSEEN_FOR } else { UNTOLD_FOR }
            });
            alerts.retain(|alert| !announced.contains_key(&alert.key()));
            let ours = Announcement { by: self.checkout.clone(), at: now, told: false };
            announced.extend(alerts.iter().map(|alert| (alert.key(), ours.clone())));
        })?;
        Ok(alerts)
    }

    fn alerts(&self, snapshot: &Snapshot) -> Vec<Alert> {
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
        // Neither a merge that is under way, nor a stop that the person has ordered, needs them.
        let is_merging = |delivery: &Delivery| {
            self.config.run.deliver == Deliver::Merge
                && delivery.held.is_none()
                && snapshot.now - delivery.since < LONGEST_MERGE
        };
        let is_told_to_stop =
            |agent| matches!(board.status_of(agent).state, AgentState::Paused | AgentState::OffHours);
        let review = &snapshot.fleet.review;
        let is_drought = match verdict {
            Verdict::Flowing | Verdict::QueueEmpty => false,
            Verdict::CapacityBound if board.agents().into_iter().all(is_told_to_stop) => false,
            Verdict::CapacityBound | Verdict::GenerationBound | Verdict::Unknown => {
                !review.iter().any(is_merging)
            }
        };
        let drought = is_drought
            .then(|| alert("drought", format!("Supply is {verdict}: {}.", verdict.meaning()), None));
        let asks =
            board.asks().into_iter().filter(|ask| ask.blocker != "review" || !review.iter().all(is_merging));
        let asks = asks.map(|ask| {
            let kind =
                ["parked", "agent"].into_iter().find(|kind| ask.blocker.split(':').next() == Some(kind));
            alert(kind.unwrap_or("ask"), ask.action.clone(), Some(ask))
        });
        drought.into_iter().chain(asks).collect()
    }

    /// Runs `command` once for each. At the first failure, that alert and the rest count as new again.
    pub fn announce(&self, command: &[String], alerts: &[Alert]) -> Result<()> {
        let mut ledger = self.ledger()?;
        for (index, alert) in alerts.iter().enumerate() {
            let told = self.tell(command, alert);
            self.change_announced(&mut ledger, |announced| match told {
                Ok(()) => announced.get_mut(&alert.key()).into_iter().for_each(|one| one.told = true),
                Err(_) => alerts[index..].iter().for_each(|alert| drop(announced.remove(&alert.key()))),
            })?;
            told?;
        }
        Ok(())
    }

    /// The ledger may be what is failing, so each machine tells of this by itself.
    pub fn announce_stuck(&self, command: &[String], cause: &str) -> Result<()> {
        let (message, workspace) =
            (format!("`weir run` can start nothing: {cause}"), self.root().display().to_string());
        self.tell(
            command,
            &Alert {
                kind: "stuck",
                message,
                at: Timestamp::now(),
                workspace,
                verdict: Verdict::Unknown,
                ask: None,
            },
        )
    }

    fn tell(&self, command: &[String], alert: &Alert) -> Result<()> {
        let input = serde_json::to_string(alert)? + "\n";
        Ok(weir_sources::tell(&self.context, command, input.as_bytes(), TIMEOUT)?)
    }

    fn change_announced(&self, ledger: &mut Ledger, change: impl FnOnce(&mut Announced)) -> Result<()> {
        Ok(ledger.write(|tx| {
            let before: Announced = tx.mark(ANNOUNCED)?.unwrap_or_default();
            let mut announced = before.clone();
            change(&mut announced);
            if announced == before { Ok(()) } else { tx.set_mark(ANNOUNCED, &announced) }
        })?)
    }
}
