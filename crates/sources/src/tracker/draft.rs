//! Gathers a source's entries, and resolves the names in them to make a [`Listing`].

use std::collections::hash_map::Entry as Slot;

use foldhash::{HashMap, HashMapExt};
use weir_core::{Link, Listing, Place, Problem, Task, TaskState};

use super::entry::{Entry, Relation};
use crate::Context;
use crate::error::{Fault, quote};

pub(super) struct Draft<'a> {
    cx: &'a Context,
    /// The source's path or command, as messages show it.
    origin: String,
    /// The form in which ids are compared, where that is not the id itself.
    key: Option<fn(&str) -> String>,
    tasks: Vec<Task>,
    positions: HashMap<String, usize>,
    mentions: Vec<(usize, Relation, String)>,
    problems: Vec<Problem>,
}

impl<'a> Draft<'a> {
    pub fn new(cx: &'a Context, origin: String, key: Option<fn(&str) -> String>) -> Self {
        let (tasks, mentions, problems) = Default::default();
        Self { cx, origin, key, tasks, positions: HashMap::new(), mentions, problems }
    }

    pub fn reserve(&mut self, tasks: usize) {
        self.tasks.reserve(tasks);
        self.positions.reserve(tasks);
    }

    /// Adds what was read from `file`, which is empty where the source is one file or command.
    pub fn add(&mut self, file: String, entry: Result<Entry, Fault>) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(fault) => return self.report(&file, fault),
        };
        for fault in entry.faults {
            self.report(&file, fault);
        }
        let key = self.key.map_or_else(|| entry.id.clone(), |key| key(&entry.id));
        let position = match self.positions.entry(key) {
            Slot::Vacant(slot) => *slot.insert(self.tasks.len()),
            Slot::Occupied(slot) => *slot.get(),
        };
        self.mentions.extend(entry.mentions.into_iter().map(|(relation, name)| (position, relation, name)));
        let place = Place { file, line: entry.line };
        if position < self.tasks.len() {
            return self.clash(position, &place);
        }
        let zone = &self.cx.zone;
        self.tasks.push(Task {
            id: entry.id,
            title: entry.title,
            state: entry.state,
            priority: entry.priority,
            category: entry.category,
            group: entry.group,
            labels: entry.labels,
            links: Vec::new(),
            epic: entry.epic,
            assignees: entry.assignees,
            created: entry.created.map(|when| when.in_zone(zone)),
            not_before: entry.not_before.map(|when| when.in_zone(zone)),
            not_after: entry.not_after.map(|when| when.in_zone(zone)),
            recurs: entry.recurs,
            revision: entry.revision,
            place,
        });
    }

    /// The names that some task requires and no task has.
    pub fn missing(&self) -> impl Iterator<Item = &str> {
        let required = self.mentions.iter().filter(|(_, relation, _)| *relation == Relation::Requires);
        required.map(|(_, _, name)| &**name).filter(|name| !is_url(name) && self.find(name).is_none())
    }

    pub fn finish(mut self) -> Listing {
        let mut awaiting = Vec::new();
        let mut deferrals = Vec::new();
        let mut children: HashMap<usize, Vec<usize>> = HashMap::new();
        for (task, relation, name) in std::mem::take(&mut self.mentions) {
            let Some(other) = self.find(&name) else {
                if relation == Relation::Requires {
                    self.block(task, name);
                }
                continue;
            };
            match relation {
                Relation::Requires | Relation::RequiresIfListed => self.link(task, Link::Requires(other)),
                Relation::ChildOf | Relation::HeirOf if other == task => {}
                Relation::ChildOf => self.link(task, Link::Parent { parent: other, inherits: false }),
                Relation::HeirOf => {
                    self.link(task, Link::Parent { parent: other, inherits: true });
                    children.entry(other).or_default().push(task);
                    deferrals.push((task, self.tasks[other].not_before));
                }
                Relation::AwaitsAllChildren | Relation::AwaitsAnyChild => {
                    awaiting.push((task, relation, other))
                }
            }
        }
        // Applied only now, so that a deferral passes down one level and no further.
        for (task, not_before) in deferrals {
            self.tasks[task].not_before = self.tasks[task].not_before.max(not_before);
        }
        for (task, relation, parent) in awaiting {
            match children.get(&parent) {
                Some(children) if relation == Relation::AwaitsAnyChild => {
                    self.link(task, Link::RequiresAny(children.clone()));
                }
                Some(children) => self.tasks[task].links.extend(children.iter().copied().map(Link::Requires)),
                None => {}
            }
        }
        self.problems.sort();
        self.problems.dedup();
        Listing { tasks: self.tasks, problems: self.problems, unreadable: None }
    }

    fn find(&self, name: &str) -> Option<usize> {
        match self.key {
            Some(key) => self.positions.get(&key(name)).copied(),
            None => self.positions.get(name).copied(),
        }
    }

    fn link(&mut self, task: usize, link: Link) {
        self.tasks[task].links.push(link);
    }

    fn block(&mut self, task: usize, name: String) {
        if !is_url(&name) {
            let Task { id, place, .. } = &self.tasks[task];
            let message = format!("{} depends on {}, which is no readable task", quote(id), quote(&name));
            self.problems.push(Fault::new(message).on(place.line).at(self.path(&place.file)));
        }
        self.link(task, Link::Unresolved(name));
    }

    /// Nobody can tell which of two tasks with one id is meant, so neither runs or counts as finished.
    fn clash(&mut self, first: usize, second: &Place) {
        self.tasks[first].state = TaskState::NotWork("two tasks have this id".to_owned());
        let Task { id, place, .. } = &self.tasks[first];
        let other = place.line.map_or_else(|| self.path(&place.file), |line| format!("line {line}"));
        let message = format!("the id {} is also used in {other}; change one of them", quote(id));
        self.report(&second.file, Fault::new(message).on(second.line));
    }

    fn report(&mut self, file: &str, fault: Fault) {
        self.problems.push(fault.at(self.path(file)));
    }

    fn path(&self, file: &str) -> String {
        match file {
            "" => self.origin.clone(),
            _ => std::path::Path::new(&self.origin).join(file).display().to_string(),
        }
    }
}

fn is_url(name: &str) -> bool {
    name.starts_with("https://") || name.starts_with("http://")
}
