//! A pool's meter: weir's own shape, and those of the usage scripts in gptme-contrib.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use weir_core::{Reading, Window, time};

use super::{Content, Feed, METER_LIMIT};
use crate::error::{Fault, quote};
use crate::format::decode;
use crate::format::time::moment_in;
use crate::format::value::Value;
use crate::{Context, Error};

const FIVE_HOURS: u32 = 5 * 60;
const DAY: u32 = 24 * 60;
const WEEK: u32 = 7 * DAY;
const MONTH: u32 = 30 * DAY;

impl Feed {
    pub fn usage(&self, cx: &Context) -> Result<Reading, Error> {
        let read = || {
            let (mut content, failure) = self.open_even_if_failed(cx)?;
            let bytes = content.bytes_up_to(METER_LIMIT)?;
            let text = decode(&bytes);
            let meter = text.as_deref().map_err(Fault::clone).and_then(parse);
            match (meter, failure) {
                // check-quota.py exits 1 when every backend is spent, which is the reading that matters most.
                (Ok(meter), Some(_)) if meter.get("backends") != &Value::Null => {
                    reading(&meter, &content, &cx.zone)
                }
                (_, Some(failure)) => Err(failure),
                (meter, None) => reading(&meter?, &content, &cx.zone),
            }
        };
        read().map_err(|fault| fault.error_at(self.place(cx)))
    }
}

fn parse(text: &str) -> Result<Value<'_>, Fault> {
    match text.trim() {
        "" => Err(Fault::new("gave nothing, where usage was expected")),
        start if !start.starts_with('{') => {
            Err(Fault::new(format!("gave {}, not a JSON object", quote(start))))
        }
        _ => Ok(serde_json::from_str(text)?),
    }
}

fn reading(meter: &Value, content: &Content, zone: &TimeZone) -> Result<Reading, Fault> {
    if let Some(error) = meter.get("error").written() {
        return Err(Fault::new(format!("reported {}", quote(&error))));
    }
    let stated = ["observed_at", "_captured_at", "timestamp"]
        .into_iter()
        .map(|key| moment_in(meter.get(key), key, zone));
    let stated = stated.filter_map(Result::transpose).next().transpose()?;
    // A countdown that has not moved comes from the script's own cache, so it counts from when it was new.
    let captured_at = stated.unwrap_or(content.changed_at);
    let has = |key| meter.get(key) != &Value::Null;
    let windows = if has("windows") {
        meter.get("windows").items().iter().map(|window| own(window, zone)).collect::<Result<_, _>>()?
    } else if has("backends") {
        backends(meter.get("backends").items(), captured_at)?
    } else if has("usage_daily") || has("limit_remaining") {
        vec![openrouter(meter)?]
    } else {
        subscription(if has("main") { meter.get("main") } else { meter }, captured_at)?
    };
    if windows.is_empty() {
        return Err(Fault::new(
            "shows no window; expected {observed_at, windows: [{minutes, used, resets_at}]}",
        ));
    }
    Ok(Reading {
        observed_at: stated.unwrap_or(content.observed_at),
        windows: fullest_of_each_length(windows),
    })
}

fn own(window: &Value, zone: &TimeZone) -> Result<Window, Fault> {
    let minutes =
        window.get("minutes").number().filter(|minutes| (1.0..=f64::from(u32::MAX)).contains(minutes));
    Ok(Window {
        minutes: minutes.ok_or_else(|| Fault::new("a window needs `minutes`, its length"))? as u32,
        used: share(window, "used")?,
        resets_at: moment_in(window.get("resets_at"), "resets_at", zone)?,
    })
}

/// Claude's and Codex's windows. Those of one model alone (Sonnet, Spark) do not bound the whole pool.
fn subscription(meter: &Value, captured_at: Timestamp) -> Result<Vec<Window>, Fault> {
    [("five_hour", FIVE_HOURS), ("seven_day", WEEK), ("weekly", WEEK)]
        .into_iter()
        .filter(|(key, _)| meter.get(key) != &Value::Null)
        .map(|(key, minutes)| counting_down(meter.get(key), minutes, captured_at))
        .collect()
}

fn openrouter(meter: &Value) -> Result<Window, Fault> {
    let minutes = match meter.get("limit_reset").text() {
        Some("weekly") => WEEK,
        Some("monthly") => MONTH,
        _ => DAY,
    };
    // `utilization` covers only today, whatever the period of the limit.
    let used = match (meter.get("limit").number(), meter.get("limit_remaining").number()) {
        (Some(limit), Some(left)) if limit > 0.0 => (1.0 - left / limit).max(0.0),
        (None, _) if meter.get("utilization") == &Value::Null => 0.0,
        _ => share(meter, "utilization")?,
    };
    Ok(spent_unless_available(meter, Window { minutes, used, resets_at: None }))
}

/// check-quota.py, narrowed to one backend. Figures that it only assumed are no reading.
fn backends(all: &[Value], captured_at: Timestamp) -> Result<Vec<Window>, Fault> {
    let is_guess =
        |backend: &&Value| backend.get("source").is("assumed") || backend.get("source").is("heuristic");
    let measured: Vec<_> = all.iter().filter(|backend| !is_guess(backend)).collect();
    let mut names: Vec<_> = measured.iter().filter_map(|backend| backend.get("backend").text()).collect();
    names.dedup();
    if names.len() != 1 {
        let found = if names.is_empty() { "none".to_owned() } else { quote(&names.join(", ")) };
        return Err(Fault::new(format!(
            "a pool needs one measured backend, not {found}; see its `--backend`"
        )));
    }
    let window = |backend: &Value| {
        // It reports its fullest window without saying which that is. The countdown is the only hint.
        let minutes = match backend.get("resets_in_seconds").number().unwrap_or_default() / 60.0 {
            left if left > f64::from(WEEK) => MONTH,
            left if left > 0.0 && left <= f64::from(FIVE_HOURS) => FIVE_HOURS,
            _ => WEEK,
        };
        Ok(spent_unless_available(backend, counting_down(backend, minutes, captured_at)?))
    };
    measured.into_iter().map(window).collect()
}

fn counting_down(window: &Value, minutes: u32, captured_at: Timestamp) -> Result<Window, Fault> {
    // The scripts write 0 for a reset that they do not know.
    let seconds = window.get("resets_in_seconds").number().filter(|seconds| *seconds > 0.0);
    let resets_at =
        seconds.map(|seconds| time::after(captured_at, SignedDuration::from_secs(seconds as i64)));
    Ok(Window { minutes, used: share(window, "utilization")?, resets_at })
}

fn spent_unless_available(meter: &Value, window: Window) -> Window {
    if meter.get("available").is("false") { Window { used: window.used.max(1.0), ..window } } else { window }
}

/// A window is known by its length.
fn fullest_of_each_length(mut windows: Vec<Window>) -> Vec<Window> {
    windows.sort_by(|a, b| a.minutes.cmp(&b.minutes).then(b.used.total_cmp(&a.used)));
    windows.dedup_by_key(|window| window.minutes);
    windows
}

fn share(window: &Value, key: &str) -> Result<f64, Fault> {
    window.get(key).number().filter(|used| *used >= 0.0).ok_or_else(|| {
        let found = window.get(key).written().map_or("missing".to_owned(), |text| quote(&text));
        Fault::new(format!("a window's `{key}` is {found}; expected a share, such as 0.42"))
    })
}
