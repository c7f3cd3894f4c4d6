//! Joins what trackers and feeds show with what the ledger remembers, into a [`Snapshot`].

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::graph::{Block, Graph, Reach};
use crate::time::{after, start_of_next_day};
use crate::{
    Candidate, Closure, Fleet, Hold, Item, Kind, LanePolicy, LaneSupply, Link, Listing, Memory, Offer, Phase,
    Policy, Priority, Problem, Reading, Reason, Revision, Snapshot, Supply, Task, TaskState, Witness, Work,
    WorkId,
};

/// Of an id or a category. A database cannot index much more, and one such claim would fail for ever.
pub const LONGEST_NAME: usize = 2000;

pub type Memories = HashMap<WorkId, Memory>;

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

impl Supply {
    pub fn produced_at(&self) -> Option<Timestamp> {
        match self {
            Self::Listed { produced_at, .. } => Some(*produced_at),
            Self::Missing { .. } | Self::Unreadable { .. } => None,
        }
    }

    pub fn items(&self) -> &[Item] {
        match self {
            Self::Listed { items, .. } => items,
            Self::Missing { .. } | Self::Unreadable { .. } => &[],
        }
    }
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

    fn add_tasks(
        &self,
        to: &mut Snapshot,
        found: &mut Findings,
        source: &str,
        tasks: &[Task],
        memories: &Memories,
    ) {
        let wanted = self.focus.filter(|focus| focus.source() == source).and_then(WorkId::id);
        let mut finished = vec![true; tasks.len()];
        let mut position = vec![usize::MAX; tasks.len()];
        let mut listed = Vec::new();
        for (index, task) in tasks.iter().enumerate() {
            let wanted = wanted == Some(&task.id);
            if task.state == TaskState::Finished && !wanted {
                continue;
            }
            let key = WorkId::new(source, Some(&task.id));
            let memory = self.recall(memories, &key, task.revision);
            let accepted = memory.as_ref().and_then(|memory| memory.acceptance());
            if let Some(Closure::Seen(witness)) = accepted.map(|accepted| &accepted.closure)
                && task.state != TaskState::Finished
            {
                found.open_again.push((key.clone(), witness.clone()));
            }
            finished[index] = task.state == TaskState::Finished || accepted.is_some();
            if !finished[index] || wanted || accepted.is_some_and(|accepted| accepted.due.is_some()) {
                position[index] = to.candidates.len();
                listed.push(index);
                to.candidates.push(self.task(key, task, memory));
            }
        }
        *to.spent.entry(Reason::Finished).or_default() += tasks.len() - listed.len();

        let graph = Graph::new(tasks, &finished);
        let mut reach = Reach::new(tasks.len());
        // Many tasks often lead to one milestone, and what is behind that is then counted once.
        let mut behind: HashMap<&[usize], usize> = HashMap::new();
        for index in listed {
            let (task, dependents) = (&tasks[index], &graph.dependents[index]);
            let candidate = &mut to.candidates[position[index]];
            candidate.hold = self.hold(tasks, index, &graph, candidate.memory.as_deref());
            candidate.dependents = dependents.iter().map(|dependent| position[*dependent]).collect();
            if !dependents.is_empty() && (candidate.hold.is_none() || wanted == Some(&task.id)) {
                let count = || reach.count(dependents, |next| &graph.dependents[next]);
                candidate.unblocks = *behind.entry(dependents).or_insert_with(count);
            }
            if !self.policy.gates.is_empty() {
                for gate in candidate.labelled("gate").filter(|gate| self.policy.gate_named(gate).is_none()) {
                    let message =
                        format!("`{}` is held by `gate:{gate}`, but there is no such gate", task.id);
                    found.flaws.push(Flaw { source: source.to_owned(), task: index, message });
                }
            }
        }
        for mut cycle in graph.cycles {
            cycle.sort_by_key(|member| &tasks[*member].id);
            for member in &cycle {
                let hold = &mut to.candidates[position[*member]].hold;
                if matches!(hold, Some(Hold::Behind(_))) {
                    *hold = Some(Hold::Circular);
                }
            }
            let names: Vec<&str> = cycle.iter().take(8).map(|member| tasks[*member].id.as_str()).collect();
            let more = if cycle.len() > names.len() { ", …" } else { "" };
            let message =
                format!("dependency cycle among {}{more}: none of them can start", names.join(", "));
            found.flaws.push(Flaw { source: source.to_owned(), task: cycle[0], message });
        }
    }

