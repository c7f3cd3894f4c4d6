//! Loads `weir.toml`, one way for every command.

mod build;
mod file;
mod settings;
mod sources;
mod values;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
pub use file::Deliver;
use jiff::SignedDuration;
pub use settings::Setting;
use toml::de::{DeTable, DeValue};
use weir_core::Policy;
use weir_core::report::{Arm, Arms};
use weir_sources::{Feed, Source};

use crate::failure::{suggestion, usage};

pub const FILE_NAME: &str = "weir.toml";
pub const DEFAULT_TIMEOUT: SignedDuration = SignedDuration::from_mins(50);
const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone)]
pub struct Config {
    pub ledger: Option<String>,
    pub policy: Policy,
    /// With `None`, trackers are found by themselves.
    pub sources: Option<Vec<Source>>,
    /// Feeds by lane, gate, pool and agent.
    pub supplies: BTreeMap<String, Feed>,
    pub gates: BTreeMap<String, Feed>,
    pub usage: BTreeMap<String, Feed>,
    pub history: BTreeMap<String, Feed>,
    pub agents: BTreeMap<String, Agent>,
    pub run: Run,
    pub notify: Option<Vec<String>>,
    pub experiments: BTreeMap<String, Experiment>,
    origin: Origin,
}

#[derive(Debug, Clone)]
pub struct Agent {
    pub timeout: SignedDuration,
    pub model: Option<String>,
    /// How weir starts it, if it does.
    pub launch: Option<weir_runner::Agent>,
}

#[derive(Debug, Clone)]
pub struct Run {
    /// Sessions get worktrees and branches.
    pub isolated: bool,
    pub deliver: Deliver,
    pub base: Option<String>,
    pub remote: Option<String>,
    pub pulls: Option<weir_sources::github::Repository>,
    pub check: Option<Vec<String>>,
    pub setup: Option<Vec<String>>,
    pub copy: Vec<PathBuf>,
    pub judge: Option<weir_runner::Judge>,
    pub lease: SignedDuration,
}

#[derive(Debug, Clone)]
pub struct Experiment {
    pub share: f64,
    pub set: Vec<Setting>,
}

/// What a config was made from, so that it can be made again with settings changed.
#[derive(Debug, Clone)]
struct Origin {
    path: PathBuf,
    text: String,
    settings: Vec<Setting>,
    in_git: bool,
}

/// A value that is wrong, and the keys that lead to it.
struct Fault {
    keys: Vec<String>,
    message: String,
}

impl Config {
    pub fn read_text(path: &Path) -> Result<String> {
        let (mut bytes, place) = (Vec::new(), path.display());
        let read =
            std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| usage(format!("{place}: {error}")))? as u64 > MAX_BYTES {
            return Err(usage(format!("{place}: a config is at most 1 MiB")));
        }
        String::from_utf8(bytes).map_err(|error| {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            usage(format!("{place}:{line}: this is not UTF-8 text; save it as UTF-8"))
        })
    }

    /// An empty text gives the defaults. `path` is only for messages.
    pub fn parse(path: &Path, text: String, in_git: bool) -> Result<Self> {
        let origin = Origin { path: path.to_owned(), text, settings: Vec::new(), in_git };
        let file = toml::from_str(&origin.text)
            .map_err(|error| origin.error(error.span().map(|span| span.start), &explain(error.message())))?;
        let config = build::build(file, &origin).map_err(|fault| origin.fault(&fault))?;
        for (name, experiment) in &config.experiments {
            config.changed(&experiment.set).map_err(|message| {
                origin.fault(&Fault { keys: vec!["experiment".into(), name.clone(), "set".into()], message })
            })?;
        }
        Ok(config)
    }

    pub fn text(&self) -> &str {
        &self.origin.text
    }

    /// This config with some values replaced, as by `--set`.
    pub fn with(&self, settings: &[Setting]) -> Result<Self> {
        let changed = self.changed(settings).map_err(|message| usage(format!("--set: {message}")))?;
        let is_known = |pool: &String| {
            self.policy.pools.contains_key(pool)
                || changed.policy.agents.values().any(|agent| agent.pool.as_ref() == Some(pool))
        };
        match settings.iter().filter_map(Setting::pool).find(|pool| !is_known(pool)) {
            Some(pool) => Err(usage(format!("--set: there is no pool `{pool}`"))),
            None => Ok(changed),
        }
    }

    fn changed(&self, settings: &[Setting]) -> Result<Self, String> {
        let origin = Origin { settings: [&self.origin.settings, settings].concat(), ..self.origin.clone() };
        let mut table: toml::Table =
            origin.text.parse().map_err(|error: toml::de::Error| error.to_string())?;
        origin.settings.iter().try_for_each(|setting| setting.apply(&mut table))?;
        let keys = || settings.iter().map(Setting::key).collect::<Vec<_>>().join(", ");
        let file = table.try_into().map_err(|error| format!("{}: {}", keys(), explain(error.message())))?;
        build::build(file, &origin).map_err(|fault| format!("{}: {}", fault.keys.join("."), fault.message))
    }

    /// The policy for a claim in these arms, if it is not the configured one.
    pub fn treatment(&self, arms: &Arms) -> Result<Option<Policy>> {
        let treated = self.experiments.iter().filter(|(name, _)| arms.get(*name) == Some(&Arm::Treatment));
        let settings: Vec<Setting> = treated.flat_map(|(_, experiment)| experiment.set.clone()).collect();
        if settings.is_empty() {
            return Ok(None);
        }
        Ok(Some(Policy { quality_floor: self.policy.quality_floor, ..self.with(&settings)?.policy }))
    }

    /// Of its sessions, and of the lease of its claims.
    pub fn timeout(&self, agent: &str) -> SignedDuration {
        self.agents.get(agent).map_or(DEFAULT_TIMEOUT, |agent| agent.timeout)
    }
}

