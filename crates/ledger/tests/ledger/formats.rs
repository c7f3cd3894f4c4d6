//! Ledgers of the first format open whole. What weir does not understand, it leaves alone.
//!
//! `scripts/ledger-fixture` made the two files in `formats/`. Users have such files, so they never change.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use weir_core::{Outcome, SessionId};
use weir_ledger::{Ledger, Result};

use crate::place::{Place, script, server_folder};
use crate::steps::{claim, export, finish};

const FIRST_FILE: &[u8] = include_bytes!("../formats/1.db");
pub const FIRST_EXPORT: &str = include_str!("../formats/1.jsonl");

on_both! {
    an_export_of_the_first_format_is_imported_whole,
    a_newer_format_is_refused_untouched,
    another_program_s_tables_are_refused_untouched,
    a_damaged_record_is_refused_with_its_place,
}

#[test]
fn a_file_of_the_first_format_opens_whole() {
    let place = Place::sqlite();
    fs::write(place.file().unwrap(), FIRST_FILE).unwrap();
    assert_whole(place.at(600));
}

fn an_export_of_the_first_format_is_imported_whole(place: &Place) {
    place.open().import(&mut FIRST_EXPORT.as_bytes()).unwrap();
    assert_whole(place.at(600));
}

/// Each row is there, each record in it reads back with all its fields, and work can go on.
fn assert_whole(mut ledger: Ledger) {
    let rows = |text: &str| -> Vec<Value> {
        let rows = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        rows.filter(|row| row["table"].is_string()).collect()
    };
    let (then, now) = (rows(FIRST_EXPORT), rows(&export(&mut ledger)));
    assert_eq!(then.iter().map(|row| row["table"].as_str()).collect::<BTreeSet<_>>().len(), 11);
    assert_eq!(then.len(), now.len());
    then.iter().zip(&now).for_each(|(then, now)| assert!(is_part(then, now), "{then}\nbecame\n{now}"));
    let read = ledger.read(|tx| -> Result<_> {
        let (leases, offers) = (tx.leases()?, tx.open_offers()?);
        for row in &then {
            let text = |column: &str| row[column].as_str().unwrap();
            let (stored, read) = match text("table") {
                "work" => (text("memory"), serde_json::to_value(tx.memory(&text("work").into())?)),
                "offers" if row["state"] == "open" => (text("offer"), serde_json::to_value(&offers[0])),
                "sessions" if row["ended_at"].is_null() => (text("lease"), serde_json::to_value(&leases[0])),
                "sessions" => {
                    let session = tx.session(SessionId(row["session"].as_u64().unwrap()))?;
                    assert_eq!(session.outcome.map(Outcome::as_str), row["outcome"].as_str());
                    continue;
                }
                _ => continue,
            };
            assert!(is_part(&serde_json::from_str(stored).unwrap(), &read.unwrap()), "{stored}");
        }
        let fleet = crate::steps::snapshot(tx, Vec::new())?.fleet;
        assert!(fleet.agents["weary"].rest.is_some() && fleet.paused.agents.contains("weary"));
        assert_eq!(fleet.pools["max"].meter.windows.len(), 2);
        assert_eq!(
            (
                fleet.review.len(),
                tx.receipts(jiff::Timestamp::MIN)?.len(),
                tx.routes(jiff::Timestamp::MIN)?.len(),
                tx.prompts()?.tasks.len()
            ),
            (1, 3, 1, 1)
        );
        Ok(leases[0].session)
    });
    finish(&mut ledger, read.unwrap(), Outcome::Done).unwrap();
    claim(&mut ledger, "new");
}

/// A later release may add fields, and may lose or change none.
fn is_part(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(_)) => old.iter().all(|(key, old)| is_part(old, &new[key])),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_part(old, new))
        }
        _ => old == new,
    }
}

/// The file's bytes, or the schema's tables and what is known of their rows.
fn contents(place: &Place, table: &str) -> Vec<u8> {
    let sql = format!(
        "SELECT relname FROM pg_class WHERE relnamespace = '{0}'::regnamespace ORDER BY 1; SELECT xmin, * FROM {0}.{table}",
        place.schema()
    );
    place
        .file()
        .map_or_else(|| script(&server_folder(), &["sql", &sql]).into(), |file| fs::read(file).unwrap())
}

fn a_newer_format_is_refused_untouched(place: &Place) {
    claim(&mut place.open(), "one");
    place.tamper(if place.file().is_some() {
        "PRAGMA user_version = 2"
    } else {
        "UPDATE weir_ledger SET format = 2"
    });
    let before = contents(place, "events");
    assert!(place.refusal().contains("has format 2"));
    Ledger::open(&place.location).and_then(|mut ledger| ledger.write(|tx| tx.pause(None, true))).unwrap_err();
    assert_eq!(contents(place, "events"), before);
}

fn another_program_s_tables_are_refused_untouched(place: &Place) {
    let schema =
        if place.file().is_some() { String::new() } else { format!("CREATE SCHEMA {};", place.schema()) };
    place.tamper(&format!("{schema} CREATE TABLE events (name TEXT); INSERT INTO events VALUES ('a party')"));
    let before = contents(place, "events");
    assert!(place.refusal().contains("not a weir ledger"));
    assert_eq!(contents(place, "events"), before);
}

fn a_damaged_record_is_refused_with_its_place(place: &Place) {
    claim(&mut place.open(), "one");
    place.tamper("UPDATE sessions SET lease = '{'");
    assert!(place.refusal().contains("a record cannot be read"));
}

#[test]
fn a_corrupt_file_is_refused_untouched() {
    let scribbled = [&FIRST_FILE[..4096], &vec![0x5a; FIRST_FILE.len() - 4096]].concat();
    for bytes in [&b""[..], b"Dear diary, this is no database.", &FIRST_FILE[..5000], &scribbled] {
        let place = Place::sqlite();
        fs::write(place.file().unwrap(), bytes).unwrap();
        place.refusal();
        assert!(fs::read(place.file().unwrap()).unwrap() == bytes);
    }
}
