//! Where weir is working: the folder, its config, its repository and its ledger.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use weir_core::SessionId;
use weir_ledger::{Address, Ledger, Location};
use weir_runner::{Isolation, Remote, Repo, Runner};
use weir_sources::{Context, Memo, Source};

use crate::config::{self, Config};
use crate::failure::{no_such, usage};

const SOLE_CHECKOUT: &str = "this workspace";
/// For one fetch or push: enough for a day of a large repository's commits over a poor line.
const REMOTE_TIMEOUT: std::time::Duration = std::time::Duration::from_mins(5);
const NAMELESS_FLEET: &str = "default";

/// What the global options say.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub dir: Option<PathBuf>,
    pub config: Option<PathBuf>,
    pub ledger: Option<String>,
    pub cache: Option<PathBuf>,
    pub now: Option<Timestamp>,
    pub seed: u64,
}

#[derive(Debug, Clone)]
pub struct Workspace {
    /// The root, the cache folder and the time zone.
    pub context: Context,
    /// Where the config is, or would be.
    pub config_path: PathBuf,
    pub config: Config,
    pub repo: Option<Repo>,
    pub location: Location,
    /// Neither a URL nor a repository names its fleet on PostgreSQL.
    pub is_nameless: bool,
    /// Tells this checkout from others that share its ledger.
    pub checkout: String,
    /// The time to decide and record by, instead of the ledger's clock.
    pub now: Option<Timestamp>,
    pub seed: u64,
    /// See [`Workspace::resident`].
    pub memo: Option<Arc<Memo>>,
}

impl Options {
    /// The folder that weir starts from.
    pub fn start(&self) -> Result<PathBuf> {
        let dir = self.dir.as_deref().unwrap_or(Path::new("."));
        let folder = dir.canonicalize().map_err(|error| usage(format!("{}: {error}", dir.display())))?;
        if folder.is_dir() { Ok(folder) } else { Err(usage(format!("{} is not a folder", dir.display()))) }
    }
}

impl Workspace {
    pub fn open(options: &Options) -> Result<Self> {
        let start = options.start()?;
        let found = match &options.config {
            Some(file) => Some(start.join(file)),
            None => start.ancestors().map(|folder| folder.join(config::FILE_NAME)).find(|file| file.exists()),
        };
        let text = found.as_deref().map(Config::read_text).transpose()?.unwrap_or_default();
        let config_path = found.unwrap_or_else(|| start.join(config::FILE_NAME));
        let root = config_path.parent().unwrap_or(&start).canonicalize()?;
        let repo = Repo::find(&root);
        let config =
            Config::parse(config_path.strip_prefix(&start).unwrap_or(&config_path), text, repo.is_some())?;
        let (ledger, origin) = match (&options.ledger, &config.ledger) {
            (Some(ledger), _) => (ledger.as_str(), "WEIR_LEDGER"),
            (None, ledger) => (ledger.as_deref().unwrap_or(".weir/ledger.db"), "weir.toml: `ledger`"),
        };
        let location =
            locate(ledger, &root, repo.as_ref()).map_err(|error| usage(format!("{origin}: {error:#}")))?;
        let is_nameless = !ledger.contains("fleet=")
            && matches!(&location, Location::Postgres(server) if server.fleet() == NAMELESS_FLEET);
        let checkout = match &location {
            // Such a ledger moves and is copied with its checkout, so a path would only go out of date.
            Location::Sqlite(file) if file.starts_with(root.join(".weir")) => SOLE_CHECKOUT.to_owned(),
            _ => format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), root.display()),
        };
        let context = Context { root, cache: options.cache.clone(), zone: local_zone() };
        Ok(Self {
            context,
            config_path,
            config,
            repo,
            location,
            is_nameless,
            checkout,
            now: options.now,
            seed: options.seed,
            memo: None,
        })
    }

    /// For a process that stays and answers: it keeps listings in memory while their files do not change.
    pub fn resident(self) -> Self {
        Self { memo: Some(Arc::default()), ..self }
    }

    /// This workspace under its config file as that is now, if it has changed.
    pub fn reloaded(&self) -> Result<Option<Self>> {
        if self.config.text().is_empty() && !self.config_path.exists() {
            return Ok(None);
        }
        let text = Config::read_text(&self.config_path)?;
        if text == self.config.text() {
            return Ok(None);
        }
        let config = Config::parse(Path::new(config::FILE_NAME), text, self.repo.is_some())?;
        if config.ledger != self.config.ledger {
            return Err(usage("weir.toml: a change of `ledger` needs a restart"));
        }
        Ok(Some(Self { config, ..self.clone() }))
    }

    pub fn root(&self) -> &Path {
        &self.context.root
    }

    /// The folder of weir's own files.
    pub fn state(&self) -> PathBuf {
        self.root().join(".weir")
    }

    pub fn sources(&self) -> Cow<'_, [Source]> {
        if let Some(configured) = &self.config.sources {
            return Cow::Borrowed(configured);
        }
        let mut found = weir_sources::discover(self.root());
        found.retain(|source| !self.config.policy.lanes.contains_key(&source.name));
        Cow::Owned(found)
    }

    pub fn source(&self, name: &str) -> Option<Source> {
        self.sources().iter().find(|source| source.name == name).cloned()
    }

    /// The ledger, which is created if there is none.
    pub fn ledger(&self) -> Result<Ledger> {
        weir_runner::make_state(&self.state()).context("cannot create weir's folder")?;
        if let (Location::Postgres(_), Some(repo)) = (&self.location, &self.repo) {
            repo.first_commit(true)?;
        }
        let mut ledger = Ledger::open(&self.location)?;
        self.check_belonging(&mut ledger, true)?;
        Ok(ledger.at(self.now))
    }

    /// The ledger of a command that only looks. Where there is none yet, another stands in.
    pub fn ledger_to_read(&self) -> Result<Ledger> {
        let mut ledger =
            if self.location.exists()? { Ledger::open(&self.location)? } else { self.stand_in()? };
        self.check_belonging(&mut ledger, false)?;
        Ok(ledger.at(self.now))
    }

    /// What has really been recorded: where there is no ledger yet, an empty one.
    pub fn ledger_or_empty(&self) -> Result<Ledger> {
        let location = if self.location.exists()? { &self.location } else { &Location::Memory };
        Ok(Ledger::open(location)?.at(self.now))
    }

    pub fn fleet_warning(&self) -> Option<&'static str> {
        self.is_nameless.then_some(
            "all workspaces outside git share this fleet: name one with `?fleet=NAME` in the ledger's URL",
        )
    }

    /// Other checkouts may use the same ledger.
    pub fn shares_ledger(&self) -> bool {
        self.checkout != SOLE_CHECKOUT
    }

    /// Runs sessions on branches off `base`, if they are isolated.
    pub fn runner(&self, base: Option<&str>) -> Result<Runner> {
        let run = &self.config.run;
        Ok(Runner {
            workspace: self.root().to_owned(),
            state: self.state(),
            guard: own_executable()?,
            git: base.and_then(|base| self.isolation(base)),
            check: run.check.clone(),
            setup: run.setup.clone(),
            copy: run.copy.clone(),
        })
    }

    /// The branch `base`, as this checkout or its remote has it. `None` outside git.
    pub fn isolation(&self, base: &str) -> Option<Isolation> {
        let remote = self.config.run.remote.clone().map(|name| Remote { name, timeout: REMOTE_TIMEOUT });
        Some(Isolation { repo: self.repo.clone()?, base: base.to_owned(), remote })
    }

    /// The session of this workspace's `run` that this process is part of, as when its agent calls weir.
    pub fn enclosing_session(&self) -> Option<SessionId> {
        let is_ours = self.root().starts_with(std::env::var_os("WEIR_WORKSPACE")?);
        std::env::var("WEIR_SESSION").ok().filter(|_| is_ours)?.parse().ok().map(SessionId)
    }

    /// With no agents configured, any name will do.
    pub fn check_agent(&self, name: &str) -> Result<()> {
        let agents = &self.config.agents;
        if name.trim().is_empty() {
            Err(usage("an agent's name cannot be empty"))
        } else if agents.is_empty() || agents.contains_key(name) {
            Ok(())
        } else {
            Err(usage(no_such("agent", name, agents.keys().map(String::as_str))))
        }
    }
}

