//! Workspaces that share a ledger, and the servers that hold it.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::kit::{Ran, Scene};

/// A server of `scripts/postgres`.
pub struct Postgres {
    folder: PathBuf,
    is_own: bool,
}

impl Postgres {
    /// The one that `scripts/test` has started. Each test has a fleet of its own on it.
    pub fn shared() -> Self {
        let usual = || Path::new(env!("CARGO_MANIFEST_DIR")).join("target/postgres");
        Self {
            folder: std::env::var_os("WEIR_TEST_POSTGRES").map_or_else(usual, PathBuf::from),
            is_own: false,
        }
    }

    /// For a test that crashes it.
    pub fn own(scene: &Scene) -> Self {
        let server =
            Self { folder: Path::new(env!("CARGO_TARGET_TMPDIR")).join(unique_name(scene)), is_own: true };
        server.script(&["start"]);
        server
    }

    /// It names no fleet.
    pub fn url(&self) -> String {
        let url = std::fs::read_to_string(self.folder.join("url"));
        url.expect("`scripts/postgres start` has been run").trim().to_owned()
    }

    pub fn password(&self) -> String {
        self.url().split([':', '@']).nth(2).unwrap().to_owned()
    }

    pub fn script(&self, args: &[&str]) -> String {
        Ran::of(self.command().args(args).output().unwrap()).exits(0).stdout.trim().to_owned()
    }

    pub fn join(&self, scene: Scene) -> Scene {
        let url = format!("{}?sslmode=disable&fleet={}", self.url(), unique_name(&scene));
        scene.with_env("WEIR_LEDGER", url)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/postgres"));
        command.env("WEIR_TEST_POSTGRES", &self.folder);
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if self.is_own {
            let _ = self.command().arg("stop").status();
        }
    }
}

pub fn unique_name(scene: &Scene) -> String {
    format!("test_{}", &blake3::hash(scene.out.as_os_str().as_encoded_bytes()).to_hex()[..16])
}

pub fn on_postgres() -> Scene {
    Postgres::shared().join(Scene::new())
}

pub fn on_sqlite() -> Scene {
    let scene = Scene::new();
    let file = scene.out.join("ledger.db");
    scene.with_env("WEIR_LEDGER", file)
}

/// Another machine, with a copy of the workspace as it is now.
pub fn copy(scene: &Scene, name: &str) -> Scene {
    let other = scene.beside(name);
    Ran::of(scene.program("cp").arg("-R").arg(".").arg(&other.root).output().unwrap()).exits(0);
    other
}

/// Runs `act` for each of `things` at the same time.
pub fn at_once<T: Sync, R: Send>(things: &[T], act: impl Fn(&T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = things.iter().map(|thing| scope.spawn(|| act(thing))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// The id of the work that the claim gave, or the cause of its idling.
pub fn claim(scene: &Scene, agent: &str) -> Result<String, String> {
    let ran = scene.call(&["--json", "claim", "--agent", agent]);
    match ran.code {
        Some(3) => Err(ran.json()["cause"].as_str().unwrap().to_owned()),
        _ => Ok(ran.exits(0).json()["work"]["id"].as_str().unwrap_or("lane").to_owned()),
    }
}

/// Of each session, oldest first.
pub fn outcomes(scene: &Scene) -> Vec<String> {
    scene
        .sessions()
        .iter()
        .map(|session| session["outcome"].as_str().unwrap_or("running").to_owned())
        .collect()
}

pub fn events(export: &str) -> Vec<Value> {
    let rows = export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let event = |row: Value| {
        let mut event: Value = serde_json::from_str(row["event"].as_str()?).unwrap();
        event["at"] = row["at"].clone();
        Some(event)
    };
    rows.filter_map(event).collect()
}

pub fn count_events(scene: &Scene, kind: &str) -> usize {
    events(&scene.text(&["export"])).iter().filter(|event| event["event"] == kind).count()
}

/// A script that says it has started, and then waits for [`release`].
pub const WAITS: &str = r#"echo "$ID" >> "$OUT/started"; echo $$ > "$OUT/pid"
until [ -e "$OUT/released" ]; do sleep 0.05; done"#;

pub fn release(scene: &Scene) {
    scene.release("released");
}

pub fn await_starts(scene: &Scene, count: usize) {
    crate::kit::eventually("agents have started", || scene.trace("started").lines().count() >= count);
}
