//! Git's patch as files of numbered lines. What it does not recognise it still shows.

use serde::Serialize;

#[derive(Debug, Default, PartialEq, Serialize)]
pub(super) struct Diff<'a> {
    /// Git's own list of the files, which is whole even where the patch is cut.
    summary: Vec<&'a str>,
    files: Vec<File<'a>>,
    /// The line with which a patch that was too long ends.
    cut: Option<&'a str>,
    digest: String,
}

#[derive(Debug, Default, PartialEq, Serialize)]
struct File<'a> {
    name: &'a str,
    added: usize,
    removed: usize,
    /// Each with its kind, its number and its text.
    lines: Vec<(Kind, Option<u64>, &'a str)>,
}

weir_core::words! {
    enum Kind {
        Added = "added",
        Removed = "removed",
        Same = "same",
        /// The head of a hunk, a mode, a renaming.
        Note = "note",
    }
}

/// Tells one patch from another.
pub(super) fn digest(patch: &str) -> String {
    blake3::hash(patch.as_bytes()).to_hex()[..32].to_owned()
}

impl<'a> Diff<'a> {
    pub(super) fn parse(patch: &'a str) -> Self {
        let mut diff = Self { digest: digest(patch), ..Self::default() };
        let mut numbers = None;
        for line in patch.lines().filter(|line| !line.is_empty()) {
            if let Some(names) = line.strip_prefix("diff --git ") {
                diff.files.push(File { name: name(names), ..File::default() });
                numbers = None;
            } else if line.starts_with("[cut after ") {
                diff.cut = Some(line.trim_matches(['[', ']']));
            } else if let Some(file) = diff.files.last_mut() {
                file.add(line, &mut numbers);
            } else {
                diff.summary.push(line);
            }
        }
        diff
    }
}

impl<'a> File<'a> {
    /// `numbers` are those of the next line before and after the change, once a hunk has begun.
    fn add(&mut self, line: &'a str, numbers: &mut Option<(u64, u64)>) {
        let take = |number: &mut u64| Some(std::mem::replace(number, number.saturating_add(1)));
        let (kind, number) = match (line.as_bytes()[0], numbers.as_mut()) {
            (b'+', Some((_, new))) => (Kind::Added, take(new)),
            (b'-', Some((old, _))) => (Kind::Removed, take(old)),
            (b' ', Some((old, new))) => (Kind::Same, take(old).and(take(new))),
            (_, None) if ["index ", "--- ", "+++ "].iter().any(|head| line.starts_with(head)) => return,
            _ => (Kind::Note, None),
        };
        self.added += usize::from(kind == Kind::Added);
        self.removed += usize::from(kind == Kind::Removed);
        self.lines.push((kind, number, if kind == Kind::Note { line } else { &line[1..] }));
        if let Some(ranges) = line.strip_prefix("@@ ") {
            let first = |range: &str| range.trim_start_matches(['-', '+']).split(',').next()?.parse().ok();
            let mut firsts = ranges.split(' ').map(|range| first(range).unwrap_or(0));
            *numbers = Some((firsts.next().unwrap_or(0), firsts.next().unwrap_or(0)));
        }
    }
}

/// The one name in `a/NAME b/NAME`, or else both as git wrote them.
fn name(names: &str) -> &str {
    let halves = names.split_at_checked(names.len() / 2);
    let same = halves
        .and_then(|(old, new)| old.strip_prefix("a/").filter(|old| new.strip_prefix(" b/") == Some(old)));
    same.unwrap_or(names)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn lines_are_numbered_and_content_that_looks_like_a_header_is_kept() {
        let patch = " a b.txt | 3\n\ndiff --git a/a b.txt b/a b.txt\nold mode 100644\nindex 1..2\n--- a/a b.txt\n\
                     +++ b/a b.txt\n@@ -7,2 +9,2 @@ fn main\n same\n--- old\n+++ new\n\n[cut after 256 KiB]\n";
        let diff = Diff::parse(patch);
        let lines = vec![
            (Kind::Note, None, "old mode 100644"),
            (Kind::Note, None, "@@ -7,2 +9,2 @@ fn main"),
            (Kind::Same, Some(9), "same"),
            (Kind::Removed, Some(8), "-- old"),
            (Kind::Added, Some(10), "++ new"),
        ];
        assert_eq!(diff.files, [File { name: "a b.txt", added: 1, removed: 1, lines }]);
        assert_eq!((diff.summary, diff.cut), (vec![" a b.txt | 3"], Some("cut after 256 KiB")));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_added_line_is_hidden(
            names in "\\PC{0,12}",
            added in prop::collection::vec("(diff --git |@@ |\\+\\+ |index |\\[cut after )?\\PC{0,8}", 0..20),
        ) {
            let lines: String = added.iter().map(|line| format!("+{line}\n")).collect();
            let patch = format!("diff --git {names}\n@@ -0,0 +1 @@\n{lines}");
            let diff = Diff::parse(&patch);
            let shown: Vec<&str> = diff.files[0].lines[1..].iter().map(|(.., text)| *text).collect();
            prop_assert_eq!(shown, added);
        }
    }
}
