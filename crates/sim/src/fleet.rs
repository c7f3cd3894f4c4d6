//! Plays a scenario: moves the clock from event to event, and asks the scheduler what each free agent does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weir_core::{Ending, Grade, Limit, Outcome};

use crate::scenario::Scenario;
use crate::subscription::Subscription;
use crate::truth::{Truth, Yield};
use crate::view::{Answer, Digest, HOUR, Job, Minute, Scheduler, Ticket, View, timestamp};

/// What came of one run.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tally {
    /// Of all that was delivered, less the owner's attention.
    pub value: f64,
    /// The part of that which came from tasks.
    pub task_value: f64,
    /// Those that reached the model.
    pub sessions: u32,
    pub task_sessions: u32,
    /// Sessions that brought no work closer to done.
    pub fruitless: u32,
    pub fruitless_on_tasks: u32,
    /// Starts that met an outage or a limit.
    pub unavailable: u32,
    /// In usual sessions' worth of quota.
    pub cost: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    SessionEnds { agent: usize },
    TaskArrives(usize),
    OwnerAnswers(usize),
    OwnerWorks(usize),
    DigestWritten(usize),
}

#[derive(Debug, Clone, Copy)]
enum Agent {
    Idle { until: Minute },
    Working { job: Job, started: Minute, session: Yield, limited_until: Option<Minute> },
}

struct Fleet<'a> {
    scenario: &'a Scenario,
    truth: Truth<'a>,
    subscription: Subscription,
    events: BinaryHeap<Reverse<(Minute, Event)>>,
    agents: Vec<Agent>,
    view: View,
    tally: Tally,
}

pub fn run(scenario: &Scenario, scheduler: &mut impl Scheduler) -> Tally {
    let mut fleet = Fleet::new(scenario);
    while fleet.view.now < scenario.end() {
        let changed = fleet.catch_up(scheduler);
        fleet.hand_out_work(scheduler, changed);
        fleet.view.now = fleet.next_moment();
    }
    fleet.tally
}

impl<'a> Fleet<'a> {
    fn new(scenario: &'a Scenario) -> Self {
        let tasks =
            scenario.tasks.iter().map(|task| (task.ticket.created, Event::TaskArrives(task.ticket.id)));
        let own_use = scenario.own_use.iter().enumerate().map(|(nth, (at, _))| (*at, Event::OwnerWorks(nth)));
        let digests = (scenario.feeds.iter().enumerate())
            .flat_map(|(id, feed)| feed.digests.iter().map(move |at| (*at, Event::DigestWritten(id))));
        let agents = scenario.world.agents;
        Self {
            scenario,
            truth: Truth::new(scenario),
            subscription: Subscription::new(scenario.world.weekly_quota),
            events: tasks.chain(own_use).chain(digests).map(Reverse).collect(),
            agents: vec![Agent::Idle { until: 0 }; agents],
            view: View {
                digests: vec![Digest::default(); scenario.feeds.len()],
                running: vec![None; agents],
                ..View::default()
            },
            tally: Tally::default(),
        }
    }

    /// Lets all that is due happen, and tells whether anything did.
    fn catch_up(&mut self, scheduler: &mut impl Scheduler) -> bool {
        let (now, mut changed) = (self.view.now, false);
        self.subscription.advance(now);
        while let Some(&Reverse((_, event))) = self.events.peek().filter(|Reverse((at, _))| *at <= now) {
            self.events.pop();
            changed = true;
            match event {
                Event::SessionEnds { agent } => self.end_session(agent, scheduler),
                Event::TaskArrives(id) => self.open_task(self.scenario.tasks[id].ticket),
                Event::OwnerAnswers(id) => self.edit_tracker(|ticket| ticket.answered |= ticket.id == id),
                Event::OwnerWorks(nth) => self.subscription.spend(self.scenario.own_use[nth].1),
                Event::DigestWritten(feed) => self.write_digest(feed, now),
            }
        }
        if self.scenario.world.usage_feed {
            self.view.reading = Some(self.subscription.reading(now));
        }
        changed
    }

    fn hand_out_work(&mut self, scheduler: &mut impl Scheduler, changed: bool) {
        let (now, count) = (self.view.now, self.agents.len());
        // Agents take turns at being asked first.
        let first = self.tally.sessions as usize;
        for agent in (first..first + count).map(|turn| turn % count) {
            if matches!(self.agents[agent], Agent::Idle { until } if changed || until <= now) {
                self.agents[agent] = match scheduler.claim(agent, &self.view) {
                    Answer::Work(job) => self.start_session(agent, job),
                    Answer::Idle { until } => Agent::Idle { until: until.clamp(now + 1, now + HOUR) },
                };
            }
        }
    }

