//! Listings kept in memory, for a process that reads the same folders again and again.
//!
//! Each read still looks at every file's stamp, so a kept listing is as current as a fresh one.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, Mode, OFlags, statat};
use weir_core::Listing;

use crate::file::Stamp;
use crate::{Context, Source};

/// Fewer stamps than this are not worth handing to another thread.
const STAMPS_PER_THREAD: usize = 1_000;
/// A folder that changed this lately will soon change again, and stamping it would double the cost of each read.
const BUSY: SignedDuration = SignedDuration::from_secs(1);

/// For the sources of one workspace.
#[derive(Debug, Default)]
pub struct Memo(Mutex<BTreeMap<String, Arc<Kept>>>);

#[derive(Debug)]
struct Kept {
    source: Source,
    /// As they were before the listing was read.
    places: Vec<Place>,
    listing: Listing,
}

/// A file, or a folder with all that is directly in it. What cannot be stamped has `None`.
#[derive(Debug, PartialEq)]
struct Place {
    path: PathBuf,
    stamp: Option<Stamp>,
    names: Arc<[CString]>,
    stamps: Vec<Option<Stamp>>,
}

impl Memo {
    /// Gives what [`Source::read`] would.
    pub fn read(&self, source: &Source, cx: &Context) -> Listing {
        if !source.tracker.reads_folder() {
            return source.read(cx);
        }
        let (now, watched) = (Timestamp::now(), source.watched(cx));
        let is_busy =
            |path| rustix::fs::stat(path).is_ok_and(|stat| (now - Stamp::of(&stat).modified()).abs() < BUSY);
        if watched.iter().any(is_busy) {
            return source.read(cx);
        }
        let all = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = all().get(&source.name).filter(|kept| kept.source == *source).cloned();
        let known = kept.as_ref().map_or(&[][..], |kept| &kept.places);
        let places: Option<Vec<Place>> = watched.into_iter().map(|path| Place::of(path, known)).collect();
        if let Some(kept) = kept.filter(|kept| Some(&kept.places) == places.as_ref()) {
            return kept.listing.clone();
        }
        let listing = source.read(cx);
        // A file that could not be read may be fine next time, with the same stamp.
        let is_sure =
            |places: &Vec<Place>| listing.problems.is_empty() && places.iter().all(|it| it.is_settled(now));
        match places.filter(is_sure) {
            Some(places) => {
                let kept = Kept { source: source.clone(), places, listing: listing.clone() };
                all().insert(source.name.clone(), Arc::new(kept))
            }
            None => all().remove(&source.name),
        };
        listing
    }
}

impl Place {
    /// `None` for a folder that cannot be listed.
    fn of(path: PathBuf, known: &[Self]) -> Option<Self> {
        if !path.is_dir() {
            let stamp = rustix::fs::stat(&path).ok().as_ref().map(Stamp::of);
            return Some(Self { path, stamp, names: Arc::default(), stamps: Vec::new() });
        }
        let folder = rustix::fs::open(&path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let stamp = Some(Stamp::of(&rustix::fs::fstat(&folder).ok()?));
        // Adding, removing or renaming a file changes its folder's stamp.
        let names = match known.iter().find(|known| known.path == path && known.stamp == stamp) {
            Some(same) => Arc::clone(&same.names),
            None => {
                let names =
                    Dir::read_from(&folder).ok()?.map(|entry| Some(entry.ok()?.file_name().to_owned()));
                names.filter(|name| name.as_deref() != Some(c"..")).collect::<Option<_>>()?
            }
        };
        let stamp_of = |name: &CString| statat(&folder, name, AtFlags::empty()).ok().as_ref().map(Stamp::of);
        let stamps = names.par_iter().with_min_len(STAMPS_PER_THREAD).map(stamp_of).collect();
        Some(Self { path, stamp, names, stamps })
    }

    fn is_settled(&self, now: Timestamp) -> bool {
        self.stamps.iter().chain([&self.stamp]).flatten().all(|stamp| stamp.is_settled(now))
    }
}
