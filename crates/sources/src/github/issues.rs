//! The issues that carry a label, with only the text that can be trusted.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use ureq::http::Method;

use super::client::{Answer, Client, Failure};
use super::token::Token;
use super::trust::{Account, Named, Vouching};
use super::{Repository, encoded};
use crate::Context;
use crate::error::Fault;

/// What takes a request for each issue is asked again when the issue changes, and otherwise this seldom.
const DETAILS_KEPT: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Issues {
    pub repository: Repository,
    pub label: String,
    /// How long the list is kept.
    pub every: SignedDuration,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Issue {
    pub number: u64,
    pub is_open: bool,
    /// The title and body, if someone with write access stands behind them.
    pub text: Option<(String, String)>,
    /// What it waits for, apart from its blockers.
    pub held: Option<String>,
    /// What could not be found out about it.
    pub fault: Option<Fault>,
    pub labels: Vec<String>,
    pub kind: Option<String>,
    pub assignees: Vec<String>,
    pub created: Option<Timestamp>,
    pub has_open_children: bool,
    /// The number of each that is listed, and the web address of any other.
    pub blockers: Vec<String>,
}

/// An issue as GitHub lists it. An older Enterprise Server gives no summaries.
#[derive(Deserialize)]
struct Listed {
    number: u64,
    html_url: String,
    state: String,
    title: String,
    body: Option<String>,
    user: Option<Account>,
    labels: Vec<Label>,
    assignees: Option<Vec<Account>>,
    #[serde(rename = "type")]
    kind: Option<Named>,
    created_at: Timestamp,
    updated_at: Timestamp,
    pull_request: Option<IgnoredAny>,
    sub_issues_summary: Option<Children>,
    issue_dependencies_summary: Option<Blockers>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Label {
    Name(String),
    Whole { name: Option<String> },
}

#[derive(Deserialize)]
struct Children {
    total: usize,
    completed: usize,
}

#[derive(Serialize, Deserialize)]
struct Blockers {
    /// The open ones.
    blocked_by: usize,
    total_blocked_by: usize,
}

impl Issues {
    /// Names the kept list. Another token may see another, or mend a failure.
    pub(crate) fn key(&self) -> impl Serialize {
        let token = Token::in_environment(&self.repository.api).map(|token| token.digest());
        (self.repository.url(""), &self.label, token)
    }

    /// All that are open, and the closed ones that changed last.
    pub(crate) fn fetch(&self, cx: &Context) -> Result<Vec<Issue>, Fault> {
        let client = Client::new(cx, &self.repository)?;
        let labelled = format!("/issues?labels={}", encoded(&self.label));
        // With the oldest first, a new issue changes only the last page.
        let open: Vec<Listed> = client.all(&format!("{labelled}&state=open&sort=created&direction=asc"))?;
        let closed: Vec<Listed> =
            client.get(&format!("{labelled}&state=closed&sort=updated&per_page=100"))?;
        let issues = open.into_iter().chain(closed).filter(|listed| listed.pull_request.is_none());
        // Issues shift between pages while these are read. The later sighting is the newer.
        let listed: BTreeMap<u64, Listed> = issues.map(|listed| (listed.number, listed)).collect();
        let open = listed.values().filter(|listed| listed.state == "open");
        let open: BTreeMap<&str, u64> = open.map(|listed| (&*listed.html_url, listed.number)).collect();
        listed.values().map(|listed| self.issue(&client, listed, &open)).collect()
    }

    fn issue(&self, client: &Client, listed: &Listed, open: &BTreeMap<&str, u64>) -> Result<Issue, Fault> {
        let name = |label: &Label| match label {
            Label::Name(name) => Some(name.clone()),
            Label::Whole { name } => name.clone(),
        };
        let mut issue = Issue {
            number: listed.number,
            is_open: listed.state == "open",
            labels: listed.labels.iter().filter_map(name).collect(),
            kind: listed.kind.as_ref().map(|kind| kind.name.clone()),
            assignees: listed.assignees.iter().flatten().map(|account| account.login.clone()).collect(),
            created: Some(listed.created_at),
            has_open_children: listed.sub_issues_summary.as_ref().is_some_and(|it| it.completed < it.total),
            ..Issue::default()
        };
        if !issue.is_open {
            return Ok(issue);
        }
        match self.vet(client, listed, &mut issue).and_then(|()| block(client, listed, open, &mut issue)) {
            Ok(()) => {}
            Err(Failure::Refused { fault, .. }) => {
                issue.held = Some("GitHub to say who edited it and what blocks it".to_owned());
                issue.fault = Some(Fault::new(format!("issue {}: {}", listed.number, fault.message)));
            }
            Err(Failure::Unavailable(fault)) => return Err(fault),
        }
        Ok(issue)
    }

    fn vet(&self, client: &Client, listed: &Listed, issue: &mut Issue) -> Answer<()> {
        let Listed { number, title, body, updated_at, .. } = listed;
        // Only its author and people with write access can edit an issue.
        if client.can_write(listed.user.as_ref())? {
            issue.text = Some((title.clone(), body.clone().unwrap_or_default()));
            return Ok(());
        }
        let version = (updated_at, title, body);
        let history =
            client.remembered(&("history", number), &version, DETAILS_KEPT, || client.history(*number))?;
        let hold =
            |what| Some(format!("someone with write access to read {what} and apply `{}` anew", self.label));
        match client.vouching(&history, &self.label)? {
            Vouching::Vouched => issue.text = Some((history.title, history.body)),
            Vouching::NotLabelled => issue.held = hold("an outsider's issue"),
            Vouching::EditedSince => issue.held = hold("an outsider's edit"),
        }
        Ok(())
    }

    pub(crate) fn close(&self, cx: &Context, number: &str) -> Result<(), Fault> {
        let client = Client::new(cx, &self.repository)?;
        let path = format!("/issues/{}", encoded(number));
        // Whoever closed it may have given another reason, which is not ours to overwrite.
        if client.get::<Listed>(&path)?.state == "open" {
            let closed = json!({"state": "closed", "state_reason": "completed"});
            client.write::<IgnoredAny>(Method::PATCH, &path, &closed)?;
        }
        Ok(())
    }
}

/// A remembered blocker that is no longer listed goes on blocking, so only the summary can free an issue.
fn block(client: &Client, listed: &Listed, open: &BTreeMap<&str, u64>, issue: &mut Issue) -> Answer<()> {
    let Some(summary) = listed.issue_dependencies_summary.as_ref().filter(|it| it.blocked_by > 0) else {
        return Ok(());
    };
    let ask = || {
        let all: Vec<Listed> = client.all(&format!("/issues/{}/dependencies/blocked_by", listed.number))?;
        Ok(all.into_iter().filter(|it| it.state == "open").map(|it| it.html_url).collect::<Vec<_>>())
    };
    let urls =
        client.remembered(&("blockers", listed.number), &(listed.updated_at, summary), DETAILS_KEPT, ask)?;
    if urls.len() < summary.blocked_by {
        issue.held.get_or_insert_with(|| "a blocking issue that the token may not see".to_owned());
    }
    issue.blockers = urls.into_iter().map(|url| open.get(&*url).map_or(url, u64::to_string)).collect();
    Ok(())
}
