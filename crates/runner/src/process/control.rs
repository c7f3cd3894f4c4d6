//! The handle by which the loop stops what a session runs, or lets it go on.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::wire::{self, Order, Start};

/// Governs every process that is started under it. Clones share one state.
#[derive(Debug, Clone, Default)]
pub struct Control(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    stopped: bool,
    lease_ends: Option<Instant>,
    guards: Vec<Weak<UnixStream>>,
}

impl Control {
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends what is running, and lets nothing else start.
    pub fn stop(&self) {
        let mut state = self.state();
        state.stopped = true;
        for guard in state.guards.iter().filter_map(Weak::upgrade) {
            // This fails only if the guard has ended already.
            let _ = guard.shutdown(Shutdown::Write);
        }
    }

    /// Ends what is running after `lease_left`, unless it is extended again by then.
    ///
    /// The guards keep the time, so the deadline holds even while weir itself is suspended.
    pub fn extend(&self, lease_left: Duration) {
        let mut state = self.state();
        state.lease_ends = Instant::now().checked_add(lease_left);
        for guard in state.guards.iter().filter_map(Weak::upgrade) {
            // A guard that cannot be reached has ended, or will at its old deadline.
            let _ = wire::send(&guard, &Order::Lease(lease_left));
        }
    }

    /// It was stopped, or its lease has run out.
    pub fn is_over(&self) -> bool {
        let state = self.state();
        state.stopped || state.lease_ends.is_some_and(|end| end <= Instant::now())
    }

    /// Gives a new guard its orders. One lock covers them all, so that no `stop` or `extend` is missed.
    pub(super) fn enlist(&self, guard: &Arc<UnixStream>, start: Start) -> io::Result<()> {
        let mut state = self.state();
        if state.stopped {
            return guard.shutdown(Shutdown::Write);
        }
        state.guards.retain(|guard| guard.strong_count() > 0);
        state.guards.push(Arc::downgrade(guard));
        if let Some(end) = state.lease_ends {
            wire::send(guard, &Order::Lease(end.saturating_duration_since(Instant::now())))?;
        }
        wire::send(guard, &Order::Start(start))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
