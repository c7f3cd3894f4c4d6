//! The variables that a session's processes get.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::Agent;

pub(crate) type Environment = BTreeMap<OsString, OsString>;

/// Where things are and how to reach the network, but nothing that proves who the user is.
#[rustfmt::skip]
const ALLOWED: &[&str] = &[
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "TZDIR", "LANG", "LANGUAGE", "TERM", "NO_COLOR",
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
    "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "GOPATH", "GOROOT", "GOCACHE", "GOMODCACHE",
    "JAVA_HOME", "GRADLE_USER_HOME", "MAVEN_HOME", "ANDROID_HOME", "DOTNET_ROOT", "DEVELOPER_DIR", "SDKROOT",
    "NVM_DIR", "PNPM_HOME", "VOLTA_HOME", "BUN_INSTALL", "DENO_DIR", "PYENV_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX",
    "GEM_HOME", "GEM_PATH", "RBENV_ROOT", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "HOMEBREW_PREFIX",
    "CC", "CXX", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH",
];
const ALLOWED_PREFIXES: &[&str] = &["LC_", "XDG_"];

/// The allow-list, `also`, and what `agent` is configured with, out of the `inherited` variables.
pub(crate) fn allowed(
    inherited: impl Iterator<Item = (OsString, OsString)>,
    agent: Option<&Agent>,
    also: &[&str],
) -> Environment {
    let passes = |name: &str| {
        let listed = ALLOWED.contains(&name)
            || also.contains(&name)
            || ALLOWED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || agent.is_some_and(|agent| agent.pass_env.iter().any(|passed| passed == name));
        listed && !opens_ledger(name)
    };
    let mut env: Environment = inherited.filter(|(name, _)| name.to_str().is_some_and(passes)).collect();
    env.extend(agent.iter().flat_map(|agent| &agent.env).map(|(name, value)| (name.into(), value.into())));
    env
}

/// Where `program` would be started from.
pub fn on_path(program: &str) -> Option<PathBuf> {
    let is_executable =
        |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).find(is_executable)
}

/// weir's own values of these lead to its ledger. An agent that needs a database gets other values from `env`.
fn opens_ledger(name: &str) -> bool {
    name == "WEIR_LEDGER" || name.starts_with("PG")
}
