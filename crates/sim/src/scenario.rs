//! Draws everything that will happen in one run, before any scheduler acts.

use std::ops::Range;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Beta, Distribution, Exp1, StandardNormal};
use weir_core::Priority;

use crate::view::{DAY, HOUR, Minute, Setup, TASK_CATEGORIES, Ticket, WEEK};
use crate::world::{Arrivals, World};

/// Each priority with its share of tasks, its worth, and the time in which that halves.
const PRIORITIES: [(f64, (Priority, f64, Minute)); 4] = [
    (0.05, (Priority::Urgent, 12.0, 12 * HOUR)),
    (0.2, (Priority::High, 6.0, 3 * DAY)),
    (0.5, (Priority::Medium, 3.0, 10 * DAY)),
    (0.25, (Priority::Low, 1.5, 30 * DAY)),
];
/// How many good sessions tasks need.
const STEPS: [(f64, u32); 4] = [(0.6, 1), (0.2, 2), (0.12, 3), (0.08, 5)];
const SHARE_THAT_WAITS: f64 = 0.2;
const SHARE_WITH_A_QUESTION: f64 = 0.05;
const FINDINGS_PER_DAY: Range<f64> = 0.5..24.0;
pub(crate) const FINDING_LIFE: Range<Minute> = DAY..5 * DAY;
const STORIES_PER_DAY: f64 = 4.0;
const SHARE_OF_DUDS: f64 = 0.15;
const DIGEST_TIME: Minute = 6 * HOUR;

pub struct Scenario {
    pub world: World,
    pub seed: u64,
    pub(crate) setup: Setup,
    pub(crate) tasks: Vec<Task>,
    pub(crate) lanes: Vec<Lane>,
    pub(crate) feeds: Vec<Feed>,
    /// By agent.
    pub(crate) faults: Vec<Vec<(Range<Minute>, Fault)>>,
    /// When the owner uses the subscription, and how much.
    pub(crate) own_use: Vec<(Minute, f64)>,
    /// By category and hour.
    quality: Vec<Vec<f64>>,
}

pub(crate) struct Task {
    pub ticket: Ticket,
    pub worth: f64,
    pub half_life: Minute,
    pub nature: Nature,
    /// Its first session stops to ask, and the owner takes this long to answer.
    pub question: Option<Minute>,
    pub rolls: Rolls,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Nature {
    /// It takes `steps` good sessions, and `ease` is about the chance of each.
    Doable {
        steps: u32,
        ease: f64,
    },
    Impossible,
    /// Every session reports progress, and none finishes it.
    Endless,
}

pub(crate) struct Lane {
    pub worth: f64,
    /// In order of appearance.
    pub findings: Vec<Finding>,
    pub rolls: Rolls,
}

/// Something for a standing lane to do, until it becomes obsolete.
pub(crate) struct Finding {
    pub open: Range<Minute>,
    /// Added to its lane's quality. A session takes the best, so a lane that is worked hard grades lower.
    pub merit: f64,
}

pub(crate) struct Feed {
    /// In order of appearance.
    pub stories: Vec<Story>,
    /// When the outside job that writes its digest succeeds.
    pub digests: Vec<Minute>,
}

pub(crate) struct Story {
    pub at: Minute,
    /// `None` if there is nothing to do about it.
    pub worth: Option<f64>,
    pub points: f64,
    pub rolls: Rolls,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// Sessions never reach the model, and say so.
    Outage,
    /// Sessions spend quota and fail, whatever the work.
    Broken,
}

/// The luck of the first, second and later sessions on one piece of work, whoever starts them and when.
pub(crate) struct Rolls(Vec<Roll>);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Roll {
    /// It succeeds if this is under its chance.
    pub luck: f64,
    /// Picks among the ways to deliver nothing.
    pub manner: f64,
    pub cost: f64,
    pub judges_error: f64,
}

impl Rolls {
    pub(crate) fn nth(&self, session: usize) -> Roll {
        self.0[session % self.0.len()]
    }
}

impl Scenario {
    pub fn new(world: World, seed: u64) -> Self {
        let dice = |purpose: &str| Dice::new(seed, &format!("{} {purpose}", world.name));
        let end = world.days * DAY;
        let (mut lane_dice, mut feed_dice) = (dice("lanes"), dice("feeds"));
        let (mut fault_dice, mut quality_dice) = (dice("faults"), dice("quality"));
        let lanes: Vec<Lane> = (0..world.standing_lanes).map(|_| lane(&world, &mut lane_dice)).collect();
        let setup = Setup {
            agents: world.agents,
            standing: lanes.iter().map(|lane| 5.0 + lane_dice.hint(lane.worth)).collect(),
            feeds: vec![5.0; world.supply_lanes],
        };
        let quality = (0..setup.categories()).map(|category| {
            let means = if category < TASK_CATEGORIES.len() { 0.5..0.85 } else { 0.2..0.85 };
            drifting_quality(&world, means, &mut quality_dice)
        });
        let own_use = dice("owner").times(0..end, 4.0).into_iter();
        Self {
            world,
            seed,
            tasks: tasks(&world, &mut dice("tasks")),
            lanes,
            feeds: (0..world.supply_lanes).map(|_| feed(&world, &mut feed_dice)).collect(),
            faults: (0..world.agents).map(|_| faults(&world, &mut fault_dice)).collect(),
            own_use: own_use.map(|at| (at, 0.05 * world.weekly_quota / 28.0)).collect(),
            quality: quality.collect(),
            setup,
        }
    }

