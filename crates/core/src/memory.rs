//! What weir remembers of one piece of work, and how each event changes that.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::time::after;
use crate::{Branch, Ending, Kind, Lease, Outcome, Pull, Revision, SessionId, Work};

const COOL_DOWN: SignedDuration = SignedDuration::from_mins(30);
const MISSES_TO_PARK: u32 = 2;
/// Progress shows that the work is not hopeless, and giving up would waste it.
const MISSES_TO_PARK_STARTED: u32 = 3;

/// A lane's rest shrinks slowly while it delivers and grows fast when it does not, which settles where
/// about three sessions in four find something.
const FIRST_REST: SignedDuration = SignedDuration::from_hours(4);
const SHORTEST_REST: SignedDuration = SignedDuration::from_hours(1);
const LONGEST_REST: SignedDuration = SignedDuration::from_hours(24);
const REST_AFTER_DELIVERY: f64 = 0.88;
const REST_AFTER_NONE: f64 = 1.5;
const REWORKS_WITHOUT_REST: u32 = 2;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    #[serde(skip_serializing_if = "is_default")]
    pub phase: Phase,
    /// The latest session to lease it. Writes from any other are fenced off.
    #[serde(skip_serializing_if = "is_default")]
    pub holder: Option<SessionId>,
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: Attempts,
    /// A session made progress on it.
    #[serde(skip_serializing_if = "is_default")]
    pub started: bool,
    /// Why a reviewer, or a merge that failed, sent it back.
    #[serde(skip_serializing_if = "is_default")]
    pub sent_back: Option<String>,
    /// The sessions that a lane has had since its work was first sent back.
    #[serde(skip_serializing_if = "is_default")]
    pub reworked: u32,
    /// The pull request that it had when it was sent back.
    #[serde(skip_serializing_if = "is_default")]
    pub pull: Option<Pull>,
    /// The one checkout that has its branch.
    #[serde(skip_serializing_if = "is_default")]
    pub only_in: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub rest: Option<Rest>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    #[default]
    Open,
    InReview(Box<Delivery>),
    /// A task that counts as finished, whatever its tracker says.
    Accepted(Box<Acceptance>),
    /// An item, used for good.
    Consumed,
}

/// Finished work that waits to be accepted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub work: Work,
    pub session: SessionId,
    pub since: Timestamp,
    pub branch: Branch,
    pub touches: Vec<String>,
    /// Its pull request, once there is one.
    pub pull: Option<Pull>,
    /// Why weir could not merge it by itself.
    pub held: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    pub at: Timestamp,
    /// When a recurring task comes back.
    pub due: Option<Timestamp>,
    /// The commit of the base that holds it. What depends on it needs a base with that commit.
    pub commit: Option<String>,
    /// The checkout that merged it, if no remote has carried that to the others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_in: Option<String>,
    pub closure: Closure,
}

/// How far the tracker has caught up with an acceptance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Closure {
    /// The tracker is still to be written. Whoever accepted it does that; others try from `retry_at`.
    Due {
        retry_at: Timestamp,
        tries: u32,
    },
    /// weir has done what it can, and has not yet seen the task closed.
    Unseen,
    Seen(Witness),
}

/// Where a task was seen closed. Only there can it be reopened: anywhere else, "open" is just old news.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness {
    /// `None` where all checkouts see the same tracker, or all that have `commit` do.
    pub checkout: Option<String>,
    pub branch: Option<String>,
    pub commit: Option<String>,
}

/// The record since the last fresh start.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempts {
    /// Of the text that they were made on.
    pub revision: Revision,
    pub sessions: u32,
    /// In a row.
    pub misses: u32,
    /// Those of `misses` that were blamed on the agent.
    pub excused: u32,
    /// The run of an agent's misses that excused them, known by its first session.
    pub excused_by: Option<SessionId>,
    /// What the agent asked when it said `blocked`.
    pub question: Option<String>,
    pub last_ended: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rest {
    /// The start of the lane's last session.
    pub from: Timestamp,
    pub interval: SignedDuration,
    /// That session delivered.
    #[serde(default)]
    pub delivered: bool,
}

