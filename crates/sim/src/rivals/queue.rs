//! A priority queue with retries. Lanes are periodic jobs behind the tasks, as cron would add them.

use weir_core::{Ending, Outcome};

use super::retries::{Retries, hours};
use crate::search::{Knob, Settings};
use crate::view::{Answer, Job, Minute, Scheduler, Setup, View};

pub(super) const KNOBS: [Knob; 3] = [
    Knob("lane_every_hours", 0.5, 6.0, 168.0),
    Knob("refresh_after_hours", 6.0, 26.0, 240.0),
    Knob("least_points", -5.0, -2.0, 3.0),
];

pub(super) struct Queue {
    retries: Retries,
    lane_every: Minute,
    refresh_after: Minute,
    least_points: f64,
    /// When each standing lane is next due.
    due: Vec<Minute>,
}

impl Queue {
    pub(super) fn new(setup: &Setup, settings: &Settings) -> Self {
        Self {
            retries: Retries::new(setup.agents, settings),
            lane_every: hours(settings["lane_every_hours"]),
            refresh_after: hours(settings["refresh_after_hours"]),
            least_points: settings["least_points"],
            due: vec![0; setup.standing.len()],
        }
    }

    /// By priority, with retries behind first tries, and then by age.
    fn task(&self, view: &View) -> Option<Job> {
        let first =
            self.retries.ready_tasks(view).min_by_key(|(ticket, record)| (ticket.priority, record.misses));
        first.map(|(ticket, _)| Job::Task(ticket.id))
    }

    fn lane(&self, view: &View) -> Option<Job> {
        if !self.retries.lanes_may_run(view) {
            return None;
        }
        let feeds = 0..view.digests.len();
        let items = feeds.clone().flat_map(|feed| self.retries.ready_items(feed, view));
        let item =
            items.filter(|(_, points)| *points >= self.least_points).max_by(|a, b| a.1.total_cmp(&b.1));
        let refreshes =
            feeds.map(|feed| (view.digests[feed].produced_at + self.refresh_after, Job::Refresh(feed)));
        let standing = self.due.iter().enumerate().map(|(lane, due)| (*due, Job::Standing(lane)));
        let periodic =
            refreshes.chain(standing).filter(|(due, job)| *due <= view.now && !view.is_running(*job));
        item.map(|(job, _)| job).or_else(|| periodic.min().map(|(_, job)| job))
    }
}

impl Scheduler for Queue {
    fn claim(&mut self, agent: usize, view: &View) -> Answer {
        let job = self.retries.may_work(agent, view).then(|| self.task(view).or_else(|| self.lane(view)));
        job.flatten().map_or(super::poll(view), Answer::Work)
    }

    fn finish(&mut self, agent: usize, job: Job, ending: &Ending, view: &View) {
        self.retries.finish(agent, job, ending, view.now);
        if let Job::Standing(lane) = job
            && ending.outcome != Outcome::Unavailable
        {
            self.due[lane] = view.now + self.lane_every;
        }
    }
}
