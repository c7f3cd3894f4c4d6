//! The state of an installation.

use crate::cli::out::{BAD, BOLD, DIM, GOOD, PLAIN, Page, WARY, cell};
use crate::doctor::Check;

pub fn checks(page: &mut Page, checks: &[Check]) {
    let rows = checks.iter().flat_map(|check| {
        let mark = if check.ok { cell(GOOD, "ok") } else { cell(BAD, "FAULT") };
        let fix = check.fix.as_ref().map(|fix| {
            vec![
                cell(PLAIN, ""),
                cell(PLAIN, ""),
                cell(if check.ok { DIM } else { WARY }, format_args!("→ {fix}")),
            ]
        });
        [vec![mark, cell(BOLD, &check.name), cell(PLAIN, &check.why)]].into_iter().chain(fix)
    });
    page.table(rows);
    page.gap();
    page.line([match checks.iter().filter(|check| !check.ok).count() {
        0 => cell(GOOD, "No faults."),
        faults => cell(BAD, format_args!("{}.", super::count(faults, "fault"))),
    }]);
}

pub fn entrance(page: &mut Page, crate::web::Entrance { url, note }: &crate::web::Entrance) {
    page.text(&format!("The dashboard is at {url}\n{note} Ctrl-C ends it."));
}
