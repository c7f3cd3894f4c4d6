//! What a scheduler can see, and how it is asked.

use jiff::Timestamp;
use weir_core::{Ending, Priority, Reading};

/// The virtual clock: minutes since the run began.
pub(crate) type Minute = i32;

pub(crate) const HOUR: Minute = 60;
pub(crate) const DAY: Minute = 24 * HOUR;
pub(crate) const WEEK: Minute = 7 * DAY;

/// A Monday at midnight, UTC.
const START_SECOND: i64 = 1_767_571_200;

pub(crate) fn timestamp(minute: Minute) -> Timestamp {
    Timestamp::from_second(START_SECOND + i64::from(minute) * 60).expect("a run lasts only weeks")
}

/// The first minute that is not before `at`.
pub(crate) fn minute(at: Timestamp) -> Minute {
    Minute::try_from((at.as_second() - START_SECOND + 59).div_euclid(60)).unwrap_or(Minute::MAX)
}

pub trait Scheduler {
    /// Asked for each free agent whenever anything has changed, and when its idling ends.
    fn claim(&mut self, agent: usize, view: &View) -> Answer;

    fn finish(&mut self, agent: usize, job: Job, ending: &Ending, view: &View);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Work(Job),
    Idle { until: Minute },
}

/// Work, by its position in the scenario.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Task(usize),
    Standing(usize),
    Item { feed: usize, story: usize },
    Refresh(usize),
}

/// The tracker, the feeds and the meter, as they stand.
#[derive(Debug, Clone, Default)]
pub struct View {
    pub now: Minute,
    /// Oldest first.
    pub open: Vec<Ticket>,
    pub digests: Vec<Digest>,
    /// Goes up whenever `open` or `digests` changes.
    pub version: u64,
    /// The latest reading of the five-hour and weekly windows.
    pub reading: Option<Reading>,
    /// By agent.
    pub running: Vec<Option<Job>>,
}

#[derive(Debug, Clone, Copy)]
pub struct Ticket {
    pub id: usize,
    pub created: Minute,
    pub priority: Priority,
    pub category: usize,
    /// The open task that it waits on.
    pub requires: Option<usize>,
    /// The owner has edited it, to answer a question.
    pub answered: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Digest {
    pub produced_at: Minute,
    /// Each story with its points, which hint at its worth.
    pub items: Vec<(usize, f64)>,
}

/// What the owner writes in any scheduler's config.
#[derive(Debug, Clone)]
pub struct Setup {
    pub agents: usize,
    /// The `base` of each lane, which hints at its worth.
    pub standing: Vec<f64>,
    pub feeds: Vec<f64>,
}

/// The categories of tasks. Each lane is a category too, numbered after these.
pub(crate) const TASK_CATEGORIES: [&str; 4] = ["bug", "feature", "refactor", "docs"];

impl Setup {
    pub(crate) fn categories(&self) -> usize {
        self.feed_category(self.feeds.len())
    }

    pub(crate) fn standing_category(&self, lane: usize) -> usize {
        TASK_CATEGORIES.len() + lane
    }

    pub(crate) fn feed_category(&self, feed: usize) -> usize {
        self.standing_category(self.standing.len()) + feed
    }
}

impl View {
    pub(crate) fn is_running(&self, job: Job) -> bool {
        self.running.contains(&Some(job))
    }

    /// The shares used of the five-hour and the weekly window, as far as the reading tells.
    pub(crate) fn used(&self) -> [f64; 2] {
        let now = timestamp(self.now);
        [0, 1].map(|index| {
            let window = self.reading.as_ref().map(|reading| reading.windows[index]);
            window.filter(|window| window.resets_at > Some(now)).map_or(0.0, |window| window.used)
        })
    }
}
