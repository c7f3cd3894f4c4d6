//! Runs a user's command within limits of time and size.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use jiff::SignedDuration;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::error::{Fault, shorten};
use crate::file::MIB;
use crate::{Context, Error};

const OUTPUT_LIMIT: usize = 64 * MIB as usize;

/// Enough of standard error to hold the last words of a failure.
const ERROR_TAIL: usize = 4096;

/// What a command printed, and why it counts as failed, if it does.
pub(crate) struct Ran {
    pub stdout: Vec<u8>,
    pub failure: Option<Fault>,
}

impl From<Fault> for Ran {
    fn from(fault: Fault) -> Self {
        Self { stdout: Vec::new(), failure: Some(fault) }
    }
}

/// Runs `argv` in `folder`. However it ends, nothing of its process group is left.
pub(crate) fn run(argv: &[String], folder: &Path, timeout: SignedDuration) -> Ran {
    try_run(argv, folder, Stdio::null(), timeout).unwrap_or_else(Ran::from)
}

/// Runs `argv` in the workspace with `input` on its stdin, within the same limits as a feed.
pub fn tell(cx: &Context, argv: &[String], input: &[u8], timeout: SignedDuration) -> Result<(), Error> {
    let run = || {
        // Unlike a pipe, a file takes any length without a reader.
        let stdin = tempfile::tempfile()?;
        stdin.write_all_at(input, 0)?;
        try_run(argv, &cx.root, stdin.into(), timeout)?.failure.map_or(Ok(()), Err)
    };
    run().map_err(|fault| fault.error_at(show(argv)))
}

/// A command as messages show it.
pub(crate) fn show(argv: &[String]) -> String {
    shorten(&argv.join(" "), 120)
}

fn try_run(argv: &[String], folder: &Path, stdin: Stdio, timeout: SignedDuration) -> Result<Ran, Fault> {
    let (program, arguments) = argv.split_first().ok_or_else(|| Fault::new("the command is empty"))?;
    // Platforms differ on whether a relative program is found before or after the change of folder.
    let program =
        if program.contains('/') { std::path::absolute(folder.join(program))? } else { program.into() };
    let mut child = Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn()
        .map_err(|error| Fault::new(format!("could not be started: {error}")))?;

    let printed = collect(&mut child, timeout);
    // The child is not reaped yet, so its number cannot have gone to another group.
    kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
    child.kill().ok();
    let status = child.wait()?;
    let (stdout, stderr) = printed?;
    let failure = (!status.success()).then(|| {
        let stderr = String::from_utf8_lossy(&stderr);
        Fault::new(match stderr.lines().rfind(|line| !line.trim().is_empty()) {
            Some(last_words) => format!("failed ({status}): {}", shorten(last_words, 200)),
            None => format!("failed ({status})"),
        })
    });
    Ok(Ran { stdout, failure })
}

/// Reads both pipes until the child exits. Their closing is no sign of that: a grandchild may hold them.
fn collect(child: &mut Child, timeout: SignedDuration) -> Result<(Vec<u8>, Vec<u8>), Fault> {
    let started = Instant::now();
    let mut stdout = Pipe::new(child.stdout.take().expect("stdout is piped"))?;
    let mut stderr = Pipe::new(child.stderr.take().expect("stderr is piped"))?;
    loop {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let exited = waitid(WaitId::Pid(Pid::from_child(child)), options)?.is_some();
        stdout.drain()?;
        stderr.drain()?;
        stderr.bytes.drain(..stderr.bytes.len().saturating_sub(ERROR_TAIL));
        if stdout.bytes.len() > OUTPUT_LIMIT {
            return Err(Fault::new(format!("printed more than the limit of {} MiB", OUTPUT_LIMIT >> 20)));
        }
        if exited {
            return Ok((stdout.bytes, stderr.bytes));
        }
        if started.elapsed() >= timeout.unsigned_abs() {
            return Err(Fault::new(format!("timed out after {timeout:#}")));
        }
        let open = [&stdout, &stderr].into_iter().filter(|pipe| pipe.open);
        let mut open: Vec<_> = open.map(|pipe| PollFd::new(&pipe.file, PollFlags::IN)).collect();
        // With both pipes closed, the exit is usually a moment away.
        let pause = if open.is_empty() { started.elapsed() / 4 } else { Duration::MAX };
        let pause = Timespec::try_from(pause.min(Duration::from_millis(20))).expect("20 ms is in range");
        match poll(&mut open, Some(&pause)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
}

struct Pipe {
    file: File,
    bytes: Vec<u8>,
    open: bool,
}

impl Pipe {
    fn new(end: impl Into<OwnedFd>) -> Result<Self, Fault> {
        let file = File::from(end.into());
        rustix::io::ioctl_fionbio(&file, true)?;
        Ok(Self { file, bytes: Vec::new(), open: true })
    }

    /// Takes what has arrived, up to the most that a pipe holds, so that a flood cannot outrun the limits.
    fn drain(&mut self) -> Result<(), Fault> {
        match (&self.file).take(MIB).read_to_end(&mut self.bytes) {
            Ok(read) => self.open = read as u64 == MIB,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}
