//! Delivery as a pull request: opening one for the work, and following it until it is merged or closed.

use anyhow::{Context as _, Result, bail};
use weir_core::{Delivery, Pull, Work};
use weir_ledger::Ledger;
use weir_runner::{Control, inert};
use weir_sources::Feed;
use weir_sources::github::{Feedback, Issues, Proposal, PullRequest, PullState, Pulls, Repository};

use super::remote::clash;
use super::{Settled, Settlement};
use crate::config::Deliver;
use crate::failure::usage;
use crate::workspace::Workspace;

/// GitHub takes 256 characters in a title, and 65,536 in a description.
const LONGEST_TITLE: usize = 120;
const NOTE_LINES: usize = 80;
const LONGEST_LINE: usize = 400;
/// As much feedback as a brief can spare.
const MOST_FEEDBACK: usize = 64 << 10;

/// One look at a delivery's pull request.
struct Follower<'a> {
    workspace: &'a Workspace,
    ledger: &'a mut Ledger,
    delivery: &'a Delivery,
    pulls: Pulls<'a>,
    control: &'a Control,
}

impl Workspace {
    /// Such work is never merged behind GitHub's back, so the rules of its base branch always apply.
    pub(super) fn goes_by_pull(&self, delivery: &Delivery) -> bool {
        self.config.run.deliver == Deliver::Pr || delivery.pull.is_some()
    }

    /// Opens the pull request of pushed work, or acts on what has become of it. With `merge`, merges it.
    /// `None` if there is nothing new.
    pub(super) fn follow_pull(
        &self,
        ledger: &mut Ledger,
        delivery: &Delivery,
        merge: bool,
        control: &Control,
    ) -> Result<Option<Settled>> {
        let followed = self.pull_repository().and_then(|repository| {
            let pulls = Pulls::of(&self.context, &repository)?;
            Follower { workspace: self, ledger, delivery, pulls, control }.follow(merge)
        });
        followed.or_else(|error| {
            let held = (Settlement::Held, format!("{error:#}"));
            self.turn_away_if_in_review(ledger, delivery, held)
        })
    }

    /// Rejects work with a person's note, and with what was said on its pull request if that can be read.
    /// The pull request stays open for the next attempt. Gives whether the work was still in review.
    pub(super) fn reject_with_feedback(
        &self,
        ledger: &mut Ledger,
        delivery: &Delivery,
        note: &str,
    ) -> Result<bool> {
        let said = |pull: &Pull| {
            let repository = self.pull_repository()?;
            anyhow::Ok(Pulls::of(&self.context, &repository)?.discussion(pull.number)?)
        };
        let said = delivery.pull.as_ref().and_then(|pull| said(pull).ok()).unwrap_or_default();
        Ok(send_back(ledger, delivery, delivery.pull.clone(), (note, said), true)?.is_some())
    }

    /// Fails if finished work could not become a pull request, for want of a repository or a token.
    pub fn check_pulls(&self) -> Result<()> {
        if self.config.run.deliver == Deliver::Pr {
            Pulls::of(&self.context, &self.pull_repository()?)?;
        }
        Ok(())
    }

    /// The repository that pull requests are opened in.
    fn pull_repository(&self) -> Result<Repository> {
        if let Some(named) = &self.config.run.pulls {
            return Ok(named.clone());
        }
        let sources = self.sources();
        let known: Vec<&Repository> =
            sources.iter().filter_map(|it| Some(&issues_in(&it.feed)?.repository)).collect();
        let remote = self.config.run.remote.as_ref().zip(self.repo.as_ref());
        let url = remote.map(|(name, repo)| repo.remote_url(name)).transpose()?.flatten();
        let of_remote = url.and_then(|url| Repository::of_remote(&url, known.iter().map(|it| it.api())));
        let of_sources = known.first().copied().filter(|first| known.iter().all(|it| it.is(first)));
        of_remote.or(of_sources.cloned()).ok_or_else(|| {
            usage("the remote is not on GitHub: set `pulls = { repo = \"owner/name\" }` under `[run]`")
        })
    }
}

