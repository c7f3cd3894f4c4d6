//! The command line's grammar.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use jiff::{SignedDuration, Timestamp};
use weir_core::{Grade, Outcome, SessionId};

use crate::config::Setting;

/// A scheduler for fleets of autonomous AI agents.
///
/// WORK is `source:id`, or a bare id where that is unambiguous.
#[derive(Debug, Parser)]
#[command(
    name = "weir",
    version,
    after_help = "Start with `weir demo`, or `weir init` in a repository with a tracker."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// Use this config instead of the nearest weir.toml; its folder is the workspace
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    /// Decide and record as if it were this time
    #[arg(long, global = true, value_name = "RFC3339", value_parser = time)]
    pub now: Option<Timestamp>,
    /// Seed for quality draws and experiments
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Write a commented weir.toml for the trackers and agent CLIs found here
    Init,
    /// Watch the real loop in a temporary repository, with a stand-in agent
    #[command(group = clap::ArgGroup::new("server").args(["listen", "hosts", "token_file"]).multiple(true).requires("serve"))]
    Demo {
        /// Open the dashboard on a stand-in fleet with a week behind it
        #[arg(long)]
        serve: bool,
        #[command(flatten)]
        listen: crate::web::Listen,
    },
    /// Run agents on the work until stopped
    Run {
        /// Run only this agent; can be repeated
        #[arg(long = "agent", value_name = "AGENT")]
        agents: Vec<String>,
        /// Exit once nothing runs and nothing can start
        #[arg(long)]
        until_idle: bool,
        /// Exit after this many sessions
        #[arg(long, value_name = "N")]
        max_sessions: Option<u64>,
    },
    /// Show the verdict, agents, pools, running sessions and review queue
    Status,
    /// List the tasks that nothing holds back, best first
    Ready,
    /// Show what an agent would do next, and why; reserves nothing
    Next {
        /// By default, whichever agent could take it
        #[arg(long)]
        agent: Option<String>,
        /// Print it as Markdown for a prompt
        #[arg(long)]
        context: bool,
    },
    /// Explain why some work is or is not next
    Why {
        work: String,
        #[arg(long)]
        agent: Option<String>,
    },
    /// Say whether work is flowing, and what a person could do about it
    Supply,
    /// List sessions, or show one with its decision and transcript
    Log {
        #[arg(value_parser = session)]
        session: Option<SessionId>,
        /// Only the latest N
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
        /// Keep printing sessions as they end, or one session's transcript as it grows
        #[arg(long, short)]
        follow: bool,
    },
    /// List or settle delivered work
    Review {
        #[command(subcommand)]
        action: Option<Review>,
    },
    /// Give parked work, or a resting agent, a fresh start
    #[command(group = clap::ArgGroup::new("what").required(true))]
    Retry {
        #[arg(group = "what")]
        work: Option<String>,
        /// All parked work
        #[arg(long, group = "what")]
        all: bool,
        /// End this agent's rest, and its pool's parking
        #[arg(long, group = "what")]
        agent: Option<String>,
    },
    /// Start no new sessions, for one agent or the fleet
    Pause { agent: Option<String> },
    /// Undo a pause
    Resume { agent: Option<String> },
    /// End a running session, keep its changes and park its work
    Stop {
        #[arg(value_parser = session)]
        session: SessionId,
    },
    /// Decide and lease work, for an agent that has its own loop
    Claim {
        #[arg(long)]
        agent: String,
        /// This work or none
        work: Option<String>,
    },
    /// Renew a claim's lease
    Heartbeat {
        #[arg(value_parser = session)]
        session: SessionId,
    },
    /// End a claimed session
    Finish {
        #[arg(value_parser = session)]
        session: SessionId,
        /// done, progress, noop, failed, empty, blocked or unavailable
        #[arg(long)]
        outcome: Outcome,
        /// From 0 to 1
        #[arg(long, allow_negative_numbers = true)]
        grade: Option<Grade>,
        #[arg(long, value_name = "DOLLARS", allow_negative_numbers = true)]
        cost_usd: Option<f64>,
        /// For the next session, or with `blocked` the question
        #[arg(long, allow_hyphen_values = true)]
        note: Option<String>,
        /// With `unavailable`: the agent's pool is at its limit until this time
        #[arg(long, value_name = "RFC3339", value_parser = time)]
        resets_at: Option<Timestamp>,
    },
    /// Say which agent should take the next task
    Route {
        /// Keep the decision, for `report routing`
        #[arg(long)]
        record: bool,
    },
    /// Route, and reserve work for the chosen agent with an offer
    Dispatch {
        work: Option<String>,
        /// Offer this text as new work
        #[arg(long, conflicts_with = "work", allow_hyphen_values = true)]
        prompt: Option<String>,
        #[arg(long, value_name = "AGENT")]
        to: Option<String>,
        /// The same key gives the same offer
        #[arg(long)]
        key: Option<String>,
    },
    /// Measure what the fleet and its policy did
    Report {
        #[command(subcommand)]
        report: Report,
    },
    /// Show where an agent would go under another policy
    Whatif {
        /// Add −2 to this category
        #[arg(long, value_name = "CATEGORY")]
        penalize: Option<String>,
        #[command(flatten)]
        set: Settings,
        #[arg(long)]
        agent: Option<String>,
    },
    /// Decide past claims again, from the facts stored with them
    Replay {
        #[command(flatten)]
        set: Settings,
        /// Only the latest N
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
    },
    /// Serve the dashboard, its API and Prometheus metrics
    Serve(crate::web::Listen),
    /// Let an interactive agent take and finish work, as an MCP server on stdio
    Mcp,
    /// Check the config, trackers, feeds, ledger, git and agent CLIs; spends no tokens
    Doctor,
    /// Print a unit that keeps `weir run` going
    Service {
        /// By default, this system's
        manager: Option<crate::service::Manager>,
    },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or write one for each command into a folder
    Man { folder: Option<PathBuf> },
    /// Print the JSON Schema of weir.toml
    Schema,
    /// Write the whole ledger to stdout, as JSON Lines
    Export,
    /// Fill an empty ledger from an export on stdin
    Import,
}

