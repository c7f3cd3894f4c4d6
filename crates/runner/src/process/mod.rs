//! Running one program under a guard, and passing on what it prints.

mod control;
mod guard;
mod tree;
mod wire;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};

pub use control::Control;
pub use guard::{GUARD_ARG, guard_main};
use wire::{News, Start};

use crate::Error;
use crate::environment::Environment;
use crate::harness::Ending;

/// The usual capacity of a pipe.
const CHUNK: usize = 64 << 10;
/// More than a pipe holds. It bounds the last read, should something have escaped and be writing still.
const LEFT_OVER: u64 = 4 << 20;
/// A guard always reads its orders. One that was suspended must not hold up the renewal of other leases.
const ORDER_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Process<'a> {
    pub guard: &'a Path,
    pub program: &'a Path,
    pub args: &'a [String],
    pub dir: &'a Path,
    pub env: &'a Environment,
    pub input: &'a str,
    pub timeout: Duration,
    /// A file that the guard keeps locked while anything runs, also after weir has died.
    pub hold: Option<&'a Path>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Out,
    Err,
}

impl Process<'_> {
    /// Returns once the program and all its descendants have ended.
    pub(crate) fn run(
        &self,
        control: &Control,
        mut print: impl FnMut(Stream, &[u8]),
    ) -> Result<Ending, Error> {
        if control.is_over() {
            return Err(Error::Stopped);
        }
        let no_guard = |why: String| Error::Start { program: self.guard.display().to_string(), why };
        let (mut guard, socket) = self.spawn().map_err(|error| no_guard(error.to_string()))?;
        let hold = self.hold.map(Into::into);
        let heard = control
            .enlist(&socket, Start { input: self.input.to_owned(), timeout: self.timeout, hold })
            .and_then(|()| relay(&mut guard, &socket, &mut print));
        drop(socket);
        let status = guard.wait().map_err(|error| no_guard(error.to_string()))?;
        let heard = heard.map_err(|error| no_guard(format!("{error} ({status})")))?;

        match wire::receive(heard.as_slice()).last() {
            Some(News::Exited(code)) => Ok(Ending::Exited(code)),
            Some(News::Signalled(signal)) => Ok(Ending::Signalled(signal)),
            Some(News::TimedOut) => Ok(Ending::TimedOut),
            Some(News::Stopped) => Ok(Ending::Stopped),
            Some(News::CannotStart(why)) => {
                Err(Error::Start { program: self.program.display().to_string(), why })
            }
            // Someone killed the guard. The program's group is all that can still be found.
            Some(News::Started { pid }) => {
                let _ = Pid::from_raw(pid).map(|leader| kill_process_group(leader, Signal::KILL));
                Ok(Ending::Signalled(Signal::KILL.as_raw()))
            }
            None => Err(no_guard(format!("it did not act as weir's guard ({status})"))),
        }
    }

    fn spawn(&self) -> io::Result<(Child, Arc<UnixStream>)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_write_timeout(Some(ORDER_TIMEOUT))?;
        let guard = Command::new(self.guard)
            .args([GUARD_ARG, "--"])
            .arg(self.program)
            .args(self.args)
            .current_dir(self.dir)
            .env_clear()
            .envs(self.env)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()?;
        Ok((guard, Arc::new(ours)))
    }
}

/// Passes on output until the guard hangs up, and returns what the guard said.
fn relay(
    guard: &mut Child,
    mut socket: &UnixStream,
    print: &mut impl FnMut(Stream, &[u8]),
) -> io::Result<Vec<u8>> {
    let out = OwnedFd::from(guard.stdout.take().expect("stdout was piped"));
    let err = OwnedFd::from(guard.stderr.take().expect("stderr was piped"));
    let mut pipes = vec![(Stream::Out, File::from(out)), (Stream::Err, File::from(err))];
    let (mut heard, mut chunk) = (Vec::new(), vec![0; CHUNK]);
    loop {
        let mut waits = vec![PollFd::new(&socket, PollFlags::IN)];
        waits.extend(pipes.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)));
        match poll(&mut waits, None) {
            Err(Errno::INTR) => continue,
            result => result?,
        };
        match waits.iter().position(|wait| !wait.revents().is_empty()) {
            // A guard that leaves a last renewal unread resets the connection instead of closing it.
            Some(0) => match socket.read(&mut chunk) {
                Ok(0) | Err(_) => break,
                Ok(length) => heard.extend(&chunk[..length]),
            },
            Some(ready) => {
                // Going to the back of the line keeps a flood on one pipe from starving the other.
                let (stream, mut pipe) = pipes.remove(ready - 1);
                let length = pipe.read(&mut chunk)?;
                if length > 0 {
                    print(stream, &chunk[..length]);
                    pipes.push((stream, pipe));
                }
            }
            None => {}
        }
    }
    for (stream, pipe) in pipes {
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let mut rest = Vec::new();
        // `WouldBlock` means that a writer got away. What was read until then is kept.
        let _ = pipe.take(LEFT_OVER).read_to_end(&mut rest);
        print(stream, &rest);
    }
    Ok(heard)
}
