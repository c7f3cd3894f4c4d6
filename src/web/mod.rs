//! The dashboard: pages rendered from what the operations return, with `/api/status` and `/metrics`.
//!
//! Only the socket is async. Each request does its work on a thread of its own, since the ledger blocks.

mod actions;
mod chart;
mod diff;
mod guard;
mod metrics;
mod pages;
mod render;
mod routes;
mod token;

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use anyhow::{Result, anyhow};
use minijinja::Environment;
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

use self::guard::Guard;
use self::token::Token;
use crate::ops::Tallies;
use crate::workspace::Workspace;

/// Requests past this many wait their turn.
const THREADS: usize = 16;
const LAST_ANSWER: std::time::Duration = std::time::Duration::from_millis(100);

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Listen {
    /// The address to listen on. Off loopback, even looking needs the token
    #[arg(long, default_value = "127.0.0.1:7717", value_name = "ADDRESS")]
    pub listen: SocketAddr,
    /// Also answer to this name, as behind a proxy; then even looking needs the token. Can be repeated
    #[arg(long = "host", value_name = "NAME", value_parser = guard::host_name)]
    pub hosts: Vec<String>,
    /// Keep the token in this file, outside the workspace, so that it outlasts a restart
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
}

/// A dashboard that has its address, and does not answer yet.
pub struct Server {
    listener: TcpListener,
    guard: Guard,
}

/// How the owner gets in.
#[derive(Debug, Serialize)]
pub struct Entrance {
    /// With the token, unless that must not be printed.
    pub url: String,
    pub note: String,
}

/// What requests share.
struct Dashboard {
    workspace: Mutex<Arc<Workspace>>,
    tallies: Mutex<Tallies>,
    templates: Environment<'static>,
    guard: Guard,
    /// The fleet is the demo's.
    stand_in: bool,
    /// Each action holds it to read, so that whoever holds it to write knows that none is under way.
    acting: RwLock<()>,
}

impl Server {
    /// `workspace` is the folder that agents are given, where the token must never be.
    pub fn bind(listen: &Listen, workspace: &std::path::Path) -> Result<(Self, Entrance)> {
        let token =
            listen.token_file.as_deref().map_or_else(Token::new, |file| Token::kept(file, workspace))?;
        let listener = TcpListener::bind(listen.listen).map_err(|error| {
            let hint =
                if error.kind() == ErrorKind::AddrInUse { "; choose another with --listen" } else { "" };
            anyhow!("cannot listen on {}: {error}{hint}", listen.listen)
        })?;
        let guard = Guard::new(listener.local_addr()?, listen.hosts.clone(), token);
        let (url, needs) = (guard.url(), if guard.is_private() { "Every page" } else { "Every action" });
        let entrance = match (&listen.token_file, token::output_in(workspace)) {
            (Some(file), _) => {
                Entrance { url, note: format!("{needs} needs the token in {}.", file.display()) }
            }
            (None, Some(file)) => Entrance {
                url,
                note: format!(
                    "{needs} needs a token, which is not printed, since agents can read {}. Send the output \
                     elsewhere, or use --token-file.",
                    file.display()
                ),
            },
            (None, None) => Entrance {
                url: format!("{url}#token={}", guard.token.secret()),
                note: format!("{needs} needs the token in that link. Do not give it to an agent."),
            },
        };
        Ok((Self { listener, guard }, entrance))
    }

    /// Calls `ready`, and answers until SIGINT or SIGTERM. A merge may then finish, unless a second one comes.
    pub fn serve(
        self,
        workspace: Workspace,
        stand_in: bool,
        ready: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let dashboard = Arc::new(Dashboard {
            templates: render::environment(workspace.context.zone.clone()),
            workspace: Mutex::new(Arc::new(workspace.resident())),
            tallies: Mutex::default(),
            guard: self.guard,
            stand_in,
            acting: RwLock::default(),
        });
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(THREADS)
            .build()?;
        let served = runtime.block_on(answer(self.listener, dashboard, ready));
        runtime.shutdown_background();
        served
    }
}

async fn answer(
    listener: TcpListener,
    dashboard: Arc<Dashboard>,
    ready: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut signalled = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let early = Arc::clone(&dashboard);
    tokio::task::spawn_blocking(move || early.count_history());
    ready()?;
    tokio::select! {
        served = axum::serve(listener, routes::router(Arc::clone(&dashboard))) => served?,
        () = signalled() => {}
    }
    let quiet = tokio::task::spawn_blocking(move || std::mem::forget(dashboard.acting.write()));
    // The last action's answer is still on its way.
    let quiet = async { (quiet.await, tokio::time::sleep(LAST_ANSWER).await) };
    tokio::select! { _ = quiet => {}, () = signalled() => {} }
    Ok(())
}

impl Dashboard {
    /// The workspace under its config as that is now. A broken config is refused, with the reason.
    fn workspace(&self) -> (Arc<Workspace>, Option<String>) {
        let mut current = lock(&self.workspace);
        let refused = match current.reloaded() {
            Ok(changed) => {
                changed.into_iter().for_each(|changed| *current = Arc::new(changed));
                None
            }
            Err(error) => Some(format!("{error:#}")),
        };
        (Arc::clone(&current), refused)
    }

    /// Spares the first visitor the wait. If it fails, that visitor is told why.
    fn count_history(&self) -> Result<()> {
        let (weir, _) = self.workspace();
        weir.standings(&mut weir.look(None, None)?, &mut lock(&self.tallies)).map(drop)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
