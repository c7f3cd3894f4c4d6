//! A CASCADE-style scorer: tiers, then Thompson sampling with boosts, caps, penalties and back-off.
//!
//! It is spared the best-known faults of its kind: it knows which items are used, and outages do not grade.

use std::collections::VecDeque;

use rand_distr::{Beta, Distribution};
use weir_core::{Ending, Outcome, Priority};

use super::retries::{Retries, hours};
use crate::scenario::Dice;
use crate::search::{Knob, Settings};
use crate::view::{Answer, DAY, Job, Minute, Scheduler, Setup, View};

pub(super) const KNOBS: [Knob; 14] = [
    Knob("thompson", 0.0, 6.0, 30.0),
    Knob("memory_sessions", 3.0, 20.0, 200.0),
    Knob("diversity", 0.0, 1.0, 4.0),
    Knob("lane_cap", 1.0, 6.0, 48.0),
    Knob("stale", 0.0, 3.5, 8.0),
    Knob("drag", 0.0, 2.0, 6.0),
    Knob("least_score", -4.0, 2.0, 8.0),
    Knob("back_off_hours", 0.1, 2.0, 48.0),
    Knob("back_off_growth", 1.0, 2.0, 4.0),
    Knob("item", -3.0, 1.0, 6.0),
    Knob("priority", 0.5, 4.0, 30.0),
    Knob("started", 0.0, 4.0, 30.0),
    Knob("retry", 0.0, 2.0, 10.0),
    Knob("unblocks", 0.0, 1.0, 6.0),
];

const DIVERSITY_WINDOW: usize = 5;
const DRAG_WINDOW: usize = 15;
const LONGEST_BACK_OFF: Minute = 2 * DAY;

pub(super) struct Cascade<'a> {
    setup: &'a Setup,
    weights: Weights,
    retries: Retries,
    dice: Dice,
    categories: Vec<Category>,
    /// The categories of the latest sessions.
    recent: VecDeque<usize>,
    /// By agent: the category of its session.
    working_on: Vec<usize>,
    /// When it last found nothing to do. It does not draw again for each agent that is free.
    idled_at: Option<Minute>,
}

struct Weights {
    thompson: f64,
    kept: f64,
    diversity: f64,
    lane_cap: u32,
    stale: f64,
    drag: f64,
    least_score: f64,
    back_off_hours: f64,
    back_off_growth: f64,
    item: f64,
    priority: f64,
    started: f64,
    retry: f64,
    unblocks: f64,
}

#[derive(Debug, Clone, Default)]
struct Category {
    /// The sums of grades, and of what they fell short of 1, with older ones discounted.
    good: f64,
    bad: f64,
    grades: VecDeque<f64>,
    /// A day, and its sessions on that day.
    today: (Minute, u32),
    no_ops: i32,
    not_before: Minute,
}

impl<'a> Cascade<'a> {
    pub(super) fn new(setup: &'a Setup, seed: u64, settings: &Settings) -> Self {
        let weights = Weights {
            thompson: settings["thompson"],
            kept: 1.0 - 1.0 / settings["memory_sessions"],
            diversity: settings["diversity"],
            lane_cap: settings["lane_cap"].round() as u32,
            stale: settings["stale"],
            drag: settings["drag"],
            least_score: settings["least_score"],
            back_off_hours: settings["back_off_hours"],
            back_off_growth: settings["back_off_growth"],
            item: settings["item"],
            priority: settings["priority"],
            started: settings["started"],
            retry: settings["retry"],
            unblocks: settings["unblocks"],
        };
        Self {
            setup,
            weights,
            retries: Retries::new(setup.agents, settings),
            dice: Dice::new(seed, "cascade"),
            categories: vec![Category::default(); setup.categories()],
            recent: VecDeque::new(),
            working_on: vec![0; setup.agents],
            idled_at: None,
        }
    }

    /// Urgent tasks, then the others. Each candidate is its job, its category and its own points.
    fn tasks(&self, view: &View) -> Vec<(Job, usize, f64)> {
        let mut ready: Vec<_> = self.retries.ready_tasks(view).collect();
        if ready.iter().any(|(ticket, _)| ticket.priority == Priority::Urgent) {
            ready.retain(|(ticket, _)| ticket.priority == Priority::Urgent);
        }
        if ready.is_empty() {
            return Vec::new();
        }
        let required: Vec<usize> = view.open.iter().filter_map(|ticket| ticket.requires).collect();
        let weights = &self.weights;
        let candidates = ready.into_iter().map(|(ticket, record)| {
            let points = weights.started * f64::from(record.started)
                + weights.unblocks * required.iter().filter(|id| **id == ticket.id).count() as f64
                - weights.priority * f64::from(ticket.priority as u8)
                - weights.retry * f64::from(record.misses);
            (Job::Task(ticket.id), ticket.category, points)
        });
        candidates.collect()
    }

