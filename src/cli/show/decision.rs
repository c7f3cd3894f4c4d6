//! Decisions: a score reads as a small sum, and an idle says why and until when.

use weir_core::report::{OfferState, Redirection};
use weir_core::{Action, Decision, Explanation, Reason, Scored, Verdict, Work};

use super::{TEXT_WIDTH, count};
use crate::cli::out::{BOLD, Cell, DIM, GOOD, PLAIN, Page, WARY, cell, figure};
use crate::ops::{Claimed, Dispatch, Ready, WhatIf};

const ALTERNATIVES: usize = 5;

pub fn decision(page: &mut Page, decision: &Decision) {
    let agent = decision.agent.as_ref().map(|agent| format!(" for {agent}")).unwrap_or_default();
    match &decision.action {
        Action::Work { chosen, alternatives } => {
            page.line([
                cell(PLAIN, format_args!("Next{agent}:")),
                cell(BOLD, chosen.work.key()),
                title(&chosen.work),
            ]);
            score(page, chosen);
            if !alternatives.is_empty() {
                page.heading("Then");
                page.table(alternatives.iter().take(ALTERNATIVES).map(|other| row(&other.work, other.score)));
            }
            let held = decision
                .refused
                .iter()
                .filter(|(reason, _)| !matches!(reason, Reason::Finished | Reason::Consumed));
            let held: Vec<String> = held.map(|(reason, count)| format!("{count} {reason}")).collect();
            if !held.is_empty() {
                page.gap();
                page.line([cell(DIM, format_args!("Held back: {}", held.join(", ")))]);
            }
        }
        Action::Idle { cause, why, retry_at } => {
            page.line([cell(WARY.bold(), format_args!("Idle{agent} ({cause}):")), cell(PLAIN, why)]);
            page.text(&retry_at.map_or_else(
                || "Nothing will change that by itself.".to_owned(),
                |at| format!("Look again at {}.", page.when(at)),
            ));
        }
    }
    if decision.supply != Verdict::Flowing {
        let (verdict, meaning) = (decision.supply, decision.supply.meaning());
        page.line([cell(DIM, format_args!("Supply is {verdict}: {meaning}. See `weir supply`."))]);
    }
}

/// The terms, summed.
pub fn score(page: &mut Page, Scored { work, score, terms }: &Scored) {
    let term = |term: &weir_core::Term| {
        vec![
            figure(PLAIN, format_args!("{:+.2}", term.points)),
            cell(PLAIN, &term.name),
            cell(DIM, &term.why),
        ]
    };
    let class = format!("tier {}, {} priority, category {}", work.tier, work.priority, work.category);
    let sum = vec![figure(BOLD, format_args!("= {score:.2}")), cell(BOLD, "score"), cell(DIM, class)];
    page.table(terms.iter().map(term).chain([sum]));
}

/// A title that only repeats the id says nothing.
pub(super) fn title(work: &Work) -> Cell {
    cell(PLAIN, if Some(&work.title) == work.id.as_ref() { "" } else { &work.title }).within(TEXT_WIDTH)
}

fn row(work: &Work, score: f64) -> Vec<Cell> {
    let class = format!("tier {} {}", work.tier, work.priority);
    vec![
        figure(PLAIN, format_args!("{score:.2}")),
        cell(DIM, class),
        cell(BOLD, work.key()).within(TEXT_WIDTH),
        title(work),
    ]
}

pub fn ready(page: &mut Page, Ready { ready, .. }: &Ready<'_>) {
    match ready.len() {
        0 => page.text("No task is ready. `weir next` says what holds them back."),
        tasks => page.text(&format!("{} ready, best first", count(tasks, "task"))),
    }
    page.table(ready.iter().map(|task| row(task.work, task.score)));
}

pub fn why(page: &mut Page, Explanation { scored, reason, why, until, .. }: &Explanation) {
    page.line([cell(BOLD, scored.work.key()), title(&scored.work)]);
    let verdict = reason
        .map_or_else(|| cell(GOOD, "Admitted:"), |reason| cell(WARY, format_args!("Refused ({reason}):")));
    let until = until.map(|until| format!(", until {}", page.when(until))).unwrap_or_default();
    page.line([verdict, cell(PLAIN, format_args!("{why}{until}"))]);
    score(page, scored);
}

pub fn claimed(page: &mut Page, claimed: &Claimed) {
    let Some(granted) = &claimed.granted else { return decision(page, &claimed.decision) };
    let lease = format!("is yours until {}", page.when(granted.expires_at));
    page.line([
        cell(PLAIN, format_args!("Session {}:", granted.session)),
        cell(BOLD, &granted.candidate.key),
        cell(PLAIN, lease),
    ]);
    page.gap();
    page.text(&granted.brief);
}

pub fn dispatch(page: &mut Page, dispatch: &Dispatch) {
    match dispatch {
        Dispatch::Idle(idle) => decision(page, idle),
        Dispatch::Offered { offer, agent, work, lapses_at, state, session } => {
            page.line([
                cell(PLAIN, format_args!("Offer {offer} to {agent}:")),
                cell(BOLD, work.key()),
                title(work),
            ]);
            page.text(&match (state, session) {
                (_, Some(session)) => format!("It was accepted, as session {session}."),
                (OfferState::Lapsed, None) => format!("It lapsed at {}.", page.when(*lapses_at)),
                (OfferState::Open | OfferState::Accepted, None) => {
                    format!("It lapses at {}.", page.when(*lapses_at))
                }
            });
        }
    }
}

pub fn what_if(page: &mut Page, WhatIf { verdict, before, after }: &WhatIf) {
    let meaning = match verdict {
        Redirection::NoEffect => "the choice stays the same",
        Redirection::Redirects => "the agent goes to a category that is neither low nor borderline",
        Redirection::Shuffles => "the choice changes, but not to anything better",
    };
    page.line([cell(BOLD, format_args!("{verdict}:")), cell(PLAIN, meaning)]);
    for (name, decision) in [("Before:", before), ("After:", after)] {
        page.gap();
        match &decision.action {
            Action::Idle { why, .. } => page.text(&format!("{name} idle, {why}")),
            Action::Work { chosen, .. } => {
                page.line([cell(PLAIN, name), cell(BOLD, chosen.work.key()), title(&chosen.work)]);
                score(page, chosen);
            }
        }
    }
}
