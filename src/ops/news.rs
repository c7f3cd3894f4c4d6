//! What people have done outside weir: merged a delivered branch, or reopened a closed task.

use std::time::Duration;

use anyhow::Result;
use weir_core::{Delivery, Findings, Observations, TaskState, Witness, WorkId};
use weir_ledger::{Ledger, Tx};
use weir_runner::Delivered;

use crate::workspace::Workspace;

/// Git rewrites a checkout's files before it moves HEAD. For a moment, an older branch's tasks look reopened.
const CHECKOUT_TIME: Duration = Duration::from_millis(300);

#[derive(Debug, Default)]
pub(super) struct News {
    /// Each with the commit of the base that holds it.
    merged: Vec<(Delivery, Option<String>)>,
    reopened: Vec<(WorkId, Witness)>,
}

impl News {
    pub(super) fn is_empty(&self) -> bool {
        self.merged.is_empty() && self.reopened.is_empty()
    }
}

impl Workspace {
    pub(super) fn news(&self, review: &[Delivery], findings: &Findings) -> Result<News> {
        Ok(News { merged: self.merged(review)?, reopened: self.reopened(findings.open_again.clone())? })
    }

    /// Gives the deliveries that this accepted.
    pub(super) fn take_in(&self, tx: &mut Tx<'_>, news: &News, seen: &Observations) -> Result<Vec<Delivery>> {
        let mut accepted = Vec::new();
        for (delivery, commit) in &news.merged {
            let due =
                seen.task(&delivery.work.key()).and_then(|task| task.next_due(tx.now(), &self.context.zone));
            if tx.accept(delivery, due, commit.clone())? {
                accepted.push(delivery.clone());
            }
        }
        news.reopened.iter().try_for_each(|(work, witness)| tx.reopen(work, witness))?;
        Ok(accepted)
    }

    /// Records the news for good, and does what follows from it. Gives what could not be done.
    pub(super) fn record_news(
        &self,
        ledger: &mut Ledger,
        mut news: News,
        seen: &Observations,
    ) -> Result<Vec<String>> {
        if self.repo.is_some() && !news.reopened.is_empty() {
            std::thread::sleep(CHECKOUT_TIME);
            news.reopened = self.reopened(news.reopened)?;
        }
        if news.is_empty() {
            return Ok(Vec::new());
        }
        let mut warnings = Vec::new();
        for delivery in ledger.write(|tx| self.take_in(tx, &news, seen))? {
            let work = delivery.work.key();
            warnings.extend(self.close(ledger, &work, seen.task(&work))?);
            self.drop_branch(&delivery);
        }
        Ok(warnings)
    }

    fn merged(&self, review: &[Delivery]) -> Result<Vec<(Delivery, Option<String>)>> {
        let mut review: Vec<&Delivery> = review.iter().collect();
        review.sort_by_key(|delivery| &delivery.branch.base);
        let mut merged = Vec::new();
        for same_base in review.chunk_by(|a, b| a.branch.base == b.branch.base) {
            let Some(base) = self.isolation(&same_base[0].branch.base) else { break };
            let delivered = same_base.iter().map(|Delivery { branch, .. }| Delivered {
                branch: branch.name.clone(),
                tip: branch.tip.clone(),
                base_tip: branch.base_tip.clone(),
            });
            let found = match base.merged(&delivered.collect::<Vec<_>>(), self.context.cache.as_deref()) {
                // The base has been deleted or renamed, or is another checkout's.
                Err(weir_runner::Error::NoBase { .. }) => continue,
                found => found?,
            };
            let commit = found.contains(&true).then(|| base.base_tip()).transpose()?;
            let found = same_base.iter().zip(found).filter(|(_, merged)| *merged);
            merged.extend(found.map(|(delivery, _)| ((*delivery).clone(), commit.clone())));
        }
        Ok(merged)
    }

    /// Those of `suspects` that show as open in the very place where they were seen closed.
    fn reopened(&self, mut suspects: Vec<(WorkId, Witness)>) -> Result<Vec<(WorkId, Witness)>> {
        suspects.retain(|(_, witness)| {
            witness.checkout.as_ref().is_none_or(|checkout| *checkout == self.checkout)
        });
        if let Some(repo) =
            self.repo.as_ref().filter(|_| suspects.iter().any(|(_, witness)| witness.commit.is_some()))
        {
            let branch = repo.head()?.branch;
            suspects.retain(|(_, witness)| witness.branch.is_none() || witness.branch == branch);
            let commits: Vec<&str> =
                suspects.iter().filter_map(|(_, witness)| witness.commit.as_deref()).collect();
            let mut contained = repo.contained(&commits, None)?.into_iter();
            suspects.retain(|(_, witness)| witness.commit.is_none() || contained.next() == Some(true));
        }
        // The tracker was read before the ledger, so it may be from just before another process closed the task.
        for source in self.sources().iter() {
            if suspects.iter().any(|(work, _)| work.source() == source.name) {
                let listing = source.read(&self.context);
                let open = listing.tasks.iter().filter(|task| task.state != TaskState::Finished);
                let open: std::collections::HashSet<&str> = open.map(|task| task.id.as_str()).collect();
                suspects.retain(|(work, _)| {
                    work.source() != source.name || work.id().is_some_and(|id| open.contains(id))
                });
            }
        }
        Ok(suspects)
    }
}
