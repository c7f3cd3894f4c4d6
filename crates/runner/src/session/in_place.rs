//! A session in the workspace itself, where weir only looks.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Evidence, Session};
use crate::git::Git;
use crate::{Error, Repo};

/// A larger file is known by its size and time, so that it does not delay the agent's start.
const LARGEST_READ: u64 = 1 << 20;

impl Session<'_> {
    pub(super) fn in_place(&mut self) -> Result<(), Error> {
        let (site, workspace) = (self.site(), &self.runner.workspace);
        let before = Repo::find(workspace).map(Look::at).transpose()?;
        let feed = self.job.publishes.as_ref().map(|feed| workspace.join(feed));
        let answer = self.ask(&site, &self.job.brief, feed)?;
        let evidence = before.map_or(Ok(Evidence::Unknown), |before| self.compare(&before))?;
        self.verify(&site, &answer, evidence)
    }

    fn compare(&self, before: &Look) -> Result<Evidence, Error> {
        let (repo, workspace) = (&before.repo, &self.runner.workspace);
        let (git, after) = (repo.git(), Look::at(repo.clone())?);
        let committed = match (&before.head, &after.head) {
            (Some(before), Some(after)) => git.differences(before, after)?,
            (None, Some(_)) => return Ok(Evidence::Changed),
            (_, None) => BTreeMap::new(),
        };
        let not_work = self.job.own_file.iter().chain([&self.runner.state]);
        let not_work: Vec<_> = not_work.filter_map(|path| repo.name_of(workspace, path)).collect();
        let mut suspects = before.uncommitted.keys().chain(after.uncommitted.keys()).chain(committed.keys());
        let changed = suspects.any(|name| {
            let same =
                before.uncommitted.get(name).is_some_and(|was| *was == Content::of(&repo.root().join(name)));
            !same && !not_work.iter().any(|other| name.starts_with(other))
        });
        if changed {
            return Ok(Evidence::Changed);
        }
        // A workspace that a repository around it ignores is outside git in all but name.
        let literal_off = Git::at(workspace).with_env("GIT_LITERAL_PATHSPECS", "0");
        let ignored = workspace.canonicalize().is_ok_and(|real| real != repo.root())
            && literal_off.call(["check-ignore", "--quiet", "."]).answer()?.is_some();
        Ok(if ignored { Evidence::Unknown } else { Evidence::Unchanged })
    }
}

/// A checkout at one moment.
struct Look {
    repo: Repo,
    head: Option<String>,
    uncommitted: BTreeMap<PathBuf, Content>,
}

impl Look {
    fn at(repo: Repo) -> Result<Self, Error> {
        let git = repo.git();
        let with_content = |name: PathBuf| (name.clone(), Content::of(&repo.root().join(name)));
        let uncommitted = git.uncommitted("all")?.into_iter().map(with_content).collect();
        Ok(Self { head: git.commit_of("HEAD")?, uncommitted, repo })
    }
}

#[derive(PartialEq)]
enum Content {
    Missing,
    Hashed(blake3::Hash),
    Unread { length: u64, modified: Option<SystemTime> },
}

impl Content {
    fn of(path: &Path) -> Self {
        let Ok(facts) = path.symlink_metadata() else { return Self::Missing };
        let hash = || Some(blake3::Hasher::new().update_reader(File::open(path).ok()?).ok()?.finalize());
        let hashed = (facts.is_file() && facts.len() <= LARGEST_READ).then(hash).flatten();
        hashed.map_or(Self::Unread { length: facts.len(), modified: facts.modified().ok() }, Self::Hashed)
    }
}
