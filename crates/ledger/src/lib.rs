//! The record of what weir decided and what came of it: events that are only ever added to, and the current
//! state, kept beside them in the same transaction.
//!
//! Each operation is written once, as a method of [`Tx`], over a thin seam that each database implements.
//! Writers take turns, so what a transaction has read is still true when it commits. How an outcome changes
//! the state is for `weir-core` to say.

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

use std::path::PathBuf;

use jiff::Timestamp;

pub use claims::Claim;
use driver::{Driver, Mode};
pub use error::Error;
pub use leases::Terms;
pub use offers::{ADHOC, Dispatched};
pub use sessions::HISTORY;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The version of the tables. A ledger of a later one is refused untouched.
pub const FORMAT: i64 = 1;
const SCHEMA: &str = include_str!("schema.sql");

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    Sqlite(PathBuf),
    /// Starts empty and is kept nowhere.
    Memory,
}

pub struct Ledger {
    driver: Box<dyn Driver>,
    now: Option<Timestamp>,
}

/// One transaction.
pub struct Tx<'a> {
    driver: &'a mut dyn Driver,
    now: Timestamp,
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

    /// Returns when something may have happened, or after `longest`. [`Tx::position`] tells whether it has.
    pub fn wait(&mut self, longest: std::time::Duration) -> Result<()> {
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
        let result = body(&mut Tx { driver: self.driver.as_mut(), now });
        if keep && result.is_ok() {
            self.driver.commit()?;
        } else {
            self.driver.rollback();
        }
        result
    }
}

impl Tx<'_> {
    /// To the millisecond, which is how the ledger keeps times.
    pub fn now(&self) -> Timestamp {
        self.now
    }
}
