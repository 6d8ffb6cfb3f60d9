//! The HTTP routes, and the upgrade to a WebSocket.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use berth_shared::stats::Status;
use berth_shared::{Code, Error, Result, pacing};
use serde_json::json;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::accept::Door;
use super::connection::Connection;
use super::forwarded::Caller;
use super::socket::{self, Dialogue};
use super::{Front, Outbox, metrics, origin, page};
use crate::auth::Grant;

const NO_STORE: [(HeaderName, &str); 1] = [(header::CACHE_CONTROL, "no-store")];

pub fn router(front: Arc<Front>, more: Router) -> Router {
    let base_path = front.config.base_path.clone();
    let routes = Router::new()
        .route("/healthz", get(async || (NO_STORE, Json(json!({ "status": "ok" })))))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
        .route("/ws", get(log_in))
        .with_state(front)
        .merge(more)
        .merge(page::router());
    // The routes answer without the prefix too, for a proxy that strips it.
    let routes = if base_path.is_empty() {
        routes
    } else {
        let folder = format!("{base_path}/");
        let redirect = Redirect::permanent(&folder);
        routes.clone().nest(&folder, routes).route(&base_path, get(async move || redirect))
    };
    routes.fallback(async || refusal(Error::new(Code::NotFound, "there is no such page")))
}

async fn ready(State(front): State<Arc<Front>>) -> Response {
    let readiness = front.health.readiness();
    let status = match readiness.status {
        Status::Ok | Status::Degraded => StatusCode::OK,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    (status, NO_STORE, Json(readiness)).into_response()
}

async fn scrape(
    State(front): State<Arc<Front>>,
    Extension(door): Extension<Door>,
    request: Request,
) -> Response {
    let grant = admit(&front, &door, &request).and_then(|grant| {
        grant.ok_or_else(|| {
            Error::new(Code::Unauthorized, "metrics need a token")
                .hint("send `Authorization: Bearer TOKEN`; a read-only one will do")
        })
    });
    match async { metrics::scrape(&front, grant?).await }.await {
        Ok(text) => {
            (NO_STORE, [(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response()
        }
        Err(error) => refusal(error),
    }
}

async fn log_in(
    State(front): State<Arc<Front>>,
    Extension(door): Extension<Door>,
    request: Request,
) -> Response {
    let admitted = admit(&front, &door, &request)
        .and_then(|grant| grant.iter().try_for_each(|grant| door.log_in(grant)).map(|()| grant));
    match admitted {
        Ok(grant) => {
            let query = request.uri().query().unwrap_or_default();
            let paced = query.split('&').any(|pair| pair == pacing::QUERY);
            let response = upgrade(front.clone(), request, move |outbox| {
                if paced {
                    outbox.start_pacing();
                }
                Connection::new(front, door, outbox, grant)
            });
            (paced.then_some([(pacing::HEADER, "1")]), response).into_response()
        }
        Err(error) => refusal(error),
    }
}

/// Turns a request into a WebSocket, on which the dialogue that `begin` makes is held.
pub fn upgrade<D: Dialogue + 'static>(
    front: Arc<Front>,
    mut request: Request,
    begin: impl FnOnce(Arc<Outbox>) -> Arc<D> + Send + 'static,
) -> Response {
    let response = match create_response_with_body(&request, axum::body::Body::empty) {
        Ok(response) => response,
        Err(cause) => return refusal(Error::new(Code::InvalidRequest, cause.to_string())),
    };
    let door = request.extensions_mut().remove::<Door>().expect("every request is given its door");
    let upgrading = hyper::upgrade::on(&mut request);
    tokio::spawn(door.run(async move {
        if let Ok(upgraded) = upgrading.await {
            socket::serve(&front, upgraded, begin).await;
        }
    }));
    response
}

/// The grant that a socket starts with; none if it has to log in.
fn admit(front: &Front, door: &Door, request: &Request) -> Result<Option<Arc<Grant>>> {
    let text =
        |name| request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let caller = caller(front, door, request);
    let client = caller.address;
    if let Some(origin) = text(header::ORIGIN) {
        origin::check(&origin, &caller, &front.config).inspect_err(|error| {
            tracing::warn!(%client, "{error}");
            front.setup.refused_origin(&origin);
        })?;
    }
    // A scrape every few seconds is not worth a line.
    if matches!(door, Door::Network { .. }) && request.headers().contains_key(header::UPGRADE) {
        tracing::info!(%client, "a client connected");
    }
    // Other schemes are a proxy's business: a browser sends its Basic credentials here too.
    let authorization = text(header::AUTHORIZATION).unwrap_or_default();
    match (authorization.split_once(' '), door) {
        (Some((scheme, token)), _) if scheme.eq_ignore_ascii_case("bearer") => {
            front.keyring.find(token.trim()).map(Some)
        }
        (_, Door::Owner) => Ok(Some(Grant::owner())),
        _ => Ok(None),
    }
}

fn caller(front: &Front, door: &Door, request: &Request) -> Caller {
    let Door::Network { peer, .. } = door else {
        return Caller::of(Ipv4Addr::LOCALHOST.into(), request.headers(), &[]);
    };
    let caller = Caller::of(*peer, request.headers(), &front.config.trusted_proxies);
    if caller.disbelieved {
        front.setup.saw_untrusted_proxy(caller.address);
    }
    caller
}

fn refusal(error: Error) -> Response {
    let status = match error.code {
        Code::InvalidRequest => StatusCode::BAD_REQUEST,
        Code::Unauthorized => StatusCode::UNAUTHORIZED,
        Code::Forbidden | Code::OriginRefused => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    let challenge =
        (error.code == Code::Unauthorized).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    (status, NO_STORE, challenge, Json(json!({ "error": error }))).into_response()
}
