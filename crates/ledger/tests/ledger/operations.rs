//! Leases, offers, review, meters and history.

use jiff::{SignedDuration, Timestamp};
use weir_core::report::OfferState;
use weir_core::{
    Branch, Closure, Ending, Grade, Limit, Outcome, PastSession, Reading, Revision, SessionId, Usage, Window,
    Witness,
};
use weir_ledger::{Error, Ledger, Result};

use crate::place::{Place, noon};
use crate::steps::{self, POOL, claim, finish, key, position, renew, snapshot, task, try_claim};

on_both! {
    a_lease_holds_until_it_runs_out_and_its_successor_fences_it_off,
    renewals_stop_at_the_deadline,
    finishing_again_is_harmless_and_another_outcome_is_refused,
    a_lost_lease_is_revived_unless_its_touches_are_taken,
    an_offer_is_accepted_or_lapses_once,
    a_prompt_is_listed_until_it_is_accepted,
    a_delivery_is_settled_once,
    only_the_witness_of_a_closing_can_reopen,
    a_pool_counts_its_sessions_dollars_and_limit,
    the_newest_reading_wins_in_either_order,
    a_sessions_own_reading_covers_it_and_a_retry_forgets_its_limit,
    history_is_imported_once_and_a_late_grade_is_taken,
    memories_are_found_among_few_and_among_many,
}

fn a_lease_holds_until_it_runs_out_and_its_successor_fences_it_off(place: &Place) {
    let first = claim(&mut place.at(0), "one");
    assert_eq!(renew(&mut place.at(5), first).unwrap().expires_at, noon(15));
    assert_eq!(try_claim(&mut place.at(14), task("one"), "bob"), None);
    let mut later = place.at(15);
    let second = claim(&mut later, "one");
    assert!(matches!(renew(&mut later, first), Err(Error::LeaseLost(_))));
    assert!(matches!(finish(&mut later, first, Outcome::Done), Err(Error::LeaseLost(_))));
    finish(&mut later, second, Outcome::Noop).unwrap();
    assert!(matches!(finish(&mut later, first, Outcome::Done), Err(Error::LeaseLost(_))));
    let lost = later.read(|tx| tx.session(first)).unwrap();
    assert_eq!((lost.outcome, lost.ended_at), (Some(Outcome::Lost), Some(noon(15))));
}

fn renewals_stop_at_the_deadline(place: &Place) {
    let session = claim(&mut place.at(0), "one");
    assert_eq!(renew(&mut place.at(75), session).unwrap().expires_at, noon(80));
    assert!(matches!(renew(&mut place.at(80), session), Err(Error::Overdue(_))));
    assert!(matches!(renew(&mut place.at(0), SessionId(7)), Err(Error::NoSuchSession(_))));
}

fn finishing_again_is_harmless_and_another_outcome_is_refused(place: &Place) {
    let session = claim(&mut place.at(0), "one");
    let (ended, events) =
        (finish(&mut place.at(1), session, Outcome::Done).unwrap(), position(&mut place.open()));
    assert_eq!(finish(&mut place.at(2), session, Outcome::Done).unwrap(), ended);
    assert!(matches!(finish(&mut place.at(2), session, Outcome::Noop), Err(Error::Ended { .. })));
    assert_eq!(position(&mut place.open()), events);
}

fn a_lost_lease_is_revived_unless_its_touches_are_taken(place: &Place) {
    let touching = |id| weir_core::Task { labels: vec!["touches:schema".to_owned()], ..task(id) };
    let first = try_claim(&mut place.at(0), touching("one"), "bob").unwrap();
    let mut later = place.at(20);
    let rival = try_claim(&mut later, touching("two"), "alice").unwrap();
    assert!(matches!(renew(&mut later, first), Err(Error::LeaseLost(_))));
    finish(&mut later, rival, Outcome::Done).unwrap();
    assert_eq!(renew(&mut later, first).unwrap().expires_at, noon(30));
    assert_eq!(later.read(|tx| tx.memory(&key("one"))).unwrap().attempts.sessions, 0);
}

