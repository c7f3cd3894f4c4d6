//! The statements of one transaction that have not been sent yet, and the answers that are still true.

use tokio_postgres::Row;

use super::connection::{Connection, Fault};
use super::value::Argument;
use crate::driver::Value;

/// Bounds the memory of a long transaction.
const MOST_WAITING: usize = 256;
const MOST_ANSWERS: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Statement {
    pub sql: String,
    pub arguments: Vec<Argument>,
}

impl Statement {
    pub(super) fn new(sql: &str, params: &[Value<'_>]) -> Self {
        Self { sql: sql.to_owned(), arguments: params.iter().map(Argument::from).collect() }
    }

    /// The table of an `INSERT INTO`, `UPDATE` or `DELETE FROM`.
    fn written_table(&self) -> &str {
        self.sql.split_whitespace().find(|word| word.starts_with(char::is_lowercase)).unwrap_or_default()
    }
}

#[derive(Default)]
pub(super) struct Pipeline {
    /// Each with whether its answer is wanted.
    waiting: Vec<(Statement, bool)>,
    /// Nobody else changes what a transaction sees, so an answer holds until its own write to the table.
    answers: Vec<(Statement, Vec<Row>)>,
    /// After a failure the server would take a commit for a rollback, and not say so.
    failure: Option<Fault>,
    /// The rows that the latest statement changed.
    pub changed: u64,
    pub is_reading_ahead: bool,
}

impl Pipeline {
    pub(super) fn write(&mut self, statement: Statement) {
        assert!(!self.is_reading_ahead, "reading ahead only reads");
        let is_outdated = |query: &Statement| query.sql.contains(statement.written_table());
        self.answers.retain(|(query, _)| !is_outdated(query));
        self.waiting.retain(|(query, is_wanted)| !(*is_wanted && is_outdated(query)));
        self.waiting.push((statement, false));
    }

    pub(super) fn read_ahead(&mut self, query: Statement) {
        if !self.has_answer(&query) && !self.waiting.iter().any(|(waiting, _)| *waiting == query) {
            self.waiting.push((query, true));
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.waiting.len() >= MOST_WAITING
    }

    pub(super) fn has_answer(&self, query: &Statement) -> bool {
        self.answers.iter().any(|(answered, _)| answered == query)
    }

    pub(super) fn answer(&self, query: &Statement) -> &[Row] {
        let found = self.answers.iter().find(|(answered, _)| answered == query);
        &found.expect("a query is sent before its answer is read").1
    }

    /// One round trip for all that waits, and for `last`.
    pub(super) fn send(&mut self, connection: &mut Connection, last: Option<&str>) -> Result<(), Fault> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let (statements, wanted): (Vec<_>, Vec<_>) = std::mem::take(&mut self.waiting).into_iter().unzip();
        let replies =
            connection.exchange(&statements, last).inspect_err(|fault| self.failure = Some(fault.clone()))?;
        self.answers.retain(|(_, rows)| rows.len() <= MOST_WAITING);
        self.answers.drain(..self.answers.len().saturating_sub(MOST_ANSWERS));
        for ((statement, is_wanted), (rows, changed)) in statements.into_iter().zip(wanted).zip(replies) {
            self.changed = changed;
            self.answers.extend(is_wanted.then_some((statement, rows)));
        }
        Ok(())
    }
}
