//! The ledger of a fleet: one schema of a PostgreSQL database.
//!
//! Writers take turns by a lock on one small table. The whole fleet waits while it is held, so statements
//! travel together wherever nobody needs the answer yet.

mod address;
mod connection;
mod passfile;
mod pipeline;
mod schema;
mod server;
mod tls;
mod value;

use std::time::{Duration, Instant};

pub use address::Address;
use jiff::Timestamp;
pub use server::Server;
use tokio_postgres::error::SqlState;

use self::connection::{Connection, Fault};
use self::pipeline::{Pipeline, Statement};
use self::value::Argument;
use super::{Driver, EachRow, Mode, Value};
use crate::{Error, FORMAT, Result};

/// Waits of `lock_timeout` each: a minute in all, as with SQLite.
const TURNS_AWAITED: u32 = 6;
/// A notification can be lost, as behind a connection pooler.
const LOOK_ANYWAY: Duration = Duration::from_secs(2);

pub(super) struct Postgres {
    server: Server,
    /// `None` once it has broken. The next transaction makes another.
    connection: Option<Connection>,
    pipeline: Pipeline,
    looked: Instant,
}

impl Postgres {
    pub(super) fn open(server: &Server) -> Result<Self> {
        if !server.has_ledger()? {
            server.create_ledger()?;
        }
        Ok(Self {
            server: server.clone(),
            connection: None,
            pipeline: Pipeline::default(),
            looked: Instant::now(),
        })
    }

    fn connected(&mut self) -> Result<&mut Connection> {
        let connection = self.connection.take().map_or_else(|| self.server.connection(), Ok)?;
        Ok(self.connection.insert(connection))
    }

    /// Sends what waits in the pipeline, and then `last`.
    fn send(&mut self, last: Option<&str>) -> Result<()> {
        let sent = match &mut self.connection {
            Some(connection) => self.pipeline.send(connection, last),
            None => Err(Fault::Broken("the connection was lost".to_owned())),
        };
        sent.map_err(|fault| self.error(fault))
    }

    fn error(&mut self, fault: Fault) -> Error {
        if matches!(fault, Fault::Broken(_)) {
            self.connection = None;
            self.server.forget_connections();
        }
        self.server.error(fault)
    }

    fn ask(&mut self, statement: Statement, each: EachRow<'_>) -> Result<()> {
        if self.pipeline.is_reading_ahead {
            self.pipeline.read_ahead(statement);
            return Ok(());
        }
        if !self.pipeline.has_answer(&statement) {
            self.pipeline.read_ahead(statement.clone());
            self.send(None)?;
        }
        self.pipeline
            .answer(&statement)
            .iter()
            .try_for_each(|row| each(row))
            .map_err(|error| error.at(&self.server))
    }
}

impl Driver for Postgres {
    fn begin(&mut self, mode: Mode) -> Result<Timestamp> {
        self.pipeline = Pipeline::default();
        let schema = self.server.schema().to_owned();
        let (mut turns, mut reconnected) = (1, false);
        loop {
            let connection = self.connected()?;
            match schema::begin(connection, &schema, mode) {
                Ok((FORMAT, now)) => return Ok(now),
                Ok((found, _)) => {
                    self.rollback();
                    return Err(Error::Newer { place: self.server.to_string(), found });
                }
                Err(Fault::Refused(Some(SqlState::LOCK_NOT_AVAILABLE), _)) if turns < TURNS_AWAITED => {
                    turns += 1;
                    self.rollback();
                    // It fails where hosts use different roles, and the server's own timeouts remain.
                    let _ = schema::evict_frozen_writer(self.connected()?, &schema);
                }
                // A connection that died while it lay idle says nothing about the server.
                Err(fault @ Fault::Broken(_)) if !std::mem::replace(&mut reconnected, true) => {
                    drop(self.error(fault))
                }
                Err(fault) => {
                    let error = self.error(fault);
                    self.rollback();
                    return Err(error);
                }
            }
        }
    }

    fn commit(&mut self, is_news: bool) -> Result<()> {
        let notify = format!("NOTIFY {}; COMMIT", self.server.schema());
        self.send(Some(if is_news { &notify } else { "COMMIT" })).inspect_err(|_| self.rollback())
    }

    fn rollback(&mut self) {
        self.pipeline = Pipeline::default();
        self.connection.take_if(|connection| connection.script("ROLLBACK").is_err());
    }

    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()> {
        self.pipeline.write(Statement::new(sql, params));
        if self.pipeline.is_full() { self.send(None) } else { Ok(()) }
    }

    fn change(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64> {
        self.pipeline.write(Statement::new(sql, params));
        self.send(None).map(|()| self.pipeline.changed)
    }

    fn query(&mut self, sql: &str, params: &[Value<'_>], each: EachRow<'_>) -> Result<()> {
        self.ask(Statement::new(sql, params), each)
    }

    fn query_keys(&mut self, sql: &str, keys: &[&str], each: EachRow<'_>) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        self.ask(
            Statement { sql: sql.replace("= ?1", "= ANY(?1)"), arguments: vec![Argument::keys(keys)] },
            each,
        )
    }

    fn set_reading_ahead(&mut self, on: bool) -> bool {
        std::mem::replace(&mut self.pipeline.is_reading_ahead, on) != on
    }

    fn wait(&mut self, longest: Duration) -> Result<bool> {
        let channel = self.server.schema().to_owned();
        let heard = self.connected()?.listen(&channel, longest).map_err(|fault| self.error(fault))?;
        let is_due = heard || self.looked.elapsed() >= LOOK_ANYWAY;
        if is_due {
            self.looked = Instant::now();
        }
        Ok(is_due)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // A panic may have left a transaction open.
        if let Some(connection) = self.connection.take().filter(|_| !std::thread::panicking()) {
            self.server.keep(connection);
        }
    }
}
