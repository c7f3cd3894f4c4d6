//! The files whose changes weir does not merge by itself.

use std::path::{Path, PathBuf};

use weir_runner::Judge;
use weir_sources::Feed;

use crate::workspace::Workspace;

const INTERPRETERS: [&str; 9] = ["sh", "bash", "dash", "zsh", "python", "python3", "node", "ruby", "perl"];

impl Workspace {
    /// What an agent could edit to get its work accepted, to close other tasks, to open a gate or to lift a
    /// quota. Also the scripts that weir runs with all of its own variables.
    pub(super) fn protected_paths(&self) -> Vec<PathBuf> {
        let (config, sources) = (&self.config, self.sources());
        let mut paths = vec![self.config_path.clone()];
        let trackers = sources.iter().map(|source| &source.feed);
        for feed in trackers.chain(config.gates.values()).chain(config.usage.values()) {
            match feed {
                Feed::Path(path) => paths.push(path.clone()),
                // As in `cat tasks.json`.
                Feed::Command { argv, .. } => {
                    paths.extend(argv.iter().map(PathBuf::from).filter(|it| self.root().join(it).is_file()))
                }
                Feed::GitHub(_) => {}
            }
        }
        let feeds = config.supplies.values().chain(config.history.values()).filter_map(|feed| match feed {
            Feed::Command { argv, .. } => Some(argv),
            Feed::Path(_) | Feed::GitHub(_) => None,
        });
        let judge = config.run.judge.iter().filter_map(|judge| match judge {
            Judge::Command(argv) => Some(argv),
            Judge::Agent(_) => None,
        });
        let closers = sources.iter().flat_map(|source| &source.close);
        let others = [&config.run.check, &config.run.setup, &config.notify].into_iter().flatten();
        paths.extend(feeds.chain(judge).chain(closers).chain(others).filter_map(|argv| script_of(argv)));
        paths
    }
}

/// The file that a command runs, as in `./check.sh` or `sh check.sh`. Its other arguments may well be the work.
pub fn script_of(argv: &[String]) -> Option<PathBuf> {
    let (program, args) = argv.split_first()?;
    if INTERPRETERS.iter().any(|name| Path::new(program).ends_with(name)) {
        let names_no_script =
            |arg: &&String| arg.starts_with('-') && (arg.ends_with(['c', 'm']) || *arg == "--test");
        let mut before_code = args.iter().take_while(|arg| !names_no_script(arg));
        return before_code.find(|arg| !arg.starts_with('-')).map(PathBuf::from);
    }
    program.contains('/').then(|| program.into())
}
