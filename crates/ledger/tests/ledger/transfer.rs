//! Export and import.

use weir_ledger::{Error, Result};

use crate::formats::FIRST_EXPORT;
use crate::place::Place;
use crate::steps::{claim, export, key};

on_both! {
    a_long_export_has_each_row_once,
    a_bad_export_is_refused_with_its_line_and_nothing_is_kept,
    an_import_does_not_merge_but_idle_polls_are_no_hindrance,
}

fn a_long_export_has_each_row_once(place: &Place) {
    let mut ledger = place.at(0);
    let write = |tx: &mut weir_ledger::Tx<'_>, name: String| -> Result<()> {
        tx.set_mark(&name, &1).and(tx.retry(&key(&name)))
    };
    ledger
        .write(|tx| {
            (0..400).try_for_each(|number| write(tx, format!("{}{number}", ["a", "B", "_", "é"][number % 4])))
        })
        .unwrap();
    let (text, copy) = (export(&mut ledger), Place::sqlite());
    assert_eq!(copy.open().import(&mut text.as_bytes()).unwrap(), 800);
    assert_eq!(export(&mut copy.open()), text);
}

fn a_bad_export_is_refused_with_its_line_and_nothing_is_kept(place: &Place) {
    let lines: Vec<&str> = FIRST_EXPORT.lines().collect();
    let with = |line: &str| [&lines[..3], &[line], &lines[3..]].concat().join("\n");
    let cases = [
        (String::new(), "line 1 of the export: the export ends too soon"),
        (lines[..9].join("\n"), "line 10 of the export: the export ends too soon"),
        (lines[1..].join("\n"), "line 1 of the export: this is not"),
        ([&lines[..3], &lines[4..]].concat().join("\n"), "a last line that counts"),
        (FIRST_EXPORT.repeat(2), "more after the end"),
        (r#"{"weir_ledger": 2}"#.to_owned(), "upgrade weir"),
        (with("{oops"), "line 4"),
        (with(lines[2]), "line 4"),
        (with(r#"{"table": "events; DROP TABLE events"}"#), "line 4"),
        (
            with(r#"{"table": "routes", "position": "first"}"#),
            "line 4 of the export: a record cannot be read: `position`",
        ),
        (with(r#"{"table": "pools", "pool": "p", "meter": "7"}"#), "line 4"),
    ];
    let mut ledger = place.open();
    let empty = export(&mut ledger);
    for (text, expected) in cases {
        let refusal = ledger.import(&mut text.as_bytes()).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{expected:?} is not in {refusal:?}");
        assert_eq!(export(&mut ledger), empty);
    }
}

fn an_import_does_not_merge_but_idle_polls_are_no_hindrance(place: &Place) {
    place.open().write(|tx| tx.check_in("bob")).unwrap();
    place.open().import(&mut FIRST_EXPORT.as_bytes()).unwrap();
    let used = place.another();
    claim(&mut used.open(), "one");
    assert!(matches!(used.open().import(&mut FIRST_EXPORT.as_bytes()), Err(Error::NotEmpty)));
}
