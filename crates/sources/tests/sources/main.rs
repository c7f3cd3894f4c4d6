//! The public API, against real files and real processes.

mod backlog;
mod beads;
mod cache;
mod close;
mod commands;
mod discover;
mod history;
mod lists;
mod markdown;
mod meters;
mod properties;
mod supply;
mod workspace;
