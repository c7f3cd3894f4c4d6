//! What weir remembers of one pool: its newest reading, what a session costs, and any limit that was hit.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::time::after;
use crate::{Limit, Reading, Window};

/// The share of a window that a session is taken to use until that has been measured.
const UNMEASURED_COST: f64 = 0.01;
/// With this much of its weight left after each session, the cost follows about the last 50.
const KEPT_PER_SESSION: f64 = 0.98;
/// Meters give the time of a reset a little differently each time.
const SAME_RESET: SignedDuration = SignedDuration::from_mins(15);
/// Readings further apart than this for each session span idle time, in which the person may have used any amount.
const LONGEST_SESSION: SignedDuration = SignedDuration::from_hours(2);
/// Across such a gap, a session is charged at most this many times the usual cost.
const MOST_ACROSS_A_GAP: f64 = 5.0;
/// How long a limit that names no reset parks its pool.
const BLIND_PARKING: SignedDuration = SignedDuration::from_mins(20);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Meter {
    pub observed_at: Option<Timestamp>,
    /// Shortest first.
    pub windows: Vec<MeteredWindow>,
    pub parked_until: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct MeteredWindow {
    pub minutes: u32,
    pub used: f64,
    pub resets_at: Timestamp,
    /// How far the meter has moved lately, and over how many sessions.
    moved: f64,
    sessions: f64,
}

impl MeteredWindow {
    pub fn length(&self) -> SignedDuration {
        SignedDuration::from_mins(self.minutes.into())
    }

    /// The share of this window that one session uses.
    pub fn cost(&self) -> f64 {
        self.measured_cost().unwrap_or(UNMEASURED_COST)
    }

    pub fn measured_cost(&self) -> Option<f64> {
        (self.moved > 0.0 && self.sessions > 0.0).then(|| self.moved / self.sessions)
    }
}

impl Meter {
    /// Whether `reading` would change anything. The newest wins, in whatever order readings arrive.
    pub fn is_news(&self, reading: &Reading) -> bool {
        let known =
            |new: &Window| self.windows.iter().any(|old| (old.minutes, old.used) == (new.minutes, new.used));
        match self.observed_at {
            Some(last) if reading.observed_at == last => !reading.windows.iter().all(known),
            last => last < Some(reading.observed_at),
        }
    }

    /// Takes in a reading, given how many sessions have ended since the last one and whether any was running.
    pub fn observe(&mut self, reading: &Reading, sessions_since: u32, running: bool) {
        if !self.is_news(reading) {
            return;
        }
        let sessions = sessions_since.max(1);
        let last = self.observed_at.replace(reading.observed_at);
        let spans_gap = last.is_some_and(|last| {
            (reading.observed_at - last).div_duration_f64(LONGEST_SESSION) > sessions.into()
        });
        for window in &reading.windows {
            let at_most = after(reading.observed_at, SignedDuration::from_mins(window.minutes.into()));
            let resets_at = window.resets_at.unwrap_or(at_most);
            let mut new = MeteredWindow {
                minutes: window.minutes,
                used: window.used,
                resets_at,
                moved: 0.0,
                sessions: 0.0,
            };
            if let Some(old) = self.windows.iter().find(|old| old.minutes == window.minutes) {
                (new.moved, new.sessions) = (old.moved, old.sessions);
                let same_window =
                    window.resets_at.is_none() || (resets_at - old.resets_at).abs() <= SAME_RESET;
                // Movement with no session in between is the person's own use. A feed that is read often
                // shows most of a session's use before that session ends.
                if same_window && (sessions_since > 0 || running) && new.used >= old.used {
                    let kept = KEPT_PER_SESSION.powf(sessions_since.into());
                    let most = if spans_gap {
                        MOST_ACROSS_A_GAP * old.cost() * f64::from(sessions)
                    } else {
                        f64::MAX
                    };
                    new.moved = new.moved * kept + (new.used - old.used).min(most);
                    new.sessions = new.sessions * kept + f64::from(sessions_since);
                }
            }
            self.windows.retain(|old| old.minutes != window.minutes);
            self.windows.push(new);
        }
        self.windows.sort_by_key(|window| window.minutes);
    }

    pub fn park(&mut self, limit: Limit, now: Timestamp) {
        let until = limit.resets_at.filter(|reset| *reset > now).unwrap_or(after(now, BLIND_PARKING));
        self.parked_until = self.parked_until.max(Some(until));
    }

    /// A person says that the limit is gone, so the windows that showed it are out of date too.
    pub fn unpark(&mut self) {
        if self.parked_until.take().is_some() {
            self.windows.retain(|window| window.used < 1.0);
        }
    }

    /// How far back the pool's sessions matter.
    pub fn horizon(&self) -> SignedDuration {
        self.windows.last().map_or(SignedDuration::ZERO, MeteredWindow::length)
    }
}
