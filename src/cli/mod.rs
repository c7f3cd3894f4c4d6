//! The command line: reads the arguments, calls one operation, and prints what it returns.

mod args;
mod follow;
mod out;
pub mod show;

use std::io::{BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::{CommandFactory, Parser};
pub use out::{Page, harmless};
use serde::Serialize;
use serde_json::json;
use weir_core::Problem;

use self::args::{Cli, Command, Global, Report, Review};
use crate::doctor::Check;
use crate::failure::{Exit, usage};
use crate::ops::{Answer, Dispatch, Offering, Period, Settlement};
use crate::run::{Notice, Plan};
use crate::service::Manager;
use crate::workspace::{Options, Workspace, cache_folder};

/// How many sessions `log` lists for people.
const LATEST: u64 = 20;

pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    let exit = execute(command, global).unwrap_or_else(|error| {
        // As with `weir ready | head`: the reader has all that it wants.
        let causes = || error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
        if causes().any(|cause| cause.kind() == ErrorKind::BrokenPipe) {
            return Exit::Fine;
        }
        out::message("error", &format!("{error:#}"));
        Exit::of(&error)
    });
    ExitCode::from(exit as u8)
}

fn execute(command: Command, Global { dir, config, json, now, seed }: Global) -> Result<Exit> {
    let ledger = std::env::var("WEIR_LEDGER").ok().filter(|ledger| !ledger.is_empty());
    let options = Options { dir, config, ledger, cache: cache_folder(), now, seed };
    let printer = Printer { json, now };
    match command {
        Command::Init => printer.print(&crate::init::init(&options)?, show::init),
        Command::Demo { serve: false, .. } => crate::demo::tell(json).map(|()| Exit::Fine),
        Command::Demo { listen, .. } => {
            crate::demo::serve(&listen, |entrance| printer.print(entrance, show::entrance).map(drop))?;
            Ok(Exit::Fine)
        }
        Command::Schema => Printer { json: true, now }.print(&crate::config::schema(), |_, _| {}),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "weir", &mut script);
            Ok(std::io::stdout().write_all(&script).map(|()| Exit::Fine)?)
        }
        Command::Man { folder } => man(folder).map(|()| Exit::Fine),
        Command::Doctor => doctor(&options, printer),
        command => Terminal { workspace: &Workspace::open(&options)?, printer }.execute(command),
    }
}

fn man(folder: Option<PathBuf>) -> Result<()> {
    let Some(folder) = folder else {
        return Ok(clap_mangen::Man::new(Cli::command()).render(&mut std::io::stdout().lock())?);
    };
    let written =
        std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
    written.with_context(|| format!("cannot write to {}", folder.display()))
}

/// A config that does not load is a check that failed, and ends the command as it ends every other.
fn doctor(options: &Options, printer: Printer) -> Result<Exit> {
    let (checks, exit) = match Workspace::open(options) {
        Ok(workspace) => (crate::doctor::doctor(&workspace), Exit::CouldNot),
        Err(error) => {
            let fix = "mend it, and the other checks can run";
            (vec![Check::fault("config", format_args!("{error:#}"), fix)], Exit::of(&error))
        }
    };
    printer.print_as("checks", &checks, |page, checks| show::checks(page, checks))?;
    Ok(if checks.iter().all(|check| check.ok) { Exit::Fine } else { exit })
}

#[derive(Clone, Copy)]
struct Printer {
    json: bool,
    now: Option<jiff::Timestamp>,
}

impl Printer {
    /// Prints `value` as JSON, or for people as `show` lays it out.
    fn print<T: Serialize>(self, value: &T, show: impl FnOnce(&mut Page, &T)) -> Result<Exit> {
        if self.json {
            let mut stdout = BufWriter::with_capacity(64 << 10, std::io::stdout().lock());
            serde_json::to_writer(&mut stdout, value).map_err(std::io::Error::from)?;
            writeln!(stdout)?;
            stdout.flush()?;
        } else {
            let mut page = Page::new(self.now);
            show(&mut page, value);
            page.print()?;
        }
        Ok(Exit::Fine)
    }

    /// As [`Printer::print`], with the JSON under one key.
    fn print_as<T: Serialize>(self, key: &str, value: &T, show: impl FnOnce(&mut Page, &T)) -> Result<Exit> {
        self.print(&std::collections::BTreeMap::from([(key, value)]), |page, _| show(page, value))
    }
}

struct Terminal<'a> {
    workspace: &'a Workspace,
    printer: Printer,
}

