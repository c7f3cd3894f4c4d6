//! What reviewers with write access, and CI, have said about a pull request.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::client::Answer;
use super::trust::Account;
use super::{PullRequest, Pulls, encoded};
use crate::Error;
use crate::error::shorten;

/// One thing that was said.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Feedback {
    /// The same each time that it is read.
    pub key: String,
    /// It is a reason to send the work back, and not only a remark.
    pub objects: bool,
    /// Markdown.
    pub text: String,
}

/// A review, or a comment on a line or on the whole.
#[derive(Deserialize)]
struct Remark {
    id: u64,
    user: Option<Account>,
    body: Option<String>,
    /// Of a review.
    state: Option<String>,
    path: Option<String>,
    line: Option<u64>,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    name: String,
    status: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Output,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
}

#[derive(Deserialize)]
struct Statuses {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl Pulls<'_> {
    /// Each reviewer's latest verdict, and the reviews that give none.
    pub fn reviews(&self, number: u64) -> Result<Vec<Feedback>, Error> {
        let read = || {
            let mut reviews: Vec<Remark> = self.0.all(&format!("/pulls/{number}/reviews"))?;
            let verdicts =
                reviews.iter().filter(|review| review.is(&["APPROVED", "CHANGES_REQUESTED", "DISMISSED"]));
            let latest: BTreeMap<String, u64> = verdicts
                .filter_map(|review| Some((review.user.as_ref()?.login.clone(), review.id)))
                .collect();
            reviews.retain(|review| {
                let stands = !review.is(&["DISMISSED"]) && latest.values().any(|id| *id == review.id);
                stands || review.is(&["COMMENTED"])
            });
            self.of_writers("review", reviews)
        };
        self.placed(read())
    }

    /// Those on lines, and then those on the whole.
    pub fn comments(&self, number: u64) -> Result<Vec<Feedback>, Error> {
        let read =
            |kind, path: String| self.placed(self.0.all(&path).and_then(|all| self.of_writers(kind, all)));
        let on_lines = read("line", format!("/pulls/{number}/comments"))?;
        Ok([on_lines, read("comment", format!("/issues/{number}/comments"))?].concat())
    }

    /// The reviews, and then the comments.
    pub fn discussion(&self, number: u64) -> Result<Vec<Feedback>, Error> {
        Ok([self.reviews(number)?, self.comments(number)?].concat())
    }

    /// What has failed on this commit, once no check is running: an agent should hear of all failures at once.
    pub fn failures(&self, commit: &str) -> Result<Option<Feedback>, Error> {
        let path = |what| format!("/commits/{}/{what}", encoded(commit));
        let runs = self.placed(self.0.all_within(&path("check-runs"), |page: CheckRuns| page.check_runs))?;
        if runs.iter().any(|run| matches!(&*run.status, "queued" | "in_progress")) {
            return Ok(None);
        }
        let statuses = self.placed(self.0.all_within(&path("status"), |page: Statuses| page.statuses))?;
        // A check that was cancelled, or that waits for a person, is nothing that an agent can mend.
        let runs =
            runs.into_iter().filter(|run| matches!(run.conclusion.as_deref(), Some("failure" | "timed_out")));
        let runs = runs.map(|run| [Some(run.name), run.output.title, run.output.summary, run.html_url]);
        let statuses = statuses.into_iter().filter(|status| matches!(&*status.state, "failure" | "error"));
        let statuses =
            statuses.map(|status| [Some(status.context), status.description, None, status.target_url]);
        let line = |parts: [Option<String>; 4]| {
            let parts =
                parts.iter().flatten().map(|part| shorten(part, 1000)).filter(|part| !part.is_empty());
            format!("\n- {}", parts.collect::<Vec<_>>().join(": "))
        };
        let lines: String = runs.chain(statuses).map(line).collect();
        Ok((!lines.is_empty()).then(|| Feedback {
            key: format!("ci {commit}"),
            objects: true,
            text: format!("CI failed on commit {commit}:\n{lines}"),
        }))
    }

    fn of_writers(&self, kind: &str, remarks: Vec<Remark>) -> Answer<Vec<Feedback>> {
        let mut feedback = Vec::new();
        for remark in remarks {
            let (objects, body) =
                (remark.is(&["CHANGES_REQUESTED"]), remark.body.as_deref().unwrap_or("").trim());
            let Some(user) = remark.user.as_ref().filter(|_| objects || !body.is_empty()) else { continue };
            if !self.0.can_write(Some(user))? {
                continue;
            }
            let did = match (&remark.path, remark.line) {
                _ if objects => "requested changes".to_owned(),
                (Some(path), Some(line)) => format!("commented on {path}, line {line}"),
                (Some(path), None) => format!("commented on {path}"),
                (None, _) => "commented".to_owned(),
            };
            let quoted: String = body.lines().map(|line| format!("\n> {line}")).collect();
            let text = format!("{} {did}{}{quoted}", user.login, if body.is_empty() { "." } else { ":" });
            feedback.push(Feedback { key: format!("{kind} {}", remark.id), objects, text });
        }
        Ok(feedback)
    }
}

impl PullRequest {
    pub fn conflict(&self) -> Option<Feedback> {
        let text = "It conflicts with its base.".to_owned();
        self.conflicts.then(|| Feedback { key: format!("conflict {}", self.head), objects: true, text })
    }
}

impl Remark {
    fn is(&self, states: &[&str]) -> bool {
        self.state.as_deref().is_some_and(|state| states.contains(&state))
    }
}
