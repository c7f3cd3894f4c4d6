//! Reports: each table with a plain sentence on what it shows.

use std::collections::BTreeSet;

use weir_core::report::{
    AgentsReport, CategoryQuality, Drag, Estimate, ExperimentSummary, Finding, RoutingReport, Yield,
};

use super::{count, dollars, or_dash, percent};
use crate::cli::out::{BAD, BOLD, Cell, DIM, GOOD, PLAIN, Page, WARY, cell, figure};
use crate::ops::{Replay, Supply, TermsReport};

const MOST_CHANGES: usize = 20;

pub fn quality(page: &mut Page, categories: &[CategoryQuality], supply: &Supply) {
    if categories.is_empty() {
        page.text("No session has a grade yet.");
    }
    let rows = categories.iter().map(|row| {
        let style = match row.drag {
            Drag::None => PLAIN,
            Drag::Borderline => WARY,
            Drag::Applied | Drag::Withheld => BAD,
        };
        vec![
            cell(BOLD, &row.category),
            figure(PLAIN, row.n),
            figure(style, format_args!("{:.3}", row.mean)),
            cell(style, row.drag),
            cell(PLAIN, or_dash(row.recheck, |recheck| recheck.to_string())),
        ]
    });
    page.table_with(&["category", "grades", "mean", "drag", "recheck"], rows);
    if categories.iter().any(|row| row.drag == Drag::Withheld) {
        page.gap();
        page.text(&format!(
            "A drag is withheld where there is nowhere better to go. Supply is {}.",
            supply.verdict
        ));
        if let Some(ask) = supply.diagnosis.asks.first() {
            page.text(&format!("Top ask: {} ({})", ask.action, super::fleet::frees(ask)));
        }
    }
}

pub fn routing(page: &mut Page, report: &RoutingReport) {
    let (since, until) = (page.clock(report.since), page.clock(report.until));
    page.text(&format!(
        "{} from {since} to {until}, each followed for {}m",
        count(report.decisions, "decision"),
        report.window_minutes
    ));
    page.gap();
    let rates = |rates: &std::collections::BTreeMap<String, f64>| {
        rates.iter().map(|(agent, rate)| format!("{agent} {rate:.2}")).collect::<Vec<_>>().join(", ")
    };
    let rows = report.targets.iter().map(|(name, target)| {
        vec![
            cell(BOLD, name),
            figure(PLAIN, target.n),
            figure(PLAIN, format_args!("{:.1}%", target.share * 100.0)),
            figure(if target.absorbed < 0.5 { BAD } else { GOOD }, percent(target.absorbed)),
            figure(PLAIN, format_args!("{:.2}", target.sessions_per_window)),
            figure(PLAIN, or_dash(target.uplift, |uplift| format!("{:+.0}%", uplift * 100.0))),
            cell(PLAIN, target.evidence),
            cell(DIM, rates(&target.cross_talk)),
        ]
    });
    page.table_with(
        &["target", "n", "share", "absorbed", "per window", "uplift", "evidence", "others per window"],
        rows,
    );
    page.gap();
    if !report.baselines.is_empty() {
        page.text(&format!("Usual sessions an hour: {}", rates(&report.baselines)));
    }
    let offers = &report.offers;
    if offers.made > 0 {
        let (made, accepted, lapsed) = (offers.made, offers.accepted, offers.lapsed);
        page.text(&format!(
            "Offers: {made} made, {accepted} accepted, {lapsed} lapsed; {} absorbed",
            or_dash(offers.absorption, percent)
        ));
    }
    for evidence in report.targets.values().map(|target| target.evidence).collect::<BTreeSet<_>>() {
        page.gap();
        page.line([cell(BOLD, format_args!("{evidence}:")), cell(PLAIN, evidence.meaning())]);
    }
}

pub fn yields(page: &mut Page, report: &AgentsReport) {
    if report.agents.is_empty() {
        return page.text("There have been no sessions.");
    }
    page.text("Deliveries and grades, with 95% intervals. Agents get different work, so a gap need not be their doing.");
    let row = |row: &Yield| {
        let figures = [row.per_session, row.per_dollar, row.per_quota_point, row.grade].map(estimate);
        let counts = [
            cell(BOLD, &row.name),
            figure(PLAIN, row.sessions),
            figure(PLAIN, or_dash(row.cost_usd, dollars)),
        ];
        counts.into_iter().chain(figures).collect()
    };
    for (name, rows) in
        [("agent", &report.agents), ("model", &report.models), ("category", &report.categories)]
    {
        page.gap();
        page.table_with(
            &[name, "sessions", "cost", "per session", "per dollar", "per 1% of quota", "grade"],
            rows.iter().map(row),
        );
    }
}

fn estimate(estimate: Option<Estimate>) -> Cell {
    cell(PLAIN, or_dash(estimate, |Estimate { mean, low, high }| format!("{mean:.2} ({low:.2}–{high:.2})")))
}

pub fn term_effects(page: &mut Page, report: &TermsReport) {
    page.text(&format!(
        "In {}: how often each term gave points, and how often it changed the choice",
        count(report.claims, "claim")
    ));
    let rows = report.terms.iter().map(|term| {
        let remark = if term.fired > 0 && term.decisive == 0 { "fires, and never decides" } else { "" };
        let style = if term.fired == 0 { DIM } else { PLAIN };
        vec![
            cell(style, &term.name),
            figure(style, term.fired),
            figure(style, term.decisive),
            cell(WARY, remark),
        ]
    });
    page.table_with(&["term", "fired", "decisive", ""], rows);
    for category in &report.unsupplied {
        page.line([cell(
            WARY,
            format_args!("{category} has a target share and no supply: no weight can meet it."),
        )]);
    }
}

pub fn experiments(page: &mut Page, experiments: &[ExperimentSummary]) {
    if experiments.is_empty() {
        return page.text("There are no experiments. Add an `[experiment.NAME]` to weir.toml.");
    }
    for experiment in experiments {
        let verdict = match experiment.verdict {
            Finding::Better => cell(GOOD, "the treatment is better"),
            Finding::Worse => cell(BAD, "the treatment is worse"),
            Finding::Undecided => cell(PLAIN, "undecided"),
        };
        page.line([cell(BOLD, format_args!("{}:", experiment.name)), verdict]);
        let arms = experiment
            .arms
            .iter()
            .map(|arm| vec![cell(PLAIN, arm.arm), figure(PLAIN, arm.n), estimate(arm.interval)]);
        page.table_with(&["arm", "sessions", "mean grade"], arms);
        if let Some(Estimate { mean, low, high }) = experiment.difference {
            page.text(&format!("The treatment differs by {mean:+.2} ({low:+.2} to {high:+.2})."));
        }
        page.gap();
    }
    page.styled(
        DIM,
        "The verdict holds however often you look. A session that delivered nothing counts as 0.",
    );
}

pub fn replay(page: &mut Page, replay: &Replay) {
    page.text(&format!("{} of {} would change.", replay.changed, count(replay.decisions, "decision")));
    let latest = &replay.changes[replay.changes.len().saturating_sub(MOST_CHANGES)..];
    let rows = latest.iter().map(|change| {
        let after = change.after.as_ref().map_or_else(|| "idle".to_owned(), |work| work.key().to_string());
        vec![
            figure(DIM, format_args!("#{}", change.session)),
            cell(PLAIN, change.before.key()),
            cell(BOLD, after),
        ]
    });
    page.table_with(&["session", "was", "would be"], rows);
    if latest.len() < replay.changes.len() {
        page.styled(DIM, "These are the latest; --json lists all.");
    }
    page.styled(DIM, &replay.caveat);
}
