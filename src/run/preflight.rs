//! What the loop needs before it can begin: agents to run, a base for their branches, and its ledger.

use std::sync::mpsc::Receiver;

use anyhow::{Result, anyhow};
use weir_ledger::Ledger;
use weir_runner::Judge;

use super::back_off::BackOff;
use super::{LONGEST_BACK_OFF, Message, Notice, Plan};
use crate::failure::usage;
use crate::workspace::Workspace;

/// The agents to run. One that also judges comes last, to keep its quota for that.
pub fn agents(workspace: &Workspace, plan: &Plan) -> Result<Vec<String>> {
    let config = &workspace.config;
    let can_start = |name: &String| config.agents.get(name).is_some_and(|agent| agent.launch.is_some());
    if let Some(name) = plan.agents.iter().find(|name| !can_start(name)) {
        workspace.check_agent(name)?;
        return Err(usage(format!(
            "weir cannot start agent {name}: give `[agent.{name}]` a `harness` or a `command`"
        )));
    }
    let wanted = |name: &&String| can_start(name) && (plan.agents.is_empty() || plan.agents.contains(name));
    let mut agents: Vec<String> = config.agents.keys().filter(wanted).cloned().collect();
    if agents.is_empty() {
        return Err(usage(
            "there is no agent to run: `weir init` writes one, or give an `[agent.NAME]` a `harness` or a `command`",
        ));
    }
    agents.sort_by_key(|name| matches!(&config.run.judge, Some(Judge::Agent(judge)) if judge.name == *name));
    Ok(agents)
}

/// The branch that sessions start from.
pub fn base(workspace: &Workspace) -> Result<Option<String>> {
    let Some(repo) = workspace.repo.as_ref().filter(|_| workspace.config.run.isolated) else {
        return Ok(None);
    };
    repo.check_git()?;
    workspace.config.run.remote.iter().try_for_each(|remote| repo.check_remote(remote))?;
    if repo.tip("weir")?.is_some() {
        return Err(anyhow!(
            "git cannot keep agents' branches under `weir/` beside the branch `weir`: \
             rename that with `git branch -m weir NEW_NAME`"
        ));
    }
    let base = match &workspace.config.run.base {
        Some(base) => base.clone(),
        None => repo
            .head()?
            .branch
            .ok_or_else(|| usage("no branch is checked out: check one out, or set `base` under `[run]`"))?,
    };
    match (repo.tip(&base)?, &workspace.config.run.base) {
        (Some(_), _) => Ok(Some(base)),
        (None, Some(_)) => Err(usage(format!("weir.toml: `base` is `{base}`, but there is no such branch"))),
        (None, None) => {
            Err(anyhow!("{base} has no commit yet, and agents work on branches off it: make one"))
        }
    }
}

/// A machine may come up before its database does. Gives `None` if a signal ends the wait.
pub(super) fn reach_ledger(
    workspace: &Workspace,
    plan: &Plan,
    inbox: &Receiver<Message>,
    tell: &mut dyn FnMut(Notice),
) -> Result<Option<Ledger>> {
    let (mut pauses, mut told) = (BackOff::up_to(LONGEST_BACK_OFF), false);
    loop {
        match workspace.ledger() {
            Err(error) if is_outage(&error) && !plan.until_idle => {
                if !std::mem::replace(&mut told, true) {
                    tell(Notice::Warning(format!("{error:#}; trying again")));
                }
            }
            reached => return reached.map(Some),
        }
        if inbox.recv_timeout(pauses.next()).is_ok() {
            return Ok(None);
        }
    }
}

pub(super) fn is_outage(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(weir_ledger::Error::is_outage)
}
