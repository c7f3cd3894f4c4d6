//! The file that a refresh is asked to write.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::{At, Error};

const LARGEST: u64 = 16 << 20;

/// Tells a file that the session wrote, even with the same content, from one that was there before.
pub(super) struct Watch {
    path: PathBuf,
    before: Option<Version>,
}

#[derive(PartialEq)]
struct Version {
    modified: SystemTime,
    content: Vec<u8>,
}

impl Watch {
    pub(super) fn begin(path: PathBuf) -> Result<Self, Error> {
        // A folder that git ignores is not in a new worktree.
        path.parent().map(fs::create_dir_all).transpose().at(&path)?;
        Ok(Self { before: read(&path).ok().flatten(), path })
    }

    pub(super) fn written(self) -> Result<Option<Vec<u8>>, Error> {
        let now = read(&self.path).at(&self.path)?;
        Ok(now.filter(|now| Some(now) != self.before.as_ref()).map(|now| now.content))
    }
}

/// Only a regular file counts: a link could make weir publish any file that it can read.
fn read(path: &Path) -> io::Result<Option<Version>> {
    let Some(facts) = path.symlink_metadata().ok().filter(|facts| facts.is_file()) else { return Ok(None) };
    if facts.len() > LARGEST {
        return Err(io::Error::other(format!("a feed may have at most {} MiB", LARGEST >> 20)));
    }
    let mut content = Vec::new();
    File::open(path)?.take(LARGEST).read_to_end(&mut content)?;
    Ok(Some(Version { modified: facts.modified()?, content }))
}
