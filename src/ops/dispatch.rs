//! Routing, and the offer that makes a route count.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::Serialize;
use weir_core::report::OfferState;
use weir_core::{Board, Decision, Observations, Question, Route, SessionId, Snapshot, Work};
use weir_ledger::{Dispatched, Tx};

use super::View;
use crate::failure::usage;
use crate::workspace::Workspace;

const MAX_PROMPT_BYTES: usize = 1 << 20;
const MAX_KEY_BYTES: usize = 1024;
/// How often the chosen work may be taken by someone else before a dispatch gives up.
const TRIES: usize = 100;

/// What to offer, and to whom. With nothing set, the best task goes to the best agent.
#[derive(Debug, Clone, Copy, Default)]
pub struct Offering<'a> {
    pub work: Option<&'a str>,
    pub prompt: Option<&'a str>,
    pub to: Option<&'a str>,
    /// The same key gives the same offer.
    pub key: Option<&'a str>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Dispatch {
    Offered {
        offer: u64,
        agent: String,
        work: Work,
        lapses_at: Timestamp,
        state: OfferState,
        session: Option<SessionId>,
    },
    Idle(Decision),
}

/// Why a dispatch's transaction keeps nothing.
enum Undo {
    Idle(Box<Decision>),
    /// The text of the chosen work has to be read first, which is too slow for a transaction.
    NeedsText(Work),
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Undo {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Workspace {
    pub fn route(&self, record: bool) -> Result<Route> {
        let ledger = if record { self.ledger()? } else { self.ledger_to_read()? };
        let View { snapshot, mut ledger, .. } = self.look_at_fleet(ledger)?;
        let route = ledger.read(|tx| self.route_in(tx, &snapshot))?;
        if record {
            ledger.write(|tx| tx.record_route(&route))?;
        }
        Ok(route)
    }

    /// Routing depends on agents and pools alone, so no tracker or supply is read for it.
    pub(super) fn look_at_fleet(&self, ledger: weir_ledger::Ledger) -> Result<View> {
        let mut narrow = self.clone();
        narrow.config.sources = Some(Vec::new());
        narrow.config.supplies.clear();
        narrow.config.gates.clear();
        narrow.look_in(ledger, None, None)
    }

    fn route_in(&self, tx: &mut Tx<'_>, snapshot: &Snapshot) -> Result<Route> {
        let board = Board::new(snapshot, &self.config.policy);
        Ok(board.route(&tx.tracks(&board.agents())?))
    }

    pub fn dispatch(&self, offering: Offering<'_>) -> Result<Dispatch> {
        offering.to.map(|agent| self.check_agent(agent)).transpose()?;
        if offering.prompt.is_some_and(|prompt| prompt.trim().is_empty() || prompt.len() > MAX_PROMPT_BYTES) {
            return Err(usage("a prompt is some text, of at most 1 MiB"));
        } else if offering.key.is_some_and(|key| key.trim().is_empty() || key.len() > MAX_KEY_BYTES) {
            return Err(usage(format!("a key is some text, of at most {MAX_KEY_BYTES} bytes")));
        }
        let mut ledger = self.ledger()?;
        // The work of an old key may be long gone from its tracker.
        if let Some(known) = ledger.read(|tx| offering.key.map_or(Ok(None), |key| tx.offer_with_key(key)))? {
            return Ok(known.into());
        }
        let mut prepared = self.prepare(&mut ledger, &[], offering.work)?;
        let mut texts = BTreeMap::new();
        for _ in 0..TRIES {
            let question = Question { agent: offering.to.map(str::to_owned), only: prepared.only.clone() };
            match ledger.write(|tx| self.make_offer(tx, &mut prepared.seen, offering, question, &texts)) {
                Ok(dispatched) => return Ok(dispatched.into()),
                Err(Undo::Idle(decision)) => return Ok(Dispatch::Idle(*decision)),
                Err(Undo::NeedsText(work)) => {
                    drop(texts.insert(work.key(), self.text_of(&prepared.seen, &work, None)?))
                }
                Err(Undo::Failed(error)) => return Err(error),
            }
        }
        bail!("others kept taking the work first; try again")
    }

    fn make_offer(
        &self,
        tx: &mut Tx<'_>,
        seen: &mut Observations,
        offering: Offering<'_>,
        mut question: Question,
        texts: &BTreeMap<weir_core::WorkId, String>,
    ) -> Result<Dispatched, Undo> {
        if let Some(known) = offering.key.map_or(Ok(None), |key| tx.offer_with_key(key))? {
            return Ok(known);
        }
        self.bring_up_to_date(tx, seen)?;
        question.only = offering.prompt.map(|prompt| tx.add_prompt(prompt)).transpose()?.or(question.only);
        let (snapshot, _) = self.survey(tx, seen, offering.to, question.only.as_ref())?;
        let route = self.route_in(tx, &snapshot)?;
        let board = Board::new(&snapshot, &self.config.policy);
        let decision = board.dispatch(&route, &question);
        let chosen = decision.chosen().and_then(|chosen| snapshot.candidate(&chosen.work.key()));
        let Some((candidate, agent)) = chosen.zip(decision.agent.as_deref()) else {
            return Err(Undo::Idle(decision.into()));
        };
        let text = self.recall(tx, candidate, &snapshot)?.1.or_else(|| texts.get(&candidate.key).cloned());
        let text = text.ok_or_else(|| Undo::NeedsText(candidate.work.clone()))?;
        let revision = seen.revision(&candidate.key).unwrap_or(candidate.revision);
        let offer = tx.offer(
            candidate,
            agent,
            board.policy.agent(agent).accept_within,
            (&text, revision),
            offering.key,
        )?;
        Ok(Dispatched { offer, state: OfferState::Open, session: None })
    }
}

impl From<Dispatched> for Dispatch {
    fn from(Dispatched { offer, state, session }: Dispatched) -> Self {
        Self::Offered {
            offer: offer.offer,
            agent: offer.agent,
            work: offer.work,
            lapses_at: offer.lapses_at,
            state,
            session,
        }
    }
}
