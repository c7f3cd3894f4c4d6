//! Finds the work that a person means by a name.

use anyhow::{Result, anyhow};
use weir_core::{Observations, WorkId};
use weir_ledger::{ADHOC, Tx};

use crate::failure::{suggestion, usage};
use crate::workspace::Workspace;

impl Workspace {
    pub(super) fn resolve(&self, tx: &mut Tx<'_>, seen: &mut Observations, name: &str) -> Result<WorkId> {
        seen.listings.insert(ADHOC.to_owned(), tx.prompts()?);
        let offered: Vec<WorkId> = tx.open_offers()?.iter().map(|offer| offer.work.key()).collect();
        let tasks = seen.listings.iter().flat_map(|(source, listing)| {
            listing.tasks.iter().map(move |task| (source.as_str(), Some(task.id.as_str())))
        });
        let items = seen.supplies.iter().flat_map(|(lane, supply)| {
            supply.items().iter().map(move |item| (lane.as_str(), Some(item.id.as_str())))
        });
        let lanes = self.config.policy.lanes.keys().map(|lane| (lane.as_str(), None));
        let known = lanes.chain(tasks).chain(items).chain(offered.iter().map(|key| (key.source(), key.id())));
        find("work", name, known).map_err(|missing| {
            // Unknown is not absent: the name may be right.
            match seen
                .listings
                .get(WorkId::from(name).source())
                .and_then(|listing| listing.unreadable.as_ref())
            {
                Some(why) => anyhow!("cannot tell whether there is `{name}`: {why}"),
                None => missing,
            }
        })
    }
}

/// The one of `known`, each a source and an id, that `name` means: a whole name or a bare id, and only
/// failing that, either in another letter case.
pub(super) fn find<'a>(
    what: &str,
    name: &str,
    known: impl Iterator<Item = (&'a str, Option<&'a str>)> + Clone,
) -> Result<WorkId> {
    let whole = WorkId::from(name);
    for same in [str::eq, str::eq_ignore_ascii_case] {
        let same_id = |id: Option<&str>| id.zip(whole.id()).map_or(id == whole.id(), |(a, b)| same(a, b));
        let as_whole = known.clone().filter(|(source, id)| same(source, whole.source()) && same_id(*id));
        let as_bare = known.clone().filter(|(_, id)| id.is_some_and(|id| same(id, name)));
        let mut found: Vec<WorkId> = as_whole.map(|(source, id)| WorkId::new(source, id)).collect();
        if found.is_empty() {
            found.extend(as_bare.map(|(source, id)| WorkId::new(source, id)));
        }
        found.sort();
        found.dedup();
        match &found[..] {
            [] => {}
            [only] => return Ok(only.clone()),
            several => {
                let names: Vec<&str> = several.iter().map(WorkId::as_str).collect();
                return Err(usage(format!("`{name}` could be {}: give the whole name", names.join(" or "))));
            }
        }
    }
    let hint = suggestion(whole.id().unwrap_or(name), known.map(|(source, id)| id.unwrap_or(source)));
    Err(usage(format!("there is no {what} named `{name}`{hint}")))
}