    /// Holds the tasks whose dependencies have not reached this checkout. Gives the commits to look for.
    fn await_base(
        &self,
        candidates: &mut [Candidate],
        source: &str,
        tasks: &[Task],
        memories: &Memories,
        in_base: &BTreeMap<String, bool>,
    ) -> Vec<String> {
        let lacking = |target: &usize| {
            let accepted = memories.get(&WorkId::new(source, Some(&tasks[*target].id)))?.acceptance()?;
            accepted.only_in.as_ref().filter(|other| *other != self.checkout)?;
            accepted.commit.as_ref().filter(|commit| in_base.get(*commit) != Some(&true))
        };
        let (mut awaited, mut held) = (Vec::new(), HashMap::new());
        for task in tasks.iter().filter(|task| task.state != TaskState::Finished) {
            for targets in task.links.iter().map(Link::targets) {
                let is_here =
                    |target: &usize| tasks[*target].state == TaskState::Finished && lacking(target).is_none();
                let Some(target) = targets.iter().find(|target| lacking(target).is_some()) else { continue };
                if !targets.iter().any(is_here) {
                    held.insert(task.id.as_str(), &tasks[*target].id);
                    awaited.extend(lacking(target).filter(|commit| !in_base.contains_key(*commit)).cloned());
                }
            }
        }
        for candidate in candidates.iter_mut().filter(|candidate| candidate.hold.is_none()) {
            candidate.hold =
                candidate.key.id().and_then(|id| held.get(id)).map(|id| Hold::NotInBase((*id).clone()));
        }
        awaited
    }

    fn recall(&self, memories: &Memories, key: &WorkId, revision: Revision) -> Option<Box<Memory>> {
        memories.get(key).map(|memory| Box::new(memory.clone().refreshed(revision, self.now)))
    }

    fn task(&self, key: WorkId, task: &Task, memory: Option<Box<Memory>>) -> Candidate {
        let configured = |assignee: &String| {
            let assignee = assignee.trim_start_matches('@');
            self.policy.agents.keys().find(|agent| agent.eq_ignore_ascii_case(assignee)).cloned()
        };
        let assignees: Vec<String> = task.assignees.iter().filter_map(configured).collect();
        let resumed = memory.as_ref().is_some_and(|memory| memory.started || memory.sent_back.is_some());
        let tier = if task.priority == Priority::Urgent || !assignees.is_empty() {
            0
        } else if task.state == TaskState::Started || resumed {
            1
        } else {
            2
        };
        let named = |name| self.policy.category_named(name);
        let category = (task.category.as_deref().map(|own| named(own).unwrap_or(own)))
            .or_else(|| task.labels.iter().find_map(|label| named(label)))
            .or_else(|| task.group.as_deref().map(|group| named(group).unwrap_or(group)))
            .unwrap_or(key.source());
        let work = Work {
            source: key.source().to_owned(),
            id: Some(task.id.clone()),
            kind: Kind::Task,
            title: task.title.clone(),
            tier,
            category: category.to_owned(),
            priority: task.priority,
        };
        Candidate {
            assignees,
            created: task.created,
            ..Candidate::new(key, work, &task.labels, task.revision, memory)
        }
    }

