//! One session, from the agent's start to a verified outcome.

mod feed;
mod in_place;
mod on_branch;

use std::path::PathBuf;
use std::time::Duration;

use weir_core::{Kind, Outcome, Usage};

use crate::git::folder_name;
use crate::harness::{Answer, Ending};
use crate::output::list;
use crate::site::{Prompt, Site};
use crate::transcript::Transcript;
use crate::worktree::Worktree;
use crate::{Agent, Control, Error, Isolation, Job, Report, Runner};

/// How long to wait for the worktree of an earlier session of the same work, which is about to let go.
const PATIENCE: Duration = Duration::from_secs(60);

impl Runner {
    /// Runs one session. Trouble of weir's own is `unavailable`, with the cause as the note.
    pub fn run(&self, agent: &Agent, job: &Job, control: &Control) -> Report {
        let report = Report {
            outcome: Outcome::Unavailable,
            note: None,
            usage: Usage::default(),
            branch: None,
            change: None,
            checked: None,
            published: None,
        };
        let mut session = Session { runner: self, agent, job, control, report };
        let result = match &self.git {
            Some(isolation) => session.on_branch(isolation),
            None => session.in_place(),
        };
        if let Err(error) = result {
            // That is the matter of this work alone, and must not keep the agent from the rest.
            let needs_a_person = matches!(error, Error::CheckedOut { .. });
            session.report.outcome = if needs_a_person { Outcome::Blocked } else { Outcome::Unavailable };
            session.report.note = Some(error.to_string());
        }
        session.report
    }

    /// Removes the session's worktree, and its branch if that holds nothing.
    pub fn release(&self, job: &Job) {
        let Some(isolation) = &self.git else { return };
        // A later session of the same work may have the place by now. What fails here is left to `sweep`.
        if let Ok(worktree) =
            Worktree::take(self, isolation, &folder_name(&job.work), Duration::ZERO, &Control::new())
            && worktree.read_record().is_some_and(|record| record.session == Some(job.session))
        {
            let _ = worktree.clear();
        }
    }

    pub(crate) fn worktree_for<'a>(
        &'a self,
        isolation: &'a Isolation,
        job: &Job,
        control: &Control,
    ) -> Result<Worktree<'a>, Error> {
        Worktree::take(self, isolation, &folder_name(&job.work), PATIENCE, control)
    }

    pub(crate) fn site<'a>(&'a self, agent: &'a Agent, job: &'a Job, control: &'a Control) -> Site<'a> {
        let (work, session, timeout) = (&job.work, Some(job.session), agent.timeout);
        Site { runner: self, worktree: None, work, session, agent: Some(agent), timeout, control }
    }
}

/// The report is filled in as facts come, so that trouble late in a session loses none of them.
struct Session<'a> {
    runner: &'a Runner,
    agent: &'a Agent,
    job: &'a Job,
    control: &'a Control,
    report: Report,
}

/// What the files say about an agent's claim to have delivered.
enum Evidence {
    Changed,
    Unchanged,
    /// Nothing changed in this session, but the branch holds the work of earlier ones.
    EarlierWork,
    ConflictMarkers(Vec<PathBuf>),
    /// Outside git.
    Unknown,
}

impl<'a> Session<'a> {
    fn site(&self) -> Site<'a> {
        self.runner.site(self.agent, self.job, self.control)
    }

    /// Runs the agent, and takes its word for now. `feed` is where a refresh writes its file.
    fn ask(&mut self, site: &Site, brief: &str, feed: Option<PathBuf>) -> Result<Answer, Error> {
        let mut transcript = Transcript::begin(&self.runner.state, self.job.session, brief)?;
        let feed = feed.map(feed::Watch::begin).transpose()?;
        let prompt = Prompt {
            text: brief,
            permissions: self.agent.permissions,
            check: self.runner.check.as_deref(),
            budget_usd: self.job.budget_usd,
        };
        let (answer, ending) = site.ask(self.agent, &prompt, |chunk| transcript.write(chunk))?;
        self.report.outcome = answer.outcome;
        self.report.note.clone_from(&answer.note);
        self.report.usage.clone_from(&answer.usage);
        if matches!(ending, Ending::Stopped) {
            return Err(Error::Stopped);
        }
        match feed.map(feed::Watch::written).transpose() {
            Ok(written) => self.report.published = written.flatten(),
            Err(why) => self.overrule(Outcome::Failed, why.to_string()),
        }
        Ok(answer)
    }

    /// Holds a claim to have delivered against the files, and then against `check`.
    fn verify(&mut self, site: &Site, answer: &Answer, evidence: Evidence) -> Result<(), Error> {
        if !answer.outcome.delivers() || self.job.work.kind == Kind::Refresh {
            return Ok(());
        }
        let finishes = answer.explicit && answer.outcome == Outcome::Done && !self.job.sent_back;
        match evidence {
            Evidence::Changed | Evidence::Unknown => self.check(site)?,
            Evidence::EarlierWork if finishes || self.job.no_diff => self.check(site)?,
            Evidence::Unchanged if self.job.no_diff => {}
            Evidence::Unchanged | Evidence::EarlierWork => {
                let denied = match answer.denied.as_slice() {
                    [] => String::new(),
                    denied => format!("; permission was denied for {}", list(denied)),
                };
                self.overrule(Outcome::Noop, format!("the agent changed nothing{denied}"));
            }
            Evidence::ConflictMarkers(files) => {
                let files = list(files.iter().map(|file| file.display()));
                self.overrule(Outcome::Failed, format!("conflict markers are left in {files}"));
            }
        }
        Ok(())
    }

    fn check(&mut self, site: &Site) -> Result<(), Error> {
        let Some(check) = &self.runner.check else { return Ok(()) };
        let verdict = site.command("check", check, "")?;
        self.report.checked = Some(verdict.is_ok());
        if let Err(why) = verdict {
            self.overrule(Outcome::Failed, why);
        }
        Ok(())
    }

    /// The agent's own note stays, after the reason, for the next session to read.
    fn overrule(&mut self, outcome: Outcome, why: String) {
        self.report.outcome = outcome;
        self.report.note = Some(match self.report.note.take() {
            Some(note) => format!("{why}\nThe agent said: {note}"),
            None => why,
        });
    }
}
