//! Sessions, and the work that they delivered.

use anstyle::Style;
use weir_core::time::short;
use weir_core::{Outcome, Session};

use super::decision::title;
use super::{TEXT_WIDTH, count, dollars, or_dash};
use crate::cli::out::{BAD, BOLD, Cell, DIM, GOOD, PLAIN, Page, WARY, cell, figure};
use crate::ops::{Renewal, Reviewable, SessionLog, Settled, Settlement};

pub fn sessions(page: &mut Page, sessions: &[Session]) {
    if sessions.is_empty() {
        page.text("There have been no sessions.");
    }
    session_rows(page, sessions);
}

pub fn session_rows(page: &mut Page, sessions: &[Session]) {
    let rows = sessions.iter().map(|session| {
        vec![
            figure(DIM, format_args!("#{}", session.session)),
            figure(DIM, page.clock(session.started_at)),
            cell(PLAIN, &session.agent),
            cell(BOLD, session.work.key()).within(TEXT_WIDTH),
            outcome(session),
            cell(DIM, figures(session)),
            cell(PLAIN, first_line(session.note.as_deref())).within(TEXT_WIDTH),
        ]
    });
    page.table(rows.collect::<Vec<_>>());
}

pub(super) fn outcome(session: &Session) -> Cell {
    match (session.outcome, session.ended_at) {
        (Some(outcome), _) if outcome.delivers() => cell(GOOD, outcome),
        (Some(outcome @ (Outcome::Noop | Outcome::Failed)), _) => cell(BAD, outcome),
        (Some(outcome), _) => cell(WARY, outcome),
        (None, Some(_)) => cell(DIM, "unknown"),
        (None, None) => cell(PLAIN, "running"),
    }
}

/// "12m, $0.42, grade 0.62". A grade that only repeats the outcome is left out.
pub(super) fn figures(session: &Session) -> String {
    let took = session.ended_at.map(|ended| short(ended - session.started_at));
    let grade = session.grade.filter(|grade| Some(*grade) != session.outcome.and_then(Outcome::usual_grade));
    let spent = session.cost_usd.map(dollars).or(session.tokens.map(|tokens| count(tokens, "token")));
    let figures = [took, spent, grade.map(|grade| format!("grade {:.2}", grade.get()))];
    figures.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub(super) fn first_line(text: Option<&str>) -> &str {
    text.and_then(|text| text.trim().lines().next()).unwrap_or_default()
}

pub fn ended(page: &mut Page, session: &Session) {
    let (name, figures) = (format!("Session {} of {}:", session.session, session.agent), figures(session));
    page.line([cell(PLAIN, name), cell(BOLD, session.work.key()), outcome(session), cell(DIM, figures)]);
    page.text(session.note.as_deref().unwrap_or_default());
}

pub fn renewal(page: &mut Page, Renewal { expires_at }: &Renewal) {
    page.text(&format!("The lease lasts until {}.", page.when(*expires_at)));
}

pub fn session_log(page: &mut Page, log: &SessionLog) {
    let session = &log.session;
    ended(page, session);
    let facts = [
        ("title", Some(session.work.title.clone()).filter(|title| !title.is_empty())),
        ("started", Some(page.when(session.started_at))),
        ("branch", session.branch.clone()),
        ("model", session.model.clone()),
        ("tokens", session.tokens.map(|tokens| tokens.to_string())),
    ];
    let arms = log.experiments.iter().map(|(name, arm)| ("experiment", Some(format!("{name}: {arm}"))));
    page.table(
        facts
            .into_iter()
            .chain(arms)
            .filter_map(|(name, fact)| Some(vec![cell(DIM, name), cell(PLAIN, fact?)])),
    );
    if let Some(chosen) = log.decision.as_ref().and_then(|decision| decision.chosen()) {
        page.heading("Why it was chosen");
        super::score(page, chosen);
    }
    if let Some(text) = log.transcript.as_ref().filter(|text| !text.is_empty()) {
        page.heading("Transcript");
        transcript(page, text);
    }
}

pub fn transcript(page: &mut Page, raw: &str) {
    raw.lines().filter_map(weir_runner::harness::readable).for_each(|text| page.text(&text));
}

pub fn review(page: &mut Page, queue: &[Reviewable]) {
    if queue.is_empty() {
        page.text("Nothing waits for review.");
    }
    let rows = queue.iter().map(|entry| {
        vec![
            cell(BOLD, entry.work.key()).within(TEXT_WIDTH),
            figure(PLAIN, entry.frees),
            cell(
                PLAIN,
                format_args!("+{} −{} in {}", entry.insertions, entry.deletions, count(entry.files, "file")),
            ),
            cell(PLAIN, or_dash(entry.checked, |passed| if passed { "passed" } else { "failed" }.to_owned())),
            figure(PLAIN, or_dash(entry.grade, |grade| format!("{:.2}", grade.get()))),
            figure(PLAIN, or_dash(entry.cost_usd, dollars)),
            cell(DIM, page.distance(entry.since)),
            entry.held.as_ref().map_or_else(|| title(&entry.work), |why| cell(WARY, first_line(Some(why)))),
        ]
    });
    let rows: Vec<_> = rows.collect();
    page.table_with(&["work", "frees", "change", "check", "grade", "cost", "delivered", ""], rows);
}

pub fn delivered(page: &mut Page, entries: &[Reviewable], diff: &str) {
    review(page, entries);
    for entry in entries {
        page.heading(format_args!("{}, from session {} of {}", entry.branch, entry.session, entry.agent));
        entry.pull.iter().for_each(|url| page.text(url));
        page.text(entry.note.as_deref().unwrap_or_default());
    }
    page.gap();
    for line in diff.lines() {
        let style = match line.as_bytes().first() {
            Some(b'+') => GOOD,
            Some(b'-') => BAD,
            Some(b'@') => DIM,
            Some(b' ') => PLAIN,
            _ => BOLD,
        };
        page.styled(style, line);
    }
}

pub fn settled(page: &mut Page, settled: &Settled) {
    let (style, words) = settlement(settled.result);
    page.line([cell(BOLD, settled.work.key()), cell(style, words)]);
    page.text(settled.why.as_deref().unwrap_or_default());
}

pub(super) fn settlement(result: Settlement) -> (Style, &'static str) {
    match result {
        Settlement::Merged => (GOOD, "merged"),
        Settlement::SentBack => (WARY, "sent back"),
        Settlement::Proposed => (GOOD, "has a pull request"),
        Settlement::Held => (WARY, "stays in review"),
    }
}
