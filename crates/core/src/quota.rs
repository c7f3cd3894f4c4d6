//! What a pool allows now: whether anything may start, and what must leave room for more pressing work.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::meter::MeteredWindow;
use crate::time::{DAY, after, window_name};
use crate::{Meter, PoolPolicy, Priority};

/// More pressing work is left this much more than it has been using.
const HEADROOM: f64 = 1.3;
/// Before there is a record, tasks are taken to use this share of a window. It weighs as much as a day.
const PRIOR_USE: f64 = 0.6;
/// Lanes leave the rest of a short window to tasks that may turn up.
const SHORT_WINDOW_FOR_LANES: f64 = 0.7;
pub(crate) const LOWEST_FLOOR: f64 = 0.25;
const FLOOR_RISE: f64 = 0.3;
const RECENT_READING: SignedDuration = SignedDuration::from_hours(1);
const UNTIL_COSTS_ARE_KNOWN: SignedDuration = SignedDuration::from_mins(10);
const SESSIONS_WITHOUT_READING: u32 = 100;
/// Shares are sums of decimal fractions: 0.85 and five times 0.01 must reach 0.9.
const ROUNDING: f64 = 1e-9;

/// A pool's meter and what has been spent from it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pool {
    pub meter: Meter,
    /// Why its configured usage feed could not be read.
    pub unreadable: Option<String>,
    pub spent: Spent,
}

/// Counts leave out `unavailable` sessions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub sessions_today: u32,
    pub usd_today: f64,
    pub running: u32,
    /// Sessions that ended after the reading, and those that are running.
    pub uncovered: u32,
    /// Sessions on tasks within the meter's horizon.
    pub task_sessions: u32,
    /// Those of them on urgent, on high and on medium tasks.
    #[serde(default)]
    pub by_priority: [u32; 3],
    pub first_session: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Allowance {
    pub windows: Vec<Gauge>,
    pub observed_at: Option<Timestamp>,
    pub parked_until: Option<Timestamp>,
    pub reserve: f64,
    pub sessions_today: u32,
    pub usd_today: f64,
    /// What a new session may spend, under a dollar cap.
    pub usd_left: Option<f64>,
    /// The share of the longest window that tasks will not need.
    pub surplus: Option<f64>,
    /// The quality that a lane must promise.
    pub floor: f64,
    /// Why nothing may start.
    pub closed: Option<Closed>,
    /// Why no lane may start.
    pub closed_to_lanes: Option<Closed>,
    /// Why no new task of a priority may start.
    pub closed_to_tasks: BTreeMap<Priority, Closed>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Closed {
    pub why: String,
    pub until: Option<Timestamp>,
}

/// A window as weir believes it to stand now.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Gauge {
    pub minutes: u32,
    /// The reading, plus the usual cost of the sessions that it does not cover.
    pub used: f64,
    pub resets_at: Timestamp,
    /// Where `used` would be if the window were spent evenly, down to the reserve.
    pub pace: f64,
    /// What will be left at the reset if use goes on as it has in this window.
    pub expected_left: f64,
    /// The share of the window that one session uses.
    pub session_cost: f64,
}

impl Gauge {
    fn new(window: &MeteredWindow, uncovered: u32, ceiling: f64, now: Timestamp) -> Self {
        let used = window.used + f64::from(uncovered) * window.cost();
        let elapsed = 1.0 - (window.resets_at - now).div_duration_f64(window.length()).clamp(0.0, 1.0);
        // The first minutes of a window say little about the rest.
        let projected = used + used / elapsed.max(0.1) * (1.0 - elapsed);
        Self {
            minutes: window.minutes,
            used,
            resets_at: window.resets_at,
            pace: elapsed * ceiling,
            expected_left: (1.0 - projected.min(ceiling).max(used)).max(0.0),
            session_cost: window.cost(),
        }
    }

    /// What `others` will not need if they go on using `rate` a second, and if that is nothing, until when.
    fn surplus(&self, reserve: f64, rate: f64, others: &str, now: Timestamp) -> (f64, Option<Closed>) {
        let (above_reserve, need_per_second) = (1.0 - reserve - self.used, HEADROOM * rate);
        let surplus = above_reserve - need_per_second * (self.resets_at - now).as_secs_f64();
        let closed = (surplus <= 0.0).then(|| {
            // What they will need shrinks as the reset draws near, and so a surplus appears.
            let wait = SignedDuration::try_from_secs_f64((-surplus / need_per_second).ceil() + 1.0);
            let until = wait.map_or(self.resets_at, |wait| after(now, wait).min(self.resets_at));
            let (left, name) = (above_reserve.max(0.0) * 100.0, self.name());
            let why = format!(
                "{others} may need all of the {left:.0}% that its {name} window has above the reserve"
            );
            Closed { why, until: Some(until) }
        });
        (surplus, closed)
    }

    fn length(&self) -> SignedDuration {
        SignedDuration::from_mins(self.minutes.into())
    }

    pub fn name(&self) -> String {
        window_name(self.minutes)
    }
}

impl Pool {
    pub fn allowance(&self, policy: &PoolPolicy, now: Timestamp, tomorrow: Timestamp) -> Allowance {
        let ceiling = 1.0 - policy.reserve;
        let current = self.meter.windows.iter().filter(|window| now < window.resets_at);
        let mut allowance = Allowance {
            windows: current.map(|window| Gauge::new(window, self.spent.uncovered, ceiling, now)).collect(),
            observed_at: self.meter.observed_at,
            parked_until: self.meter.parked_until.filter(|until| now < *until),
            reserve: policy.reserve,
            sessions_today: self.spent.sessions_today,
            usd_today: self.spent.usd_today,
            usd_left: policy.max_usd_per_day.map(|cap| (cap - self.spent.usd_committed()).max(0.0)),
            surplus: None,
            floor: LOWEST_FLOOR,
            closed: None,
            closed_to_lanes: None,
            closed_to_tasks: BTreeMap::new(),
        };
        allowance.closed = self.closed(&allowance, policy, now, tomorrow);
        self.pace_lanes(&mut allowance, now);
        self.pace_tasks(&mut allowance, now);
        allowance
    }

