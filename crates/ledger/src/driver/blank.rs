//! A ledger in memory whose tables are made at its first write. Making them is a fifth of the time of a
//! command that only looks, and until then each query has no rows anyway.

use std::time::Duration;

use jiff::Timestamp;

use super::sqlite::Sqlite;
use super::{Driver, EachRow, Mode, Value};
use crate::Result;

#[derive(Default)]
pub(super) struct Blank(Option<Sqlite>);

impl Blank {
    fn or_nothing<T: Default>(&mut self, step: impl FnOnce(&mut Sqlite) -> Result<T>) -> Result<T> {
        self.0.as_mut().map_or_else(|| Ok(T::default()), step)
    }
}

impl Driver for Blank {
    fn begin(&mut self, mode: Mode) -> Result<Timestamp> {
        if mode == Mode::Write && self.0.is_none() {
            self.0 = Some(Sqlite::in_memory()?);
        }
        self.0.as_mut().map_or_else(|| Ok(Timestamp::now()), |tables| tables.begin(mode))
    }

    fn commit(&mut self, is_news: bool) -> Result<()> {
        self.or_nothing(|tables| tables.commit(is_news))
    }

    fn rollback(&mut self) {
        self.0.iter_mut().for_each(Sqlite::rollback);
    }

    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()> {
        self.change(sql, params).map(drop)
    }

    fn change(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64> {
        self.0.as_mut().expect("only a transaction that writes changes rows").change(sql, params)
    }

    fn query(&mut self, sql: &str, params: &[Value<'_>], each: EachRow<'_>) -> Result<()> {
        self.or_nothing(|tables| tables.query(sql, params, each))
    }

    fn query_keys(&mut self, sql: &str, keys: &[&str], each: EachRow<'_>) -> Result<()> {
        self.or_nothing(|tables| tables.query_keys(sql, keys, each))
    }

    fn set_reading_ahead(&mut self, _: bool) -> bool {
        false
    }

    /// Nobody else can write to it.
    fn wait(&mut self, longest: Duration) -> Result<bool> {
        std::thread::sleep(longest);
        Ok(false)
    }
}
