//! What a session really yields. No scheduler but the clairvoyant one sees this.

use std::collections::{BTreeMap, BTreeSet};

use weir_core::Outcome;

use crate::scenario::{FINDING_LIFE, Fault, Nature, Roll, Scenario};
use crate::view::{DAY, Job, Minute, View};

const MINUTES_PER_COST: f64 = 25.0;
/// The cost of a session that only looks, as a share of one that works.
pub(crate) const LOOKING: f64 = 0.5;
/// The chance that a lane's session succeeds when there is something to do.
const LANE_CHANCE: f64 = 0.9;
const STORY_HALF_LIFE: Minute = DAY;

/// The scenario, with what sessions have done to it so far.
#[derive(Clone)]
pub(crate) struct Truth<'a> {
    pub scenario: &'a Scenario,
    tasks: Vec<Record>,
    lanes: Vec<Record>,
    /// By lane and finding.
    taken: Vec<Vec<bool>>,
    story_sessions: BTreeMap<Job, usize>,
    used_stories: BTreeSet<Job>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Record {
    sessions: usize,
    steps: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Yield {
    pub outcome: Outcome,
    /// What a judge would say of a delivery.
    pub grade: Option<f64>,
    /// In usual sessions' worth of quota.
    pub cost: f64,
    pub value: f64,
    /// It brought work closer to done, whatever it claimed.
    pub fruitful: bool,
    /// It worked on its job, and so used up that job's next roll.
    tried: bool,
    finding: Option<usize>,
}

impl Yield {
    pub(crate) const UNAVAILABLE: Self = Self {
        outcome: Outcome::Unavailable,
        grade: None,
        cost: 0.0,
        value: 0.0,
        fruitful: false,
        tried: false,
        finding: None,
    };

    fn nothing(outcome: Outcome, cost: f64) -> Self {
        Self { outcome, cost, tried: true, ..Self::UNAVAILABLE }
    }

    fn miss(roll: Roll) -> Self {
        Self::nothing(if roll.manner < 0.7 { Outcome::Failed } else { Outcome::Noop }, roll.cost)
    }

    fn delivery(outcome: Outcome, roll: Roll, quality: f64, worth: f64) -> Self {
        let grade = Some((quality + roll.judges_error).clamp(0.0, 1.0));
        Self { grade, value: worth * quality, fruitful: true, ..Self::nothing(outcome, roll.cost) }
    }

    pub(crate) fn minutes(&self) -> Minute {
        ((self.cost * MINUTES_PER_COST) as Minute).max(1)
    }
}

/// The sessions from now up to the next that yields value.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Prospect {
    pub value: f64,
    pub cost: f64,
    pub sessions: u32,
    pub minutes: Minute,
}

