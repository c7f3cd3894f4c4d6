//! The runner's folders under `.weir`.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::error::{At, Error};

/// Makes the `.weir` folder, hidden from git.
pub fn make_state(state: &Path) -> Result<(), Error> {
    let ignore = state.join(".gitignore");
    // A full disk leaves the file empty.
    if ignore.metadata().is_ok_and(|facts| facts.len() > 0) {
        return Ok(());
    }
    fs::create_dir_all(state).at(state)?;
    // Some tools read ignore files above a checkout. A bare `*` would hide a worktree's files from them.
    fs::write(&ignore, "/*\n").at(&ignore)
}

/// Makes `state/name`, for this user's eyes only and hidden from git, and returns its real path.
pub(crate) fn folder(state: &Path, name: &str) -> Result<PathBuf, Error> {
    let folder = state.join(name);
    make_state(state)?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).at(&folder)?;
    folder.canonicalize().at(&folder)
}
