//! The demo in a terminal: what weir does, on one screen.

use anyhow::{Context as _, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use weir_core::{Action, Outcome};

use super::Scratch;
use crate::cli::{Page, show};
use crate::ops::{Answer, Diagnosis, Supply};
use crate::run::{Notice, Plan};

const CONFIG: &str = include_str!("story/weir.toml");

/// Each with its id, title and front matter.
const TASKS: [(&str, &str, &str); 7] = [
    ("parser", "Write the parser", "category: code"),
    ("cli", "Add a command line", "category: cli\nrequires: [parser]\npriority: high"),
    ("flaky-test", "Fix the flaky test", "category: tests"),
    ("storage", "Keep results between runs", "category: design\npriority: low"),
    ("upstream-1", "Send the parser upstream", "category: code\ntags: ['gate:pr-queue']"),
    ("upstream-2", "Send the docs upstream", "category: docs\ntags: ['gate:pr-queue']"),
    ("announce", "Announce the release", "category: docs\nrequires: [upstream-1]"),
];

pub fn tell(json: bool) -> Result<()> {
    let say = |lay_out: &dyn Fn(&mut Page)| {
        let mut page = Page::new(None);
        lay_out(&mut page);
        if json { page.print_to_stderr() } else { page.print() }
    };
    let scratch = set_up()?;
    say(&|page| {
        page.text("weir's real loop in a temporary repository. The agent is a stand-in script.");
        page.heading("1. It runs the tasks in order, and believes only what it can verify");
    })?;
    let mut merged = Vec::new();
    crate::run::run(scratch.open(None)?, &Plan { until_idle: true, ..Plan::default() }, &mut |notice| {
        match notice {
            Notice::Settled(settled) => merged.push(settled),
            Notice::Problem(_) | Notice::Warning(_) => drop(say(&|page| show::notice(page, &notice))),
            _ => {}
        }
    })?;
    let ran = scratch.open(None)?.sessions(None)?;

    add_lanes(&scratch)?;
    let weir = scratch.open(None)?;
    let view = weir.look(None, None)?;
    let (decision, supply) = (weir.next(&view, None)?, weir.supply(&view));
    say(&|page| {
        show::results(page, &ran, &merged);
        page.heading("2. With no task ready it turns to lanes, and yesterday's used-up news loses");
        if let Action::Work { chosen, alternatives } = &decision.action {
            show::contest(page, [chosen].into_iter().chain(alternatives));
        }
        page.heading("3. It names the drought, and what only you can do about it");
        let diagnosis = Diagnosis { lanes: Vec::new(), ..supply.diagnosis.clone() };
        show::supply(page, &Supply { diagnosis, ..supply });
        page.gap();
        page.text("See the dashboard: weir demo --serve    On your repository: weir init && weir run");
    })?;
    if json {
        let sessions = weir.sessions(None)?;
        println!("{}", json!({ "stand_in": true, "sessions": sessions, "next": decision, "supply": supply }));
    }
    Ok(())
}

fn set_up() -> Result<Scratch> {
    let scratch = Scratch::new()?;
    TASKS.iter().try_for_each(|(id, title, fields)| scratch.task(id, fields, title))?;
    scratch.write("weir.toml", CONFIG)?;
    scratch.write("agent.sh", include_str!("story/agent.sh"))?;
    scratch.write("open-prs", "18\n")?;
    scratch.commit()?;
    Ok(scratch)
}

/// Adds two lanes, one of which used up its whole supply yesterday.
fn add_lanes(scratch: &Scratch) -> Result<()> {
    scratch.write("weir.toml", [CONFIG, include_str!("story/lanes.toml")].concat())?;
    let yesterday = Timestamp::now() - SignedDuration::from_hours(26);
    let items = json!([{ "id": "release", "title": "A library has a new release" }]);
    scratch.write("news.json", json!({ "produced_at": yesterday, "items": items }).to_string())?;
    let weir = scratch.open(Some(yesterday))?;
    let (claimed, _) = weir.claim_for_caller("stand-in", Some("news:release"))?;
    let granted = claimed.granted.context("the demo's item was refused")?;
    weir.finish(granted.session, &Answer::of(Outcome::Done)).map(drop)
}
