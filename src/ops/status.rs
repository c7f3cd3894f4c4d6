//! How things stand: the fleet, and its supply of work.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use weir_core::{
    AgentStatus, Allowance, Ask, Board, LaneState, Offer, Part, Paused, Problem, Queue, Session, Verdict,
};

use super::{Reviewable, View};
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Status {
    pub now: Timestamp,
    pub supply: Verdict,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    /// How many tasks nothing holds back.
    pub ready: usize,
    pub paused: Paused,
    pub agents: Vec<AgentStatus>,
    pub pools: Vec<PoolStatus>,
    pub running: Vec<Session>,
    pub offers: Vec<Offer>,
    pub review: Vec<Reviewable>,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct PoolStatus {
    pub pool: String,
    #[serde(flatten)]
    pub allowance: Allowance,
}

#[derive(Debug, Serialize)]
pub struct Supply {
    pub verdict: Verdict,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

#[derive(Debug, Clone, Serialize)]
pub struct Diagnosis {
    pub asks: Vec<Ask>,
    pub lanes: Vec<LaneState>,
    /// Low categories that go unpenalized, as there is nowhere better to go.
    pub withheld: Vec<Withheld>,
    /// Each source or feed that could not be read, with the cause.
    pub unknown: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Withheld {
    pub category: String,
    pub mean: f64,
}

impl Workspace {
    pub fn supply(&self, view: &View) -> Supply {
        let board = self.board(view);
        Supply { verdict: board.verdict(), diagnosis: diagnose(&board) }
    }

    /// What is left of the dollar cap of a judge's pool. It is an error if that pool allows nothing.
    pub fn budget_to_judge(&self, judge: &str) -> Result<Option<f64>> {
        let Some(pool) = self.config.policy.agent(judge).pool.as_deref() else { return Ok(None) };
        let view = self.look_at_fleet(self.ledger_to_read()?)?;
        let allowance = &self.board(&view).pools[pool];
        allowance
            .closed
            .as_ref()
            .map_or(Ok(allowance.usd_left), |closed| anyhow::bail!("pool {pool} is closed: {}", closed.why))
    }

    /// A stretch of the queue, in the order that the next claim will go by.
    pub fn queue(
        &self,
        view: &View,
        agent: Option<&str>,
        search: &str,
        part: Part,
        stretch: Range<usize>,
    ) -> Result<Queue> {
        self.as_next_claim(view, |policy| {
            Board::new(&view.snapshot, policy).queue(agent, search, part, stretch)
        })
    }

    pub fn status(&self, view: &mut View) -> Result<Status> {
        let review = self.review_queue(view)?;
        let leases = view.snapshot.fleet.running.iter();
        let running =
            view.ledger.read(|tx| leases.map(|lease| tx.session(lease.session)).collect::<Result<_, _>>())?;
        let board = self.board(view);
        let pools = board
            .pools
            .iter()
            .map(|(pool, allowance)| PoolStatus { pool: (*pool).to_owned(), allowance: allowance.clone() });
        Ok(Status {
            now: view.snapshot.now,
            supply: board.verdict(),
            diagnosis: diagnose(&board),
            ready: board.ready().len(),
            paused: view.snapshot.fleet.paused.clone(),
            agents: board.agents().into_iter().map(|agent| board.status_of(agent)).collect(),
            pools: pools.collect(),
            running,
            offers: view.snapshot.fleet.offers.clone(),
            review,
            problems: view.problems.clone(),
        })
    }
}

fn diagnose<'a>(board: &'a Board<'a>) -> Diagnosis {
    let (snapshot, lanes) = (board.snapshot, board.lanes());
    let unknown = (snapshot.unreadable.iter().map(|(name, why)| ("source", name, why)))
        .chain(lanes.iter().filter_map(|lane| Some(("lane", &lane.lane, lane.why.as_ref()?))))
        .chain(snapshot.gates.iter().filter_map(|(name, value)| Some(("gate", name, value.as_ref().err()?))))
        .chain(
            snapshot
                .fleet
                .pools
                .iter()
                .filter_map(|(name, pool)| Some(("pool", name, pool.unreadable.as_ref()?))),
        )
        .chain(snapshot.fleet.unknown_history.iter().map(|(name, why)| ("history of", name, why)));
    Diagnosis {
        asks: board.asks(),
        withheld: board
            .withheld()
            .into_iter()
            .map(|(name, mean)| Withheld { category: name.to_owned(), mean })
            .collect(),
        unknown: unknown.map(|(what, name, why)| format!("{what} {name}: {why}")).collect(),
        lanes,
    }
}
