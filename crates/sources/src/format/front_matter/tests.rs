//! Fuzzing of splitting and editing. For a long run, set `PROPTEST_CASES`, and `PROPTEST_RNG_SEED` for other cases.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

#[rustfmt::skip]
const LINES: &[&str] = &[
    "state: todo", "state: 'todo'", "state: \"todo\" # why", "State : todo", "\"state\": todo", "state:", "state: ~",
    "state: # none", "state:\n  todo", "state: to\n  do", "state: |\n  todo", "state: >-\n  todo\n", "state: &s todo",
    "state: *s", "state: !!str todo", "state: [todo]", "state:\n- todo", "state: {a: b}", "? state\n: todo", "? state",
    "{state: todo, a: 1}", "title: &s é ✓ 🦀", "other: *s", "assignee: @me", "assignee: [@é, @b]", "# state: todo", "",
    "note: |+\n  state: todo\n", "sub:\n  state: todo", "tags: [a,\n  b]", "  a: 1", "...", "%YAML 1.2",
];

#[rustfmt::skip]
const SCRAPS: &[&str] = &[
    "---", "\n", "\r", "\r\n", " ", "\t", ":", ": ", "- ", "? ", "#", " #", "'", "\"", "\\", "[", "]", "{", "}", ",", "&s",
    "*s", "!", "|", ">", "@", "é", "🦀", "\0", "\u{feff}", "\u{85}", "\u{a0}", "\u{2028}", "state", "",
];

/// Sound front matter, then damaged here and there.
fn files() -> impl Strategy<Value = String> {
    let lines = prop::collection::vec(select(LINES), 0..5);
    let damage = prop::collection::vec((any::<Index>(), 0..3_usize, select(SCRAPS)), 0..4);
    (lines, damage, any::<bool>()).prop_map(|(lines, damage, crlf)| {
        let text = format!("---\n{}\n---\nstate: body\n---\n", lines.join("\n"));
        let mut text = if crlf { text.replace('\n', "\r\n") } else { text };
        for (at, length, scrap) in damage {
            let start = text.floor_char_boundary(at.index(text.len()));
            text.replace_range(start..text.ceil_char_boundary(start + length), scrap);
        }
        text
    })
}

/// An edit is refused, or it sets the field and keeps the other fields, the comment lines and the body.
fn check(before: &str, dialect: Dialect, value: &str) {
    let Ok(edited) = set(before.as_bytes(), dialect, "state", value) else { return };
    assert_eq!(set(&edited, dialect, "state", value).as_ref(), Ok(&edited));
    let after = str::from_utf8(&edited).unwrap();
    let [old, new] =
        [before, after].map(|text| Page::split(text.trim_start_matches('\u{feff}'), dialect).unwrap());
    assert_eq!((old.body, old.offset), (new.body, new.offset));
    let [old, new] = [&old, &new].map(|page| page.mapping().unwrap());
    assert_eq!(new.fields.get("state").text(), Some(value));
    assert!(others(&old, "state").eq(others(&new, "state")));
    if !before.replace("\r\n", "").contains('\n') {
        assert!(!after.replace("\r\n", "").contains('\n'), "line endings are mixed in {after:?}");
    }
    if old.fields.get("state").written().is_none_or(|old| !old.contains('#')) {
        assert_eq!(before.matches('#').count(), after.matches('#').count(), "a comment is lost in {after:?}");
    }
}

#[test]
fn what_fuzzing_has_found() {
    for front in ["state: | #  todo", "state: > # why\n  todo"] {
        check(&format!("---\n{front}\n---\n"), Dialect::Plain, "done");
    }
}

fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    config.cases = config.cases.max(5000);
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn an_edit_changes_its_field_and_nothing_else(
        file in files(),
        dialect in select(&[Dialect::Plain, Dialect::Backlog][..]),
        value in select(&["done", "Won't do", "2026-07-01 09:30", "✅"][..]),
    ) {
        check(&file, dialect, value);
    }
}
