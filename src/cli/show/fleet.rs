//! The fleet as a whole: its supply, its agents and its pools.

use weir_core::{AgentState, Ask, Freshness, Gauge, Paused, Route, Verdict, WorkId};

use super::{count, dollars, or_dash, percent};
use crate::cli::out::{BAD, BOLD, Cell, DIM, GOOD, PLAIN, Page, WARY, cell, figure};
use crate::init::Initialised;
use crate::ops::{Diagnosis, PoolStatus, Status, Supply};

const MOST_ASKS: usize = 10;
const BAR_WIDTH: usize = 20;

pub fn status(page: &mut Page, status: &Status) {
    verdict(page, status.supply, &status.diagnosis);
    if let Some((top, others)) = status.diagnosis.asks.split_first() {
        page.line([
            cell(BOLD, "Top ask:"),
            cell(PLAIN, &top.action),
            cell(DIM, format_args!("({})", frees(top))),
        ]);
        if !others.is_empty() {
            page.line([cell(DIM, format_args!("`weir supply` has {} more.", others.len()))]);
        }
    }
    page.line([cell(DIM, format_args!("{} ready.", count(status.ready, "task")))]);
    if !status.agents.is_empty() {
        page.heading("Agents");
    }
    let agents = status.agents.iter().map(|agent| {
        let style = match agent.state {
            AgentState::Running => GOOD,
            AgentState::Idle | AgentState::Unseen | AgentState::OffHours => PLAIN,
            AgentState::Resting | AgentState::Quota | AgentState::Paused => WARY,
            AgentState::Stalled => BAD,
        };
        let until = agent.until.map(|until| format!(", until {}", page.when(until))).unwrap_or_default();
        vec![
            cell(BOLD, &agent.agent),
            cell(style, agent.state),
            cell(DIM, format_args!("{}{until}", agent.why)),
        ]
    });
    page.table(agents.collect::<Vec<_>>());
    status.pools.iter().for_each(|status| pool(page, status));
    if !status.running.is_empty() {
        page.heading("Running");
        super::session_rows(page, &status.running);
    }
    if !status.offers.is_empty() {
        page.heading("Offers");
        let rows = status.offers.iter().map(|offer| {
            let lapses = format!("lapses {}", page.distance(offer.lapses_at));
            vec![
                cell(BOLD, offer.work.key()),
                cell(PLAIN, format_args!("to {}", offer.agent)),
                cell(DIM, lapses),
            ]
        });
        page.table(rows.collect::<Vec<_>>());
    }
    if !status.review.is_empty() {
        page.heading("To review");
        super::review(page, &status.review);
    }
}

fn pool(page: &mut Page, PoolStatus { pool, allowance }: &PoolStatus) {
    page.gap();
    let spent = if allowance.usd_today > 0.0 {
        format!(" and {}", dollars(allowance.usd_today))
    } else {
        String::new()
    };
    let read = allowance
        .observed_at
        .map_or_else(|| "no reading yet".to_owned(), |at| format!("read {}", page.distance(at)));
    let today = format!("{}{spent} today, {read}", count(allowance.sessions_today, "session"));
    page.line([cell(BOLD, format_args!("Pool {pool}")), cell(DIM, today)]);
    let windows = allowance.windows.iter().map(|gauge| {
        vec![
            figure(PLAIN, gauge.name()),
            bar(gauge, allowance.reserve),
            figure(BOLD, percent(gauge.used)),
            cell(PLAIN, format_args!("pace {}", percent(gauge.pace))),
            cell(PLAIN, format_args!("resets {}", page.when(gauge.resets_at))),
            cell(DIM, format_args!("with about {} left", percent(gauge.expected_left))),
        ]
    });
    page.table(windows.collect::<Vec<_>>());
    let closed = allowance.closed.as_ref().map(|closed| ("Closed".to_owned(), closed));
    let tasks = allowance.closed_to_tasks.first_key_value();
    let tasks =
        tasks.map(|(priority, closed)| (format!("No new work of {priority} priority or less"), closed));
    if let Some((what, closed)) =
        closed.or(tasks).or(allowance.closed_to_lanes.as_ref().map(|closed| ("No lanes".to_owned(), closed)))
    {
        let until = closed.until.map(|until| format!(" until {}", page.when(until))).unwrap_or_default();
        page.table([vec![cell(WARY, format_args!("{what}{until}: {}", closed.why))]]);
    }
}

/// Solid is used, dots are the reserve, and the stroke is where an even pace would be.
fn bar(gauge: &Gauge, reserve: f64) -> Cell {
    let place = |share: f64| (share * BAR_WIDTH as f64).round() as usize;
    let mark = |at| match at {
        _ if at == place(gauge.pace).min(BAR_WIDTH - 1) => '│',
        _ if at < place(gauge.used) => '█',
        _ if at < place(1.0 - reserve) => '░',
        _ => '·',
    };
    cell(if gauge.used > gauge.pace { WARY } else { GOOD }, (0..BAR_WIDTH).map(mark).collect::<String>())
}

