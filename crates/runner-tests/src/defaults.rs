//! The plainest runner, agent, job and landing, shared by the tests and the stand-in.

use std::path::Path;

use jiff::SignedDuration;
use weir_core::{Kind, Priority, Work};
use weir_runner::harness::{Permissions, Program};
use weir_runner::{Agent, Isolation, Job, Landing, Repo, Runner, branch_name};

pub fn runner(workspace: &Path, guard: &Path) -> Runner {
    Runner {
        workspace: workspace.into(),
        state: workspace.join(".weir"),
        guard: guard.into(),
        git: Repo::find(workspace).map(|repo| Isolation { repo, base: "main".into(), remote: None }),
        check: None,
        setup: None,
        copy: Vec::new(),
    }
}

/// In `script`, `$OUT` is a folder outside the repository.
pub fn sh(script: &str) -> Vec<String> {
    let out = r#"OUT="${WEIR_WORKSPACE%/repo*}/out""#;
    vec!["sh".into(), "-ec".into(), format!("{out}\n{script}")]
}

pub fn agent(script: &str) -> Agent {
    Agent {
        name: "bot".into(),
        program: Program::Command(sh(script)),
        model: None,
        permissions: Permissions::Edit,
        timeout: SignedDuration::from_secs(60),
        pass_env: vec!["WANTED".into(), "WEIR_LEDGER".into()],
        env: [("GIVEN".into(), "yes".into())].into(),
    }
}

pub fn job(session: u64, id: &str) -> Job {
    let work = Work {
        source: "tasks".into(),
        id: Some(id.into()),
        kind: Kind::Task,
        title: format!("Do {id}"),
        tier: 2,
        category: "code".into(),
        priority: Priority::Medium,
    };
    Job {
        session,
        work,
        brief: "The brief.\n".into(),
        own_file: Some(format!("tasks/{id}.md").into()),
        no_diff: false,
        sent_back: false,
        unpushed: false,
        publishes: None,
        budget_usd: None,
    }
}

pub fn landing(id: &str, tip: &str) -> Landing {
    let Job { work, own_file, .. } = job(0, id);
    Landing {
        branch: branch_name(&work),
        work,
        tip: tip.into(),
        checked: true,
        own_file,
        protected: vec!["weir.toml".into(), "tasks".into(), "issues.jsonl".into()],
        reviewed: false,
        timeout: SignedDuration::from_secs(60),
        agent: Some(agent("")),
    }
}
