//! A tracker's tasks as candidates, each with what holds it back.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};

use super::{Findings, Flaw, Memories, Survey};
use crate::graph::{Block, Graph, Reach};
use crate::{
    Candidate, Closure, Hold, Kind, Link, Memory, Priority, Reason, Snapshot, Task, TaskState, Work, WorkId,
};

impl Survey<'_> {
    pub(super) fn add_tasks(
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
    pub(super) fn await_base(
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
}
