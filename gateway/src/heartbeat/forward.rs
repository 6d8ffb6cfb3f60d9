//! The route of `berth forward`: checks the token, and hands the socket to the previews' runtime.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::response::Response;
use berth_shared::error::quote;
use berth_shared::methods::{Call, Forward};
use berth_shared::{Code, Error, Result};
use bytes::Bytes;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, UnixStream};
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use super::HeartbeatState;
use super::accept::Transport;
use super::http::{authorize, refusal};
use crate::bridge::ForwardRequest;

/// Answers with the upgrade to a WebSocket, of which this plane reads nothing.
pub async fn hand_over(
    State(state): State<Arc<HeartbeatState>>,
    Extension(transport): Extension<Transport>,
    Path(port): Path<String>,
    request: Request,
) -> Response {
    accept(&state, transport, &port, request).unwrap_or_else(refusal)
}

fn accept(
    state: &HeartbeatState,
    transport: Transport,
    port: &str,
    mut request: Request,
) -> Result<Response> {
    let grant = authorize(state, &transport, &request)?.ok_or_else(|| {
        Error::new(Code::Unauthorized, "a forward needs a token")
            .hint("send `Authorization: Bearer TOKEN`")
    })?;
    let port = port.parse().map_err(|_| Error::invalid(format!("{} is no port", quote(port))))?;
    grant.permit(&Call::Forward(Forward { port }))?;
    let response = create_response_with_body(&request, Body::empty)
        .map_err(|cause| Error::new(Code::InvalidRequest, cause.to_string()))?;
    transport.log_in(&grant)?;
    let place = state.forwards.clone().try_reserve_owned().map_err(|_| {
        Error::new(Code::Busy, "too many forwarded connections are opening").hint("try again")
    })?;
    let admission = match transport {
        Transport::Network { admission, .. } => Some(admission),
        Transport::Owner => None,
    };
    let upgrading = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        if let Some((socket, unread)) = upgrading.await.ok().and_then(take_socket) {
            place.send(ForwardRequest { port: port.get(), grant, socket, unread, admission });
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
