//! Everything goes in through `Program::launch`, `Reader` and `readable`. The same CLIs are run for
//! real by tests/agents.

mod claims;
mod events;
mod launches;
mod properties;

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::*;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn request() -> Request<'static> {
    static NO_VARIABLES: BTreeMap<OsString, OsString> = BTreeMap::new();
    Request {
        dir: Path::new("/repo"),
        model: None,
        permissions: Permissions::Edit,
        check: None,
        budget_usd: None,
        env: &NO_VARIABLES,
    }
}

fn reader(harness: Harness) -> Reader {
    Program::Harness(harness).launch(&request()).reader
}

fn command_reader() -> Reader {
    Program::Command(vec!["agent".into()]).launch(&request()).reader
}

/// An object is an event on stdout, and a string is a line of stderr.
fn read(mut reader: Reader, output: &[Value], ending: Ending) -> Answer {
    for line in output {
        match line.as_str() {
            Some(text) => reader.stderr_line(text),
            None => reader.stdout_line(&line.to_string()),
        }
    }
    reader.finish(ending, NOW)
}

fn command_prints(stdout: &str, ending: Ending) -> Answer {
    let mut reader = command_reader();
    stdout.split('\n').for_each(|line| reader.stdout_line(line));
    reader.finish(ending, NOW)
}
