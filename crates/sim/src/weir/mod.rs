//! weir as a scheduler of the simulated fleet: it turns the view into observations, and asks `weir-core`.

mod notebook;
mod rule;

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use weir_core::time::{DAY, after};
use weir_core::{
    Action, AgentPolicy, Board, Ending, Item, Kind, LanePolicy, Lease, Link, Listing, Observations, Policy,
    PoolPolicy, Question, Revision, SessionId, Snapshot, Supply, Survey, Task, Work,
};

use crate::Scenario;
use crate::view::{Answer, Job, Minute, Scheduler, Setup, TASK_CATEGORIES, Ticket, View, minute, timestamp};
pub use notebook::Notebook;
pub use rule::Rule;

const SOURCE: &str = "tasks";
const POOL: &str = "plan";
/// Simulated agents never fall silent, so no lease runs out.
const LEASE: SignedDuration = DAY;

/// Where sessions are recorded: the part of the ledger that `claim` and `finish` use.
pub trait Books {
    /// Keeps what the usage feeds said, and takes a snapshot.
    fn snapshot(&mut self, survey: &Survey<'_>, seen: &Observations) -> Snapshot;

    fn begin(&mut self, lease: &Lease);

    fn end(&mut self, lease: &Lease, ending: &Ending);
}

pub struct Weir<B> {
    books: B,
    policy: Policy,
    without: Option<Rule>,
    seed: u64,
    usage_feed: bool,
    seen: Observations,
    /// The version of the view that `seen` shows.
    version: Option<u64>,
    /// Good for every agent that asks, until the clock moves or a session begins or ends.
    snapshot: Option<Snapshot>,
    /// By agent.
    leases: Vec<Option<Lease>>,
    sessions: u64,
}

impl Weir<Notebook> {
    /// With default settings, but for one rule that may be taken out.
    pub fn new(scenario: &Scenario, without: Option<Rule>) -> Self {
        let mut weir = Self::with_books(scenario, Notebook::new(without != Some(Rule::Blame)));
        if let Some(rule) = without {
            rule.strip_policy(&mut weir.policy);
        }
        Self { without, ..weir }
    }
}

impl<B: Books> Weir<B> {
    pub fn with_books(scenario: &Scenario, books: B) -> Self {
        Self {
            books,
            policy: policy(&scenario.setup),
            without: None,
            seed: scenario.seed,
            usage_feed: scenario.world.usage_feed,
            seen: Observations::default(),
            version: None,
            snapshot: None,
            leases: vec![None; scenario.setup.agents],
            sessions: 0,
        }
    }

    pub fn into_books(self) -> B {
        self.books
    }

    fn survey(&mut self, now: Timestamp, view: &View) -> Snapshot {
        if self.version.replace(view.version) != Some(view.version) {
            self.seen.listings.insert(SOURCE.to_owned(), listing(&view.open));
            self.seen.supplies = supplies(view);
        }
        if let Some(reading) = view.reading.clone().filter(|_| self.usage_feed) {
            self.seen.usage.insert(POOL.to_owned(), Ok(reading));
        }
        let survey = Survey {
            now,
            zone: &TimeZone::UTC,
            seed: self.seed,
            checkout: "",
            policy: &self.policy,
            focus: None,
        };
        let mut snapshot = self.books.snapshot(&survey, &self.seen);
        if let Some(rule) = self.without {
            rule.strip_snapshot(&mut snapshot);
        }
        snapshot
    }

