//! Noticing that a person has merged a delivery, in whichever way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::names::WORK_TRAILER;
use super::{Git, Repo, path, text};
use crate::Isolation;
use crate::error::{At, Error};

/// Work that waits on a branch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Delivered {
    pub branch: String,
    pub tip: String,
    /// The commit of the base that `tip` builds on.
    pub base_tip: String,
}

/// Answers by a digest of all the commits that they depend on, so none can go stale.
type Answers = BTreeMap<String, bool>;

impl Isolation {
    /// Whether each delivery has reached the base: merged, squashed or rebased. It writes nothing to the repository.
    ///
    /// With `cache`, a folder, this is one git call as long as neither the base nor a branch has moved.
    pub fn merged(&self, deliveries: &[Delivered], cache: Option<&Path>) -> Result<Vec<bool>, Error> {
        if deliveries.is_empty() {
            return Ok(Vec::new());
        }
        let mut names = vec![self.home_of(&self.base)];
        names.extend(
            deliveries
                .iter()
                .flat_map(|one| [one.tip.clone(), one.base_tip.clone(), self.home_of(&one.branch)]),
        );
        let commits = self.repo.git().commits(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
        let Some((Some(base_now), commits)) = commits.split_first() else {
            return Err(self.no_base());
        };

        let repo = blake3::hash(self.repo.root().as_os_str().as_bytes()).to_hex();
        let file = cache.map(|folder| folder.join(format!("merged-{}.json", &repo[..16])));
        let stored = file.as_ref().and_then(|file| serde_json::from_slice(&fs::read(file).ok()?).ok());
        let (known, mut answers): (Answers, _) = (stored.unwrap_or_default(), Answers::new());
        let mut merged = Vec::new();
        for delivery in commits.as_chunks::<3>().0 {
            let key = blake3::hash(format!("{base_now} {delivery:?}").as_bytes()).to_hex().to_string();
            let answer = match (known.get(&key), delivery) {
                (Some(&answer), _) => answer,
                (None, [Some(tip), Some(from), head]) => {
                    self.repo.took(base_now, from, tip, head.as_deref())?
                }
                (None, _) => false,
            };
            answers.insert(key, answer);
            merged.push(answer);
        }
        if let Some(file) = file.filter(|_| answers != known) {
            // Without the cache, the next call is only slower.
            let _ = store(&file, &answers);
        }
        Ok(merged)
    }
}

impl Repo {
    /// Whether the commit `base` took in the work `from..tip`, whose branch is now at `head`.
    pub(crate) fn took(&self, base: &str, from: &str, tip: &str, head: Option<&str>) -> Result<bool, Error> {
        let git = self.git();
        if git.is_ancestor(tip, base)? {
            return Ok(true);
        }
        let since = log(&git, from, base)?;
        if since.is_empty() {
            return Ok(false);
        }
        let work = log(&git, from, tip)?;
        if was_squashed_by_git(&since, tip) || was_rebased(&since, &work) {
            return Ok(true);
        }
        // A reviewer may have added commits to the branch, or amended its last one.
        let reviewed = match head.filter(|&head| head != tip) {
            Some(head) => Some((git.fork_point(base, head)?, head)),
            None => None,
        };
        if reviewed.as_ref().is_some_and(|(fork, head)| fork == head) && was_amended(&since, &work) {
            return Ok(true);
        }
        for (from, tip) in [(from.to_owned(), tip)].into_iter().chain(reviewed) {
            if self.held_content(&since, &from, tip)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether merging `tip` into one of `commits` would have changed nothing. Later edits don't undo that.
    fn held_content(&self, commits: &[Commit], from: &str, tip: &str) -> Result<bool, Error> {
        let files = self.git().differences(from, tip)?;
        // Only a commit that touches the work's files can complete it, and only once all have been touched.
        let mut untouched: BTreeSet<&PathBuf> = files.keys().collect();
        let mut candidates = Vec::new();
        for commit in commits.iter().filter(|commit| commit.files.iter().any(|file| files.contains_key(file)))
        {
            for file in &commit.files {
                untouched.remove(file);
            }
            if untouched.is_empty() {
                candidates.push(commit);
            }
        }
        if candidates.is_empty() {
            return Ok(false);
        }
        // Trial merges write objects, so they get a store of their own that borrows the real one.
        let scratch = tempfile::tempdir().at(&std::env::temp_dir())?;
        let (info, objects) = (scratch.path().join("info"), self.common_dir()?.join("objects"));
        fs::create_dir(&info).at(&info)?;
        fs::write(info.join("alternates"), objects.as_os_str().as_bytes()).at(&info)?;
        let pairs: Vec<_> = candidates.iter().map(|commit| (commit.id.as_str(), tip)).collect();
        let merges = self.git().with_env("GIT_OBJECT_DIRECTORY", scratch.path()).merges(&pairs)?;
        Ok(merges
            .iter()
            .zip(candidates)
            .any(|(merge, commit)| merge.conflicts.is_empty() && merge.tree == commit.tree))
    }
}

struct Commit {
    id: String,
    tree: String,
    is_merge: bool,
    /// Author, time and message: what a rebase keeps.
    authorship: String,
    files: Vec<PathBuf>,
}

/// The commits `from..to`, oldest first.
fn log(git: &Git, from: &str, to: &str) -> Result<Vec<Commit>, Error> {
    // No path begins with a slash, so one marks the start of a commit.
    let call = git.call(["log", "-z", "--reverse", "--topo-order", "--name-only", "--no-renames"]);
    let output = call.args(["--format=/%H %T %P%n%at %ae%n%B", &format!("{from}..{to}"), "--"]).run()?;
    let mut commits: Vec<Commit> = Vec::new();
    for field in super::fields(&output) {
        if let Some(header) = field.strip_prefix(b"/").map(text) {
            let (ids, authorship) = header.split_once('\n').unwrap_or_default();
            let mut ids = ids.split(' ').map(str::to_owned);
            let (id, tree) = (ids.next().unwrap_or_default(), ids.next().unwrap_or_default());
            commits.push(Commit {
                id,
                tree,
                is_merge: ids.count() > 1,
                authorship: authorship.into(),
                files: vec![],
            });
        } else if let Some(commit) = commits.last_mut() {
            commit.files.push(path(field.strip_prefix(b"\n").unwrap_or(field)));
        }
    }
    Ok(commits)
}

/// The message that `git merge --squash` proposes lists the commits that it took.
fn was_squashed_by_git(base: &[Commit], tip: &str) -> bool {
    base.iter()
        .flat_map(|commit| commit.authorship.lines())
        .any(|line| line.strip_prefix("commit ") == Some(tip))
}

/// Every commit of the work has a twin on the base, even if conflicts were resolved on the way.
fn was_rebased(base: &[Commit], work: &[Commit]) -> bool {
    let has_twin = |commit: &Commit| base.iter().any(|twin| twin.authorship == commit.authorship);
    // Two agents can write "wip" in the same second, but weir's own messages name the work and the session.
    let is_unique = |commit: &&Commit| commit.authorship.contains(WORK_TRAILER);
    // A rebase drops merges, and a last commit that is a merge may hold a whole session's work.
    work.last().filter(is_unique).is_some_and(has_twin)
        && work.iter().filter(|commit| !commit.is_merge).all(has_twin)
}

/// An amended commit keeps its author, time and subject, which tells it from a branch that was reset to the
/// base. Author and time alone do not: weir commits as the user, and perhaps in the same second.
fn was_amended(base: &[Commit], work: &[Commit]) -> bool {
    let is_twin = |one: &Commit, other: &Commit| {
        one.authorship.lines().take(2).eq(other.authorship.lines().take(2))
            && one.files.iter().any(|file| other.files.contains(file))
    };
    work.iter().any(|commit| base.iter().any(|other| is_twin(commit, other)))
}

fn store(file: &Path, answers: &Answers) -> io::Result<()> {
    let folder = file.parent().expect("the file was named inside a folder");
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&serde_json::to_vec(answers)?)?;
    draft.persist(file)?;
    Ok(())
}
