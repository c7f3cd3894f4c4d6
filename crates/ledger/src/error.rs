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
    #[error("a record cannot be read: {0}")]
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
    #[error("cannot copy the export")]
    Io(#[from] std::io::Error),
}

impl Error {
    /// The database cannot be reached now, and may be later.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Uncertain { .. })
    }

    /// Names the ledger that a damaged record is in.
    pub(crate) fn at(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Damaged(_) => Self::Database { place: place.to_string(), cause: self.to_string() },
            other => other,
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}
