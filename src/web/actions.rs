//! What the buttons do: each calls one operation, and says what came of it.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use weir_core::SessionId;

use super::diff::digest;
use crate::cli::show::count;
use crate::failure::usage;
use crate::ops::{Settled, Settlement};
use crate::workspace::Workspace;

/// The fields of any form.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Fields {
    session: Option<SessionId>,
    work: Option<String>,
    agent: Option<String>,
    all: bool,
    note: String,
    /// The digest of the diff that the reviewer had before them.
    seen: Option<String>,
    pub cookie: bool,
}

#[derive(Debug, Serialize)]
pub(super) struct Done {
    message: String,
    /// It did not turn out as asked.
    wary: bool,
    /// The page to go to, where this one has had its day.
    go: Option<&'static str>,
}

impl Fields {
    fn session(&self) -> Result<SessionId> {
        self.session.ok_or_else(|| usage("name a `session`"))
    }
}

pub(super) fn accept(weir: &Workspace, fields: &Fields) -> Result<Done> {
    let delivery = weir.delivery_of(fields.session()?)?;
    if let Some(seen) = &fields.seen {
        let is_same = *seen == digest(&weir.diff(&delivery)?);
        ensure!(
            is_same,
            "{} has changed since you opened it; reload the page and read it again",
            delivery.branch.name
        );
    }
    Ok(settled(&weir.accept(&delivery)?, Settlement::Merged))
}

pub(super) fn reject(weir: &Workspace, fields: &Fields) -> Result<Done> {
    let note = fields.note.replace("\r\n", "\n");
    let sent_back = weir.reject(&weir.delivery_of(fields.session()?)?, &note)?;
    Ok(settled(&Settled { why: None, ..sent_back }, Settlement::SentBack))
}

pub(super) fn retry(weir: &Workspace, fields: &Fields) -> Result<Done> {
    let message = match (&fields.work, &fields.agent, fields.all) {
        (Some(work), None, false) => weir.retry(Some(work)).map(|_| format!("{work} has a fresh start."))?,
        (None, Some(agent), false) => weir.retry_agent(agent).map(|()| format!("{agent} can work again."))?,
        (None, None, true) => format!("Gave {} a fresh start.", count(weir.retry(None)?.len(), "task")),
        _ => return Err(usage("name one of `work`, `agent` and `all`")),
    };
    Ok(said(message))
}

pub(super) fn pause(weir: &Workspace, Fields { agent, .. }: &Fields) -> Result<Done> {
    weir.pause(agent.as_deref(), true)?;
    Ok(said(format!("{} is paused. Running sessions go on.", agent.as_deref().unwrap_or("The fleet"))))
}

pub(super) fn resume(weir: &Workspace, Fields { agent, .. }: &Fields) -> Result<Done> {
    weir.pause(agent.as_deref(), false)?;
    Ok(said(format!("{} is resumed.", agent.as_deref().unwrap_or("The fleet"))))
}

pub(super) fn stop(weir: &Workspace, fields: &Fields) -> Result<Done> {
    let session = weir.stop(fields.session()?)?;
    Ok(said(format!("Session {} is stopped, and {} is parked.", session.session, session.work.key())))
}

fn said(message: String) -> Done {
    Done { message, wary: false, go: None }
}

fn settled(Settled { work, result, why }: &Settled, asked: Settlement) -> Done {
    let (words, go) = match result {
        Settlement::Merged => ("is merged", Some("/review")),
        Settlement::SentBack => ("is sent back", Some("/review")),
        Settlement::Held | Settlement::Proposed => ("stays in review", None),
    };
    let ending = why.as_ref().map_or_else(|| ".".to_owned(), |why| format!(": {why}"));
    Done { message: format!("{} {words}{ending}", work.key()), wary: *result != asked || why.is_some(), go }
}
