//! Admits every candidate, scores those that pass, and puts them in order.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::admission::Seat;
use crate::refusal::Refusal;
use crate::score::Subject;
use crate::{Board, Candidate, Priority, Reason, Scored, Standing};

pub(crate) struct Ranking<'a> {
    board: &'a Board<'a>,
    /// In no order until [`Ranking::sort`].
    pub admitted: Vec<Ranked<'a>>,
    pub refused: Vec<(&'a Candidate, Refusal<'a>)>,
    /// The tiers and priorities in which admitted work has a category that is neither low nor borderline.
    sound: BTreeSet<(u8, Priority)>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Ranked<'a> {
    pub candidate: &'a Candidate,
    /// The first agent that may take it.
    pub agent: Option<&'a str>,
    pub offered: bool,
    pub score: f64,
}

impl<'a> Ranking<'a> {
    pub(crate) fn new(board: &'a Board<'a>, seats: &'a [Seat<'a>]) -> Self {
        let mut ranking = Self { board, admitted: Vec::new(), refused: Vec::new(), sound: BTreeSet::new() };
        for candidate in &board.snapshot.candidates {
            match board.admit(candidate, seats) {
                Ok(seat) => ranking.admitted.push(Ranked {
                    candidate,
                    agent: seat.and_then(|seat| seat.name),
                    offered: board.offer(candidate).is_some(),
                    score: 0.0,
                }),
                Err(refusal) => ranking.refused.push((candidate, refusal)),
            }
        }
        let sound =
            ranking.admitted.iter().filter(|ranked| board.standing(ranked.candidate) == Standing::Sound);
        ranking.sound = sound.map(|ranked| class(ranked.candidate)).collect();
        for index in 0..ranking.admitted.len() {
            let Ranked { candidate, agent, .. } = ranking.admitted[index];
            ranking.admitted[index].score = ranking.subject(candidate, agent).score(&mut |_, _, _| {});
        }
        ranking
    }

    /// Puts the best `count` first, in order. Sorting the rest would be most of a decision's cost.
    pub(crate) fn sort(&mut self, count: usize) -> &[Ranked<'a>] {
        let count = count.min(self.admitted.len());
        if count < self.admitted.len() {
            self.admitted.select_nth_unstable_by(count, Ranked::order);
        }
        self.admitted[..count].sort_unstable_by(Ranked::order);
        &self.admitted[..count]
    }

    pub(crate) fn subject(&self, candidate: &'a Candidate, agent: Option<&'a str>) -> Subject<'a> {
        Subject { board: self.board, candidate, agent, has_better: self.has_better(candidate) }
    }

    pub(crate) fn has_better(&self, candidate: &Candidate) -> bool {
        self.sound.contains(&class(candidate))
    }

    pub(crate) fn scored(&self, candidate: &'a Candidate, agent: Option<&'a str>) -> Scored {
        let (score, terms) = self.subject(candidate, agent).terms();
        Scored { work: candidate.work.clone(), score, terms }
    }

    pub(crate) fn refusal_counts(&self) -> BTreeMap<Reason, usize> {
        let mut counts = self.board.snapshot.spent.clone();
        for (_, refusal) in &self.refused {
            *counts.entry(refusal.reason()).or_default() += 1;
        }
        counts.retain(|_, count| *count > 0);
        counts
    }
}

impl Ranked<'_> {
    /// An offer first; then by tier, priority, score, age and id.
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (self.candidate, other.candidate);
        let created = |candidate: &Candidate| candidate.created.unwrap_or(Timestamp::MAX);
        (other.offered.cmp(&self.offered))
            .then_with(|| class(ours).cmp(&class(theirs)))
            .then_with(|| other.score.total_cmp(&self.score))
            .then_with(|| created(ours).cmp(&created(theirs)))
            .then_with(|| ours.key.cmp(&theirs.key))
    }
}

/// Scores only order work within one class.
pub(crate) fn class(candidate: &Candidate) -> (u8, Priority) {
    (candidate.work.tier, candidate.work.priority)
}

impl Board<'_> {
    pub(crate) fn standing(&self, candidate: &Candidate) -> Standing {
        self.snapshot
            .fleet
            .quality
            .get(&candidate.work.category)
            .map_or(Standing::Sound, |quality| quality.standing())
    }
}