    pub(crate) fn end(&self) -> Minute {
        self.world.days * DAY
    }

    pub(crate) fn quality(&self, category: usize, at: Minute) -> f64 {
        self.quality[category][(at / HOUR) as usize]
    }

    pub(crate) fn fault(&self, agent: usize, at: Minute) -> Option<Fault> {
        self.faults[agent].iter().find(|(during, _)| during.contains(&at)).map(|(_, fault)| *fault)
    }
}

impl Feed {
    /// The stories that a digest written at `at` lists: those of the last day.
    pub(crate) fn listed(&self, at: Minute) -> Range<usize> {
        let before = |limit: Minute| self.stories.partition_point(|story| story.at <= limit);
        before(at - DAY)..before(at)
    }
}

fn tasks(world: &World, dice: &mut Dice) -> Vec<Task> {
    let (end, rate) = (world.days * DAY, world.tasks_per_day);
    let mut times = vec![0; world.backlog];
    match world.arrivals {
        Arrivals::Steady => times.extend(dice.times(0..end, rate)),
        Arrivals::Drought => {
            times.extend(dice.times(0..end / 4, rate));
            times.extend(dice.times(end / 4..end * 3 / 4, rate / 20.0));
            times.extend(dice.times(end * 3 / 4..end, rate));
        }
        Arrivals::Bursts => {
            times.extend(dice.times(0..end, rate / 4.0));
            for at in dice.times(0..end, 0.25) {
                times.extend(vec![at; (3.0 * rate * dice.factor(0.4)) as usize]);
            }
        }
    }
    times.sort_unstable();
    times.into_iter().enumerate().map(|(id, created)| task(world, id, created, dice)).collect()
}

fn task(world: &World, id: usize, created: Minute, dice: &mut Dice) -> Task {
    let ((priority, worth, half_life), steps) = (dice.pick(&PRIORITIES), dice.pick(&STEPS));
    let ease = Beta::new(6.0, 1.5).expect("both are positive").sample(&mut dice.0);
    let nature = dice.pick(&[
        (world.hopeless * 0.75, Nature::Impossible),
        (world.hopeless * 0.25, Nature::Endless),
        (1.0 - world.hopeless, Nature::Doable { steps, ease }),
    ]);
    let waits = id > 0 && dice.chance(SHARE_THAT_WAITS);
    let requires = waits.then(|| dice.0.random_range(id.saturating_sub(10)..id));
    let category = dice.0.random_range(0..TASK_CATEGORIES.len());
    Task {
        ticket: Ticket { id, created, priority, category, requires, answered: false },
        worth: worth * f64::from(steps).sqrt() * dice.factor(0.5),
        half_life,
        nature,
        question: dice.chance(SHARE_WITH_A_QUESTION).then(|| 1 + dice.wait(DAY.into()) as Minute),
        rolls: dice.rolls(24),
    }
}

fn lane(world: &World, dice: &mut Dice) -> Lane {
    let rate = dice.0.random_range(FINDINGS_PER_DAY.start.ln()..FINDINGS_PER_DAY.end.ln()).exp();
    // Each lane's weeks begin on a day of their own, and early enough for it to start with a stock.
    let first = -WEEK - dice.0.random_range(0..WEEK);
    let mut findings = Vec::new();
    for week in (first..world.days * DAY).step_by(WEEK as usize) {
        if dice.chance(world.dry_weeks) {
            continue;
        }
        let rate = rate * dice.factor(0.4);
        for at in dice.times(week..week + WEEK, rate) {
            findings
                .push(Finding { open: at..at + dice.0.random_range(FINDING_LIFE), merit: dice.normal(0.1) });
        }
    }
    Lane { worth: dice.factor(0.3), findings, rolls: dice.rolls(512) }
}

fn feed(world: &World, dice: &mut Dice) -> Feed {
    let times = dice.times(-DAY..world.days * DAY, STORIES_PER_DAY);
    let story = |at| {
        let worth = 1.5 * dice.factor(0.5);
        let points = dice.hint(worth / 1.5);
        Story { at, worth: (!dice.chance(SHARE_OF_DUDS)).then_some(worth), points, rolls: dice.rolls(4) }
    };
    let stories = times.into_iter().map(story).collect();
    let written = (0..world.days).filter(|_| !dice.chance(world.missed_digests));
    Feed { stories, digests: written.map(|day| day * DAY + DIGEST_TIME).collect() }
}

fn faults(world: &World, dice: &mut Dice) -> Vec<(Range<Minute>, Fault)> {
    let starts = dice.times(0..world.days * DAY, world.faults_per_week / 7.0);
    let fault = |at| {
        let length = dice.wait((5 * HOUR).into()) as Minute;
        (at..at + length, dice.pick(&[(0.7, Fault::Outage), (0.3, Fault::Broken)]))
    };
    starts.into_iter().map(fault).collect()
}

/// A random walk that is drawn back to a mean of its own, hour by hour.
fn drifting_quality(world: &World, means: Range<f64>, dice: &mut Dice) -> Vec<f64> {
    let ((spread, days), mean) = (world.drift, dice.0.random_range(means));
    let kept = (-1.0 / (24.0 * days)).exp();
    let mut away = dice.normal(spread);
    let hour = |_| {
        away = away * kept + dice.normal(spread * (1.0 - kept * kept).sqrt());
        (mean + away).clamp(0.05, 0.95)
    };
    (0..=world.days * 24).map(hour).collect()
}

/// One stream of random numbers. Each purpose has its own, so that a new draw shifts no other.
pub(crate) struct Dice(pub ChaCha8Rng);

impl Dice {
    pub(crate) fn new(seed: u64, purpose: &str) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(
            purpose.bytes().fold(0, |hash: u64, byte| hash.wrapping_mul(257).wrapping_add(byte.into())),
        );
        Self(rng)
    }

