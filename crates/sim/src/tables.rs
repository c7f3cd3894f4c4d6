//! Runs the measurements, and prints them as Markdown tables.

use std::ops::Range;

use anyhow::{Result, ensure};
use weir_core::report::{Estimate, Finding};
use weir_sim::experiments::{Grades, Trial};
use weir_sim::statistics::ratio;
use weir_sim::{Baseline, Hindsight, REPORT_SEEDS, Rule, Scenario, Tally, Weir, World, ceiling, run};

/// What one scheduler did in one scenario, or its mean over several worlds.
#[derive(Debug, Clone, Copy, Default)]
struct Figures {
    /// As shares of the ceiling's value.
    lost: f64,
    lost_on_tasks: f64,
    fruitless: f64,
    /// As a share of the quota of the whole run.
    spent: f64,
}

/// One seed's figures for the queue, the scorer, the better of those in its world, and weir.
type Round = [Figures; 4];
const BEST: usize = 2;
const WEIR: usize = 3;

pub fn compare(worlds: &[World]) -> Result<()> {
    let played: Vec<Vec<Round>> = worlds.iter().map(|world| rounds(*world)).collect::<Result<_>>()?;
    let mut rows: Vec<(String, Vec<Round>)> =
        worlds.iter().map(|world| world.name.to_owned()).zip(played.clone()).collect();
    let groups: [(&str, &[bool]); 3] =
        [("tuned on", &[false]), ("held out", &[true]), ("all", &[false, true])];
    for (name, held_out) in groups {
        let members = worlds.iter().zip(&played).filter(|(world, _)| held_out.contains(&world.held_out));
        let members: Vec<&[Round]> = members.map(|(_, rounds)| rounds.as_slice()).collect();
        rows.extend((members.len() > 1).then(|| (format!("**{name}**"), across(&members))));
    }
    let table = |title: &str, figure: fn(&Figures) -> f64| {
        heading(title, &["World", "Queue", "Scorer", "weir", "weir ÷ best baseline"]);
        for (name, rounds) in &rows {
            let percent =
                |who: usize| format!("{:.1}%", 100.0 * mean(rounds.iter().map(|round| figure(&round[who]))));
            let pairs: Vec<_> =
                rounds.iter().map(|round| (figure(&round[WEIR]), figure(&round[BEST]))).collect();
            let Estimate { mean, low, high } = ratio(&pairs);
            row(&[
                name,
                &percent(0),
                &percent(1),
                &percent(WEIR),
                &format!("{mean:.2} ({low:.2} to {high:.2})"),
            ]);
        }
    };
    table("Value lost against the ceiling", |figures| figures.lost);
    table("The part of that which was lost on tasks", |figures| figures.lost_on_tasks);
    table("Sessions that delivered nothing", |figures| figures.fruitless);
    table("Quota spent", |figures| figures.spent);
    Ok(())
}

fn rounds(world: World) -> Result<Vec<Round>> {
    let hindsight = Hindsight::load(world)?;
    let mut rounds = Vec::new();
    for seed in REPORT_SEEDS {
        let scenario = Scenario::new(world, seed);
        let top = ceiling(&scenario, &hindsight.ceilings[&seed]);
        let figures = |tally: Tally| Figures {
            lost: 1.0 - tally.value / top.value,
            lost_on_tasks: (top.task_value - tally.task_value) / top.value,
            fruitless: tally.fruitless_share(),
            spent: tally.cost / (world.weekly_quota * f64::from(world.days) / 7.0),
        };
        let [queue, cascade] =
            Baseline::ALL.map(|one| figures(one.run(&scenario, &hindsight.baselines[one.name()])));
        let round = [queue, cascade, queue, figures(weir(&scenario, None))];
        ensure!(
            round.iter().all(|one| one.lost > 0.0),
            "the ceiling is beaten in {}, seed {seed}",
            world.name
        );
        rounds.push(round);
    }
    let lost = |who: usize| mean(rounds.iter().map(|round| round[who].lost));
    let best = usize::from(lost(1) < lost(0));
    rounds.iter_mut().for_each(|round| round[BEST] = round[best]);
    Ok(rounds)
}

