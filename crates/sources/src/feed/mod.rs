//! Feeds: a file or a command's output, and the facts that are read from one.

mod decisions;
mod history;
mod kept;
mod supply;
mod syndication;
mod usage;

use std::io::{self, Read, Seek};
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};

pub use decisions::read_decisions;
pub use history::{Cursor, History};
pub use supply::validate_supply;

use crate::command::Ran;
use crate::error::{Fault, quote};
use crate::file::{self, MIB};
use crate::format::{decode, parse_number};
use crate::github::Issues;
use crate::{Context, Error, cache, command};

/// The most that a file may hold if it is one document.
const DOCUMENT_LIMIT: u64 = 256 * MIB;
/// The same for a gate's value or a pool's usage.
const METER_LIMIT: u64 = MIB;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Feed {
    Path(PathBuf),
    /// Its output is kept for `every`, by the real clock and across processes.
    Command {
        argv: Vec<String>,
        every: SignedDuration,
        timeout: SignedDuration,
    },
    /// Only for a source. It is kept like a command's output.
    GitHub(Box<Issues>),
}

/// What a feed holds at this moment.
pub(crate) struct Content {
    pub reader: Box<dyn Reader>,
    pub size: u64,
    /// Equal only for equal content. `None` for a file that is too new to tell.
    pub version: Option<[u8; 32]>,
    /// When the file was written, or the command's output last differed.
    changed_at: Timestamp,
    /// When the file was written, or the command ran.
    observed_at: Timestamp,
}

pub(crate) trait Reader: Read + Seek {}

impl<T: Read + Seek> Reader for T {}

impl Content {
    fn of((run, output): (kept::Run, Vec<u8>)) -> (Self, Option<Fault>) {
        let content = Self {
            size: output.len() as u64,
            reader: Box::new(io::Cursor::new(output)),
            version: run.last_good.map(|good| good.digest),
            changed_at: match run.last_good {
                Some(good) if run.failure.is_none() => good.since,
                _ => run.started_at,
            },
            observed_at: run.started_at,
        };
        (content, run.failure)
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>, Fault> {
        self.bytes_up_to(DOCUMENT_LIMIT)
    }

    fn bytes_up_to(&mut self, limit: u64) -> Result<Vec<u8>, Fault> {
        file::read_all(&mut self.reader, self.size, limit)
    }
}

impl Feed {
    /// A gate's value. No output is an error, never 0.
    pub fn number(&self, cx: &Context) -> Result<f64, Error> {
        let read = || {
            let bytes = self.open(cx)?.bytes_up_to(METER_LIMIT)?;
            match decode(&bytes)?.trim() {
                "" => Err(Fault::new("gave nothing, where a number was expected")),
                text => parse_number(text)
                    .ok_or_else(|| Fault::new(format!("gave {}, which is not a number", quote(text)))),
            }
        };
        read().map_err(|fault| fault.error_at(self.place(cx)))
    }

    /// Whether a read may give what an earlier one found.
    pub fn is_kept(&self) -> bool {
        match self {
            Self::Path(_) => false,
            Self::Command { every, .. } => every.is_positive(),
            Self::GitHub(issues) => issues.every.is_positive(),
        }
    }

    /// Drops a command's kept output, so that the next read runs it.
    pub fn forget(&self, cx: &Context) {
        match self {
            Self::Path(_) => {}
            Self::Command { argv, .. } => kept::forget(cx, argv),
            Self::GitHub(issues) => kept::forget(cx, &issues.key()),
        }
    }

    /// The path or the command, as messages show it.
    pub fn place(&self, cx: &Context) -> String {
        match self {
            Self::Path(path) => cx.show(path),
            Self::Command { argv, .. } => command::show(argv),
            Self::GitHub(issues) => issues.repository.place(),
        }
    }

    pub(crate) fn is_missing(&self, cx: &Context) -> bool {
        matches!(self, Self::Path(path) if matches!(cx.root.join(path).try_exists(), Ok(false)))
    }

    pub(crate) fn open(&self, cx: &Context) -> Result<Content, Fault> {
        let (content, failure) = self.open_even_if_failed(cx)?;
        failure.map_or(Ok(content), Err)
    }

    /// Also gives what a command printed before it failed.
    fn open_even_if_failed(&self, cx: &Context) -> Result<(Content, Option<Fault>), Fault> {
        match self {
            Self::Path(path) => {
                let now = Timestamp::now();
                let (file, stamp) = file::open(rustix::fs::CWD, &cx.root.join(path))?;
                let content = Content {
                    reader: Box::new(file),
                    size: stamp.size,
                    version: stamp.is_settled(now).then(|| cache::digest(&stamp).into()),
                    changed_at: stamp.modified(),
                    observed_at: stamp.modified(),
                };
                Ok((content, None))
            }
            Self::Command { argv, every, timeout } => {
                let run = || command::run(argv, &cx.root, *timeout);
                Ok(Content::of(kept::output(cx, argv, *every, *timeout, run)))
            }
            Self::GitHub(issues) => {
                let listed = |stdout| Ran { stdout, failure: None };
                let fetch = || Ok::<_, Fault>(serde_json::to_vec(&issues.fetch(cx)?)?);
                let run = || fetch().map_or_else(Ran::from, listed);
                Ok(Content::of(kept::output(cx, &issues.key(), issues.every, issues.repository.timeout, run)))
            }
        }
    }
}
