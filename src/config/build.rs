//! Checks what the keys of `weir.toml` say of each other, and turns them into a [`Config`].

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::SignedDuration;
use weir_core::{AgentPolicy, Effect, LanePolicy, Policy, PoolPolicy, Review, Rule, built_in_terms};
use weir_ledger::{ADHOC, HISTORY};
use weir_runner::Judge;
use weir_runner::harness::{Harness, Permissions, Program};
use weir_sources::{Feed, Source};

use super::file::{self, Deliver, File, Isolation};
use super::sources::{repository, source};
use super::values::{self, is_plain};
use super::{Agent, Config, DEFAULT_TIMEOUT, Experiment, Fault, Origin, Run, Setting};
use crate::failure::no_such;

pub(super) type Checked<T> = Result<T, Fault>;

pub(super) fn fault(keys: &[&str], message: impl Display) -> Fault {
    Fault { keys: keys.iter().map(|key| (*key).to_owned()).collect(), message: message.to_string() }
}

pub(super) fn build(file: File, origin: &Origin) -> Checked<Config> {
    check_names(&file)?;
    let sources: Vec<Source> = each(&file.source, source)?.into_values().collect();
    let agents = each(&file.agent, agent)?;
    let run = run(&file.run, &agents, origin.in_git)?;
    Ok(Config {
        policy: policy(&file, &run)?,
        sources: (!sources.is_empty()).then_some(sources),
        supplies: feeds(&file.lane, |lane| lane.supply.as_ref()),
        gates: feeds(&file.gate, |gate| Some(&gate.value)),
        usage: feeds(&file.pool, |pool| pool.usage.as_ref()),
        history: feeds(&file.agent, |agent| agent.history.as_ref()),
        experiments: each(&file.experiment, experiment)?,
        ledger: file.ledger,
        notify: file.notify.map(|notify| notify.command.0),
        agents,
        run,
        origin: origin.clone(),
    })
}

fn each<T, U>(
    all: &BTreeMap<String, T>,
    make: impl Fn(&str, &T) -> Checked<U>,
) -> Checked<BTreeMap<String, U>> {
    all.iter().map(|(name, keys)| Ok((name.clone(), make(name, keys)?))).collect()
}

fn feeds<T>(all: &BTreeMap<String, T>, of: impl Fn(&T) -> Option<&values::Feed>) -> BTreeMap<String, Feed> {
    all.iter().filter_map(|(name, keys)| Some((name.clone(), of(keys)?.0.clone()))).collect()
}

fn names<T>(all: &BTreeMap<String, T>) -> impl Iterator<Item = &str> {
    all.keys().map(String::as_str)
}

/// Sources and lanes name work, as in `NAME:id`, and so share one set of names.
fn check_names(file: &File) -> Checked<()> {
    let mut taken = vec![ADHOC.to_owned(), HISTORY.to_owned()];
    for (table, name) in
        names(&file.source).map(|name| ("source", name)).chain(names(&file.lane).map(|name| ("lane", name)))
    {
        if name.is_empty()
            || name.starts_with('-')
            || !name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        {
            return Err(fault(
                &[table, name],
                format!("`{name}`: a {table}'s name has only letters, digits, - and _"),
            ));
        }
        if taken.contains(&name.to_lowercase()) {
            return Err(fault(
                &[table, name],
                format!("the name `{name}` is taken: give this {table} another"),
            ));
        }
        taken.push(name.to_lowercase());
    }
    Ok(())
}

fn policy(file: &File, run: &Run) -> Checked<Policy> {
    let defaults = Policy::default();
    let agents = each(&file.agent, |name, keys| agent_policy(name, keys, file))?;
    let mut pools = each(&file.pool, |name, keys| {
        let reserve = keys.reserve.map_or(PoolPolicy::DEFAULT.reserve, |share| share.0);
        if reserve == 1.0 {
            return Err(fault(
                &["pool", name, "reserve"],
                "a reserve of 1 leaves nothing: write 0.01 for 1%",
            ));
        }
        let max_usd_per_day = keys.max_usd_per_day.map(|usd| usd.0);
        Ok(PoolPolicy { reserve, max_sessions_per_day: keys.max_sessions_per_day, max_usd_per_day })
    })?;
    for pool in agents.values().filter_map(|agent| agent.pool.clone()) {
        pools.entry(pool).or_insert(PoolPolicy::DEFAULT);
    }
    let weights = toml::Table::try_from(file.terms).expect("weights are a table of numbers");
    if let Some((term, _)) = weights.iter().find(|(_, weight)| !weight.as_float().is_some_and(is_plain)) {
        return Err(fault(&["terms", term], format!("the weight of `{term}` is out of range")));
    }
    Ok(Policy {
        agents,
        lanes: each(&file.lane, |name, keys| lane(name, keys, file))?,
        categories: each(&file.category, |_, keys| Ok(keys.target_share.map(|share| share.0)))?,
        gates: each(&file.gate, |_, keys| Ok(keys.below.0))?,
        pools,
        weights: file.terms,
        quality_floor: file.terms.quality != 0.0,
        rules: (0..file.rule.len()).map(|index| rule(index, file)).collect::<Checked<_>>()?,
        review: match run.deliver {
            _ if !run.isolated => Review::Never,
            Deliver::Merge => Review::WhenHeld,
            Deliver::Branch | Deliver::Pr => Review::Always,
        },
        max_unreviewed: file.run.max_unreviewed.map_or(defaults.max_unreviewed, |count| count.0 as usize),
        max_sessions_per_task: file
            .run
            .max_sessions_per_task
            .map_or(defaults.max_sessions_per_task, |count| count.0),
    })
}

