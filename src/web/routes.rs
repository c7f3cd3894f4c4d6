//! Which address does what, and the headers that every answer carries.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Form, Path, Query, Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use serde_json::json;
use weir_core::SessionId;

use super::actions::{self, Done, Fields};
use super::guard::Refusal;
use super::pages::{self, Asked, Page, Visit};
use super::{Dashboard, metrics};
use crate::failure::{Exit, usage};
use crate::workspace::Workspace;

type Shared = Arc<Dashboard>;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Each with its address and type. They are the same everywhere, and so need no token.
const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/weir.css", "text/css; charset=utf-8", include_str!("assets/weir.css")),
    ("/assets/weir.js", "text/javascript; charset=utf-8", include_str!("assets/weir.js")),
    ("/assets/weir.svg", "image/svg+xml", include_str!("assets/weir.svg")),
];
const TEXT: &str = "text/plain; charset=utf-8";

pub(super) fn router(dashboard: Shared) -> Router {
    let router = Router::new()
        .route("/", page(pages::overview))
        .route("/queue", page(pages::queue))
        .route("/work", page(pages::work))
        .route("/review", page(pages::review))
        .route("/review/{session}", page(pages::delivery))
        .route("/sessions", page(pages::sessions))
        .route("/sessions/{session}", page(pages::session))
        .route("/sessions/{session}/transcript", get(transcript))
        .route("/reports", page(pages::reports))
        .route("/api/status", document("application/json", status))
        .route("/metrics", document(metrics::CONTENT_TYPE, metrics::metrics))
        .route("/accept", action(actions::accept))
        .route("/reject", action(actions::reject))
        .route("/retry", action(actions::retry))
        .route("/pause", action(actions::pause))
        .route("/resume", action(actions::resume))
        .route("/stop", action(actions::stop))
        .route("/unlock", post(unlock))
        .fallback(page(|_, _| Err(usage("there is no such page"))));
    let with_asset = |router: Router<Shared>, (path, kind, text)| {
        router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
    };
    let router = ASSETS.into_iter().fold(router, with_asset);
    router.layer(from_fn_with_state(Arc::clone(&dashboard), guarded)).with_state(dashboard)
}

async fn guarded(State(dashboard): State<Shared>, request: Request, next: Next) -> Response {
    let is_asset = ASSETS.iter().any(|(path, ..)| *path == request.uri().path());
    let mut response = match dashboard.guard.check(request.method(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(Refusal::NeedsToken) if is_asset => next.run(request).await,
        Err(Refusal::NeedsToken) => {
            let (status, challenge) = (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]);
            match dashboard.locked_page() {
                Ok(page) if request.method() == Method::GET => {
                    (status, challenge, Html(page)).into_response()
                }
                _ => (status, challenge, Json(json!({ "message": "This needs the token." }))).into_response(),
            }
        }
        Err(Refusal::OtherHost) => {
            let why = "This dashboard does not answer to that name. To add one: weir serve --host NAME\n";
            (StatusCode::MISDIRECTED_REQUEST, why).into_response()
        }
        Err(Refusal::OtherSite) => {
            (StatusCode::FORBIDDEN, "This dashboard takes requests only from its own pages.\n")
                .into_response()
        }
    };
    let headers =
        HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

fn page(make: fn(&Visit<'_>, &Asked) -> Result<Page>) -> MethodRouter<Shared> {
    get(
        move |State(dashboard),
              session: Option<Path<SessionId>>,
              Query::<Asked>(asked),
              headers: HeaderMap| {
            blocking(dashboard, move |dashboard| {
                let asked = Asked { session: session.map(|Path(session)| session), ..asked };
                let (weir, refused_config) = dashboard.workspace();
                let visit = Visit { dashboard, weir: &weir, refused_config };
                let (status, html) = match make(&visit, &asked).and_then(|page| visit.render(page)) {
                    Ok(html) => (StatusCode::OK, html),
                    Err(error) => (status_of(&error), visit.render(pages::error(&error, status_of(&error)))?),
                };
                // An open page asks for itself again and again, and mostly nothing has changed.
                let tag = format!("\"{}\"", &blake3::hash(html.as_bytes()).to_hex()[..24]);
                if status.is_success()
                    && headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag)
                {
                    return Ok((StatusCode::NOT_MODIFIED, [(header::ETAG, tag)]).into_response());
                }
                Ok((status, [(header::ETAG, tag)], Html(html)).into_response())
            })
        },
    )
}

fn document(kind: &'static str, make: fn(&Workspace) -> Result<String>) -> MethodRouter<Shared> {
    get(move |State(dashboard)| {
        blocking(dashboard, move |dashboard| {
            Ok(([(header::CONTENT_TYPE, kind)], make(&dashboard.workspace().0)?).into_response())
        })
    })
}

fn action(act: fn(&Workspace, &Fields) -> Result<Done>) -> MethodRouter<Shared> {
    post(move |State(dashboard), Form::<Fields>(fields)| {
        blocking(dashboard, move |dashboard| {
            let _acting = dashboard.acting.read();
            Ok(match act(&dashboard.workspace().0, &fields) {
                Ok(done) => Json(done).into_response(),
                Err(error) => {
                    let is_usage = Exit::of(&error) == Exit::Usage;
                    let status = if is_usage { StatusCode::BAD_REQUEST } else { StatusCode::CONFLICT };
                    (status, Json(json!({ "message": format!("{error:#}") }))).into_response()
                }
            })
        })
    })
}

fn status(weir: &Workspace) -> Result<String> {
    Ok(serde_json::to_string(&weir.status(&mut weir.look(None, None)?)?)? + "\n")
}

async fn transcript(State(dashboard): State<Shared>, Path(session): Path<SessionId>) -> Response {
    let answer = move |dashboard: &Dashboard| {
        let raw = dashboard.workspace().0.session(session)?.transcript;
        let raw = raw.ok_or_else(|| usage(format!("session {session} has no transcript on this machine")))?;
        let text: String =
            raw.lines().filter_map(weir_runner::harness::readable).map(|it| it + "\n").collect();
        Ok(([(header::CONTENT_TYPE, TEXT)], text).into_response())
    };
    blocking(dashboard, answer).await
}

/// Only the token gets this far. A page that needed it for looking asks for the cookie.
async fn unlock(State(dashboard): State<Shared>, Form(fields): Form<Fields>) -> Response {
    let cookie = fields.cookie.then(|| [(header::SET_COOKIE, dashboard.guard.cookie())]);
    (cookie, Json(json!({ "message": "Unlocked." }))).into_response()
}

async fn blocking(
    dashboard: Shared,
    answer: impl FnOnce(&Dashboard) -> Result<Response> + Send + 'static,
) -> Response {
    let answered = tokio::task::spawn_blocking(move || answer(&dashboard)).await;
    let failed = |error: anyhow::Error| (status_of(&error), format!("{error:#}\n")).into_response();
    answered.unwrap_or_else(|panic| Err(panic.into())).unwrap_or_else(failed)
}

fn status_of(error: &anyhow::Error) -> StatusCode {
    if Exit::of(error) == Exit::Usage { StatusCode::NOT_FOUND } else { StatusCode::INTERNAL_SERVER_ERROR }
}
