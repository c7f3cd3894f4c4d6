//! The token for an API, found the way `gh` finds it.

use jiff::SignedDuration;

use super::Api;
use crate::error::Fault;
use crate::{Context, command};

const HOSTED: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const SERVER: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

/// Shorter text is no real token, and striking it from a reply would damage the reply.
const SHORTEST: usize = 12;

/// It cannot be printed or serialized.
pub(super) struct Token(String);

impl Token {
    pub fn find(cx: &Context, api: &Api) -> Result<Self, Fault> {
        let from_login = || {
            let argv = ["gh", "auth", "token", "--hostname", api.site()].map(String::from);
            let ran = command::run(&argv, &cx.root, SignedDuration::from_secs(20));
            Self::of(String::from_utf8(ran.stdout).ok().filter(|_| ran.failure.is_none())?)
        };
        let token = Self::in_environment(api).or_else(from_login).ok_or_else(|| {
            Fault::new(format!("there is no token: set {}, or run `gh auth login`", variables(api)[0]))
        })?;
        if !token.0.chars().all(|letter| letter.is_ascii_graphic()) {
            return Err(Fault::new("the token holds a space or another character that no token has"));
        }
        Ok(token)
    }

    pub fn in_environment(api: &Api) -> Option<Self> {
        variables(api).into_iter().find_map(|name| Self::of(std::env::var(name).ok()?))
    }

    fn of(text: String) -> Option<Self> {
        Some(Self(text.trim().to_owned())).filter(|token| !token.0.is_empty())
    }

    pub fn header(&self) -> String {
        format!("Bearer {}", self.0)
    }

    /// Tells one token's cache from another's.
    pub fn digest(&self) -> [u8; 32] {
        blake3::derive_key("weir: whose GitHub cache this is", self.0.as_bytes())
    }

    /// A proxy's error page may repeat the request, and a person may paste a token into an issue.
    pub fn struck_from(&self, text: &str) -> String {
        if self.0.len() < SHORTEST { text.to_owned() } else { text.replace(&self.0, "[token]") }
    }
}

/// A token for github.com is never sent to another server. One on this machine may be a relay to either.
fn variables(api: &Api) -> Vec<&'static str> {
    match (api.is_hosted(), api.is_loopback()) {
        (true, _) => HOSTED.into(),
        (_, true) => [SERVER, HOSTED].concat(),
        _ => SERVER.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_only_for_its_own_kind_of_server() {
        let of = |api: &str| variables(&api.parse().unwrap());
        assert_eq!(of("https://api.github.com"), HOSTED);
        assert_eq!(of("https://api.acme.ghe.com"), HOSTED);
        assert_eq!(of("https://git.example.com/api/v3"), SERVER);
        assert_eq!(of("https://api.github.com.example.com"), SERVER);
    }
}
