//! Users' files: reading within a limit, telling whether one changed, and replacing one safely.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustix::fs::{CWD, FileType, Mode, OFlags, Stat};
use serde::{Deserialize, Serialize};

use crate::error::Fault;

pub(crate) const MIB: u64 = 1 << 20;

/// The most that one task's file or line may hold.
pub(crate) const TASK_LIMIT: u64 = 16 * MIB;

/// What a file's metadata says about its content.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub size: u64,
    inode: u64,
    /// Nanoseconds since the epoch.
    modified: i64,
    /// Unlike `modified`, no program can set this back.
    changed: i64,
}

const SECOND: i64 = 1_000_000_000;

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the types of these fields differ between platforms")]
    pub fn of(stat: &Stat) -> Self {
        let nanos = |seconds: i64, nanos: i64| seconds.saturating_mul(SECOND).saturating_add(nanos);
        Self {
            size: stat.st_size as u64,
            inode: stat.st_ino as u64,
            modified: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }

    /// Whether any edit after `now` is sure to give another stamp. Two writes within one tick of the file
    /// system's clock can share a stamp, so until that tick is over, the stamp vouches for nothing.
    pub fn is_settled(&self, now: Timestamp) -> bool {
        // FAT ticks every 2 s; kernels that keep fractions tick every 10 ms at most.
        let tick = i128::from(if self.changed % SECOND == 0 { 3 * SECOND } else { SECOND / 20 });
        let age = |time: i64| now.as_nanosecond() - i128::from(time);
        age(self.changed) > tick && age(self.modified).abs() > tick
    }

    pub fn modified(&self) -> Timestamp {
        Timestamp::from_nanosecond(self.modified.into()).expect("64 bits of nanoseconds are within range")
    }
}

/// Opens a regular file. A named pipe is refused rather than waited for.
pub(crate) fn open(folder: impl AsFd, path: &Path) -> Result<(File, Stamp), Fault> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = rustix::fs::openat(folder, path, flags, Mode::empty())?;
    let stat = rustix::fs::fstat(&file)?;
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => Ok((file.into(), Stamp::of(&stat))),
        FileType::Directory => Err(Fault::new("is a folder, not a file")),
        _ => Err(Fault::new("is not a regular file")),
    }
}

/// Reads a task's file, or one of like size.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Fault> {
    read_in(CWD, path)
}

pub(crate) fn read_in(folder: impl AsFd, path: &Path) -> Result<Vec<u8>, Fault> {
    let (file, stamp) = open(folder, path)?;
    read_all(file, stamp.size, TASK_LIMIT)
}

/// Reads to the end, given the expected `size`.
pub(crate) fn read_all(reader: impl Read, size: u64, limit: u64) -> Result<Vec<u8>, Fault> {
    check_size(size, limit)?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    let read = reader.take(limit + 1).read_to_end(&mut bytes)?;
    check_size(read as u64, limit)?;
    Ok(bytes)
}

pub(crate) fn check_size(size: u64, limit: u64) -> Result<(), Fault> {
    if size > limit {
        return Err(Fault::new(format!("is larger than the limit of {} MiB", limit / MIB)));
    }
    Ok(())
}

/// Where `path` leads if it is a symbolic link, and where the links directly in it lead if it is a folder.
/// An edit there changes what is read here, and causes no event here.
pub fn link_targets(path: &Path) -> Vec<PathBuf> {
    /// As many as Linux follows.
    const MOST_LINKS: usize = 40;
    // The target need not exist yet, so only its folder is resolved.
    let follow = |link: &PathBuf| {
        let target = link.parent()?.join(fs::read_link(link).ok()?);
        Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?))
    };
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let links = links.map(|entry| entry.path()).chain([path.to_owned()]);
    links.flat_map(|link| std::iter::successors(Some(link), follow).skip(1).take(MOST_LINKS)).collect()
}

/// Replaces a file's content with `edit` of it, in one step. A symbolic link stays a link.
pub(crate) fn rewrite(path: &Path, edit: impl Fn(&[u8]) -> Result<Vec<u8>, Fault>) -> Result<(), Fault> {
    const TRIES: usize = 5;
    let path = fs::canonicalize(path)?;
    let folder = path.parent().unwrap_or(&path);
    for _ in 0..TRIES {
        let before = read(&path)?;
        let after = edit(&before)?;
        if after == before {
            return Ok(());
        }
        let metadata = fs::metadata(&path)?;
        let mut draft = tempfile::Builder::new().prefix(".weir-").tempfile_in(folder)?;
        draft.write_all(&after)?;
        // Only root may give a file away, and only then does the owner need restoring.
        fchown(draft.as_file(), Some(metadata.uid()), Some(metadata.gid())).ok();
        draft.as_file().set_permissions(metadata.permissions())?;
        draft.as_file().sync_all()?;
        // Editors take no lock, and syncing is slow enough for one to have saved meanwhile.
        if read(&path)? == before {
            draft.persist(&path).map_err(|failure| failure.error)?;
            return Ok(());
        }
    }
    Err(Fault::new("keeps changing, so it was left alone"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_settles_only_once_its_tick_is_over() {
        const MILLI: i64 = 1_000_000;
        let (fine, whole) = (100 * SECOND + 7, 100 * SECOND);
        // Case, modified, changed, now, settled.
        let cases = [
            ("same tick", fine, fine, fine + 5 * MILLI, false),
            ("later", fine, fine, fine + 60 * MILLI, true),
            ("whole seconds, same tick", whole, whole, whole + 1900 * MILLI, false),
            ("whole seconds, later", whole, whole, whole + 4 * SECOND, true),
            ("just dated back", 0, fine, fine + MILLI, false),
            ("dated ahead long ago", 900 * SECOND, fine, fine + SECOND, true),
            ("from a clock that is ahead", fine, fine, fine - SECOND, false),
        ];
        for (case, modified, changed, now, settled) in cases {
            let now = Timestamp::from_nanosecond(now.into()).unwrap();
            assert_eq!(Stamp { size: 1, inode: 1, modified, changed }.is_settled(now), settled, "{case}");
        }
    }
}
