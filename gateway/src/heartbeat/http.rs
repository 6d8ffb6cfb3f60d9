//! The HTTP routes, and the upgrade to a WebSocket.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use berth_shared::methods::{FORWARD_ROUTE, HOSTS_ROUTE, RELAYED_HEADER};
use berth_shared::stats::Status;
use berth_shared::{Code, Error, Result, pacing};
use serde_json::json;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::accept::Transport;
use super::connection::Connection;
use super::socket::{self, SocketHandler};
use super::{HeartbeatState, handover, metrics, page};
use crate::auth::Grant;
use crate::bridge::Outbox;
use crate::inbound::{Caller, origin};

const NO_STORE: [(HeaderName, &str); 1] = [(header::CACHE_CONTROL, "no-store")];

/// All routes: the probes, `/metrics`, `/ws`, `/forward`, `/hosts`, the web client and `more`, with and
/// without the base path.
pub fn router(state: Arc<HeartbeatState>, more: Router) -> Router {
    let base_path = state.config.base_path.clone();
    let routes = Router::new()
        .route("/healthz", get(async || (NO_STORE, Json(json!({ "status": "ok" })))))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
        .route("/ws", get(log_in))
        .route(&format!("{FORWARD_ROUTE}{{port}}"), get(handover::forward))
        .route(&format!("{HOSTS_ROUTE}{{host}}/{{*route}}"), get(handover::relay))
        .with_state(state)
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

async fn ready(State(state): State<Arc<HeartbeatState>>) -> Response {
    let readiness = state.health.readiness();
    let status = match readiness.status {
        Status::Ok | Status::Degraded => StatusCode::OK,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    (status, NO_STORE, Json(readiness)).into_response()
}

async fn scrape(
    State(state): State<Arc<HeartbeatState>>,
    Extension(transport): Extension<Transport>,
    request: Request,
) -> Response {
    let grant = authorize(&state, &transport, &request).and_then(|grant| {
        grant.ok_or_else(|| {
            Error::new(Code::Unauthorized, "metrics need a token")
                .hint("send `Authorization: Bearer TOKEN`; a read-only one will do")
        })
    });
    match async { metrics::scrape(&state, grant?).await }.await {
        Ok(text) => {
            (NO_STORE, [(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response()
        }
        Err(error) => refusal(error),
    }
}

async fn log_in(
    State(state): State<Arc<HeartbeatState>>,
    Extension(transport): Extension<Transport>,
    request: Request,
) -> Response {
    let admitted = authorize(&state, &transport, &request).and_then(|grant| {
        grant.iter().try_for_each(|grant| transport.log_in(grant)).map(|()| grant)
    });
    match admitted {
        Ok(grant) => {
            let paced = asks_for(&request, pacing::QUERY);
            let compresses = paced && asks_for(&request, pacing::DEFLATE_QUERY);
            let is_relayed = request.headers().contains_key(RELAYED_HEADER);
            let response = upgrade(state.clone(), request, move |outbox| {
                if paced {
                    outbox.start_pacing();
                }
                if compresses {
                    outbox.compression.start(state.compressors.clone());
                }
                Connection::new(state, transport, outbox, grant, is_relayed)
            });
            (paced.then_some([(pacing::HEADER, "1")]), response).into_response()
        }
        Err(error) => refusal(error),
    }
}

/// Whether the request's query has this `name=value`.
pub(super) fn asks_for(request: &Request, option: &str) -> bool {
    request.uri().query().unwrap_or_default().split('&').any(|pair| pair == option)
}

/// Answers a request with the upgrade to a WebSocket, which the handler that `begin` makes then
/// serves.
pub fn upgrade<D: SocketHandler + 'static>(
    state: Arc<HeartbeatState>,
    mut request: Request,
    begin: impl FnOnce(Arc<Outbox>) -> Arc<D> + Send + 'static,
) -> Response {
    let response = match create_response_with_body(&request, axum::body::Body::empty) {
        Ok(response) => response,
        Err(cause) => return refusal(Error::new(Code::InvalidRequest, cause.to_string())),
    };
    let transport = request.extensions_mut().remove::<Transport>();
    let transport = transport.expect("every request is given its transport");
    let upgrading = hyper::upgrade::on(&mut request);
    tokio::spawn(transport.run(async move {
        if let Ok(upgraded) = upgrading.await {
            socket::serve(&state, upgraded, begin).await;
        }
    }));
    response
}

/// The grant that a socket starts with; none if it has to log in.
pub(super) fn authorize(
    state: &HeartbeatState,
    transport: &Transport,
    request: &Request,
) -> Result<Option<Arc<Grant>>> {
    let text =
        |name| request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let caller = caller(state, transport, request);
    let client = caller.address;
    if let Some(origin) = text(header::ORIGIN) {
        origin::check(&origin, &caller, &state.config).inspect_err(|error| {
            tracing::warn!(%client, "{error}");
            state.setup.refused_origin(&origin);
        })?;
    }
    // A scrape every few seconds is not worth a line.
    if matches!(transport, Transport::Network { .. })
        && request.headers().contains_key(header::UPGRADE)
    {
        tracing::info!(%client, "a client connected");
    }
    // Other schemes are a proxy's business: a browser sends its Basic credentials here too.
    let authorization = text(header::AUTHORIZATION).unwrap_or_default();
    match (authorization.split_once(' '), transport) {
        (Some((scheme, token)), _) if scheme.eq_ignore_ascii_case("bearer") => {
            state.keyring.find(token.trim()).map(Some)
        }
        (_, Transport::Owner) => Ok(Some(Grant::owner())),
        _ => Ok(None),
    }
}

fn caller(state: &HeartbeatState, transport: &Transport, request: &Request) -> Caller {
    let Transport::Network { peer, .. } = transport else {
        return Caller::of(Ipv4Addr::LOCALHOST.into(), request.headers(), &[]);
    };
    let caller = Caller::of(*peer, request.headers(), &state.config.trusted_proxies);
    if caller.disbelieved {
        state.setup.saw_untrusted_proxy(caller.address);
    }
    caller
}

pub(super) fn refusal(error: Error) -> Response {
    let status = match error.code {
        Code::InvalidRequest | Code::InvalidParams => StatusCode::BAD_REQUEST,
        Code::Unauthorized => StatusCode::UNAUTHORIZED,
        Code::Forbidden | Code::OriginRefused => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    let challenge =
        (error.code == Code::Unauthorized).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    (status, NO_STORE, challenge, Json(json!({ "error": error }))).into_response()
}
