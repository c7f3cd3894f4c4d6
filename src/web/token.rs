//! The secret that tells the owner from the agents, which run on the same machine.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use weir_runner::Repo;

use crate::failure::usage;

const LENGTHS: std::ops::RangeInclusive<usize> = 22..=256;

pub(super) struct Token(String);

impl Token {
    pub(super) fn new() -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a token: {error}"))?;
        Ok(Self(format!("{:032x}", u128::from_le_bytes(bytes))))
    }

    /// The token in `path`, which is given a new one if it does not exist.
    pub(super) fn kept(path: &Path, workspace: &Path) -> Result<Self> {
        let refuse = |why: &dyn std::fmt::Display| usage(format!("--token-file {}: {why}", path.display()));
        let absolute = std::path::absolute(path).map_err(|error| refuse(&error))?;
        let real = absolute.ancestors().find_map(|known| known.canonicalize().ok());
        if real.is_some_and(|real| is_given_to_agents(&real, workspace)) {
            return Err(refuse(
                &"agents can read the workspace and its repository; choose a file outside them",
            ));
        }
        match File::options().write(true).create_new(true).mode(0o600).open(path) {
            Ok(mut file) => writeln!(file, "{}", Self::new()?.0).map_err(|error| refuse(&error))?,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(refuse(&error)),
        }
        let facts = fs::metadata(path).map_err(|error| refuse(&error))?;
        if !facts.is_file() {
            return Err(refuse(&"it is not a file"));
        } else if facts.permissions().mode() & 0o007 != 0 {
            return Err(refuse(&"every user can read it; run `chmod o-rwx` on it"));
        }
        let mut text = String::new();
        let read = File::open(path).and_then(|file| file.take(4096).read_to_string(&mut text));
        read.map_err(|error| refuse(&error))?;
        let text = text.trim();
        if LENGTHS.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic()) {
            Ok(Self(text.to_owned()))
        } else {
            Err(refuse(
                &"a token is one word of 22 to 256 ASCII characters; delete the file to get a new one",
            ))
        }
    }

    pub(super) fn secret(&self) -> &str {
        &self.0
    }

    /// What a browser keeps in a cookie, to look with. Browsers send a cookie to every port of a host, and so
    /// to any server that an agent starts there: it must not be enough to act with.
    pub(super) fn pass(&self) -> String {
        blake3::Hash::from(blake3::derive_key("weir dashboard pass", self.0.as_bytes())).to_hex().to_string()
    }
}

/// Takes the same time wherever the two differ.
pub(super) fn same(secret: &str, guess: &str) -> bool {
    blake3::hash(secret.as_bytes()) == blake3::hash(guess.as_bytes())
}

/// The file that stdout goes to, if agents can read it, as with `nohup weir serve`.
pub(super) fn output_in(workspace: &Path) -> Option<PathBuf> {
    #[cfg(target_os = "macos")]
    let file = PathBuf::from(rustix::fs::getpath(std::io::stdout()).ok()?.to_str().ok()?);
    #[cfg(not(target_os = "macos"))]
    let file = fs::read_link("/proc/self/fd/1").ok()?;
    (file.is_file() && is_given_to_agents(&file, workspace)).then_some(file)
}

fn is_given_to_agents(path: &Path, workspace: &Path) -> bool {
    path.starts_with(Repo::find(workspace).as_ref().map_or(workspace, Repo::root))
}
