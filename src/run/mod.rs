//! The loop: claims work for each agent that has a free slot, and sleeps until there is a reason to look again.

mod back_off;
mod fetch;
mod keeper;
mod notice;
mod notify;
mod pass;
mod preflight;
mod session;
mod spool;
mod wake;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::Result;
use weir_core::{Problem, SessionId};
use weir_ledger::Ledger;
use weir_runner::Control;

use self::back_off::BackOff;
use self::fetch::Fetcher;
use self::keeper::Keeper;
pub use self::notice::Notice;
use self::notify::Notifier;
pub use self::preflight::{agents, base};
use self::preflight::{is_outage, reach_ledger};
use self::wake::Files;
use crate::workspace::Workspace;

/// Events can be missed, and commands send none. It is also how often an idle agent checks in.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(15);
/// How long `--until-idle` waits for a ledger that has gone away.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// With none, every agent that weir can start.
    pub agents: Vec<String>,
    pub until_idle: bool,
    pub max_sessions: Option<u64>,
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
                        let since = *failing_since.get_or_insert_with(Instant::now);
                        let may_pass = since.elapsed() < PATIENCE && is_outage(&error);
                        if self.plan.until_idle && self.threads.is_empty() && !may_pass {
                            return Err(error);
                        }
                        sleep = pauses.next();
                        let warning = self.notifier.stuck(&self.workspace, since, format!("{error:#}"));
                        self.warn(warning);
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

    fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        warnings.into_iter().for_each(|warning| (self.tell)(Notice::Warning(warning)));
    }
}
