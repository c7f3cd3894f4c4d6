//! Making a bare checkout fit to build in: submodules, `copy` and `setup`.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Worktree;
use crate::Error;
use crate::site::Site;

impl Worktree<'_> {
    /// Brings in the submodules and the `copy` files, and returns git's names for what was copied.
    pub(crate) fn furnish(&self) -> Result<Vec<PathBuf>, Error> {
        let repo = &self.isolation.repo;
        self.check_out_submodules(&self.root, repo.root())?;
        let mut copied = Vec::new();
        for path in &self.runner.copy {
            let refuse = |why: String| Error::Copy { path: path.clone(), why };
            // A link is a common way to share one `.env` between checkouts.
            let name = repo.name_of_link(&self.runner.workspace, path);
            let name =
                name.ok_or_else(|| refuse("it is not a file or folder inside the repository".into()))?;
            let (from, to) = (repo.root().join(&name), self.root.join(&name));
            if self.root.starts_with(&from) {
                return Err(refuse("the worktree is inside it".into()));
            }
            if to.ancestors().skip(1).take_while(|folder| *folder != self.root).any(Path::is_symlink) {
                return Err(refuse("on the branch, a folder above it is a link".into()));
            }
            copy_missing(&from, &to, &mut copied).map_err(|error| refuse(error.to_string()))?;
        }
        Ok(copied.iter().filter_map(|path| Some(path.strip_prefix(&self.root).ok()?.to_owned())).collect())
    }
}

impl Site<'_> {
    pub(crate) fn set_up(&self) -> Result<(), Error> {
        let Some(setup) = &self.runner.setup else { return Ok(()) };
        self.command("setup", setup, "")?.map(drop).map_err(Error::Setup)
    }
}

/// Copies what `to` lacks, so that tracked files stay as the branch has them. `copied` gets the topmost paths.
fn copy_missing(from: &Path, to: &Path, copied: &mut Vec<PathBuf>) -> io::Result<()> {
    match to.symlink_metadata() {
        Ok(there) if there.is_dir() && from.is_dir() => fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy_missing(&from.join(&name), &to.join(&name), copied)
        }),
        Ok(_) => Ok(()),
        Err(_) => {
            to.parent().map(fs::create_dir_all).transpose()?;
            copied.push(to.to_owned());
            copy(&from.canonicalize()?, to)
        }
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        symlink(from.read_link()?, to)
    } else if kind.is_dir() {
        fs::create_dir(to)?;
        fs::read_dir(from)?
            .try_for_each(|entry| entry.and_then(|one| copy(&one.path(), &to.join(one.file_name()))))
    } else if kind.is_file() {
        fs::copy(from, to).map(drop)
    } else {
        // A socket or a pipe belongs to whatever runs in the user's checkout.
        Ok(())
    }
}
