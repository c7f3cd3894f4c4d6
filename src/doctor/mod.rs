//! `weir doctor`: tries all that a run depends on, and says how to mend what fails. It spends no tokens.

mod agents;

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;
use weir_core::{Observations, Problem, Supply, TaskState};
use weir_ledger::{Ledger, Location};
use weir_runner::{Control, Judge};
use weir_sources::Tracker;

use crate::ops::script_of;
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    pub why: String,
    /// A check that passes may still have advice.
    pub fix: Option<String>,
}

impl Check {
    fn fine(name: impl Display, why: impl Display) -> Self {
        Self { name: name.to_string(), ok: true, why: why.to_string(), fix: None }
    }

    pub fn fault(name: impl Display, why: impl Display, fix: impl Display) -> Self {
        Self { ok: false, ..Self::fine(name, why).advise(fix) }
    }

    fn advise(self, fix: impl Display) -> Self {
        Self { fix: Some(fix.to_string()), ..self }
    }
}

const MEND_FEED: &str = "correct its `path` or `command` in weir.toml, or mend what that gives";

pub fn doctor(workspace: &Workspace) -> Vec<Check> {
    let mut checks = vec![config(workspace), ledger(workspace), git(workspace)];
    checks.extend(trackers_and_feeds(workspace));
    let fix = "`deliver = \"pr\"` needs a repository on GitHub, and a token for it";
    checks.extend(workspace.check_pulls().err().map(|error| Check::fault("pull requests", error, fix)));
    checks.extend(programs(workspace));
    checks.extend(missing_copies(workspace));
    checks.extend(agents::checks(workspace));
    checks
}

fn config(workspace: &Workspace) -> Check {
    if workspace.config_path.exists() {
        Check::fine("config", format_args!("{} is valid", workspace.config_path.display()))
    } else {
        Check::fine("config", "there is no weir.toml, so the defaults apply").advise("`weir init` writes one")
    }
}

fn ledger(workspace: &Workspace) -> Check {
    let tried = workspace.ledger_or_empty().and_then(|mut ledger| {
        workspace.check_belonging(&mut ledger, false)?;
        Ok(ledger.rehearse(|tx| tx.position())?)
    });
    match tried {
        // Machines are one fleet if this line is the same on each.
        Ok(events) if matches!(workspace.location, Location::Postgres(_)) => {
            let reached = Check::fine("ledger", format_args!("{} holds {events} events", workspace.location));
            workspace.fleet_warning().into_iter().fold(reached, Check::advise)
        }
        Ok(0) => Check::fine("ledger", "nothing is recorded yet"),
        Ok(events) => Check::fine("ledger", format_args!("it can be written, and holds {events} events")),
        Err(error) => Check::fault(
            "ledger",
            format_args!("{error:#}"),
            "see that `ledger` in weir.toml, or WEIR_LEDGER, names one that this user can write",
        ),
    }
}

fn git(workspace: &Workspace) -> Check {
    let fetch = |base: &str| anyhow::Ok(workspace.runner(Some(base))?.fetch(&Control::new())?);
    match crate::run::base(workspace) {
        Ok(Some(base)) => match fetch(&base) {
            Ok(()) => {
                Check::fine("git", format_args!("each session gets a worktree, on a branch off {base}"))
            }
            Err(error) => Check::fault(
                "git",
                error,
                "let git reach the remote without a prompt, and push the base to it",
            ),
        },
        Ok(None) if workspace.repo.is_some() => Check::fine("git", "sessions run in the workspace itself"),
        Ok(None) => {
            Check::fine("git", "this is no repository, so agents work in place and their word stands")
                .advise("with `git init` and a first commit, each session gets a branch and is verified")
        }
        Err(error) => Check::fault("git", format_args!("{error:#}"), "`weir run` will not start until then"),
    }
}

/// Read as a claim would read them, but afresh, and against an empty ledger so that a broken one hides nothing.
fn trackers_and_feeds(workspace: &Workspace) -> Vec<Check> {
    let mut afresh = workspace.clone();
    afresh.context.cache = None;
    let looked = Ledger::open(&Location::Memory)
        .map_err(Into::into)
        .and_then(|empty| afresh.look_in(empty, None, None));
    match looked {
        Ok(view) => {
            let mut checks = sources(workspace, &view.seen);
            checks.extend(feeds(workspace, &view.seen));
            checks.extend(view.problems.iter().map(problem));
            checks
        }
        Err(error) => vec![Check::fault("sources", format_args!("{error:#}"), MEND_FEED)],
    }
}

