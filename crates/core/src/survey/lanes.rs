//! A lane as candidates: its prompt, or the items and the refresh of its supply.

use super::{Memories, Survey};
use crate::time::{after, start_of_next_day};
use crate::{
    Candidate, Hold, Kind, LanePolicy, LaneSupply, Phase, Priority, Reason, Revision, Snapshot, Supply, Work,
    WorkId,
};

impl Survey<'_> {
    pub(super) fn add_lane(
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
}
