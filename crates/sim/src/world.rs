//! The kinds of project and fleet that are simulated. docs/simulation.md describes each figure.

#[derive(Debug, Clone, Copy)]
pub struct World {
    pub name: &'static str,
    /// weir's defaults were tuned without it.
    pub held_out: bool,
    pub days: i32,
    pub agents: usize,
    /// How many sessions of the usual cost the weekly window holds.
    pub weekly_quota: f64,
    /// What a session costs its owner in attention, in units of value. A good lane session is worth about 0.8.
    pub attention: f64,
    pub backlog: usize,
    pub tasks_per_day: f64,
    pub arrivals: Arrivals,
    /// The share of tasks that no session can finish.
    pub hopeless: f64,
    pub standing_lanes: usize,
    /// The chance that a standing lane does not refill at all in a given week.
    pub dry_weeks: f64,
    pub supply_lanes: usize,
    pub missed_digests: f64,
    /// How far a category's quality strays from its own mean, and over how many days.
    pub drift: (f64, f64),
    /// For each agent.
    pub faults_per_week: f64,
    /// A judge grades deliveries. Without one they all get 1.
    pub judged: bool,
    /// A feed reads the meter at any time. Without one, only a session that ends reports it.
    pub usage_feed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arrivals {
    Steady,
    /// A twentieth of the usual rate through the middle half of the run.
    Drought,
    /// A quarter of the tasks come steadily, and the rest in batches about four days apart.
    Bursts,
}

const STEADY: World = World {
    name: "steady",
    held_out: false,
    days: 28,
    agents: 3,
    weekly_quota: 600.0,
    attention: 0.1,
    backlog: 30,
    tasks_per_day: 18.0,
    arrivals: Arrivals::Steady,
    hopeless: 0.08,
    standing_lanes: 8,
    dry_weeks: 0.1,
    supply_lanes: 2,
    missed_digests: 0.2,
    drift: (0.1, 7.0),
    faults_per_week: 0.5,
    judged: true,
    usage_feed: true,
};

pub const WORLDS: [World; 9] = [
    STEADY,
    World { name: "drought", arrivals: Arrivals::Drought, ..STEADY },
    World { name: "bursts", arrivals: Arrivals::Bursts, ..STEADY },
    World { name: "scarce", weekly_quota: 280.0, ..STEADY },
    World { name: "roomy", weekly_quota: 2000.0, tasks_per_day: 10.0, attention: 0.2, ..STEADY },
    World {
        name: "solo",
        held_out: true,
        agents: 1,
        weekly_quota: 200.0,
        backlog: 12,
        tasks_per_day: 5.0,
        standing_lanes: 4,
        supply_lanes: 1,
        judged: false,
        usage_feed: false,
        ..STEADY
    },
    World {
        name: "flaky",
        held_out: true,
        hopeless: 0.2,
        missed_digests: 0.5,
        faults_per_week: 3.0,
        usage_feed: false,
        ..STEADY
    },
    World {
        name: "shifting",
        held_out: true,
        weekly_quota: 450.0,
        attention: 0.0,
        tasks_per_day: 10.0,
        arrivals: Arrivals::Bursts,
        dry_weeks: 0.35,
        drift: (0.25, 3.0),
        ..STEADY
    },
    World {
        name: "large",
        held_out: true,
        agents: 8,
        weekly_quota: 1400.0,
        backlog: 100,
        tasks_per_day: 45.0,
        standing_lanes: 16,
        supply_lanes: 4,
        ..STEADY
    },
];

impl World {
    pub fn named(name: &str) -> Option<Self> {
        WORLDS.into_iter().find(|world| world.name == name)
    }
}
