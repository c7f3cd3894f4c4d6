//! A fleet's schema: finding it, making it, and taking a turn to write to it.
//!
//! The schema's name is made of letters, digits and `_` only, so it can stand in a statement as it is.

use jiff::Timestamp;

use super::connection::{Connection, Fault};
use crate::driver::Mode;
use crate::{FORMAT, SCHEMA};

/// Holds the format, and is what writers lock. It never changes, so no vacuum competes for the lock.
const HEAD: &str = "weir_ledger";
/// A writer that has said nothing for this long is frozen or cut off, and loses its turn.
const SILENCE: &str = "5s";
/// "weir" in ASCII: the advisory lock under which schemas are made.
const MAKING: i64 = 0x7765_6972;

pub(super) fn exists(connection: &mut Connection, schema: &str) -> Result<bool, Fault> {
    let found = connection.script(&format!(
        "SELECT COUNT(*) FILTER (WHERE relname = '{HEAD}'), COUNT(*) FROM pg_depend JOIN pg_class ON oid = objid
         WHERE refclassid = 'pg_namespace'::regclass AND classid = 'pg_class'::regclass
           AND refobjid = (SELECT oid FROM pg_namespace WHERE nspname = '{schema}')"
    ))?;
    match found.iter().map(|count| count != "0").collect::<Vec<_>>()[..] {
        [false, true] => Err(Fault::Refused(
            None,
            format!(
                "the schema {schema} holds tables that are not a weir ledger; name another fleet with `?fleet=`"
            ),
        )),
        [is_ledger, ..] => Ok(is_ledger),
        [] => Ok(false),
    }
}

/// All of it or none, by whichever host comes first.
pub(super) fn create(connection: &mut Connection, schema: &str) -> Result<(), Fault> {
    let encoding = connection.script(&format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '{SILENCE}';
         SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock({MAKING}); SHOW server_encoding"
    ))?;
    if let Some(other) = encoding.first().filter(|name| !["UTF8", "SQL_ASCII"].contains(&name.as_str())) {
        return Err(Fault::Refused(None, format!("the database's encoding is {other}, and weir needs UTF8")));
    }
    if !exists(connection, schema)? {
        // Even `IF NOT EXISTS` needs a right that a role with a schema made for it may lack.
        if connection.script(&format!("SELECT 1 FROM pg_namespace WHERE nspname = '{schema}'"))?.is_empty() {
            connection.script(&format!("CREATE SCHEMA {schema}"))?;
        }
        let tables = SCHEMA
            .replace(" INTEGER", " BIGINT")
            .replace(" REAL", " DOUBLE PRECISION")
            .replace(" TEXT", " TEXT COLLATE \"C\"")
            .replace(" BLOB", " BYTEA")
            .replace(" WITHOUT ROWID", "");
        connection.script(&format!(
            "SET LOCAL search_path = {schema}; {tables}
             CREATE TABLE {HEAD} (format BIGINT PRIMARY KEY); INSERT INTO {HEAD} VALUES ({FORMAT})"
        ))?;
    }
    connection.script("COMMIT").map(drop)
}

/// Gives the ledger's format and the server's time.
pub(super) fn begin(
    connection: &mut Connection,
    schema: &str,
    mode: Mode,
) -> Result<(i64, Timestamp), Fault> {
    let start = match mode {
        // An export may wait long for whatever reads it.
        Mode::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
                       SET LOCAL idle_in_transaction_session_timeout = '1h'"
            .to_owned(),
        Mode::Write => format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE; SET LOCAL idle_in_transaction_session_timeout = '{SILENCE}';
             LOCK {schema}.{HEAD} IN EXCLUSIVE MODE"
        ),
    };
    let head = connection.script(&format!(
        "{start}; SET LOCAL search_path = {schema};
         SELECT format, floor(date_part('epoch', clock_timestamp()) * 1000)::bigint FROM {schema}.{HEAD}"
    ))?;
    let number = |column: usize| head.get(column)?.parse::<i64>().ok();
    let now = number(1).and_then(|millisecond| Timestamp::from_millisecond(millisecond).ok());
    number(0)
        .zip(now)
        .ok_or_else(|| Fault::Refused(None, format!("the table {schema}.{HEAD} has lost its row")))
}

/// The server's timeouts miss a writer that froze halfway through sending a statement or reading an answer.
pub(super) fn evict_frozen_writer(connection: &mut Connection, schema: &str) -> Result<(), Fault> {
    let sql = format!(
        "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
         WHERE relation = '{schema}.{HEAD}'::regclass AND datname = current_database() AND granted
           AND mode = 'ExclusiveLock' AND wait_event_type = 'Client' AND state_change < now() - interval '{SILENCE}'"
    );
    connection.script(&sql).map(drop)
}
