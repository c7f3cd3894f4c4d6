//! What weir and a guard tell each other over their socket, one JSON value a line.

use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// From weir. The end of the stream is the order to stop, so that dying gives it too.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Start(Start),
    /// The time left, from now.
    Lease(Duration),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub input: String,
    pub timeout: Duration,
    /// A file to keep locked until the last descendant has ended.
    pub hold: Option<OsString>,
}

/// From the guard.
#[derive(Serialize, Deserialize)]
pub(super) enum News {
    Started { pid: i32 },
    CannotStart(String),
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Stopped,
}

pub(super) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

pub(super) fn receive<T: DeserializeOwned>(from: impl BufRead) -> impl Iterator<Item = T> {
    from.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
}
