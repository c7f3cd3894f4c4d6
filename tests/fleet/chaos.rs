//! Four machines work through a queue while they, their links and their database keep failing.
//!
//! `WEIR_CHAOS_TASKS` and `WEIR_CHAOS_SEED` change the run, and `WEIR_CHAOS_BIN` names another build to test.
//! The seed fixes the tasks and the order of faults, but not how the machines' steps interleave.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::checker::{Orders, violations};
use crate::hosts::{Postgres, copy, events, unique_name};
use crate::kit::{Ran, Running, Scene, WEIR};
use crate::link::Link;

const HOSTS: usize = 4;
const LEASE: Duration = Duration::from_secs(4);
/// A fleet that accepts nothing for this long is stuck.
const STUCK: Duration = Duration::from_secs(120);

/// A `slow` task outlasts its lease the first time that it runs.
const AGENT: &str = r#"say() { echo "$WEIR_SESSION $WEIR_WORK $(date +%s%3N) $1" >> "$OUT/trace"; }
say alive
case $ID in *slow) if mkdir "$OUT/$ID" 2> /dev/null; then for _ in $(seq 24); do sleep 0.25; say alive; done; fi;; esac
sleep 0.3
say done"#;

#[test]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn no_task_is_lost_or_accepted_twice_under_faults() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let binary = std::env::var("WEIR_CHAOS_BIN").unwrap_or(WEIR.to_owned());
    let fleet =
        Fleet::new(Scene::new(), binary, setting("WEIR_CHAOS_TASKS", 100), setting("WEIR_CHAOS_SEED", 1));
    assert_eq!(fleet.run(true), Vec::<String>::new());
}

