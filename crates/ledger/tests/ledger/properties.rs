//! What holds after any run of operations, and for any text.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use weir_core::{Ending, Outcome, SessionId, Task};
use weir_ledger::{Error, Ledger, Location};

use crate::place::{Place, noon};
use crate::steps::{export, finish, renew, task, try_claim};

on_both! {
    only_the_latest_holder_writes_and_each_database_ends_alike,
    any_text_comes_back_as_it_went_in,
}

pub fn check<S: Strategy>(cases: u32, inputs: S, holds: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    };
    let test = |input| {
        holds(input);
        Ok(())
    };
    TestRunner::new(config).run(&inputs, test).unwrap();
}

#[derive(Debug, Clone, Copy)]
enum Step {
    Wait(i64),
    Claim(u8),
    /// The session is counted back from the latest.
    Renew(usize),
    Finish(usize, Outcome),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let outcome =
        prop::sample::select(&[Outcome::Done, Outcome::Noop, Outcome::Progress, Outcome::Unavailable][..]);
    let step = prop_oneof![
        (1..15_i64).prop_map(Step::Wait),
        (0..4_u8).prop_map(Step::Claim),
        (0..4_u8).prop_map(Step::Claim),
        (0..4_usize).prop_map(Step::Renew),
        (0..4_usize, outcome).prop_map(|(session, outcome)| Step::Finish(session, outcome)),
    ];
    prop::collection::vec(step, 20..60)
}

/// Checks each step against a model that knows only who claimed what and until when. Gives the export.
fn play(mut ledger: Ledger, steps: &[Step]) -> String {
    let (mut minutes, mut sessions) = (0, Vec::<(SessionId, u8)>::new());
    // For each task: its latest session, when that lets go, and how it ended.
    let mut latest = BTreeMap::<u8, (SessionId, i64, Option<Outcome>)>::new();
    for step in steps {
        ledger = ledger.at(Some(noon(minutes)));
        let pick = |back: usize| sessions.iter().rev().nth(back).copied();
        match *step {
            Step::Wait(more) => minutes += more,
            Step::Claim(id) => {
                let is_free = latest
                    .get(&id)
                    .is_none_or(|(_, until, end)| *until <= minutes && *end != Some(Outcome::Done));
                let claimed = try_claim(&mut ledger, task(&id.to_string()), &format!("agent{id}"));
                assert_eq!(claimed.is_some(), is_free);
                sessions.extend(claimed.map(|session| (session, id)));
                latest.extend(claimed.map(|session| (id, (session, minutes + 10, None))));
            }
            Step::Renew(back) => {
                let Some((session, id)) = pick(back) else { continue };
                let (holder, until, end) = latest.get_mut(&id).unwrap();
                match renew(&mut ledger, session) {
                    Ok(lease) => {
                        assert_eq!((*holder, *end), (session, None));
                        *until = (lease.expires_at - noon(0)).as_mins();
                    }
                    Err(Error::Overdue(_)) => {}
                    Err(_) => assert!(*holder != session || end.is_some()),
                }
            }
            Step::Finish(back, outcome) => {
                let Some((session, id)) = pick(back) else { continue };
                let (holder, until, end) = latest.get_mut(&id).unwrap();
                let (before, finished) = (export(&mut ledger), finish(&mut ledger, session, outcome));
                if *holder == session && end.is_none() {
                    assert_eq!(finished.unwrap().outcome, Some(outcome));
                    (*until, *end) = (minutes, Some(outcome));
                } else {
                    assert_eq!(export(&mut ledger), before);
                }
            }
        }
    }
    export(&mut ledger)
}

fn only_the_latest_holder_writes_and_each_database_ends_alike(place: &Place) {
    check(16, steps(), |steps| {
        let (played, copy) = (place.another(), place.another());
        let ended = play(played.open(), &steps);
        assert_eq!(ended, play(Ledger::open(&Location::Memory).unwrap(), &steps));
        copy.open().import(&mut ended.as_bytes()).unwrap();
        assert_eq!(export(&mut copy.open()), ended);
    });
}

fn any_text_comes_back_as_it_went_in(place: &Place) {
    check(64, r#"([\x00\u{fdd0}01'"\\?$%;\n]|\PC){1,20}"#, |text| {
        let mut ledger = place.open();
        let wordy = Task { title: text.clone(), category: Some(text.clone()), ..task(&text) };
        let session = try_claim(&mut ledger, wordy.clone(), &text).unwrap();
        assert_eq!(try_claim(&mut ledger, wordy, "bob"), None);
        let ending = Ending { note: Some(text.clone()), ..Ending::new(noon(0), Outcome::Progress) };
        let ended = ledger.write(|tx| tx.finish(session, &ending)).unwrap();
        assert_eq!(
            [&ended.agent, &ended.work.title, &ended.work.id.unwrap(), &ended.note.unwrap()],
            [&text; 4]
        );
    });
}
