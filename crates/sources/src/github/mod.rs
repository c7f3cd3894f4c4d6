//! GitHub's API: issues as tasks, and the pull requests that deliver work.

mod client;
mod feedback;
pub(crate) mod issues;
mod pace;
mod pulls;
mod token;
mod trust;

use std::net::IpAddr;

use jiff::SignedDuration;
use ureq::http::Uri;

pub use feedback::Feedback;
pub use issues::Issues;
pub use pulls::{Proposal, PullRequest, PullState, Pulls};

use crate::Error;
use crate::error::quote;

/// A repository on GitHub, and where its API is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repository {
    owner: String,
    name: String,
    api: Api,
    /// For each request.
    pub timeout: SignedDuration,
}

/// The address of an API that a token may be sent to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Api {
    /// The scheme, host and port.
    origin: String,
    host: String,
    /// Empty, or such as `/api/v3`.
    prefix: String,
}

impl Repository {
    /// `name` is `owner/name`.
    pub fn new(name: &str, api: Api) -> Result<Self, Error> {
        let is_part = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
        };
        match name.trim().split_once('/') {
            Some((owner, name)) if is_part(owner) && is_part(name) => Ok(Self {
                owner: owner.to_owned(),
                name: name.to_owned(),
                api,
                timeout: SignedDuration::from_secs(30),
            }),
            // What was written is not quoted: a URL may hold a token.
            _ => Err(Error::Invalid("a repository is written `owner/name`".to_owned())),
        }
    }

    /// The repository that a git remote's URL names, if that is on github.com or the host of a `known` API.
    pub fn of_remote<'a>(url: &str, known: impl IntoIterator<Item = &'a Api>) -> Option<Self> {
        let (authority, path) = match url.split_once("://") {
            Some((_, rest)) => rest.split_once('/')?,
            None => url.split_once(':')?,
        };
        let host = authority.rsplit('@').next()?.split(':').next()?.to_ascii_lowercase();
        let host = host.strip_prefix("ssh.").unwrap_or(&host);
        let api = known.into_iter().cloned().chain([Api::default()]).find(|api| api.site() == host)?;
        let path = path.trim_matches('/');
        Self::new(path.strip_suffix(".git").unwrap_or(path), api).ok()
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    /// Whether both name one repository.
    pub fn is(&self, other: &Self) -> bool {
        self.url("").eq_ignore_ascii_case(&other.url(""))
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    /// As messages show it.
    pub(crate) fn place(&self) -> String {
        format!("{}/{}", self.api.site(), self.full_name())
    }

    fn url(&self, path: &str) -> String {
        format!("{}{}/repos/{}{path}", self.api.origin, self.api.prefix, self.full_name())
    }
}

impl Default for Api {
    fn default() -> Self {
        "https://api.github.com".parse().expect("this is the address of an API")
    }
}

impl std::str::FromStr for Api {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |why: &str| Error::Invalid(why.to_owned());
        let not_one = || invalid("it is not a URL such as https://HOST/api/v3");
        let uri: Uri = text.trim().parse().map_err(|_| not_one())?;
        let (origin, host) =
            origin(&uri).zip(uri.host()).filter(|_| uri.query().is_none()).ok_or_else(not_one)?;
        let prefix = uri.path().trim_end_matches('/').to_owned();
        let api = Self { origin, host: host.to_ascii_lowercase(), prefix };
        match uri.scheme_str() {
            _ if api.origin.contains('@') => Err(invalid("it must not hold a name or token")),
            _ if api.host == "github.com" => Err(invalid("the API of github.com is https://api.github.com")),
            Some("https") => Ok(api),
            Some("http") if api.is_loopback() => Ok(api),
            _ => Err(invalid(&format!("{} needs https, or the token could be read", quote(&api.host)))),
        }
    }
}

impl Api {
    fn is_loopback(&self) -> bool {
        let address = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    }

    /// GitHub runs it, as opposed to an Enterprise Server.
    fn is_hosted(&self) -> bool {
        self.host == "api.github.com" || self.host.ends_with(".ghe.com")
    }

    /// The host that people, git and `gh` know it by.
    fn site(&self) -> &str {
        self.host.strip_prefix("api.").filter(|_| self.is_hosted()).unwrap_or(&self.host)
    }

    /// An Enterprise Server has it at `/api/graphql`, beside `/api/v3`.
    fn graphql(&self) -> String {
        format!("{}{}/graphql", self.origin, self.prefix.strip_suffix("/v3").unwrap_or(&self.prefix))
    }

    fn serves(&self, url: &str) -> bool {
        url.parse().is_ok_and(|uri| origin(&uri).as_ref() == Some(&self.origin))
    }
}

fn origin(uri: &Uri) -> Option<String> {
    let (scheme, authority) = (uri.scheme_str()?, uri.authority()?.as_str());
    let authority = authority.strip_suffix(":443").filter(|_| scheme == "https").unwrap_or(authority);
    Some(format!("{scheme}://{authority}").to_ascii_lowercase())
}

/// Text as one part of a URL's path or query.
fn encoded(text: &str) -> impl std::fmt::Display {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    percent_encoding::utf8_percent_encode(text, RESERVED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_names_its_repository_in_any_of_gits_spellings() {
        let server: Api = "https://git.example.com/api/v3/".parse().unwrap();
        let url = |remote| Repository::of_remote(remote, [&server]).map(|repository| repository.url(""));
        for remote in [
            "https://github.com/acme/app",
            "https://name:secret@GitHub.com/acme/app.git/",
            "git@github.com:acme/app.git",
            "ssh://git@ssh.github.com:443/acme/app.git",
        ] {
            assert_eq!(url(remote).as_deref(), Some("https://api.github.com/repos/acme/app"), "{remote}");
        }
        assert_eq!(url("git@git.example.com:a/b").unwrap(), "https://git.example.com/api/v3/repos/a/b");
        for remote in ["/srv/app.git", "https://github.com.example.com/a/b", "git@github.com:a/b/c"] {
            assert_eq!(url(remote), None, "{remote}");
        }
    }

    #[test]
    fn each_kind_of_server_has_its_site_and_graphql_address() {
        for (api, site, graphql) in [
            ("https://api.github.com/", "github.com", "https://api.github.com/graphql"),
            ("https://api.acme.ghe.com", "acme.ghe.com", "https://api.acme.ghe.com/graphql"),
            ("https://api.example.com:443/api/v3", "api.example.com", "https://api.example.com/api/graphql"),
        ] {
            let api: Api = api.parse().unwrap();
            assert_eq!((api.site(), &*api.graphql()), (site, graphql));
        }
    }

    #[test]
    fn an_api_serves_only_its_own_scheme_host_and_port() {
        let api: Api = "https://git.example.com/api/v3".parse().unwrap();
        assert!(api.serves("https://GIT.example.com:443/api/v3/repositories/1/issues?page=2"));
        for url in [
            "http://git.example.com/api/v3",
            "https://git.example.com:8443/api/v3",
            "https://git.example.com.example.org/api/v3",
            "https://git.example.com@example.org/api/v3",
            "/api/v3",
        ] {
            assert!(!api.serves(url), "{url}");
        }
    }
}
