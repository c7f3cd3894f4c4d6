//! What the repository holds, and what people do in it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Exchange, Trouble};
use crate::kit::Ran;

#[derive(Default)]
pub struct State {
    pub origin: String,
    pub troubles: Vec<(String, Trouble)>,
    pub log: Vec<Exchange>,
    /// The bare repository that pull requests are about.
    pub remote: PathBuf,
    /// Issues as the API gives them. Each pull request is one too.
    pub issues: BTreeMap<u64, Value>,
    pub pulls: BTreeMap<u64, Value>,
    /// Lists by their path below the repository, such as `pulls/2/reviews`.
    pub lists: BTreeMap<String, Vec<Value>>,
    pub blockers: BTreeMap<u64, Vec<u64>>,
    /// Commits that are known not to be mergeable. For all others, that is not worked out yet.
    pub conflicting: Vec<String>,
    /// What GraphQL has on each issue.
    pub edits: BTreeMap<u64, Vec<Value>>,
    pub events: BTreeMap<u64, Vec<Value>>,
    /// A second passes with each deed.
    pub deeds: i64,
}

/// Logins say what access they have: `writer`, `admin`, `triager`; any other has none.
pub fn account(login: &str) -> Value {
    json!({"login": login, "type": if login.ends_with("[bot]") { "Bot" } else { "User" }})
}

/// As GraphQL names it.
fn actor(login: &str) -> Value {
    json!({"login": login.trim_end_matches("[bot]"), "type": account(login)["type"]})
}

impl State {
    pub(super) fn new(origin: String) -> Self {
        Self { origin, ..Self::default() }
    }

    pub(super) fn tick(&mut self) -> Value {
        self.deeds += 1;
        json!(Timestamp::from_second(1_770_000_000 + self.deeds).unwrap())
    }

    /// Opens an issue with these labels, applied by its author as a template would.
    pub fn open(&mut self, author: &str, title: &str, labels: &[&str]) -> u64 {
        let (number, now) = (self.issues.len() as u64 + 1, self.tick());
        let issue = json!({
            "number": number, "html_url": format!("{}/acme/app/issues/{number}", self.origin), "state": "open",
            "title": title, "body": format!("About: {title}"), "user": account(author), "labels": [],
            "assignees": [], "author_association": "MEMBER", "created_at": now, "updated_at": now,
        });
        self.issues.insert(number, issue);
        labels.iter().for_each(|label| self.label(number, author, label));
        number
    }

    /// An issue that is plainly work.
    pub fn task(&mut self, title: &str) -> u64 {
        self.open("writer", title, &["weir"])
    }

    /// The issue, to be changed now.
    pub fn issue(&mut self, number: u64) -> &mut Value {
        let now = self.tick();
        let issue = self.issues.get_mut(&number).unwrap();
        issue["updated_at"] = now;
        issue
    }

    pub fn label(&mut self, number: u64, by: &str, name: &str) {
        let (issue, label) = (self.issue(number), json!({"name": name}));
        let labels = issue["labels"].as_array_mut().unwrap();
        labels.retain(|other| *other != label);
        labels.push(label.clone());
        let event = json!({"at": issue["updated_at"], "by": actor(by), "label": label});
        self.events.entry(number).or_default().push(event);
    }

    /// Changes the `title` or the `body`.
    pub fn edit(&mut self, number: u64, by: &str, field: &str, text: &str) {
        let issue = self.issue(number);
        issue[field] = json!(text);
        let change = json!({"at": issue["updated_at"], "by": actor(by)});
        let changes = if field == "title" { &mut self.events } else { &mut self.edits };
        changes.entry(number).or_default().push(change);
    }

    /// Opens or closes an issue or a pull request.
    pub fn set_state(&mut self, number: u64, state: &str) {
        self.refresh_heads();
        self.issue(number)["state"] = json!(state);
        let closed_at = if state == "closed" { self.tick() } else { Value::Null };
        if let Some(pull) = self.pulls.get_mut(&number) {
            (pull["state"], pull["closed_at"]) = (json!(state), closed_at);
        }
    }

    /// Adds a review or comment to a list, with any more `fields`.
    pub fn say(&mut self, list: &str, by: &str, body: &str, mut fields: Value) {
        self.deeds += 1;
        (fields["id"], fields["user"], fields["body"]) = (json!(self.deeds), account(by), json!(body));
        self.lists.entry(list.to_owned()).or_default().push(fields);
    }

    pub fn review(&mut self, pull: u64, by: &str, state: &str, body: &str) {
        self.say(&format!("pulls/{pull}/reviews"), by, body, json!({"state": state}));
    }

    /// Sets the `check-runs` or the `status` entries of the commit that a pull request proposes.
    pub fn report(&mut self, pull: u64, kind: &str, entries: &[Value]) {
        let head = self.head(pull);
        self.lists.insert(format!("commits/{head}/{kind}"), entries.to_vec());
    }

    pub fn head(&mut self, pull: u64) -> String {
        self.refresh_heads();
        self.pulls[&pull]["head"]["sha"].as_str().unwrap().to_owned()
    }

    /// Squashes it onto `main`.
    pub fn merge(&mut self, number: u64) -> String {
        let head = self.head(number);
        let tree = self.git(&["merge-tree", "--write-tree", "main", &head]);
        let commit = self.git(&["commit-tree", &tree, "-p", "main", "-m", "Squashed"]);
        self.git(&["update-ref", "refs/heads/main", &commit]);
        self.mark_merged(number, &commit);
        commit
    }

    pub fn mark_merged(&mut self, number: u64, commit: &str) {
        self.set_state(number, "closed");
        let pull = self.pulls.get_mut(&number).unwrap();
        (pull["merged_at"], pull["merge_commit_sha"]) = (pull["closed_at"].clone(), json!(commit));
    }

    /// An open pull request follows its branch.
    pub(super) fn refresh_heads(&mut self) {
        let mut pulls = std::mem::take(&mut self.pulls);
        for pull in pulls.values_mut().filter(|pull| pull["state"] == "open") {
            if let Some(tip) = self.tip(pull["head"]["ref"].as_str().unwrap()) {
                pull["head"]["sha"] = json!(tip);
            }
        }
        self.pulls = pulls;
    }

    pub(super) fn tip(&self, branch: &str) -> Option<String> {
        let tip = self.git(&["for-each-ref", "--format=%(objectname)", &format!("refs/heads/{branch}")]);
        Some(tip).filter(|tip| !tip.is_empty())
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = std::process::Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).arg("--git-dir").arg(&self.remote);
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(args);
        Ran::of(git.output().unwrap()).exits(0).stdout.trim().to_owned()
    }
}
