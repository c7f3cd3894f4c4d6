//! The operations that join sources, core, ledger and runner. Every front end calls these and only shows
//! what they return.

mod activity;
mod alerts;
mod brief;
mod claim;
mod closing;
mod dispatch;
mod history;
mod insight;
mod joining;
mod land;
mod log;
mod look;
mod names;
mod news;
mod observe;
mod protected;
mod pulls;
mod remote;
mod reports;
mod status;
mod steer;
mod tallies;

pub use activity::Activity;
pub use claim::{Answer, Claimed, Granted, Holder, Prepared, Renewal};
pub use dispatch::{Dispatch, Offering};
pub use insight::{Replay, TermsReport, WhatIf};
pub use land::{Reviewable, Settled, Settlement};
pub use log::{SessionLog, as_of_now};
pub use look::{Ready, View};
pub use protected::script_of;
pub use remote::clash;
pub use reports::Period;
pub use status::{Diagnosis, PoolStatus, Status, Supply};
pub use tallies::Tallies;
