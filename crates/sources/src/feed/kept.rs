//! What a command or a server gave, kept in the cache and shared between processes.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Context;
use crate::cache::{Bytes, Slot};
use crate::command::Ran;
use crate::error::Fault;

/// Long enough that a hanging feed does not cost its timeout on every call, short enough to notice a repair.
const FAILURE_KEPT: SignedDuration = SignedDuration::from_secs(60);

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub(super) struct Run {
    pub started_at: Timestamp,
    ended_at: Timestamp,
    pub failure: Option<Fault>,
    /// Outlives failures, so that an old list does not look new after an outage.
    pub last_good: Option<Good>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Good {
    pub digest: [u8; 32],
    /// When the command first printed this.
    pub since: Timestamp,
}

/// The latest run under `key` and what it gave, after calling `produce` if that is due.
pub(super) fn output(
    cx: &Context,
    key: &impl Serialize,
    every: SignedDuration,
    timeout: SignedDuration,
    produce: impl FnOnce() -> Ran,
) -> (Run, Vec<u8>) {
    let slot = Slot::new(cx, &("output", key));
    let load = || slot.load(&VERSION).value::<(Run, &[u8])>().map(|(run, stdout)| (run, stdout.to_vec()));
    let is_current = |(run, _): &(Run, Vec<u8>)| {
        let kept_for = if run.failure.is_some() { every.min(FAILURE_KEPT) } else { every };
        let forgotten_at = forgotten(cx, key).load(&VERSION).value::<Timestamp>();
        (SignedDuration::ZERO..kept_for).contains(&Timestamp::now().duration_since(run.ended_at))
            && forgotten_at.is_none_or(|at| at < run.started_at)
    };
    if let Some(kept) = load().filter(is_current) {
        return kept;
    }
    // With nothing to be kept there is nothing to wait for.
    let patience = timeout.saturating_add(SignedDuration::from_secs(2)).unsigned_abs();
    let _lock = every.is_positive().then(|| slot.lock(patience));
    let earlier = match load() {
        Some(kept) if is_current(&kept) => return kept,
        outdated => outdated.and_then(|(run, _)| run.last_good),
    };

    let started_at = Timestamp::now();
    let Ran { stdout, failure } = produce();
    let digest = blake3::hash(&stdout).into();
    let is_news = failure.is_none() && earlier.is_none_or(|good| good.digest != digest);
    let last_good = if is_news { Some(Good { digest, since: started_at }) } else { earlier };
    let run = Run { started_at, ended_at: Timestamp::now(), failure, last_good };
    slot.store(&VERSION, &(&run, Bytes(&stdout)));
    (run, stdout)
}

/// Notes the time rather than deleting the output, which also disowns a run that is still under way.
pub(super) fn forget(cx: &Context, key: &impl Serialize) {
    forgotten(cx, key).store(&VERSION, &Timestamp::now());
}

fn forgotten(cx: &Context, key: &impl Serialize) -> Slot {
    Slot::new(cx, &("forgotten", key))
}
