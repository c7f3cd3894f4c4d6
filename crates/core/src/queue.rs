//! All open work in order: what is next, and what is held back and by what.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use serde::Serialize;

use crate::ranking::{Ranking, class};
use crate::{Board, Candidate, Reason, Scored};

/// The part of the queue to list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Admitted,
    /// For this reason, or for any but that it is running.
    Held(Option<Reason>),
}

/// Counts cover all that was searched for, and `entries` only the stretch that was asked for.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Queue {
    pub admitted: usize,
    pub held: BTreeMap<Reason, usize>,
    /// All of that which is not running.
    pub stuck: usize,
    /// How long the listed part is.
    pub total: usize,
    pub entries: Vec<Queued>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Queued {
    #[serde(flatten)]
    pub scored: Scored,
    /// Among all admitted work, from 1.
    pub place: Option<usize>,
    pub reason: Option<Reason>,
    pub why: Option<String>,
    /// When the refusal may end by itself.
    pub until: Option<Timestamp>,
}

impl<'a> Board<'a> {
    /// Lists the work that has every word of `search` in its name, title, category or labels.
    pub fn queue(&'a self, agent: Option<&'a str>, search: &str, part: Part, stretch: Range<usize>) -> Queue {
        let seats = self.seats(agent);
        let mut ranking = Ranking::new(self, &seats);
        let words: Vec<String> = search.split_whitespace().map(str::to_lowercase).collect();
        let found = |candidate: &Candidate| words.is_empty() || has_all(candidate, &words);

        // A place counts the work that the search leaves out.
        ranking.sort(if words.is_empty() { stretch.end } else { usize::MAX });
        let admitted: Vec<_> = (1..).zip(&ranking.admitted).filter(|(_, one)| found(one.candidate)).collect();
        let mut refused: Vec<_> = ranking.refused.iter().filter(|(candidate, _)| found(candidate)).collect();
        let mut held = BTreeMap::new();
        refused.iter().for_each(|(_, refusal)| *held.entry(refusal.reason()).or_default() += 1);
        let stuck = refused.len() - held.get(&Reason::Leased).unwrap_or(&0);

        let (total, entries) = match part {
            Part::Admitted => {
                let listed = admitted.iter().take(stretch.end).skip(stretch.start);
                let entries = listed.map(|(place, ranked)| Queued {
                    scored: ranking.scored(ranked.candidate, ranked.agent),
                    place: Some(*place),
                    reason: None,
                    why: None,
                    until: None,
                });
                (admitted.len(), entries.collect())
            }
            Part::Held(reason) => {
                refused.retain(|(_, refusal)| {
                    reason.map_or(refusal.reason() != Reason::Leased, |reason| reason == refusal.reason())
                });
                refused.sort_unstable_by_key(|(candidate, _)| (class(candidate), &candidate.key));
                let listed = refused.iter().take(stretch.end).skip(stretch.start);
                let entries = listed.map(|(candidate, refusal)| Queued {
                    scored: ranking.scored(candidate, agent),
                    place: None,
                    reason: Some(refusal.reason()),
                    why: Some(refusal.to_string()),
                    until: refusal.until(),
                });
                (refused.len(), entries.collect())
            }
        };
        Queue { admitted: admitted.len(), held, stuck, total, entries }
    }
}

fn has_all(Candidate { key, work, labels, .. }: &Candidate, words: &[String]) -> bool {
    let text = [key.as_str(), &work.title, &work.category, &labels.join(" ")].join(" ").to_lowercase();
    words.iter().all(|word| text.contains(word))
}