#[derive(Debug, Subcommand)]
pub enum Review {
    /// Show delivered work with its diff
    Show { work: String },
    /// Merge delivered work and close its task
    Accept {
        #[arg(required = true)]
        work: Vec<String>,
    },
    /// Grade delivered work 0 and send it back
    Reject {
        work: String,
        /// What is wrong, for the next session
        #[arg(long, allow_hyphen_values = true)]
        note: String,
    },
}

#[derive(Debug, Subcommand)]
pub enum Report {
    /// Did routing move anything?
    Routing {
        /// Read decisions from these JSON Lines instead of the ledger
        #[arg(long, value_name = "FILE")]
        decisions: Option<PathBuf>,
        /// How soon after a decision a session counts as following it
        #[arg(long, default_value = "60m", value_parser = length)]
        window: SignedDuration,
        #[command(flatten)]
        period: Period,
    },
    /// Grades and drag by category
    Quality,
    /// Deliveries per session, dollar and point of quota
    Agents {
        #[command(flatten)]
        period: Period,
    },
    /// How often each term and rule fired, and how often it changed the choice
    Terms,
    /// Each experiment's arms compared
    Experiments,
}

#[derive(Debug, Args)]
pub struct Settings {
    /// Change one value of the config, such as terms.quality_drag=0; can be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<Setting>,
}

#[derive(Debug, Clone, Copy, Args)]
pub struct Period {
    /// A time, or a local date
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub since: Option<Timestamp>,
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub until: Option<Timestamp>,
}

fn session(text: &str) -> Result<SessionId, &'static str> {
    text.trim()
        .trim_start_matches('#')
        .parse()
        .map(SessionId)
        .map_err(|_| "a session is a number, as `weir log` shows")
}

/// With no offset, local time.
fn time(text: &str) -> Result<Timestamp, &'static str> {
    let local = || {
        text.parse::<jiff::civil::DateTime>()
            .and_then(|time| crate::workspace::local_zone().to_timestamp(time))
    };
    text.parse().or_else(|_| local()).map_err(|_| "write a time such as 2030-01-31T09:00:00Z")
}

fn length(text: &str) -> Result<SignedDuration, String> {
    match weir_sources::parse_duration(text).map_err(|error| error.to_string())? {
        length if length.is_positive() => Ok(length),
        _ => Err("it must be longer than 0s".to_owned()),
    }
}
