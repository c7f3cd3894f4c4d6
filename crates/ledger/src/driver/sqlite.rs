//! The ledger of one machine: a SQLite file.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, OpenFlags, ToSql, params_from_iter};

use super::{Driver, EachRow, Mode, Row, Value};
use crate::{Error, FORMAT, Result, SCHEMA};

/// "weir" in ASCII. It tells a ledger from another program's database.
const APPLICATION_ID: i64 = 0x7765_6972;

pub(super) struct Sqlite {
    connection: Connection,
    place: String,
}

impl Sqlite {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let place = path.display().to_string();
        if !path.try_exists().map_err(fault(&place))? {
            create(path).map_err(fault(&place))?;
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(path, flags).map_err(fault(&place))?;
        connection.busy_handler(Some(wait_for_turn)).map_err(fault(&place))?;
        let header = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
        let (application, format) = (header("application_id"), header("user_version"));
        match (application.map_err(fault(&place))?, format.map_err(fault(&place))?) {
            (APPLICATION_ID, FORMAT) => {}
            (APPLICATION_ID, found) => return Err(Error::Newer { place, found }),
            _ => return Err(fault(&place)("the file is not a weir ledger; move it away to start a new one")),
        }
        connection
            .execute_batch("PRAGMA synchronous = FULL; PRAGMA mmap_size = 1073741824")
            .map_err(fault(&place))?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self { connection, place })
    }

    pub(super) fn in_memory() -> Result<Self> {
        let place = "in memory".to_owned();
        let connection = Connection::open_in_memory().map_err(fault(&place))?;
        connection.execute_batch(SCHEMA).map_err(fault(&place))?;
        Ok(Self { connection, place })
    }
}

/// Builds the file beside its place and then moves it there, so that racing processes see it whole or not at all.
fn create(path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let draft = tempfile::Builder::new().prefix(".new-ledger").tempfile_in(folder)?.into_temp_path();
    let connection = Connection::open(&draft)?;
    connection.execute_batch(&format!(
        "BEGIN; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; {SCHEMA} COMMIT;
         PRAGMA journal_mode = WAL;"
    ))?;
    connection.close().map_err(|(_, error)| error)?;
    match draft.persist_noclobber(path) {
        Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => Ok(result.map_err(|failure| failure.error)?),
    }
}

/// SQLite's own handler backs off to 100 ms, which leaves the ledger idle between writes that take 3.
/// This one gives up after about a minute.
fn wait_for_turn(tries: i32) -> bool {
    std::thread::sleep(Duration::from_millis(if tries < 200 { 2 } else { 20 }));
    tries < 3_200
}

fn fault<E: Display>(place: &str) -> impl Fn(E) -> Error {
    move |cause| Error::Database { place: place.to_owned(), cause: cause.to_string() }
}

impl Driver for Sqlite {
    fn begin(&mut self, mode: Mode) -> Result<Timestamp> {
        self.execute(if mode == Mode::Write { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[])?;
        Ok(Timestamp::now())
    }

    fn commit(&mut self, _: bool) -> Result<()> {
        self.execute("COMMIT", &[]).inspect_err(|_| self.rollback())
    }

    fn rollback(&mut self) {
        // It fails only where SQLite has already rolled back, as on a full disk.
        let _ = self.execute("ROLLBACK", &[]);
    }

    fn execute(&mut self, sql: &str, params: &[Value<'_>]) -> Result<()> {
        self.change(sql, params).map(drop)
    }

    fn change(&mut self, sql: &str, params: &[Value<'_>]) -> Result<u64> {
        let mut statement = self.connection.prepare_cached(sql).map_err(fault(&self.place))?;
        Ok(statement.execute(params_from_iter(params)).map_err(fault(&self.place))? as u64)
    }

    fn query(&mut self, sql: &str, params: &[Value<'_>], each: EachRow<'_>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql).map_err(fault(&self.place))?;
        visit(statement.query(params_from_iter(params)), &self.place, each)
    }

    fn query_keys(&mut self, sql: &str, keys: &[&str], each: EachRow<'_>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql).map_err(fault(&self.place))?;
        keys.iter().try_for_each(|key| visit(statement.query([key]), &self.place, each))
    }

    fn set_reading_ahead(&mut self, _: bool) -> bool {
        false
    }

    fn wait(&mut self, longest: Duration) -> Result<bool> {
        // SQLite tells no other process of a commit, but looking costs only microseconds.
        std::thread::sleep(longest.min(Duration::from_millis(250)));
        Ok(true)
    }
}

fn visit(rows: rusqlite::Result<rusqlite::Rows<'_>>, place: &str, each: EachRow<'_>) -> Result<()> {
    let mut rows = rows.map_err(fault(place))?;
    while let Some(row) = rows.next().map_err(fault(place))? {
        each(row).map_err(|error| error.at(place))?;
    }
    Ok(())
}

impl ToSql for Value<'_> {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(place)
    }
}

impl Row for rusqlite::Row<'_> {
    fn value(&self, column: usize) -> Result<Value<'_>> {
        let damaged = |cause: &dyn Display| Error::Damaged(cause.to_string());
        Ok(match self.get_ref(column).map_err(|error| damaged(&error))? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => Value::Integer(number),
            ValueRef::Real(number) => Value::Real(number),
            ValueRef::Text(text) => {
                Value::Text(str::from_utf8(text).map_err(|error| damaged(&error))?.into())
            }
            ValueRef::Blob(bytes) => Value::Blob(bytes.into()),
        })
    }
}
