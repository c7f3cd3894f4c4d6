//! Whose words may reach an agent: those that someone with write access wrote, or read and labelled.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::client::{Answer, Client, Failure};
use super::encoded;

/// How long someone who has lost write access may still count as having it.
const ACCESS_KEPT: SignedDuration = SignedDuration::from_mins(10);

/// Only GraphQL tells of edits to a body. One query also makes sure that the text and its history belong together.
const HISTORY: &str = "query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) {
    title body lastEditedAt
    edits: userContentEdits(first: 100) { totalCount nodes { at: editedAt by: editor { type: __typename login } } }
    events: timelineItems(last: 100, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) { nodes {
      ... on LabeledEvent { at: createdAt by: actor { type: __typename login } label { name } }
      ... on RenamedTitleEvent { at: createdAt by: actor { type: __typename login } }
    } }
  } }
}";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Account {
    pub login: String,
    #[serde(rename = "type")]
    kind: String,
}

/// An issue's text, and who did what to it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct History {
    pub title: String,
    pub body: String,
    last_edited_at: Option<Timestamp>,
    edits: Option<Changes>,
    /// Labellings and changes of the title, oldest first.
    events: Changes,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Changes {
    total_count: Option<usize>,
    nodes: Vec<Change>,
}

#[derive(Serialize, Deserialize)]
struct Change {
    at: Timestamp,
    by: Option<Account>,
    label: Option<Named>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Named {
    pub name: String,
}

pub(super) enum Vouching {
    Vouched,
    NotLabelled,
    EditedSince,
}

impl Client<'_> {
    /// `author_association` will not do: members and collaborators may be read-only.
    pub fn can_write(&self, account: Option<&Account>) -> Answer<bool> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }
        // In GraphQL an app's login has no `[bot]`, and may be that of a person.
        let Some(Account { login, .. }) = account.filter(|account| account.kind == "User") else {
            return Ok(false);
        };
        if let Some(known) = self.writers.borrow().get(login) {
            return Ok(*known);
        }
        let can_write = self.remembered(&("access", login), &(), ACCESS_KEPT, || {
            match self.get::<Access>(&format!("/collaborators/{}/permission", encoded(login))) {
                Ok(access) => Ok(matches!(&*access.permission, "admin" | "write")),
                Err(Failure::Refused { status: 404, .. }) => Ok(false),
                // No issue can be judged then, so this is no fault of one of them.
                Err(Failure::Refused { mut fault, .. }) => {
                    fault.message.insert_str(0, "cannot tell who has write access: ");
                    Err(fault.into())
                }
                Err(outage) => Err(outage),
            }
        })?;
        self.writers.borrow_mut().insert(login.clone(), can_write);
        Ok(can_write)
    }

    pub fn history(&self, issue: u64) -> Answer<History> {
        #[derive(Deserialize)]
        struct Data {
            repository: Holder,
        }
        #[derive(Deserialize)]
        struct Holder {
            issue: History,
        }
        Ok(self.query::<Data>(HISTORY, issue)?.repository.issue)
    }

    /// Whether someone with write access applied `label`, and only such people have changed the text since.
    pub fn vouching(&self, history: &History, label: &str) -> Answer<Vouching> {
        let events = &history.events.nodes;
        let is_ours = |event: &&Change| {
            event.label.as_ref().is_some_and(|applied| applied.name.to_lowercase() == label.to_lowercase())
        };
        let labelled = match events.iter().rfind(is_ours) {
            Some(event) if self.can_write(event.by.as_ref())? => event.at,
            _ => return Ok(Vouching::NotLabelled),
        };
        // Times are whole seconds, so a change in the same one may have come after.
        let is_later = |change: &&Change| change.at >= labelled;
        let mut later: Vec<_> =
            events.iter().filter(|event| event.label.is_none()).filter(is_later).collect();
        if let Some(last) = history.last_edited_at.filter(|last| *last >= labelled) {
            let is_complete = |edits: &&Changes| {
                edits.total_count == Some(edits.nodes.len()) && edits.nodes.iter().any(|edit| edit.at >= last)
            };
            let Some(edits) = history.edits.as_ref().filter(is_complete) else {
                return Ok(Vouching::EditedSince);
            };
            later.extend(edits.nodes.iter().filter(is_later));
        }
        for change in later {
            if !self.can_write(change.by.as_ref())? {
                return Ok(Vouching::EditedSince);
            }
        }
        Ok(Vouching::Vouched)
    }
}
