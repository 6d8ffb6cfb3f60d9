//! A proxy on loopback that can speak TLS, lose replies and cut its connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

pub struct Proxy {
    pub url: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    deaf: AtomicBool,
    lost: AtomicUsize,
    requests: AtomicUsize,
    cut: Notify,
}

impl Proxy {
    pub async fn plain(upstream: SocketAddr) -> Self {
        Self::start(upstream, None).await
    }

    /// Also gives its new certificate, as PEM.
    pub async fn tls(upstream: SocketAddr) -> (Self, String) {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        #[allow(deprecated, reason = "it picks the provider that the workspace builds")]
        let config = ServerConfig::builder().with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap();
        (Self::start(upstream, Some(Arc::new(config).into())).await, made.cert.pem())
    }

    async fn start(upstream: SocketAddr, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let state = Arc::<State>::default();
        let shared = state.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (tls, state) = (tls.clone(), shared.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => relay(tls.accept(client).await?, upstream, &state).await,
                        None => relay(client, upstream, &state).await,
                    }
                });
            }
        });
        Self { url, state }
    }

    /// Until the next cut, nothing from the server gets through but its answer to an upgrade.
    pub fn lose_replies(&self) {
        self.state.deaf.store(true, SeqCst);
    }

    pub fn has_lost_a_reply(&self) -> bool {
        self.state.lost.load(SeqCst) > 0
    }

    /// How many writes of clients it has passed on. A command's first call is its second.
    pub fn requests(&self) -> usize {
        self.state.requests.load(SeqCst)
    }

    pub fn cut(&self) {
        self.state.deaf.store(false, SeqCst);
        self.state.lost.store(0, SeqCst);
        self.state.cut.notify_waiters();
    }
}

async fn relay(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    upstream: SocketAddr,
    state: &State,
) -> std::io::Result<()> {
    let mut cut = std::pin::pin!(state.cut.notified());
    let mut server = TcpStream::connect(upstream).await?;
    let (mut up, mut down) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            biased;
            () = &mut cut => return Ok(()),
            length = client.read(&mut up) => match length? {
                0 => return Ok(()),
                length => {
                    server.write_all(&up[..length]).await?;
                    state.requests.fetch_add(1, SeqCst);
                }
            },
            length = server.read(&mut down) => match &down[..length?] {
                [] => return Ok(()),
                bytes if state.deaf.load(SeqCst) && !bytes.starts_with(b"HTTP/") => {
                    let is_reply = String::from_utf8_lossy(bytes).contains("jsonrpc");
                    state.lost.fetch_add(is_reply.into(), SeqCst);
                }
                bytes => {
                    client.write_all(bytes).await?;
                    client.flush().await?;
                }
            },
        }
    }
}
