//! `weir demo`: the real loop in a temporary repository, with a shell script standing in for the agent.

use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use weir_core::Action;

use crate::cli::{Page, show};
use crate::run::{Notice, Plan};
use crate::workspace::{Options, Workspace};

/// Each with its id, title and front matter.
const TASKS: [(&str, &str, &str); 7] = [
    ("parser", "Write the parser", ""),
    ("cli", "Add a command line", "requires: [parser]\npriority: high\n"),
    ("flaky-test", "Fix the flaky test", ""),
    ("storage", "Keep results between runs", "priority: low\n"),
    ("upstream-1", "Send the parser upstream", "tags: ['gate:pr-queue']\n"),
    ("upstream-2", "Send the docs upstream", "tags: ['gate:pr-queue']\n"),
    ("announce", "Announce the release", "requires: [upstream-1]\n"),
];

pub fn demo(json: bool) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("weir-demo-").tempdir()?;
    let root = folder.path();
    let options = Options { dir: Some(root.to_owned()), ..Options::default() };
    let say = |lay_out: &dyn Fn(&mut Page)| {
        let mut page = Page::new(None);
        lay_out(&mut page);
        if json { page.print_to_stderr() } else { page.print() }
    };
    set_up(root)?;
    say(&|page| {
        page.text(
            "This is weir's real loop in a temporary repository. The agent is a stand-in: a shell script.",
        );
        page.heading("1. It runs the tasks in order, and believes only what it can verify");
    })?;
    let plan = Plan { until_idle: true, ..Plan::default() };
    crate::run::run(Workspace::open(&options)?, &plan, &mut |notice| {
        if !matches!(notice, Notice::Began { .. }) {
            let _ = say(&|page| show::notice(page, &notice));
        }
    })?;

    add_lanes(root)?;
    let weir = Workspace::open(&options)?;
    let view = weir.look(None, None)?;
    let (decision, supply) = (weir.next(&view, None)?, weir.supply(&view));
    say(&|page| {
        page.text("\n");
        page.heading("2. With no task ready it turns to lanes, where yesterday's used-up news loses");
        if let Action::Work { chosen, alternatives } = &decision.action {
            for scored in [chosen].into_iter().chain(alternatives) {
                page.text(&format!("{}: {}", scored.work.key(), scored.work.title));
                show::score(page, scored);
            }
        }
        page.heading("3. It names the drought, and what only you can do about it");
        show::supply(
            page,
            &crate::ops::Supply {
                diagnosis: crate::ops::Diagnosis { lanes: Vec::new(), ..supply.diagnosis.clone() },
                ..supply
            },
        );
        page.gap();
        page.text("To use it on your own repository: weir init && weir run");
    })?;
    if json {
        println!(
            "{}",
            json!({ "stand_in": true, "sessions": weir.sessions(None)?, "next": decision, "supply": supply })
        );
    }
    Ok(())
}

fn set_up(root: &Path) -> Result<()> {
    std::fs::create_dir(root.join("tasks"))?;
    for (id, title, fields) in TASKS {
        std::fs::write(
            root.join(format!("tasks/{id}.md")),
            format!("---\nstate: todo\n{fields}---\n# {title}\n"),
        )?;
    }
    std::fs::write(root.join("weir.toml"), include_str!("weir.toml"))?;
    std::fs::write(root.join("agent.sh"), include_str!("agent.sh"))?;
    std::fs::write(root.join("open-prs"), "18\n")?;
    for args in [&["init", "-qb", "main"][..], &["add", "-A"], &["commit", "-qm", "Set up the demo"]] {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(root);
        let done = git.args(["-c", "user.name=weir", "-c", "user.email=weir@localhost"]).args(args).output();
        let done = done.context("the demo needs git")?;
        ensure!(done.status.success(), "git {}: {}", args[0], String::from_utf8_lossy(&done.stderr).trim());
    }
    Ok(())
}

/// Adds two lanes, one of which used up its whole supply yesterday.
fn add_lanes(root: &Path) -> Result<()> {
    std::fs::write(root.join("weir.toml"), concat!(include_str!("weir.toml"), include_str!("lanes.toml")))?;
    let yesterday = Timestamp::now() - SignedDuration::from_hours(26);
    let digest = json!({ "produced_at": yesterday, "items": [{ "id": "release", "title": "A library has a new release" }] });
    std::fs::write(root.join("news.json"), digest.to_string())?;
    let weir =
        Workspace::open(&Options { dir: Some(root.to_owned()), now: Some(yesterday), ..Options::default() })?;
    let mut ledger = weir.ledger()?;
    let mut prepared = weir.prepare(&mut ledger, &["stand-in"], Some("news:release"))?;
    let claimed = weir.claim(&mut ledger, &mut prepared, "stand-in", crate::ops::Holder::Caller)?;
    let granted = claimed.granted.context("the demo's item was refused")?;
    weir.finish(granted.session, &crate::ops::Answer::of(weir_core::Outcome::Done)).map(drop)
}