/// The JSON Schema of `weir.toml`, for editors.
pub fn schema() -> schemars::Schema {
    let mut schema =
        schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<file::File>();
    schema.insert("title".to_owned(), FILE_NAME.into());
    schema
}

impl Origin {
    /// The line itself is not quoted: it may hold a password.
    fn error(&self, offset: Option<usize>, message: &str) -> anyhow::Error {
        let line = offset.map(|offset| line_at(self.text.as_bytes(), offset));
        usage(format!(
            "{}{}: {message}",
            self.path.display(),
            line.map(|line| format!(":{line}")).unwrap_or_default()
        ))
    }

    /// Points at the last of the fault's keys that the file has.
    fn fault(&self, fault: &Fault) -> anyhow::Error {
        let document = DeTable::parse(&self.text).ok().map(|table| DeValue::Table(table.into_inner()));
        let (mut value, mut offset) = (document.as_ref(), None);
        for key in &fault.keys {
            let inner = value
                .and_then(|value| value.get(key.as_str()).or_else(|| value.get(key.parse::<usize>().ok()?)));
            offset = inner.map(|inner| inner.span().start).or(offset);
            value = inner.map(|inner| inner.get_ref());
        }
        self.error(offset, &fault.message)
    }
}

fn line_at(text: &[u8], offset: usize) -> usize {
    text.iter().take(offset).filter(|byte| **byte == b'\n').count() + 1
}

/// Turns serde's "unknown field `timout`, expected one of …" into advice.
fn explain(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let what = match message {
        _ if message.starts_with("unknown field") => "key",
        _ if message.starts_with("unknown variant") => "value",
        _ if message.starts_with("invalid type: string") && message.ends_with("a sequence") => {
            return format!("{message}: write a list, such as [\"cargo\", \"test\"]");
        }
        _ if message.starts_with("invalid type: integer") && message.ends_with("a string") => {
            return format!("{message}: put it in quotes, and give a duration its unit, as in \"50m\"");
        }
        _ => {
            #[rustfmt::skip]
            let words = [
                ("missing field", "missing key"), ("expected u32", "expected a whole number"),
                ("expected f64", "expected a number"), ("expected a boolean", "expected true or false"),
                ("cannot recurse further; max recursion depth met", "nested deeper than the limit of 80"),
            ];
            let plain = words.iter().fold(message.to_owned(), |text, (from, to)| text.replace(from, to));
            let is_quoted = message.starts_with("invalid type: string") && plain != message;
            return if is_quoted { format!("{plain}, without quotes") } else { plain };
        }
    };
    let (word, known): (&str, Vec<&str>) = (quoted.next().unwrap_or_default(), quoted.collect());
    match suggestion(word, known.iter().copied()) {
        hint if hint.is_empty() => format!("unknown {what} `{word}`; it can be: {}", known.join(", ")),
        hint => format!("unknown {what} `{word}`{hint}"),
    }
}
