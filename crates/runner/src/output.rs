//! Bounded views of output that may be endless.

use crate::harness::MAX_LINE;

/// Splits chunks into lines, each cut at [`MAX_LINE`] bytes.
#[derive(Default)]
pub(crate) struct Lines(Vec<u8>);

impl Lines {
    pub(crate) fn push(&mut self, chunk: &[u8], mut line: impl FnMut(&str)) {
        // The search for a byte in a slice is vectorised, unlike the split, and a flood has no newlines.
        if !chunk.contains(&b'\n') {
            return self.keep(chunk);
        }
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            let ended = piece.strip_suffix(b"\n");
            self.keep(ended.unwrap_or(piece));
            if ended.is_some() {
                self.emit(&mut line);
            }
        }
    }

    /// Gives a last line that no newline ended.
    pub(crate) fn finish(mut self, line: impl FnMut(&str)) {
        if !self.0.is_empty() {
            self.emit(line);
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[..bytes.len().min(MAX_LINE - self.0.len())]);
    }

    fn emit(&mut self, mut line: impl FnMut(&str)) {
        line(&String::from_utf8_lossy(self.0.strip_suffix(b"\r").unwrap_or(&self.0)));
        self.0.clear();
    }
}

/// The end of some output: enough for a failed test, and short enough for a note and the next brief.
#[derive(Default)]
pub(crate) struct Tail(Vec<u8>);

impl Tail {
    const BYTES: usize = 3000;

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.0.extend_from_slice(&chunk[chunk.len().saturating_sub(Self::BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(Self::BYTES));
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim().to_owned()
    }
}

/// The first few of `names`, for a sentence.
pub(crate) fn list<T: ToString>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 10;
    let mut names = names.into_iter();
    let shown = names.by_ref().take(SHOWN).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn lines_are_the_same_wherever_the_chunks_end(text in "([aé ]{0,9}\r?\n){0,9}[aé]{0,4}", size in 1..9_usize) {
            let (mut lines, mut seen) = (Lines::default(), Vec::new());
            for chunk in text.as_bytes().chunks(size) {
                lines.push(chunk, |line| seen.push(line.to_owned()));
            }
            lines.finish(|line| seen.push(line.to_owned()));
            prop_assert_eq!(seen, text.lines().collect::<Vec<_>>());
        }
    }
}
