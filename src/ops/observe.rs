//! Reads every source and feed. Commands run side by side, and never inside a ledger transaction.

use std::collections::BTreeMap;
use std::thread::{Scope, ScopedJoinHandle};

use anyhow::Result;
use weir_core::{Listing, Observations};
use weir_ledger::Ledger;
use weir_sources::{Feed, Source};

use crate::workspace::Workspace;

impl Workspace {
    /// History feeds go into `ledger` as they are read.
    pub(super) fn observe(&self, ledger: &mut Ledger) -> Result<Observations> {
        let (config, context, sources) = (&self.config, &self.context, self.sources());
        let cursors = self.history_cursors(ledger)?;
        std::thread::scope(|scope| {
            let listings =
                sources.iter().map(|source| (&source.name, start(scope, &source.feed, || self.list(source))));
            let listings: Vec<_> = listings.collect();
            let supplies = start_each(scope, &config.supplies, |_, feed| feed.supply(context, self.now));
            let gates = start_each(scope, &config.gates, |_, feed| {
                feed.number(context).map_err(|error| error.to_string())
            });
            let usage = start_each(scope, &config.usage, |_, feed| {
                feed.usage(context).map_err(|error| error.to_string())
            });
            let history =
                start_each(scope, &config.history, |agent, feed| feed.history(context, cursors.get(agent)));
            let mut seen = Observations {
                listings: finish(listings),
                gates: finish(gates),
                usage: finish(usage),
                in_base: self.has_own_base().then(BTreeMap::new),
                ..Observations::default()
            };
            for (lane, (supply, problems)) in finish(supplies) {
                seen.supplies.insert(lane, supply);
                seen.problems.extend(problems);
            }
            self.import_history(ledger, finish(history), &cursors, &mut seen)?;
            Ok(seen)
        })
    }

    fn list(&self, source: &Source) -> Listing {
        self.memo.as_ref().map_or_else(|| source.read(&self.context), |memo| memo.read(source, &self.context))
    }
}

enum Read<'scope, T> {
    Running(ScopedJoinHandle<'scope, T>),
    /// A file is read in less time than a thread takes to start.
    Later(Box<dyn FnOnce() -> T + 'scope>),
}

fn start<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    feed: &Feed,
    read: impl FnOnce() -> T + Send + 'scope,
) -> Read<'scope, T> {
    if matches!(feed, Feed::Path(_)) { Read::Later(Box::new(read)) } else { Read::Running(scope.spawn(read)) }
}

fn start_each<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    feeds: &'scope BTreeMap<String, Feed>,
    read: impl Fn(&str, &Feed) -> T + Copy + Send + 'scope,
) -> Vec<(&'scope String, Read<'scope, T>)> {
    feeds.iter().map(|(name, feed)| (name, start(scope, feed, move || read(name, feed)))).collect()
}

fn finish<T>(reads: Vec<(&String, Read<'_, T>)>) -> BTreeMap<String, T> {
    let result = |read| match read {
        Read::Running(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Read::Later(read) => read(),
    };
    reads.into_iter().map(|(name, read)| (name.clone(), result(read))).collect()
}
