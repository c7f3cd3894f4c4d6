//! Private files in the user's cache folder. Losing, damaging or failing to write one only costs time.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::Context;
use crate::file::Stamp;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const UNUSED_FOR: Duration = DAY.saturating_mul(30);

/// Names this program. Another build may parse differently, even under the same version number.
pub(crate) static BUILD: LazyLock<(&str, Option<Stamp>)> = LazyLock::new(|| {
    let program = std::env::current_exe().ok().and_then(|path| rustix::fs::stat(path).ok());
    (env!("CARGO_PKG_VERSION"), program.as_ref().map(Stamp::of))
});

/// The place of one cached value: a checksum, then the value in postcard's format.
pub(crate) struct Slot(Option<PathBuf>);

/// A slot's bytes, whose checksum was right. Empty if there were none.
#[derive(Default)]
pub(crate) struct Stored(Vec<u8>);

impl Slot {
    /// The slot for `key` in this workspace.
    pub fn new(cx: &Context, key: &impl Serialize) -> Self {
        let root = std::path::absolute(&cx.root);
        root.map_or(Self(None), |root| Self::of_user(cx, &(root.as_os_str().as_bytes(), key)))
    }

    /// The slot for `key` in all workspaces.
    pub fn of_user(cx: &Context, key: &impl Serialize) -> Self {
        Self(cx.cache.as_ref().map(|cache| cache.join("sources").join(&digest(key).to_hex()[..32])))
    }

    /// What was stored under this very `version`, which names all that the value depends on.
    pub fn load(&self, version: &impl Serialize) -> Stored {
        let bytes = self.0.as_ref().and_then(|path| fs::read(path).ok()).unwrap_or_default();
        match bytes.split_first_chunk() {
            Some((sum, value)) if checksum(version, value) == *sum => Stored(bytes),
            _ => Stored::default(),
        }
    }

    pub fn store(&self, version: &impl Serialize, value: &impl Serialize) {
        let write = |path: &Path| -> io::Result<()> {
            let folder = make_folder(path)?;
            let value = encode(value);
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(checksum(version, &value).as_bytes())?;
            draft.write_all(&value)?;
            draft.persist(path)?;
            prune(folder)
        };
        if let Some(path) = &self.0 {
            write(path).ok();
        }
    }

    /// Keeps other callers of `lock` waiting until the file is dropped. Gives up after `patience`, since the
    /// holder may have been suspended.
    pub fn lock(&self, patience: Duration) -> Option<File> {
        let path = self.0.as_ref()?.with_extension("lock");
        make_folder(&path).ok()?;
        let file = touch(&path).ok()?;
        let started = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Some(file),
                Err(TryLockError::WouldBlock) if started.elapsed() < patience => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                Err(_) => return None,
            }
        }
    }
}

impl Stored {
    pub fn value<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        postcard::from_bytes(self.0.get(blake3::OUT_LEN..)?).ok()
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(128)).expect("cached types have lengths that are known")
}

pub(crate) fn digest(value: &impl Serialize) -> blake3::Hash {
    blake3::hash(&encode(value))
}

fn checksum(version: &impl Serialize, value: &[u8]) -> blake3::Hash {
    blake3::keyed_hash(digest(version).as_bytes(), value)
}

fn make_folder(slot: &Path) -> io::Result<&Path> {
    let folder = slot.parent().expect("a slot lies in a folder");
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    Ok(folder)
}

fn touch(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// Once a day, removes what has not been written for long. A value that is still in use is just made again.
fn prune(folder: &Path) -> io::Result<()> {
    let age = |path: &Path| fs::symlink_metadata(path).ok()?.modified().ok()?.elapsed().ok();
    let marker = folder.join("pruned");
    if age(&marker).is_some_and(|age| age < DAY) {
        return Ok(());
    }
    touch(&marker)?;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if age(&path).is_some_and(|age| age > UNUSED_FOR) {
            fs::remove_file(path).ok();
        }
    }
    Ok(())
}

/// Bytes that are copied in one piece, where serde would take a slice byte by byte. They load as `&[u8]`.
pub(crate) struct Bytes<'a>(pub &'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}
