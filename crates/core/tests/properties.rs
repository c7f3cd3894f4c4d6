//! What holds for every decision, whatever the tasks, lanes and record.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use weir_core::*;

const CATEGORIES: [&str; 3] = ["code", "news", "cleanup"];
const LABELS: &[&str] = &["needs:gpu", "touches:db", "gate:prs", "no-diff"];

#[derive(Debug, Clone)]
struct World {
    tasks: Vec<Task>,
    items: Vec<Item>,
    /// How many hours old the supply is.
    supply_age: i64,
    open_prs: u32,
    /// Tasks that missed once, an hour ago.
    missed: Vec<usize>,
    /// Newest first: a category and its grade.
    past: Vec<(usize, f64)>,
    seed: u64,
}

fn now() -> Timestamp {
    "2026-05-23T12:00:00Z".parse().unwrap()
}

fn hours_ago(hours: i64) -> Timestamp {
    now() - SignedDuration::from_hours(hours)
}

fn task(count: usize) -> impl Strategy<Value = Task> {
    let states = [TaskState::Open, TaskState::Open, TaskState::Started, TaskState::Finished];
    (
        prop::sample::select(states.to_vec()),
        prop::sample::select(Priority::ALL),
        0..CATEGORIES.len(),
        prop::sample::subsequence(LABELS, 0..=1),
        prop::collection::vec(0..count, 0..=2),
        prop::option::of(0..3i64),
    )
        .prop_map(|(state, priority, category, labels, requires, weeks)| Task {
            state,
            priority,
            category: Some(CATEGORIES[category].to_owned()),
            labels: labels.into_iter().map(str::to_owned).collect(),
            links: requires.into_iter().map(Link::Requires).collect(),
            created: weeks.map(|weeks| hours_ago(weeks * 24 * 7)),
            ..Task::default()
        })
}

fn world() -> impl Strategy<Value = World> {
    let tasks = (1..24usize).prop_flat_map(|count| prop::collection::vec(task(count), count));
    let past = prop::collection::vec((0..CATEGORIES.len(), 0.0..=1.0), 0..50);
    let (points, missed) = (prop::collection::vec(0..3u8, 0..5), prop::collection::vec(0..24usize, 0..4));
    (tasks, points, 0..30i64, 0..20u32, missed, past, any::<u64>()).prop_map(
        |(mut tasks, points, supply_age, open_prs, missed, past, seed)| {
            tasks.iter_mut().enumerate().for_each(|(index, task)| task.id = format!("t{index}"));
            let item = |(index, points): (usize, u8)| Item {
                id: format!("i{index}"),
                points: points.into(),
                ..Item::default()
            };
            World {
                tasks,
                items: points.into_iter().enumerate().map(item).collect(),
                supply_age,
                open_prs,
                missed,
                past,
                seed,
            }
        },
    )
}

fn policy() -> Policy {
    let lanes = ["news", "cleanup"].map(|name| (name.to_owned(), LanePolicy::new(name, "Do it.")));
    let rule = Rule::new("favourite", "work.category == 'code'", Effect::Points(0.3), &[]).unwrap();
    Policy {
        lanes: lanes.into(),
        categories: [("news".to_owned(), Some(0.3))].into(),
        gates: [("prs".to_owned(), 12.0)].into(),
        rules: vec![rule],
        ..Policy::default()
    }
}

fn question() -> Question {
    Question { agent: Some("bob".to_owned()), only: None }
}

impl World {
    fn snapshot(&self) -> Snapshot {
        let supply = Supply::Listed { produced_at: hours_ago(self.supply_age), items: self.items.clone() };
        let seen = Observations {
            listings: [("tasks".to_owned(), Listing { tasks: self.tasks.clone(), ..Listing::default() })]
                .into(),
            supplies: [("news".to_owned(), supply)].into(),
            gates: [("prs".to_owned(), Ok(self.open_prs.into()))].into(),
            ..Observations::default()
        };
        let attempts =
            Attempts { sessions: 1, misses: 1, last_ended: Some(hours_ago(1)), ..Attempts::default() };
        let memory = Memory { attempts, ..Memory::default() };
        let memories = self
            .missed
            .iter()
            .map(|index| (WorkId::new("tasks", Some(&format!("t{index}"))), memory.clone()));
        let mut grades: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (hours, (category, grade)) in (1..).zip(&self.past) {
            grades
                .entry(CATEGORIES[*category])
                .or_default()
                .push((hours_ago(hours), Grade::try_from(*grade).unwrap()));
        }
        let recent = self
            .past
            .iter()
            .map(|(category, _)| Recent { category: CATEGORIES[*category].into(), lane: None });
        let fleet = Fleet {
            recent: recent.take(Fleet::RECENT).collect(),
            quality: grades
                .iter()
                .map(|(name, grades)| ((*name).to_owned(), Quality::of(grades, now()).unwrap()))
                .collect(),
            ..Fleet::default()
        };
        let (zone, policy) = (&TimeZone::UTC, &policy());
        let survey = Survey { now: now(), zone, seed: self.seed, checkout: "here", policy, focus: None };
        survey.snapshot(&seen, &memories.collect(), fleet).0
    }