#[test]
#[cfg(debug_assertions)]
#[ignore = "needs PostgreSQL; scripts/test runs it"]
fn the_checker_fails_a_fleet_without_fencing() {
    let found =
        Fleet::new(Scene::new().with_env("WEIR_TEST_WITHOUT_FENCE", "1"), WEIR.to_owned(), 12, 1).run(false);
    for expected in ["accepted twice", "stale write"] {
        assert!(found.iter().any(|found| found.starts_with(expected)), "{found:?}");
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Freeze,
    Cut,
    Outage,
    Crash,
}

struct Fleet {
    /// Reaches the database directly, and runs no loop.
    desk: Scene,
    server: Postgres,
    binary: String,
    orders: Orders,
    seed: usize,
    is_over: AtomicBool,
}

struct Host {
    scene: Scene,
    link: Link,
    run: Running,
    /// When its fault ends.
    mends_at: Option<Instant>,
}

impl Fleet {
    fn new(scene: Scene, binary: String, tasks: usize, seed: usize) -> Self {
        let server = Postgres::own(&scene);
        let desk = server.join(scene);
        let mut slots: BTreeMap<String, usize> = (0..HOSTS).map(|host| (format!("host{host}"), 2)).collect();
        // Every machine runs these two, so only the ledger can hold them to their limits.
        slots.extend([("shared".to_owned(), 2), ("capped".to_owned(), 2)]);
        let cap = tasks / 20 + 1;
        let mut config = format!(
            "[run]\nlease = '{LEASE:?}'\nmax_sessions_per_task = 1000\n[pool.small]\nmax_sessions_per_day = {cap}\n\
             [agent.straggler]\ntimeout = '2s'\naccept_within = '1s'\n"
        );
        for (name, slots) in &slots {
            let pool = if name == "capped" { "pool = 'small'\n" } else { "" };
            config += &format!("{}slots = {slots}\naccept_within = '3s'\n{pool}", desk.agent(name, AGENT));
        }
        slots.insert("straggler".to_owned(), 1);
        desk.config(&config);
        let task = |number| {
            let draw = draw(seed, "task", number);
            let id = format!("t{number}{}", if draw.is_multiple_of(41) { "-slow" } else { "" });
            let key = draw.is_multiple_of(5).then_some(draw % 7);
            desk.task(&id, &key.map(|key| format!("tags: ['touches:k{key}']")).unwrap_or_default());
            (format!("tasks:{id}"), key)
        };
        let orders = Orders {
            tasks: (0..tasks).map(task).collect(),
            slots,
            sessions_per_day: [("capped".into(), cap)].into(),
        };
        Self { desk, server, binary, orders, seed, is_over: AtomicBool::new(false) }
    }

    fn run(&self, has_faults: bool) -> Vec<String> {
        let (began, mut faults) = (Instant::now(), BTreeMap::new());
        let mut hosts: Vec<Host> = Vec::new();
        let scenes: Vec<Scene> = (0..HOSTS).map(|host| copy(&self.desk, &format!("host{host}"))).collect();
        let forgotten = self.claim_as_straggler().expect("the first claim has the fleet to itself");
        for (number, (scene, link)) in scenes.iter().map(Link::before).enumerate() {
            hosts.push(Host { run: self.start(&scene, number), scene, link, mends_at: None });
        }
        std::thread::scope(|scope| {
            scope.spawn(|| self.straggle());
            scope.spawn(|| self.dispatch());
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                let (mut accepted, mut moved) = (0, Instant::now());
                for step in 0.. {
                    if has_faults {
                        *faults.entry(self.strike(&mut hosts, step)).or_insert(0) += 1;
                    }
                    sleep(Duration::from_millis(1000 + draw(self.seed, "pause", step) as u64 % 3000));
                    hosts.iter_mut().for_each(Host::mend_if_due);
                    let now = self.accepted();
                    if std::mem::replace(&mut accepted, now) != now {
                        moved = Instant::now();
                    }
                    let has_met_each = step >= 4 || !has_faults;
                    if (accepted >= self.orders.tasks.len() && has_met_each) || moved.elapsed() > STUCK {
                        break;
                    }
                }
            }));
            self.is_over.store(true, Ordering::Relaxed);
            outcome.unwrap();
        });
        drop(hosts);
        self.call(&["finish", &forgotten, "--outcome", "done"]);
        // A claim settles whatever has run out by its time.
        let later = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(1);
        self.call(&["claim", "--agent", "straggler", "--now", &later.to_string()]);
        let export = self.call(&["export"]).exits(0).stdout;
        let mut kinds = BTreeMap::new();
        for event in events(&export) {
            *kinds
                .entry(event["outcome"].as_str().or(event["event"].as_str()).unwrap().to_owned())
                .or_insert(0) += 1;
        }
        println!("seed {}, {:.0?}\nfaults: {faults:?}\nevents: {kinds:?}", self.seed, began.elapsed());
        violations(&self.orders, &export, &self.desk.trace("trace"))
    }

    /// Each round of five steps has each kind of fault once.
    fn strike(&self, hosts: &mut [Host], step: usize) -> Fault {
        let mut round = [Fault::Kill, Fault::Freeze, Fault::Cut, Fault::Outage, Fault::Crash];
        round.sort_by_key(|fault| draw(self.seed, &format!("{fault:?}"), step / 5));
        let (fault, number) = (round[step % 5], draw(self.seed, "host", step) % HOSTS);
        let host = &mut hosts[number];
        assert_eq!(
            host.run.0.try_wait().unwrap(),
            None,
            "a machine gave up:\n{}",
            host.scene.trace("weir.log")
        );
        match fault {
            Fault::Kill => {
                host.run.signal(Signal::KILL);
                host.run = self.start(&host.scene, number);
            }
            Fault::Freeze => host.run.signal(Signal::STOP),
            Fault::Cut => host.link.cut(),
            Fault::Outage => host.link.set_down(true),
            Fault::Crash => drop(self.server.script(&["crash"])),
        }
        if matches!(fault, Fault::Freeze | Fault::Outage) {
            host.mends_at = Some(Instant::now() + LEASE + Duration::from_secs(1));
        }
        fault
    }

    fn start(&self, scene: &Scene, host: usize) -> Running {
        let log =
            || std::fs::File::options().create(true).append(true).open(scene.out.join("weir.log")).unwrap();
        let mut run = scene.program(&self.binary);
        run.args(["run", "--agent", &format!("host{host}"), "--agent", "shared", "--agent", "capped"]);
        Running(run.stdout(log()).stderr(log()).spawn().unwrap())
    }

    /// An agent with its own loop, which often reports after its lease has run out.
    fn straggle(&self) {
        for turn in (0..).take_while(|_| !self.is_over.load(Ordering::Relaxed)) {
            let claimed = self.claim_as_straggler();
            sleep(Duration::from_millis(draw(self.seed, "straggle", turn) as u64 % 5000));
            claimed.inspect(|session| drop(self.call(&["finish", session, "--outcome", "done"])));
        }
    }

    /// Gives the session, whose work is done at once.
    fn claim_as_straggler(&self) -> Option<String> {
        let claimed = Some(self.call(&["--json", "claim", "--agent", "straggler"]))
            .filter(|ran| ran.code == Some(0))?
            .json();
        let (session, work) =
            (claimed["session"].to_string(), format!("tasks:{}", claimed["work"]["id"].as_str()?));
        let expires: jiff::Timestamp = claimed["expires_at"].as_str()?.parse().unwrap();
        // Nothing stops such an agent when its lease ends, so its work is dated to the lease's start.
        let time = expires.as_millisecond() - 2000;
        let mut trace =
            std::fs::File::options().create(true).append(true).open(self.desk.out.join("trace")).unwrap();
        trace.write_all(format!("{session} {work} {time} done\n").as_bytes()).unwrap();
        Some(session)
    }

    fn dispatch(&self) {
        let agents: Vec<&String> = self.orders.slots.keys().collect();
        for turn in (0..).take_while(|_| !self.is_over.load(Ordering::Relaxed)) {
            match agents.get(draw(self.seed, "target", turn) % (agents.len() + 2)) {
                Some(agent) => self.call(&["dispatch", "--to", agent]),
                None => self.call(&["dispatch"]),
            };
            sleep(Duration::from_millis(700));
        }
    }

    fn accepted(&self) -> usize {
        let sql = format!(
            "SELECT COUNT(DISTINCT work) FROM weir_{}.sessions WHERE outcome = 'done'",
            unique_name(&self.desk)
        );
        self.server.script(&["sql", &sql]).parse().unwrap()
    }

    fn call(&self, args: &[&str]) -> Ran {
        Ran::of(self.desk.program(&self.binary).args(args).output().unwrap())
    }
}

impl Host {
    fn mend_if_due(&mut self) {
        if self.mends_at.take_if(|time| *time <= Instant::now()).is_some() {
            self.run.signal(Signal::CONT);
            self.link.set_down(false);
        }
    }
}

/// Each purpose has its own stream, so that a new kind of draw shifts no other.
fn draw(seed: usize, purpose: &str, index: usize) -> usize {
    let hash = blake3::hash(format!("{seed} {purpose} {index}").as_bytes());
    u32::from_le_bytes(*hash.as_bytes().first_chunk().unwrap()) as usize
}
