//! The one place where errors become exit codes.

use std::fmt::Display;

/// Wrong usage or config, or a name that does not exist.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn usage(message: impl Display) -> anyhow::Error {
    Usage(message.to_string()).into()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Fine = 0,
    CouldNot = 1,
    Usage = 2,
    NothingToHandOut = 3,
    LeaseLost = 4,
}

impl Exit {
    pub fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(weir_ledger::Error::LeaseLost(_)) => Self::LeaseLost,
            Some(weir_ledger::Error::NoSuchSession(_)) => Self::Usage,
            _ if error.is::<Usage>() => Self::Usage,
            _ => Self::CouldNot,
        }
    }
}

/// "; did you mean `timeout`?", or nothing if no name is close.
pub fn suggestion<'a>(word: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    let likeness =
        |name: &'a str| (strsim::normalized_damerau_levenshtein(&word, &name.to_lowercase()), name);
    let closest = names
        .into_iter()
        .map(likeness)
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    closest.map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// "there is no agent `bobb`", with the closest name or else all of them.
pub fn no_such<'a>(what: &str, word: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.into_iter().collect();
    match suggestion(word, names.iter().copied()) {
        hint if hint.is_empty() && (1..=12).contains(&names.len()) => {
            format!("there is no {what} `{word}`; the names are: {}", names.join(", "))
        }
        hint => format!("there is no {what} `{word}`{hint}"),
    }
}