    fn lanes(&self, view: &View) -> Vec<(Job, usize, f64)> {
        let (mut candidates, day) = (Vec::new(), view.now / DAY);
        for (lane, base) in self.setup.standing.iter().enumerate() {
            candidates.push((Job::Standing(lane), self.setup.standing_category(lane), *base));
        }
        for (feed, base) in self.setup.feeds.iter().enumerate() {
            let (category, is_stale) =
                (self.setup.feed_category(feed), view.digests[feed].produced_at / DAY < day);
            let base = base + self.weights.item - self.weights.stale * f64::from(is_stale);
            candidates.extend(
                self.retries.ready_items(feed, view).map(|(job, points)| (job, category, base + points)),
            );
            candidates.extend(is_stale.then_some((Job::Refresh(feed), category, base)));
        }
        candidates.retain(|(job, category, _)| {
            let category = &self.categories[*category];
            let is_capped = category.today.0 == day && category.today.1 >= self.weights.lane_cap;
            let backs_off = view.now < category.not_before && !matches!(job, Job::Item { .. });
            !is_capped && !backs_off && !view.is_running(*job)
        });
        candidates
    }

    /// Adds each category's points. Of equals, the first wins.
    fn best(&mut self, candidates: Vec<(Job, usize, f64)>) -> Option<(Job, usize, f64)> {
        let mut drawn = Vec::new();
        let scored = candidates.into_iter().map(|(job, category, points)| {
            drawn.resize(self.categories.len(), None);
            (job, category, points + *drawn[category].get_or_insert_with(|| self.draw(category)))
        });
        scored.min_by(|a, b| b.2.total_cmp(&a.2))
    }

    fn draw(&mut self, id: usize) -> f64 {
        let (category, weights) = (&self.categories[id], &self.weights);
        let beta = Beta::new(1.0 + category.good, 1.0 + category.bad).expect("both are positive");
        let count = category.grades.len();
        let drags = count >= 10 && category.grades.iter().sum::<f64>() < 0.5 * count as f64;
        weights.thompson * (beta.sample(&mut self.dice.0) - 0.5) - weights.drag * f64::from(drags)
            + weights.diversity * f64::from(!self.recent.contains(&id))
    }

    fn choose(&mut self, view: &View) -> Option<(Job, usize, f64)> {
        self.best(self.tasks(view)).or_else(|| {
            let lanes = self.retries.lanes_may_run(view).then(|| self.lanes(view))?;
            self.best(lanes).filter(|(_, _, score)| *score >= self.weights.least_score)
        })
    }
}

impl Scheduler for Cascade<'_> {
    fn claim(&mut self, agent: usize, view: &View) -> Answer {
        if self.idled_at == Some(view.now) || !self.retries.may_work(agent, view) {
            return super::poll(view);
        }
        let Some((job, id, _)) = self.choose(view) else {
            self.idled_at = Some(view.now);
            return super::poll(view);
        };
        self.working_on[agent] = id;
        self.recent.push_front(id);
        self.recent.truncate(DIVERSITY_WINDOW);
        Answer::Work(job)
    }

    fn finish(&mut self, agent: usize, job: Job, ending: &Ending, view: &View) {
        self.retries.finish(agent, job, ending, view.now);
        if ending.outcome == Outcome::Unavailable {
            return;
        }
        let (category, weights, day) =
            (&mut self.categories[self.working_on[agent]], &self.weights, view.now / DAY);
        category.today = (day, if category.today.0 == day { category.today.1 + 1 } else { 1 });
        if let Some(grade) = ending.grade.map(weir_core::Grade::get) {
            category.good = category.good * weights.kept + grade;
            category.bad = category.bad * weights.kept + 1.0 - grade;
            category.grades.push_front(grade);
            category.grades.truncate(DRAG_WINDOW);
        }
        if ending.outcome.delivers() {
            category.no_ops = 0;
        } else if matches!(job, Job::Standing(_) | Job::Refresh(_)) {
            let wait = hours(weights.back_off_hours * weights.back_off_growth.powi(category.no_ops));
            category.not_before = view.now + wait.min(LONGEST_BACK_OFF);
            category.no_ops += 1;
        }
    }
}
