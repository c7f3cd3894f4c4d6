//! The `[source]` tables: which keys go with which kind of tracker.

use std::fmt::Display;

use jiff::SignedDuration;
use weir_sources::github::{Issues, Repository};
use weir_sources::{Feed, Source, Tracker};

use super::build::{Checked, fault};
use super::values::{self, ApiUrl, FeedKeys, Timeout};
use super::{Fault, file};

pub(super) fn source(name: &str, keys: &file::Source) -> Checked<Source> {
    let is_github = keys.kind == Tracker::GitHub;
    // Each key, whether it is given, and whether this kind takes it.
    let special = [
        ("path", keys.path.is_some(), !is_github),
        ("command", keys.command.is_some(), !is_github && !keys.kind.reads_folder()),
        ("repo", keys.repo.is_some(), is_github),
        ("label", keys.label.is_some(), is_github),
        ("api_url", keys.api_url.is_some(), is_github),
    ];
    if let Some((key, ..)) = special.iter().find(|(_, is_given, is_taken)| *is_given && !is_taken) {
        let instead = if is_github { "repo" } else { "path" };
        return Err(at(name, key, format!("a {} source takes a `{instead}`, and no `{key}`", keys.kind)));
    }
    let close = keys.close.clone().map(|argv| argv.0);
    if close.as_ref().is_some_and(|argv| !argv.iter().any(|word| word.contains("{id}"))) {
        return Err(at(name, "close", "`close` must name the task with `{id}`"));
    }
    let feed = if is_github { issues(name, keys)? } else { feed(name, keys)? };
    Ok(Source { name: name.to_owned(), tracker: keys.kind, feed, close })
}

fn feed(name: &str, keys: &file::Source) -> Checked<Feed> {
    let mut given = FeedKeys {
        path: keys.path.clone(),
        command: keys.command.clone(),
        every: keys.every,
        timeout: keys.timeout,
    };
    if given.path.is_none() && given.command.is_none() {
        match keys.kind.default_feed() {
            Some(Feed::Path(path)) => given.path = Some(path),
            Some(Feed::Command { argv, every, .. }) => {
                given.command = Some(values::Argv(argv));
                given.every.get_or_insert(values::Length(every));
            }
            Some(Feed::GitHub(_)) | None => {}
        }
    }
    Ok(values::Feed::try_from(given).map_err(|message| at(name, "path", message))?.0)
}

fn issues(name: &str, keys: &file::Source) -> Checked<Feed> {
    let repo = keys.repo.as_ref().ok_or_else(|| at(name, "repo", "it needs `repo = \"owner/name\"`"))?;
    let label = keys.label.as_deref().unwrap_or("weir").trim();
    // GitHub would take these for no filter, and for several labels.
    if label.is_empty() || label.contains(',') {
        return Err(at(name, "label", "`label` is the name of one label, with no comma"));
    }
    Ok(Feed::GitHub(Box::new(Issues {
        repository: repository(repo, &keys.api_url, keys.timeout).map_err(|why| at(name, "repo", why))?,
        label: label.to_owned(),
        every: keys.every.map_or(SignedDuration::from_secs(30), |every| every.0),
    })))
}

pub(super) fn repository(
    name: &str,
    api: &Option<ApiUrl>,
    timeout: Option<Timeout>,
) -> Result<Repository, weir_sources::Error> {
    let mut repository = Repository::new(name, api.clone().map(|api| api.0).unwrap_or_default())?;
    repository.timeout = timeout.map_or(repository.timeout, |timeout| timeout.0);
    Ok(repository)
}

fn at(name: &str, key: &str, message: impl Display) -> Fault {
    fault(&["source", name, key], format!("source {name}: {message}"))
}
