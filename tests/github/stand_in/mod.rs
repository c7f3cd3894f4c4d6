//! An Enterprise Server with one repository, `acme/app`. Its replies have only the fields that weir reads.
//!
//! With `GITHUB_EXCHANGES` set, each exchange is added to that file, for `scripts/check-github-api`.

mod routes;
mod state;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Body;
use axum::http::{HeaderMap, Method, Response, Uri};
use serde::Serialize;
use serde_json::{Value, json};

pub use state::State;

pub const TOKEN: &str = "dummy-token-0123456789";

pub struct GitHub {
    state: Arc<Mutex<State>>,
    _stop: tokio::sync::oneshot::Sender<()>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Exchange {
    pub method: String,
    /// With its query.
    pub path: String,
    pub request: Value,
    pub status: u16,
    pub reply: Value,
    /// A test has put this reply in place of the usual one.
    pub is_trouble: bool,
}

#[derive(Debug, Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Value,
}

#[derive(Debug, Clone)]
pub enum Trouble {
    Reply(Reply),
    /// The request takes effect, and is never answered.
    Silence,
}

impl Reply {
    fn new(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message, "documentation_url": "https://docs.github.com/rest"}))
    }

    pub fn empty_list() -> Self {
        Self::new(200, json!([]))
    }

    pub fn graphql_error(message: &str) -> Self {
        Self::new(200, json!({"errors": [{"message": message}]}))
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

impl GitHub {
    pub fn start() -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let state = Arc::new(Mutex::new(State::new(format!("http://{}", listener.local_addr().unwrap()))));
        let shared = Arc::clone(&state);
        let app = axum::Router::new().fallback(async move |method, uri, headers, body: String| {
            let response = serve(&mut shared.lock().unwrap(), &method, &uri, &headers, &body);
            match response {
                Some(response) => response,
                None => std::future::pending().await,
            }
        });
        let (_stop, stopped) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                tokio::spawn(
                    axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).into_future(),
                );
                let _ = stopped.await;
            });
        });
        Self { state, _stop }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn api_url(&self) -> String {
        format!("{}/api/v3", self.state().origin)
    }

    /// Until `mend`, gives this reply to each request in whose method and path `part` occurs.
    pub fn fail(&self, part: &str, reply: Reply) {
        self.state().troubles.push((part.to_owned(), Trouble::Reply(reply)));
    }

    pub fn mend(&self) {
        self.state().troubles.clear();
    }

    /// The statuses of the requests in whose method and path `part` occurs, since the last call.
    pub fn statuses(&self, part: &str) -> Vec<u16> {
        let log = std::mem::take(&mut self.state().log);
        let matching = log.iter().filter(|it| format!("{} {}", it.method, it.path).contains(part));
        matching.map(|exchange| exchange.status).collect()
    }
}

fn serve(
    state: &mut State,
    method: &Method,
    uri: &Uri,
    headers: &HeaderMap,
    body: &str,
) -> Option<Response<Body>> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let (line, request) = (format!("{method} {uri}"), serde_json::from_str(body).unwrap_or_default());
    let trouble = state.troubles.iter().find(|(part, _)| line.contains(part)).map(|(_, it)| it.clone());
    let is_well_formed = header("user-agent").is_some_and(|agent| agent.starts_with("weir/"))
        && header("accept") == Some("application/vnd.github+json")
        && header("x-github-api-version") == Some("2022-11-28");
    let (mut reply, is_trouble) = match &trouble {
        _ if !is_well_formed => (Reply::error(400, "A header is missing"), false),
        _ if header("authorization") != Some(&format!("Bearer {TOKEN}")) => {
            (Reply::error(401, "Bad credentials"), true)
        }
        Some(Trouble::Reply(reply)) => (reply.clone(), true),
        Some(Trouble::Silence) | None => (routes::answer(state, method.as_str(), uri, &request), false),
    };
    if method == Method::GET && reply.status == 200 {
        let mut hasher = DefaultHasher::new();
        reply.body.to_string().hash(&mut hasher);
        let etag = format!("W/\"{:x}\"", hasher.finish());
        if header("if-none-match") == Some(&etag) {
            reply = Reply::new(304, Value::Null);
        }
        reply = reply.with("etag", etag);
    }
    let Reply { status, headers, body } = reply;
    let content = if body.is_null() { Body::empty() } else { body.to_string().into() };
    let exchange = Exchange {
        method: method.to_string(),
        path: uri.to_string(),
        request,
        status,
        reply: body,
        is_trouble,
    };
    if let Some(path) = std::env::var_os("GITHUB_EXCHANGES") {
        let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
        file.write_all(format!("{}\n", json!(exchange)).as_bytes()).unwrap();
    }
    state.log.push(exchange);
    let response = Response::builder().status(status).header("content-type", "application/json");
    let response = headers.into_iter().fold(response, |response, (name, value)| response.header(name, value));
    (!matches!(trouble, Some(Trouble::Silence))).then(|| response.body(content).unwrap())
}
