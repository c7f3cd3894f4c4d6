//! Pauses between tries that double, up to a limit.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);

pub(super) struct BackOff {
    next: Duration,
    longest: Duration,
}

impl BackOff {
    pub(super) fn up_to(longest: Duration) -> Self {
        Self { next: FIRST, longest }
    }

    /// Shortened by up to half, so that machines that failed together do not all come back together.
    pub(super) fn next(&mut self) -> Duration {
        let pause = self.next.mul_f64(1.0 - (RandomState::new().hash_one(()) % 500) as f64 / 1000.0);
        self.next = (self.next * 2).min(self.longest);
        pause
    }

    pub(super) fn reset(&mut self) {
        self.next = FIRST;
    }
}
