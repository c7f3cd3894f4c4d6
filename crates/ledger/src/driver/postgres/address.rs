//! A `postgres://` URL, completed from the `PG*` variables as libpq would.
//!
//! No error here quotes the URL: where it is malformed, any part of it may be the password.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, TargetSessionAttrs};

use super::tls::{Roots, SslMode};
use super::{Server, passfile};
use crate::{Error, Result};

/// Each of libpq's parameters that weir knows, with its variable.
const PARAMETERS: [(&str, &str); 16] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
];
/// With `weir_` before it, within the 63 bytes of a name in PostgreSQL.
const LONGEST_FLEET: usize = 58;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ESCAPE_ADVICE: &str = "write `?`, `&` and `%` in a password as %3F, %26 and %25";

pub struct Address {
    pub(super) hosts: Vec<Host>,
    pub(super) sslmode: SslMode,
    pub(super) roots: Option<Roots>,
    /// The files of a client certificate and its key, which need not exist.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
    pub(super) connect_timeout: Duration,
    /// All that is the same for each host.
    config: Config,
    passfile: Option<PathBuf>,
    fleet: Option<String>,
}

pub(super) struct Host {
    name: String,
    address: Option<IpAddr>,
    port: u16,
}

impl Host {
    pub(super) fn is_socket(&self) -> bool {
        self.name.starts_with('/') && self.address.is_none()
    }
}

impl Address {
    /// `variable` reads the environment.
    pub fn parse(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut given = parameters(url)?;
        for (name, fallback) in PARAMETERS {
            if let Some(value) = variable(fallback).filter(|value| !value.is_empty()) {
                given.entry(name.to_owned()).or_insert(value);
            }
        }
        let get = |name: &str| given.get(name).map(String::as_str);
        if variable("PGSERVICE").is_some() && get("host").is_none() {
            return Err(bad("PGSERVICE is not supported: name the host"));
        }
        let home = variable("HOME").map(PathBuf::from);
        let file =
            |name, usual: &str| get(name).map(PathBuf::from).or_else(|| Some(home.as_ref()?.join(usual)));
        let roots = match get("sslrootcert") {
            Some("system") => Some(Roots::System),
            _ => file("sslrootcert", ".postgresql/root.crt").map(Roots::File),
        };
        let sslmode = match (get("sslmode"), &roots) {
            (None | Some("verify-full"), Some(Roots::System)) => SslMode::VerifyFull,
            (Some(_), Some(Roots::System)) => {
                return Err(bad("`sslrootcert=system` needs `sslmode=verify-full`"));
            }
            (word, _) => word
                .map_or(Ok(SslMode::Prefer), str::parse)
                .map_err(|_| bad("`sslmode` is disable, allow, prefer, require, verify-ca or verify-full"))?,
        };
        let connect_timeout = match get("connect_timeout").map(str::parse::<i32>) {
            // libpq would wait for ever.
            None | Some(Ok(..=0)) => CONNECT_TIMEOUT,
            Some(Ok(seconds)) => Duration::from_secs(seconds.unsigned_abs().into()),
            Some(Err(_)) => return Err(bad("`connect_timeout` is a whole number of seconds")),
        };
        let user = get("user").map(str::to_owned).or_else(|| whoami::username().ok());
        Ok(Self {
            hosts: hosts(get("host"), get("hostaddr"), get("port"))?,
            sslmode,
            identity: file("sslcert", ".postgresql/postgresql.crt")
                .zip(file("sslkey", ".postgresql/postgresql.key")),
            roots,
            connect_timeout,
            config: config(&user.ok_or_else(|| bad("name the user"))?, &given)?,
            passfile: file("passfile", ".pgpass"),
            fleet: get("fleet").map(Self::check_fleet).transpose()?,
        })
    }

    /// The fleet that the URL names.
    pub fn fleet(&self) -> Option<&str> {
        self.fleet.as_deref()
    }

    pub fn of_fleet(self, fleet: &str) -> Result<Server> {
        Ok(Server::new(self, Self::check_fleet(fleet)?))
    }

    pub(super) fn check_fleet(name: &str) -> Result<String> {
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        if is_plain && (1..=LONGEST_FLEET).contains(&name.len()) {
            Ok(name.to_owned())
        } else {
            Err(bad(format!("`fleet` is 1 to {LONGEST_FLEET} small letters, digits and `_`")))
        }
    }

    /// The password file is read each time, so that a new password needs no restart.
    pub(super) fn config(&self, host: &Host) -> Config {
        let mut config = self.config.clone();
        config.host(&host.name).port(host.port);
        if let Some(address) = host.address {
            config.hostaddr(address);
        }
        let name = if host.name == socket_folder() { "localhost" } else { &host.name };
        let (user, database) = self.login();
        let wanted = [name, &host.port.to_string(), database, user];
        let filed = self.passfile.as_deref().filter(|_| config.get_password().is_none());
        if let Some(password) = filed.and_then(|file| passfile::password(file, wanted)) {
            config.password(password);
        }
        config
    }

