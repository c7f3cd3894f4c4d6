//! The runner's folders under `.weir`.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::error::{At, Error};

/// Makes `state/name`, for this user's eyes only and hidden from git, and returns its real path.
pub(crate) fn folder(state: &Path, name: &str) -> Result<PathBuf, Error> {
    let (folder, ignore) = (state.join(name), state.join(".gitignore"));
    if !ignore.exists() {
        fs::create_dir_all(state).at(state)?;
        // Some tools read ignore files above a checkout. A bare `*` would hide a worktree's files from them.
        fs::write(&ignore, "/*\n").at(&ignore)?;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).at(&folder)?;
    folder.canonicalize().at(&folder)
}
