//! The simulator's bookkeeping against a real ledger, so that the two cannot drift apart.

use weir_core::report::Arms;
use weir_core::{Ending, Lease, Limit, Observations, Snapshot, Survey};
use weir_ledger::{Ledger, Location, Terms, Tx};
use weir_sim::{Books, Notebook, Scenario, Weir, World, run};

/// Keeps both sets of books, and compares each snapshot.
struct Both {
    notebook: Notebook,
    ledger: Option<Ledger>,
    latest: Snapshot,
    /// What the snapshots have shown, as proof that the run reached the rare states too.
    met: Met,
}

#[derive(Debug, Default)]
struct Met {
    snapshots: u32,
    resting_agent: bool,
    excused_miss: bool,
    question: bool,
    measured_cost: bool,
    parked_pool: bool,
}

impl Both {
    fn write<T>(
        &mut self,
        now: jiff::Timestamp,
        change: impl FnOnce(&mut Tx<'_>) -> weir_ledger::Result<T>,
    ) -> T {
        self.ledger = self.ledger.take().map(|ledger| ledger.at(Some(now)));
        self.ledger.as_mut().unwrap().write(change).unwrap()
    }
}

impl Books for Both {
    fn snapshot(&mut self, survey: &Survey<'_>, seen: &Observations) -> Snapshot {
        let (real, _) = self.write(survey.now, |tx| {
            tx.expire()?;
            for (pool, reading) in &seen.usage {
                tx.observe(pool, reading.as_ref().unwrap())?;
            }
            tx.snapshot(survey, seen, None)
        });
        let simulated = self.notebook.snapshot(survey, seen);
        assert_eq!(simulated.fleet, real.fleet, "at {}", survey.now);
        assert_eq!(simulated, real, "at {}", survey.now);
        self.met.note(&real);
        self.latest = real;
        simulated
    }

    fn begin(&mut self, lease: &Lease) {
        let candidate = self.latest.candidate(&lease.work.key()).unwrap().clone();
        let terms = Terms {
            agent: &lease.agent,
            pool: lease.pool.as_deref(),
            model: None,
            length: lease.expires_at - lease.started_at,
            longest: lease.deadline - lease.started_at,
            by_runner: false,
            for_review: false,
            revision: lease.revision,
            arms: &Arms::new(),
        };
        assert_eq!(self.write(lease.started_at, |tx| tx.lease(&candidate, &terms)), *lease);
        self.notebook.begin(lease);
    }

    fn end(&mut self, lease: &Lease, ending: &Ending) {
        // weir keeps clear of limits by itself, so some are made up.
        let mut ending = ending.clone();
        ending.usage.limit = lease.session.0.is_multiple_of(50).then_some(Limit { resets_at: None });
        self.write(ending.at, |tx| tx.finish(lease.session, &ending));
        self.notebook.end(lease, &ending);
    }
}

impl Met {
    fn note(&mut self, snapshot: &Snapshot) {
        self.snapshots += 1;
        self.resting_agent |= snapshot.fleet.agents.values().any(|health| health.rest.is_some());
        for memory in snapshot.candidates.iter().filter_map(|candidate| candidate.memory.as_ref()) {
            self.excused_miss |= memory.attempts.excused > 0;
            self.question |= memory.attempts.question.is_some();
        }
        for pool in snapshot.fleet.pools.values() {
            self.measured_cost |= pool.meter.windows.iter().any(|window| window.measured_cost().is_some());
            self.parked_pool |= pool.meter.parked_until.is_some();
        }
    }
}

fn compare(world: World) -> Met {
    let scenario = Scenario::new(world, 1);
    let both = Both {
        notebook: Notebook::new(true),
        ledger: Some(Ledger::open(&Location::Memory).unwrap()),
        latest: Snapshot::default(),
        met: Met::default(),
    };
    let mut weir = Weir::with_books(&scenario, both);
    run(&scenario, &mut weir);
    weir.into_books().met
}

#[test]
fn snapshots_match_the_ledgers_through_faults_and_questions() {
    let met = compare(World { days: 3, faults_per_week: 12.0, ..World::named("flaky").unwrap() });
    assert!(met.snapshots > 200 && met.resting_agent && met.excused_miss && met.question, "{met:?}");
}

#[test]
fn snapshots_match_the_ledgers_past_a_weekly_reset_with_a_usage_feed() {
    let met = compare(World { days: 9, usage_feed: true, judged: true, ..World::named("solo").unwrap() });
    assert!(met.snapshots > 200 && met.measured_cost && met.parked_pool, "{met:?}");
}
