//! Whole or not at all, one writer at a time, and readers undisturbed.

use std::time::{Duration, Instant};

use weir_core::Outcome;
use weir_ledger::{Error, Result};

use crate::place::Place;
use crate::steps::{self, claim, export, finish, position, task, try_claim};

on_both! {
    asking_whether_there_is_a_ledger_makes_none,
    writers_that_start_together_make_one_ledger_and_lose_no_update,
    a_failed_change_and_a_rehearsal_leave_nothing,
    a_transaction_reads_its_own_writes,
    a_reader_sees_one_moment_and_holds_up_no_writer,
    a_second_lease_on_one_task_is_refused_even_if_asked_for,
    a_waiting_reader_learns_of_a_change,
    two_ledgers_on_one_database_know_nothing_of_each_other,
}

fn asking_whether_there_is_a_ledger_makes_none(place: &Place) {
    assert!(!place.location.exists().unwrap() && !place.location.exists().unwrap());
    place.open();
    assert!(place.location.exists().unwrap());
}

fn writers_that_start_together_make_one_ledger_and_lose_no_update(place: &Place) {
    let count = |_| {
        let mut ledger = place.open();
        for _ in 0..10 {
            ledger
                .write(|tx| {
                    tx.mark::<u32>("count").and_then(|count| tx.set_mark("count", &(count.unwrap_or(0) + 1)))
                })
                .unwrap();
        }
        try_claim(&mut ledger, task("one"), "bob")
    };
    let claims: Vec<_> = std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..8).map(|number| scope.spawn(move || count(number))));
        threads.into_iter().filter_map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!((claims.len(), place.open().read(|tx| tx.mark("count")).unwrap()), (1, Some(80)));
}

fn a_failed_change_and_a_rehearsal_leave_nothing(place: &Place) {
    let mut ledger = place.open();
    let before = export(&mut ledger);
    ledger
        .write(|tx| tx.pause(None, true).and(tx.position()).and(Err::<(), _>(Error::NotEmpty)))
        .unwrap_err();
    assert_eq!(ledger.rehearse(|tx| tx.pause(None, true).and(tx.position())).unwrap(), 1);
    assert_eq!(export(&mut ledger), before);
}

fn a_transaction_reads_its_own_writes(place: &Place) {
    let counts = place.open().write(|tx| {
        let mut counts = Vec::new();
        for id in ["one", "two"] {
            let candidate = steps::free(tx, task(id))?.unwrap();
            steps::lease(tx, &candidate, "bob")?;
            counts.push((
                tx.leases()?.len(),
                tx.position()?,
                steps::snapshot(tx, vec![])?.fleet.pools["max"].spent.running,
            ));
        }
        Result::<_>::Ok(counts)
    });
    assert_eq!(counts.unwrap(), [(1, 1, 1), (2, 2, 2)]);
}

fn a_reader_sees_one_moment_and_holds_up_no_writer(place: &Place) {
    let seen = place.open().read(|tx| {
        tx.position()?;
        claim(&mut place.open(), "one");
        tx.leases()
    });
    assert_eq!((seen.unwrap(), position(&mut place.open())), (vec![], 1));
}

fn a_second_lease_on_one_task_is_refused_even_if_asked_for(place: &Place) {
    let mut ledger = place.open();
    let candidate = ledger.write(|tx| steps::free(tx, task("one"))).unwrap().unwrap();
    let session = claim(&mut ledger, "one");
    ledger.write(|tx| steps::lease(tx, &candidate, "alice")).unwrap_err();
    finish(&mut ledger, session, Outcome::Done).unwrap();
}

fn a_waiting_reader_learns_of_a_change(place: &Place) {
    let (mut waiting, began) = (place.open(), Instant::now());
    waiting.wait(Duration::ZERO).unwrap();
    claim(&mut place.open(), "one");
    assert!(waiting.wait(Duration::from_secs(120)).unwrap());
    assert!(began.elapsed() < Duration::from_secs(120), "nothing woke it");
}

fn two_ledgers_on_one_database_know_nothing_of_each_other(place: &Place) {
    assert_eq!(claim(&mut place.open(), "one"), claim(&mut place.another().open(), "one"));
}