    fn hold(&self, tasks: &[Task], index: usize, graph: &Graph<'_>, memory: Option<&Memory>) -> Option<Hold> {
        let task = &tasks[index];
        match (&task.state, memory.and_then(Memory::acceptance)) {
            (TaskState::Finished, _) => return Some(Hold::Finished),
            (_, Some(accepted)) => return Some(accepted.due.map_or(Hold::Finished, Hold::Deferred)),
            (TaskState::Waiting(what), None) => return Some(Hold::Waiting(what.clone())),
            (TaskState::NotWork(what), None) => return Some(Hold::NotWork(what.clone())),
            (TaskState::Open | TaskState::Started, None) => {}
        }
        let open_children = graph.open_children[index];
        let blocked = graph.blocks[index].map(|block| match block {
            Block::Behind(target) => Hold::Behind(tasks[target].id.clone()),
            Block::Unresolved(name) => Hold::Unresolved(name.to_owned()),
            Block::Under(parent) => Hold::Under(tasks[parent].id.clone()),
        });
        blocked
            .or(task.not_after.filter(|end| *end < self.now).map(Hold::Expired))
            .or(task.not_before.filter(|start| *start > self.now).map(Hold::Deferred))
            .or((open_children > 0).then_some(Hold::Parent { open_children }))
            .or(task.epic.then_some(Hold::Epic))
    }

    fn add_lane(
        &self,
        to: &mut Snapshot,
        name: &str,
        lane: &LanePolicy,
        supply: Option<&Supply>,
        memories: &Memories,
    ) {
        let mut labels: Vec<String> = lane.needs.iter().map(|need| format!("needs:{need}")).collect();
        labels.extend(lane.gates.iter().map(|gate| format!("gate:{gate}")));
        labels.extend(lane.no_diff.then(|| "no-diff".to_owned()));
        let candidate = |kind, id: Option<&str>, title: &str, revision| {
            let key = WorkId::new(name, id);
            let memory = self.recall(memories, &key, revision);
            let sent_back = memory.as_ref().is_some_and(|memory| memory.sent_back.is_some());
            let work = Work {
                source: name.to_owned(),
                id: id.map(str::to_owned),
                kind,
                title: title.to_owned(),
                tier: if sent_back { 1 } else { 3 },
                category: lane.category.clone(),
                priority: Priority::Medium,
            };
            Candidate::new(key, work, &labels, revision, memory)
        };
        let refresh = |hold| {
            let title = format!("Renew the supply of {name}");
            Candidate { hold, ..candidate(Kind::Refresh, None, &title, Revision::default()) }
        };
        match supply {
            None => {
                let title = lane.prompt.trim().lines().next().unwrap_or(name);
                to.candidates.push(candidate(Kind::Standing, None, title, Revision::default()));
            }
            Some(supply @ (Supply::Missing { why } | Supply::Unreadable { why })) => {
                let renewable = lane.refreshes && matches!(supply, Supply::Missing { .. });
                to.candidates.push(refresh((!renewable).then(|| Hold::Unknown(why.clone()))));
                to.lanes.insert(name.to_owned(), LaneSupply::Unknown { why: why.clone() });
            }
            Some(Supply::Listed { produced_at, items }) => {
                let mut unconsumed = 0;
                for item in items {
                    let key = WorkId::new(name, Some(&item.id));
                    let phase = memories.get(&key).map(|memory| &memory.phase);
                    unconsumed += usize::from(matches!(phase, None | Some(Phase::Open)));
                    let hold = (phase == Some(&Phase::Consumed)).then_some(Hold::Consumed);
                    if hold.is_some() && self.focus != Some(&key) {
                        *to.spent.entry(Reason::Consumed).or_default() += 1;
                        continue;
                    }
                    // Hashing every body would cost more than all the rest; only a memory needs it.
                    let revision = if phase.is_some() { item.revision() } else { Revision::default() };
                    let listed = candidate(Kind::Item, Some(&item.id), &item.title, revision);
                    to.candidates.push(Candidate { hold, points: item.points, ..listed });
                }
                let fresh_until = match lane.fresh_for {
                    Some(length) => after(*produced_at, length),
                    None => start_of_next_day(*produced_at, self.zone),
                };
                if lane.refreshes && fresh_until <= self.now {
                    to.candidates.push(refresh(None));
                } else if unconsumed == 0 {
                    to.candidates.push(refresh(Some(Hold::Empty)));
                }
                let supply = LaneSupply::Listed {
                    produced_at: *produced_at,
                    fresh_until,
                    listed: items.len(),
                    unconsumed,
                };
                to.lanes.insert(name.to_owned(), supply);
            }
        }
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
