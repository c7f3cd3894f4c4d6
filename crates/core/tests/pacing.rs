//! How a meter's cost is measured, when tasks leave room for higher priorities, and how long lanes rest.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use weir_core::time::after;
use weir_core::{
    AgentPolicy, Board, Ending, Fleet, Kind, Lease, Listing, Memories, Memory, Meter, Observations, Outcome,
    Policy, Pool, Priority, Reading, Reason, Revision, SessionId, Spent, Survey, Task, TaskState, Window,
    Work,
};

const WEEK_HOURS: i64 = 168;

/// Hours into a weekly window.
fn at(hours: i64) -> Timestamp {
    after(Timestamp::UNIX_EPOCH, SignedDuration::from_hours(hours))
}

fn reading(hours: i64, used: f64) -> Reading {
    Reading {
        observed_at: at(hours),
        windows: vec![Window { minutes: 10_080, used, resets_at: Some(at(WEEK_HOURS)) }],
    }
}

#[test]
fn a_session_costs_all_that_the_meter_moved_while_it_ran_and_no_more() {
    let mut meter = Meter::default();
    meter.observe(&reading(0, 0.10), 0, false);
    meter.observe(&reading(1, 0.30), 0, false);
    meter.observe(&reading(2, 0.33), 0, true);
    assert_eq!(meter.windows[0].measured_cost(), None, "no session has ended");
    meter.observe(&reading(3, 0.34), 1, false);
    assert!((meter.windows[0].cost() - 0.04).abs() < 0.001, "{meter:?}");
}

/// Two days into the week, after 10 sessions on high tasks and 20 on medium ones.
fn pool(used: f64, is_measured: bool) -> Pool {
    let mut meter = Meter::default();
    if is_measured {
        meter.observe(&reading(47, used - 0.01), 0, false);
    }
    meter.observe(&reading(48, used), 1, false);
    let spent =
        Spent { task_sessions: 30, by_priority: [0, 10, 20], first_session: Some(at(0)), ..Spent::default() };
    Pool { meter, unreadable: None, spent }
}

/// Until when the quota holds a task back.
fn held(pool: &Pool, priority: Priority, state: TaskState, now: Timestamp) -> Option<Timestamp> {
    let agent = AgentPolicy { pool: Some("plan".to_owned()), ..AgentPolicy::DEFAULT };
    let policy = Policy { agents: [("bob".to_owned(), agent)].into(), ..Policy::default() };
    let tasks = vec![Task { id: "one".to_owned(), priority, state, ..Task::default() }];
    let listings = [("tasks".to_owned(), Listing { tasks, ..Listing::default() })].into();
    let fleet = Fleet { pools: [("plan".to_owned(), pool.clone())].into(), ..Fleet::default() };
    let survey = Survey { now, zone: &TimeZone::UTC, seed: 0, checkout: "", policy: &policy, focus: None };
    let (snapshot, _) =
        survey.snapshot(&Observations { listings, ..Observations::default() }, &Memories::default(), fleet);
    let why = Board::new(&snapshot, &policy).explain(&"tasks:one".into(), Some("bob")).unwrap();
    why.reason.map(|reason| {
        assert_eq!(reason, Reason::Quota);
        why.until.unwrap()
    })
}

#[test]
fn the_less_quota_is_left_the_higher_a_new_tasks_priority_must_be() {
    use Priority::*;
    // High tasks will need 22% of the window, and medium ones 43% more.
    let cases = [(0.2, vec![]), (0.5, vec![Low]), (0.8, vec![Medium, Low])];
    for (used, expected) in cases {
        let is_held =
            |priority: &Priority| held(&pool(used, true), *priority, TaskState::Open, at(48)).is_some();
        assert_eq!(Priority::ALL.iter().copied().filter(is_held).collect::<Vec<_>>(), expected, "at {used}");
    }
}

#[test]
fn a_task_that_left_room_runs_before_the_reset() {
    let pool = pool(0.8, true);
    let until = held(&pool, Priority::Low, TaskState::Open, at(48)).unwrap();
    assert!(until < at(WEEK_HOURS));
    assert_eq!(held(&pool, Priority::Low, TaskState::Open, until), None);
}

#[test]
fn no_task_is_held_once_started_or_on_a_guessed_cost() {
    assert_eq!(held(&pool(0.8, true), Priority::Low, TaskState::Started, at(48)), None);
    assert_eq!(held(&pool(0.8, false), Priority::Low, TaskState::Open, at(48)), None);
}

#[test]
fn one_failure_after_a_delivery_does_not_lengthen_a_lanes_rest() {
    use Outcome::*;
    let work = Work {
        source: "cleanup".to_owned(),
        id: None,
        kind: Kind::Standing,
        title: String::new(),
        tier: 3,
        category: "cleanup".to_owned(),
        priority: Priority::Medium,
    };
    let lease = Lease {
        session: SessionId(1),
        agent: "bob".to_owned(),
        pool: None,
        work,
        started_at: at(0),
        expires_at: at(1),
        deadline: at(1),
        touches: Vec::new(),
        by_runner: false,
        for_review: false,
        revision: Revision::default(),
    };
    let cases = [
        (vec![Done], 211),
        (vec![Done, Failed], 211),
        (vec![Done, Failed, Failed], 316),
        (vec![Done, Empty], 316),
        (vec![Done, Noop], 316),
        (vec![Failed], 360),
    ];
    for (outcomes, minutes) in cases {
        let mut memory = Memory::default();
        outcomes.iter().for_each(|outcome| memory.end(&lease, &Ending::new(at(1), *outcome)));
        assert_eq!(memory.rest.unwrap().interval.as_mins(), minutes, "{outcomes:?}");
    }
}