fn an_offer_is_accepted_or_lapses_once(place: &Place) {
    let accepted = place.at(0).write(|tx| {
        let [one, two] = ["one", "two"].map(|id| steps::free(tx, task(id)).unwrap().unwrap());
        for (candidate, key) in [(&one, Some("k")), (&two, None)] {
            tx.offer(
                candidate,
                "bob",
                SignedDuration::from_mins(5),
                ("The text.", Revision::default()),
                key,
            )?;
        }
        let session = steps::lease(tx, &one, "bob")?.session;
        tx.accept_offer(1, session).map(|()| session)
    });
    assert_eq!(try_claim(&mut place.at(4), task("two"), "alice"), None);
    let mut later = place.at(6);
    later.write(|tx| tx.expire().and(tx.expire())).unwrap();
    let receipts = later.read(|tx| tx.receipts(jiff::Timestamp::MIN)).unwrap();
    let settled: Vec<_> = receipts.iter().map(|receipt| (receipt.state, receipt.settled_at)).collect();
    assert_eq!(settled, [(OfferState::Accepted, Some(noon(0))), (OfferState::Lapsed, Some(noon(5)))]);
    assert_eq!(later.read(|tx| tx.offer_with_key("k")).unwrap().unwrap().session, accepted.ok());
    assert_eq!(later.read(|tx| tx.offered_text(2)).unwrap().unwrap(), "The text.");
    assert_eq!(position(&mut later), 5);
}

fn a_prompt_is_listed_until_it_is_accepted(place: &Place) {
    let mut ledger = place.at(0);
    let work = ledger.write(|tx| tx.add_prompt("\nRotate the logs.\nAll of them.")).unwrap();
    assert_eq!(ledger.read(|tx| tx.prompts()).unwrap().tasks[0].title, "Rotate the logs.");
    let lease = ledger.write(|tx| {
        let mut candidate = steps::free(tx, task("1"))?.unwrap();
        (candidate.key, candidate.work.source) = (work.clone(), work.source().to_owned());
        steps::lease(tx, &candidate, "bob")
    });
    finish(&mut ledger, lease.unwrap().session, Outcome::Done).unwrap();
    assert_eq!(ledger.read(|tx| tx.prompt(&work)).unwrap(), None);
}

fn deliver(ledger: &mut Ledger, id: &str) -> weir_core::Delivery {
    let session = claim(ledger, id);
    let ending =
        Ending { branch: Some(Branch::default()), for_review: true, ..Ending::new(noon(0), Outcome::Done) };
    ledger.write(|tx| tx.finish(session, &ending).and(tx.deliveries())).unwrap().pop().unwrap()
}

fn a_delivery_is_settled_once(place: &Place) {
    let mut ledger = place.at(0);
    let first = deliver(&mut ledger, "one");
    assert!(ledger.write(|tx| tx.send_back(&first, "No tests.", true)).unwrap());
    assert_eq!(ledger.read(|tx| tx.session(first.session)).unwrap().grade, Some(Grade::WORST));
    let second = deliver(&mut ledger, "one");
    let accepted = [&first, &second, &second].map(|it| ledger.write(|tx| tx.accept(it, None, None)).unwrap());
    assert_eq!(accepted, [false, true, false]);
    assert_eq!(ledger.read(|tx| tx.deliveries()).unwrap(), []);
}

fn only_the_witness_of_a_closing_can_reopen(place: &Place) {
    let mut ledger = place.at(0);
    let session = claim(&mut ledger, "one");
    finish(&mut ledger, session, Outcome::Done).unwrap();
    assert_eq!(ledger.read(|tx| tx.overdue_closings()).unwrap(), []);
    assert_eq!(place.at(3).read(|tx| tx.overdue_closings()).unwrap(), [key("one")]);
    ledger.write(|tx| tx.advance_closure(&key("one"), |_| Some(Closure::Unseen))).unwrap();
    assert_eq!(ledger.read(|tx| tx.unseen_closings()).unwrap(), [key("one")]);
    let [here, there] =
        ["here", "there"].map(|name| Witness { checkout: Some(name.into()), ..Witness::default() });
    ledger.write(|tx| tx.witness(&key("one"), &here).and(tx.reopen(&key("one"), &there))).unwrap();
    assert_eq!(try_claim(&mut ledger, task("one"), "bob"), None);
    ledger.write(|tx| tx.reopen(&key("one"), &here)).unwrap();
    claim(&mut ledger, "one");
}

