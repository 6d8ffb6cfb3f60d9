//! One encrypted WebSocket, on the heartbeat plane: the handshake, `status.get`, and a queue for
//! all the rest. Nothing here waits.

use std::sync::{Arc, Mutex, MutexGuard};

use berth_shared::{Code, Error, limits};
use bytes::Bytes;
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::line::Line;
use super::native::NativeClient;
use super::peer::{Inbox, Work};
use super::wire::channel::{self, Channel, Heard, Message, Refusal, Secret};
use super::wire::envelope::{self, Failure, Request};
use super::{Adapter, status};
use crate::auth::Grant;
use crate::auth::replay::Rejection;
use crate::bridge::Outbox;
use crate::heartbeat::{self, CloseReason, SocketHandler};

/// The close after which clients connect again. After 4001 they ask for a new pairing.
const TRY_AGAIN: u16 = 1013;
/// The close with which the heartbeat plane ends a socket that does not read its replies.
const UNREAD: u16 = 1008;

/// The state of one Orca client's WebSocket, from its handshake on.
pub(super) struct Socket {
    adapter: Arc<Adapter>,
    connection: heartbeat::Transport,
    outbox: Arc<Outbox>,
    channel: Mutex<Channel>,
    admitted: SetOnce<Client>,
    closed: CancellationToken,
}

/// A client whose token was good.
struct Client {
    grant: Arc<Grant>,
    inbox: Inbox,
    line: Line,
}

impl Socket {
    pub fn new(
        adapter: Arc<Adapter>,
        connection: heartbeat::Transport,
        outbox: Arc<Outbox>,
    ) -> Arc<Self> {
        outbox.pace_by_pongs();
        let (channel, admitted, closed) = Default::default();
        Arc::new(Self { adapter, connection, outbox, channel, admitted, closed })
    }

    fn hear(&self, message: Message<'_>) -> Result<(), CloseReason> {
        let keyring = &self.adapter.heartbeat_state.keyring;
        let is_known = keyring.is_complete();
        let Some(secret) = keyring.server_key.get() else {
            return Err(match is_known {
                true => close_reason(channel::BAD_HANDSHAKE, Code::Unauthorized),
                false => close_reason(TRY_AGAIN, Code::StorageStalled),
            });
        };
        let heard = self.channel().hear(*secret, message).map_err(|refusal| match refusal {
            Refusal::BadHandshake => close_reason(channel::BAD_HANDSHAKE, Code::InvalidRequest),
            Refusal::BadAuth => close_reason(channel::BAD_HANDSHAKE, Code::InvalidParams),
            Refusal::Unreadable => close_reason(channel::UNREADABLE, Code::InvalidRequest),
            Refusal::Exhausted => close_reason(TRY_AGAIN, Code::LimitReached),
        })?;
        match (heard, self.admitted.get()) {
            (Heard::Hello(ready), _) => self.outbox.send_first(ready),
            (Heard::Token(token), _) => self.authenticate(&token, *secret)?,
            (Heard::Text(text), Some(client)) => self.request(&text, client),
            // Input cannot be dropped in silence, so the socket goes with it.
            (Heard::Binary(frame), Some(Client { inbox, .. })) => inbox
                .push(frame.len(), Work::Frame(frame))
                .then_some(())
                .ok_or_else(|| close_reason(TRY_AGAIN, Code::Busy))?,
            _ => {}
        }
        Ok(())
    }

