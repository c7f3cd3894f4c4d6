//! What both baselines do about failure and quota: retries with back-off, a pause, and fixed cut-offs.

use std::collections::BTreeMap;

use weir_core::{Ending, Outcome};

use super::FULL;
use crate::search::{Knob, Settings};
use crate::view::{HOUR, Job, Minute, Ticket, View};

pub(super) const KNOBS: [Knob; 8] = [
    Knob("misses_to_give_up", 1.0, 3.0, 12.0),
    Knob("sessions_to_give_up", 3.0, 10.0, 24.0),
    Knob("retry_hours", 0.02, 0.5, 24.0),
    Knob("retry_growth", 1.0, 2.0, 8.0),
    Knob("pause_hours", 0.05, 0.5, 6.0),
    Knob("misses_to_pause", 2.0, 5.0, 20.0),
    Knob("lanes_stop_at_week", 0.0, 0.7, FULL),
    Knob("lanes_stop_at_five_hours", 0.0, 0.7, FULL),
];

pub(super) struct Retries {
    misses_to_give_up: u32,
    sessions_to_give_up: u32,
    retry_hours: f64,
    retry_growth: f64,
    pause: Minute,
    misses_to_pause: u32,
    lanes_stop_at: [f64; 2],
    tasks: Vec<Record>,
    items: BTreeMap<Job, Record>,
    agents: Vec<Record>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Record {
    pub sessions: u32,
    /// In a row.
    pub misses: u32,
    pub started: bool,
    asked: bool,
    not_before: Minute,
}

impl Retries {
    pub(super) fn new(agents: usize, settings: &Settings) -> Self {
        let count = |name: &str| settings[name].round() as u32;
        Self {
            misses_to_give_up: count("misses_to_give_up"),
            sessions_to_give_up: count("sessions_to_give_up"),
            retry_hours: settings["retry_hours"],
            retry_growth: settings["retry_growth"],
            pause: hours(settings["pause_hours"]),
            misses_to_pause: count("misses_to_pause"),
            lanes_stop_at: [settings["lanes_stop_at_five_hours"], settings["lanes_stop_at_week"]],
            tasks: Vec::new(),
            items: BTreeMap::new(),
            agents: vec![Record::default(); agents],
        }
    }

    pub(super) fn may_work(&self, agent: usize, view: &View) -> bool {
        self.agents[agent].not_before <= view.now && !super::is_full(view)
    }

    pub(super) fn lanes_may_run(&self, view: &View) -> bool {
        view.used().iter().zip(self.lanes_stop_at).all(|(used, stop)| *used < stop)
    }

    /// Oldest first.
    pub(super) fn ready_tasks<'a>(&'a self, view: &'a View) -> impl Iterator<Item = (&'a Ticket, Record)> {
        let tasks =
            view.open.iter().map(|ticket| (ticket, self.tasks.get(ticket.id).copied().unwrap_or_default()));
        tasks.filter(|(ticket, record)| {
            record.not_before <= view.now
                && ticket.requires.is_none()
                && (ticket.answered || !record.asked)
                && !view.is_running(Job::Task(ticket.id))
        })
    }

    /// With their points. An item that has been used is never ready again.
    pub(super) fn ready_items<'a>(
        &'a self,
        feed: usize,
        view: &'a View,
    ) -> impl Iterator<Item = (Job, f64)> + 'a {
        let items =
            view.digests[feed].items.iter().map(move |&(story, points)| (Job::Item { feed, story }, points));
        items.filter(|(job, _)| {
            self.items.get(job).is_none_or(|record| record.not_before <= view.now) && !view.is_running(*job)
        })
    }

    pub(super) fn finish(&mut self, agent: usize, job: Job, ending: &Ending, now: Minute) {
        let (outcome, agent) = (ending.outcome, &mut self.agents[agent]);
        let missed = matches!(outcome, Outcome::Noop | Outcome::Failed);
        agent.misses = if outcome.delivers() { 0 } else { agent.misses + u32::from(missed) };
        if outcome == Outcome::Unavailable || (missed && agent.misses >= self.misses_to_pause) {
            agent.not_before = now + self.pause;
        }
        let record = match job {
            _ if outcome == Outcome::Unavailable => return,
            Job::Standing(_) | Job::Refresh(_) => return,
            Job::Item { .. } => self.items.entry(job).or_default(),
            Job::Task(id) => {
                self.tasks.resize(self.tasks.len().max(id + 1), Record::default());
                &mut self.tasks[id]
            }
        };
        record.sessions += 1;
        record.misses = if missed { record.misses + 1 } else { 0 };
        record.started |= outcome == Outcome::Progress;
        record.asked |= outcome == Outcome::Blocked;
        let is_over = matches!(outcome, Outcome::Done | Outcome::Empty)
            || record.misses >= self.misses_to_give_up
            || record.sessions >= self.sessions_to_give_up;
        if is_over {
            record.not_before = Minute::MAX;
        } else if missed {
            record.not_before =
                now + hours(self.retry_hours * self.retry_growth.powi(record.misses as i32 - 1));
        }
    }
}

/// At most a year, which is never.
pub(super) fn hours(hours: f64) -> Minute {
    (hours.min(24.0 * 365.0) * f64::from(HOUR)) as Minute
}
