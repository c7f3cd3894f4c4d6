//! The state of the world as a claim would find it, without changing it.

use anyhow::Result;
use serde::Serialize;
use weir_core::report::{Arms, assign};
use weir_core::{
    Board, Decision, Explanation, Findings, Observations, Policy, Problem, Question, SessionId, Snapshot,
    Survey, Work, WorkId,
};
use weir_ledger::{ADHOC, Ledger, Tx};

use super::brief::Brief;
use crate::failure::usage;
use crate::workspace::Workspace;

pub struct View {
    pub snapshot: Snapshot,
    pub seen: Observations,
    pub problems: Vec<Problem>,
    /// The work that was asked about by name.
    pub focus: Option<WorkId>,
    /// The arms that the next claim will be in.
    pub(super) arms: Arms,
    pub(super) ledger: Ledger,
}

#[derive(Debug, Serialize)]
pub struct Ready<'a> {
    pub ready: Vec<ReadyTask<'a>>,
    pub problems: &'a [Problem],
}

#[derive(Debug, Serialize)]
pub struct ReadyTask<'a> {
    #[serde(flatten)]
    pub work: &'a Work,
    pub score: f64,
}

impl Workspace {
    /// `work` is a name as a person typed it.
    pub fn look(&self, agent: Option<&str>, work: Option<&str>) -> Result<View> {
        self.look_in(self.ledger_to_read()?, agent, work)
    }

    pub fn look_in(&self, mut ledger: Ledger, agent: Option<&str>, work: Option<&str>) -> Result<View> {
        agent.map(|agent| self.check_agent(agent)).transpose()?;
        let mut seen = self.observe(&mut ledger)?;
        let (focus, arms, expired, (mut snapshot, mut findings)) = ledger.read(|tx| {
            let focus = work.map(|name| self.resolve(tx, &mut seen, name)).transpose()?;
            let surveyed = self.survey(tx, &mut seen, agent, focus.as_ref())?;
            anyhow::Ok((focus, self.arms(tx)?, surveyed.0.has_expired(), surveyed))
        })?;
        let news = self.news(&snapshot.fleet.review, &findings)?;
        if expired || !news.is_empty() {
            (snapshot, findings) = ledger.rehearse(|tx| {
                tx.expire()?;
                self.take_in(tx, &news, &seen)?;
                self.survey(tx, &mut seen, agent, focus.as_ref())
            })?;
        }
        Ok(View { problems: self.problems(&seen, &findings), snapshot, seen, focus, arms, ledger })
    }

    pub(super) fn survey(
        &self,
        tx: &mut Tx<'_>,
        seen: &mut Observations,
        agent: Option<&str>,
        focus: Option<&WorkId>,
    ) -> Result<(Snapshot, Findings)> {
        seen.listings.insert(ADHOC.to_owned(), tx.prompts()?);
        let survey = Survey {
            now: tx.now(),
            zone: &self.context.zone,
            seed: self.seed,
            checkout: &self.checkout,
            policy: &self.config.policy,
            focus,
        };
        let surveyed = tx.snapshot(&survey, seen, agent)?;
        Ok(if self.look_in_base(seen, &surveyed.1)? { tx.snapshot(&survey, seen, agent)? } else { surveyed })
    }

    /// The arm of each experiment for the next claim.
    pub(super) fn arms(&self, tx: &mut Tx<'_>) -> Result<Arms> {
        if self.config.experiments.is_empty() {
            return Ok(Arms::new());
        }
        let SessionId(claim) = tx.next_session()?;
        let arms = self
            .config
            .experiments
            .iter()
            .map(|(name, it)| (name.clone(), assign(self.seed, name, it.share, claim)));
        Ok(arms.collect())
    }

    pub(super) fn problems(&self, seen: &Observations, findings: &Findings) -> Vec<Problem> {
        let listed = seen.listings.values().flat_map(|listing| &listing.problems);
        let flaws = findings.flaws.iter().filter_map(|flaw| {
            let task = &seen.listings.get(&flaw.source)?.tasks[flaw.task];
            let path = self.source(&flaw.source)?.path_of(&self.context, task);
            Some(Problem { path, line: task.place.line, message: flaw.message.clone() })
        });
        listed.chain(&seen.problems).cloned().chain(flaws).chain(self.hidden_trackers()).collect()
    }

    /// The trackers that would be found by themselves, had a lane not taken their name.
    fn hidden_trackers(&self) -> impl Iterator<Item = Problem> {
        let lanes = &self.config.policy.lanes;
        let may_hide = self.config.sources.is_none() && !lanes.is_empty();
        let found = if may_hide { weir_sources::discover(self.root()) } else { Vec::new() };
        found.into_iter().filter(|source| lanes.contains_key(&source.name)).map(|source| Problem {
            path: source.feed.place(&self.context),
            line: None,
            message: format!(
                "it is not read, since the lane `{}` has its name: rename the lane",
                source.name
            ),
        })
    }

    pub fn board<'a>(&'a self, view: &'a View) -> Board<'a> {
        Board::new(&view.snapshot, &self.config.policy)
    }

    /// Asks under the policy that the next claim will have, so that the two agree.
    pub(super) fn as_next_claim<T>(&self, view: &View, ask: impl FnOnce(&Policy) -> T) -> Result<T> {
        Ok(ask(self.config.treatment(&view.arms)?.as_ref().unwrap_or(&self.config.policy)))
    }

    pub fn next(&self, view: &View, agent: Option<&str>) -> Result<Decision> {
        let question = Question { agent: agent.map(str::to_owned), only: None };
        self.as_next_claim(view, |policy| weir_core::decide(&view.snapshot, policy, &question))
    }

    /// The decision as Markdown, for a prompt.
    pub fn context_of(&self, view: &mut View, decision: &Decision) -> Result<String> {
        let Some(candidate) =
            decision.chosen().and_then(|chosen| view.snapshot.candidate(&chosen.work.key()))
        else {
            return Ok(super::brief::idle(decision));
        };
        let (earlier, carried) = view.ledger.read(|tx| self.recall(tx, candidate, &view.snapshot))?;
        let text = self.text_of(&view.seen, &candidate.work, carried)?;
        Ok(Brief { workspace: self, decision, candidate, text: &text, earlier: &earlier, session: None }
            .to_string())
    }

    /// Why the work in focus is or is not next.
    pub fn why(&self, view: &View, agent: Option<&str>) -> Result<Explanation> {
        let work = view.focus.as_ref().ok_or_else(|| usage("name the work to explain"))?;
        let explained =
            self.as_next_claim(view, |policy| Board::new(&view.snapshot, policy).explain(work, agent))?;
        explained.ok_or_else(|| usage(format!("{work} is no longer listed")))
    }
}

impl View {
    pub fn ready<'a>(&'a self, board: &'a Board<'a>) -> Ready<'a> {
        let ready = board.ready().into_iter().map(|(work, score)| ReadyTask { work, score });
        Ready { ready: ready.collect(), problems: &self.problems }
    }
}
