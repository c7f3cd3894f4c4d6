//! What a person can tell a running fleet: retry, pause, resume and stop.

use anyhow::{Result, anyhow};
use weir_core::{Ending, Outcome, Paused, Session, SessionId, TaskState, WorkId};

use crate::workspace::Workspace;

impl Workspace {
    /// Gives the named work a fresh start, or with no name all that is parked.
    pub fn retry(&self, name: Option<&str>) -> Result<Vec<WorkId>> {
        let mut view = self.look(None, name)?;
        let in_focus = view.focus.as_ref().and_then(|work| view.seen.task(work).map(|task| (work, task)));
        if let Some((work, _)) = in_focus.filter(|(_, task)| task.state == TaskState::Finished) {
            return Err(anyhow!("{work} is finished in its tracker; reopen it there"));
        }
        let work: Vec<WorkId> = match &view.focus {
            Some(work) => vec![work.clone()],
            None => self.board(&view).parked().into_iter().cloned().collect(),
        };
        view.ledger.write(|tx| work.iter().try_for_each(|work| tx.retry(work)))?;
        Ok(work)
    }

    /// Ends an agent's rest and its pool's parking, once a person has mended the cause.
    pub fn retry_agent(&self, agent: &str) -> Result<()> {
        self.check_agent(agent)?;
        let pool = self.config.policy.agent(agent).pool.as_deref();
        Ok(self.ledger()?.write(|tx| tx.retry_agent(agent, pool))?)
    }

    /// Sessions that are running go on.
    pub fn pause(&self, agent: Option<&str>, pause: bool) -> Result<Paused> {
        agent.map(|agent| self.check_agent(agent)).transpose()?;
        Ok(self.ledger()?.write(|tx| tx.pause(agent, pause))?)
    }

    /// Ends a session and parks its work, which would otherwise start again at once. Whichever machine
    /// runs it finds the lease gone, stops the agent and keeps its changes.
    pub fn stop(&self, session: SessionId) -> Result<Session> {
        self.ledger_to_read()?.write(|tx| {
            if tx.session(session)?.ended_at.is_some() {
                return Err(anyhow!("session {session} is not running"));
            }
            let note = Some(format!("session {session} was stopped by a person"));
            Ok(tx.finish(session, &Ending { note, ..Ending::new(tx.now(), Outcome::Blocked) })?)
        })
    }
}
