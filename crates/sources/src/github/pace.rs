//! GitHub's rate limits, kept for all of this user's weir processes.

use std::fs::File;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use weir_core::time::after;

use super::Api;
use super::client::Reply;
use crate::Context;
use crate::cache::Slot;
use crate::error::Fault;

const FIRST_BACK_OFF: SignedDuration = SignedDuration::from_mins(1);
/// No window of GitHub's is longer, so a later reset means that one of the two clocks is wrong.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(1);
const BETWEEN_WRITES: Duration = Duration::from_secs(1);

pub(super) struct Pace {
    pause: Slot,
    last_write: Slot,
}

#[derive(Serialize, Deserialize)]
struct Pause {
    since: Timestamp,
    until: Timestamp,
    is_primary: bool,
    /// The limits met since the last request that went through.
    in_a_row: u32,
}

impl Pace {
    pub fn new(cx: &Context, api: &Api, token: [u8; 32]) -> Self {
        let slot = |what| Slot::of_user(cx, &(what, &api.origin, token));
        Self { pause: slot("github pause"), last_write: slot("github write") }
    }

    /// Requests that go on through a limit can get an account blocked.
    pub fn check(&self) -> Result<(), Fault> {
        let pause = self.paused().filter(|pause| (pause.since..pause.until).contains(&Timestamp::now()));
        pause.map_or(Ok(()), |pause| Err(pause.fault()))
    }

    /// Fails, and starts a pause, if `reply` says that a limit is reached.
    pub fn note(&self, reply: &Reply) -> Result<(), Fault> {
        let (now, earlier) = (Timestamp::now(), self.paused());
        let in_a_row = earlier.as_ref().map_or(0, |pause| pause.in_a_row);
        let Some((wait, is_primary)) = wait(reply, now, in_a_row) else {
            if earlier.is_some_and(|pause| pause.until <= now) {
                self.pause.store(&(), &None::<Pause>);
            }
            return Ok(());
        };
        let until = after(now, wait.clamp(SignedDuration::from_secs(1), LONGEST_PAUSE));
        let pause = Pause { since: now, until, is_primary, in_a_row: in_a_row + 1 };
        self.pause.store(&(), &Some(&pause));
        Err(pause.fault())
    }

    /// Waits until a second has passed since the last write. Others wait until the file is dropped.
    pub fn turn_to_write(&self) -> Option<File> {
        let turn = self.last_write.lock(Duration::from_secs(60));
        if let Some(last) = self.last_write.load(&()).value::<Timestamp>() {
            let passed = Timestamp::now().duration_since(last).unsigned_abs();
            std::thread::sleep(BETWEEN_WRITES.saturating_sub(passed));
        }
        self.last_write.store(&(), &Timestamp::now());
        turn
    }

    fn paused(&self) -> Option<Pause> {
        self.pause.load(&()).value().flatten()
    }
}

impl Pause {
    fn fault(&self) -> Fault {
        let which = if self.is_primary { "hourly" } else { "secondary" };
        Fault::new(format!("GitHub's {which} rate limit is reached; weir asks again at {:.0}", self.until))
    }
}

/// How long to wait, and whether for the primary limit. `None` for a reply that is about no limit.
fn wait(reply: &Reply, now: Timestamp, in_a_row: u32) -> Option<(SignedDuration, bool)> {
    // GraphQL reports its limits as errors within a success.
    let names_limit = || reply.message().to_lowercase().contains("rate limit");
    if !(matches!(reply.status, 403 | 429) || reply.has_graphql_errors() && names_limit()) {
        return None;
    }
    let number = |name| reply.header(name)?.parse::<i64>().ok();
    let is_primary = number("x-ratelimit-remaining") == Some(0);
    let reset = number("x-ratelimit-reset").and_then(|reset| Timestamp::from_second(reset).ok());
    let stated = number("retry-after").map(SignedDuration::from_secs);
    let stated = stated.or(reset.filter(|_| is_primary).map(|reset| reset.duration_since(now)));
    let back_off = || FIRST_BACK_OFF * (1 << in_a_row.min(6));
    Some((stated.or_else(|| (reply.status == 429 || names_limit()).then(back_off))?, is_primary))
}