fn a_pool_counts_its_sessions_dollars_and_limit(place: &Place) {
    let limit = Some(Limit { resets_at: Some(noon(90)) });
    let sessions = [(-1440, Outcome::Done, None), (0, Outcome::Done, None), (1, Outcome::Unavailable, limit)];
    for (minutes, outcome, limit) in sessions {
        let session = claim(&mut place.at(minutes), &minutes.to_string());
        let usage = Usage { cost_usd: Some(0.25), limit, ..Usage::default() };
        place
            .at(minutes)
            .write(|tx| tx.finish(session, &Ending { usage, ..Ending::new(tx.now(), outcome) }))
            .unwrap();
    }
    claim(&mut place.at(2), "running");
    let pool = &place.at(3).read(|tx| snapshot(tx, vec![])).unwrap().fleet.pools[POOL];
    assert_eq!((pool.spent.sessions_today, pool.spent.usd_today, pool.spent.running), (2, 0.5, 1));
    assert_eq!((pool.spent.first_session, pool.meter.parked_until), (Some(noon(-1440)), Some(noon(90))));
}

fn a_sessions_own_reading_covers_it_and_a_retry_forgets_its_limit(place: &Place) {
    let session = claim(&mut place.at(0), "one");
    let window = |minutes, used| Window { minutes, used, resets_at: Some(noon(200)) };
    let reading = Reading { observed_at: noon(5), windows: vec![window(300, 1.0), window(10_080, 0.4)] };
    let limit = Some(Limit { resets_at: Some(noon(200)) });
    let usage = Usage { reading: Some(reading), limit, ..Usage::default() };
    place
        .at(8)
        .write(|tx| tx.finish(session, &Ending { usage, ..Ending::new(tx.now(), Outcome::Done) }))
        .unwrap();
    place.at(9).write(|tx| tx.retry_agent("bob", Some(POOL))).unwrap();
    let pool = &place.at(9).read(|tx| snapshot(tx, vec![])).unwrap().fleet.pools[POOL];
    assert_eq!((pool.spent.uncovered, pool.meter.parked_until), (0, None));
    assert_eq!(pool.meter.windows.iter().map(|window| window.used).collect::<Vec<_>>(), [0.4]);
}

fn the_newest_reading_wins_in_either_order(place: &Place) {
    for (place, readings) in
        [(place, [(-9, 1.003), (-1, 0.047)]), (&place.another(), [(-1, 0.047), (-9, 1.003)])]
    {
        for (age, used) in readings {
            let windows = vec![Window { minutes: 300, used, resets_at: Some(noon(60)) }];
            place.at(0).write(|tx| tx.observe(POOL, &Reading { observed_at: noon(age), windows })).unwrap();
        }
        assert_eq!(
            place.at(0).read(|tx| snapshot(tx, vec![])).unwrap().fleet.pools[POOL].meter.windows[0].used,
            0.047
        );
    }
}

fn history_is_imported_once_and_a_late_grade_is_taken(place: &Place) {
    let mut ledger = place.at(0);
    let mut import = |grade| {
        let past = ["a", "b"].map(|id| PastSession {
            id: id.repeat(5000),
            started_at: noon(-30),
            ended_at: noon(-20),
            outcome: Some(Outcome::Done),
            grade,
            category: None,
            cost_usd: None,
            tokens: None,
            model: None,
        });
        ledger.write(|tx| tx.import_history("bob", None, &past, noon(0)).and(tx.position())).unwrap()
    };
    assert_eq!([import(None), import(None), import(None), import(Some(Grade::WORST))], [1, 1, 1, 2]);
    let mut grades = Vec::new();
    ledger.read(|tx| tx.sample(Timestamp::MIN, Timestamp::MAX, |sample| grades.push(sample.grade))).unwrap();
    assert_eq!(grades, [Some(Grade::WORST); 2]);
    assert_eq!(ledger.read(|tx| tx.track("bob")).unwrap().delivered, 2);
}

fn memories_are_found_among_few_and_among_many(place: &Place) {
    let mut ledger = place.at(0);
    let ids = ["t0", "t1", "it's", "a,\"b\"", "{}"];
    for id in ids {
        claim(&mut ledger, id);
    }
    for unknown in [0, 200] {
        let keys: Vec<_> = (0..unknown)
            .map(|number| key(&number.to_string()))
            .chain(ids[1..].iter().map(|id| key(id)))
            .collect();
        assert_eq!(ledger.read(|tx| Result::<_>::Ok(tx.memories(&keys)?.len())).unwrap(), 4);
    }
}
