//! Renews the leases of running sessions, however slow their set-up, checks and feeds are.
//!
//! Each agent may run only for as long as its lease is known to last. If the ledger cannot be reached, or
//! this process is frozen, the agent is stopped before anyone else can be given its work.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use weir_core::SessionId;
use weir_ledger::{Error, Ledger};
use weir_runner::Control;

use super::Message;
use super::back_off::BackOff;
use crate::workspace::Workspace;

/// The shortest lease is a second, and a new one must not wait long for its first renewal.
const LONGEST_WAIT: Duration = Duration::from_millis(250);
/// Between tries to reach the ledger. Leases are running out meanwhile.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Keeper(Arc<Shared>);

#[derive(Default)]
struct Shared {
    sessions: Mutex<BTreeMap<SessionId, Holding>>,
    /// The ledger has been out of reach since the loop last asked.
    was_cut_off: AtomicBool,
}

struct Holding {
    control: Control,
    /// As it was when the session began.
    workspace: Arc<Workspace>,
    /// By the wall clock, which unlike the other also runs while the machine sleeps.
    renewed_at: SystemTime,
    runs_until: Instant,
    /// weir has ended it, or let it be ended.
    cut: bool,
    /// The ledger will renew it no more.
    is_lost: bool,
}

/// A session's place with the keeper, until it is dropped.
pub(super) struct Held {
    keeper: Keeper,
    session: SessionId,
    pub control: Control,
}

impl Keeper {
    /// Also tells the loop when the ledger has changed, or is back. It runs for as long as the keeper is in use.
    pub(super) fn start(mut ledger: Ledger, post: Sender<Message>) -> Self {
        let keeper = Self(Arc::default());
        let alive = Arc::downgrade(&keeper.0);
        let mut position = ledger.read(|tx| tx.position()).ok();
        std::thread::spawn(move || {
            let mut pauses = BackOff::up_to(LONGEST_PAUSE);
            while let Some(keeper) = Weak::upgrade(&alive).map(Self) {
                match keeper.tend(&mut ledger, &mut position, &post) {
                    Ok(()) => pauses.reset(),
                    // The loop meets the same trouble, and tells of it.
                    Err(error) => {
                        if position.take().is_some() {
                            let _ = post.send(Message::Changed);
                        }
                        keeper.0.was_cut_off.fetch_or(error.is_outage(), Ordering::Relaxed);
                        std::thread::sleep(pauses.next());
                    }
                }
            }
        });
        keeper
    }

    fn tend(
        &self,
        ledger: &mut Ledger,
        position: &mut Option<u64>,
        post: &Sender<Message>,
    ) -> Result<(), Error> {
        self.renew(ledger)?;
        if position.is_some() && !ledger.wait(LONGEST_WAIT)? {
            return Ok(());
        }
        let ours: Vec<SessionId> = self.sessions().keys().copied().collect();
        let leases = ledger.read(|tx| {
            let now = Some(tx.position()?);
            if std::mem::replace(position, now) == now {
                return Ok(None);
            }
            let _ = post.send(Message::Changed);
            (!ours.is_empty()).then(|| tx.leases()).transpose()
        })?;
        let Some(leases) = leases else { return Ok(()) };
        // Someone has ended these. Renewing tells whether for good.
        let gone: Vec<_> =
            ours.into_iter().filter(|ours| !leases.iter().any(|lease| lease.session == *ours)).collect();
        self.renew_these(ledger, |session, holding| !holding.is_lost && gone.contains(session))
    }

    /// After an outage, gives the other machines time to record what they finished during it. Otherwise the
    /// first one back would take their sessions for lost, and do the work again.
    pub(super) fn let_others_catch_up(&self, ledger: &mut Ledger) -> Result<(), Error> {
        if self.0.was_cut_off.load(Ordering::Relaxed) {
            let (leases, now) = ledger.read(|tx| Ok::<_, Error>((tx.leases()?, tx.now())))?;
            self.0.was_cut_off.store(false, Ordering::Relaxed);
            if leases.iter().any(|lease| lease.expires_at <= now) {
                std::thread::sleep(LONGEST_PAUSE * 3);
            }
        }
        Ok(())
    }

    /// `asked` is a moment before the lease was granted.
    pub(super) fn hold(&self, session: SessionId, workspace: &Arc<Workspace>, asked: Instant) -> Held {
        let control = Control::new();
        let mut holding = Holding {
            control: control.clone(),
            workspace: Arc::clone(workspace),
            renewed_at: SystemTime::now(),
            runs_until: Instant::now(),
            cut: false,
            is_lost: false,
        };
        holding.extend(asked);
        self.sessions().insert(session, holding);
        Held { keeper: self.clone(), session, control }
    }

    /// Renews the leases that have used a quarter of their time.
    pub(super) fn renew(&self, ledger: &mut Ledger) -> Result<(), Error> {
        self.renew_these(ledger, |_, holding| {
            !holding.is_lost && holding.renewed_at.elapsed().map_or(true, |age| age * 4 >= holding.length())
        })
    }

    fn renew_these(
        &self,
        ledger: &mut Ledger,
        is_due: impl Fn(&SessionId, &Holding) -> bool,
    ) -> Result<(), Error> {
        let due = |(session, holding): (&SessionId, &Holding)| {
            is_due(session, holding).then(|| (*session, Arc::clone(&holding.workspace)))
        };
        let due: Vec<(SessionId, Arc<Workspace>)> = self.sessions().iter().filter_map(due).collect();
        if due.is_empty() {
            return Ok(());
        }
        let asked = Instant::now();
        let renewed = ledger.write(|tx| {
            let renew = |(session, workspace): &(SessionId, Arc<Workspace>)| match tx.renew(
                *session,
                workspace.config.run.lease,
                &workspace.config.policy,
            ) {
                Ok(_) => Ok(true),
                Err(
                    Error::LeaseLost(_) | Error::Ended { .. } | Error::Overdue(_) | Error::NoSuchSession(_),
                ) => Ok(false),
                Err(error) => Err(error),
            };
            due.iter().map(renew).collect::<Result<Vec<bool>, Error>>()
        })?;
        let mut sessions = self.sessions();
        for ((session, _), renewed) in due.iter().zip(renewed) {
            let Some(holding) = sessions.get_mut(session) else { continue };
            holding.is_lost = !renewed;
            holding.cut |= holding.runs_until < Instant::now();
            if renewed { holding.extend(asked) } else { holding.stop() }
        }
        Ok(())
    }

    pub(super) fn stop_all(&self) {
        self.sessions().values_mut().for_each(Holding::stop);
    }

    fn sessions(&self) -> MutexGuard<'_, BTreeMap<SessionId, Holding>> {
        self.0.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Holding {
    fn length(&self) -> Duration {
        self.workspace.config.run.lease.unsigned_abs()
    }

    /// The last tenth of a lease is for ending the agent's processes.
    fn extend(&mut self, asked: Instant) {
        self.renewed_at = SystemTime::now() - asked.elapsed();
        self.runs_until = asked + self.length().mul_f64(0.9);
        self.control.extend(self.runs_until.saturating_duration_since(Instant::now()));
    }

    fn stop(&mut self) {
        self.cut = true;
        self.control.stop();
    }
}

impl Held {
    /// Whether weir, and not the agent, may have ended the session.
    pub(super) fn was_cut(&self) -> bool {
        self.keeper
            .sessions()
            .get(&self.session)
            .is_some_and(|holding| holding.cut || holding.runs_until < Instant::now())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.keeper.sessions().remove(&self.session);
    }
}
