//! weir: a scheduler for fleets of autonomous AI agents.
//!
//! `config` and `workspace` say where it works, `ops` joins the library crates into operations, and `run` is
//! the loop. The front ends only show what operations return: no rule lives in one.

mod cli;
mod config;
mod demo;
mod doctor;
mod failure;
mod init;
mod mcp;
mod ops;
mod run;
mod service;
mod web;
mod workspace;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_some_and(|first| first == weir_runner::GUARD_ARG) {
        return weir_runner::guard_main(args);
    }
    cli::main()
}
