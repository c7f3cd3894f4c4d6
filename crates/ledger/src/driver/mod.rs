//! The seam between the ledger's operations and a database: transactions, statements and values.
//!
//! Statements are written once, in SQL that every database here understands, with `?1` for parameters.

mod blank;
mod postgres;
mod sqlite;
mod value;

use std::time::Duration;

use jiff::Timestamp;
pub use postgres::{Address, Server};
pub(crate) use value::{Json, Param, Row, Value, Word};

use crate::{Location, Result, Tx};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// Waits until no other transaction is writing.
    Write,
}

pub(crate) type EachRow<'a> = &'a mut dyn FnMut(&dyn Row) -> Result<()>;

pub(crate) trait Driver: Send {
    /// Gives the database's time, taken once the transaction has its turn.
    fn begin(&mut self, mode: Mode) -> Result<Timestamp>;
    /// `is_news` wakes those who wait.
    fn commit(&mut self, is_news: bool) -> Result<()>;
    fn rollback(&mut self);
    /// It may be sent later, so its failure may be that of a later call.
    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()>;
    /// Runs a statement at once, and gives the number of rows changed.
    fn change(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64>;
    fn query(&mut self, sql: &str, params: &[Value<'_>], each: EachRow<'_>) -> Result<()>;
    /// Runs a query that ends in `= ?1` for each of `keys`, in as few steps as the database allows.
    fn query_keys(&mut self, sql: &str, keys: &[&str], each: EachRow<'_>) -> Result<()>;
    /// While this is on, a query gives no rows, and is sent along with the next one that must. Gives whether
    /// the call changed anything, which it never does where a query costs no round trip.
    fn set_reading_ahead(&mut self, on: bool) -> bool;
    /// Waits for up to `longest`, and gives whether another connection may have committed.
    fn wait(&mut self, longest: Duration) -> Result<bool>;
}

pub(crate) fn open(location: &Location) -> Result<Box<dyn Driver>> {
    Ok(match location {
        Location::Sqlite(path) => Box::new(sqlite::Sqlite::open(path)?),
        Location::Postgres(server) => Box::new(postgres::Postgres::open(server)?),
        Location::Memory => Box::new(blank::Blank::default()),
    })
}

impl Tx<'_> {
    pub(crate) fn execute(&mut self, sql: &str, params: &[&dyn Param]) -> Result<()> {
        self.driver.execute(sql, &values(params))
    }

    /// Gives the number of rows changed, at the price of a round trip.
    pub(crate) fn change(&mut self, sql: &str, params: &[&dyn Param]) -> Result<u64> {
        self.driver.change(sql, &values(params))
    }

    /// Says that `reads` will follow, so that their queries can share one round trip. It changes no answer.
    pub(crate) fn read_ahead<T>(&mut self, reads: impl FnOnce(&mut Self) -> Result<T>) {
        if self.driver.set_reading_ahead(true) {
            let _ = reads(self);
            self.driver.set_reading_ahead(false);
        }
    }

    pub(crate) fn each(
        &mut self,
        sql: &str,
        params: &[&dyn Param],
        mut visit: impl FnMut(&dyn Row) -> Result<()>,
    ) -> Result<()> {
        self.driver.query(sql, &values(params), &mut visit)
    }

    pub(crate) fn all<T>(
        &mut self,
        sql: &str,
        params: &[&dyn Param],
        read: impl Fn(&dyn Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, params, |row| read(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    pub(crate) fn first<T>(
        &mut self,
        sql: &str,
        params: &[&dyn Param],
        read: impl Fn(&dyn Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.into_iter().next())
    }

    /// The value of a query for one number, with none taken as 0.
    pub(crate) fn number(&mut self, sql: &str, params: &[&dyn Param]) -> Result<u64> {
        Ok(self.first(sql, params, |row| row.get::<Option<u64>>(0))?.flatten().unwrap_or(0))
    }
}

fn values<'a>(params: &[&'a dyn Param]) -> Vec<Value<'a>> {
    params.iter().map(|&param| param.value()).collect()
}
