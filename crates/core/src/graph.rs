//! What the links between one source's tasks mean: who is blocked, who waits on whom, and cycles.

use foldhash::{HashMap, HashMapExt};
use petgraph::graphmap::DiGraphMap;

use crate::{Link, Task};

/// Why a task's links hold it back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Block<'a> {
    Behind(usize),
    Unresolved(&'a str),
    /// This ancestor is blocked.
    Under(usize),
}

/// Positions are those of the tasks in their listing. Finished tasks take no part.
pub(crate) struct Graph<'a> {
    pub blocks: Vec<Option<Block<'a>>>,
    pub open_children: Vec<u32>,
    /// The tasks that wait on each one directly.
    pub dependents: Vec<Vec<usize>>,
    pub cycles: Vec<Vec<usize>>,
}

impl<'a> Graph<'a> {
    pub(crate) fn new(tasks: &'a [Task], finished: &[bool]) -> Self {
        let mut blocks = vec![None; tasks.len()];
        let mut open_children = vec![0; tasks.len()];
        let mut dependents = vec![Vec::new(); tasks.len()];
        let mut heirs: HashMap<usize, Vec<usize>> = HashMap::new();
        let mut waits = DiGraphMap::<usize, ()>::new();
        for (index, task) in tasks.iter().enumerate().filter(|(index, _)| !finished[*index]) {
            for link in &task.links {
                match link {
                    Link::Requires(target) if !finished[*target] => {
                        blocks[index].get_or_insert(Block::Behind(*target));
                        dependents[*target].push(index);
                        waits.add_edge(index, *target, ());
                    }
                    Link::RequiresAny(targets) if !targets.iter().any(|target| finished[*target]) => {
                        for target in targets {
                            blocks[index].get_or_insert(Block::Behind(*target));
                            dependents[*target].push(index);
                        }
                    }
                    Link::Unresolved(name) => blocks[index] = Some(Block::Unresolved(name)),
                    Link::Parent { parent, inherits } if !finished[*parent] => {
                        open_children[*parent] += 1;
                        waits.add_edge(*parent, index, ());
                        if *inherits {
                            heirs.entry(*parent).or_default().push(index);
                        }
                    }
                    Link::Requires(_) | Link::RequiresAny(_) | Link::Parent { .. } => {}
                }
            }
        }

        let mut blocked: Vec<usize> = (0..tasks.len()).filter(|index| blocks[*index].is_some()).collect();
        while let Some(parent) = blocked.pop() {
            for child in heirs.remove(&parent).unwrap_or_default() {
                dependents[parent].push(child);
                blocks[child].get_or_insert(Block::Under(parent));
                blocked.push(child);
            }
        }

        // Kosaraju's is the algorithm that does not recurse, so a long chain cannot overflow the stack.
        let mut cycles = petgraph::algo::kosaraju_scc(&waits);
        cycles.retain(|members| members.len() > 1 || waits.contains_edge(members[0], members[0]));
        Self { blocks, open_children, dependents, cycles }
    }
}

/// Counts the nodes that can be reached from others, at no cost for the nodes that cannot.
pub(crate) struct Reach {
    visited_in: Vec<u32>,
    search: u32,
}

impl Reach {
    pub(crate) fn new(nodes: usize) -> Self {
        Self { visited_in: vec![0; nodes], search: 0 }
    }

    /// How many nodes there are in `starts` and behind them.
    pub(crate) fn count<'a>(&mut self, starts: &[usize], next: impl Fn(usize) -> &'a [usize]) -> usize {
        self.search += 1;
        let (mut stack, mut count) = (starts.to_vec(), 0);
        while let Some(node) = stack.pop() {
            if std::mem::replace(&mut self.visited_in[node], self.search) != self.search {
                count += 1;
                stack.extend(next(node));
            }
        }
        count
    }
}
