//! Branch names, folder names and commit messages, made from text that anyone may have written.

use weir_core::{Kind, Work};

const LONGEST_PLAIN: usize = 64;
const DIGEST: usize = 12;
const SUBJECT: usize = 72;
pub(super) const WORK_TRAILER: &str = "\nWeir-Work: ";

/// `weir/<source>/<id>`. Different work gets different names, also where letter case is ignored.
pub fn branch_name(work: &Work) -> String {
    // No id's part begins with an underscore.
    let last = match (&work.id, work.kind) {
        (Some(id), _) => part(id),
        (None, Kind::Refresh) => "_refresh".to_owned(),
        (None, Kind::Task | Kind::Item | Kind::Standing) => "_standing".to_owned(),
    };
    format!("weir/{}/{last}", part(&work.source))
}

/// Where `commit` of `branch` is kept once another host's work has taken the branch's name.
pub(crate) fn kept_name(branch: &str, commit: &str) -> String {
    let (folder, last) = branch.rsplit_once('/').unwrap_or_default();
    format!("{folder}/_kept-{last}-{}", &commit[..DIGEST])
}

/// The worktree's folder. It is short because tools put sockets below it, whose paths have a low limit.
pub(crate) fn folder_name(work: &Work) -> String {
    format!("{}-{}", slug(work.id.as_ref().unwrap_or(&work.source), 20), digest(&branch_name(work)))
}

/// Spelled out, a branch cannot be taken for a tag or an option.
pub(crate) fn full_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// Plain text as it is. Anything else is a readable likeness and a digest, in a form that no plain text has.
fn part(text: &str) -> String {
    let letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let plain = text.len() <= LONGEST_PLAIN
        && text.starts_with(letter)
        && text.chars().all(|c| letter(c) || "-_.".contains(c))
        && !(text.contains("..") || text.ends_with('.') || text.ends_with(".lock"))
        && text.rsplit_once("--").is_none_or(|(_, end)| end.len() != DIGEST);
    if plain { text.to_owned() } else { format!("{}--{}", slug(text, 40), digest(text)) }
}

fn slug(text: &str, longest: usize) -> String {
    let words: Vec<_> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = if words.is_empty() { "x".to_owned() } else { words.join("-").to_ascii_lowercase() };
    slug.truncate(longest);
    slug.trim_end_matches('-').to_owned()
}

fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..DIGEST].to_owned()
}

/// `lead` and the work's title, then trailers that name the work and the session.
pub(crate) fn commit_message(lead: &str, work: &Work, session: Option<u64>) -> String {
    let key = inert(work.key().as_str(), 200);
    let title = if work.title.trim().is_empty() { &key } else { &work.title };
    let session = session.map(|session| format!("\nWeir-Session: {session}")).unwrap_or_default();
    format!("{}\n{WORK_TRAILER}{key}{session}", inert(&format!("{lead}{title}"), SUBJECT))
}

/// One line that refers to no issue: a forge closes those that a pushed message says it fixes.
pub fn inert(text: &str, longest: usize) -> String {
    let mut line = String::new();
    for c in text.chars().take(longest) {
        if c.is_ascii_digit() {
            let before = line.to_ascii_lowercase();
            if before.ends_with('#') {
                line.pop();
                line.push_str(" no. ");
            } else if ["gh-", "/issues/", "/pull/"].iter().any(|reference| before.ends_with(reference)) {
                line.pop();
                line.push(' ');
            }
        }
        line.push(if c.is_control() { ' ' } else { c });
    }
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}
