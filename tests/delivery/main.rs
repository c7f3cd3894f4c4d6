//! From an agent's work to a closed task, through the binary, with real git and shell scripts for agents.

#[path = "../kit/mod.rs"]
mod kit;
mod remotes;
mod steps;
