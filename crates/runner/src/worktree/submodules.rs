//! Submodules. A worktree gets those that the user's checkout has, cloned from there without the network.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Worktree;
use crate::Error;
use crate::git::{Git, full_ref};

impl Worktree<'_> {
    /// `ours` is a checkout in the worktree, and `theirs` the user's checkout of the same repository.
    pub(super) fn check_out_submodules(&self, ours: &Path, theirs: &Path) -> Result<(), Error> {
        for (name, path) in listed(ours)? {
            let source = theirs.join(&path);
            if !source.join(".git").exists() || !ours.join(&path).is_dir() {
                continue;
            }
            let mut url = OsString::from(format!("submodule.{name}.url="));
            url.push(&source);
            // Given as settings, none of this is written to the config that the user's checkout shares.
            let git =
                self.git_at(ours).with_setting(url).with_setting(format!("submodule.{name}.active=true"));
            let git = git.with_setting("protocol.file.allow=always");
            git.call(["submodule", "--quiet", "update", "--checkout", "--"]).args([&path]).run()?;
            self.check_out_submodules(&ours.join(&path), &source)?;
        }
        Ok(())
    }

    /// Commits edits inside submodules. Their clones go with the worktree, so new commits are put on `branch`
    /// in the user's own clone.
    pub(super) fn save_submodules(
        &self,
        ours: &Path,
        theirs: &Path,
        branch: &str,
        message: &str,
    ) -> Result<(), Error> {
        for (_, path) in listed(ours)? {
            let (ours, theirs) = (ours.join(&path), theirs.join(&path));
            if !ours.join(".git").exists() {
                continue;
            }
            self.save_submodules(&ours, &theirs, branch, message)?;
            let git = self.git_at(&ours);
            if !git.uncommitted("all")?.is_empty() {
                let commit = git.commit(&git.stage_all()?, &["HEAD"], message)?;
                git.call(["update-ref", "--no-deref", "HEAD", &commit]).run()?;
            }
            let head = git.call(["rev-parse", "HEAD"]).text()?;
            // Where the user has no clone, naming its `.git` makes git fail instead of finding the parent's.
            let user = self.git_at(&theirs).with_env("GIT_DIR", theirs.join(".git"));
            let published = !git.call(["branch", "--remotes", "--contains", &head]).run()?.is_empty();
            if !published && user.commit_of(&head)?.is_none() {
                let user = user.with_setting("protocol.file.allow=always");
                let fetch = user.call(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--"]);
                fetch.args([&ours]).args([format!("+HEAD:{}", full_ref(branch))]).run()?;
            }
        }
        Ok(())
    }
}

/// The name and path of each submodule of `checkout`. An agent can edit the list, so paths must stay inside.
fn listed(checkout: &Path) -> Result<Vec<(String, PathBuf)>, Error> {
    if !checkout.join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let git = Git::at(checkout);
    let entries =
        git.call(["config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"]);
    let entries = entries.answer()?.unwrap_or_default();
    let parsed = entries.split('\0').filter_map(|entry| {
        let (name, path) = entry.strip_prefix("submodule.")?.split_once(".path\n")?;
        let real = checkout.join(path).canonicalize().ok()?;
        let inside = real.strip_prefix(checkout).ok().filter(|inside| inside.file_name().is_some())?;
        Some((name.to_owned(), inside.to_owned()))
    });
    Ok(parsed.collect())
}
