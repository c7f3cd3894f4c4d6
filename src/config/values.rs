//! Values of `weir.toml` that are checked as they are read, so that an error has their line.

use std::path::PathBuf;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Deserialize;

/// Declares a newtype that only holds values for which `$holds`.
macro_rules! checked {
    ($(#[$meta:meta])* $name:ident($inner:ty) from $from:literal, $value:ident => $holds:expr, $message:literal) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Deserialize, JsonSchema)]
        #[serde(try_from = $from)]
        pub struct $name(pub $inner);

        impl TryFrom<$inner> for $name {
            type Error = String;

            fn try_from($value: $inner) -> Result<Self, String> {
                if $holds { Ok(Self($value)) } else { Err(format!($message)) }
            }
        }
    };
}

checked!(#[derive(Copy)] Number(f64) from "f64", value => is_plain(value), "{value} is out of range");
checked!(#[derive(Copy)] Positive(f64) from "f64", value => is_plain(value) && value > 0.0, "{value} is not above 0");
checked!(#[derive(Copy)] Share(f64) from "f64", value => (0.0..=1.0).contains(&value),
    "{value} is not a share from 0 to 1: write 0.1 for 10%");
checked!(#[derive(Copy)] Count(u32) from "u32", value => value > 0, "it must be 1 or more");
checked!(Argv(Vec<String>) from "Vec<String>", value => value.first().is_some_and(|program| !program.is_empty()),
    "a command is a list that starts with a program, such as [\"cargo\", \"test\"]");

/// Sums of such numbers stay finite.
pub fn is_plain(number: f64) -> bool {
    number.abs() <= 1e12
}

/// A duration of up to ten years, such as `50m`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Length(#[schemars(with = "String")] pub SignedDuration);

impl TryFrom<String> for Length {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match weir_sources::parse_duration(&text).map_err(|error| error.to_string())? {
            length if length.is_negative() || length.as_hours() > 24 * 3660 => {
                Err(format!("`{text}` is out of range"))
            }
            length => Ok(Self(length)),
        }
    }
}

/// A duration above zero.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "Length")]
pub struct Timeout(#[schemars(with = "String")] pub SignedDuration);

impl TryFrom<Length> for Timeout {
    type Error = &'static str;

    fn try_from(Length(length): Length) -> Result<Self, Self::Error> {
        length.is_positive().then_some(Self(length)).ok_or("it must be longer than 0s")
    }
}

/// The address of GitHub's API, or of an Enterprise Server's.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct ApiUrl(#[schemars(with = "String")] pub weir_sources::github::Api);

impl TryFrom<String> for ApiUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self).map_err(|why| format!("`api_url`: {why}"))
    }
}

/// A duration, or the one word that its key allows instead.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct WordOr(String);

impl WordOr {
    /// `None` for `word`.
    pub fn length(&self, word: &str) -> Result<Option<SignedDuration>, String> {
        if self.0.trim().eq_ignore_ascii_case(word) {
            return Ok(None);
        }
        Length::try_from(self.0.clone())
            .map(|length| Some(length.0))
            .map_err(|why| format!("{why}, or write `{word}`"))
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a text or a list of them")]
pub enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl OneOrMore {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::More(more) => more,
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a command such as [\"./grade.sh\"], or { agent = \"NAME\" }"
)]
pub enum Judge {
    Command(Argv),
    Agent { agent: String },
}

/// `{ path = "file" }`, or `{ command = ["argv"], every = "5m", timeout = "30s" }`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "FeedKeys")]
pub struct Feed(#[schemars(with = "FeedKeys")] pub weir_sources::Feed);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a feed, such as { path = \"file\" } or { command = [\"argv\"] }")]
pub struct FeedKeys {
    pub path: Option<PathBuf>,
    pub command: Option<Argv>,
    /// How long the command's output is kept.
    pub every: Option<Length>,
    pub timeout: Option<Timeout>,
}

impl TryFrom<FeedKeys> for Feed {
    type Error = &'static str;

    fn try_from(keys: FeedKeys) -> Result<Self, Self::Error> {
        Ok(Self(match keys {
            FeedKeys { path: Some(path), command: None, every: None, timeout: None } => {
                weir_sources::Feed::Path(path)
            }
            FeedKeys { path: None, command: Some(Argv(argv)), every, timeout } => {
                weir_sources::Feed::Command {
                    argv,
                    every: every.map_or(SignedDuration::from_mins(5), |every| every.0),
                    timeout: timeout.map_or(SignedDuration::from_secs(30), |timeout| timeout.0),
                }
            }
            FeedKeys { path: Some(_), command: None, .. } => {
                return Err("`every` and `timeout` go with a `command`");
            }
            FeedKeys { .. } => return Err("give either `path` or `command`"),
        }))
    }
}
