//! Short ways to do what weir's commands do.

use jiff::SignedDuration;
use jiff::tz::TimeZone;
use weir_core::report::Arms;
use weir_core::{
    Candidate, Ending, Lease, Listing, Observations, Outcome, Policy, PoolPolicy, Revision, Session,
    SessionId, Snapshot, Survey, Task, WorkId,
};
use weir_ledger::{Ledger, Result, Terms, Tx};

pub const LEASE: SignedDuration = SignedDuration::from_mins(10);
pub const POOL: &str = "max";

pub fn key(id: &str) -> WorkId {
    WorkId::new("tasks", Some(id))
}

pub fn task(id: &str) -> Task {
    Task { id: id.to_owned(), title: id.to_owned(), ..Task::default() }
}

/// How things stand for a tracker that lists `tasks`, and the agent `bob`.
pub fn snapshot(tx: &mut Tx<'_>, tasks: Vec<Task>) -> Result<Snapshot> {
    let policy = Policy { pools: [(POOL.to_owned(), PoolPolicy::DEFAULT)].into(), ..Policy::default() };
    let survey = Survey {
        now: tx.now(),
        zone: &TimeZone::UTC,
        seed: 0,
        checkout: "here",
        policy: &policy,
        focus: None,
    };
    let listings = [("tasks".to_owned(), Listing { tasks, ..Listing::default() })].into();
    Ok(tx.snapshot(&survey, &Observations { listings, ..Observations::default() }, Some("bob"))?.0)
}

/// The task, unless it is accepted, leased or offered.
pub fn free(tx: &mut Tx<'_>, task: Task) -> Result<Option<Candidate>> {
    tx.expire()?;
    let key = key(&task.id);
    let snapshot = snapshot(tx, vec![task])?;
    let taken = snapshot
        .fleet
        .running
        .iter()
        .map(|lease| &lease.work)
        .chain(snapshot.fleet.offers.iter().map(|offer| &offer.work));
    let is_free = taken.into_iter().all(|work| work.key() != key);
    Ok(snapshot.candidate(&key).filter(|_| is_free).cloned())
}

pub fn lease(tx: &mut Tx<'_>, candidate: &Candidate, agent: &str) -> Result<Lease> {
    let terms = Terms {
        agent,
        pool: Some(POOL),
        model: None,
        length: LEASE,
        longest: LEASE * 8,
        by_runner: false,
        for_review: false,
        revision: Revision::default(),
        arms: &Arms::new(),
    };
    tx.lease(candidate, &terms)
}

pub fn try_claim(ledger: &mut Ledger, task: Task, agent: &str) -> Option<SessionId> {
    let claim = |tx: &mut Tx<'_>| free(tx, task)?.map(|candidate| lease(tx, &candidate, agent)).transpose();
    ledger.write(claim).unwrap().map(|lease| lease.session)
}

#[track_caller]
pub fn claim(ledger: &mut Ledger, id: &str) -> SessionId {
    try_claim(ledger, task(id), "bob").expect("the task is free")
}

pub fn renew(ledger: &mut Ledger, session: SessionId) -> Result<Lease> {
    ledger.write(|tx| tx.renew(session, LEASE, &Policy::default()))
}

pub fn finish(ledger: &mut Ledger, session: SessionId, outcome: Outcome) -> Result<Session> {
    ledger.write(|tx| tx.finish(session, &Ending::new(tx.now(), outcome)))
}

pub fn position(ledger: &mut Ledger) -> u64 {
    ledger.read(|tx| tx.position()).unwrap()
}

pub fn export(ledger: &mut Ledger) -> String {
    let mut text = Vec::new();
    ledger.read(|tx| tx.export(&mut text)).unwrap();
    String::from_utf8(text).unwrap()
}
