//! From an agent's work to a closed task, through the binary, with real git and shell scripts for agents.

mod faults;
mod furnishing;
mod judges;
#[path = "../kit/mod.rs"]
mod kit;
mod merging;
mod notify;
mod remotes;
mod review;
mod running;
mod steps;