    /// Of all that closes the pool, what lasts longest.
    fn closed(
        &self,
        of: &Allowance,
        policy: &PoolPolicy,
        now: Timestamp,
        tomorrow: Timestamp,
    ) -> Option<Closed> {
        let mut causes = Vec::new();
        if let Some(until) = of.parked_until {
            causes.push((until, "it hit its limit".to_owned()));
        }
        for gauge in of.windows.iter().filter(|gauge| gauge.used + ROUNDING >= 1.0 - policy.reserve) {
            let (name, used, reserve) = (gauge.name(), gauge.used * 100.0, policy.reserve * 100.0);
            causes.push((
                gauge.resets_at,
                format!("its {name} window is at {used:.0}%, and {reserve:.0}% is yours"),
            ));
        }
        let metered = self.unreadable.is_none()
            && !of.windows.is_empty()
            && of.observed_at.is_some_and(|observed| now - observed < RECENT_READING);
        match policy.max_sessions_per_day {
            Some(cap) if of.sessions_today >= cap => {
                causes.push((tomorrow, format!("it has had its {cap} sessions today")));
            }
            None if !metered && of.sessions_today >= SESSIONS_WITHOUT_READING => {
                let why = format!("it has had {} sessions today, with no recent reading", of.sessions_today);
                causes.push((tomorrow, why));
            }
            Some(_) | None => {}
        }
        if let Some(cap) = policy.max_usd_per_day.filter(|_| of.usd_left < Some(0.005)) {
            // Running sessions may turn out cheaper than they are counted.
            let (until, running) = match of.usd_today < cap && self.spent.running > 0 {
                true => (after(now, UNTIL_COSTS_ARE_KNOWN).min(tomorrow), ", with more running"),
                false => (tomorrow, ""),
            };
            causes
                .push((until, format!("it has spent ${:.2} of its ${cap:.2} today{running}", of.usd_today)));
        }
        causes.into_iter().max().map(|(until, why)| Closed { why, until: Some(until) })
    }

    fn pace_lanes(&self, allowance: &mut Allowance, now: Timestamp) {
        let mut closed = None;
        if let Some((longest, shorter)) = allowance.windows.split_last() {
            let prior = PRIOR_USE * DAY.div_duration_f64(longest.length());
            let rate = self.rate(f64::from(self.spent.task_sessions) * longest.session_cost + prior, now);
            let (surplus, none_left) = longest.surplus(allowance.reserve, rate, "tasks", now);
            let share_left = (longest.resets_at - now).div_duration_f64(longest.length()).min(1.0);
            allowance.surplus = Some(surplus);
            allowance.floor = LOWEST_FLOOR + FLOOR_RISE * (1.0 - surplus / share_left).clamp(0.0, 1.0);
            if none_left.is_some() {
                closed = none_left;
            } else if let Some(gauge) = shorter.iter().rfind(|gauge| gauge.used > SHORT_WINDOW_FOR_LANES) {
                let why = format!("its {} window is at {:.0}%", gauge.name(), gauge.used * 100.0);
                closed = Some(Closed { why, until: Some(gauge.resets_at) });
            }
        }
        let blind = |why| Closed { why: format!("its meter cannot be read: {why}"), until: None };
        allowance.closed_to_lanes = self.unreadable.as_ref().map(blind).or(closed);
    }

    /// A backlog of minor tasks must not use up the week by Thursday, and leave an urgent one to wait for
    /// the reset. No task is held on a guess: there is no prior, and a session's cost must have been measured.
    fn pace_tasks(&self, allowance: &mut Allowance, now: Timestamp) {
        let current = self.meter.windows.iter().rfind(|window| now < window.resets_at);
        let cost = current.and_then(MeteredWindow::measured_cost);
        let Some((longest, cost)) = allowance.windows.last().zip(cost) else { return };
        let mut higher = 0;
        for (priority, sessions) in Priority::ALL[1..].iter().zip(self.spent.by_priority) {
            higher += sessions;
            let rate = self.rate(f64::from(higher) * cost, now);
            let (_, none_left) = longest.surplus(allowance.reserve, rate, "tasks of higher priority", now);
            allowance.closed_to_tasks.extend(none_left.filter(|_| higher > 0).map(|why| (*priority, why)));
        }
    }

    /// What `used` comes to in a second, over the time that the pool has been watched and a day more.
    fn rate(&self, used: f64, now: Timestamp) -> f64 {
        let since_first = self.spent.first_session.map_or(SignedDuration::ZERO, |first| now - first);
        let watched = since_first.clamp(SignedDuration::ZERO, self.meter.horizon());
        used / (watched + DAY).as_secs_f64()
    }
}

impl Spent {
    /// Today's dollars, with each running session at the mean of those that have ended.
    fn usd_committed(&self) -> f64 {
        let ended = self.sessions_today.saturating_sub(self.running).max(1);
        self.usd_today * (1.0 + f64::from(self.running) / f64::from(ended))
    }
}

impl Allowance {
    /// What the fullest window has left, if there is a reading.
    pub fn left(&self) -> Option<f64> {
        self.windows.iter().map(|gauge| (1.0 - gauge.used).max(0.0)).min_by(f64::total_cmp)
    }
}