fn lane(name: &str, keys: &file::Lane, file: &File) -> Checked<LanePolicy> {
    let at = |key, message: String| fault(&["lane", name, key], format!("lane {name}: {message}"));
    if keys.prompt.trim().is_empty() {
        return Err(at("prompt", "its prompt is empty".to_owned()));
    }
    if let Some(gate) = keys.gates.iter().find(|gate| !file.gate.contains_key(*gate)) {
        return Err(at("gates", no_such("gate", gate, names(&file.gate))));
    }
    if keys.refreshes && keys.supply.is_none() {
        return Err(at("refreshes", "it has no `supply` to refresh".to_owned()));
    }
    let length = |key, value: &Option<values::WordOr>, word| {
        value.as_ref().map_or(Ok(None), |value| value.length(word)).map_err(|message| at(key, message))
    };
    let defaults = LanePolicy::new(name, &keys.prompt);
    Ok(LanePolicy {
        category: keys.category.clone().unwrap_or(defaults.category),
        base: keys.base.map_or(defaults.base, |base| base.0),
        fresh_for: length("fresh_for", &keys.fresh_for, "day")?,
        refreshes: keys.refreshes,
        rest: length("rest", &keys.rest, "adaptive")?,
        max_per_day: keys.max_per_day,
        family: keys.family.clone(),
        needs: keys.needs.clone(),
        gates: keys.gates.clone(),
        no_diff: keys.no_diff,
        prompt: defaults.prompt,
    })
}

fn agent(name: &str, keys: &file::Agent) -> Checked<Agent> {
    let at = |key, message: &str| fault(&["agent", name, key], format!("agent {name}: {message}"));
    let program = match (keys.harness, &keys.command) {
        (Some(_), Some(_)) => return Err(at("command", "give either `harness` or `command`")),
        (Some(harness), None) => Some(Program::Harness(harness)),
        (None, command) => command.clone().map(|argv| Program::Command(argv.0)),
    };
    if keys.model.as_ref().is_some_and(|model| model.is_empty() || model.starts_with('-')) {
        return Err(at("model", "that is not the name of a model"));
    }
    let timeout = keys.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0);
    let launch = program.map(|program| weir_runner::Agent {
        name: name.to_owned(),
        program,
        model: keys.model.clone(),
        permissions: keys.permissions.unwrap_or(Permissions::Edit),
        timeout,
        pass_env: keys.pass_env.clone(),
        env: keys.env.clone(),
    });
    Ok(Agent { timeout, model: keys.model.clone(), launch })
}

fn agent_policy(name: &str, keys: &file::Agent, file: &File) -> Checked<AgentPolicy> {
    let at = |key, message: String| fault(&["agent", name, key], format!("agent {name}: {message}"));
    let pools = || {
        names(&file.pool).chain(file.agent.values().filter_map(|agent| agent.harness.map(Harness::as_str)))
    };
    if let Some(pool) = keys.pool.as_ref().filter(|pool| !pools().any(|known| known == *pool)) {
        return Err(at(
            "pool",
            format!("{} (add `[pool.{pool}]` to make one)", no_such("pool", pool, pools())),
        ));
    }
    let hours = keys.hours.iter().flat_map(|hours| hours.all()).map(|hours| hours.parse());
    let defaults = AgentPolicy::DEFAULT;
    Ok(AgentPolicy {
        pool: keys.pool.clone().or(keys.harness.map(|harness| harness.to_string())),
        slots: keys.slots.map_or(defaults.slots, |count| count.0 as usize),
        capabilities: keys.capabilities.clone(),
        run_by_weir: keys.harness.is_some() || keys.command.is_some(),
        target_per_hour: keys.target_per_hour.map_or(defaults.target_per_hour, |target| target.0),
        liveness: keys.liveness.map_or(defaults.liveness, |length| length.0),
        accept_within: keys.accept_within.map_or(defaults.accept_within, |length| length.0),
        hours: hours.collect::<Result<_, _>>().map_err(|message| at("hours", message))?,
    })
}