    fn next_moment(&self) -> Minute {
        let wakings = self.agents.iter().filter_map(|agent| match agent {
            Agent::Idle { until } => Some(*until),
            Agent::Working { .. } => None,
        });
        let event = self.events.peek().map(|Reverse((at, _))| *at);
        wakings.chain(event).min().expect("an agent either wakes or ends a session")
    }

    fn start_session(&mut self, agent: usize, job: Job) -> Agent {
        assert!(self.may_start(job), "a scheduler chose {job:?}, which cannot start");
        let (started, limited_until) = (self.view.now, self.subscription.limited_until());
        let session =
            limited_until.map_or_else(|| self.truth.session(agent, job, &self.view), |_| Yield::UNAVAILABLE);
        self.view.running[agent] = Some(job);
        self.events.push(Reverse((started + session.minutes(), Event::SessionEnds { agent })));
        Agent::Working { job, started, session, limited_until }
    }

    /// The rules of the game, which hold for every scheduler.
    fn may_start(&self, job: Job) -> bool {
        let is_on_offer = match job {
            Job::Task(id) => self.view.open.iter().any(|ticket| ticket.id == id && ticket.requires.is_none()),
            Job::Item { feed, story } => self.view.digests[feed].items.iter().any(|(id, _)| *id == story),
            Job::Standing(_) | Job::Refresh(_) => true,
        };
        is_on_offer && !self.view.is_running(job)
    }

    fn end_session(&mut self, agent: usize, scheduler: &mut impl Scheduler) {
        let Agent::Working { job, started, session, limited_until } = self.agents[agent] else {
            unreachable!("only a working agent has a session to end");
        };
        let (now, world) = (self.view.now, &self.scenario.world);
        (self.agents[agent], self.view.running[agent]) = (Agent::Idle { until: now }, None);
        self.truth.apply(job, &session);
        self.subscription.spend(session.cost);
        self.tally.count(job, &session, world.attention);
        match (job, session.outcome) {
            (Job::Task(id), Outcome::Done) => self.close_task(id),
            (Job::Task(id), Outcome::Blocked) => {
                let answer =
                    self.scenario.tasks[id].question.map(|delay| (now + delay, Event::OwnerAnswers(id)));
                self.events.extend(answer.map(Reverse));
            }
            (Job::Refresh(feed), Outcome::Done | Outcome::Empty) => self.write_digest(feed, started),
            _ => {}
        }
        let mut ending = Ending::new(timestamp(now), session.outcome);
        if let Some(grade) = session.grade.filter(|_| world.judged) {
            ending.grade = Grade::try_from(grade).ok();
        }
        ending.usage.limit = limited_until.map(|reset| Limit { resets_at: Some(timestamp(reset)) });
        if !world.usage_feed && (session.outcome != Outcome::Unavailable || limited_until.is_some()) {
            self.view.reading = Some(self.subscription.reading(now));
            ending.usage.reading.clone_from(&self.view.reading);
        }
        scheduler.finish(agent, job, &ending, &self.view);
    }

    fn open_task(&mut self, ticket: Ticket) {
        let requires = ticket.requires.filter(|id| self.view.open.iter().any(|open| open.id == *id));
        self.view.open.push(Ticket { requires, ..ticket });
        self.view.version += 1;
    }

    fn close_task(&mut self, id: usize) {
        self.view.open.retain(|ticket| ticket.id != id);
        self.edit_tracker(|ticket| ticket.requires = ticket.requires.filter(|required| *required != id));
    }

    fn edit_tracker(&mut self, edit: impl FnMut(&mut Ticket)) {
        self.view.open.iter_mut().for_each(edit);
        self.view.version += 1;
    }

    fn write_digest(&mut self, id: usize, at: Minute) {
        let (feed, digest) = (&self.scenario.feeds[id], &mut self.view.digests[id]);
        let produced_at = at.max(digest.produced_at);
        let items = feed.listed(produced_at).map(|story| (story, feed.stories[story].points)).collect();
        *digest = Digest { produced_at, items };
        self.view.version += 1;
    }
}

impl Tally {
    fn count(&mut self, job: Job, session: &Yield, attention: f64) {
        if session.outcome == Outcome::Unavailable {
            self.unavailable += 1;
            return;
        }
        let (value, fruitless) = (session.value - attention, u32::from(!session.fruitful));
        self.value += value;
        self.sessions += 1;
        self.fruitless += fruitless;
        self.cost += session.cost;
        if matches!(job, Job::Task(_)) {
            self.task_value += value;
            self.task_sessions += 1;
            self.fruitless_on_tasks += fruitless;
        }
    }

    pub fn fruitless_share(&self) -> f64 {
        f64::from(self.fruitless) / f64::from(self.sessions.max(1))
    }
}
