//! Grades and drag by category, and whether a drag did any good.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;

use super::{Sample, entry};
use crate::quality::{DRAG_WINDOW, PAR};
use crate::ranking::Ranking;
use crate::{Board, Decision, Standing};

const SESSIONS_TO_RECHECK: usize = 14;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CategoryQuality {
    pub category: String,
    /// Of its last 15 grades.
    pub n: usize,
    pub mean: f64,
    pub drag: Drag,
    pub recheck: Option<Recheck>,
}

crate::words! {
    pub enum Drag {
        None = "none",
        Borderline = "borderline",
        Applied = "applied",
        Withheld = "withheld",
    }
}

crate::words! {
    pub enum Recheck {
        Pending = "pending",
        Recovered = "recovered",
        Redirected = "redirected",
        SupplyBound = "supply-bound",
    }
}

crate::words! {
    /// What a change of policy does to a choice.
    pub enum Redirection {
        NoEffect = "no-effect",
        Redirects = "redirects",
        Shuffles = "shuffles",
    }
}

#[derive(Clone, Default)]
pub struct QualityTally {
    sessions: usize,
    categories: BTreeMap<String, Grades>,
    /// The category and grade of the latest sessions.
    latest: VecDeque<(String, Option<f64>)>,
}

#[derive(Clone, Default)]
struct Grades {
    last: VecDeque<f64>,
    /// How many sessions there had been when it last turned low.
    turned_low: Option<usize>,
}

impl Grades {
    fn mean(&self) -> f64 {
        self.last.iter().sum::<f64>() / self.last.len() as f64
    }

    fn standing(&self) -> Standing {
        Standing::of(self.last.len() as u32, self.mean())
    }
}

impl QualityTally {
    pub fn add(&mut self, sample: &Sample<'_>) {
        if !sample.counts() {
            return;
        }
        self.sessions += 1;
        let grade = sample.grade.map(|grade| grade.get());
        push(&mut self.latest, (sample.category.to_owned(), grade), SESSIONS_TO_RECHECK);
        let Some(grade) = grade else { return };
        let grades = entry(&mut self.categories, sample.category);
        let was_low = grades.standing() == Standing::Low;
        push(&mut grades.last, grade, DRAG_WINDOW);
        if !was_low && grades.standing() == Standing::Low {
            grades.turned_low = Some(self.sessions);
        }
    }

    /// Of its last 15 grades so far.
    pub fn mean_of(&self, category: &str) -> Option<f64> {
        self.categories.get(category).map(Grades::mean)
    }

    /// Worst first.
    pub fn report(&self, board: &Board<'_>) -> Vec<CategoryQuality> {
        let dragged = board.dragged();
        let row = |(category, grades): (&String, &Grades)| CategoryQuality {
            category: category.clone(),
            n: grades.last.len(),
            mean: grades.mean(),
            drag: match grades.standing() {
                Standing::Sound => Drag::None,
                Standing::Borderline => Drag::Borderline,
                Standing::Low if dragged(category) => Drag::Applied,
                Standing::Low => Drag::Withheld,
            },
            recheck: grades.turned_low.map(|then| self.recheck(category, grades, self.sessions - then)),
        };
        let mut rows: Vec<_> = self.categories.iter().map(row).collect();
        rows.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        rows
    }

    fn recheck(&self, category: &str, grades: &Grades, sessions_since: usize) -> Recheck {
        let elsewhere = self.latest.iter().filter(|(other, _)| other != category);
        let graded: Vec<f64> = elsewhere.clone().filter_map(|(_, grade)| *grade).collect();
        let did_well = !graded.is_empty() && graded.iter().sum::<f64>() / graded.len() as f64 >= PAR;
        if sessions_since < SESSIONS_TO_RECHECK {
            Recheck::Pending
        } else if grades.standing() != Standing::Low {
            Recheck::Recovered
        } else if elsewhere.count() * 2 > SESSIONS_TO_RECHECK && did_well {
            Recheck::Redirected
        } else {
            Recheck::SupplyBound
        }
    }
}

fn push<T>(queue: &mut VecDeque<T>, value: T, limit: usize) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(value);
}

impl Board<'_> {
    /// Whether a low category has somewhere better to send the agent. One with no work of its own is
    /// judged by whether there is any better work at all.
    fn dragged(&self) -> impl Fn(&str) -> bool + use<> {
        let seats = self.seats(None);
        let ranking = Ranking::new(self, &seats);
        let admitted = || ranking.admitted.iter().map(|ranked| ranked.candidate);
        let any_sound = admitted().any(|candidate| self.standing(candidate) == Standing::Sound);
        let mut has_better = BTreeMap::new();
        for candidate in admitted() {
            *entry(&mut has_better, &candidate.work.category) |= ranking.has_better(candidate);
        }
        move |category| has_better.get(category).copied().unwrap_or(any_sound)
    }

    /// The low categories among open work whose drag is withheld, with their means.
    pub fn withheld(&self) -> Vec<(&str, f64)> {
        let qualities = self.snapshot.fleet.quality.iter();
        let mut low: Vec<_> = qualities.filter(|(_, quality)| quality.standing() == Standing::Low).collect();
        if !low.is_empty() {
            let dragged = self.dragged();
            low.retain(|(category, _)| !dragged(category));
        }
        low.into_iter().map(|(category, quality)| (category.as_str(), quality.mean)).collect()
    }

    pub fn redirection(&self, before: &Decision, after: &Decision) -> Redirection {
        let key = |decision: &Decision| decision.chosen().map(|chosen| chosen.work.key());
        let is_sound = |category| {
            self.snapshot.fleet.quality.get(category).is_none_or(|of| of.standing() == Standing::Sound)
        };
        if key(before) == key(after) {
            Redirection::NoEffect
        } else if after.chosen().is_some_and(|chosen| is_sound(&chosen.work.category)) {
            Redirection::Redirects
        } else {
            Redirection::Shuffles
        }
    }
}
