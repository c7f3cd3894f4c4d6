//! Keeping what an agent prints within bounds.

/// A note goes into the ledger, into `weir log` and into the next brief.
pub(super) const MAX_NOTE: usize = 2000;

/// The end of a text that may grow without limit.
#[derive(Debug, Default)]
pub(super) struct Tail(String);

impl Tail {
    pub(super) const MAX: usize = 64 * 1024;

    pub(super) fn push(&mut self, text: &str) {
        self.0.push_str(end(text, Self::MAX));
        // Trimming only at twice the size keeps the cost of a push in step with its length.
        if self.0.len() > 2 * Self::MAX {
            self.0 = end(&self.0, Self::MAX).into();
        }
    }

    /// Of a long line it keeps the start, which is where `weir: …` would be.
    pub(super) fn push_line(&mut self, line: &str) {
        self.push(start(line, Self::MAX / 2));
        self.push("\n");
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn get(&self) -> &str {
        end(&self.0, Self::MAX).trim()
    }
}

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

fn end(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// `text` in at most `bytes`, with an ellipsis where it was cut.
pub(super) fn clip(text: &str, bytes: usize) -> String {
    match text.len() <= bytes {
        true => text.into(),
        false => format!("{}…", start(text, bytes - '…'.len_utf8())),
    }
}

/// `text` on one short line.
pub(super) fn one_line(text: &str) -> String {
    const MAX: usize = 300;
    clip(&start(text, 4 * MAX).split_whitespace().collect::<Vec<_>>().join(" "), MAX)
}

/// The last few lines of `text`, if it has any.
pub(super) fn last_words(text: &str) -> Option<String> {
    const LINES: usize = 5;
    const BYTES: usize = 600;
    let lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let mut last: Vec<_> = lines.rev().take(LINES).collect();
    last.reverse();
    let last = last.join("\n");
    match last.len() {
        0 => None,
        1..=BYTES => Some(last),
        _ => Some(format!("…{}", end(&last, BYTES))),
    }
}
