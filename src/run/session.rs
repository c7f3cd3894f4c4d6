//! One session's thread: run the agent, judge it, record the end, and merge.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use anyhow::{Context as _, Result};
use weir_core::{Branch, Delivery, Ending, Grade, Kind, Lease, Outcome, Session, SessionId};
use weir_ledger::Ledger;
use weir_runner::{Agent, Control, Job, Judge, Report, Runner};
use weir_sources::Feed;

use super::keeper::Held;
use super::spool::Finished;
use super::{Message, Notice};
use crate::config::Deliver;
use crate::ops::{Granted, Settlement, clash};
use crate::workspace::Workspace;

/// For pushing what a session wrote before it was stopped. Whoever stopped it is waiting.
const LAST_PUSH: Duration = Duration::from_secs(10);

/// What a thread needs of the loop.
pub(super) struct Shift {
    pub workspace: Arc<Workspace>,
    pub runner: Runner,
    pub post: Sender<Message>,
    pub landing: Control,
}

impl Shift {
    pub(super) fn run(self, granted: Granted, held: Held) {
        self.spawn(Some(granted.lease.agent.clone()), granted.session, move |shift| {
            shift.session(&granted, held)
        });
    }

    pub(super) fn land_later(self, delivery: Delivery) {
        self.spawn(None, delivery.session, move |shift| {
            shift.land(&mut shift.workspace.ledger()?, &delivery)
        });
    }

