//! Gate values and usage readings.

use std::fs::File;

use serde_json::{Value, json};
use weir_core::Window;

use crate::workspace::{Workspace, at, shell};

const WRITTEN: &str = "2026-06-01T12:00:00Z";

fn window(minutes: u32, used: f64, resets_at: Option<&str>) -> Window {
    Window { minutes, used, resets_at: resets_at.map(at) }
}

#[test]
fn a_gate_value_is_one_finite_number() {
    let workspace = Workspace::new();
    let number =
        |text| workspace.feed("value", text).number(&workspace.cx).map_err(|error| error.to_string());
    assert_eq!([number("\u{feff}  12\r\n"), number("-0.5")], [Ok(12.0), Ok(-0.5)]);
    assert_eq!(number("\n"), Err("value: gave nothing, where a number was expected".into()));
    for text in ["NaN", "inf", "1,5", "3\n4", "null"] {
        assert!(number(text).unwrap_err().ends_with("which is not a number"), "{text}");
    }
}

#[test]
fn every_shape_of_meter_gives_its_windows() {
    let in_two_hours = |used: f64| json!({"utilization": used, "resets_in_seconds": 7200});
    let cases: [(Value, &str, Vec<Window>); 6] = [
        (
            json!({"observed_at": "2026-06-01T11:00:00Z", "windows": [
                {"minutes": 10080, "used": 1.003, "resets_at": "2026-06-03T00:00:00Z"},
                {"minutes": 300, "used": 0, "resets_at": null}]}),
            "2026-06-01T11:00:00Z",
            vec![window(300, 0.0, None), window(10080, 1.003, Some("2026-06-03T00:00:00Z"))],
        ),
        (
            json!({"five_hour": in_two_hours(0.42), "seven_day": {"utilization": 0.1, "resets_in_seconds": 0},
                "seven_day_sonnet": in_two_hours(0.99), "_pacing": {"pace_gap": 0.2}}),
            WRITTEN,
            vec![window(300, 0.42, Some("2026-06-01T14:00:00Z")), window(10080, 0.1, None)],
        ),
        (
            json!({"main": {"five_hour": null, "weekly": in_two_hours(0.3)}, "spark": {"weekly": in_two_hours(1.0)},
                "_captured_at": "2026-06-01T11:57:00+00:00"}),
            "2026-06-01T11:57:00Z",
            vec![window(10080, 0.3, Some("2026-06-01T13:57:00Z"))],
        ),
        (
            json!({"available": true, "utilization": 0.1, "limit": 40, "limit_remaining": 10, "usage_daily": 4,
                "limit_reset": "weekly"}),
            WRITTEN,
            vec![window(10080, 0.75, None)],
        ),
        (json!({"available": true, "limit": null, "usage_daily": 4}), WRITTEN, vec![window(1440, 0.0, None)]),
        (
            json!({"timestamp": WRITTEN, "backends": [
                {"backend": "codex", "utilization": 0.5, "resets_in_seconds": 86400, "source": "api"},
                {"backend": "other", "utilization": 0.0, "source": "assumed"}]}),
            WRITTEN,
            vec![window(10080, 0.5, Some("2026-06-02T12:00:00Z"))],
        ),
    ];
    let workspace = Workspace::new();
    for (meter, observed_at, windows) in cases {
        let feed = workspace.feed("usage", meter.to_string());
        File::open(workspace.path("usage")).unwrap().set_modified(at(WRITTEN).try_into().unwrap()).unwrap();
        let reading = feed.usage(&workspace.cx).unwrap();
        assert_eq!((reading.observed_at, reading.windows), (at(observed_at), windows), "{meter}");
    }
}

#[test]
fn a_meter_that_cannot_be_read_is_an_error_not_room() {
    let cases = [
        ("", "gave nothing"),
        ("Please log in", "`Please log in`"),
        ("{}", "no window"),
        (r#"{"windows": []}"#, "no window"),
        (r#"{"error": "no key"}"#, "`no key`"),
        (r#"{"windows": [{"minutes": 300}]}"#, "`used` is missing"),
        (r#"{"windows": [{"minutes": 300, "used": -1}]}"#, "`used` is `-1`"),
        (r#"{"windows": [{"minutes": 0, "used": 0.1}]}"#, "`minutes`"),
        (r#"{"windows": [{"minutes": 300, "used": 0.1, "resets_at": "9pm"}]}"#, "`9pm`"),
        (r#"{"backends": [{"backend": "a", "source": "api"}, {"backend": "b", "source": "api"}]}"#, "`a, b`"),
    ];
    let workspace = Workspace::new();
    for (text, cause) in cases {
        let error = workspace.feed("usage", text).usage(&workspace.cx).unwrap_err().to_string();
        assert!(error.starts_with("usage") && error.contains(cause), "{error}");
    }
}

#[test]
fn only_the_quota_report_counts_although_its_command_failed() {
    let workspace = Workspace::new();
    let usage =
        |meter: Value| shell("cat usage; exit 1", 0).usage(&workspace.write("usage", meter.to_string()).cx);
    let spent =
        json!({"backends": [{"backend": "codex", "available": false, "utilization": 0.98, "source": "api"}]});
    assert_eq!(usage(spent).unwrap().windows, [window(10080, 1.0, None)]);
    assert!(usage(json!({"five_hour": {"utilization": 0.0}})).is_err());
}