    fn login(&self) -> (&str, &str) {
        (self.config.get_user().unwrap_or_default(), self.config.get_dbname().unwrap_or_default())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |Host { name, port, .. }: &Host| match name.contains(':') {
            true => format!("[{name}]:{port}"),
            false => format!("{}:{port}", name.replace('/', "%2F")),
        };
        let (user, database) = self.login();
        write!(
            out,
            "postgres://{user}@{}/{database}",
            self.hosts.iter().map(show).collect::<Vec<_>>().join(",")
        )
    }
}

/// `postgres://[user[:password]@][host[:port][,…]][/dbname][?name=value[&…]]`
fn parameters(url: &str) -> Result<BTreeMap<String, String>> {
    let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
    let rest =
        rest.ok_or_else(|| bad("a ledger is the path of a file, or a URL that starts with postgres://"))?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (names, ports): (Vec<&str>, Vec<&str>) = authority
        .split(',')
        .map(|host| match host.strip_prefix('[').and_then(|host| host.split_once(']')) {
            Some((address, port)) => (address, port.strip_prefix(':').unwrap_or(port)),
            None => host.split_once(':').unwrap_or((host, "")),
        })
        .unzip();
    let (names, ports) = (names.join(","), ports.join(","));
    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("host", &names),
        ("port", &ports),
        ("dbname", database),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let is_known =
            |(name, _): &(&str, &str)| *name == "fleet" || PARAMETERS.iter().any(|known| known.0 == *name);
        pairs.push(pair.split_once('=').filter(is_known).ok_or_else(|| {
            let known = PARAMETERS.map(|(name, _)| name).join(", ");
            bad(format!("a parameter is not one of fleet, {known}; {ESCAPE_ADVICE}"))
        })?);
    }
    let decode = |(name, value): (&str, &str)| match percent_decode_str(value).decode_utf8() {
        Ok(value) if !value.contains('\0') => Ok((name.to_owned(), value.into_owned())),
        _ => Err(bad(format!("`{name}` is not text; {ESCAPE_ADVICE}"))),
    };
    pairs.into_iter().filter(|(name, value)| !value.is_empty() || *name == "fleet").map(decode).collect()
}

fn hosts(names: Option<&str>, addresses: Option<&str>, ports: Option<&str>) -> Result<Vec<Host>> {
    let [names, addresses, ports] =
        [names, addresses, ports].map(|list| list.unwrap_or("").split(',').collect::<Vec<_>>());
    let count = names.len().max(addresses.len());
    if ports.len() > 1 && ports.len() != count {
        return Err(bad("give one port, or one for each host"));
    }
    let host = |index: usize| {
        let [name, address] =
            [&names, &addresses].map(|list| list.get(index).copied().filter(|it| !it.is_empty()));
        let port = Some(ports[index.min(ports.len() - 1)]).filter(|port| !port.is_empty());
        Ok(Host {
            name: name.or(address).unwrap_or_else(|| socket_folder()).to_owned(),
            address: address
                .map(str::parse)
                .transpose()
                .map_err(|_| bad("`hostaddr` is not an IP address"))?,
            port: port
                .map_or(Ok(5432), str::parse)
                .map_err(|_| bad(format!("the port is not a number; {ESCAPE_ADVICE}")))?,
        })
    };
    (0..count).map(host).collect()
}

fn config(user: &str, given: &BTreeMap<String, String>) -> Result<Config> {
    let get = |name: &str| given.get(name).map(String::as_str);
    let mut config = Config::new();
    config
        .user(user)
        .dbname(get("dbname").unwrap_or(user))
        .application_name(get("application_name").unwrap_or("weir"));
    config
        .keepalives_idle(Duration::from_secs(5))
        .keepalives_interval(Duration::from_secs(2))
        .keepalives_retries(3);
    config.tcp_user_timeout(Duration::from_secs(10));
    if let Some(password) = get("password") {
        config.password(password);
    }
    if let Some(options) = get("options") {
        config.options(options);
    }
    config.channel_binding(match get("channel_binding") {
        Some("disable") => ChannelBinding::Disable,
        None | Some("prefer") => ChannelBinding::Prefer,
        Some("require") => ChannelBinding::Require,
        Some(_) => return Err(bad("`channel_binding` is disable, prefer or require")),
    });
    let has_several =
        ["host", "hostaddr"].iter().any(|name| get(name).is_some_and(|list| list.contains(',')));
    config.target_session_attrs(match get("target_session_attrs") {
        None if has_several => TargetSessionAttrs::ReadWrite,
        None | Some("any") => TargetSessionAttrs::Any,
        Some("read-write" | "primary") => TargetSessionAttrs::ReadWrite,
        Some(_) => return Err(bad("`target_session_attrs` is any, read-write or primary")),
    });
    Ok(config)
}

/// Where Linux distributions put the server's socket, or else where PostgreSQL itself does.
fn socket_folder() -> &'static str {
    Some("/var/run/postgresql").filter(|folder| Path::new(folder).is_dir()).unwrap_or("/tmp")
}

fn bad(cause: impl Into<String>) -> Error {
    Error::BadAddress(cause.into())
}
