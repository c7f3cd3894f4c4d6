//! What is kept of a claim, so that it can be decided again and each term's effect can be counted.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::ranking::{Ranked, Ranking, class};
use crate::refusal::Refusal;
use crate::{Board, Candidate, Fleet, Kind, Question, Snapshot, Standing, WorkId};

/// How many candidates are kept for each reason to keep one. It bounds the facts whatever the backlog.
const KEPT: usize = 12;

/// A decision's facts, cut down to the candidates that had a chance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub question: Question,
    pub snapshot: Snapshot,
}

/// For each term or rule that gave points to any candidate or refused one: would the choice have
/// differed without it?
pub type Effects = BTreeMap<String, bool>;

impl<'a> Board<'a> {
    pub fn evidence(&'a self, question: &'a Question) -> (Facts, Effects) {
        let (seats, _) = self.free_seats(question.agent.as_deref());
        let mut ranking = Ranking::new(self, &seats);
        let best = ranking.sort(KEPT).to_vec();
        let rivals = self.rivals(&ranking);
        let is_best =
            |rival: &Ranked<'_>| best.first().is_some_and(|best| best.candidate.key == rival.candidate.key);
        let was_free = question.only.is_none();
        let effects =
            rivals.iter().map(|(name, rival)| ((*name).to_owned(), was_free && !is_best(rival))).collect();

        // The best of each lane and category could win under other weights.
        let mut leaders: BTreeMap<_, Ranked<'_>> = BTreeMap::new();
        for ranked in &ranking.admitted {
            let work = &ranked.candidate.work;
            let leader =
                leaders.entry((class(ranked.candidate), &work.source, &work.category)).or_insert(*ranked);
            *leader = std::cmp::min_by(*leader, *ranked, Ranked::order);
        }
        // One sound candidate decides whether a low category is dragged.
        let sound = leaders.values().find(|leader| self.standing(leader.candidate) == Standing::Sound);
        let ranked = best.iter().chain(rivals.values()).chain(leaders.values().take(2 * KEPT)).chain(sound);
        let mut kept: BTreeSet<&WorkId> = ranked.map(|ranked| &ranked.candidate.key).collect();
        // Refused work could be admitted under another policy, unless its tracker holds it.
        let mut seen = BTreeSet::new();
        let refused = ranking.refused.iter().filter(|(candidate, refusal)| {
            !matches!(refusal, Refusal::Held(_) | Refusal::Leased(_) | Refusal::InReview(_))
                && seen.insert((&candidate.work.source, refusal.reason()))
        });
        kept.extend(refused.take(KEPT).map(|(candidate, _)| &candidate.key));
        if let Some(only) = &question.only {
            let selects = self.snapshot.selects(only);
            let asked = ranking.admitted.iter().filter(|ranked| selects(ranked.candidate));
            kept.extend(asked.min_by(|a, b| a.order(b)).map(|ranked| &ranked.candidate.key));
        }
        let candidates = self.snapshot.candidates.iter().filter(|candidate| kept.contains(&candidate.key));
        let snapshot = self.snapshot.with_only(candidates.cloned().collect(), question.agent.as_deref());
        (Facts { question: question.clone(), snapshot }, effects)
    }

    /// For each term or rule that fired, the work that would come first without it.
    fn rivals<'r>(&self, ranking: &Ranking<'r>) -> BTreeMap<&'r str, Ranked<'r>> {
        let Some(best) = ranking.admitted.first().copied() else { return BTreeMap::new() };
        let mut points: Vec<(&str, usize, f64)> = Vec::new();
        let mut rivals = BTreeMap::new();
        // Scores cannot lift work out of its class, so only that class has rivals.
        let in_reach = |ranked: &Ranked<'_>| {
            (ranked.offered, class(ranked.candidate)) == (best.offered, class(best.candidate))
        };
        let mut contenders = Vec::new();
        for ranked in &ranking.admitted {
            let contends = in_reach(ranked);
            ranking.subject(ranked.candidate, ranked.agent).score(&mut |name, given, _| {
                rivals.entry(name).or_insert(best);
                points.extend(contends.then_some((name, contenders.len(), given)));
            });
            contenders.extend(contends.then_some(*ranked));
        }
        for (name, rival) in &mut rivals {
            let mut without = contenders.clone();
            for (_, index, given) in points.iter().filter(|(term, ..)| term == name) {
                without[*index].score -= given;
            }
            // Taking a term out of a sum can leave a last bit behind, which must not break a tie.
            without.iter_mut().for_each(|ranked| ranked.score = (ranked.score * 1e9).round() / 1e9 + 0.0);
            *rival = without.into_iter().min_by(Ranked::order).unwrap_or(best);
        }
        for (candidate, refusal) in &ranking.refused {
            if let Refusal::Rule { rule, .. } = refusal {
                let score = ranking.subject(candidate, best.agent).score(&mut |_, _, _| {});
                let freed = Ranked { candidate, agent: best.agent, offered: false, score };
                let rival = rivals.entry(rule.name.as_str()).or_insert(best);
                *rival = std::cmp::min_by(*rival, freed, Ranked::order);
            }
        }
        rivals
    }
}

impl Snapshot {
    /// The same facts for fewer candidates and one agent.
    fn with_only(&self, candidates: Vec<Candidate>, agent: Option<&str>) -> Self {
        let fleet = &self.fleet;
        let is_agent = |name: &String| agent.is_none_or(|agent| agent == name);
        let categories: BTreeSet<&String> =
            candidates.iter().map(|candidate| &candidate.work.category).collect();
        let touched: BTreeSet<String> = candidates.iter().flat_map(Candidate::touches).collect();
        let is_kept = |work: &crate::Work| candidates.iter().any(|candidate| candidate.key == work.key());
        let matters = |lease: &&crate::Lease| {
            is_agent(&lease.agent)
                || lease.for_review
                || lease.touches.iter().any(|key| touched.contains(key))
        };
        let has_lanes = candidates.iter().any(|candidate| candidate.work.kind != Kind::Task);
        let fleet = Fleet {
            agents: fleet.agents.iter().filter(|(name, _)| is_agent(name)).map(clone_entry).collect(),
            unknown_history: BTreeMap::new(),
            paused: fleet.paused.clone(),
            pools: fleet.pools.clone(),
            running: fleet.running.iter().filter(matters).take(4 * KEPT).cloned().collect(),
            offers: fleet.offers.iter().filter(|offer| is_kept(&offer.work)).cloned().collect(),
            review: fleet.review.iter().take(4 * KEPT).cloned().collect(),
            recent: fleet.recent.clone(),
            quality: fleet
                .quality
                .iter()
                .filter(|(name, _)| categories.contains(name))
                .map(clone_entry)
                .collect(),
            sessions_today: fleet.sessions_today.clone(),
        };
        Self {
            checkout: self.checkout.clone(),
            candidates,
            spent: BTreeMap::new(),
            lanes: if has_lanes { self.lanes.clone() } else { BTreeMap::new() },
            gates: self.gates.clone(),
            unreadable: BTreeMap::new(),
            fleet,
            ..*self
        }
    }
}

fn clone_entry<V: Clone>((name, value): (&String, &V)) -> (String, V) {
    (name.clone(), value.clone())
}
