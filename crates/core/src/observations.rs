//! What trackers and feeds show.

use std::collections::BTreeMap;

use crate::{Item, Link, Listing, Policy, Problem, Reading, Revision, Supply, Task, TaskState, WorkId};

/// What was read from outside the ledger.
#[derive(Debug, Clone, Default)]
pub struct Observations {
    pub listings: BTreeMap<String, Listing>,
    pub supplies: BTreeMap<String, Supply>,
    pub gates: BTreeMap<String, Result<f64, String>>,
    /// By pool.
    pub usage: BTreeMap<String, Result<Reading, String>>,
    /// Why each history feed that could not be read could not, by agent.
    pub unknown_history: BTreeMap<String, String>,
    /// Those of feeds. A source's are in its listing.
    pub problems: Vec<Problem>,
    /// Whether this checkout's base holds each commit that was looked for. `None` where all share one base.
    pub in_base: Option<BTreeMap<String, bool>>,
}

impl Observations {
    /// The work whose memory a snapshot needs.
    pub fn open_work(&self, policy: &Policy) -> Vec<WorkId> {
        let mut keys: Vec<WorkId> = policy.lanes.keys().map(|lane| WorkId::new(lane, None)).collect();
        for (source, listing) in &self.listings {
            let open = listing.tasks.iter().filter(|task| task.state != TaskState::Finished);
            let required = open.clone().filter(|_| self.in_base.is_some()).flat_map(|task| &task.links);
            let required = required.flat_map(Link::targets).map(|target| &listing.tasks[*target]);
            keys.extend(open.chain(required).map(|task| WorkId::new(source, Some(&task.id))));
        }
        for (lane, supply) in &self.supplies {
            keys.extend(supply.items().iter().map(|item| WorkId::new(lane, Some(&item.id))));
        }
        keys
    }

    pub fn task(&self, key: &WorkId) -> Option<&Task> {
        self.listings.get(key.source())?.tasks.iter().find(|task| Some(task.id.as_str()) == key.id())
    }

    /// Of the text that the tracker or supply shows for this work.
    pub fn revision(&self, key: &WorkId) -> Option<Revision> {
        self.task(key).map(|task| task.revision).or_else(|| self.item(key).map(Item::revision))
    }

    pub fn item(&self, key: &WorkId) -> Option<&Item> {
        self.supplies.get(key.source())?.items().iter().find(|item| Some(item.id.as_str()) == key.id())
    }
}
