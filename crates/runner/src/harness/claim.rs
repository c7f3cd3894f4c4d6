//! The line `weir: done|progress|empty|blocked [note]`, as models really type it.

use weir_core::Outcome;

use super::text::{MAX_NOTE, clip, last_words};

const WORDS: [Outcome; 4] = [Outcome::Done, Outcome::Progress, Outcome::Empty, Outcome::Blocked];
const MARKUP: [char; 5] = ['`', '*', '_', '"', '\''];
/// So many different words close together are the brief's list of choices, echoed back.
const MENU_WORDS: usize = 3;
/// The most lines from one choice in such a list to the next.
const MENU_GAP: usize = 3;

/// What the agent says of its own session.
#[derive(Debug, PartialEq)]
pub(super) struct Claim {
    pub outcome: Outcome,
    pub note: Option<String>,
}

/// The last claim in `answer`. It need not be the very last line: taking a `blocked` that is followed
/// by its question for a silent `done` would deliver unfinished work.
pub(super) fn find(answer: &str) -> Option<Claim> {
    let lines: Vec<&str> = answer.lines().collect();
    let mention = outside_menus(mentions(&lines)).into_iter().rfind(Mention::is_claim)?;

    let prose = |lines: &[&str]| {
        let kept = lines.iter().copied().filter(|line| !line.trim_start().starts_with("```"));
        kept.collect::<Vec<_>>().join("\n")
    };
    let note = match mention.note() {
        "" if mention.outcome == Outcome::Done => None,
        "" => match prose(&lines[mention.line + 1..]).trim() {
            "" => last_words(&prose(&[&lines[..mention.line], &[mention.lead().0]].concat())),
            below => Some(clip(below, MAX_NOTE)),
        },
        note => Some(clip(note, MAX_NOTE)),
    };
    Some(Claim { outcome: mention.outcome, note })
}

/// `weir: WORD`, anywhere in a line.
struct Mention<'a> {
    line: usize,
    before: &'a str,
    /// From `weir` to the end of the word.
    said: &'a str,
    outcome: Outcome,
    after: &'a str,
}

fn mentions<'a>(lines: &[&'a str]) -> Vec<Mention<'a>> {
    let mut found = Vec::new();
    for (number, line) in lines.iter().enumerate() {
        for (at, name) in line.to_ascii_lowercase().match_indices("weir") {
            if let Some((outcome, after)) = word_after_colon(&line[at + name.len()..]) {
                let said = &line[at..line.len() - after.len()];
                found.push(Mention { line: number, before: &line[..at], said, outcome, after });
            }
        }
    }
    found
}

fn word_after_colon(text: &str) -> Option<(Outcome, &str)> {
    let text = text.trim_start_matches(is_decoration).strip_prefix(':')?.trim_start_matches(is_decoration);
    let (word, after) = text.split_at(text.find(|c: char| !c.is_alphanumeric()).unwrap_or(text.len()));
    let goes_on = after.strip_prefix(['-', '_', '.']).is_some_and(|s| s.starts_with(char::is_alphanumeric));
    let outcome = word.parse().ok().filter(|outcome| WORDS.contains(outcome) && !goes_on)?;
    Some((outcome, after))
}

fn is_decoration(c: char) -> bool {
    c.is_whitespace() || MARKUP.contains(&c)
}

/// Drops every list of choices, and what came before it: that is the rest of the echoed brief.
fn outside_menus(mentions: Vec<Mention>) -> Vec<Mention> {
    let mut runs: Vec<Vec<Mention>> = Vec::new();
    for mention in mentions {
        let continues = |run: &&mut Vec<Mention>| {
            run.last().is_some_and(|last| mention.line - last.line <= MENU_GAP)
                && run.iter().all(|earlier| earlier.outcome != mention.outcome)
        };
        match runs.last_mut().filter(continues) {
            Some(run) => run.push(mention),
            None => runs.push(vec![mention]),
        }
    }
    let is_menu = |run: &Vec<Mention>| {
        // Prose that weighs the other words, and then a claim, is no list.
        let only_the_last_claims = run.iter().position(Mention::is_claim) == Some(run.len() - 1);
        run.len() >= MENU_WORDS && !only_the_last_claims
    };
    let first = runs.iter().rposition(is_menu).map_or(0, |menu| menu + 1);
    runs.into_iter().skip(first).flatten().collect()
}

impl<'a> Mention<'a> {
    /// It starts a line or a sentence, and is not a template such as `done|progress` or `blocked <why>`.
    fn is_claim(&self) -> bool {
        let (lead, _) = self.lead();
        let starts = lead.is_empty() || (lead.ends_with(['.', '!']) && self.before.contains(' '));
        let note = self.note();
        let is_choice = note.strip_prefix(['|', '/']).is_some_and(|next| {
            WORDS.iter().any(|word| next.trim_start_matches(is_decoration).starts_with(word.as_str()))
        });
        let is_placeholder = note == "[note]" || (note.starts_with('<') && note.ends_with('>'));
        starts && !is_choice && !is_placeholder
    }

    /// The prose in front of it, and the bullets and markup in between.
    fn lead(&self) -> (&'a str, &'a str) {
        let prose = self.before.trim_end_matches(|c| is_decoration(c) || "->#•\u{feff}".contains(c));
        self.before.split_at(prose.len())
    }

    fn note(&self) -> &'a str {
        let mut note = self.after.trim_end();
        let opened = self.lead().1.rsplit(' ').next().unwrap_or_default();
        let closed_early = note.starts_with(MARKUP) || self.said.contains(MARKUP);
        if !closed_early {
            // Markup around the whole line closes after the note, whose own backticks must stay.
            for mark in opened.chars().filter(|mark| MARKUP.contains(mark)) {
                let closed = note.strip_suffix(mark).or_else(|| note.strip_suffix('.')?.strip_suffix(mark));
                note = closed.unwrap_or(note);
            }
        }
        let note = note.trim_start_matches(|c| MARKUP.contains(&c) || ".!,;:".contains(c)).trim_start();
        let note = note.trim_start_matches(['—', '–']);
        let note = note.strip_prefix("- ").or_else(|| note.strip_prefix("-- ")).unwrap_or(note).trim_start();
        if note.contains(char::is_alphanumeric) { note } else { "" }
    }
}
