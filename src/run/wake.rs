//! What wakes the loop from outside: signals, and changes to the files that it reads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use signal_hook::consts::{SIGINT, SIGTERM};
use weir_runner::Control;
use weir_sources::Feed;

use super::Message;
use crate::workspace::Workspace;

/// A file is created before it is written, and a checkout writes many. Changes are told once they have
/// paused for this long, or at the latest after the longer time.
const QUIET: Duration = Duration::from_millis(10);
const LONGEST_BURST: Duration = Duration::from_secs(1);

/// Passes on SIGINT and SIGTERM until it is dropped. The first stops `interrupted`.
pub(super) struct Signals(signal_hook::iterator::Handle);

impl Signals {
    pub(super) fn start(post: Sender<Message>, interrupted: Control) -> std::io::Result<Self> {
        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
        let handle = signals.handle();
        let pass_on = move |_| post.send(Message::Signal).map(|()| interrupted.stop()).ok();
        std::thread::spawn(move || signals.forever().try_for_each(pass_on));
        Ok(Self(handle))
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// An event is only a reason to look again. Where watching fails, the loop's timer still does.
pub(super) struct Files {
    watcher: Option<RecommendedWatcher>,
    wanted: Arc<Mutex<BTreeSet<PathBuf>>>,
}

impl Files {
    pub(super) fn new(post: Sender<Message>) -> Self {
        let wanted = Arc::<Mutex<BTreeSet<PathBuf>>>::default();
        let (changed, changes) = channel();
        let paths = Arc::clone(&wanted);
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let paths = paths.lock().unwrap_or_else(PoisonError::into_inner);
            let matters = |path: &PathBuf| {
                paths.iter().any(|wanted| wanted.starts_with(path) || path.parent() == Some(wanted))
            };
            // Our own reading causes events too.
            let is_change = |event: notify::Event| {
                event.need_rescan()
                    || (!matches!(event.kind, EventKind::Access(_)) && event.paths.iter().any(matters))
            };
            if event.is_ok_and(is_change) {
                let _ = changed.send(());
            }
        });
        std::thread::spawn(move || {
            while changes.recv().is_ok() {
                let first = Instant::now();
                while first.elapsed() < LONGEST_BURST && changes.recv_timeout(QUIET).is_ok() {}
                let _ = post.send(Message::Changed);
            }
        });
        Self { watcher: watcher.ok(), wanted }
    }

    /// Call it before each read: folders come, go and are replaced.
    pub(super) fn watch(&mut self, workspace: &Workspace) {
        let Some(watcher) = &mut self.watcher else { return };
        let wanted = paths_read_by(workspace);
        // Editors replace a file instead of writing it, so it is its folder that is watched.
        let folders: BTreeSet<&Path> =
            wanted.iter().filter_map(|path| path.ancestors().find(|path| path.is_dir())).collect();
        *self.wanted.lock().unwrap_or_else(PoisonError::into_inner) = wanted.clone();
        for folder in folders {
            let _ = watcher.watch(folder, RecursiveMode::NonRecursive);
        }
    }
}

fn paths_read_by(workspace: &Workspace) -> BTreeSet<PathBuf> {
    let config = &workspace.config;
    let mut paths: BTreeSet<PathBuf> =
        workspace.sources().iter().flat_map(|source| source.watched(&workspace.context)).collect();
    for feed in [&config.supplies, &config.gates, &config.usage].into_iter().flat_map(|feeds| feeds.values())
    {
        if let Feed::Path(path) = feed {
            paths.insert(workspace.root().join(path));
        }
    }
    if config.sources.is_none() {
        paths.extend(["tasks", ".beads", "backlog"].map(|tracker| workspace.root().join(tracker)));
    }
    // A merge that accepts delivered work moves a branch.
    paths.extend(workspace.repo.iter().map(|repo| repo.root().join(".git/refs/heads")));
    paths.insert(workspace.config_path.clone());
    paths.extend(paths.iter().flat_map(|path| weir_sources::link_targets(path)).collect::<Vec<_>>());
    paths
}
