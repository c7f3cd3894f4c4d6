//! The record of what weir decided and what came of it: events that are only ever added to, and the current
//! state, kept beside them in the same transaction.
//!
//! Each operation is written once, as a method of [`Tx`], over a thin seam that each database implements.
//! Writers take turns, so what a transaction has read is still true when it commits. How an outcome changes
//! the state is for `weir-core` to say.

mod browse;
mod claims;
mod driver;
mod error;
mod events;
mod fleet;
mod history;
mod leases;
mod offers;
mod review;
mod sessions;
mod state;
mod transfer;

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;

pub use browse::Bookmark;
pub use claims::Claim;
pub use driver::{Address, Server};
use driver::{Driver, Mode};
pub use error::Error;
pub use leases::Terms;
pub use offers::{ADHOC, Dispatched};
pub use sessions::HISTORY;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The version of the tables. A ledger of a later one is refused untouched.
pub const FORMAT: i64 = 1;
const SCHEMA: &str = include_str!("schema.sql");
/// How long to try to learn whether a commit was kept. A server restarts in less.
const INQUIRY: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Server),
    /// Starts empty and is kept nowhere.
    Memory,
}

impl Location {
    /// Whether a ledger has been made here. Asking makes none.
    pub fn exists(&self) -> Result<bool> {
        match self {
            // Opening a file that cannot be looked at will say why.
            Self::Sqlite(file) => Ok(file.try_exists().unwrap_or(true)),
            Self::Postgres(server) => server.has_ledger(),
            Self::Memory => Ok(true),
        }
    }
}

/// Without any password.
impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(file) => file.display().fmt(out),
            Self::Postgres(server) => server.fmt(out),
            Self::Memory => out.write_str("in memory"),
        }
    }
}

pub struct Ledger {
    driver: Box<dyn Driver>,
    now: Option<Timestamp>,
}

/// One transaction.
pub struct Tx<'a> {
    driver: &'a mut dyn Driver,
    now: Timestamp,
    last_event: Option<String>,
}

impl Ledger {
    /// Opens the ledger, and creates it if there is none.
    pub fn open(location: &Location) -> Result<Self> {
        Ok(Self { driver: driver::open(location)?, now: None })
    }

    /// Takes `now` for the time of every transaction, instead of the database's clock.
    pub fn at(mut self, now: Option<Timestamp>) -> Self {
        self.now = now;
        self
    }

    /// Sees the ledger as it was at one moment, and holds up no writer.
    pub fn read<T, E: From<Error>>(
        &mut self,
        look: impl FnOnce(&mut Tx<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.transaction(Mode::Read, false, look)
    }

    /// All of `change` is kept, durably, or none of it.
    pub fn write<T, E: From<Error>>(
        &mut self,
        change: impl FnOnce(&mut Tx<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.transaction(Mode::Write, true, change)
    }

    /// Runs `change` and keeps none of it: how a command that only looks sees what one that writes would.
    pub fn rehearse<T, E: From<Error>>(
        &mut self,
        change: impl FnOnce(&mut Tx<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.transaction(Mode::Write, false, change)
    }

    /// Waits for up to `longest`, and gives whether something may have happened. [`Tx::position`] knows.
    pub fn wait(&mut self, longest: Duration) -> Result<bool> {
        self.driver.wait(longest)
    }

    fn transaction<T, E: From<Error>>(
        &mut self,
        mode: Mode,
        keep: bool,
        body: impl FnOnce(&mut Tx<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let clock = self.driver.begin(mode)?;
        let now = Timestamp::from_millisecond(self.now.unwrap_or(clock).as_millisecond()).unwrap_or(clock);
        let mut tx = Tx { driver: self.driver.as_mut(), now, last_event: None };
        let (result, last_event) = (body(&mut tx), tx.last_event);
        if keep && result.is_ok() {
            self.commit(now, last_event.as_deref())?;
        } else {
            self.driver.rollback();
        }
        result
    }

    /// If the connection breaks during a commit, the transaction's last event shows whether it was kept.
    /// One without events is harmless to repeat.
    fn commit(&mut self, at: Timestamp, last_event: Option<&str>) -> Result<()> {
        let (place, cause, event) = match (self.driver.commit(last_event.is_some()), last_event) {
            (Err(Error::Unreachable { place, cause }), Some(event)) => (place, cause, event),
            (known, _) => return known,
        };
        let (began, mut pause) = (Instant::now(), Duration::from_millis(25));
        // With a fixed time, an earlier transaction may have recorded the very same.
        while self.now.is_none() && began.elapsed() < INQUIRY {
            // Once it is our turn to write again, the old transaction has ended, one way or the other.
            match self.rehearse(|tx| tx.has_recorded(at, event)) {
                Ok(true) => return Ok(()),
                Ok(false) => return Err(Error::Unreachable { place, cause }),
                Err(_) => std::thread::sleep(pause),
            }
            pause = (pause * 2).min(Duration::from_secs(1));
        }
        Err(Error::Uncertain { place, cause })
    }
}

impl Tx<'_> {
    /// To the millisecond, which is how the ledger keeps times.
    pub fn now(&self) -> Timestamp {
        self.now
    }
}
