//! One fleet on one server, and the connections to it that this process has to spare.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::address::Address;
use super::connection::{Connection, Fault};
use super::schema;
use crate::{Error, Result};

/// A connection costs the server a process, and making one costs more than a claim.
const MOST_IDLE: usize = 2;

/// It shows no password, in any format.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    address: Address,
    fleet: String,
    schema: String,
    has_ledger: AtomicBool,
    idle: Mutex<Vec<Connection>>,
}

impl Server {
    /// `fleet` has passed [`Address::check_fleet`].
    pub(super) fn new(address: Address, fleet: String) -> Self {
        let schema = format!("weir_{fleet}");
        Self(Arc::new(Shared {
            address,
            fleet,
            schema,
            has_ledger: AtomicBool::new(false),
            idle: Mutex::default(),
        }))
    }

    pub fn fleet(&self) -> &str {
        &self.0.fleet
    }

    pub(super) fn schema(&self) -> &str {
        &self.0.schema
    }

    pub(crate) fn has_ledger(&self) -> Result<bool> {
        if !self.0.has_ledger.load(Ordering::Relaxed) && self.anew(schema::exists)? {
            self.0.has_ledger.store(true, Ordering::Relaxed);
        }
        Ok(self.0.has_ledger.load(Ordering::Relaxed))
    }

    pub(super) fn create_ledger(&self) -> Result<()> {
        self.anew(schema::create)
    }

    /// Runs `step`, and once more on a new connection if a spare one turns out to be dead.
    fn anew<T>(&self, step: fn(&mut Connection, &str) -> Result<T, Fault>) -> Result<T> {
        let mut spare = self.idle().pop();
        loop {
            let was_spare = spare.is_some();
            let mut connection = spare.take().map_or_else(|| self.connection(), Ok)?;
            match step(&mut connection, self.schema()) {
                Ok(result) => {
                    self.keep(connection);
                    return Ok(result);
                }
                Err(Fault::Broken(_)) if was_spare => self.forget_connections(),
                Err(fault) => return Err(self.error(fault)),
            }
        }
    }

    pub(super) fn connection(&self) -> Result<Connection> {
        let spare = self.idle().pop();
        spare.map_or_else(|| Connection::open(&self.0.address), Ok).map_err(|fault| self.error(fault))
    }

    pub(super) fn keep(&self, connection: Connection) {
        let mut idle = self.idle();
        if connection.can_lie_idle() && idle.len() < MOST_IDLE {
            idle.push(connection);
        }
    }

    /// What broke one connection has probably broken the others.
    pub(super) fn forget_connections(&self) {
        self.idle().clear();
    }

    pub(super) fn error(&self, fault: Fault) -> Error {
        match fault {
            Fault::Broken(cause) => Error::Unreachable { place: self.to_string(), cause },
            Fault::Refused(_, cause) => Error::Database { place: self.to_string(), cause },
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.0.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}?fleet={}", self.0.address, self.0.fleet)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl PartialEq for Server {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl Eq for Server {}
