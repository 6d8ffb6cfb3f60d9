//! A client that speaks Orca's protocol. It shares no code with the adapter.

use std::collections::VecDeque;
use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use berth_loadtest::websocket::{self, WebSocket};
use berth_shared::ids::random;
use crypto_box::aead::Aead;
use crypto_box::{PublicKey, SalsaBox, SecretKey};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio_tungstenite::tungstenite::Message;

use crate::support::*;

/// The result of a call, or its error.
pub type Answer = Result<Value, Value>;

fn answer(mut reply: Value) -> Answer {
    assert!(reply["_meta"]["runtimeId"].is_string(), "{reply}");
    if reply["ok"] == true { Ok(reply["result"].take()) } else { Err(reply["error"].take()) }
}

pub fn code(answer: Answer) -> String {
    answer.expect_err("the call has to fail")["code"].as_str().unwrap().to_owned()
}

/// Runs `berth orca pair`, and returns the offer in its link with the token's `id`.
pub async fn pair(server: &Server, flags: &[&str]) -> Value {
    let printed = cli(server, &[&["orca", "pair"], flags].concat()).await;
    let code = printed["url"].as_str().unwrap().strip_prefix("orca://pair?code=").unwrap();
    let mut offer: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(code).unwrap()).unwrap();
    offer["id"] = printed["id"].clone();
    offer
}

/// The file by which Orca's CLI finds a server.
pub fn metadata(server: &Server) -> Option<Value> {
    let text = std::fs::read(server.runtime_dir().orca().join("orca-runtime.json")).ok()?;
    Some(serde_json::from_slice(&text).unwrap())
}

/// Sends one line on the unix socket, and returns the reply.
pub async fn exchange(server: &Server, line: &[u8]) -> Value {
    let metadata = metadata(server).unwrap();
    let path = metadata["transports"][0]["endpoint"].as_str().unwrap();
    let mut socket = UnixStream::connect(path).await.unwrap();
    // The server hangs up on a line that is too long, after its reply.
    let _ = socket.write_all(&[line, b"\n"].concat()).await;
    let mut lines = BufReader::new(socket).lines();
    loop {
        let line = patiently("a reply", lines.next_line()).await.unwrap().unwrap();
        let reply: Value = serde_json::from_str(&line).unwrap();
        if reply["_keepalive"] != true {
            assert_eq!(reply["_meta"]["runtimeId"], metadata["runtimeId"]);
            return reply;
        }
    }
}

pub async fn local(server: &Server, method: &str, params: Value) -> Answer {
    local_with_key(server, method, params, None).await
}

/// With a `key`, as the CLI sends a call that it may repeat.
pub async fn local_with_key(
    server: &Server,
    method: &str,
    params: Value,
    key: Option<&str>,
) -> Answer {
    let token = &metadata(server).unwrap()["authToken"];
    let request = json!({ "id": "one", "authToken": token, "method": method, "params": params, "orchestrationRequestId": key });
    answer(exchange(server, request.to_string().as_bytes()).await)
}

#[derive(Debug, PartialEq)]
pub enum Received {
    Json(Value),
    Frame { opcode: u8, stream: u32, seq: u64, payload: Vec<u8> },
    Closed(Option<u16>),
}

pub struct Remote {
    pub socket: WebSocket,
    cipher: SalsaBox,
    last_id: u32,
    /// What came while something else was awaited.
    unread: VecDeque<Received>,
    /// Every message as it was sent, from the hello on.
    pub recording: Vec<Message>,
}

impl Remote {
    /// Comes from another origin, as Orca's page does.
    pub async fn dial(server: &Server) -> WebSocket {
        Self::dial_at(server.address()).await
    }

    async fn dial_at(address: SocketAddr) -> WebSocket {
        websocket::open(address, "/orca", &[("origin", "http://localhost:1")]).await.unwrap()
    }

    /// Takes the first half of the handshake.
    pub async fn greet(server: &Server, offer: &Value) -> Self {
        Self::greet_at(server.address(), offer).await
    }

    async fn greet_at(address: SocketAddr, offer: &Value) -> Self {
        let (mut socket, secret) = (Self::dial_at(address).await, SecretKey::from(random::<32>()));
        let hello = json!({ "type": "e2ee_hello", "publicKeyB64": BASE64_STANDARD.encode(secret.public_key()) });
        let hello = Message::text(hello.to_string());
        socket.send(hello.clone()).await.unwrap();
        assert_eq!(
            websocket::next_json(&mut socket).await.unwrap(),
            Some(json!({ "type": "e2ee_ready" }))
        );
        let key = BASE64_STANDARD.decode(offer["publicKeyB64"].as_str().unwrap()).unwrap();
        let cipher = SalsaBox::new(&PublicKey::from_slice(&key).unwrap(), &secret);
        Self { socket, cipher, last_id: 0, unread: VecDeque::new(), recording: vec![hello] }
    }

    pub async fn connect(server: &Server, offer: &Value) -> Self {
        Self::connect_at(server.address(), offer).await
    }

    pub async fn connect_at(address: SocketAddr, offer: &Value) -> Self {
        let mut remote = Self::greet_at(address, offer).await;
        remote.send(json!({ "type": "e2ee_auth", "deviceToken": offer["deviceToken"] })).await;
        assert_eq!(remote.receive().await, Received::Json(json!({ "type": "e2ee_authenticated" })));
        remote
    }

    pub fn seal(&self, plain: &[u8]) -> Vec<u8> {
        let nonce = random::<24>();
        [&nonce[..], &self.cipher.encrypt(&nonce.into(), plain).unwrap()].concat()
    }

