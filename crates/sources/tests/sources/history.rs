use serde_json::{Value, json};
use weir_core::{Grade, Outcome, PastSession};
use weir_sources::{Cursor, Feed, History};

use crate::workspace::{Workspace, at, shell, wait_until};

fn line(id: &str, mut fields: Value) -> String {
    let record = fields.as_object_mut().unwrap();
    record.insert("session_id".into(), id.into());
    record.entry("timestamp").or_insert("2026-06-01T09:00:00+00:00".into());
    format!("{fields}\n")
}

fn sessions(text: &str) -> Vec<PastSession> {
    let workspace = Workspace::new();
    workspace.feed("records", text).history(&workspace.cx, None).unwrap().sessions
}

fn ids(history: &History) -> Vec<&str> {
    history.sessions.iter().map(|session| &*session.id).collect()
}

#[test]
fn a_record_becomes_a_session() {
    let record = json!({"duration_seconds": 600, "outcome": "productive", "exit_code": 124, "category": "Cross_Repo",
        "trajectory_grade": 0.7, "model": "opus", "input_tokens": 5, "output_tokens": 2, "deliverables": [{}]});
    let expected = PastSession {
        id: "a".into(),
        started_at: at("2026-06-01T09:00:00Z"),
        ended_at: at("2026-06-01T09:10:00Z"),
        outcome: Some(Outcome::Done),
        grade: Grade::try_from(0.7).ok(),
        category: Some("cross-repo".into()),
        model: Some("opus".into()),
        tokens: Some(7),
        cost_usd: None,
    };
    assert_eq!(sessions(&line("a", record)), [expected]);
}

#[test]
fn start_and_end_outrank_the_timestamp() {
    let cases = [
        (
            json!({"start_time": "2026-06-01T08:00:00Z", "end_time": "2026-06-01T08:30:00Z"}),
            "08:00:00",
            "08:30:00",
        ),
        (json!({"end_time": "2026-06-01T08:30:00Z", "duration_seconds": 60}), "08:29:00", "08:30:00"),
        (json!({"start_time": null, "duration_seconds": null}), "09:00:00", "09:00:00"),
        (json!({"timestamp": "2026-06-01T24:15:00"}), "23:15:00", "23:15:00"),
        (json!({"timestamp": "2026-06-01T24:00:00+00:00"}), "23:59:59", "23:59:59"),
    ];
    for (fields, start, end) in cases {
        let session = sessions(&line("a", fields)).remove(0);
        assert_eq!(
            [session.started_at, session.ended_at],
            [start, end].map(|time| at(&format!("2026-06-01T{time}Z")))
        );
    }
}

#[test]
fn no_evidence_is_neither_a_failure_nor_a_grade() {
    let cases = [
        (json!({"outcome": "unknown", "trajectory_grade": null}), None),
        (json!({"exit_code": 124, "trajectory_grade": 7}), None),
        (json!({"exit_code": 1}), Some(Outcome::Failed)),
        (json!({"outcome": "violated_policy"}), Some(Outcome::Failed)),
        (json!({"outcome": "noop"}), Some(Outcome::Noop)),
    ];
    for (fields, outcome) in cases {
        let session = sessions(&line("a", fields)).remove(0);
        assert_eq!((session.outcome, session.grade), (outcome, None));
    }
}

#[test]
fn operator_and_self_review_runs_are_left_out() {
    let runs = [
        json!({"run_type": "operator"}),
        json!({"run_type": "self_review"}),
        json!({"category": "self-review"}),
    ];
    assert_eq!(sessions(&runs.map(|run| line("a", run)).concat()), []);
}

#[test]
fn sessions_are_sorted_by_time_and_the_last_of_one_id_wins() {
    let early = json!({"timestamp": "2026-05-01T09:00:00Z"});
    let read =
        sessions(&[line("a", json!({})), line("b", early), line("a", json!({"outcome": "noop"}))].concat());
    let read: Vec<_> = read.iter().map(|session| (&*session.id, session.outcome)).collect();
    assert_eq!(read, [("b", None), ("a", Some(Outcome::Noop))]);
}

#[test]
fn only_what_is_new_is_read_unless_the_past_was_rewritten() {
    for feed in [Feed::Path("records".into()), shell("cat records", 0)] {
        let workspace = Workspace::new();
        let mut cursor: Option<Cursor> = None;
        let mut read = |text: String| {
            let history = feed.history(&workspace.write("records", text).cx, cursor.as_ref()).unwrap();
            cursor = serde_json::from_str(&serde_json::to_string(&history.cursor).unwrap()).unwrap();
            history
        };
        let graded = |grade: f64| line("a", json!({"trajectory_grade": grade}));
        let (a, b) = (graded(0.1), line("b", json!({})));
        assert_eq!(ids(&read(a.clone())), ["a"]);
        let torn = read(format!("{a}{}", &b[..20]));
        assert_eq!((ids(&torn), torn.problems.len()), (vec![], 0));
        assert_eq!(ids(&read(format!("{a}{}", b.trim_end()))), ["b"]);
        let bad = read(format!("{a}{b}oops\n"));
        assert_eq!((ids(&bad), bad.problems[0].line), (vec![], Some(3)));
        assert_eq!(ids(&read(format!("{}{b}oops\n{b}", graded(0.9)))), ["a", "b"]);
        assert_eq!(ids(&read(b)), ["b"]);
    }
}

#[test]
fn an_unchanged_file_leaves_the_cursor_as_it_is() {
    let workspace = Workspace::new();
    let feed = workspace.feed("records", line("a", json!({})));
    let first = feed.history(&workspace.cx, None).unwrap().cursor;
    let read = |cursor| feed.history(&workspace.cx, Some(cursor)).unwrap();
    wait_until(|| {
        let once = read(&first);
        assert_eq!(once.sessions, []);
        feed.history(&workspace.cx, Some(&once.cursor)).unwrap() == once
    });
}

#[test]
fn a_missing_file_or_one_without_a_record_is_an_error() {
    let workspace = Workspace::new();
    let read =
        || Feed::Path("records".into()).history(&workspace.cx, None).map_err(|error| error.to_string());
    assert_eq!(read().unwrap_err(), "records: does not exist");
    workspace.write("records", "Permission denied");
    assert!(read().unwrap_err().starts_with("records:1: invalid JSON"));
    workspace.write("records", "");
    assert_eq!(read().unwrap().sessions, []);
}
