//! Requests to GitHub: authenticated, conditional, paged, and only ever to the API's own host.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use ureq::http::{HeaderMap, Method, Request};
use ureq::tls::{RootCerts, TlsConfig};

use super::Repository;
use super::pace::Pace;
use super::token::Token;
use crate::Context;
use crate::cache::{BUILD, Slot};
use crate::error::{Fault, shorten};
use crate::file::{self, MIB};

/// The most that GitHub gives.
const PAGE: usize = 100;
const MOST_PAGES: usize = 200;
const MOST_REDIRECTS: usize = 5;
const REPLY_LIMIT: u64 = 32 * MIB;
const LIST_LIMIT: u64 = 256 * MIB;

pub(super) struct Client<'a> {
    cx: &'a Context,
    pub repository: &'a Repository,
    agent: ureq::Agent,
    token: Token,
    pace: Pace,
    /// Whether each login that has come up has write access. It spares requests where there is no cache.
    pub writers: RefCell<BTreeMap<String, bool>>,
}

pub(super) enum Failure {
    /// GitHub has said no to this request, and would again.
    Refused { status: u16, fault: Fault },
    /// An outage or a limit. A write may have happened all the same.
    Unavailable(Fault),
}

pub(super) type Answer<T> = Result<T, Failure>;

pub(super) struct Reply {
    pub status: u16,
    headers: HeaderMap,
    body: String,
    is_graphql: bool,
}

/// What is kept of a reply, to be used again if GitHub says that it has not changed.
#[derive(Serialize, Deserialize)]
struct Page {
    etag: Option<String>,
    next: Option<String>,
    body: String,
}