impl<'a> Truth<'a> {
    pub(crate) fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            tasks: vec![Record::default(); scenario.tasks.len()],
            lanes: vec![Record::default(); scenario.lanes.len()],
            taken: scenario.lanes.iter().map(|lane| vec![false; lane.findings.len()]).collect(),
            story_sessions: BTreeMap::new(),
            used_stories: BTreeSet::new(),
        }
    }

    /// What a session that starts now will yield. Nothing changes until [`Truth::apply`].
    pub(crate) fn session(&self, agent: usize, job: Job, view: &View) -> Yield {
        match self.scenario.fault(agent, view.now) {
            Some(Fault::Outage) => Yield::UNAVAILABLE,
            Some(Fault::Broken) => Yield { tried: false, ..Yield::nothing(Outcome::Failed, LOOKING) },
            None => self.attempt(job, self.record(job), view),
        }
    }

    /// `None` if no number of sessions would yield anything.
    pub(crate) fn prospect(&self, job: Job, view: &View) -> Option<Prospect> {
        let (mut record, mut prospect) = (self.record(job), Prospect::default());
        while prospect.sessions < 24 {
            let next = self.attempt(job, record, view);
            prospect.cost += next.cost;
            prospect.sessions += 1;
            prospect.minutes += next.minutes();
            record.sessions += 1;
            match next.outcome {
                Outcome::Done => return Some(Prospect { value: next.value, ..prospect }),
                Outcome::Empty => return None,
                _ => record.steps += u32::from(next.fruitful),
            }
        }
        None
    }

    pub(crate) fn apply(&mut self, job: Job, session: &Yield) {
        if !session.tried {
            return;
        }
        match job {
            Job::Task(task) => {
                self.tasks[task].sessions += 1;
                self.tasks[task].steps += u32::from(session.fruitful);
            }
            Job::Standing(lane) => {
                self.lanes[lane].sessions += 1;
                if let Some(finding) = session.finding {
                    self.taken[lane][finding] = true;
                }
            }
            Job::Item { .. } => {
                *self.story_sessions.entry(job).or_default() += 1;
                self.used_stories.extend(session.fruitful.then_some(job));
            }
            Job::Refresh(_) => {}
        }
    }

    fn record(&self, job: Job) -> Record {
        match job {
            Job::Task(task) => self.tasks[task],
            Job::Standing(lane) => self.lanes[lane],
            Job::Item { .. } | Job::Refresh(_) => {
                Record { sessions: self.story_sessions.get(&job).copied().unwrap_or(0), steps: 0 }
            }
        }
    }

    fn attempt(&self, job: Job, record: Record, view: &View) -> Yield {
        match job {
            Job::Task(task) => self.task(task, record, view.now),
            Job::Standing(lane) => self.standing(lane, record, view.now),
            Job::Item { feed, story } => self.item(feed, story, record, view.now),
            Job::Refresh(feed) => {
                let stories = &self.scenario.feeds[feed];
                let news = stories.listed(view.now).end > stories.listed(view.digests[feed].produced_at).end;
                let outcome = if news { Outcome::Done } else { Outcome::Empty };
                Yield { fruitful: news, ..Yield::nothing(outcome, LOOKING) }
            }
        }
    }

    fn task(&self, id: usize, record: Record, now: Minute) -> Yield {
        let task = &self.scenario.tasks[id];
        let (roll, quality) =
            (task.rolls.nth(record.sessions), self.scenario.quality(task.ticket.category, now));
        let progress = Yield::delivery(Outcome::Progress, roll, quality, 0.0);
        match task.nature {
            _ if task.question.is_some() && record.sessions == 0 => {
                Yield::nothing(Outcome::Blocked, LOOKING * roll.cost)
            }
            Nature::Impossible => Yield::miss(roll),
            Nature::Endless => Yield { fruitful: false, ..progress },
            Nature::Doable { ease, .. } if roll.luck >= ease * (0.7 + 0.45 * quality) => Yield::miss(roll),
            Nature::Doable { steps, .. } if record.steps + 1 < steps => progress,
            Nature::Doable { .. } => {
                let worth = task.worth * decay(now - task.ticket.created, task.half_life);
                Yield::delivery(Outcome::Done, roll, quality, worth)
            }
        }
    }

    fn standing(&self, id: usize, record: Record, now: Minute) -> Yield {
        let lane = &self.scenario.lanes[id];
        let roll = lane.rolls.nth(record.sessions);
        let before = |limit: Minute| lane.findings.partition_point(|finding| finding.open.start <= limit);
        let best = (before(now - FINDING_LIFE.end)..before(now))
            .filter(|&finding| !self.taken[id][finding] && now < lane.findings[finding].open.end)
            .max_by(|&a, &b| lane.findings[a].merit.total_cmp(&lane.findings[b].merit));
        match best {
            // An agent does not always own up to finding nothing.
            None if roll.manner < 0.25 => Yield::nothing(Outcome::Noop, LOOKING * roll.cost),
            None => Yield::nothing(Outcome::Empty, LOOKING * roll.cost),
            Some(_) if roll.luck >= LANE_CHANCE => Yield::miss(roll),
            Some(finding) => {
                let usual = self.scenario.quality(self.scenario.setup.standing_category(id), now);
                let quality = (usual + lane.findings[finding].merit).clamp(0.0, 1.0);
                Yield { finding: best, ..Yield::delivery(Outcome::Done, roll, quality, lane.worth) }
            }
        }
    }

    fn item(&self, feed: usize, id: usize, record: Record, now: Minute) -> Yield {
        let story = &self.scenario.feeds[feed].stories[id];
        let roll = story.rolls.nth(record.sessions);
        match story.worth.filter(|_| !self.used_stories.contains(&Job::Item { feed, story: id })) {
            None => Yield::nothing(Outcome::Empty, LOOKING * roll.cost),
            Some(_) if roll.luck >= LANE_CHANCE => Yield::miss(roll),
            Some(worth) => {
                let quality = self.scenario.quality(self.scenario.setup.feed_category(feed), now);
                Yield::delivery(Outcome::Done, roll, quality, worth * decay(now - story.at, STORY_HALF_LIFE))
            }
        }
    }
}

pub(crate) fn decay(delay: Minute, half_life: Minute) -> f64 {
    (-f64::from(delay) / f64::from(half_life)).exp2()
}