impl Follower<'_> {
    fn follow(&mut self, merge: bool) -> Result<Option<Settled>> {
        let (pull, request) = match &self.delivery.pull {
            Some(pull) => (pull.clone(), self.pulls.get(pull.number)?),
            None => self.open()?,
        };
        let is_new = self.delivery.pull.is_none();
        if is_new && !self.ledger.write(|tx| tx.note_pull(self.delivery, &pull))? {
            return Ok(None);
        }
        let request = if merge && request.state == PullState::Open { self.merge(&pull)? } else { request };
        match request.state {
            PullState::Merged { commit } => self.accept(commit),
            PullState::Closed { .. } => {
                let said = self.pulls.discussion(pull.number)?;
                let mut pull = pull;
                pull.told.insert(closing(&request));
                let lead = format!("Its pull request, {}, was closed without being merged.", pull.url);
                send_back(self.ledger, self.delivery, Some(pull), (&lead, said), true)
            }
            PullState::Open if is_new => Ok(Some(self.settled(Settlement::Proposed, Some(pull.url)))),
            PullState::Open => self.listen(pull, &request),
        }
    }

    /// The pull request that the work had before it was sent back, or else a new one.
    fn open(&mut self) -> Result<(Pull, PullRequest)> {
        let Delivery { work, branch, session, .. } = self.delivery;
        let (memory, session) =
            self.ledger.read(|tx| anyhow::Ok((tx.memory(&work.key())?, tx.session(*session)?)))?;
        if let Some(pull) = &memory.pull {
            let request = self.pulls.get(pull.number)?;
            let request = match request.state {
                // It was merged while the agent was at work, so that this is more on top of it.
                PullState::Merged { .. } if request.head != branch.tip => None,
                PullState::Closed { .. } if pull.told.contains(&closing(&request)) => {
                    self.pulls.reopen(pull.number)?
                }
                _ => Some(request),
            };
            if let Some(request) = request {
                return Ok((pull.clone(), request));
            }
        }
        let proposal = Proposal {
            branch: &branch.name,
            tip: &branch.tip,
            base: &branch.base,
            title: inert(&work.title, LONGEST_TITLE),
            body: self.description(work, &session.agent, session.note.as_deref().unwrap_or_default()),
        };
        let request = self.pulls.open(&proposal, memory.pull.map(|earlier| earlier.number))?;
        Ok((Pull { number: request.number, url: request.url.clone(), told: Default::default() }, request))
    }

    /// Only the work's own issue is named: GitHub closes each one that a description says it fixes.
    fn description(&self, work: &Work, agent: &str, note: &str) -> String {
        let source = self.workspace.source(&work.source).filter(|source| source.close.is_none());
        let issues = source.as_ref().and_then(|source| issues_in(&source.feed));
        let issues = issues.filter(|issues| issues.repository.api() == self.pulls.repository().api());
        let closes = issues
            .zip(work.id.as_ref())
            .map(|(it, id)| format!("Closes {}#{id}\n\n", it.repository.full_name()));
        // As code, the text mentions nobody and shows no image.
        let code = |line: &str| format!("    {}\n", inert(line, LONGEST_LINE));
        let note: String = note.lines().take(NOTE_LINES).map(code).collect();
        let from = code(&format!("{}, by agent {agent}", work.key()));
        format!("{}An AI agent wrote this, and weir opened it.\n\n{from}\n{note}", closes.unwrap_or_default())
    }

    /// Merges what `review show` shows: the branch as last fetched, with any commits that the reviewer added.
    fn merge(&mut self, pull: &Pull) -> Result<PullRequest> {
        let (workspace, Delivery { work, branch, .. }) = (self.workspace, self.delivery);
        let runner = workspace.runner(Some(&branch.base))?;
        let base = runner.git.as_ref().context("the workspace is no longer in git")?;
        if base.repo.tip(&branch.name)?.is_some_and(|tip| tip != branch.tip)
            && let Some(why) =
                clash(&runner.push(work, &|| workspace.is_in_review(self.delivery), self.control)?)
        {
            bail!(why);
        }
        let merged = self.pulls.merge(pull.number, base.head(&branch.name)?.as_ref().unwrap_or(&branch.tip));
        // After a timeout it may be merged all the same.
        let request = self.pulls.get(pull.number)?;
        match merged {
            Err(error) if request.state == PullState::Open => Err(error.into()),
            _ => Ok(request),
        }
    }

    fn accept(&mut self, commit: Option<String>) -> Result<Option<Settled>> {
        let (workspace, delivery, work) = (self.workspace, self.delivery, self.delivery.work.key());
        let behind = workspace
            .fetch(&delivery.branch.base, self.control)
            .unwrap_or_else(|error| Some(error.to_string()));
        let task = workspace.read_task(&work);
        let due = |now| task.as_ref().and_then(|task| task.next_due(now, &workspace.context.zone));
        // Whoever notices the merge first closes the task.
        let is_first = self.ledger.write(|tx| tx.accept(delivery, due(tx.now()), commit.clone()))?;
        let unclosed = is_first.then(|| workspace.close(self.ledger, &work, task.as_ref())).transpose()?;
        workspace.drop_branch(delivery);
        Ok(Some(self.settled(Settlement::Merged, unclosed.flatten().or(behind))))
    }

    /// Sends the work back for a review, a failure or a conflict that no agent has been told of.
    fn listen(&mut self, pull: Pull, request: &PullRequest) -> Result<Option<Settled>> {
        let objects = |said: &Feedback| said.objects && !pull.told.contains(&said.key);
        let mut said = self.pulls.reviews(pull.number)?;
        said.extend(request.conflict());
        match self.pulls.failures(&request.head) {
            Ok(failures) => said.extend(failures),
            // A token that may not read checks can still pass on a review.
            Err(_) if said.iter().any(objects) => {}
            Err(error) => return Err(error.into()),
        }
        if !said.iter().any(objects) {
            if self.delivery.held.is_some() {
                self.ledger.write(|tx| tx.note_pull(self.delivery, &pull))?;
            }
            return Ok(None);
        }
        said.extend(self.pulls.comments(pull.number)?);
        let lead = format!("Its pull request, {}, needs changes.", pull.url);
        send_back(self.ledger, self.delivery, Some(pull), (&lead, said), false)
    }

    fn settled(&self, result: Settlement, why: Option<String>) -> Settled {
        Settled { work: self.delivery.work.clone(), result, why }
    }
}

