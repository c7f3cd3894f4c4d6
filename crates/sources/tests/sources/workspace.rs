//! A scratch workspace, with its cache beside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use weir_core::{Link, Listing, Task};
use weir_sources::{Context, Feed, Source, Tracker};

pub struct Workspace {
    pub cx: Context,
    _folder: tempfile::TempDir,
}

impl Workspace {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("work");
        fs::create_dir(&root).unwrap();
        let cx = Context { root, cache: Some(folder.path().join("cache")), zone: TimeZone::UTC };
        Self { cx, _folder: folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.cx.root.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Writes a file and gives the feed that reads it.
    pub fn feed(&self, name: &str, content: impl AsRef<[u8]>) -> Feed {
        self.write(name, content);
        Feed::Path(name.into())
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes a Markdown task with these lines of front matter.
    pub fn task(&self, stem: &str, front: &str) -> &Self {
        self.write(&format!("tasks/{stem}.md"), format!("---\n{front}\n---\n# Title\n\nBody.\n"))
    }

    pub fn read(&self, tracker: Tracker) -> Listing {
        source(tracker).read(&self.cx)
    }

    pub fn cached_files(&self) -> Vec<PathBuf> {
        files_in(self.cx.cache.as_ref().unwrap())
    }
}

/// A tracker in its usual place; for one that has no file of its own, `tasks.json`.
pub fn source(tracker: Tracker) -> Source {
    let feed = tracker.default_feed().filter(|feed| matches!(feed, Feed::Path(_)));
    Source {
        name: "work".into(),
        tracker,
        feed: feed.unwrap_or(Feed::Path("tasks.json".into())),
        close: None,
    }
}

pub fn shell(script: &str, every_seconds: i64) -> Feed {
    let every = SignedDuration::from_secs(every_seconds);
    Feed::Command { argv: argv(&["sh", "-c", script]), every, timeout: SignedDuration::from_secs(60) }
}

pub fn argv(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}

pub fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(30), "the condition never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A listing, by id rather than by position.
pub trait Shown {
    fn task(&self, id: &str) -> &Task;
    fn ids(&self) -> Vec<&str>;
    fn links(&self, id: &str) -> Vec<String>;
    fn faults(&self) -> Vec<String>;
}

impl Shown for Listing {
    #[track_caller]
    fn task(&self, id: &str) -> &Task {
        self.tasks.iter().find(|task| task.id == id).unwrap_or_else(|| panic!("no {id} in {self:#?}"))
    }

    fn ids(&self) -> Vec<&str> {
        self.tasks.iter().map(|task| &*task.id).collect()
    }

    fn links(&self, id: &str) -> Vec<String> {
        let name = |position: &usize| &*self.tasks[*position].id;
        let show = |link: &Link| match link {
            Link::Requires(other) => format!("requires {}", name(other)),
            Link::RequiresAny(others) => {
                format!("any of {}", others.iter().map(name).collect::<Vec<_>>().join(" "))
            }
            Link::Unresolved(name) => format!("unresolved {name}"),
            Link::Parent { parent, inherits: false } => format!("child of {}", name(parent)),
            Link::Parent { parent, inherits: true } => format!("heir of {}", name(parent)),
        };
        self.task(id).links.iter().map(show).collect()
    }

    fn faults(&self) -> Vec<String> {
        self.problems.iter().map(ToString::to_string).collect()
    }
}
