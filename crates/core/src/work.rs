//! What an agent can be given, and its name.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A piece of work as users see it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// The source of a task, or the lane.
    pub source: String,
    /// `None` for a lane's standing or refresh work.
    pub id: Option<String>,
    pub kind: Kind,
    pub title: String,
    /// 0 is urgent or assigned, 1 started or sent back, 2 any other task, 3 a lane.
    pub tier: u8,
    pub category: String,
    pub priority: Priority,
}

impl Work {
    pub fn key(&self) -> WorkId {
        WorkId::new(&self.source, self.id.as_deref())
    }
}

/// `source:id`, or a lane's bare name. The names of sources and lanes hold no colon.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct WorkId(String);

impl WorkId {
    pub fn new(source: &str, id: Option<&str>) -> Self {
        Self(id.map_or_else(|| source.to_owned(), |id| [source, ":", id].concat()))
    }

    pub fn source(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(source, _)| source)
    }

    pub fn id(&self) -> Option<&str> {
        self.0.split_once(':').map(|(_, id)| id)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for WorkId {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for WorkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

crate::words! {
    pub enum Kind {
        Task = "task",
        /// One entry of a lane's supply.
        Item = "item",
        /// The prompt of a lane that has no supply.
        Standing = "standing",
        /// A session that renews its lane's supply.
        Refresh = "refresh",
    }
}

impl Kind {
    /// Standing and refresh work never ends and is never parked: it rests, and comes back.
    pub fn rests(self) -> bool {
        match self {
            Self::Task | Self::Item => false,
            Self::Standing | Self::Refresh => true,
        }
    }
}

crate::words! {
    /// Sorts with the most pressing first.
    #[derive(Default)]
    pub enum Priority {
        Urgent = "urgent",
        High = "high",
        #[default]
        Medium = "medium",
        Low = "low",
    }
}

/// A digest of a title and body, by which weir notices that someone edited parked work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Revision(u64);

impl Revision {
    /// Line endings and surrounding blank space are no edit.
    pub fn of(title: &str, body: &str) -> Self {
        let mut hasher = blake3::Hasher::new();
        hasher.update(title.trim().as_bytes()).update(&[0]);
        for part in body.trim().split('\r') {
            hasher.update(part.as_bytes());
        }
        Self(u64::from_le_bytes(*hasher.finalize().as_bytes().first_chunk().expect("a hash has 32 bytes")))
    }
}