    pub async fn send(&mut self, message: Value) {
        let sealed = BASE64_STANDARD.encode(self.seal(message.to_string().as_bytes()));
        self.transmit(Message::text(sealed)).await;
    }

    pub async fn frame(&mut self, opcode: u8, stream: u32, payload: impl ToString) {
        let header = [&[b't', 1, opcode, 0], &stream.to_le_bytes()[..], &[0; 8]].concat();
        let sealed = self.seal(&[header, payload.to_string().into_bytes()].concat());
        self.transmit(Message::binary(sealed)).await;
    }

    async fn transmit(&mut self, message: Message) {
        self.recording.push(message.clone());
        self.socket.send(message).await.unwrap();
    }

    pub async fn receive(&mut self) -> Received {
        self.find(|_| true).await
    }

    /// The first message that is wanted. The others stay for later.
    pub async fn find(&mut self, is_wanted: impl Fn(&Received) -> bool) -> Received {
        if let Some(index) = self.unread.iter().position(&is_wanted) {
            return self.unread.remove(index).unwrap();
        }
        loop {
            match patiently("a message", self.read()).await {
                received if is_wanted(&received) => return received,
                Received::Closed(code) => panic!("closed with {code:?} after {:?}", self.unread),
                received => self.unread.push_back(received),
            }
        }
    }

    async fn read(&mut self) -> Received {
        let open = |sealed: &[u8]| self.cipher.decrypt(sealed[..24].into(), &sealed[24..]).unwrap();
        loop {
            return match self.socket.next().await {
                Some(Ok(Message::Text(text))) => Received::Json(
                    serde_json::from_slice(&open(&BASE64_STANDARD.decode(text).unwrap())).unwrap(),
                ),
                Some(Ok(Message::Binary(sealed))) => {
                    let plain = open(&sealed);
                    let word =
                        |at: usize| u32::from_le_bytes(plain[at..at + 4].try_into().unwrap());
                    assert_eq!(plain[..2], [b't', 1]);
                    let seq = u64::from(word(8)) << 32 | u64::from(word(12));
                    Received::Frame {
                        opcode: plain[2],
                        stream: word(4),
                        seq,
                        payload: plain[16..].to_vec(),
                    }
                }
                Some(Ok(Message::Close(frame))) => {
                    Received::Closed(frame.map(|frame| frame.code.into()))
                }
                Some(Ok(_)) => continue,
                _ => Received::Closed(None),
            };
        }
    }

    /// Sends a request and returns its id.
    pub async fn ask(&mut self, method: &str, params: Value) -> String {
        self.last_id += 1;
        let id = format!("request-{}", self.last_id);
        self.send(json!({ "id": id, "method": method, "params": params, "private": 1 })).await;
        id
    }

    /// The next answer to a request.
    pub async fn answer(&mut self, id: &str) -> Answer {
        match self
            .find(|received| matches!(received, Received::Json(reply) if reply["id"] == id))
            .await
        {
            Received::Json(reply) => answer(reply),
            _ => unreachable!(),
        }
    }

    /// Skips the events of a subscription until one is as wanted.
    pub async fn event(&mut self, id: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let event = self.answer(id).await.unwrap();
            if is_wanted(&event) {
                return event;
            }
        }
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Answer {
        let id = self.ask(method, params).await;
        self.answer(&id).await
    }
}

/// What a client knows of one stream. It checks the sequence numbers as Orca's clients do.
#[derive(Default)]
pub struct Pane {
    pub stream: u32,
    /// The last snapshot that was drawn, and the output since.
    pub text: String,
    pub seq: u64,
    /// The `SnapshotStart` of the last snapshot that has ended.
    pub start: Value,
    snapshot: (Value, String),
}

impl Pane {
    pub fn of(stream: u32) -> Self {
        Self { stream, ..Self::default() }
    }

    /// Subscribes on a socket that has called `terminal.multiplex`, and waits for the snapshot.
    pub async fn open(remote: &mut Remote, stream: u32, terminal: &Value, cols: u32) -> Self {
        let (viewport, offers) = (json!({ "cols": cols, "rows": 24 }), json!({ "ackOutput": 1 }));
        let asked = json!({ "streamId": stream, "terminal": terminal, "viewport": viewport, "capabilities": offers });
        remote.frame(9, 0, asked).await;
        let mut pane = Self::of(stream);
        pane.until(remote, |pane| !pane.start.is_null()).await;
        pane
    }

    pub async fn shows(&mut self, remote: &mut Remote, text: &str) {
        self.until(remote, |pane| pane.text.contains(text)).await;
    }

    pub async fn until(&mut self, remote: &mut Remote, is_done: impl Fn(&Self) -> bool) {
        while !is_done(self) {
            let is_ours = |it: &Received| matches!(it, Received::Frame { stream, .. } if *stream == self.stream);
            let Received::Frame { opcode, seq, payload, .. } = remote.find(is_ours).await else {
                unreachable!()
            };
            let text = String::from_utf8(payload).expect("a frame holds whole characters");
            match opcode {
                1 => {
                    self.seq += text.encode_utf16().count() as u64;
                    assert_eq!(seq, self.seq, "after {:?}", self.text);
                    self.text += &text;
                    remote.frame(13, self.stream, json!({ "bytes": text.len() })).await;
                }
                2 => self.snapshot = (serde_json::from_str(&text).unwrap(), String::new()),
                3 => self.snapshot.1 += &text,
                4 if self.snapshot.0["requestId"].is_null() => {
                    (self.start, self.text) = std::mem::take(&mut self.snapshot);
                    self.seq = self.start["seq"].as_u64().unwrap();
                }
                4 => self.start = self.snapshot.0.take(),
                _ => panic!("opcode {opcode} was not negotiated"),
            }
        }
    }
}
