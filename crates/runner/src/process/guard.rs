//! The guard: a second weir process that stands between weir and one program, and outlives both.
//!
//! Its standard input is a socket to weir. Whatever ends the run, the guard ends every descendant first
//! and only then says how it went.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, atomic::AtomicBool};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self as os, Pid, Signal, WaitOptions, WaitStatus};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::tree;
use super::wire::{self, News, Order};

/// The first argument that makes the executable a guard.
pub const GUARD_ARG: &str = "__guard";

/// Between SIGTERM and SIGKILL. Agent CLIs use it to end their own shell commands and flush their logs.
const GRACE: Duration = Duration::from_secs(2);
/// A process that SIGKILL has not ended by then is stuck in the kernel or is not ours to signal.
const GIVE_UP: Duration = Duration::from_secs(7);
const LOOK_AGAIN: Duration = Duration::from_millis(25);

enum Event {
    Order(Order),
    WeirLeft,
    Reaped(Pid, WaitStatus),
}

/// Runs the guard. `args` is what follows [`GUARD_ARG`]; whatever leads up to and includes it is skipped.
pub fn guard_main(args: impl Iterator<Item = OsString>) -> ExitCode {
    let argv: Vec<OsString> = args.skip_while(|arg| arg != "--").skip(1).collect();
    match guard(&argv) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "weir: the guard failed: {error}");
            ExitCode::FAILURE
        }
    }
}

fn guard(argv: &[OsString]) -> io::Result<()> {
    let (program, args) = argv.split_first().ok_or_else(|| io::Error::other("it is for weir's own use"))?;
    leave_terminal()?;
    tree::adopt_orphans()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (sender, events) = mpsc::channel();
    listen(socket.try_clone()?, sender.clone());

    let mut lease_ends = None;
    let start = loop {
        match events.recv() {
            Ok(Event::Order(Order::Lease(left))) => lease_ends = Instant::now().checked_add(left),
            Ok(Event::Order(Order::Start(start))) => break start,
            Ok(Event::WeirLeft | Event::Reaped(..)) | Err(_) => return wire::send(&socket, &News::Stopped),
        }
    };
    let held = start.hold.map(File::open).transpose()?;
    held.as_ref().map(File::lock_shared).transpose()?;

    let mut child = match Command::new(program).args(args).stdin(Stdio::piped()).process_group(0).spawn() {
        Ok(child) => child,
        Err(error) => return wire::send(&socket, &News::CannotStart(error.to_string())),
    };
    let leader = Pid::from_child(&child);
    // If weir is gone, the listener says so, and there is a tree to end first.
    let _ = wire::send(&socket, &News::Started { pid: leader.as_raw_pid() });
    let mut stdin = child.stdin.take().expect("stdin was piped");
    // A program need not read its input, so neither a full pipe nor a closed one matters.
    thread::spawn(move || stdin.write_all(start.input.as_bytes()));
    reap(sender);

    let news = watch(&events, leader, Instant::now().checked_add(start.timeout), lease_ends);
    end_tree(&events, leader);
    wire::send(&socket, &news)
}

/// Only weir decides when a session ends, and nothing below it may prompt on the user's terminal.
fn leave_terminal() -> io::Result<()> {
    // Handlers, unlike ignored signals, are not inherited by the program.
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false)))?;
    }
    // The guard was born leading a group, out of reach of Ctrl-C, and a leader may not start a session.
    os::setpgid(None, Some(os::getpgid(os::getppid())?))?;
    os::setsid()?;
    Ok(())
}

fn listen(socket: UnixStream, events: Sender<Event>) {
    thread::spawn(move || {
        wire::receive(BufReader::new(socket)).try_for_each(|order| events.send(Event::Order(order))).ok();
        events.send(Event::WeirLeft).ok();
    });
}

fn reap(events: Sender<Event>) {
    thread::spawn(move || {
        loop {
            match os::wait(WaitOptions::empty()) {
                Ok(Some((pid, status))) => drop(events.send(Event::Reaped(pid, status))),
                Ok(None) | Err(Errno::INTR) => {}
                Err(_) => return,
            }
        }
    });
}

fn watch(
    events: &Receiver<Event>,
    leader: Pid,
    timeout: Option<Instant>,
    mut lease: Option<Instant>,
) -> News {
    loop {
        let deadline = timeout.into_iter().chain(lease).min();
        let left = deadline.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
        match events.recv_timeout(left) {
            Ok(Event::Order(Order::Lease(left))) => lease = Instant::now().checked_add(left),
            Ok(Event::Reaped(pid, status)) if pid == leader => {
                let signalled = || News::Signalled(status.terminating_signal().unwrap_or_default());
                return status.exit_status().map_or_else(signalled, News::Exited);
            }
            Ok(Event::Reaped(..) | Event::Order(Order::Start(_))) => {}
            Err(_) if deadline == timeout => return News::TimedOut,
            Ok(Event::WeirLeft) | Err(_) => return News::Stopped,
        }
    }
}

fn end_tree(events: &Receiver<Event>, leader: Pid) {
    if tree::is_empty(leader) {
        return;
    }
    let began = Instant::now();
    tree::signal(leader, Signal::TERM);
    while !tree::is_empty(leader) && began.elapsed() < GIVE_UP {
        if began.elapsed() >= GRACE {
            tree::signal(leader, Signal::KILL);
        }
        if let Err(mpsc::RecvTimeoutError::Disconnected) = events.recv_timeout(LOOK_AGAIN) {
            thread::sleep(LOOK_AGAIN);
        }
    }
}
