//! Renews the leases of running sessions, however slow their set-up, checks and feeds are.
//!
//! Each agent may run only for as long as its lease is known to last. If the ledger cannot be reached, or
//! this process is frozen, the agent is stopped before anyone else can be given its work.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use jiff::SignedDuration;
use weir_core::SessionId;
use weir_ledger::{Error, Ledger};
use weir_runner::Control;

use super::Message;

/// The shortest lease is a second, and a new one must not wait long for its first renewal.
const LONGEST_WAIT: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(super) struct Keeper(Arc<Mutex<BTreeMap<SessionId, Holding>>>);

struct Holding {
    control: Control,
    length: SignedDuration,
    /// By the wall clock, which unlike the other also runs while the machine sleeps.
    renewed_at: SystemTime,
    runs_until: Instant,
    /// weir has ended it, or let it be ended.
    cut: bool,
}

/// A session's place with the keeper, until it is dropped.
pub(super) struct Held {
    keeper: Keeper,
    session: SessionId,
    pub control: Control,
}

impl Keeper {
    /// Also tells the loop when the ledger has changed. It runs for as long as the keeper is in use.
    pub(super) fn start(mut ledger: Ledger, post: Sender<Message>) -> Self {
        let keeper = Self(Arc::default());
        let alive = Arc::downgrade(&keeper.0);
        let mut position = ledger.read(|tx| tx.position()).ok();
        std::thread::spawn(move || {
            while let Some(keeper) = Weak::upgrade(&alive).map(Self) {
                if keeper.tend(&mut ledger, &mut position, &post).is_err() {
                    // The loop meets the same trouble, and tells of it.
                    std::thread::sleep(LONGEST_WAIT);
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
        let ours: Vec<SessionId> = self.sessions().keys().copied().collect();
        let leases = ledger.read(|tx| {
            let now = Some(tx.position()?);
            (std::mem::replace(position, now) != now).then(|| tx.leases()).transpose()
        })?;
        if let Some(leases) = leases {
            let _ = post.send(Message::Changed);
            // Someone has ended these. Renewing tells whether for good.
            let gone: Vec<_> =
                ours.into_iter().filter(|ours| !leases.iter().any(|lease| lease.session == *ours)).collect();
            self.renew_these(ledger, |session, _| gone.contains(session))?;
        }
        ledger.wait(LONGEST_WAIT).map(drop)
    }

    /// `asked` is a moment before the lease was granted.
    pub(super) fn hold(&self, session: SessionId, length: SignedDuration, asked: Instant) -> Held {
        let control = Control::new();
        let mut holding = Holding {
            control: control.clone(),
            length,
            renewed_at: SystemTime::now(),
            runs_until: Instant::now(),
            cut: false,
        };
        holding.extend(asked);
        self.sessions().insert(session, holding);
        Held { keeper: self.clone(), session, control }
    }

    /// Renews the leases that have used a quarter of their time.
    pub(super) fn renew(&self, ledger: &mut Ledger) -> Result<(), Error> {
        self.renew_these(ledger, |_, holding| {
            holding.renewed_at.elapsed().map_or(true, |age| age * 4 >= holding.length.unsigned_abs())
        })
    }

    fn renew_these(
        &self,
        ledger: &mut Ledger,
        is_due: impl Fn(&SessionId, &Holding) -> bool,
    ) -> Result<(), Error> {
        let due = |(session, holding): (&SessionId, &Holding)| {
            is_due(session, holding).then_some((*session, holding.length))
        };
        let due: Vec<(SessionId, SignedDuration)> = self.sessions().iter().filter_map(due).collect();
        if due.is_empty() {
            return Ok(());
        }
        let asked = Instant::now();
        let renewed = ledger.write(|tx| {
            let renew = |(session, length): &(SessionId, SignedDuration)| match tx.renew(*session, *length) {
                Ok(_) => Ok(true),
                Err(Error::LeaseLost(_) | Error::Ended { .. } | Error::Overdue(_)) => Ok(false),
                Err(error) => Err(error),
            };
            due.iter().map(renew).collect::<Result<Vec<bool>, Error>>()
        })?;
        let mut sessions = self.sessions();
        for ((session, _), renewed) in due.iter().zip(renewed) {
            let Some(holding) = sessions.get_mut(session) else { continue };
            holding.renewed_at = SystemTime::now();
            holding.cut |= holding.runs_until < Instant::now();
            if renewed { holding.extend(asked) } else { holding.stop() }
        }
        Ok(())
    }

    pub(super) fn stop_all(&self) {
        self.sessions().values_mut().for_each(Holding::stop);
    }

    fn sessions(&self) -> MutexGuard<'_, BTreeMap<SessionId, Holding>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Holding {
    /// The last tenth of a lease is for ending the agent's processes.
    fn extend(&mut self, asked: Instant) {
        self.runs_until = asked + self.length.unsigned_abs().mul_f64(0.9);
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
