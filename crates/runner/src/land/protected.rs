//! What an agent may not change without a person seeing it: weir's config, and tasks other than its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Lander;
use crate::Error;

/// A file's records, by id. Those without one are under `None`.
type Records = BTreeMap<Option<String>, Vec<Value>>;

impl Lander<'_> {
    /// Those of the `changes` from `base` to `tree` that need a review.
    pub(super) fn protected_files<'c>(
        &self,
        changes: &'c BTreeMap<PathBuf, u8>,
        own_file: Option<&Path>,
        base: &str,
        tree: &str,
    ) -> Result<Vec<&'c PathBuf>, Error> {
        let names =
            |path| [self.name_of(path), self.isolation.repo.name_of_link(&self.runner.workspace, path)];
        let places = self.landing.protected.iter().map(PathBuf::as_path).flat_map(names).flatten();
        let places: Vec<PathBuf> = places.map(|place| folded(&place)).collect();
        let mut touched = Vec::new();
        for (file, &how) in changes {
            let name = folded(file);
            if !places.iter().any(|place| name.starts_with(place)) {
                continue;
            }
            let is_own = own_file == Some(file);
            let is_shared = places.contains(&name) || name.extension().is_some_and(|kind| kind == "jsonl");
            let allowed = match how {
                b'M' if is_shared => {
                    let own = self.landing.work.id.as_deref().filter(|_| is_own);
                    keeps_records(&self.content(base, file)?, &self.content(tree, file)?, own)
                }
                _ => !is_shared && (is_own || how == b'A'),
            };
            if !allowed {
                touched.push(file);
            }
        }
        Ok(touched)
    }

    fn content(&self, tree: &str, file: &Path) -> Result<Vec<u8>, Error> {
        let mut name = std::ffi::OsString::from(format!("{tree}:"));
        name.push(file);
        self.git.call(["cat-file", "blob"]).args([name]).run()
    }
}

/// Some file systems take `WEIR.toml` for `weir.toml`.
fn folded(path: &Path) -> PathBuf {
    path.as_os_str().to_ascii_lowercase().into()
}

/// Whether a file of many tasks only gained new ones, or changed the one called `own`.
///
/// Added lines are not harmless as such: a later record with an old id takes that task's place.
fn keeps_records(before: &[u8], after: &[u8], own: Option<&str>) -> bool {
    let (Some(before), Some(after)) = (records(before), records(after)) else { return false };
    let own = own.map(str::to_lowercase);
    before.get(&None) == after.get(&None)
        && before.iter().all(|(id, was)| *id == own || after.get(id) == Some(was))
}

/// Reads a JSON list or JSON Lines. Anything else, such as `weir.toml`, has no records.
fn records(content: &[u8]) -> Option<Records> {
    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
    let mut records = Records::new();
    for value in serde_json::Deserializer::from_slice(content).into_iter() {
        let values = match value.ok()? {
            Value::Array(values) => values,
            value => vec![value],
        };
        for record in values {
            let id = record.get("uuid").or(record.get("id"));
            let id = id.map(|id| id.as_str().map_or_else(|| id.to_string(), |id| id.trim().to_lowercase()));
            records.entry(id).or_default().push(record);
        }
    }
    Some(records)
}