    fn authenticate(&self, token: &str, server_secret: [u8; 32]) -> Result<(), CloseReason> {
        let keyring = &self.adapter.heartbeat_state.keyring;
        let grant = keyring.find_for_orca(token).map_err(|error| match error.code {
            Code::Unauthorized => close_reason(channel::BAD_HANDSHAKE, error.code),
            code => close_reason(TRY_AGAIN, code),
        })?;
        let secret = self.channel().secret().cloned().expect("the token came encrypted");
        let ticket = match &secret {
            Secret::Shared(cipher) => {
                let added =
                    keyring.connections.add(&grant.token, cipher.fingerprint(server_secret));
                Some(added.map_err(|rejection| rejected(&grant, rejection))?)
            }
            // The server's nonce is in its keys, so there is no replay to look out for.
            Secret::Counted(_) => None,
        };
        self.connection.log_in(&grant).map_err(|error| close_reason(TRY_AGAIN, error.code))?;
        self.outbox.set_grant(&grant);
        let line = Line::new(self.adapter.clone(), self.outbox.clone(), secret.clone());
        line.send_first(&secret.authenticated());
        let native = NativeClient::new(self.adapter.clone(), grant.clone(), self.closed.clone());
        let inbox = Inbox::open(native, line.clone(), ticket);
        let _ = self.admitted.set(Client { grant, inbox, line });
        Ok(())
    }

    fn request(&self, text: &[u8], Client { grant, inbox, line }: &Client) {
        let (id, outcome) = match Request::parse(text) {
            Err((id, failure)) => (id, Err(failure)),
            Ok(request) if request.method == status::METHOD => {
                (request.id, Ok(status::status(&self.adapter, grant)))
            }
            Ok(request) => {
                match (request.id.clone(), inbox.push(text.len(), Work::Request(request))) {
                    (_, true) => return,
                    (id, false) => (id, Err(Failure::busy())),
                }
            }
        };
        let reply = envelope::reply(&self.adapter.runtime_id, &id, outcome);
        line.send_first(&reply);
    }

    /// Empty before the hello.
    fn refusal(&self, text: &str) -> String {
        self.channel().secret().map(|secret| secret.seal_refusal(text)).unwrap_or_default()
    }

    fn channel(&self) -> MutexGuard<'_, Channel> {
        self.channel.lock().expect("no holder panics")
    }
}

impl SocketHandler for Socket {
    fn handle_text(self: &Arc<Self>, text: &str) -> Result<(), CloseReason> {
        self.hear(Message::Text(text.as_bytes()))
    }

    fn handle_binary(self: &Arc<Self>, bytes: Bytes) -> Result<(), CloseReason> {
        self.hear(Message::Binary(&bytes))
    }

    async fn lapsed(&self) -> CloseReason {
        match tokio::time::timeout(limits::HANDSHAKE_DEADLINE, self.admitted.wait()).await {
            Ok(client) => close_reason(channel::BAD_HANDSHAKE, client.grant.lapsed().await.code),
            Err(_) => close_reason(channel::SLOW_HANDSHAKE, Code::Timeout),
        }
    }

    fn closed(&self) -> &CancellationToken {
        &self.closed
    }

    fn parting(&self, CloseReason { code, error }: &CloseReason) -> (u16, String) {
        let text = match error.as_ref().map(|error| error.code) {
            _ if self.admitted.initialized() => String::new(),
            Some(Code::Unauthorized) => self.refusal(channel::UNAUTHORIZED),
            Some(Code::InvalidParams) => self.refusal(channel::BAD_AUTH),
            _ => String::new(),
        };
        (if *code == UNREAD { TRY_AGAIN } else { *code }, text)
    }
}

/// Logs why a connection with a good token is refused, and returns its close.
fn rejected(grant: &Grant, rejection: Rejection) -> CloseReason {
    let token = &grant.token.id;
    match rejection {
        // A copy may have overtaken the real client, which then comes back with a new key.
        Rejection::Replayed => {
            tracing::warn!(%token, "refused a replay of a connection of Orca's");
            close_reason(TRY_AGAIN, Code::AlreadyExists)
        }
        Rejection::Full => {
            tracing::warn!(
                %token,
                "no more of Orca's connections can be remembered; revoke the token and pair again"
            );
            close_reason(channel::BAD_HANDSHAKE, Code::Unauthorized)
        }
    }
}

/// A close, with the name of an error as its reason.
fn close_reason(code: u16, reason: Code) -> CloseReason {
    CloseReason { code, error: Some(Error::new(reason, "")) }
}
