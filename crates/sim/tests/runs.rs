//! Short runs that keep the simulator, its rivals and weir's main rules honest.

use weir_core::Ending;
use weir_sim::{
    Answer, Baseline, Hindsight, Job, REPORT_SEEDS, Rule, Scenario, Scheduler, Tally, View, WORLDS, Weir,
    World, ceiling, run,
};

fn short(name: &str, days: i32) -> Scenario {
    Scenario::new(World { days, ..World::named(name).unwrap() }, 1)
}

fn weir(scenario: &Scenario, without: Option<Rule>) -> Tally {
    run(scenario, &mut Weir::new(scenario, without))
}

#[test]
fn a_seed_always_gives_the_same_run_and_another_seed_does_not() {
    let scenario = short("flaky", 2);
    let first = weir(&scenario, None);
    assert!(first.sessions > 50, "{first:?}");
    assert_eq!(weir(&short("flaky", 2), None), first);
    assert_ne!(weir(&Scenario::new(scenario.world, 2), None), first);
}

#[test]
fn every_world_has_tuned_rivals_for_every_seed_that_is_reported() {
    for world in WORLDS {
        let hindsight = Hindsight::load(world).unwrap();
        assert!(hindsight.ceilings.keys().copied().eq(REPORT_SEEDS), "{}", world.name);
        assert!(
            Baseline::ALL.iter().all(|one| hindsight.baselines.contains_key(one.name())),
            "{}",
            world.name
        );
    }
}

#[test]
fn the_ceiling_yields_more_and_wastes_less_than_any_other() {
    let (world, seed) = (World::named("solo").unwrap(), REPORT_SEEDS.start);
    let (scenario, hindsight) = (Scenario::new(world, seed), Hindsight::load(world).unwrap());
    let top = ceiling(&scenario, &hindsight.ceilings[&seed]);
    let baselines = Baseline::ALL.map(|one| one.run(&scenario, &hindsight.baselines[one.name()]));
    for other in baselines.into_iter().chain([weir(&scenario, None)]) {
        assert!(
            other.value < top.value && other.fruitless_share() > top.fruitless_share(),
            "{other:?}, {top:?}"
        );
    }
}

#[test]
fn tuning_in_hindsight_improves_each_baseline() {
    let scenarios = [short("solo", 7)];
    for baseline in Baseline::ALL {
        let value = |tries| baseline.run(&scenarios[0], &baseline.tune(&scenarios, tries)).value;
        assert!(value(30) > value(0), "{baseline:?}");
    }
}

#[test]
fn lanes_that_never_rest_waste_far_more_sessions() {
    let scenario = short("solo", 7);
    let (with, without) = (weir(&scenario, None), weir(&scenario, Some(Rule::Rest)));
    assert!(without.fruitless_share() > with.fruitless_share() + 0.1, "{with:?}, {without:?}");
}

#[test]
fn weir_spends_a_scarce_quota_up_to_the_owners_reserve_and_no_further() {
    let scenario = short("scarce", 7);
    let spent = weir(&scenario, None).cost / scenario.world.weekly_quota;
    assert!((0.75..0.9).contains(&spent), "{spent}");
}

#[test]
fn a_scarce_quota_yields_more_when_tasks_leave_room_for_higher_priorities() {
    let world = World { days: 7, weekly_quota: 60.0, tasks_per_day: 15.0, ..World::named("solo").unwrap() };
    let scenario = Scenario::new(world, 1);
    let (with, without) = (weir(&scenario, None), weir(&scenario, Some(Rule::Room)));
    assert!(with.value > 1.1 * without.value && with.cost > 0.9 * without.cost, "{with:?}, {without:?}");
}

#[test]
#[should_panic(expected = "cannot start")]
fn no_scheduler_may_give_one_job_to_two_agents() {
    struct Careless;
    impl Scheduler for Careless {
        fn claim(&mut self, _: usize, _: &View) -> Answer {
            Answer::Work(Job::Standing(0))
        }

        fn finish(&mut self, _: usize, _: Job, _: &Ending, _: &View) {}
    }
    run(&short("steady", 1), &mut Careless);
}
