//! `demo --serve`: the dashboard on a fleet that has a past, work to review and sessions running.

use std::io::IsTerminal;
use std::process::{Command, Stdio};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use weir_core::Usage;
use weir_core::time::DAY;

use super::Scratch;
use super::history::History;
use crate::run::{Notice, Plan};
use crate::web::{Entrance, Listen, Server};

/// While it exists, the stand-in takes its time.
const LIVE: &str = ".weir/live";
const LIVE_AGENTS: [&str; 2] = ["builder", "fixer"];

/// Each with its task, its agent, how many minutes ago it was delivered, and its made-up cost.
const DELIVERIES: [(&str, &str, i64, f64); 3] = [
    ("timeout", "builder", 52, 0.84),
    ("exit-codes", "writer", 31, 0.22),
    ("test-anchors", "fixer", 14, 0.47),
];

#[derive(Deserialize)]
struct Tasks {
    task: Vec<Task>,
}

#[derive(Deserialize)]
struct Task {
    id: String,
    days: i32,
    fields: String,
    text: String,
}

/// `announce` is called once the fleet is ready.
pub fn serve(listen: &Listen, announce: impl FnOnce(&Entrance) -> Result<()>) -> Result<()> {
    let scratch = Scratch::new()?;
    let (server, entrance) = Server::bind(listen, &scratch.root())?;
    live_in(&scratch)?;

    scratch.write(LIVE, "")?;
    let (weir, (running, has_started)) = (scratch.open(None)?, std::sync::mpsc::channel());
    let plan = Plan { agents: LIVE_AGENTS.map(str::to_owned).into(), ..Plan::default() };
    let loop_in = weir.clone();
    let looping = std::thread::spawn(move || {
        crate::run::run(loop_in, &plan, &mut |notice| match notice {
            Notice::Started { .. } | Notice::Idle { .. } => drop(running.send(())),
            _ => {}
        })
    });
    has_started.iter().take(LIVE_AGENTS.len()).for_each(drop);

    let served = server.serve(weir, true, || announce(&entrance).map(|()| open_browser(&entrance.url)));
    // The signal that ended the server has also told the loop to start nothing more.
    std::fs::remove_file(scratch.root().join(LIVE))?;
    served?;
    looping.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn live_in(scratch: &Scratch) -> Result<()> {
    let now = Timestamp::now();
    scratch.write("weir.toml", include_str!("fleet/weir.toml"))?;
    scratch.write("agent.sh", include_str!("fleet/agent.sh"))?;
    scratch.write("linkcheck.sh", include_str!("fleet/linkcheck.sh"))?;
    scratch.write(
        "README.md",
        "# linkcheck\n\nFinds broken links in text files.\n\n    sh linkcheck.sh *.md\n",
    )?;
    scratch.write("open-prs", "14\n")?;
    let mut history = History::live(scratch, now)?;

    let Tasks { task: tasks } = toml::from_str(include_str!("fleet/tasks.toml"))?;
    let add = |id: &str| {
        tasks.iter().filter(|task| id.is_empty() || task.id == id).try_for_each(|task| {
            let created = now - DAY * task.days;
            scratch.task(&task.id, &format!("{}\ncreated: {created:.0}", task.fields), &task.text)
        })
    };
    add("cache")?;
    history.ask(
        "tasks:cache",
        "Should the results go into a file in the repository, or the user's cache folder?",
    )?;
    scratch.commit()?;
    // Each is the only task there is, and so the loop takes it.
    for (id, agent, minutes, cost) in DELIVERIES {
        add(id)?;
        let weir = scratch.open(Some(now - SignedDuration::from_mins(minutes)))?;
        let plan = Plan { agents: vec![agent.to_owned()], until_idle: true, max_sessions: Some(1) };
        let mut ended = None;
        crate::run::run(weir.clone(), &plan, &mut |notice| {
            if let Notice::Ended(session) = notice {
                ended = Some(session.session);
            }
        })?;
        let usage = Usage { cost_usd: Some(cost), ..Usage::default() };
        weir.ledger()?.write(|tx| ended.map_or(Ok(()), |session| tx.charge(session, None, &usage)))?;
    }
    add("")?;
    scratch.commit()
}

/// Only for a person at a desktop. The link is printed either way.
fn open_browser(url: &str) {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let opener = match cfg!(target_os = "macos") {
        true => (!is_set("SSH_CONNECTION")).then_some("open"),
        false => (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")).then_some("xdg-open"),
    };
    if let Some(opener) = opener.filter(|_| std::io::stdout().is_terminal()) {
        let mut open = Command::new(opener);
        // In a group of its own, the browser outlives the interrupt that ends the demo.
        std::os::unix::process::CommandExt::process_group(&mut open, 0);
        open.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        std::thread::spawn(move || open.status());
    }
}
