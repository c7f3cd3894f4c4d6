//! The loop: claims work for each agent that has a free slot, and sleeps until there is a reason to look again.

mod back_off;
mod fetch;
mod keeper;
mod notify;
mod preflight;
mod session;
mod spool;
mod wake;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use weir_core::{Action, Cause, Delivery, Problem, Scored, Session, SessionId};
use weir_ledger::Ledger;
use weir_runner::Control;

use self::back_off::BackOff;
use self::fetch::Fetcher;
use self::keeper::Keeper;
use self::notify::Notifier;
pub use self::preflight::{agents, base};
use self::preflight::{is_outage, reach_ledger};
use self::session::Shift;
use self::wake::Files;
use crate::failure::usage;
use crate::ops::{Holder, Prepared, Settled};
use crate::workspace::Workspace;

/// Events can be missed, and commands send none. It is also how often an idle agent checks in.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const SHORTEST_SLEEP: Duration = Duration::from_millis(50);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(15);
/// How long `--until-idle` waits for a ledger that has gone away.
const PATIENCE: Duration = Duration::from_secs(30);
/// A held merge may have cost a whole `setup`, so it is not tried again at every pass.
const BETWEEN_LANDINGS: Duration = Duration::from_secs(50);
const BETWEEN_SWEEPS: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// With none, every agent that weir can start.
    pub agents: Vec<String>,
    pub until_idle: bool,
    pub max_sessions: Option<u64>,
}

/// What the loop has to tell.
#[derive(Debug)]
pub enum Notice {
    Began {
        agents: Vec<String>,
        base: Option<String>,
    },
    Started {
        session: SessionId,
        agent: String,
        chosen: Scored,
    },
    Ended(Session),
    Settled(Settled),
    Idle {
        agent: String,
        cause: Cause,
        why: String,
        retry_at: Option<Timestamp>,
    },
    Problem(Problem),
    Warning(String),
    Reloaded,
    /// The first signal lets sessions end; the second stops them.
    Stopping {
        sessions: usize,
        at_once: bool,
    },
}

enum Message {
    /// The ledger or a watched file has changed.
    Changed,
    Signal,
    Tell(Box<Notice>),
    /// A thread has ended, and with it the slot of this agent if it had one.
    Gone(Option<String>, SessionId),
}

pub fn run(workspace: Workspace, plan: &Plan, tell: &mut dyn FnMut(Notice)) -> Result<()> {
    let agents = agents(&workspace, plan)?;
    let base = base(&workspace)?;
    workspace.check_pulls()?;
    let (post, inbox) = channel();
    let fetcher = Fetcher::default();
    let _signals = wake::Signals::start(post.clone(), fetcher.control.clone())?;
    let Some(ledger) = reach_ledger(&workspace, plan, &inbox, tell)? else { return Ok(()) };
    let keeper = Keeper::start(workspace.ledger()?, post.clone());
    let files = Files::new(post.clone());
    tell(Notice::Began { agents, base: base.clone() });
    workspace.fleet_warning().into_iter().for_each(|warning| tell(Notice::Warning(warning.to_owned())));
    let mut running = Loop {
        workspace: Arc::new(workspace),
        plan,
        base,
        ledger,
        keeper,
        files,
        fetcher,
        notifier: Notifier::default(),
        post,
        tell,
        landing: Control::new(),
        busy: BTreeMap::new(),
        threads: BTreeSet::new(),
        started: 0,
        signals: 0,
        told: Told::default(),
        landings: BTreeMap::new(),
        swept: None,
    };
    running.until_done(&inbox)
}

struct Loop<'a> {
    workspace: Arc<Workspace>,
    plan: &'a Plan,
    base: Option<String>,
    ledger: Ledger,
    keeper: Keeper,
    files: Files,
    fetcher: Fetcher,
    notifier: Notifier,
    post: Sender<Message>,
    tell: &'a mut dyn FnMut(Notice),
    /// Stops the merges that are under way.
    landing: Control,
    /// Each agent's slots that are taken here.
    busy: BTreeMap<String, usize>,
    /// The sessions that a thread is running or merging.
    threads: BTreeSet<SessionId>,
    started: u64,
    signals: u32,
    told: Told,
    /// When each delivery was last tried.
    landings: BTreeMap<SessionId, Instant>,
    swept: Option<Instant>,
}

/// What has been said already, and is not said again while it stays true.
#[derive(Default)]
struct Told {
    problems: BTreeSet<Problem>,
    idle: BTreeMap<String, String>,
    failure: Option<String>,
    config: Option<String>,
}

