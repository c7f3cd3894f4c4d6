//! Reads a folder of task files, parsing only those that changed since the last time.

use std::borrow::Cow;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jiff::Timestamp;
use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, statat};
use serde::Serialize;

use super::draft::Draft;
use super::entry::Entry;
use crate::Context;
use crate::cache::{self, BUILD, Bytes, Slot};
use crate::error::Fault;
use crate::file::{self, Stamp};
use crate::format::decode;
use crate::format::json::check_count;

/// With fewer files to parse, starting threads costs more than it saves.
const WORTH_THREADS: usize = 500;

/// The task files of one folder.
pub(super) struct Folder<'a> {
    cx: &'a Context,
    handle: OwnedFd,
    /// The folder's path within its source: empty, or ending in a slash.
    prefix: &'a str,
    slot: Slot,
    /// Sorted.
    pub names: Vec<String>,
}

/// One file and its encoded `Result<Entry, Fault>`, which goes back into the cache without being encoded again.
struct Row<'a> {
    name: &'a str,
    /// `None` where the outcome may not be used again.
    stamp: Option<Stamp>,
    /// `None` until the file is read, and if it has gone by then.
    outcome: Option<Cow<'a, [u8]>>,
}

impl<'a> Folder<'a> {
    /// Lists the Markdown files in `source`/`prefix` whose stem is `wanted`.
    pub fn list(
        cx: &'a Context,
        source: &Path,
        prefix: &'a str,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Self, Fault> {
        let path = cx.root.join(source).join(prefix);
        let handle = rustix::fs::open(&path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let mut names = Vec::new();
        for entry in Dir::read_from(&handle)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy();
            if stem(&name).is_some_and(&wanted) {
                names.push(name.into_owned());
                check_count(names.len())?;
            }
        }
        names.sort_unstable();
        let slot = Slot::new(cx, &("folder", source.as_os_str().as_bytes(), prefix));
        Ok(Self { cx, handle, prefix, slot, names })
    }

    /// Adds to `draft` what `parse` makes of each file's stem and text. `settings` is whatever else that
    /// depends on.
    pub fn read_into(
        &self,
        draft: &mut Draft,
        settings: &impl Serialize,
        parse: impl Fn(&str, &str) -> Result<Entry, Fault> + Sync,
    ) {
        let version = (&*BUILD, settings);
        let stored = self.slot.load(&version);
        let known: Vec<(&str, Stamp, &[u8])> = stored.value().unwrap_or_default();
        let mut rows = self.compare(&known);

        let mut unread: Vec<_> = rows.iter_mut().filter(|row| row.outcome.is_none()).collect();
        if unread.len() < WORTH_THREADS {
            unread.iter_mut().for_each(|row| self.read(row, &parse));
        } else {
            unread.par_iter_mut().for_each(|row| self.read(row, &parse));
        }
        let learned = unread.iter().any(|row| row.stamp.is_some());
        let kept = rows.iter().filter_map(|row| Some((row.name, row.stamp?, Bytes(row.outcome.as_deref()?))));
        if self.cx.cache.is_some() && (learned || kept.clone().count() != known.len()) {
            self.slot.store(&version, &kept.collect::<Vec<_>>());
        }

        draft.reserve(rows.len());
        for Row { name, outcome, .. } in rows {
            if let Some(outcome) = outcome {
                let entry = postcard::from_bytes(&outcome).expect("this build encoded it");
                draft.add([self.prefix, name].concat(), entry);
            }
        }
    }

    /// Stamps each file, and gives it its `known` outcome if it has not changed.
    fn compare<'r>(&'r self, known: &[(&str, Stamp, &'r [u8])]) -> Vec<Row<'r>> {
        let now = Timestamp::now();
        let mut known = known.iter().peekable();
        let mut rows = Vec::with_capacity(self.names.len());
        for name in &self.names {
            let stamp = match statat(&self.handle, name, AtFlags::empty()) {
                Ok(stat) if FileType::from_raw_mode(stat.st_mode) == FileType::Directory => continue,
                Ok(stat) => Some(Stamp::of(&stat)).filter(|stamp| stamp.is_settled(now)),
                Err(_) => None,
            };
            while known.next_if(|(other, ..)| *other < name.as_str()).is_some() {}
            let same = known.next_if(|(other, old, _)| other == name && Some(*old) == stamp);
            rows.push(Row { name, stamp, outcome: same.map(|(.., outcome)| Cow::Borrowed(*outcome)) });
        }
        rows
    }

    fn read(&self, row: &mut Row, parse: &impl Fn(&str, &str) -> Result<Entry, Fault>) {
        let outcome = match file::read_in(&self.handle, Path::new(row.name)) {
            Ok(bytes) => decode(&bytes).and_then(|text| parse(stem(row.name).unwrap_or_default(), &text)),
            Err(fault) => {
                // The file may be fine next time, with the same stamp.
                row.stamp = None;
                match statat(&self.handle, row.name, AtFlags::SYMLINK_NOFOLLOW) {
                    Err(_) if row.name.contains(char::REPLACEMENT_CHARACTER) => {
                        Err(Fault::new("its name is not UTF-8"))
                    }
                    Err(rustix::io::Errno::NOENT) => return,
                    _ => Err(fault),
                }
            }
        };
        row.outcome = Some(cache::encode(&outcome).into());
    }
}

/// The name of a Markdown file that is not hidden, without its extension.
pub(super) fn stem(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    (extension.eq_ignore_ascii_case("md") && !name.starts_with('.')).then_some(stem)
}