impl<'a> Client<'a> {
    pub fn new(cx: &'a Context, repository: &'a Repository) -> Result<Self, Fault> {
        let token = Token::find(cx, &repository.api)?;
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs only a C compiler")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(ureq::Proxy::try_from_env().filter(|_| !repository.api.is_loopback()))
            .user_agent(concat!("weir/", env!("CARGO_PKG_VERSION")))
            .accept("application/vnd.github+json")
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(repository.timeout.unsigned_abs()));
        let pace = Pace::new(cx, &repository.api, token.digest());
        Ok(Self { cx, repository, agent: config.build().into(), token, pace, writers: RefCell::default() })
    }

    /// `path` is below the repository's own.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Answer<T> {
        parse(&self.page(&self.repository.url(path), true)?.0.body)
    }

    /// Every entry of a list. If one page fails, the list is unknown.
    pub fn all<T: DeserializeOwned>(&self, path: &str) -> Answer<Vec<T>> {
        self.all_within(path, |entries: Vec<T>| entries)
    }

    /// The same, where each page is an object with the entries in it.
    pub fn all_within<P: DeserializeOwned, T>(&self, path: &str, entries: fn(P) -> Vec<T>) -> Answer<Vec<T>> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut url = self.repository.url(&format!("{path}{joint}per_page={PAGE}"));
        let (mut all, mut size) = (Vec::new(), 0);
        for _ in 0..MOST_PAGES {
            let (mut page, was_kept) = self.page(&url, true)?;
            let mut found = entries(parse(&page.body)?);
            // An ETag covers the body alone, so a full last page can get a successor and stay "not modified".
            if was_kept && page.next.is_none() && found.len() >= PAGE {
                page = self.page(&url, false)?.0;
                found = entries(parse(&page.body)?);
            }
            size += page.body.len() as u64;
            file::check_size(size, LIST_LIMIT).map_err(|fault| of("GitHub's list", fault))?;
            all.extend(found);
            let Some(next) = page.next else { return Ok(all) };
            url = next;
        }
        Err(Fault::new(format!("GitHub's list is longer than the limit of {MOST_PAGES} pages")).into())
    }

    pub fn write<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> Answer<T> {
        self.pace.check()?;
        let _turn = self.pace.turn_to_write();
        parse(&self.send(&method, &self.repository.url(path), None, Some(body))?.body)
    }

    /// The `data` of a GraphQL query, which gets `$owner` and `$name` besides `$number`.
    pub fn query<T: DeserializeOwned>(&self, query: &str, number: u64) -> Answer<T> {
        #[derive(Deserialize)]
        struct Data<T> {
            data: T,
        }
        let Repository { owner, name, api, .. } = self.repository;
        let body = json!({"query": query, "variables": {"owner": owner, "name": name, "number": number}});
        let reply = self.send(&Method::POST, &api.graphql(), None, Some(&body))?;
        if reply.has_graphql_errors() {
            return Err(reply.failure());
        }
        Ok(parse::<Data<T>>(&reply.body)?.data)
    }

    /// What `ask` gave for `key`, unless that was longer than `lasts` ago or about another `version`.
    pub fn remembered<T: Serialize + DeserializeOwned>(
        &self,
        key: &impl Serialize,
        version: &impl Serialize,
        lasts: SignedDuration,
        ask: impl FnOnce() -> Answer<T>,
    ) -> Answer<T> {
        let slot = Slot::new(self.cx, &("github fact", self.repository.url(""), key));
        let (version, now) = ((&*BUILD, self.token.digest(), version), Timestamp::now());
        match slot.load(&version).value::<(Timestamp, T)>() {
            Some((at, value)) if (SignedDuration::ZERO..lasts).contains(&now.duration_since(at)) => Ok(value),
            _ => ask().inspect(|value| slot.store(&version, &(now, value))),
        }
    }

    /// Also gives whether it is the kept one.
    fn page(&self, url: &str, may_be_kept: bool) -> Answer<(Page, bool)> {
        let (slot, version) = (Slot::new(self.cx, &("github page", url)), self.token.digest());
        let kept = slot.load(&version).value::<Page>().filter(|_| may_be_kept);
        let reply =
            self.send(&Method::GET, url, kept.as_ref().and_then(|kept| kept.etag.as_deref()), None)?;
        let next = reply.header("link").and_then(next_link).map(|next| self.token.struck_from(next));
        match kept {
            Some(kept) if reply.status == 304 => Ok((Page { next: next.or(kept.next), ..kept }, true)),
            _ => {
                let page = Page { etag: reply.header("etag").map(str::to_owned), next, body: reply.body };
                if page.etag.is_some() {
                    slot.store(&version, &page);
                }
                Ok((page, false))
            }
        }
    }

    fn send(&self, method: &Method, url: &str, etag: Option<&str>, body: Option<&Value>) -> Answer<Reply> {
        let mut url = url.to_owned();
        for _ in 0..=MOST_REDIRECTS {
            if !self.repository.api.serves(&url) {
                return Err(Fault::new("GitHub pointed to another host, which does not get the token").into());
            }
            self.pace.check()?;
            let reply = self.exchange(method, &url, etag, body)?;
            self.pace.note(&reply)?;
            // A renamed repository redirects writes with 307. A 301 is an issue that now belongs to another.
            let is_redirect = matches!((reply.status, body), (307 | 308, _) | (301 | 302, None));
            match reply.header("location").filter(|_| is_redirect) {
                Some(path) if path.starts_with('/') => url = format!("{}{path}", self.repository.api.origin),
                Some(location) => location.clone_into(&mut url),
                None if matches!(reply.status, 200..300 | 304) => return Ok(reply),
                None => return Err(reply.failure()),
            }
        }
        Err(Fault::new("GitHub keeps redirecting").into())
    }

    fn exchange(
        &self,
        method: &Method,
        url: &str,
        etag: Option<&str>,
        body: Option<&Value>,
    ) -> Answer<Reply> {
        let mut request = Request::builder()
            .method(method)
            .uri(url)
            .header("authorization", self.token.header())
            .header("x-github-api-version", "2022-11-28");
        if let Some(etag) = etag {
            request = request.header("if-none-match", etag);
        }
        let sent = match body {
            Some(body) => {
                let request = request.header("content-type", "application/json").body(body.to_string());
                request.map(|request| self.agent.run(request))
            }
            None => request.body(()).map(|request| self.agent.run(request)),
        };
        let (head, mut body) = sent
            .map_err(ureq::Error::from)
            .flatten()
            .map_err(|error| {
                Fault::new(match error {
                    ureq::Error::Timeout(_) => {
                        format!("GitHub did not answer within {:#}", self.repository.timeout)
                    }
                    error => {
                        format!("GitHub cannot be reached: {}", self.token.struck_from(&error.to_string()))
                    }
                })
            })?
            .into_parts();
        let bytes =
            file::read_all(body.as_reader(), 0, REPLY_LIMIT).map_err(|fault| of("GitHub's reply", fault))?;
        Ok(Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            body: self.token.struck_from(&String::from_utf8_lossy(&bytes)),
            is_graphql: url == self.repository.api.graphql(),
        })
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn has_graphql_errors(&self) -> bool {
        self.is_graphql && self.json()["errors"].get(0).is_some()
    }

    /// GitHub's own words for what is wrong.
    pub fn message(&self) -> String {
        let body = self.json();
        let errors = body["errors"].as_array().into_iter().flatten();
        let words =
            std::iter::once(&body).chain(errors).filter_map(|it| it["message"].as_str().or(it.as_str()));
        shorten(&words.collect::<Vec<_>>().join(": "), 300)
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    fn failure(&self) -> Failure {
        let (status, message) = (self.status, self.message());
        let said = if message.is_empty() { message } else { format!(" ({message})") };
        let advice = match (status, self.header("x-accepted-github-permissions")) {
            (401, _) => "; the token is wrong or has expired".to_owned(),
            (403, Some(needed)) => format!("; the token needs {}", shorten(needed, 80)),
            (404, _) => "; it does not exist, or the token may not see it".to_owned(),
            _ => String::new(),
        };
        let did = if status == 200 { "refused".to_owned() } else { format!("answered {status}") };
        let fault = Fault::new(format!("GitHub {did}{said}{advice}"));
        if status < 500 { Failure::Refused { status, fault } } else { Failure::Unavailable(fault) }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Unavailable(fault)
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        let (Failure::Refused { fault, .. } | Failure::Unavailable(fault)) = failure;
        fault
    }
}

/// A value is never quoted, as it may be an outsider's text.
fn parse<T: DeserializeOwned>(body: &str) -> Answer<T> {
    let advice = "the reply is not what GitHub's API gives; is `api_url` right?";
    serde_json::from_str(body).map_err(|_| Fault::new(advice).into())
}

fn of(what: &str, fault: Fault) -> Fault {
    Fault::new(format!("{what}: {}", fault.message))
}

/// The URL in `<URL>; rel="next"`. It may itself hold commas.
fn next_link(header: &str) -> Option<&str> {
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.contains("rel=\"next\"")).map(|(url, _)| url)
}