    pub(crate) fn chance(&mut self, chance: f64) -> bool {
        self.0.random_bool(chance)
    }

    pub(crate) fn normal(&mut self, spread: f64) -> f64 {
        spread * self.0.sample::<f64, _>(StandardNormal)
    }

    /// Log-normal, with a mean of 1.
    fn factor(&mut self, spread: f64) -> f64 {
        (self.normal(spread) - spread * spread / 2.0).exp()
    }

    /// Points as a person would give them for something `worth` times the usual: right on the whole.
    fn hint(&mut self, worth: f64) -> f64 {
        2.0 * (worth.ln() + self.normal(0.3))
    }

    fn wait(&mut self, mean: f64) -> f64 {
        mean * self.0.sample::<f64, _>(Exp1)
    }

    /// A Poisson process.
    fn times(&mut self, during: Range<Minute>, per_day: f64) -> Vec<Minute> {
        let mut at = f64::from(during.start);
        let next = || {
            at += self.wait(f64::from(DAY) / per_day);
            (at < f64::from(during.end)).then_some(at as Minute)
        };
        std::iter::from_fn(next).collect()
    }

    fn pick<T: Copy>(&mut self, shares: &[(f64, T)]) -> T {
        let mut left: f64 = self.0.random();
        let found = shares.iter().find(|(share, _)| {
            left -= share;
            left < 0.0
        });
        found.unwrap_or(&shares[0]).1
    }

    fn rolls(&mut self, count: usize) -> Rolls {
        let roll = |_| Roll {
            luck: self.0.random(),
            manner: self.0.random(),
            cost: self.factor(0.35),
            judges_error: self.normal(0.1),
        };
        Rolls((0..count).map(roll).collect())
    }
}
