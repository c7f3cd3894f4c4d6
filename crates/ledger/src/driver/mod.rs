//! The seam between the ledger's operations and a database: transactions, statements and values.
//!
//! Statements are written once, in SQL that every database here understands, with `?1` for parameters.

mod sqlite;
mod value;

use std::time::Duration;

use jiff::Timestamp;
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
    fn commit(&mut self) -> Result<()>;
    fn rollback(&mut self);
    /// Gives the number of rows changed.
    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64>;
    fn query(&mut self, sql: &str, params: &[Value<'_>], each: EachRow<'_>) -> Result<()>;
    /// Runs a query that ends in `= ?1` for each of `keys`, in as few steps as the database allows.
    fn query_keys(&mut self, sql: &str, keys: &[&str], each: EachRow<'_>) -> Result<()>;
    /// Returns when another connection may have committed, or after `longest`.
    fn wait(&mut self, longest: Duration) -> Result<()>;
}

pub(crate) fn open(location: &Location) -> Result<Box<dyn Driver>> {
    Ok(match location {
        Location::Sqlite(path) => Box::new(sqlite::Sqlite::open(path)?),
        Location::Memory => Box::new(sqlite::Sqlite::in_memory()?),
    })
}

impl Tx<'_> {
    pub(crate) fn execute(&mut self, sql: &str, params: &[&dyn Param]) -> Result<u64> {
        self.driver.execute(sql, &values(params))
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