    fn lease(&mut self, agent: usize, work: Work, now: Timestamp) {
        self.sessions += 1;
        let lease = Lease {
            session: SessionId(self.sessions),
            agent: agent_name(agent),
            pool: Some(POOL.to_owned()),
            revision: self.seen.revision(&work.key()).unwrap_or_default(),
            work,
            started_at: now,
            expires_at: after(now, LEASE),
            deadline: after(now, LEASE),
            touches: Vec::new(),
            by_runner: false,
            for_review: false,
        };
        self.books.begin(&lease);
        self.leases[agent] = Some(lease);
    }
}

impl<B: Books> Scheduler for Weir<B> {
    fn claim(&mut self, agent: usize, view: &View) -> Answer {
        let now = timestamp(view.now);
        let kept = self.snapshot.take().filter(|snapshot| snapshot.now == now);
        let snapshot = kept.unwrap_or_else(|| self.survey(now, view));
        let mut board = Board::new(&snapshot, &self.policy);
        if let Some(rule) = self.without {
            rule.strip_board(&mut board);
        }
        match board.decide(&Question { agent: Some(agent_name(agent)), only: None }).action {
            Action::Work { chosen, .. } => {
                let job = job(&chosen.work);
                self.lease(agent, chosen.work, now);
                Answer::Work(job)
            }
            Action::Idle { retry_at, .. } => {
                self.snapshot = Some(snapshot);
                Answer::Idle { until: retry_at.map_or(Minute::MAX, minute) }
            }
        }
    }

    fn finish(&mut self, agent: usize, _: Job, ending: &Ending, _: &View) {
        let lease = self.leases[agent].take().expect("only an agent that claimed finishes");
        self.books.end(&lease, ending);
        self.snapshot = None;
    }
}

/// The least `weir.toml` that describes the fleet.
fn policy(setup: &Setup) -> Policy {
    let agent = |id| (agent_name(id), AgentPolicy { pool: Some(POOL.to_owned()), ..AgentPolicy::DEFAULT });
    let lane = |name: String, base: f64, refreshes| {
        let lane = LanePolicy { base, refreshes, ..LanePolicy::new(&name, "") };
        (name, lane)
    };
    let standing =
        setup.standing.iter().enumerate().map(|(id, base)| lane(format!("lane-{id}"), *base, false));
    let feeds = setup.feeds.iter().enumerate().map(|(id, base)| lane(format!("feed-{id}"), *base, true));
    Policy {
        agents: (0..setup.agents).map(agent).collect(),
        lanes: standing.chain(feeds).collect(),
        pools: [(POOL.to_owned(), PoolPolicy::DEFAULT)].into(),
        ..Policy::default()
    }
}

fn agent_name(id: usize) -> String {
    format!("agent-{id}")
}

fn listing(open: &[Ticket]) -> Listing {
    let revisions = [Revision::default(), Revision::of("", "The answer.")];
    let position = |id: usize| open.partition_point(|ticket| ticket.id < id);
    let task = |ticket: &Ticket| Task {
        id: ticket.id.to_string(),
        priority: ticket.priority,
        category: Some(TASK_CATEGORIES[ticket.category].to_owned()),
        links: ticket.requires.map(|id| Link::Requires(position(id))).into_iter().collect(),
        created: Some(timestamp(ticket.created)),
        revision: revisions[usize::from(ticket.answered)],
        ..Task::default()
    };
    Listing { tasks: open.iter().map(task).collect(), ..Listing::default() }
}

fn supplies(view: &View) -> BTreeMap<String, Supply> {
    let item = |&(story, points): &(usize, f64)| Item { id: story.to_string(), points, ..Item::default() };
    let supplies = view.digests.iter().enumerate().map(|(feed, digest)| {
        let items = digest.items.iter().map(item).collect();
        (format!("feed-{feed}"), Supply::Listed { produced_at: timestamp(digest.produced_at), items })
    });
    supplies.collect()
}

fn job(work: &Work) -> Job {
    let number = |name: Option<&str>| {
        let digits = name.and_then(|name| name.rsplit('-').next());
        digits.and_then(|digits| digits.parse().ok()).expect("each name ends in its number")
    };
    let (source, id) = (Some(work.source.as_str()), work.id.as_deref());
    match work.kind {
        Kind::Task => Job::Task(number(id)),
        Kind::Standing => Job::Standing(number(source)),
        Kind::Item => Job::Item { feed: number(source), story: number(id) },
        Kind::Refresh => Job::Refresh(number(source)),
    }
}
