//! The command line of the simulator. Each command prints Markdown tables for docs/simulation.md.

mod tables;

use anyhow::Result;
use clap::{Args, Parser};
use weir_sim::{Hindsight, REPORT_SEEDS, WORLDS, World};

/// Measures weir's policy on a simulated fleet. Build it with --release.
#[derive(Parser)]
enum Command {
    /// Compare weir's defaults with two tuned baselines and a clairvoyant ceiling
    Compare(Worlds),
    /// Take each of weir's rules out in turn
    Rules {
        #[command(flatten)]
        worlds: Worlds,
        /// The first seed
        #[arg(long, default_value_t = REPORT_SEEDS.start as u32)]
        from: u32,
        /// How many seeds
        #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(2..))]
        seeds: u32,
    },
    /// Count false verdicts in experiments with no effect, and true ones where there is one
    Experiments,
    /// Search for the rivals' best settings again, and keep them in crates/sim/hindsight
    Tune(Worlds),
}

#[derive(Args)]
struct Worlds {
    /// The worlds to run [default: all]
    #[arg(value_parser = world)]
    worlds: Vec<World>,
}

impl Worlds {
    fn chosen(self) -> Vec<World> {
        if self.worlds.is_empty() { WORLDS.to_vec() } else { self.worlds }
    }
}

fn world(name: &str) -> Result<World, String> {
    World::named(name).ok_or_else(|| format!("the worlds are {}", WORLDS.map(|world| world.name).join(", ")))
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Compare(worlds) => tables::compare(&worlds.chosen())?,
        Command::Rules { worlds, from, seeds } => {
            tables::rules(&worlds.chosen(), from.into()..u64::from(from) + u64::from(seeds));
        }
        Command::Experiments => tables::experiments(),
        Command::Tune(worlds) => {
            for world in worlds.chosen() {
                Hindsight::search(world).store(world)?;
                eprintln!("tuned the rivals for {}", world.name);
            }
        }
    }
    Ok(())
}
