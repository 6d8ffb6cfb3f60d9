//! The routes whose sockets another runtime serves: those of `berth forward`, and those to other hosts.

use std::num::NonZeroU16;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::response::Response;
use berth_shared::error::quote;
use berth_shared::methods::{FORWARD_ROUTE, FORWARD_WORKTREE, RELAYED_HEADER};
use berth_shared::{Code, Error, Result, pacing};
use bytes::Bytes;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::HeartbeatState;
use super::accept::Transport;
use super::http::{asks_for, authorize, refusal};
use crate::bridge::{ForwardRequest, Handover, RelayRequest};

/// `/forward/PORT`, for the previews' runtime.
pub async fn forward(
    State(state): State<Arc<HeartbeatState>>,
    Extension(transport): Extension<Transport>,
    Path(port): Path<String>,
    request: Request,
) -> Response {
    let accept = || {
        let grant = authorize(&state, &transport, &request)?.ok_or_else(|| {
            Error::new(Code::Unauthorized, "a forward needs a token")
                .hint("send `Authorization: Bearer TOKEN`")
        })?;
        let port = parse_port(&port)?.get();
        let mut query = request.uri().query().unwrap_or_default().split('&');
        let worktree = match query.find_map(|pair| pair.strip_prefix(FORWARD_WORKTREE)) {
            Some("") => Some(None),
            Some(id) => Some(Some(id.parse()?)),
            None => None,
        };
        grant.permit_full()?;
        transport.log_in(&grant)?;
        let describe = move |handover| ForwardRequest { port, worktree, grant, handover };
        hand_over(&state.forwards, transport, request, describe)
    };
    accept().unwrap_or_else(refusal)
}

/// `/hosts/NAME/ROUTE`, for the relay's runtime.
///
/// The upgrade is answered before the host has been reached. A browser opens one WebSocket to a
/// server at a time, so waiting here for a host that is gone would hold up all others.
pub async fn relay(
    State(state): State<Arc<HeartbeatState>>,
    Extension(transport): Extension<Transport>,
    Path((host, route)): Path<(String, String)>,
    request: Request,
) -> Response {
    let accept = || {
        let grant = authorize(&state, &transport, &request)?;
        if request.headers().contains_key(RELAYED_HEADER) {
            return Err(Error::new(
                Code::Forbidden,
                "a relay does not lead to the hosts of its hosts",
            ));
        }
        let route = format!("/{route}");
        let route = match route.strip_prefix(FORWARD_ROUTE) {
            Some(port) => format!("{FORWARD_ROUTE}{}", parse_port(port)?),
            None if route != "/ws" => {
                return Err(Error::new(Code::NotFound, "only /ws and /forward/PORT are relayed"));
            }
            None => {
                let options = [pacing::QUERY, pacing::DEFLATE_QUERY].into_iter();
                let asked: Vec<_> = options.filter(|option| asks_for(&request, option)).collect();
                format!("{route}?{}", asked.join("&"))
            }
        };
        grant.iter().try_for_each(|grant| grant.permit_full())?;
        let describe = move |handover| RelayRequest { host, route, grant, handover };
        hand_over(&state.relays, transport, request, describe)
    };
    accept().unwrap_or_else(refusal)
}

fn parse_port(text: &str) -> Result<NonZeroU16> {
    text.parse().map_err(|_| Error::invalid(format!("{} is no port", quote(text))))
}

/// Answers with the upgrade to a WebSocket, of which this plane reads nothing.
fn hand_over<T: Send + 'static>(
    queue: &mpsc::Sender<T>,
    transport: Transport,
    mut request: Request,
    describe: impl FnOnce(Handover) -> T + Send + 'static,
) -> Result<Response> {
    let response = create_response_with_body(&request, Body::empty)
        .map_err(|cause| Error::new(Code::InvalidRequest, cause.to_string()))?;
    let slot = queue.clone().try_reserve_owned().map_err(|_| {
        Error::new(Code::Busy, "too many such connections are opening").hint("try again")
    })?;
    let admission = match transport {
        Transport::Network { admission, .. } => Some(admission),
        Transport::Owner => None,
    };
    let upgrading = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        if let Some((socket, unread)) = upgrading.await.ok().and_then(take_socket) {
            slot.send(describe(Handover { socket, unread, admission }));
        }
    });
    Ok(response)
}

/// Takes the socket off this runtime, with what has been read past the request.
fn take_socket(upgraded: Upgraded) -> Option<(OwnedFd, Bytes)> {
    match upgraded.downcast::<TokioIo<TcpStream>>() {
        Ok(parts) => Some((parts.io.into_inner().into_std().ok()?.into(), parts.read_buf)),
        Err(upgraded) => {
            let parts = upgraded.downcast::<TokioIo<UnixStream>>().ok()?;
            Some((parts.io.into_inner().into_std().ok()?.into(), parts.read_buf))
        }
    }
}
