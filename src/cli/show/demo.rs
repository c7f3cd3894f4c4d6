//! The demo's two tables, each short enough to leave the story on one screen.

use weir_core::{Scored, Session};

use super::decision::title;
use super::sessions::{first_line, outcome, settlement};
use crate::cli::out::{BOLD, DIM, PLAIN, Page, cell, figure};
use crate::ops::Settled;

/// One line for each session, with what became of its work.
pub fn results(page: &mut Page, sessions: &[Session], settled: &[Settled]) {
    page.table(sessions.iter().map(|session| {
        let end = match settled.iter().find(|settled| settled.work == session.work) {
            Some(settled) => format!("checked and {}", settlement(settled.result).1),
            None => first_line(session.note.as_deref()).to_owned(),
        };
        vec![cell(BOLD, session.work.key()), title(&session.work), outcome(session), cell(PLAIN, end)]
    }));
}

/// Each score, and under it each term that took points away.
pub fn contest<'a>(page: &mut Page, scores: impl Iterator<Item = &'a Scored>) {
    let mut rows = Vec::new();
    for Scored { work, score, terms } in scores {
        let gained: f64 = terms.iter().map(|term| term.points.max(0.0)).sum();
        let sum = if gained == *score { String::new() } else { format!(", down from {gained:.2}") };
        let line = cell(PLAIN, format_args!("{}{sum}", work.title.trim_end_matches('.')));
        rows.push(vec![cell(BOLD, work.key()), figure(BOLD, format_args!("{score:.2}")), line]);
        rows.extend(terms.iter().filter(|term| term.points < 0.0).map(|term| {
            let why = cell(DIM, format_args!("{}: {}", term.name, term.why));
            vec![cell(PLAIN, ""), figure(PLAIN, format_args!("{:.2}", term.points)), why]
        }));
    }
    page.table(rows);
}
