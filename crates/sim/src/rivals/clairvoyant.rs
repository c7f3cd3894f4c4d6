//! The ceiling: a scheduler that knows every hidden truth, down to how each session would turn out.
//!
//! It starts only what will yield more than the week's price for the quota that it uses, and of that, first
//! what loses most by waiting. It never tries a hopeless task, an empty lane or a faulty agent.

use weir_core::{Ending, Outcome};

use crate::scenario::{Nature, Scenario};
use crate::search::{Knob, Settings};
use crate::truth::{LOOKING, Prospect, Truth, Yield};
use crate::view::{Answer, DAY, Job, Minute, Scheduler, Ticket, View, WEEK};

pub(super) const KNOBS: [Knob; 9] = [
    Knob("price", 0.01, 0.25, 2.0),
    Knob("price_in_week_1", 0.1, 1.0, 4.0),
    Knob("price_in_week_2", 0.1, 1.0, 4.0),
    Knob("price_in_week_3", 0.1, 1.0, 4.0),
    Knob("price_in_week_4", 0.1, 1.0, 4.0),
    // When the five-hour window is nearly full.
    Knob("price_when_short", 1.0, 1.5, 8.0),
    Knob("dependents", 0.0, 0.7, 1.0),
    Knob("lane_half_life_days", 1.0, 8.0, 60.0),
    Knob("refresh_gain", 0.0, 0.5, 1.5),
];

pub(super) struct Clairvoyant<'a> {
    /// Kept in step with the fleet's own.
    truth: Truth<'a>,
    /// By week.
    prices: [f64; 4],
    price_when_short: f64,
    dependents: f64,
    lane_half_life: f64,
    refresh_gain: f64,
    /// By agent.
    sessions: Vec<Yield>,
    /// The tasks that have asked their question.
    asked: Vec<usize>,
    /// When it last found nothing worth doing.
    idled_at: Option<Minute>,
}

impl<'a> Clairvoyant<'a> {
    pub(super) fn new(scenario: &'a Scenario, settings: &Settings) -> Self {
        Self {
            truth: Truth::new(scenario),
            prices: [1, 2, 3, 4].map(|week| settings["price"] * settings[&format!("price_in_week_{week}")]),
            price_when_short: settings["price_when_short"],
            dependents: settings["dependents"],
            lane_half_life: settings["lane_half_life_days"] * f64::from(DAY),
            refresh_gain: settings["refresh_gain"],
            sessions: vec![Yield::UNAVAILABLE; scenario.world.agents],
            asked: Vec::new(),
            idled_at: None,
        }
    }

    fn choose(&self, view: &View) -> Option<Job> {
        let is_short = view.used()[0] >= 0.7;
        let price =
            self.prices[(view.now / WEEK) as usize % 4] * if is_short { self.price_when_short } else { 1.0 };
        let ready = view.open.iter().filter(|ticket| {
            ticket.requires.is_none() && (ticket.answered || !self.asked.contains(&ticket.id))
        });
        let tasks = ready.filter_map(|ticket| {
            let (gain, loss, cost) = self.task(ticket, price, view)?;
            (gain > 0.0).then_some((Job::Task(ticket.id), loss / cost))
        });
        let standing =
            (0..self.truth.scenario.lanes.len()).map(|lane| (Job::Standing(lane), self.lane_half_life));
        let items = view.digests.iter().enumerate().flat_map(|(feed, digest)| {
            digest.items.iter().map(move |&(story, _)| (Job::Item { feed, story }, f64::from(DAY)))
        });
        let lanes = standing.chain(items).filter_map(|(job, half_life)| {
            let prospect = self.truth.prospect(job, view)?;
            (self.gain(prospect, price, view)? > 0.0)
                .then_some((job, prospect.value / half_life / prospect.cost))
        });
        let refreshes = (0..view.digests.len()).filter_map(|feed| self.refresh(feed, price, view));
        let free = tasks.chain(lanes).chain(refreshes).filter(|(job, _)| !view.is_running(*job));
        free.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(job, _)| job)
    }

    /// What finishing a task gains and what it loses by a minute's wait, both with its dependents; and its cost.
    fn task(&self, ticket: &Ticket, price: f64, view: &View) -> Option<(f64, f64, f64)> {
        let task = &self.truth.scenario.tasks[ticket.id];
        if !matches!(task.nature, Nature::Doable { .. }) {
            return None;
        }
        let prospect = self.truth.prospect(Job::Task(ticket.id), view)?;
        let (mut gain, mut loss) =
            (self.gain(prospect, price, view)?, prospect.value / f64::from(task.half_life));
        let later = &view.open[view.open.partition_point(|other| other.id <= ticket.id)..];
        for dependent in later.iter().take(10).filter(|other| other.requires == Some(ticket.id)) {
            if let Some((more, faster, _)) =
                self.task(dependent, price, view).filter(|(gain, ..)| *gain > 0.0)
            {
                gain += self.dependents * more;
                loss += self.dependents * faster;
            }
        }
        Some((gain, loss, prospect.cost))
    }

    fn refresh(&self, feed: usize, price: f64, view: &View) -> Option<(Job, f64)> {
        let stories = &self.truth.scenario.feeds[feed];
        let (listed, known) = (stories.listed(view.now), stories.listed(view.digests[feed].produced_at).end);
        let gains = (listed.start.max(known)..listed.end).filter_map(|story| {
            self.gain(self.truth.prospect(Job::Item { feed, story }, view)?, price, view)
        });
        let gain: f64 = gains.filter(|gain| *gain > 0.0).sum();
        let pays = self.refresh_gain * gain > price * LOOKING + self.truth.scenario.world.attention;
        pays.then_some((Job::Refresh(feed), gain / f64::from(DAY)))
    }

    /// `None` if it would not end within the run.
    fn gain(&self, prospect: Prospect, price: f64, view: &View) -> Option<f64> {
        let scenario = self.truth.scenario;
        let gain =
            prospect.value - price * prospect.cost - scenario.world.attention * f64::from(prospect.sessions);
        (view.now + prospect.minutes < scenario.end()).then_some(gain)
    }
}

impl Scheduler for Clairvoyant<'_> {
    fn claim(&mut self, agent: usize, view: &View) -> Answer {
        let is_faulty = self.truth.scenario.fault(agent, view.now).is_some();
        if is_faulty || self.idled_at == Some(view.now) || super::is_full(view) {
            return super::poll(view);
        }
        let Some(job) = self.choose(view) else {
            self.idled_at = Some(view.now);
            return super::poll(view);
        };
        self.sessions[agent] = self.truth.session(agent, job, view);
        Answer::Work(job)
    }

    fn finish(&mut self, agent: usize, job: Job, ending: &Ending, _: &View) {
        if ending.outcome != Outcome::Unavailable {
            self.truth.apply(job, &self.sessions[agent]);
        }
        if let (Job::Task(id), Outcome::Blocked) = (job, ending.outcome) {
            self.asked.push(id);
        }
    }
}
