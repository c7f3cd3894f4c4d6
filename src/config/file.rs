//! `weir.toml` as it is written. A key that is absent takes the default of whatever it sets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use weir_core::Weights;
use weir_runner::harness::{Harness, Permissions};
use weir_sources::Tracker;

use super::values::{
    ApiUrl, Argv, Count, Feed, Judge, Length, Number, OneOrMore, Positive, Share, Timeout, WordOr,
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    /// A SQLite file, or a `postgres://` URL for several machines.
    pub ledger: Option<String>,
    pub source: BTreeMap<String, Source>,
    pub lane: BTreeMap<String, Lane>,
    pub category: BTreeMap<String, Category>,
    pub gate: BTreeMap<String, Gate>,
    pub pool: BTreeMap<String, Pool>,
    pub agent: BTreeMap<String, Agent>,
    pub run: Run,
    pub notify: Option<Notify>,
    /// The weight of each term. 0 turns it off.
    #[schemars(schema_with = "weights")]
    pub terms: Weights,
    pub rule: Vec<Rule>,
    pub experiment: BTreeMap<String, Experiment>,
}

/// A tracker.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    #[schemars(with = "String", extend("enum" = Tracker::ALL))]
    pub kind: Tracker,
    /// A folder, or for beads, taskwarrior and json a file.
    pub path: Option<PathBuf>,
    /// Prints what the file would hold.
    pub command: Option<Argv>,
    /// For github: `owner/name`.
    pub repo: Option<String>,
    /// For github: the label that makes an issue a task. By default, `weir`.
    pub label: Option<String>,
    /// For github: by default, `https://api.github.com`.
    pub api_url: Option<ApiUrl>,
    /// How long the command's output, or GitHub's list, is kept.
    pub every: Option<Length>,
    pub timeout: Option<Timeout>,
    /// Closes the task `{id}`, where weir cannot edit the tracker itself.
    pub close: Option<Argv>,
}

/// What to do when no task is ready.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lane {
    pub prompt: String,
    /// By default, the lane's name.
    pub category: Option<String>,
    pub base: Option<Number>,
    /// Lists items to work on. Without it, this is a standing lane.
    pub supply: Option<Feed>,
    /// `day`, or a duration.
    pub fresh_for: Option<WordOr>,
    /// A session of this lane can renew a stale or missing supply.
    #[serde(default)]
    pub refreshes: bool,
    /// `adaptive`, or a duration.
    pub rest: Option<WordOr>,
    pub max_per_day: Option<u32>,
    pub family: Option<String>,
    /// Capabilities that an agent must have.
    #[serde(default)]
    pub needs: Vec<String>,
    #[serde(default)]
    pub gates: Vec<String>,
    /// It can deliver without changing a file.
    #[serde(default)]
    pub no_diff: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Category {
    /// The share of sessions that it should get.
    pub target_share: Option<Share>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    /// Gives a number.
    pub value: Feed,
    /// The gate is open while the value is below this.
    pub below: Number,
}

/// A subscription or budget that agents share.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    /// Gives its quota windows. Without it, they come from the agent CLI.
    pub usage: Option<Feed>,
    /// The share of each window that is left to you.
    pub reserve: Option<Share>,
    pub max_sessions_per_day: Option<u32>,
    pub max_usd_per_day: Option<Positive>,
}

/// With neither `harness` nor `command`, an agent has its own loop and calls `weir claim`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    #[schemars(with = "Option<String>", extend("enum" = Harness::ALL))]
    pub harness: Option<Harness>,
    /// Any program. It gets the brief on stdin.
    pub command: Option<Argv>,
    pub model: Option<String>,
    /// By default, one named after the harness.
    pub pool: Option<String>,
    /// Sessions at once.
    pub slots: Option<Count>,
    /// Also the lease of a `claim`.
    pub timeout: Option<Timeout>,
    #[schemars(with = "Option<String>", extend("enum" = Permissions::ALL))]
    pub permissions: Option<Permissions>,
    #[serde(default)]
    pub capabilities: Vec<String>,
    /// Variables to let through, beyond the allow-list.
    #[serde(default)]
    pub pass_env: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Sessions that it ran without weir.
    pub history: Option<Feed>,
    pub target_per_hour: Option<Positive>,
    /// How long it may be silent before it counts as stalled.
    pub liveness: Option<Timeout>,
    /// How long an offer to it stands.
    pub accept_within: Option<Timeout>,
    /// When it may start work, in local time: `22:00-07:00`, `sat-sun`, `mon-fri 18:00-08:00`.
    pub hours: Option<OneOrMore>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Run {
    #[schemars(with = "Option<String>", extend("enum" = Isolation::ALL))]
    pub isolation: Option<Isolation>,
    #[schemars(with = "String", extend("enum" = Deliver::ALL))]
    pub deliver: Deliver,
    /// By default, the branch that is checked out when `run` starts.
    pub base: Option<String>,
    /// A git remote that task branches and merges are pushed to, and that the base is fetched from.
    pub remote: Option<String>,
    /// Where `deliver = "pr"` opens pull requests. By default, the repository that the remote's URL names.
    pub pulls: Option<Pulls>,
    /// Runs in the worktree, and must exit 0.
    pub check: Option<Argv>,
    /// Prepares each new worktree.
    pub setup: Option<Argv>,
    /// Ignored files that each worktree gets, such as `.env`.
    pub copy: Vec<PathBuf>,
    /// A command that prints a grade from 0 to 1, or `{ agent = "NAME" }`.
    pub judge: Option<Judge>,
    /// Renewed while the session lives.
    pub lease: Option<Timeout>,
    pub max_unreviewed: Option<Count>,
    pub max_sessions_per_task: Option<Count>,
}

/// A repository on GitHub.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a repository, such as { repo = \"owner/name\" }")]
pub struct Pulls {
    /// `owner/name`.
    pub repo: String,
    /// By default, `https://api.github.com`.
    pub api_url: Option<ApiUrl>,
    /// For each request.
    pub timeout: Option<Timeout>,
}

weir_core::words! {
    pub enum Isolation {
        Worktree = "worktree",
        None = "none",
    }
}

weir_core::words! {
    #[derive(Default)]
    pub enum Deliver {
        /// It waits for review.
        #[default]
        Branch = "branch",
        /// It is merged and closed once `check` passes.
        Merge = "merge",
        /// It is pushed, and reviewed as a pull request on GitHub.
        Pr = "pr",
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    /// A MiniJinja expression over `work`, `agent`, `gates` and `now`.
    pub when: String,
    pub points: Option<Number>,
    #[serde(default)]
    pub refuse: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Experiment {
    /// The share of claims that get the treatment.
    pub share: Option<Share>,
    /// The treatment: settings that change scores only.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub set: toml::Table,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    /// Runs once for each new ask or drought, with JSON on stdin.
    pub command: Argv,
}

fn weights(_: &mut SchemaGenerator) -> Schema {
    let defaults = toml::Table::try_from(Weights::default()).expect("weights are a table of numbers");
    let property = |(term, weight)| (term, json_schema!({ "type": "number", "default": weight }));
    let properties: BTreeMap<String, Schema> = defaults.into_iter().map(property).collect();
    json_schema!({ "type": "object", "properties": properties, "additionalProperties": false })
}
