//! Pull requests: opening one without ever opening two, and reading, reopening and merging it.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use ureq::http::Method;

use super::client::{Answer, Client, Failure};
use super::{Repository, encoded};
use crate::error::Fault;
use crate::{Context, Error};

/// The pull requests of one repository.
pub struct Pulls<'a>(pub(super) Client<'a>);

/// What a pull request is opened with.
#[derive(Debug, Clone)]
pub struct Proposal<'a> {
    pub branch: &'a str,
    pub tip: &'a str,
    pub base: &'a str,
    pub title: String,
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    /// The commit that it proposes.
    pub head: String,
    pub state: PullState,
    /// GitHub has found that it cannot be merged as it is.
    pub conflicts: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PullState {
    Open,
    Merged { commit: Option<String> },
    Closed { at: Option<Timestamp> },
}

#[derive(Deserialize)]
struct Listed {
    number: u64,
    html_url: String,
    state: String,
    closed_at: Option<Timestamp>,
    merged_at: Option<Timestamp>,
    /// Before a merge, that of a trial.
    merge_commit_sha: Option<String>,
    /// Null until GitHub has worked it out, and absent in a list.
    mergeable: Option<bool>,
    head: Side,
    base: Side,
}

#[derive(Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
    repo: Option<Identity>,
}

#[derive(PartialEq, Deserialize)]
struct Identity {
    id: u64,
}

impl From<Listed> for PullRequest {
    fn from(listed: Listed) -> Self {
        let state = match listed.merged_at {
            Some(_) => PullState::Merged { commit: listed.merge_commit_sha },
            None if listed.state == "open" => PullState::Open,
            None => PullState::Closed { at: listed.closed_at },
        };
        let conflicts = listed.mergeable == Some(false);
        Self { number: listed.number, url: listed.html_url, head: listed.head.sha, state, conflicts }
    }
}

impl<'a> Pulls<'a> {
    pub fn of(cx: &'a Context, repository: &'a Repository) -> Result<Self, Error> {
        Client::new(cx, repository).map(Self).map_err(|fault| fault.error_at(repository.place()))
    }

    pub fn repository(&self) -> &Repository {
        self.0.repository
    }

    pub fn get(&self, number: u64) -> Result<PullRequest, Error> {
        self.placed(self.0.get::<Listed>(&format!("/pulls/{number}")).map(Into::into))
    }

    /// The pull request for this branch, which is opened if there is none. Number `not` is done with.
    pub fn open(&self, proposal: &Proposal<'_>, not: Option<u64>) -> Result<PullRequest, Error> {
        let Proposal { branch, base, title, body, .. } = proposal;
        let create = || {
            let fields = json!({"title": title, "head": branch, "base": base, "body": body});
            let created = self.0.write::<Listed>(Method::POST, "/pulls", &fields).map(Into::into);
            // After a timeout it may exist all the same, and a refusal may be because it does.
            created.or_else(|failure| self.find(proposal, not).ok().flatten().ok_or(failure))
        };
        self.placed(self.find(proposal, not).and_then(|found| found.map_or_else(create, Ok)))
    }

    /// One that is not open counts only if it was for this very commit: a lane's branch is used again and again.
    fn find(&self, proposal: &Proposal<'_>, not: Option<u64>) -> Answer<Option<PullRequest>> {
        let head = format!("{}:{}", self.0.repository.owner, proposal.branch);
        let mut all: Vec<Listed> = self.0.all(&format!("/pulls?head={}&state=all", encoded(&head)))?;
        // Anyone can give a fork's branch the same name.
        all.retain(|it| it.head.branch == proposal.branch && it.head.repo == it.base.repo);
        all.retain(|it| it.state == "open" || (it.head.sha == proposal.tip && Some(it.number) != not));
        Ok(all.into_iter().max_by_key(|it| (it.state == "open", it.number)).map(Into::into))
    }

    /// `None` if GitHub will not, as when its branch was deleted or rewritten.
    pub fn reopen(&self, number: u64) -> Result<Option<PullRequest>, Error> {
        match self.0.write::<Listed>(Method::PATCH, &format!("/pulls/{number}"), &json!({"state": "open"})) {
            Err(Failure::Refused { status: 422, .. }) => Ok(None),
            reopened => self.placed(reopened.map(|listed| Some(listed.into()))),
        }
    }

    /// Merges it if `head` is still what it proposes, in the first way that the repository allows.
    pub fn merge(&self, number: u64, head: &str) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Allowed {
            allow_merge_commit: Option<bool>,
            allow_squash_merge: Option<bool>,
        }
        let merge = |allowed: Allowed| {
            let method = match (allowed.allow_merge_commit, allowed.allow_squash_merge) {
                (Some(false), Some(false)) => "rebase",
                (Some(false), _) => "squash",
                _ => "merge",
            };
            let fields = json!({"sha": head, "merge_method": method});
            self.0.write::<IgnoredAny>(Method::PUT, &format!("/pulls/{number}/merge"), &fields).map(drop)
        };
        self.placed(self.0.get("").and_then(merge))
    }

    pub(super) fn placed<T>(&self, answer: Answer<T>) -> Result<T, Error> {
        answer.map_err(|failure| Fault::from(failure).error_at(self.0.repository.place()))
    }
}