    fn decide(&self) -> Decision {
        decide(&self.snapshot(), &policy(), &question())
    }

    /// The same world, with its tasks and items listed in an order that `keys` gives.
    fn shuffled(&self, keys: &[u32]) -> Self {
        let mut order: Vec<usize> = (0..self.tasks.len()).collect();
        order.sort_by_key(|index| keys[*index]);
        let moved = |link: &Link| match link {
            Link::Requires(old) => Link::Requires(order.iter().position(|index| index == old).unwrap()),
            other => other.clone(),
        };
        let task = |task: &Task| Task { links: task.links.iter().rev().map(moved).collect(), ..task.clone() };
        let tasks = order.iter().map(|index| task(&self.tasks[*index])).collect();
        Self { tasks, items: self.items.iter().rev().cloned().collect(), ..self.clone() }
    }
}

fn scored(decision: &Decision) -> Vec<&Scored> {
    match &decision.action {
        Action::Work { chosen, alternatives } => [chosen].into_iter().chain(alternatives).collect(),
        Action::Idle { .. } => Vec::new(),
    }
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn terms_sum_to_the_score(world in world()) {
        for Scored { score, terms, .. } in scored(&world.decide()) {
            prop_assert!((terms.iter().map(|term| term.points).sum::<f64>() - score).abs() < 1e-6);
            prop_assert!(terms.iter().all(|term| !term.why.is_empty()));
        }
    }

    #[test]
    fn the_order_of_the_input_changes_nothing(world in world(), keys in prop::collection::vec(any::<u32>(), 24)) {
        prop_assert_eq!(world.decide(), world.shuffled(&keys).decide());
    }

    #[test]
    fn no_score_outranks_a_tier_or_a_priority(world in world()) {
        let decision = world.decide();
        let rank = |scored: &&Scored| (scored.work.tier, scored.work.priority, -scored.score);
        prop_assert!(scored(&decision).iter().map(rank).is_sorted());
    }

    #[test]
    fn no_lane_starts_while_the_agent_has_an_admitted_task(world in world()) {
        let (snapshot, policy) = (world.snapshot(), policy());
        let board = Board::new(&snapshot, &policy);
        let mut tasks = snapshot.candidates.iter().filter(|candidate| candidate.work.kind == Kind::Task);
        let has_task = tasks.any(|task| board.explain(&task.key, Some("bob")).unwrap().admitted);
        prop_assert_eq!(world.decide().chosen().is_some_and(|chosen| chosen.work.kind == Kind::Task), has_task);
    }

    #[test]
    fn a_ready_task_is_unfinished_and_all_that_it_requires_is_finished(world in world()) {
        let (snapshot, policy) = (world.snapshot(), policy());
        let is_finished = |index: &usize| world.tasks[*index].state == TaskState::Finished;
        for (work, _) in Board::new(&snapshot, &policy).ready() {
            let index = world.tasks.iter().position(|task| Some(&task.id) == work.id.as_ref()).unwrap();
            prop_assert!(!is_finished(&index));
            let is_met = |link: &Link| matches!(link, Link::Requires(other) if is_finished(other));
            prop_assert!(world.tasks[index].links.iter().all(is_met));
        }
    }

    #[test]
    fn the_facts_kept_of_a_decision_give_the_same_choice(world in world()) {
        let (snapshot, policy, question) = (world.snapshot(), policy(), question());
        let (facts, _) = Board::new(&snapshot, &policy).evidence(&question);
        let kept: Facts = serde_json::from_str(&serde_json::to_string(&facts).unwrap()).unwrap();
        let (before, after) = (world.decide(), decide(&kept.snapshot, &policy, &kept.question));
        prop_assert_eq!(before.chosen(), after.chosen());
    }
}