/// Why work has been given up on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Parking<'a> {
    Question(&'a str),
    Misses(u32),
    Sessions(u32),
}

impl Attempts {
    pub(crate) fn cool_until(&self) -> Option<Timestamp> {
        self.last_ended.filter(|_| self.misses > 0).map(|ended| after(ended, COOL_DOWN))
    }
}

impl Memory {
    /// The memory as it counts now: an edit or a recurrence that is due gives a fresh start.
    pub(crate) fn refreshed(mut self, revision: Revision, now: Timestamp) -> Self {
        if self.due().is_some_and(|due| due <= now) {
            self.phase = Phase::Open;
        }
        if self.attempts.revision != revision {
            self.attempts = Attempts::default();
        }
        self
    }

    pub(crate) fn parking(&self, max_sessions: u32) -> Option<Parking<'_>> {
        let Attempts { misses, excused, sessions, ref question, .. } = self.attempts;
        let misses = misses.saturating_sub(excused);
        let most = if self.started { MISSES_TO_PARK_STARTED } else { MISSES_TO_PARK };
        match question {
            Some(question) => Some(Parking::Question(question)),
            None if misses >= most => Some(Parking::Misses(misses)),
            None => (sessions >= max_sessions).then_some(Parking::Sessions(sessions)),
        }
    }

    pub(crate) fn due(&self) -> Option<Timestamp> {
        self.acceptance()?.due
    }

    pub fn acceptance(&self) -> Option<&Acceptance> {
        match &self.phase {
            Phase::Accepted(acceptance) => Some(acceptance),
            Phase::Open | Phase::InReview(_) | Phase::Consumed => None,
        }
    }

    pub fn delivery(&self) -> Option<&Delivery> {
        match &self.phase {
            Phase::InReview(delivery) => Some(delivery),
            Phase::Open | Phase::Accepted(_) | Phase::Consumed => None,
        }
    }

    pub fn begin(&mut self, lease: &Lease) {
        *self = std::mem::take(self).refreshed(lease.revision, lease.started_at);
        self.holder = Some(lease.session);
    }

    /// Takes back what a lost lease counted, as its session has turned up again.
    pub fn found_again(&mut self) {
        self.attempts.sessions = self.attempts.sessions.saturating_sub(1);
    }

    pub fn end(&mut self, lease: &Lease, ending: &Ending) {
        if let Some(branch) = &ending.branch {
            self.only_in.clone_from(&branch.only_in);
        }
        let kind = lease.work.kind;
        match ending.outcome {
            Outcome::Unavailable => {
                if self.attempts != Attempts::default() {
                    self.attempts.revision = ending.revision.unwrap_or(lease.revision);
                }
                return;
            }
            Outcome::Lost if kind.rests() => return,
            _ if kind.rests() => self.rest_after(lease, ending.outcome),
            _ => self.count(lease, ending),
        }
        match (ending.outcome, &ending.branch) {
            (Outcome::Done, Some(branch)) if ending.for_review => {
                self.phase = Phase::InReview(Box::new(Delivery {
                    work: lease.work.clone(),
                    session: lease.session,
                    since: ending.at,
                    branch: branch.clone(),
                    touches: lease.touches.clone(),
                    pull: None,
                    held: None,
                }));
            }
            (Outcome::Done, _) => self.accept(kind, ending.at, ending.due, None),
            (Outcome::Empty, _) if kind == Kind::Item => self.accept(kind, ending.at, None, None),
            (Outcome::Progress, _) => (self.started, self.sent_back) = (true, None),
            _ => {}
        }
    }

    fn count(&mut self, lease: &Lease, ending: &Ending) {
        let attempts = &mut self.attempts;
        attempts.revision = ending.revision.unwrap_or(lease.revision);
        attempts.sessions += 1;
        if ending.outcome == Outcome::Lost {
            return;
        }
        attempts.last_ended = Some(ending.at);
        if is_miss(lease.work.kind, ending.outcome) {
            attempts.misses += 1;
        } else if ending.outcome == Outcome::Blocked {
            attempts.question = Some(ending.note.clone().unwrap_or_else(|| "it gave no reason".to_owned()));
        } else {
            (attempts.misses, attempts.excused) = (0, 0);
        }
    }

    fn rest_after(&mut self, lease: &Lease, outcome: Outcome) {
        let delivered = outcome.delivers();
        let factor = match outcome {
            _ if delivered => REST_AFTER_DELIVERY,
            // One failure is no sign that the lane has run dry.
            Outcome::Failed if self.rest.is_some_and(|rest| rest.delivered) => 1.0,
            _ => REST_AFTER_NONE,
        };
        let seconds = self.rest.map_or(FIRST_REST, |rest| rest.interval).as_secs_f64() * factor;
        let interval = SignedDuration::from_secs(seconds.round() as i64).clamp(SHORTEST_REST, LONGEST_REST);
        self.rest = Some(Rest { from: lease.started_at, interval, delivered });
        self.reworked += u32::from(self.sent_back.is_some());
    }

    /// A lane mends what was sent back without a rest. It is never parked, so that cannot go on for ever.
    pub(crate) fn skips_rest(&self) -> bool {
        self.sent_back.is_some() && self.reworked < REWORKS_WITHOUT_REST
    }

    pub fn accept(&mut self, kind: Kind, at: Timestamp, due: Option<Timestamp>, commit: Option<String>) {
        /// Time for whoever accepted a task to close it, before others assume that they crashed.
        const TIME_TO_CLOSE: SignedDuration = SignedDuration::from_mins(2);
        let closure = Closure::Due { retry_at: after(at, TIME_TO_CLOSE), tries: 0 };
        let only_in = self.only_in.take();
        let phase = match kind {
            Kind::Task => Phase::Accepted(Box::new(Acceptance { at, due, commit, only_in, closure })),
            Kind::Item => Phase::Consumed,
            Kind::Standing | Kind::Refresh => Phase::Open,
        };
        *self = Self { phase, holder: self.holder, rest: self.rest, ..Self::default() };
    }

    /// Its sessions stay counted, so work cannot go round between agent and reviewer for ever.
    pub fn send_back(&mut self, why: &str) {
        self.pull = self.delivery().and_then(|delivery| delivery.pull.clone()).or(self.pull.take());
        self.phase = Phase::Open;
        self.sent_back = Some(why.to_owned());
    }

    /// A fresh start, also for a task that was accepted. Work in review and used items stay as they are.
    pub fn restart(&mut self) {
        if self.acceptance().is_some() {
            self.phase = Phase::Open;
        }
        self.attempts = Attempts::default();
        self.only_in = None;
        self.rest = None;
    }

    /// Blames one miss on the agent whose run of misses began with `streak`.
    ///
    /// Work is excused by one such run only. Otherwise a few tasks that nobody can do would make every
    /// agent look broken, again and again, and would never be parked.
    pub fn excuse(&mut self, streak: SessionId) {
        let attempts = &mut self.attempts;
        if attempts.excused < attempts.misses && *attempts.excused_by.get_or_insert(streak) == streak {
            attempts.excused += 1;
            attempts.sessions = attempts.sessions.saturating_sub(1);
        }
    }
}

/// A session that should have delivered and did not. A lane that finds nothing has not missed.
pub(crate) fn is_miss(kind: Kind, outcome: Outcome) -> bool {
    match outcome {
        Outcome::Noop | Outcome::Failed => true,
        Outcome::Empty => kind == Kind::Task,
        Outcome::Done | Outcome::Progress | Outcome::Blocked | Outcome::Unavailable | Outcome::Lost => false,
    }
}
