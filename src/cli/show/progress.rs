//! What `run` says as it goes: one line for each thing that happens.

use weir_core::{Outcome, Scored};

use super::decision::title;
use super::sessions::{figures, first_line, outcome, settlement};
use super::{TEXT_WIDTH, count};
use crate::cli::out::{BOLD, DIM, PLAIN, Page, WARY, cell};
use crate::run::Notice;

pub fn notice(page: &mut Page, notice: &Notice) {
    let cells = match notice {
        Notice::Began { agents, base } => {
            let place = base.as_ref().map_or_else(
                || "in the workspace itself".to_owned(),
                |base| format!("on branches off {base}"),
            );
            vec![cell(PLAIN, format_args!("Running {} {place}.", agents.join(", ")))]
        }
        Notice::Started { session, agent, chosen } => vec![
            cell(PLAIN, format_args!("#{session} {agent} takes")),
            cell(BOLD, chosen.work.key()),
            title(&chosen.work),
            cell(DIM, sum(chosen)),
        ],
        Notice::Ended(session) => {
            let kept = session.branch.as_ref().filter(|_| session.outcome != Some(Outcome::Noop));
            let kept = kept.map(|branch| format!(", on {branch}")).unwrap_or_default();
            vec![
                cell(PLAIN, format_args!("#{}", session.session)),
                outcome(session),
                cell(DIM, format_args!("({}{kept})", figures(session))),
                cell(PLAIN, first_line(session.note.as_deref())).within(4 * TEXT_WIDTH),
            ]
        }
        Notice::Settled(settled) => {
            let (style, words) = settlement(settled.result);
            vec![
                cell(PLAIN, settled.work.key()),
                cell(style, words),
                cell(PLAIN, first_line(settled.why.as_deref())),
            ]
        }
        Notice::Idle { agent, cause, why, retry_at } => {
            let until = retry_at.map(|at| format!(" until {}", page.when(at))).unwrap_or_default();
            vec![cell(PLAIN, agent), cell(WARY, format_args!("idles ({cause}){until}:")), cell(PLAIN, why)]
        }
        Notice::Problem(problem) => vec![cell(WARY.bold(), "problem:"), cell(PLAIN, problem)],
        Notice::Warning(warning) => vec![cell(WARY.bold(), "warning:"), cell(PLAIN, warning)],
        Notice::Reloaded => vec![cell(PLAIN, "weir.toml has changed, and applies from now on.")],
        Notice::Stopping { sessions: 0, .. } => vec![cell(PLAIN, "Stopping.")],
        Notice::Stopping { sessions, at_once: true } => {
            vec![cell(WARY, format_args!("Stopping {}.", count(*sessions, "session")))]
        }
        Notice::Stopping { sessions, at_once: false } => {
            vec![cell(
                WARY,
                format_args!("Letting {} end. Interrupt again to stop now.", count(*sessions, "session")),
            )]
        }
    };
    page.line([page.stamp()].into_iter().chain(cells));
}

/// "(1.68 = 1.58 unblocks + 0.10 age)".
fn sum(Scored { score, terms, .. }: &Scored) -> String {
    let mut text = format!("({score:.2}");
    for (index, term) in terms.iter().filter(|term| term.points.abs() >= 0.005).enumerate() {
        let sign = match (index, term.points < 0.0) {
            (0, false) => "= ",
            (0, true) => "= −",
            (_, false) => "+ ",
            (_, true) => "− ",
        };
        text += &format!(" {sign}{:.2} {}", term.points.abs(), term.name);
    }
    text + ")"
}
