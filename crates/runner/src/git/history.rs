//! Questions about commits and trees, and making new ones without a checkout.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Git, SUBMODULES, fields, path};
use crate::{Change, Error};

/// What merging two commits would give.
pub(crate) struct Merge {
    pub tree: String,
    pub conflicts: Vec<PathBuf>,
}

impl Git {
    /// The commit that each name stands for, in one call. Names never reach an option position.
    pub(crate) fn commits(&self, names: &[&str]) -> Result<Vec<Option<String>>, Error> {
        let lines: String =
            names.iter().map(|name| format!("{}^{{commit}}\n", name.replace('\n', " "))).collect();
        let found = self.call(["cat-file", "--batch-check=%(objectname)"]).input(lines).text()?;
        Ok(found.lines().map(|line| (!line.contains(' ')).then(|| line.to_owned())).collect())
    }

    pub(crate) fn commit_of(&self, name: &str) -> Result<Option<String>, Error> {
        Ok(self.commits(&[name])?.pop().flatten())
    }

    pub(crate) fn tree_of(&self, commit: &str) -> Result<String, Error> {
        self.call(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).text()
    }

    /// Stages every file that is not ignored, and gives the tree of them.
    pub(crate) fn stage_all(&self) -> Result<String, Error> {
        self.call(["add", "--all", "--sparse"]).run()?;
        self.call(["write-tree"]).text()
    }

    pub(crate) fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool, Error> {
        Ok(older == newer || self.call(["merge-base", "--is-ancestor", older, newer]).answer()?.is_some())
    }

    /// Where `tip` left `base`, or `base` itself if they share nothing.
    pub(crate) fn fork_point(&self, base: &str, tip: &str) -> Result<String, Error> {
        Ok(self.call(["merge-base", base, tip]).answer()?.unwrap_or_else(|| base.to_owned()))
    }

    /// The files that differ between two commits or trees, each with git's letter: `A`, `D`, `M` or `T`.
    pub(crate) fn differences(&self, from: &str, to: &str) -> Result<BTreeMap<PathBuf, u8>, Error> {
        if from == to {
            return Ok(BTreeMap::new());
        }
        let output = self
            .call(["diff-tree", "-r", "-z", "--name-status", "--no-renames", SUBMODULES, from, to])
            .run()?;
        let mut fields = fields(&output);
        Ok(std::iter::from_fn(|| Some((fields.next()?[0], fields.next()?)))
            .map(|(how, name)| (path(name), how))
            .collect())
    }

    /// The size of what `tip` holds beyond `base_tip`, if anything.
    pub(crate) fn change(&self, base_tip: &str, tip: &str) -> Result<Option<Change>, Error> {
        let (tip, base_tip) = (tip.to_owned(), base_tip.to_owned());
        let counts = self.call(["diff-tree", "-r", "--numstat", "-M", SUBMODULES, &base_tip, &tip]).text()?;
        let mut change = Change { tip, base_tip, files: 0, insertions: 0, deletions: 0 };
        for line in counts.lines() {
            // A binary file has dashes for numbers.
            let mut numbers = line.split('\t').map(|number| number.parse().unwrap_or(0));
            change.files += 1;
            change.insertions = change.insertions.saturating_add(numbers.next().unwrap_or(0));
            change.deletions = change.deletions.saturating_add(numbers.next().unwrap_or(0));
        }
        Ok((change.files > 0).then_some(change))
    }

    /// The files that differ from `HEAD`, staged or not. `untracked` is git's `no` or `all`.
    pub(crate) fn uncommitted(&self, untracked: &str) -> Result<Vec<PathBuf>, Error> {
        let untracked = format!("--untracked-files={untracked}");
        let output = self.call(["status", "--porcelain", "-z", "--no-renames", &untracked]).run()?;
        Ok(fields(&output).filter_map(|entry| entry.get(3..)).map(path).collect())
    }

    pub(crate) fn merge(&self, ours: &str, theirs: &str) -> Result<Merge, Error> {
        let nothing = || Error::Git { command: "merge-tree".into(), message: "it gave no result".into() };
        self.merges(&[(ours, theirs)])?.pop().ok_or_else(nothing)
    }

    pub(crate) fn merges(&self, pairs: &[(&str, &str)]) -> Result<Vec<Merge>, Error> {
        let lines: String = pairs.iter().map(|(ours, theirs)| format!("{ours} {theirs}\n")).collect();
        let call = self.call([
            "merge-tree",
            "--stdin",
            "--name-only",
            "--no-messages",
            "--allow-unrelated-histories",
        ]);
        let output = call.input(lines).run().map_err(|error| self.check_version().err().unwrap_or(error))?;
        // Each result is a status, a tree and the conflicting paths, and ends with an empty field.
        let fields: Vec<&[u8]> = output.split(|&byte| byte == 0).collect();
        let results = fields.split(|field| field.is_empty()).filter_map(|result| {
            let (tree, conflicts) = result.get(1..)?.split_first()?;
            let mut conflicts: Vec<PathBuf> = conflicts.iter().copied().map(path).collect();
            // Some conflicts, such as over where a renamed folder went, name no file.
            if conflicts.is_empty() && result[0] != b"1" {
                conflicts.push("a renamed folder".into());
            }
            Some(Merge { tree: super::text(tree), conflicts })
        });
        Ok(results.collect())
    }

    /// `merge-tree --stdin` came with 2.39.
    pub(crate) fn check_version(&self) -> Result<(), Error> {
        let found = self.call(["version"]).text()?;
        let numbers: Vec<u32> =
            found.split([' ', '.']).filter_map(|word| word.parse().ok()).take(2).collect();
        if numbers >= vec![2, 39] { Ok(()) } else { Err(Error::OldGit { found }) }
    }

    /// Makes an unsigned commit that no ref points at yet.
    pub(crate) fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String, Error> {
        let git = self.identified();
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        git.call(["commit-tree", "--no-gpg-sign", "-m", message, tree]).args(parents).text()
    }

    /// The same, with weir's name in place of the user's where git has none.
    pub(crate) fn identified(&self) -> Self {
        let strict = self.clone().with_setting("user.useConfigOnly=true");
        match strict.call(["var", "GIT_COMMITTER_IDENT"]).run() {
            Ok(_) => self.clone(),
            Err(_) => self.clone().with_setting("user.name=weir").with_setting("user.email=weir@localhost"),
        }
    }
}