    fn spawn(
        self,
        agent: Option<String>,
        session: SessionId,
        work: impl FnOnce(&Self) -> Result<()> + Send + 'static,
    ) {
        std::thread::spawn(move || {
            // A panic has been reported where it happened, and must not keep the slot.
            if let Ok(Err(error)) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&self))) {
                self.tell(Notice::Warning(format!("session {session}: {error:#}")));
            }
            let _ = self.post.send(Message::Gone(agent, session));
        });
    }

    fn tell(&self, notice: Notice) {
        let _ = self.post.send(Message::Tell(Box::new(notice)));
    }

    fn session(&self, granted: &Granted, held: Held) -> Result<()> {
        let (workspace, lease, key) = (&self.workspace, &granted.lease, &granted.candidate.key);
        let agent = workspace.config.agents[&lease.agent]
            .launch
            .as_ref()
            .expect("the loop claims only for agents that it can start");
        let job = self.job(granted);
        let mut report = self.runner.run(agent, &job, &held.control);
        if report.outcome == Outcome::Unavailable && held.was_cut() {
            report.outcome = Outcome::Lost;
        } else if lease.work.kind == Kind::Refresh {
            self.publish(granted, &mut report);
        }
        let mut ending = self.ending(lease, report);
        self.push(lease, &mut ending, &held.control);
        if ending.outcome.delivers()
            && lease.work.kind != Kind::Refresh
            && let Some(judge) = &workspace.config.run.judge
        {
            let graded = self.judge(judge, agent, (&job, lease), &ending, &held.control);
            let no_grade = |error| {
                self.tell(Notice::Warning(format!("session {} has no grade: {error:#}", lease.session)))
            };
            ending.grade = graded.map_err(no_grade).ok();
        }
        self.runner.release(&job);

        let finished = Finished { lease: lease.clone(), ending, in_place: self.runner.git.is_none() };
        let ((session, warning), mut ledger) = finished.hand_in(workspace)?;
        drop(held);
        self.tell(Notice::Ended(session));
        warning.into_iter().for_each(|warning| self.tell(Notice::Warning(warning)));
        let (now, memory) = ledger.read(|tx| anyhow::Ok((tx.now(), tx.memory(key)?)))?;
        if let Some(delivery) = memory.delivery()
            && delivery.session == lease.session
            && workspace.is_to_deliver(delivery, now)
        {
            self.land(&mut ledger, delivery)?;
        }
        Ok(())
    }

    fn job(&self, granted: &Granted) -> Job {
        let work = &granted.lease.work;
        Job {
            session: granted.session.0,
            work: work.clone(),
            brief: granted.brief.clone(),
            own_file: granted.own_file.clone(),
            no_diff: granted.candidate.no_diff(),
            sent_back: granted.candidate.memory.as_ref().is_some_and(|memory| memory.sent_back.is_some()),
            unpushed: granted.candidate.memory.as_ref().is_some_and(|memory| memory.only_in.is_some()),
            publishes: match self.workspace.config.supplies.get(&work.source) {
                Some(Feed::Path(path)) if work.kind == Kind::Refresh => Some(path.clone()),
                _ => None,
            },
            budget_usd: granted.budget_usd,
        }
    }

    fn ending(&self, lease: &Lease, report: Report) -> Ending {
        let branch = report.branch.zip(self.runner.git.as_ref()).map(|(name, git)| {
            let only_in = (self.workspace.shares_ledger() || git.remote.is_some())
                .then(|| self.workspace.checkout.clone());
            let branch = Branch {
                name,
                base: git.base.clone(),
                checked: report.checked,
                only_in,
                ..Branch::default()
            };
            report.change.clone().map_or(branch.clone(), |change| Branch {
                tip: change.tip,
                base_tip: change.base_tip,
                files: change.files,
                insertions: change.insertions,
                deletions: change.deletions,
                ..branch
            })
        });
        Ending {
            note: report.note,
            usage: report.usage,
            for_review: branch.is_some() && report.change.is_some(),
            branch,
            ..Ending::new(lease.started_at, report.outcome)
        }
    }

    /// Until its branch is on the remote, the work stays with this checkout.
    fn push(&self, lease: &Lease, ending: &mut Ending, control: &Control) {
        let workspace = &self.workspace;
        let Some(branch) = ending.branch.as_mut().filter(|_| workspace.config.run.remote.is_some()) else {
            return;
        };
        let is_ours = || {
            let renew = |mut ledger: Ledger| {
                ledger
                    .write(|tx| tx.renew(lease.session, workspace.config.run.lease, &workspace.config.policy))
            };
            workspace.ledger().is_ok_and(|ledger| renew(ledger).is_ok())
        };
        let last = Control::new();
        last.extend(LAST_PUSH);
        match self.runner.push(&lease.work, &is_ours, if control.is_over() { &last } else { control }) {
            Ok(pushed) => {
                branch.only_in = None;
                if let Some(why) = clash(&pushed).filter(|_| ending.outcome.delivers()) {
                    ending.outcome = Outcome::Progress;
                    ending.note = Some(
                        [Some(why), ending.note.take()].into_iter().flatten().collect::<Vec<_>>().join("\n"),
                    );
                }
            }
            Err(error) => {
                self.tell(Notice::Warning(format!("{} stays in this checkout: {error}", branch.name)))
            }
        }
    }

    /// A refresh is judged by its feed alone: it delivered if the supply is now newer than it was.
    fn publish(&self, granted: &Granted, report: &mut Report) {
        let (context, feed) =
            (&self.workspace.context, &self.workspace.config.supplies[&granted.lease.work.source]);
        if let (Some(bytes), Feed::Path(path)) = (&report.published, feed)
            && let Err(error) = publish(&context.root.join(path), bytes)
        {
            report.note = Some(format!("{} was not published: {error:#}", path.display()));
        }
        feed.forget(context);
        if feed.supply(context, self.workspace.now).0.produced_at() > granted.produced_at {
            report.outcome = Outcome::Done;
        } else if report.outcome.delivers() || report.outcome == Outcome::Noop {
            report.outcome = Outcome::Empty;
        }
    }

    fn judge(
        &self,
        judge: &Judge,
        agent: &Agent,
        (job, lease): (&Job, &Lease),
        ending: &Ending,
        control: &Control,
    ) -> Result<Grade> {
        let session = Session {
            outcome: Some(ending.outcome),
            cost_usd: ending.usage.cost_usd,
            tokens: ending.usage.tokens,
            branch: ending.branch.as_ref().map(|branch| branch.name.clone()),
            note: ending.note.clone(),
            ..Session::from(lease)
        };
        let judging = |budget| {
            anyhow::Ok(self.runner.judge(
                judge,
                agent,
                job,
                &serde_json::to_string(&session)?,
                budget,
                control,
            ))
        };
        let judgement = match judge {
            Judge::Command(_) => judging(None)?,
            Judge::Agent(Agent { name, .. }) => {
                let judgement = judging(self.workspace.budget_to_judge(name)?)?;
                let pool = self.workspace.config.policy.agent(name).pool.as_deref();
                self.workspace.ledger()?.write(|tx| tx.charge_judge(lease, name, pool, &judgement.usage))?;
                judgement
            }
        };
        judgement.grade.map_err(anyhow::Error::msg)
    }

    fn land(&self, ledger: &mut Ledger, delivery: &Delivery) -> Result<()> {
        let settled = match self.workspace.config.run.deliver {
            Deliver::Merge | Deliver::Pr => self.workspace.land(ledger, delivery, false, &self.landing)?,
            Deliver::Branch => self.workspace.push(ledger, delivery, &self.landing)?,
        };
        let is_news = |settled: &crate::ops::Settled| {
            settled.result != Settlement::Held || settled.why != delivery.held
        };
        settled.filter(is_news).into_iter().for_each(|settled| self.tell(Notice::Settled(settled)));
        Ok(())
    }
}

/// Replaces a feed's file in one step, if what replaces it is a valid supply.
fn publish(file: &Path, bytes: &[u8]) -> Result<()> {
    weir_sources::validate_supply(bytes)?;
    let folder = file.parent().context("a feed's file is in a folder")?;
    std::fs::create_dir_all(folder)?;
    let usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let mut draft = tempfile::Builder::new().permissions(usual).tempfile_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_data()?;
    draft.persist(file)?;
    Ok(())
}