/// A URL with a slip in it must not become the name of a file, with its password.
fn locate(ledger: &str, root: &Path, repo: Option<&Repo>) -> Result<Location> {
    if !["://", "postgres:", "postgresql:", "host=", "password="].iter().any(|sign| ledger.contains(sign)) {
        return Ok(Location::Sqlite(root.join(ledger)));
    }
    let address = Address::parse(ledger.trim(), |name| std::env::var(name).ok())?;
    let fleet = address.fleet().map_or_else(|| own_fleet(root, repo), |named| Ok(named.to_owned()))?;
    Ok(Location::Postgres(address.of_fleet(&fleet)?))
}

/// The same for this workspace in each clone of its repository, and for no other. Outside git, nothing tells
/// a copy of a folder from another folder.
fn own_fleet(root: &Path, repo: Option<&Repo>) -> Result<String> {
    let Some(repo) = repo else { return Ok(NAMELESS_FLEET.to_owned()) };
    let first = repo.first_commit(false)?.context(
        "a fleet is known by its repository's first commit, and this one is shallow or has none: \
         fetch or make that commit, or name the fleet with `?fleet=NAME` on every machine",
    )?;
    let folder = root.strip_prefix(repo.root()).unwrap_or(Path::new(""));
    Ok(format!("git_{}", &blake3::hash(format!("{first} {}", folder.display()).as_bytes()).to_hex()[..12]))
}

/// On Linux, a path that still runs this very program after an upgrade has replaced its file.
fn own_executable() -> Result<PathBuf> {
    let own = Path::new("/proc/self/exe");
    Ok(if own.exists() { own.to_owned() } else { std::env::current_exe()? })
}

/// jiff would list the system's whole zone database first, which is a seventh of a small command's time.
pub fn local_zone() -> TimeZone {
    let zones = PathBuf::from(std::env::var_os("TZDIR").unwrap_or_else(|| "/usr/share/zoneinfo".into()));
    let file = std::env::var_os("TZ").map_or_else(|| "/etc/localtime".into(), |name| zones.join(name));
    let read = std::fs::read(file).ok().and_then(|rules| TimeZone::tzif("local", &rules).ok());
    read.unwrap_or_else(TimeZone::system)
}

/// weir's folder in the user's cache folder.
pub fn cache_folder() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let usual = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    Some(absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(usual)))?.join("weir"))
}
