//! The rules of weir: vocabulary, admission, scoring, pacing, diagnosis and statistics.
//!
//! A [`Survey`] joins what trackers show with what the ledger remembers into a [`Snapshot`], and [`decide`]
//! turns that and a [`Policy`] into a [`Decision`]. [`Memory`], [`Health`] and [`Meter`] say how each outcome
//! changes what is remembered of work, agents and pools.
//!
//! Nothing here touches a file, a clock, a process, a database or a global source of randomness.

mod admission;
mod decide;
mod drought;
mod evidence;
mod graph;
mod health;
mod hours;
mod memory;
mod meter;
mod observations;
mod outcome;
mod policy;
mod quality;
mod queue;
mod quota;
mod ranking;
mod reading;
mod refusal;
pub mod report;
mod route;
mod rule;
mod score;
mod session;
mod snapshot;
mod supply;
mod survey;
mod task;
pub mod time;
mod words;
mod work;

pub use admission::Board;
pub use decide::{Action, Cause, Decision, Explanation, Question, Scored, decide};
pub use drought::{Ask, Freshness, LaneState, Verdict, shell_word};
pub use evidence::{Effects, Facts};
pub use health::{AgentRest, Blame, Health, Miss};
pub use hours::Hours;
pub use memory::{Acceptance, Attempts, Closure, Delivery, Memory, Parking, Phase, Rest, Witness};
pub use meter::{Meter, MeteredWindow};
pub use observations::Observations;
pub use outcome::{Grade, Limit, NotAGrade, Outcome, PastSession, Usage};
pub use policy::{AgentPolicy, LanePolicy, Policy, PoolPolicy, Review};
pub use quality::{Quality, Standing};
pub use queue::{Part, Queue, Queued};
pub use quota::{Allowance, Closed, Gauge, Pool, Spent};
pub use reading::{Reading, Window};
pub use refusal::Reason;
pub use route::{AgentState, AgentStatus, Route, Routed, Track};
pub use rule::{Effect, Rule};
pub use score::{Term, Weights, built_in_terms};
pub use session::{Branch, Ending, Lease, Offer, Pull, Session, SessionId};
pub use snapshot::{Candidate, Fleet, Hold, LaneSupply, Paused, Recent, Snapshot};
pub use supply::{Item, Supply};
pub use survey::{Findings, Flaw, LONGEST_NAME, Memories, Survey};
pub use task::{Link, Listing, Place, Problem, Task, TaskState};
pub use words::UnknownWord;
pub use work::{Kind, Priority, Revision, Work, WorkId};