/// For each seed, the mean over worlds.
fn across(worlds: &[&[Round]]) -> Vec<Round> {
    let round = |seed: usize| {
        std::array::from_fn(|who| {
            let of =
                |figure: fn(&Figures) -> f64| mean(worlds.iter().map(|rounds| figure(&rounds[seed][who])));
            Figures {
                lost: of(|one| one.lost),
                lost_on_tasks: of(|one| one.lost_on_tasks),
                fruitless: of(|one| one.fruitless),
                spent: of(|one| one.spent),
            }
        })
    };
    (0..worlds[0].len()).map(round).collect()
}

pub fn rules(worlds: &[World], seeds: Range<u64>) {
    let scenarios = worlds.iter().flat_map(|world| seeds.clone().map(|seed| Scenario::new(*world, seed)));
    let usual: Vec<(Tally, Scenario)> = scenarios.map(|scenario| (weir(&scenario, None), scenario)).collect();
    let columns = ["Without", "Value", "Where it is missed most", "Sessions that delivered nothing"];
    heading("Each rule taken out, in percent of value and in points of the share of sessions", &columns);
    for &rule in Rule::ALL {
        let changes = usual.iter().map(|(with, scenario)| {
            let without = weir(scenario, Some(rule));
            (without.value / with.value - 1.0, without.fruitless_share() - with.fruitless_share())
        });
        let (value, fruitless): (Vec<f64>, Vec<f64>) = changes.unzip();
        let by_world =
            value.chunks(value.len() / worlds.len()).map(|runs| 100.0 * mean(runs.iter().copied()));
        let most =
            by_world.zip(worlds).filter(|(change, _)| *change < -0.05).min_by(|a, b| a.0.total_cmp(&b.0));
        let most = most.map_or_else(String::new, |(change, world)| format!("{}, {change:+.1}", world.name));
        row(&[rule.as_str(), &change(&value), &most, &change(&fruitless)]);
    }
}

fn change(runs: &[f64]) -> String {
    let Estimate { mean, high, .. } = ratio(&runs.iter().map(|run| (100.0 * run, 1.0)).collect::<Vec<_>>());
    format!("{mean:+.1} ± {:.1}", high - mean)
}

pub fn experiments() {
    const RUNS: usize = 1000;
    const SESSIONS: u64 = 2000;
    let title = format!("Of {RUNS} experiments of {SESSIONS} sessions, those that ever gave a verdict");
    heading(&title, &["Grades", "Share", "No effect", "10% worse", "25% worse"]);
    for &grades in Grades::ALL {
        for share in [0.5, 0.2] {
            let verdicts = |harm| {
                let trial = Trial { grades, share, harm, sessions: SESSIONS };
                (0..RUNS as u64).filter_map(move |seed| trial.run(seed))
            };
            let percent = |count: usize| format!("{:.1}%", 100.0 * count as f64 / RUNS as f64);
            let power = |harm| {
                let right = verdicts(harm).filter(|(verdict, _)| *verdict == Finding::Worse);
                let mut waits: Vec<u64> = right.map(|(_, sessions)| sessions).collect();
                waits.sort_unstable();
                let median = waits.get(RUNS / 2).map(|sessions| format!(", half by session {sessions}"));
                percent(waits.len()) + &median.unwrap_or_default()
            };
            row(&[
                grades.as_str(),
                &share.to_string(),
                &percent(verdicts(0.0).count()),
                &power(0.1),
                &power(0.25),
            ]);
        }
    }
}

fn weir(scenario: &Scenario, without: Option<Rule>) -> Tally {
    run(scenario, &mut Weir::new(scenario, without))
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn heading(title: &str, columns: &[&str]) {
    println!("\n{title} (simulated)\n");
    row(columns);
    println!("|{}", "---|".repeat(columns.len()));
}

fn row(cells: &[&str]) {
    println!("| {} |", cells.join(" | "));
}
