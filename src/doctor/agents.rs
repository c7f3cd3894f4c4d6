//! Whether each agent can start, is logged in, and is paid for as its owner expects.

use anyhow::Result;
use weir_runner::harness::{Harness, Permissions, Program};
use weir_runner::{Agent, Examination, Login};

use super::{Check, command};
use crate::workspace::Workspace;

/// The CLIs are slow to start, so they are asked side by side.
pub(super) fn checks(workspace: &Workspace) -> Vec<Check> {
    let launched = workspace.config.agents.values().filter_map(|agent| agent.launch.as_ref());
    let checks: Vec<Check> = std::thread::scope(|scope| {
        let threads: Vec<_> = launched.map(|agent| scope.spawn(|| of_agent(workspace, agent))).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("a check does not panic")).collect()
    });
    if checks.is_empty() {
        let fix = "for `weir run`, give an `[agent.NAME]` a `harness` or a `command`";
        return vec![Check::fine("agents", "weir starts none; they can call `weir claim`").advise(fix)];
    }
    checks
}

fn of_agent(workspace: &Workspace, agent: &Agent) -> Vec<Check> {
    let name = format!("agent {}", agent.name);
    let harness = match &agent.program {
        Program::Harness(harness) => *harness,
        Program::Command(argv) => return vec![command(workspace, name, argv)],
    };
    let examine = || -> Result<Examination> { Ok(workspace.runner(None)?.examine(agent, harness)?) };
    match examine() {
        Ok(found) => {
            let mut checks = vec![version(&name, harness, &found), login(&name, harness, &found)];
            checks.extend(billing(workspace, &name, agent, &found));
            checks.extend(permissions(&name, harness, agent));
            checks
        }
        Err(error) => vec![Check::fault(name, error, format_args!("`{}`", harness.manual().install))],
    }
}

fn version(name: &str, harness: Harness, found: &Examination) -> Check {
    let manual = harness.manual();
    let numbers = |version: &str| -> Vec<u64> {
        version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
    };
    match &found.version {
        Ok(version) if numbers(version) < numbers(manual.tested_version) => {
            let why = format!(
                "{harness} {version} is older than {}, which weir is tested with",
                manual.tested_version
            );
            Check::fine(name, why).advise(format_args!("if its sessions fail, `{}`", manual.install))
        }
        Ok(version) => Check::fine(name, format_args!("{harness} {version}")),
        Err(printed) => Check::fault(
            name,
            format_args!("`{harness} --version` gave no version: {printed}"),
            format_args!("`{}`", manual.install),
        ),
    }
}

fn login(name: &str, harness: Harness, found: &Examination) -> Check {
    let name = format!("{name}: login");
    match found.login {
        Login::Found => Check::fine(name, "it has one"),
        Login::Unknown => Check::fine(name, "it is set up, but only a request would show whether that works"),
        Login::Missing => {
            let or_key = found
                .withheld
                .first()
                .map(|key| format!(", or pay by the token with `pass_env = [\"{key}\"]`"));
            let fix = format!("log in with `{}`{}", harness.manual().log_in, or_key.unwrap_or_default());
            Check::fault(name, format_args!("{harness} is not logged in"), fix)
        }
    }
}

fn billing(workspace: &Workspace, name: &str, agent: &Agent, found: &Examination) -> Option<Check> {
    let (name, policy) = (format!("{name}: billing"), &workspace.config.policy);
    if found.billed_by.is_empty() {
        let why = format!(
            "{} is set here, and kept from it so that who pays does not change",
            found.withheld.first()?
        );
        return Some(Check::fine(name, why));
    }
    let why = format!("it gets {}, so its sessions are billed by the token", found.billed_by.join(" and "));
    let pool = policy.agent(&agent.name).pool.as_deref()?;
    let caps = policy.pool(pool);
    Some(if caps.max_usd_per_day.is_some() || caps.max_sessions_per_day.is_some() {
        Check::fine(name, format_args!("{why}, up to the daily cap of pool {pool}"))
    } else {
        let fix = format!(
            "set `max_usd_per_day` or `max_sessions_per_day` under `[pool.{pool}]`, or take it out of `pass_env` and `env`"
        );
        Check::fault(name, format_args!("{why}, and you have set no cap"), fix)
    })
}

fn permissions(name: &str, harness: Harness, agent: &Agent) -> Option<Check> {
    let is_refused = harness == Harness::Claude
        && agent.permissions == Permissions::Full
        && rustix::process::geteuid().is_root()
        && !agent.env.keys().chain(&agent.pass_env).any(|name| name == "IS_SANDBOX");
    let why = "Claude Code refuses `permissions = \"full\"` as root";
    is_refused.then(|| Check::fault(format_args!("{name}: permissions"), why, "run weir as another user"))
}