fn sources(workspace: &Workspace, seen: &Observations) -> Vec<Check> {
    let sources = workspace.sources();
    if sources.is_empty() && workspace.config.policy.lanes.is_empty() {
        let fix = "put a task in tasks/, or name a `[source]` in weir.toml";
        return vec![Check::fault("sources", "no tracker was found, and there is no lane", fix)];
    }
    let checks = sources.iter().map(|source| {
        let (name, listing) = (format!("source {}", source.name), &seen.listings[&source.name]);
        if let Some(why) = &listing.unreadable {
            return Check::fault(name, why, MEND_FEED);
        }
        let open = listing.tasks.iter().filter(|task| task.state != TaskState::Finished).count();
        let check =
            Check::fine(name, format_args!("{open} of its {} tasks are unfinished", listing.tasks.len()));
        if source.close.is_none() && matches!(source.tracker, Tracker::Beads | Tracker::Json) {
            check.advise("give it a `close` command, or finished tasks will stay open in the tracker")
        } else {
            check
        }
    });
    checks.collect()
}

fn feeds(workspace: &Workspace, seen: &Observations) -> Vec<Check> {
    let check = |name, read: Result<String, &String>| match read {
        Ok(why) => Check::fine(name, why),
        Err(why) => Check::fault(name, why, MEND_FEED),
    };
    let policy = &workspace.config.policy;
    let supplies = seen.supplies.iter().map(|(lane, supply)| {
        let read = match supply {
            Supply::Listed { items, .. } => Ok(format!("its supply lists {} items", items.len())),
            Supply::Missing { .. } if policy.lanes[lane].refreshes => {
                Ok("a refresh will write its supply".into())
            }
            Supply::Missing { why } | Supply::Unreadable { why } => Err(why),
        };
        check(format!("lane {lane}"), read)
    });
    let gates = seen.gates.iter().map(|(gate, value)| {
        let read =
            value.as_ref().map(|value| format!("it reads {value}, and is open below {}", policy.gates[gate]));
        check(format!("gate {gate}"), read)
    });
    let pools = seen.usage.iter().map(|(pool, reading)| {
        check(
            format!("pool {pool}"),
            reading.as_ref().map(|it| format!("its usage has {} windows", it.windows.len())),
        )
    });
    let histories = workspace.config.history.keys().map(|agent| {
        check(
            format!("history of {agent}"),
            seen.unknown_history.get(agent).map_or(Ok("it can be read".into()), Err),
        )
    });
    supplies.chain(gates).chain(pools).chain(histories).collect()
}

fn problem(problem: &Problem) -> Check {
    Check::fault(
        "problem",
        problem,
        "mend it there; until then weir leaves it out, and what depends on it waits",
    )
}

/// The commands that only run once there is work, when their absence would cost a session.
fn programs(workspace: &Workspace) -> Vec<Check> {
    let (config, sources) = (&workspace.config, workspace.sources());
    let judge = match &config.run.judge {
        Some(Judge::Command(argv)) => Some(argv),
        Some(Judge::Agent(_)) | None => None,
    };
    // What `setup` installs is not there before a session.
    let check =
        config.run.check.as_ref().filter(|argv| config.run.setup.is_none() || script_of(argv).is_none());
    let named = [
        ("check", check),
        ("setup", config.run.setup.as_ref()),
        ("judge", judge),
        ("notify", config.notify.as_ref()),
    ];
    let closers = sources.iter().map(|source| (format!("close of {}", source.name), source.close.as_ref()));
    let all = named.into_iter().map(|(name, argv)| (name.to_owned(), argv)).chain(closers);
    all.filter_map(|(name, argv)| Some(command(workspace, name, argv?))).collect()
}

fn missing_copies(workspace: &Workspace) -> impl Iterator<Item = Check> {
    let run = &workspace.config.run;
    let missing = run.copy.iter().filter(|path| run.isolated && !workspace.root().join(path).exists());
    missing.map(|path| {
        let why = format_args!("there is no {}, so no session can start", path.display());
        Check::fault("copy", why, "create it, or take it out of `copy` under `[run]`")
    })
}

fn command(workspace: &Workspace, name: String, argv: &[String]) -> Check {
    // After an option, what looks like a shell's script may be that option's value.
    let script = argv.get(1).filter(|word| script_of(argv).is_some_and(|script| script == Path::new(word)));
    match script.filter(|script| !workspace.root().join(script).exists()) {
        Some(script) => no_file(name, script),
        None => program(workspace, name, &argv[0]),
    }
}

fn no_file(name: String, path: &str) -> Check {
    Check::fault(name, format_args!("there is no file {path}"), "correct its path in weir.toml")
}

fn program(workspace: &Workspace, name: String, program: &str) -> Check {
    let is_path = program.contains('/');
    let file = if is_path { workspace.root().join(program) } else { program.into() };
    match weir_runner::on_path(&file.to_string_lossy()) {
        Some(found) => Check::fine(name, format_args!("it runs {}", found.display())),
        None if is_path && file.is_file() => Check::fault(
            name,
            format_args!("{program} is not executable"),
            format_args!("`chmod +x {program}`"),
        ),
        None if is_path => no_file(name, program),
        None => Check::fault(
            name,
            format_args!("{program} is not on PATH"),
            "install it, or give its path in weir.toml",
        ),
    }
}
