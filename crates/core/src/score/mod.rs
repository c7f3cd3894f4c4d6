//! A score is the sum of named terms, each with its points and a sentence.

mod balance;
mod grades;
mod lane;
mod task;

use serde::{Deserialize, Serialize};

use crate::{Board, Candidate, Effect};

/// Each term's weight, under its name in `[terms]`. 0 turns a term off.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Weights {
    pub base: f64,
    pub unblocks: f64,
    pub age: f64,
    pub retry: f64,
    pub steering_gap: f64,
    pub freshness: f64,
    pub stale_supply: f64,
    pub monotony: f64,
    pub family_saturation: f64,
    pub quality: f64,
    pub quality_drag: f64,
}

impl Default for Weights {
    fn default() -> Self {
        Self {
            base: 1.0,
            unblocks: 1.0,
            age: 1.0,
            retry: -3.0,
            steering_gap: 2.0,
            freshness: 1.0,
            stale_supply: -3.5,
            monotony: -0.5,
            family_saturation: -1.5,
            quality: 6.0,
            quality_drag: -2.0,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Term {
    pub name: String,
    pub points: f64,
    pub why: String,
}

type BuiltIn = fn(&Subject<'_>, &mut Tally<'_, '_>);

/// The built-in terms, in the order in which a score lists them.
const TERMS: [(&str, BuiltIn); 11] = [
    ("base", lane::base),
    ("unblocks", task::unblocks),
    ("age", task::age),
    ("retry", task::retry),
    ("steering_gap", balance::steering_gap),
    ("freshness", lane::freshness),
    ("stale_supply", lane::stale_supply),
    ("monotony", balance::monotony),
    ("family_saturation", balance::family_saturation),
    ("quality", grades::quality),
    ("quality_drag", grades::quality_drag),
];

pub fn built_in_terms() -> impl Iterator<Item = &'static str> {
    TERMS.iter().map(|(name, _)| *name)
}

/// The work to be scored, and its surroundings.
pub(crate) struct Subject<'a> {
    pub board: &'a Board<'a>,
    pub candidate: &'a Candidate,
    pub agent: Option<&'a str>,
    /// Work of the same tier and priority is admitted whose category is neither low nor borderline.
    pub has_better: bool,
}

/// Receives a term's name, its points, and the means to write its sentence.
type Listener<'l, 'a> = &'l mut dyn FnMut(&'a str, f64, &dyn Fn() -> String);

/// A term gives its points and its sentence in one call, so they cannot disagree. The sentence is only
/// written if someone will read it.
struct Tally<'l, 'a> {
    name: &'a str,
    score: f64,
    listener: Listener<'l, 'a>,
}

impl Tally<'_, '_> {
    fn add(&mut self, points: f64, why: impl Fn() -> String) {
        if points != 0.0 {
            self.score += points;
            (self.listener)(self.name, points, &why);
        }
    }
}

impl<'a> Subject<'a> {
    /// The score, with each term that gave points told to `listener`.
    pub(crate) fn score(&self, listener: Listener<'_, 'a>) -> f64 {
        let mut tally = Tally { name: "", score: 0.0, listener };
        for (name, term) in TERMS {
            tally.name = name;
            term(self, &mut tally);
        }
        let mut scope = None;
        for rule in &self.board.policy.rules {
            if let (Effect::Points(points), Some(shared)) = (rule.effect, &self.board.scope)
                && rule.matches(scope.get_or_insert_with(|| shared.of(self.candidate, self.agent)))
                    == Ok(true)
            {
                tally.name = &rule.name;
                tally.add(points, || rule.when.clone());
            }
        }
        tally.score
    }

    pub(crate) fn terms(&self) -> (f64, Vec<Term>) {
        let mut terms = Vec::new();
        let score = self
            .score(&mut |name, points, why| terms.push(Term { name: name.to_owned(), points, why: why() }));
        (score, terms)
    }

    fn weights(&self) -> &Weights {
        &self.board.policy.weights
    }

    fn category(&self) -> &str {
        &self.candidate.work.category
    }
}
