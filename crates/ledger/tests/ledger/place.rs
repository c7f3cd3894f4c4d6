//! Somewhere to keep a test's ledger.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use jiff::{SignedDuration, Timestamp};
use tempfile::TempDir;
use weir_ledger::{Address, Error, Ledger, Location};

pub struct Place {
    pub location: Location,
    fleet: String,
    _folder: TempDir,
}

impl Place {
    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            location: Location::Sqlite(folder.path().join("ledger.db")),
            fleet: new_fleet(),
            _folder: folder,
        }
    }

    pub fn postgres() -> Self {
        let place = Self::sqlite();
        let server = Address::parse(&url(), |_| None).unwrap().of_fleet(&place.fleet).unwrap();
        Self { location: Location::Postgres(server), ..place }
    }

    /// An empty one on the same database.
    pub fn another(&self) -> Self {
        if self.file().is_some() { Self::sqlite() } else { Self::postgres() }
    }

    pub fn open(&self) -> Ledger {
        Ledger::open(&self.location).unwrap()
    }

    /// With its clock at `minutes` past noon.
    pub fn at(&self, minutes: i64) -> Ledger {
        self.open().at(Some(noon(minutes)))
    }

    pub fn file(&self) -> Option<&Path> {
        if let Location::Sqlite(file) = &self.location { Some(file) } else { None }
    }

    pub fn schema(&self) -> String {
        format!("weir_{}", self.fleet)
    }

    /// Runs statements behind weir's back.
    pub fn tamper(&self, sql: &str) {
        match self.file() {
            Some(file) => rusqlite::Connection::open(file).unwrap().execute_batch(sql).unwrap(),
            None => drop(script(
                &server_folder(),
                &["sql", &format!("SET search_path = {}; {sql}", self.schema())],
            )),
        }
    }

    /// What opening it and looking at it fails with.
    pub fn refusal(&self) -> String {
        let looked = Ledger::open(&self.location)
            .and_then(|mut ledger| ledger.read(|tx| Ok::<_, Error>((tx.leases()?, tx.position()?))));
        let refusal = looked.unwrap_err().to_string();
        assert!(refusal.contains(&self.location.to_string()), "it names no place: {refusal}");
        refusal
    }
}

pub fn noon(minutes: i64) -> Timestamp {
    "2026-05-23T12:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minutes)
}

pub fn new_fleet() -> String {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let count = MADE.fetch_add(1, Ordering::Relaxed);
    format!("test_{}_{}_{count}", Timestamp::now().as_second(), std::process::id())
}

pub fn server_folder() -> PathBuf {
    let usual = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/postgres");
    std::env::var_os("WEIR_TEST_POSTGRES").map_or_else(usual, PathBuf::from)
}

pub fn url() -> String {
    let url = std::fs::read_to_string(server_folder().join("url"));
    url.expect("`scripts/postgres start` has been run").trim().to_owned()
}

/// Runs `scripts/postgres` for the server in `folder`.
pub fn script(folder: &Path, args: &[&str]) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/postgres");
    let output = Command::new(script).env("WEIR_TEST_POSTGRES", folder).args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
