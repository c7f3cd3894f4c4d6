//! The subscription that the fleet and its owner share: a five-hour and a weekly window.

use weir_core::{Reading, Window};

use crate::view::{HOUR, Minute, WEEK, timestamp};

/// Each window's length, and the share of the weekly quota that it holds.
const WINDOWS: [(Minute, f64); 2] = [(5 * HOUR, 1.0 / 8.0), (WEEK, 1.0)];

pub(crate) struct Subscription {
    weekly_quota: f64,
    /// For each window: when it resets, and the share used until then.
    windows: [(Minute, f64); 2],
}

impl Subscription {
    pub(crate) fn new(weekly_quota: f64) -> Self {
        Self { weekly_quota, windows: WINDOWS.map(|(length, _)| (length, 0.0)) }
    }

    pub(crate) fn advance(&mut self, now: Minute) {
        for (window, (length, _)) in self.windows.iter_mut().zip(WINDOWS) {
            if window.0 <= now {
                *window = ((now / length + 1) * length, 0.0);
            }
        }
    }

    pub(crate) fn spend(&mut self, cost: f64) {
        for ((_, used), (_, share)) in self.windows.iter_mut().zip(WINDOWS) {
            *used += cost / (share * self.weekly_quota);
        }
    }

    /// When sessions will be served again, if a window is spent.
    pub(crate) fn limited_until(&self) -> Option<Minute> {
        self.windows.iter().filter(|(_, used)| *used >= 1.0).map(|(reset, _)| *reset).max()
    }

    /// Meters show whole percents.
    pub(crate) fn reading(&self, now: Minute) -> Reading {
        let window = |(&(reset, used), (length, _)): (&(Minute, f64), (Minute, f64))| Window {
            minutes: length.unsigned_abs(),
            used: (used * 100.0).floor() / 100.0,
            resets_at: Some(timestamp(reset)),
        };
        Reading {
            observed_at: timestamp(now),
            windows: self.windows.iter().zip(WINDOWS).map(window).collect(),
        }
    }
}