impl Terminal<'_> {
    fn execute(&self, command: Command) -> Result<Exit> {
        let (weir, printer) = (self.workspace, self.printer);
        match command {
            Command::Init
            | Command::Demo { .. }
            | Command::Schema
            | Command::Completions { .. }
            | Command::Man { .. }
            | Command::Doctor => {
                unreachable!("they need no workspace, and have been run")
            }
            Command::Run { agents, until_idle, max_sessions } => {
                self.run(&Plan { agents, until_idle, max_sessions })
            }
            Command::Status => printer.print(&weir.status(self.look(None, None)?)?, show::status),
            Command::Supply => printer.print(&weir.supply(self.look(None, None)?), show::supply),
            Command::Ready => {
                let view = self.look(None, None)?;
                printer.print(&view.ready(&weir.board(view)), show::ready)
            }
            Command::Next { agent, context } => {
                let view = self.look(agent.as_deref(), None)?;
                let decision = weir.next(view, agent.as_deref())?;
                match context {
                    true => printer.print_as("context", &weir.context_of(view, &decision)?, |page, text| {
                        page.text(text)
                    }),
                    false => printer.print(&decision, show::decision),
                }
            }
            Command::Why { work, agent } => printer
                .print(&weir.why(self.look(agent.as_deref(), Some(&work))?, agent.as_deref())?, show::why),
            Command::Log { follow: true, .. } if printer.json => {
                Err(usage("`--follow` prints no JSON: leave out one of the two options"))
            }
            Command::Log { session: Some(id), follow: true, .. } => follow::transcript(weir, id),
            Command::Log { session: None, follow: true, limit } => {
                follow::sessions(weir, limit.unwrap_or(LATEST))
            }
            Command::Log { session: Some(id), .. } => printer.print(&weir.session(id)?, show::session_log),
            Command::Log { session: None, limit, .. } => {
                let sessions = weir.sessions(limit.or((!printer.json).then_some(LATEST)))?;
                printer.print_as("sessions", &sessions, |page, sessions| show::sessions(page, sessions))
            }
            Command::Review { action } => self.review(action),
            Command::Retry { agent: Some(agent), .. } => {
                weir.retry_agent(&agent)?;
                printer
                    .print_as("agent", &agent, |page, agent| page.text(&format!("{agent} can work again.")))
            }
            Command::Retry { work, .. } => {
                printer.print_as("retried", &weir.retry(work.as_deref())?, |page, work| {
                    show::retried(page, work)
                })
            }
            Command::Pause { agent } => printer.print(&weir.pause(agent.as_deref(), true)?, show::paused),
            Command::Resume { agent } => printer.print(&weir.pause(agent.as_deref(), false)?, show::paused),
            Command::Stop { session } => printer.print(&weir.stop(session)?, show::ended),
            Command::Claim { agent, work } => {
                let (claimed, prepared) = weir.claim_for_caller(&agent, work.as_deref())?;
                let prepared = Box::leak(Box::new(prepared));
                warn_of(&prepared.problems);
                prepared.warnings.iter().for_each(|warning| out::message("warning", warning));
                printer.print(&claimed, show::claimed)?;
                Ok(if claimed.granted.is_some() { Exit::Fine } else { Exit::NothingToHandOut })
            }
            Command::Heartbeat { session } => printer.print(&weir.heartbeat(session)?, show::renewal),
            Command::Finish { session, outcome, grade, cost_usd, note, resets_at } => {
                let (session, warning) =
                    weir.finish(session, &Answer { outcome, grade, cost_usd, note, resets_at })?;
                warning.iter().for_each(|warning| out::message("warning", warning));
                printer.print(&session, show::ended)
            }
            Command::Route { record } => printer.print(&weir.route(record)?, show::route),
            Command::Dispatch { work, prompt, to, key } => {
                let (work, prompt, to, key) =
                    (work.as_deref(), prompt.as_deref(), to.as_deref(), key.as_deref());
                let dispatch = weir.dispatch(Offering { work, prompt, to, key })?;
                printer.print(&dispatch, show::dispatch)?;
                Ok(if matches!(dispatch, Dispatch::Idle(_)) { Exit::NothingToHandOut } else { Exit::Fine })
            }
            Command::Report { report } => self.report(report),
            Command::Whatif { penalize, set, agent } => {
                printer.print(&weir.what_if(agent.as_deref(), penalize.as_deref(), &set.set)?, show::what_if)
            }
            Command::Replay { set, limit } => printer.print(&weir.replay(&set.set, limit)?, show::replay),
            Command::Serve(listen) => {
                let (server, entrance) = crate::web::Server::bind(&listen, weir.root())?;
                server.serve(weir.clone(), false, || printer.print(&entrance, show::entrance).map(drop))?;
                Ok(Exit::Fine)
            }
            Command::Mcp => crate::mcp::serve(weir.clone()).map(|()| Exit::Fine),
            Command::Service { manager } => {
                let service = crate::service::service(weir, manager.unwrap_or(Manager::NATIVE))?;
                out::message(
                    "note",
                    &format!("save this as {}, and start it with:\n  {}", service.path, service.start),
                );
                printer.print(&service, |page, service| page.text(&service.unit))
            }
            Command::Export => {
                let mut stdout = BufWriter::new(std::io::stdout().lock());
                weir.ledger_or_empty()?.read(|tx| tx.export(&mut stdout))?;
                Ok(stdout.flush().map(|()| Exit::Fine)?)
            }
            Command::Import => {
                let rows = weir.ledger()?.import(&mut std::io::stdin().lock())?;
                printer.print_as("rows", &rows, |page, rows| page.text(&format!("Imported {rows} rows.")))
            }
        }
    }

    /// The process ends right after, and freeing thousands of tasks one by one would only delay that.
    fn look(&self, agent: Option<&str>, work: Option<&str>) -> Result<&'static mut crate::ops::View> {
        let view = self.workspace.look(agent, work)?;
        warn_of(&view.problems);
        Ok(Box::leak(Box::new(view)))
    }

    fn run(&self, plan: &Plan) -> Result<Exit> {
        let mut sessions = Vec::new();
        crate::run::run(self.workspace.clone(), plan, &mut |notice| {
            let mut page = Page::new(None);
            show::notice(&mut page, &notice);
            // Sessions must go on even if nobody reads of them.
            let is_message = self.printer.json || matches!(notice, Notice::Problem(_) | Notice::Warning(_));
            let _ = if is_message { page.print_to_stderr() } else { page.print() };
            if let (true, Notice::Ended(session)) = (self.printer.json, notice) {
                sessions.push(session);
            }
        })?;
        self.printer.print_as("sessions", &sessions, |_, _| {})
    }

    fn review(&self, action: Option<Review>) -> Result<Exit> {
        let (weir, printer) = (self.workspace, self.printer);
        match action {
            None => printer.print_as("review", &weir.review_queue(self.look(None, None)?)?, |page, queue| {
                show::review(page, queue)
            }),
            Some(Review::Show { work }) => {
                let delivery = weir.delivery(&work)?;
                let (mut queue, diff) = (weir.review_queue(self.look(None, None)?)?, weir.diff(&delivery)?);
                queue.retain(|entry| entry.session == delivery.session);
                printer.print(&json!({ "review": queue, "diff": diff }), |page, _| {
                    show::delivered(page, &queue, &diff)
                })
            }
            Some(Review::Accept { work }) => {
                let mut deliveries =
                    work.iter().map(|name| weir.delivery(name)).collect::<Result<Vec<_>>>()?;
                deliveries.sort_by_key(|delivery| delivery.session);
                deliveries.dedup();
                let settled = weir.accept_all(&deliveries)?;
                printer.print_as("settled", &settled, |page, settled| {
                    settled.iter().for_each(|one| show::settled(page, one))
                })?;
                Ok(if settled.iter().all(|one| one.result == Settlement::Merged) {
                    Exit::Fine
                } else {
                    Exit::CouldNot
                })
            }
            Some(Review::Reject { work, note }) => {
                let settled = [weir.reject(&weir.delivery(&work)?, &note)?];
                printer.print_as("settled", &settled, |page, [settled]| show::settled(page, settled))
            }
        }
    }

    fn report(&self, report: Report) -> Result<Exit> {
        let (weir, printer) = (self.workspace, self.printer);
        let period = |args::Period { since, until }| Period { since, until };
        match report {
            Report::Routing { decisions, window, period: given } => printer
                .print(&weir.routing_report(decisions.as_deref(), window, period(given))?, show::routing),
            Report::Quality => {
                let view = self.look(None, None)?;
                let (categories, supply) = (weir.quality_report(view)?, weir.supply(view));
                printer.print_as("categories", &categories, |page, categories| {
                    show::quality(page, categories, &supply)
                })
            }
            Report::Agents { period: given } => {
                printer.print(&weir.agents_report(period(given))?, show::yields)
            }
            Report::Terms => printer.print(&weir.terms_report(self.look(None, None)?)?, show::term_effects),
            Report::Experiments => {
                printer.print_as("experiments", &weir.experiments_report()?, |page, all| {
                    show::experiments(page, all)
                })
            }
        }
    }
}

fn warn_of(problems: &[Problem]) {
    const MOST: usize = 10;
    problems.iter().take(MOST).for_each(|problem| out::message("problem", &problem.to_string()));
    if problems.len() > MOST {
        out::message(
            "problem",
            &format!("and {} more, which `weir ready --json` lists", problems.len() - MOST),
        );
    }
}
