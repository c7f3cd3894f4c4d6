//! What is kept of each session: its brief, and what the agent printed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::error::{At, Error};
use crate::state;

const FOLDER: &str = "sessions";
const HEAD: u64 = 2 << 20;
const TAIL: usize = 2 << 20;
/// Twice what a cut keeps, so that cuts are rare.
const CAP: u64 = 8 << 20;
/// For all sessions together.
const TOTAL: u64 = 1 << 30;
/// Two for each session. Small ones would otherwise pile up by the million.
const MOST_FILES: usize = 10_000;
const GAP: &[u8] = b"\n[weir left out the middle of this transcript]\n";

pub fn transcript_path(state: &Path, session: u64) -> PathBuf {
    state.join(FOLDER).join(format!("{session}.log"))
}

pub fn brief_path(state: &Path, session: u64) -> PathBuf {
    state.join(FOLDER).join(format!("{session}.brief.md"))
}

/// Always current on disk, so that it can be followed and survives a crash.
pub(crate) struct Transcript {
    file: File,
    length: u64,
}

impl Transcript {
    /// Stores the brief, and opens an empty transcript beside it.
    pub(crate) fn begin(state: &Path, session: u64, brief: &str) -> Result<Self, Error> {
        state::folder(state, FOLDER)?;
        let path = brief_path(state, session);
        create_private(&path)?.write_all(brief.as_bytes()).at(&path)?;
        Ok(Self { file: create_private(&transcript_path(state, session))?, length: 0 })
    }

    pub(crate) fn write(&mut self, chunk: &[u8]) {
        // A full disk is no reason to waste the session.
        let _ = self.append(chunk).and_then(|()| if self.length > CAP { self.cut() } else { Ok(()) });
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.length)?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn cut(&mut self) -> io::Result<()> {
        let mut tail = vec![0; TAIL];
        self.file.read_exact_at(&mut tail, self.length - TAIL as u64)?;
        self.length = HEAD;
        self.append(GAP)?;
        self.append(&tail)?;
        self.file.set_len(self.length)
    }
}

fn create_private(path: &Path) -> Result<File, Error> {
    File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(path).at(path)
}

/// Deletes the files that were written longest ago, until the rest fit.
pub(crate) fn prune(state: &Path) {
    // The folder is read twice, as thousands of names in memory at once would double the loop's size for good.
    let files = || {
        fs::read_dir(state.join(FOLDER)).into_iter().flatten().flatten().filter_map(|entry| {
            let facts = entry.metadata().ok()?;
            Some(((facts.modified().ok()?, facts.ino()), facts.len(), entry))
        })
    };
    let mut written: Vec<_> = files().map(|(when, length, _)| (when, length)).collect();
    written.sort_unstable();
    let mut total = 0;
    let first_too_many = written.into_iter().rev().enumerate().find(|(newer, (_, length))| {
        total += length;
        total > TOTAL || *newer >= MOST_FILES
    });
    let Some((_, (last, _))) = first_too_many else { return };
    for (_, _, entry) in files().filter(|(when, _, _)| *when <= last) {
        let _ = fs::remove_file(entry.path());
    }
}
