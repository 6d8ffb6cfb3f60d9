//! What the proxy answers in the app's place. None of it holds any text of a request.

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, Response, StatusCode, header};

use crate::inbound::header_items;

const PAGE: &str = include_str!("pages/page.html");
const WAITING_SCRIPT: &str = include_str!("pages/waiting.js");
const CLEARING_SCRIPT: &str = include_str!("pages/clearing.js");
const RETIRING_SCRIPT: &str = include_str!("pages/retiring.js");
/// Names the refusal, by which a script tells it from an answer of the app.
const REFUSAL_HEADER: &str = "berth-preview";

/// What the one who asks can make use of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Page,
    /// A browser is looking for a new version of the origin's service worker.
    ServiceWorker,
    Text,
}

impl Form {
    pub fn of(headers: &HeaderMap) -> Self {
        if headers.contains_key("service-worker") {
            Self::ServiceWorker
        } else if header_items(headers, header::ACCEPT).next() == Some("text/html") {
            Self::Page
        } else {
            Self::Text
        }
    }
}

/// Why a request does not get the app's answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    Malformed,
    NoPreview,
    NoAccess,
    StaleLink,
    ForeignOrigin,
    Busy,
    /// The app is on another host, which does not answer.
    HostGone,
    /// With the app's port, as is `NotHttp`.
    Waiting(u16),
    NotHttp(u16),
}

impl Refusal {
    pub fn response(self, form: Form) -> Response<Body> {
        const OPEN_AGAIN: &str = "Open the preview from Berth again, or ask for a new link.";
        let (status, name, title, advice) = match self {
            Self::Malformed => (400, "malformed", "A preview takes no such request".into(), ""),
            Self::NoPreview => (404, "not_found", "There is no preview here".into(), OPEN_AGAIN),
            Self::NoAccess => (401, "unauthorized", "This preview needs a link".into(), OPEN_AGAIN),
            Self::StaleLink => {
                (401, "unauthorized", "This link has been used, or has expired".into(), OPEN_AGAIN)
            }
            Self::ForeignOrigin => (
                403,
                "origin_refused",
                "Pages of other origins may not use this preview".into(),
                "If this is its own page, a proxy in front must pass Host on, with its port.",
            ),
            Self::Busy => {
                (503, "busy", "This preview has too many connections".into(), "Try again.")
            }
            Self::HostGone => (
                503,
                "waiting",
                "Waiting for the host of this preview".into(),
                "It does not answer. This page loads by itself when it is back.",
            ),
            Self::Waiting(port) => (
                503,
                "waiting",
                format!("Waiting for port {port}"),
                "Start the dev server in the same worktree, and this page loads by itself.",
            ),
            Self::NotHttp(port) => (
                502,
                "bad_answer",
                format!("Port {port} gave no HTTP answer"),
                "See its terminal. For TLS or another protocol, use berth forward.",
            ),
        };
        let status = StatusCode::from_u16(status).expect("they are all valid");
        let mut response = match form {
            // An earlier preview's worker may answer for the whole origin, links included, and only
            // another version of itself can end it.
            Form::ServiceWorker if matches!(self, Self::NoAccess | Self::NoPreview) => {
                plain(StatusCode::OK, "text/javascript", RETIRING_SCRIPT.to_owned())
            }
            Form::Page => {
                let is_waiting = matches!(self, Self::Waiting(_) | Self::HostGone);
                page(status, &title, advice, if is_waiting { WAITING_SCRIPT } else { "" })
            }
            _ => plain(status, "text/plain", format!("{title}. {advice}\n")),
        };
        response.headers_mut().insert(REFUSAL_HEADER, HeaderValue::from_static(name));
        response
    }
}

/// The page that empties its origin's storage, and then goes where its link leads.
pub fn clearing(with_cookies: bool) -> Response<Body> {
    let script = format!("{CLEARING_SCRIPT}void enter({with_cookies});");
    page(StatusCode::OK, "Opening the preview", "", &script)
}

fn page(status: StatusCode, title: &str, advice: &str, script: &str) -> Response<Body> {
    let page = PAGE.replace("TITLE", title).replace("ADVICE", advice).replace("SCRIPT", script);
    plain(status, "text/html; charset=utf-8", page)
}

/// A response that no cache keeps, and whose address is no referrer.
pub fn plain(status: StatusCode, content_type: &'static str, body: String) -> Response<Body> {
    let response = Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, content_type)
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::REFERRER_POLICY, "no-referrer");
    response.body(body.into()).expect("the headers are valid")
}