pub fn supply(page: &mut Page, Supply { verdict: found, diagnosis }: &Supply) {
    verdict(page, *found, diagnosis);
    if !diagnosis.asks.is_empty() {
        page.heading("What you can do");
    }
    let asks = diagnosis.asks.iter().take(MOST_ASKS).map(|ask| {
        let since = ask.since.map(|since| format!("(since {})", page.clock(since))).unwrap_or_default();
        vec![
            cell(BOLD, frees(ask)),
            cell(PLAIN, format_args!("{} {since}", ask.action).to_string().trim_end()),
        ]
    });
    page.table(asks.collect::<Vec<_>>());
    if let more @ 1.. = diagnosis.asks.len().saturating_sub(MOST_ASKS) {
        page.table([vec![cell(DIM, format_args!("and {more} more, which --json lists"))]]);
    }
    if !diagnosis.lanes.is_empty() {
        page.heading("Lanes");
    }
    let lanes = diagnosis.lanes.iter().map(|lane| {
        let style = match lane.state {
            Freshness::Fresh => GOOD,
            Freshness::Stale => WARY,
            Freshness::Unknown => BAD,
            Freshness::Standing => PLAIN,
        };
        let supply = lane.unconsumed.zip(lane.produced_at);
        let supply = supply.map(|(left, at)| format!("{left} unconsumed, produced {}", page.distance(at)));
        vec![cell(BOLD, &lane.lane), cell(style, lane.state), cell(DIM, supply.unwrap_or_default())]
    });
    page.table(lanes.collect::<Vec<_>>());
}

/// The verdict, with what comes of it and what it could not take into account.
fn verdict(page: &mut Page, verdict: Verdict, diagnosis: &Diagnosis) {
    let style = if verdict == Verdict::Flowing { GOOD } else { WARY };
    page.line([
        cell(style.bold(), format_args!("{verdict}:")),
        cell(PLAIN, format_args!("{}.", verdict.meaning())),
    ]);
    if verdict == Verdict::GenerationBound {
        page.text(Verdict::REMEDY);
    }
    for low in &diagnosis.withheld {
        let (category, mean) = (&low.category, low.mean);
        page.text(&format!(
            "{category} grades {mean:.3}, but its drag is withheld: there is nowhere better to go."
        ));
    }
    diagnosis.unknown.iter().for_each(|why| page.line([cell(BAD, "Unknown:"), cell(PLAIN, why)]));
}

pub(super) fn frees(ask: &Ask) -> String {
    match (ask.frees, ask.lanes.len()) {
        (tasks, 0) => format!("frees {}", count(tasks, "task")),
        (0, lanes) => format!("frees {}", count(lanes, "lane")),
        (tasks, lanes) => format!("frees {} and {}", count(tasks, "task"), count(lanes, "lane")),
    }
}

pub fn route(page: &mut Page, route: &Route) {
    let target = route
        .target
        .as_ref()
        .map_or_else(|| cell(WARY.bold(), "No target:"), |to| cell(BOLD, format_args!("{to}:")));
    page.line([target, cell(PLAIN, &route.why)]);
    page.gap();
    let rows = route.agents.iter().map(|agent| {
        vec![
            cell(BOLD, &agent.agent),
            figure(PLAIN, or_dash(agent.quota_left, percent)),
            figure(PLAIN, or_dash(agent.productivity, percent)),
            figure(PLAIN, or_dash(agent.pace_gap, percent)),
            figure(BOLD, format_args!("{:.2}", agent.score)),
            cell(PLAIN, or_dash(agent.last_session, |at| page.distance(at))),
            cell(if agent.healthy { GOOD } else { WARY }, &agent.why),
        ]
    });
    let rows: Vec<_> = rows.collect();
    page.table_with(
        &["agent", "quota left", "productivity", "pace gap", "score", "last session", "health"],
        rows,
    );
}

pub fn retried(page: &mut Page, work: &[WorkId]) {
    if work.is_empty() {
        page.text("Nothing is parked.");
    }
    work.iter().for_each(|work| page.line([cell(BOLD, work), cell(PLAIN, "has a fresh start.")]));
}

pub fn paused(page: &mut Page, Paused { fleet, agents }: &Paused) {
    let agents: Vec<&str> = agents.iter().map(String::as_str).collect();
    page.text(&match (fleet, agents.is_empty()) {
        (true, _) => {
            "The fleet is paused. Running sessions go on; `weir resume` lets new ones start.".to_owned()
        }
        (false, false) => format!("Paused: {}. Running sessions go on.", agents.join(", ")),
        (false, true) => "Nothing is paused.".to_owned(),
    });
}

pub fn init(page: &mut Page, Initialised { path, sources, agents, check }: &Initialised) {
    page.line([cell(PLAIN, "Wrote"), cell(BOLD, path.display())]);
    let list = |names: &[String], none: &str| {
        if names.is_empty() { cell(WARY, none) } else { cell(PLAIN, names.join(", ")) }
    };
    page.table([
        vec![cell(DIM, "trackers"), list(sources, "none found: put Markdown task files in tasks/")],
        vec![cell(DIM, "agents"), list(agents, "no agent CLI found on PATH: see [agent] in the file")],
        vec![
            cell(DIM, "check"),
            list(check.as_slice(), "none: set one under [run], or any change counts as done"),
        ],
    ]);
    page.text("`weir next` shows what would run first, and `weir run` starts it.");
}
