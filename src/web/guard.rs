//! Who gets an answer. Other sites get none, anyone on this machine may look, and only the token may act.

use std::net::{IpAddr, SocketAddr};

use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method};

use super::token::{Token, same};

/// A proxy adds one of these, and brings visitors from elsewhere to a loopback address.
const FORWARDED: [&str; 4] = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"];
const COOKIE_SECONDS: u32 = 365 * 24 * 3600;

pub(super) struct Guard {
    address: SocketAddr,
    hosts: Vec<String>,
    pub token: Token,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    /// It was sent to a name that is not ours, as by a site that has pointed its own name here.
    OtherHost,
    OtherSite,
    NeedsToken,
}

impl Guard {
    pub(super) fn new(address: SocketAddr, hosts: Vec<String>, token: Token) -> Self {
        Self { address, hosts, token }
    }

    /// More than this machine can reach it, so even looking needs the token.
    pub(super) fn is_private(&self) -> bool {
        !self.address.ip().is_loopback() || !self.hosts.is_empty()
    }

    pub(super) fn url(&self) -> String {
        if !self.address.ip().is_unspecified() {
            return format!("http://{}/", self.address);
        }
        let system = rustix::system::uname();
        let name = self.hosts.first().map_or_else(|| system.nodename().to_string_lossy(), Into::into);
        format!("http://{name}:{}/", self.address.port())
    }

    pub(super) fn check(&self, method: &Method, headers: &HeaderMap) -> Result<(), Refusal> {
        let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host: Authority =
            header(HOST.as_str()).and_then(|host| host.parse().ok()).ok_or(Refusal::OtherHost)?;
        // The port is left open, since a tunnel may change it.
        if self.address.ip().is_loopback() && !is_loopback(&host) && !self.is_listed(&host) {
            return Err(Refusal::OtherHost);
        }
        let is_ours = |origin: &str| {
            let origin = origin.split_once("://").and_then(|(_, rest)| rest.parse::<Authority>().ok());
            origin.is_some_and(|origin| origin == host || (self.is_listed(&origin) && is_loopback(&host)))
        };
        let is_embedded = matches!(header("sec-fetch-site"), Some("cross-site" | "same-site"))
            && header("sec-fetch-dest") != Some("document");
        if is_embedded || !header(ORIGIN.as_str()).is_none_or(is_ours) {
            return Err(Refusal::OtherSite);
        }

        let bearer = header(AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
        let may_act = bearer.is_some_and(|(scheme, guess)| {
            scheme.eq_ignore_ascii_case("bearer") && same(self.token.secret(), guess.trim())
        });
        let is_local = !self.is_private() && !FORWARDED.iter().any(|name| headers.contains_key(*name));
        let only_looks = matches!(*method, Method::GET | Method::HEAD);
        if may_act || (only_looks && (is_local || self.has_pass(headers))) {
            Ok(())
        } else {
            Err(Refusal::NeedsToken)
        }
    }

    /// For `Set-Cookie`. Lax lets a link in a notification open a page, and no page changes anything.
    pub(super) fn cookie(&self) -> String {
        let (name, pass) = (self.cookie_name(), self.token.pass());
        format!("{name}={pass}; Path=/; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax")
    }

    /// Dashboards on one host share their cookies.
    fn cookie_name(&self) -> String {
        format!("weir-{}", self.address.port())
    }

    fn has_pass(&self, headers: &HeaderMap) -> bool {
        let (name, pass) = (self.cookie_name(), self.token.pass());
        headers.get_all(COOKIE).iter().any(|cookies| {
            let cookies = String::from_utf8_lossy(cookies.as_bytes());
            let mut pairs = cookies.split(';').filter_map(|cookie| cookie.trim().split_once('='));
            pairs.any(|(key, guess)| key == name && same(&pass, guess))
        })
    }

    fn is_listed(&self, authority: &Authority) -> bool {
        self.hosts.iter().any(|name| name.eq_ignore_ascii_case(authority.host()))
    }
}

fn is_loopback(authority: &Authority) -> bool {
    let host = authority.host();
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

pub(super) fn host_name(text: &str) -> Result<String, &'static str> {
    match text.parse::<Authority>() {
        Ok(authority) if authority.host() == text => Ok(text.to_owned()),
        _ => Err("write a bare name, such as weir.example.com, with no scheme or port"),
    }
}
