//! Joins what trackers and feeds show with what the ledger remembers, into a [`Snapshot`].

mod lanes;
mod tasks;

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::time::start_of_next_day;
use crate::{
    Candidate, Fleet, Hold, Memory, Observations, Offer, Phase, Policy, Revision, Snapshot, Witness, Work,
    WorkId,
};

/// Of an id or a category. A database cannot index much more, and one such claim would fail for ever.
pub const LONGEST_NAME: usize = 2000;

pub type Memories = HashMap<WorkId, Memory>;

/// When and where a snapshot is taken.
#[derive(Debug, Clone, Copy)]
pub struct Survey<'a> {
    pub now: Timestamp,
    pub zone: &'a TimeZone,
    pub seed: u64,
    pub checkout: &'a str,
    pub policy: &'a Policy,
    /// Work that is asked about by name, and so is a candidate even if it is finished.
    pub focus: Option<&'a WorkId>,
}

/// What a survey noticed besides the snapshot.
#[derive(Debug, Clone, Default)]
pub struct Findings {
    pub flaws: Vec<Flaw>,
    /// Accepted tasks that were once seen closed and now show as open. They may have been reopened.
    pub open_again: Vec<(WorkId, Witness)>,
    /// The commits that tasks wait for, and that have yet to be looked for in the base.
    pub awaited: Vec<String>,
}

/// A fault that only shows among several tasks, or against the policy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flaw {
    pub source: String,
    /// The task's position in its listing.
    pub task: usize,
    pub message: String,
}

impl Survey<'_> {
    pub fn snapshot(&self, seen: &Observations, memories: &Memories, fleet: Fleet) -> (Snapshot, Findings) {
        let mut snapshot = Snapshot {
            now: self.now,
            tomorrow: start_of_next_day(self.now, self.zone),
            utc_offset: self.zone.to_offset(self.now).seconds(),
            seed: self.seed,
            checkout: self.checkout.to_owned(),
            gates: seen.gates.clone(),
            ..Snapshot::default()
        };
        let mut found = Findings::default();
        for (source, listing) in &seen.listings {
            let first = snapshot.candidates.len();
            self.add_tasks(&mut snapshot, &mut found, source, &listing.tasks, memories);
            if let Some(in_base) = &seen.in_base {
                let candidates = &mut snapshot.candidates[first..];
                found.awaited.extend(self.await_base(candidates, source, &listing.tasks, memories, in_base));
            }
            snapshot.unreadable.extend(listing.unreadable.clone().map(|why| (source.clone(), why)));
        }
        for (name, lane) in &self.policy.lanes {
            self.add_lane(&mut snapshot, name, lane, seen.supplies.get(name), memories);
        }
        for offer in &fleet.offers {
            self.add_offer(&mut snapshot, offer, seen, memories);
        }
        let is_unwieldy =
            |it: &&mut Candidate| it.key.as_str().len().max(it.work.category.len()) > LONGEST_NAME;
        for candidate in snapshot.candidates.iter_mut().filter(is_unwieldy) {
            let why = format!("an entry whose id or category is longer than {LONGEST_NAME} bytes");
            candidate.hold.get_or_insert(Hold::NotWork(why));
        }
        snapshot.fleet = fleet;
        (snapshot, found)
    }

    fn recall(&self, memories: &Memories, key: &WorkId, revision: Revision) -> Option<Box<Memory>> {
        memories.get(key).map(|memory| Box::new(memory.clone().refreshed(revision, self.now)))
    }

    /// An offer may come from a checkout that is ahead of this one, so it stands for the work if need be.
    fn add_offer(&self, to: &mut Snapshot, offer: &Offer, seen: &Observations, memories: &Memories) {
        let key = offer.work.key();
        if let Some(known) = to.candidates.iter_mut().find(|candidate| candidate.key == key) {
            known
                .hold
                .take_if(|hold| matches!(hold, Hold::Behind(_) | Hold::Unresolved(_) | Hold::Unknown(_)));
            return;
        }
        let memory = self.recall(memories, &key, offer.revision);
        if seen.task(&key).is_none() && memory.as_ref().is_none_or(|memory| memory.phase == Phase::Open) {
            to.candidates.push(Candidate::new(
                key,
                offer.work.clone(),
                &offer.labels,
                offer.revision,
                memory,
            ));
        }
    }
}

impl Candidate {
    fn new(
        key: WorkId,
        work: Work,
        labels: &[String],
        revision: Revision,
        memory: Option<Box<Memory>>,
    ) -> Self {
        Self {
            key,
            work,
            hold: None,
            labels: labels.to_vec(),
            assignees: Vec::new(),
            created: None,
            points: 0.0,
            unblocks: 0,
            revision,
            memory,
            dependents: Vec::new(),
        }
    }
}
