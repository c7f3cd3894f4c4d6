//! `log --follow`: keeps printing as things happen.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use anyhow::Result;
use weir_core::SessionId;

use super::{Page, show};
use crate::failure::Exit;
use crate::ops::as_of_now;
use crate::workspace::Workspace;

const PAUSE: Duration = Duration::from_millis(300);
/// More sessions than any fleet starts while its longest one runs.
const WATCHED: u64 = 2_000;

/// The latest `limit` sessions, and then each one as it starts and as it ends.
pub fn sessions(weir: &Workspace, limit: u64) -> Result<Exit> {
    let (mut shown, mut position) = (None::<HashSet<_>>, None);
    loop {
        let now = Some(weir.ledger_to_read()?.read(|tx| tx.position())?);
        if std::mem::replace(&mut position, now) != now {
            let mut sessions = weir.sessions(Some(WATCHED.max(limit)))?;
            let states = sessions.iter().map(|session| (session.session, session.outcome)).collect();
            match shown.replace(states) {
                Some(before) => {
                    sessions.retain(|session| !before.contains(&(session.session, session.outcome)))
                }
                None => drop(sessions.drain(..sessions.len().saturating_sub(limit as usize))),
            }
            let mut page = Page::new(weir.now);
            show::session_rows(&mut page, &sessions);
            page.print()?;
        }
        std::thread::sleep(PAUSE);
    }
}

/// One session's transcript, until the session has ended.
pub fn transcript(weir: &Workspace, id: SessionId) -> Result<Exit> {
    let mut ledger = weir.ledger_to_read()?;
    let (mut file, mut line) = (None, Vec::new());
    loop {
        let session = as_of_now(&mut ledger, |tx| tx.session(id))?;
        let has_ended = session.ended_at.is_some();
        file = file.or_else(|| std::fs::File::open(weir.transcript_path(id)).ok().map(BufReader::new));
        let mut page = Page::new(weir.now);
        while let Some(file) = &mut file
            && file.read_until(b'\n', &mut line)? > 0
            && (line.ends_with(b"\n") || has_ended)
        {
            show::transcript(&mut page, &String::from_utf8_lossy(&std::mem::take(&mut line)));
        }
        if has_ended {
            show::ended(&mut page, &session);
            return Ok(page.print().map(|()| Exit::Fine)?);
        }
        page.print()?;
        std::thread::sleep(PAUSE);
    }
}
