//! What can go wrong with a ledger.

use weir_core::{Outcome, SessionId};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("ledger {place}: {cause}")]
    Database { place: String, cause: String },
    /// Trying again later may work.
    #[error("ledger {place}: {cause}")]
    Unreachable { place: String, cause: String },
    #[error("ledger {place}: {cause}; the change may or may not have been kept")]
    Uncertain { place: String, cause: String },
    #[error("{0}")]
    BadAddress(String),
    #[error(
        "ledger {place} has format {found}, and this weir knows only format {}: upgrade weir",
        crate::FORMAT
    )]
    Newer { place: String, found: i64 },
    #[error("the ledger holds a record that cannot be read: {0}")]
    Damaged(String),
    #[error("there is no session {0}")]
    NoSuchSession(SessionId),
    #[error("session {0} lost its lease: the work was leased again")]
    LeaseLost(SessionId),
    #[error("session {session} has already ended as `{}`", outcome.map_or("unknown", Outcome::as_str))]
    Ended { session: SessionId, outcome: Option<Outcome> },
    #[error("session {0} has been renewed for as long as a session may run: finish it")]
    Overdue(SessionId),
    #[error("the ledger is not empty, and an import does not merge")]
    NotEmpty,
    #[error("line {line} of the export: {cause}")]
    BadExport { line: usize, cause: String },
    #[error("cannot write the export")]
    Io(#[from] std::io::Error),
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}