impl Loop<'_> {
    fn until_done(&mut self, inbox: &Receiver<Message>) -> Result<()> {
        let (mut pauses, mut failing_since) = (BackOff::up_to(LONGEST_BACK_OFF), None);
        loop {
            let mut sleep = LONGEST_SLEEP;
            if self.plan.until_idle && self.threads.is_empty() {
                // This pass may be the last, and must be free to announce what it finds.
                let warning = self.notifier.finish();
                self.warn(warning);
            }
            if self.may_start() {
                match self.pass() {
                    Ok(until_retry) => {
                        pauses.reset();
                        (sleep, failing_since, self.told.failure) = (until_retry, None, None);
                    }
                    Err(error) => {
                        let may_pass = failing_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE
                            && is_outage(&error);
                        if self.plan.until_idle && self.threads.is_empty() && !may_pass {
                            return Err(error);
                        }
                        sleep = pauses.next();
                        let text = format!("{error:#}; trying again");
                        if self.told.failure.replace(text.clone()).as_ref() != Some(&text) {
                            (self.tell)(Notice::Warning(text));
                        }
                    }
                }
            }
            let is_idle = self.plan.until_idle && failing_since.is_none();
            if self.threads.is_empty() && (is_idle || !self.may_start()) {
                let warning = self.notifier.finish();
                self.warn(warning);
                return Ok(());
            }
            self.sleep(inbox, sleep);
        }
    }

    fn may_start(&self) -> bool {
        self.signals == 0 && self.plan.max_sessions.is_none_or(|most| self.started < most)
    }

    /// Returns after `longest`, or sooner once there is a reason to look again.
    fn sleep(&mut self, inbox: &Receiver<Message>, longest: Duration) {
        let mut deadline = Instant::now() + longest;
        while let Ok(message) = inbox.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            match message {
                Message::Tell(notice) => {
                    (self.tell)(*notice);
                    continue;
                }
                Message::Changed => {}
                Message::Signal => self.stop(),
                Message::Gone(agent, session) => {
                    self.threads.remove(&session);
                    self.landings.entry(session).or_insert_with(Instant::now);
                    agent.into_iter().for_each(|agent| *self.busy.entry(agent).or_insert(1) -= 1);
                }
            }
            deadline = Instant::now();
        }
    }

    fn stop(&mut self) {
        self.signals += 1;
        if self.signals > 1 {
            self.keeper.stop_all();
            self.landing.stop();
        }
        (self.tell)(Notice::Stopping { sessions: self.threads.len(), at_once: self.signals > 1 });
    }

    /// Starts all that can start, and gives the time until that may change by itself.
    fn pass(&mut self) -> Result<Duration> {
        self.reload();
        let workspace = Arc::clone(&self.workspace);
        let mut free = agents(&workspace, self.plan)?;
        free.retain(|agent| self.has_slot(agent));
        if free.is_empty() && workspace.config.notify.is_none() {
            return Ok(LONGEST_SLEEP);
        }
        // Watching comes before reading, so that no change can fall between the two.
        self.files.watch(&workspace);
        // After a sleep of the machine, our own claim must not take our own sessions for lost.
        self.keeper.renew(&mut self.ledger)?;
        spool::drain(&workspace, &mut self.ledger, &self.threads)?.into_iter().for_each(&mut self.tell);
        self.keeper.let_others_catch_up(&mut self.ledger)?;
        let warning = self.fetcher.fetch(&workspace, self.base.as_deref())?;
        self.warn(warning);
        self.sweep()?;
        let names: Vec<&str> = free.iter().map(String::as_str).collect();
        let mut prepared = workspace.prepare(&mut self.ledger, &names, None)?;
        self.report(&mut prepared);
        self.land_leftovers(&prepared.snapshot.fleet.review, prepared.snapshot.now)?;
        let (mut sleep, started_before) = (LONGEST_SLEEP, self.started);
        // One session each in turn, so that a short queue is shared.
        while !free.is_empty() && self.may_start() {
            let agent = free.remove(0);
            match self.start(&mut prepared, &agent)? {
                Some(until_retry) => sleep = sleep.min(until_retry),
                None if self.has_slot(&agent) => free.push(agent),
                None => {}
            }
        }
        // A claim has made the snapshot old, and will cause another pass.
        if self.started == started_before {
            let warning = self.notifier.notify(&workspace, &mut self.ledger, &prepared.snapshot)?;
            self.warn(warning);
        }
        Ok(sleep.max(SHORTEST_SLEEP))
    }

    fn has_slot(&self, agent: &str) -> bool {
        self.busy.get(agent).copied().unwrap_or(0) < self.workspace.config.policy.agent(agent).slots
    }

    /// Starts a session, or gives the time until the agent should ask again.
    fn start(&mut self, prepared: &mut Prepared, agent: &str) -> Result<Option<Duration>> {
        let (shift, asked) = (self.shift()?, Instant::now());
        let claimed = self.workspace.claim(&mut self.ledger, prepared, agent, Holder::Runner)?;
        match (claimed.decision.action, claimed.granted) {
            (Action::Work { chosen, .. }, Some(granted)) => {
                self.started += 1;
                self.threads.insert(granted.session);
                *self.busy.entry(agent.to_owned()).or_default() += 1;
                self.told.idle.remove(agent);
                (self.tell)(Notice::Started { session: granted.session, agent: agent.to_owned(), chosen });
                let held = self.keeper.hold(granted.session, &self.workspace, asked);
                shift.run(granted, held);
                Ok(None)
            }
            (Action::Idle { cause, why, retry_at }, _) => {
                // While sessions run, the count of what is held back changes all the time.
                let is_news = self.threads.is_empty() || !matches!(cause, Cause::NoWork | Cause::Busy);
                if is_news && self.told.idle.insert(agent.to_owned(), why.clone()).as_ref() != Some(&why) {
                    (self.tell)(Notice::Idle { agent: agent.to_owned(), cause, why, retry_at });
                }
                Ok(Some(
                    retry_at.map_or(LONGEST_SLEEP, |at| (at - claimed.now).try_into().unwrap_or_default()),
                ))
            }
            (Action::Work { .. }, None) => unreachable!("a claim that chose work has leased it"),
        }
    }

    fn shift(&self) -> Result<Shift> {
        let run = &self.workspace.config.run;
        let base = run.base.as_ref().or(self.base.as_ref()).filter(|_| run.isolated);
        if run.isolated && base.is_none() {
            return Err(usage("worktrees need a base: set `base` under `[run]`"));
        }
        Ok(Shift {
            workspace: Arc::clone(&self.workspace),
            runner: self.workspace.runner(base.map(String::as_str))?,
            post: self.post.clone(),
            landing: self.landing.clone(),
        })
    }

    /// Pushes or merges what a crash left undone, and what was held and may be free by now.
    fn land_leftovers(&mut self, review: &[Delivery], now: Timestamp) -> Result<()> {
        self.landings.retain(|session, _| review.iter().any(|delivery| delivery.session == *session));
        for delivery in review {
            let is_due = |tried: &Instant| !self.plan.until_idle && tried.elapsed() >= BETWEEN_LANDINGS;
            if self.landings.get(&delivery.session).is_none_or(is_due)
                && !self.threads.contains(&delivery.session)
                && self.workspace.is_to_deliver(delivery, now)
            {
                self.shift()?.land_later(delivery.clone());
                self.threads.insert(delivery.session);
                self.landings.insert(delivery.session, Instant::now());
            }
        }
        Ok(())
    }

    fn sweep(&mut self) -> Result<()> {
        if self.swept.is_none_or(|swept| swept.elapsed() >= BETWEEN_SWEEPS) {
            let review = self.ledger.read(|tx| tx.deliveries())?;
            let in_review: Vec<&str> = review.iter().map(|delivery| delivery.branch.name.as_str()).collect();
            self.shift()?.runner.sweep(&in_review, &self.fetcher.control);
            self.swept = Some(Instant::now());
        }
        Ok(())
    }

    /// Running sessions keep the config that they started with. A broken one is refused, and the old one kept.
    fn reload(&mut self) {
        let checked = |workspace: Workspace| agents(&workspace, self.plan).map(|_| workspace);
        match self.workspace.reloaded().and_then(|reloaded| reloaded.map(checked).transpose()) {
            Ok(reloaded) => {
                self.told.config = None;
                if let Some(workspace) = reloaded {
                    self.workspace = Arc::new(workspace);
                    (self.tell)(Notice::Reloaded);
                }
            }
            Err(error) => {
                let text = format!("{error:#}; going on with the config as it was");
                if self.told.config.replace(text.clone()).as_ref() != Some(&text) {
                    (self.tell)(Notice::Warning(text));
                }
            }
        }
    }

    fn report(&mut self, prepared: &mut Prepared) {
        let problems: BTreeSet<Problem> = std::mem::take(&mut prepared.problems).into_iter().collect();
        problems
            .difference(&self.told.problems)
            .for_each(|problem| (self.tell)(Notice::Problem(problem.clone())));
        self.told.problems = problems;
        self.warn(prepared.warnings.drain(..));
    }

    fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        warnings.into_iter().for_each(|warning| (self.tell)(Notice::Warning(warning)));
    }
}
