//! A fleet on a virtual clock, for measuring weir's policy against other schedulers.
//!
//! A [`World`] and a seed give a [`Scenario`]: all that will happen, drawn before anyone schedules, so that
//! every [`Scheduler`] meets the same luck. [`run`] plays it. A scheduler sees only the [`View`].
//!
//! [`Weir`] holds no rule of its own: it calls the survey, decision and state transitions of `weir-core`.
//! The `weir` binary must never depend on this crate.

pub mod experiments;
mod fleet;
mod hindsight;
mod rivals;
mod scenario;
mod search;
pub mod statistics;
mod subscription;
mod truth;
mod view;
mod weir;
mod world;

pub use fleet::{Tally, run};
pub use hindsight::{Hindsight, REPORT_SEEDS};
pub use rivals::{Baseline, ceiling, tune_ceiling};
pub use scenario::Scenario;
pub use search::Settings;
pub use view::{Answer, Job, Scheduler, View};
pub use weir::{Books, Notebook, Rule, Weir};
pub use world::{WORLDS, World};
