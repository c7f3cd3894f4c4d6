//! `weir mcp`: lets an interactive agent take and finish work, over the Model Context Protocol on stdio.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use jiff::Timestamp;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, ContentBlock};
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_core::{Grade, Outcome, SessionId};

use crate::ops::Answer;
use crate::workspace::Workspace;

/// Serves until the client closes stdin.
pub fn serve(workspace: Workspace) -> Result<()> {
    let server = Server { workspace: Mutex::new(Arc::new(workspace.resident())).into() };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        server.serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    })
}

#[derive(Clone)]
struct Server {
    workspace: Arc<Mutex<Arc<Workspace>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Next {
    /// By default, whichever agent could take it.
    agent: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Why {
    /// `source:id`, or a bare id where that is unambiguous.
    work: String,
    agent: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Claim {
    /// Your name: one of the agents of weir.toml or, if it has none, any name.
    agent: String,
    /// Claim this work or none. By default, the best.
    work: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Heartbeat {
    /// The number that `claim` gave.
    session: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Finish {
    /// The number that `claim` gave.
    session: u64,
    /// `done` closes the task at once. `progress`: more is left. `empty`: there was nothing to do. `blocked`: only
    /// a person can answer the question in `note`. `noop`, `failed`: you tried in vain. `unavailable`: you could not try.
    #[schemars(with = "String", extend("enum" = ["done", "progress", "empty", "blocked", "noop", "failed", "unavailable"]))]
    outcome: Outcome,
    /// From 0 to 1.
    #[schemars(with = "Option<f64>")]
    grade: Option<Grade>,
    cost_usd: Option<f64>,
    /// For the next session, or with `blocked` the question.
    note: Option<String>,
    /// With `unavailable`: your pool is at its limit until this RFC 3339 time.
    #[schemars(with = "Option<String>")]
    resets_at: Option<Timestamp>,
}

#[tool_router]
impl Server {
    /// Show what an agent would do next and why, or why it should idle. Reserves nothing.
    #[tool(annotations(read_only_hint = true))]
    async fn next(&self, Parameters(Next { agent }): Parameters<Next>) -> CallToolResult {
        self.answer(move |weir| {
            let view = weir.look(agent.as_deref(), None)?;
            reply(&weir.next(&view, agent.as_deref())?, view)
        })
        .await
    }

    /// Explain why some work is or is not next.
    #[tool(annotations(read_only_hint = true))]
    async fn why(&self, Parameters(Why { work, agent }): Parameters<Why>) -> CallToolResult {
        self.answer(move |weir| {
            let view = weir.look(agent.as_deref(), Some(&work))?;
            reply(&weir.why(&view, agent.as_deref())?, view)
        })
        .await
    }

    /// Take the next work. Do what its `brief` says, then call `finish` with its `session`. If `action` is
    /// `idle`, there is nothing to do: do not look for something.
    #[tool(annotations(destructive_hint = false))]
    async fn claim(&self, Parameters(Claim { agent, work }): Parameters<Claim>) -> CallToolResult {
        self.answer(move |weir| {
            let (claimed, prepared) = weir.claim_for_caller(&agent, work.as_deref())?;
            reply(&claimed, prepared)
        })
        .await
    }

    /// Renew a claim's lease. Call it before `expires_at`, or the work may go to someone else.
    #[tool(annotations(destructive_hint = false, idempotent_hint = true))]
    async fn heartbeat(&self, Parameters(Heartbeat { session }): Parameters<Heartbeat>) -> CallToolResult {
        self.answer(move |weir| reply(&weir.heartbeat(SessionId(session))?, ())).await
    }

    /// End a claimed session, and say how it went.
    #[tool(annotations(destructive_hint = false, idempotent_hint = true))]
    async fn finish(&self, Parameters(finish): Parameters<Finish>) -> CallToolResult {
        let Finish { session, outcome, grade, cost_usd, note, resets_at } = finish;
        self.answer(move |weir| {
            let answer = Answer { outcome, grade, cost_usd, note, resets_at };
            let (ended, warning) = weir.finish(SessionId(session), &answer)?;
            let mut value = serde_json::to_value(ended)?;
            warning.into_iter().for_each(|warning| value["warning"] = warning.into());
            Ok(value)
        })
        .await
    }

    /// Show the supply verdict, what a person could do, agents, pools, running sessions and the review queue.
    #[tool(annotations(read_only_hint = true))]
    async fn status(&self) -> CallToolResult {
        self.answer(|weir| {
            let mut view = weir.look(None, None)?;
            reply(&weir.status(&mut view)?, view)
        })
        .await
    }
}

#[tool_handler(
    name = "weir",
    instructions = "weir decides what each agent works on. `claim` gives you work with a brief and a lease, \
                    `heartbeat` renews the lease, and `finish` ends the session: always call it. Where a brief \
                    says `weir finish` or `weir heartbeat`, use these tools."
)]
impl ServerHandler for Server {}

impl Server {
    /// Operations block, and so does the PostgreSQL client. A failure goes to the model, which can act on it.
    async fn answer(
        &self,
        operation: impl FnOnce(&Workspace) -> Result<Value> + Send + 'static,
    ) -> CallToolResult {
        let server = self.clone();
        let answered = tokio::task::spawn_blocking(move || operation(&*server.current()?)).await;
        match answered.map_err(anyhow::Error::from).flatten() {
            Ok(value) => CallToolResult::structured(value),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
        }
    }

    /// A client may stay for days, and must get the answers that the command line would give.
    fn current(&self) -> Result<Arc<Workspace>> {
        let mut workspace = self.workspace.lock().expect("nothing panics while it holds the lock");
        if let Some(reloaded) = workspace.reloaded()? {
            *workspace = Arc::new(reloaded);
        }
        Ok(Arc::clone(&workspace))
    }
}

/// `spent` may hold thousands of tasks, and the client need not wait while they are freed.
fn reply(answer: &impl Serialize, spent: impl Send + 'static) -> Result<Value> {
    tokio::task::spawn_blocking(|| drop(spent));
    Ok(serde_json::to_value(answer)?)
}