fn run(keys: &file::Run, agents: &BTreeMap<String, Agent>, in_git: bool) -> Checked<Run> {
    let judge = match &keys.judge {
        None => None,
        Some(values::Judge::Command(argv)) => Some(Judge::Command(argv.0.clone())),
        Some(values::Judge::Agent { agent }) => {
            let at = |message| fault(&["run", "judge"], message);
            let launch =
                agents.get(agent).ok_or_else(|| at(no_such("agent", agent, names(agents))))?.launch.clone();
            Some(Judge::Agent(
                launch
                    .ok_or_else(|| at(format!("a judge needs a `harness` or `command`; {agent} has none")))?,
            ))
        }
    };
    let stays_inside = |path: &std::path::Path| {
        path.components()
            .all(|part| matches!(part, std::path::Component::Normal(_) | std::path::Component::CurDir))
    };
    if let Some(path) = keys.copy.iter().find(|path| !stays_inside(path)) {
        return Err(fault(&["run", "copy"], format!("`{}` is not inside the workspace", path.display())));
    }
    // To git, these would make a revision, a pattern or a URL of it.
    let is_expression =
        |name: &str| name.contains([' ', '~', '^', ':', '?', '*', '[', '\\']) || name.contains("@{");
    for (key, what, name) in [("base", "branch", &keys.base), ("remote", "remote", &keys.remote)] {
        if name.as_ref().is_some_and(|name| name.is_empty() || name.starts_with('-') || is_expression(name)) {
            return Err(fault(&["run", key], format!("that is not the name of a {what}")));
        }
    }
    let lease = keys.lease.map_or(SignedDuration::from_secs(60), |lease| lease.0);
    if lease.as_secs() < 1 {
        return Err(fault(&["run", "lease"], "a lease must be 1s or longer"));
    }
    let (isolated, by_pull) =
        (in_git && keys.isolation != Some(Isolation::None), keys.deliver == Deliver::Pr);
    if by_pull && !isolated {
        return Err(fault(&["run", "deliver"], "a pull request needs a branch, and so git and worktrees"));
    }
    let pulls = keys.pulls.as_ref().map(|pulls| repository(&pulls.repo, &pulls.api_url, pulls.timeout));
    Ok(Run {
        isolated,
        deliver: keys.deliver,
        base: keys.base.clone(),
        remote: keys.remote.clone().or_else(|| by_pull.then(|| "origin".to_owned())),
        pulls: pulls.transpose().map_err(|why| fault(&["run", "pulls"], why))?,
        check: keys.check.clone().map(|argv| argv.0),
        setup: keys.setup.clone().map(|argv| argv.0),
        copy: keys.copy.clone(),
        judge,
        lease,
    })
}

fn rule(index: usize, file: &File) -> Checked<Rule> {
    let file::Rule { name, when, points, refuse } = &file.rule[index];
    let at = |key, message: &dyn Display| {
        fault(&["rule", &index.to_string(), key], format!("rule {name}: {message}"))
    };
    if built_in_terms().any(|term| term == name) || file.rule[..index].iter().any(|other| other.name == *name)
    {
        return Err(at("name", &"a term or another rule has this name"));
    }
    let effect = match (points, refuse) {
        (Some(points), false) => Effect::Points(points.0),
        (None, true) => Effect::Refuse,
        _ => return Err(at("points", &"give either `points` or `refuse = true`")),
    };
    Rule::new(name, when, effect, &names(&file.gate).collect::<Vec<_>>())
        .map_err(|message| at("when", &message))
}

fn experiment(name: &str, keys: &file::Experiment) -> Checked<Experiment> {
    let set = Setting::all_in(&keys.set);
    if let Some(setting) = set.iter().find(|setting| !setting.only_scores()) {
        let allowed = "terms.NAME, lane.NAME.base, category.NAME.target_share or rule.NAME.points";
        let message = format!(
            "an experiment changes scores only, so it cannot set `{}`; it can set {allowed}",
            setting.key()
        );
        return Err(fault(&["experiment", name, "set"], message));
    }
    Ok(Experiment { share: keys.share.map_or(0.2, |share| share.0), set })
}