/// Adds to `lead` what has not been told before, and notes that it now has. `None` if it was no longer in review.
fn send_back(
    ledger: &mut Ledger,
    delivery: &Delivery,
    mut pull: Option<Pull>,
    (lead, mut said): (&str, Vec<Feedback>),
    rejected: bool,
) -> Result<Option<Settled>> {
    said.retain(|said| pull.as_mut().is_some_and(|pull| pull.told.insert(said.key.clone())));
    said.sort_by_key(|said| !said.objects);
    let mut feedback: String = said.iter().map(|said| format!("\n\n{}", said.text)).collect();
    if feedback.len() > MOST_FEEDBACK {
        feedback.truncate(feedback.floor_char_boundary(MOST_FEEDBACK));
        feedback += "\n\n[The rest is on the pull request.]";
    }
    let why = [lead, &feedback].concat();
    let was_in_review = ledger.write(|tx| {
        pull.as_ref().map(|pull| tx.note_pull(delivery, pull)).transpose()?;
        tx.send_back(delivery, &why, rejected)
    })?;
    Ok(was_in_review.then(|| Settled {
        work: delivery.work.clone(),
        result: Settlement::SentBack,
        why: Some(why),
    }))
}

/// Tells one closing of a pull request from the next.
fn closing(request: &PullRequest) -> String {
    match request.state {
        PullState::Closed { at: Some(at) } => format!("closed {at}"),
        _ => "closed".to_owned(),
    }
}

fn issues_in(feed: &Feed) -> Option<&Issues> {
    match feed {
        Feed::GitHub(issues) => Some(issues),
        Feed::Path(_) | Feed::Command { .. } => None,
    }
}
