//! What went wrong, with and without its place.

use serde::{Deserialize, Serialize};
use weir_core::Problem;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A fault in a file or command.
    #[error("{0}")]
    At(Problem),
    /// A fault in a value that the caller passed, whose place only the caller knows.
    #[error("{0}")]
    Invalid(String),
}

/// A fault as a parser sees it, before it is known which file or command the text came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fault {
    pub line: Option<u32>,
    pub message: String,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self { line: None, message: message.into() }
    }

    pub fn on(self, line: impl Into<Option<u32>>) -> Self {
        Self { line: line.into(), ..self }
    }

    pub fn at(self, path: impl Into<String>) -> Problem {
        Problem { path: path.into(), line: self.line, message: self.message }
    }

    pub fn error_at(self, path: impl Into<String>) -> Error {
        Error::At(self.at(path))
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::new(match error.kind() {
            std::io::ErrorKind::NotFound => "does not exist".to_owned(),
            _ => error.to_string(),
        })
    }
}

impl From<rustix::io::Errno> for Fault {
    fn from(errno: rustix::io::Errno) -> Self {
        std::io::Error::from(errno).into()
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let cause =
            if cause == "recursion limit exceeded" { "nested deeper than the limit of 127" } else { cause };
        let kind = if error.is_data() { "unexpected JSON" } else { "invalid JSON" };
        let message = format!("{kind} at column {}: {}", error.column(), shorten(cause, 200));
        Self::new(message).on(u32::try_from(error.line()).ok())
    }
}

/// A user's text, quoted for a message: on one line, and short.
pub(crate) fn quote(text: &str) -> String {
    format!("`{}`", shorten(text, 80))
}

pub(crate) fn shorten(text: &str, most: usize) -> String {
    let mut letters = text.trim().chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    let mut short: String = letters.by_ref().take(most).collect();
    short.extend(letters.next().map(|_| '…'));
    short
}
