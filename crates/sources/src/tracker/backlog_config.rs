//! The few settings of a Backlog.md project that decide what its tasks mean.

use std::path::{Path, PathBuf};

use serde::Serialize;
use weir_core::Problem;

use crate::error::Fault;
use crate::format::decode;
use crate::format::yaml::Mapping;
use crate::{Context, file};

/// At the project's root, this file replaces the folder's own and can name the folder.
pub(super) const ROOT_CONFIG: &str = "backlog.config.yml";

pub(super) const FOLDER_CONFIGS: [&str; 2] = ["config.yml", "config.yaml"];

#[derive(Serialize)]
pub(super) struct Config {
    pub prefix: String,
    /// Never empty.
    pub statuses: Vec<String>,
}

impl Config {
    pub fn load(cx: &Context, source: &Path) -> Result<Self, Problem> {
        let folder = cx.root.join(source);
        // The project may lie deeper in the workspace, or outside it.
        let at_root = folder.ancestors().skip(1).find(|root| {
            root.join(ROOT_CONFIG).exists()
                && named_folder(root)
                    .map_or(folder.parent() == Some(root), |named| root.join(named) == folder)
        });
        let inside = FOLDER_CONFIGS.iter().map(|name| folder.join(name));
        let path =
            at_root.map(|root| root.join(ROOT_CONFIG)).into_iter().chain(inside).find(|path| path.exists());
        match path {
            Some(path) => file::read(&path)
                .and_then(|bytes| Self::parse(&decode(&bytes)?))
                .map_err(|fault| fault.at(cx.show(&path))),
            None => Ok(Self::new(None, Vec::new())),
        }
    }

    fn parse(text: &str) -> Result<Self, Fault> {
        Ok(Self::new(setting(text, "task_prefix")?.pop(), setting(text, "statuses")?))
    }

    fn new(prefix: Option<String>, mut statuses: Vec<String>) -> Self {
        if statuses.is_empty() {
            statuses = ["To Do", "In Progress", "Done"].map(String::from).into();
        }
        Self { prefix: prefix.unwrap_or_else(|| "task".to_owned()), statuses }
    }

    pub fn last_status(&self) -> &str {
        self.statuses.last().expect("there is always a status")
    }
}

/// The folder that the config at `root` names.
pub(super) fn named_folder(root: &Path) -> Option<PathBuf> {
    let bytes = file::read(&root.join(ROOT_CONFIG)).ok()?;
    setting(&decode(&bytes).ok()?, "backlog_directory").ok()?.pop().map(PathBuf::from)
}

/// The values of one setting. Backlog.md reads its config line by line, so the rest need not be valid YAML.
fn setting(text: &str, key: &str) -> Result<Vec<String>, Fault> {
    let is_key = |line: &str| line.strip_prefix(key).is_some_and(|rest| rest.trim_start().starts_with(':'));
    let mut lines = text.lines().zip(1..).skip_while(|(line, _)| !is_key(line));
    let Some((first, number)) = lines.next() else { return Ok(Vec::new()) };
    let rest = lines.map(|(line, _)| line).take_while(|line| !line.starts_with(char::is_alphabetic));
    let yaml = std::iter::once(first).chain(rest).collect::<Vec<_>>().join("\n");
    Ok(Mapping::parse(&yaml, number)?.fields.get(key).names().collect())
}
