//! A log of routing decisions, as `weir route --json` prints them.

use std::fs::File;
use std::path::Path;

use jiff::Timestamp;

use crate::error::Fault;
use crate::file::check_size;
use crate::format::json::{self, LINES_LIMIT, Lines, check_count};
use crate::format::time::moment_in;
use crate::format::value::Value;
use crate::{Context, Error};

/// When each was made, and for which agent if any. `file` may be a pipe.
///
/// A bad line is an error: a report on only some of the decisions would look like one on all.
pub fn read_decisions(
    cx: &Context,
    file: File,
    path: &Path,
) -> Result<Vec<(Timestamp, Option<String>)>, Error> {
    let read = || {
        check_size(file.metadata()?.len(), LINES_LIMIT)?;
        let (mut lines, mut decisions) = (Lines::new(&file, 1), Vec::new());
        while let Some(line) = lines.next()? {
            let decision = line.record().map(|record| decision(&json::object(record)?, cx));
            decisions.extend(decision.transpose().map_err(|fault| fault.on(line.number))?);
            check_count(decisions.len())?;
        }
        Ok(decisions)
    };
    read().map_err(|fault: Fault| fault.error_at(path.display().to_string()))
}

fn decision(record: &Value, cx: &Context) -> Result<(Timestamp, Option<String>), Fault> {
    let at = moment_in(record.get("generated_at"), "generated_at", &cx.zone)?;
    let at = at.ok_or_else(|| Fault::new("has no `generated_at`"))?;
    match record.fields().iter().rfind(|(key, _)| key.eq_ignore_ascii_case("target")) {
        Some((_, target @ (Value::Null | Value::Text(_)))) => Ok((at, target.string())),
        _ => Err(Fault::new("needs a `target`: an agent's name, or null")),
    }
}
