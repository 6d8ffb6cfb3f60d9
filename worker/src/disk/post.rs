//! Sends the request of a webhook or a push, and tells one that was never sent from one that got no answer.

use std::net::IpAddr;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::ipc::disk::{Post, Posted};
use berth_shared::{Code, Error, RELEASE, Result, ipc};
use bytes::Bytes;
use http::{Request, Uri, header};
use http_body_util::Full;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tower::{BoxError, ServiceExt};

/// For the connection, and again for the answer.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Connects, waits for the gateway's word on `link`, and posts. An error means that nothing was sent.
pub fn send(job: &Post, link: &UnixStream) -> Result<Posted> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(Error::internal)?.block_on(exchange(job, link)).map_err(|cause| {
        let causes =
            std::iter::successors(Some(&*cause as &dyn std::error::Error), |it| it.source());
        Error::new(
            Code::Unreachable,
            causes.map(ToString::to_string).collect::<Vec<_>>().join(": "),
        )
    })
}

async fn exchange(job: &Post, link: &UnixStream) -> Result<Posted, BoxError> {
    let url: Uri = job.url.parse()?;
    let authority = url.authority().ok_or("the URL has no host")?;
    let host = authority.host().trim_matches(['[', ']']);
    let is_secure = url.scheme_str() != Some("http");
    let is_local = host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.is_loopback());
    let proxy = Matcher::from_env().intercept(&url).filter(|_| !is_local);

    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let mut request = Request::post(format!("{}{query}", url.path()))
        .header(header::HOST, authority.as_str())
        .header(header::USER_AGENT, format!("berth/{RELEASE}"))
        .header(header::CONNECTION, "close");
    for (name, value) in &job.headers {
        request = request.header(name, value);
    }
    if let Some(proxy) = proxy.as_ref().filter(|proxy| !is_secure && !is_socks(proxy)) {
        request = request.uri(&url);
        if let Some(login) = proxy.basic_auth() {
            request = request.header(header::PROXY_AUTHORIZATION, login);
        }
    }
    let request = request.body(Full::from(job.body.clone()))?;

    let socket = timeout(TIMEOUT, connect(&url, proxy)).await??;
    if !is_secure {
        return post(socket, request, link).await;
    }
    let handshake = tls(job).connect(ServerName::try_from(host.to_owned())?, socket);
    post(timeout(TIMEOUT, handshake).await??, request, link).await
}

fn is_socks(proxy: &Intercept) -> bool {
    matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h"))
}

/// A connection that leads to the receiver, or for plain HTTP to the proxy that passes the request on.
async fn connect(url: &Uri, proxy: Option<Intercept>) -> Result<TcpStream, BoxError> {
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    // It is shared among the host's addresses, so that a silent one leaves time for the next.
    direct.set_connect_timeout(Some(TIMEOUT));
    let is_secure = url.scheme_str() != Some("http");
    // The connectors for proxies do not know the default port of each scheme.
    let port = url.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
    let receiver: Uri = format!("tcp://{}:{port}", url.host().unwrap_or_default()).parse()?;
    let socket = match proxy {
        None => direct.oneshot(receiver).await?,
        Some(proxy) if is_socks(&proxy) => {
            let mut socks = SocksV5::new(proxy.uri().clone(), direct);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.to_owned(), password.to_owned());
            }
            socks.oneshot(receiver).await?
        }
        Some(proxy) if proxy.uri().scheme_str() != Some("http") => {
            return Err("the proxy must be an http:// or a socks5:// one".into());
        }
        Some(proxy) if is_secure => {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            tunnel.oneshot(receiver).await?
        }
        Some(proxy) => direct.oneshot(proxy.uri().clone()).await?,
    };
    Ok(socket.into_inner())
}

/// The certificates in `file`, or else the system's.
pub fn trusted_certificates(file: Option<&Path>) -> Vec<CertificateDer<'static>> {
    match file {
        Some(file) => rustls_native_certs::load_certs_from_paths(Some(file), None).certs,
        None => rustls_native_certs::load_native_certs().certs,
    }
}

fn tls(job: &Post) -> TlsConnector {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted_certificates(job.roots.as_deref()));
    #[allow(deprecated, reason = "it picks the provider that the workspace builds")]
    let config = ClientConfig::builder();
    Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into()
}

async fn post(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Full<Bytes>>,
    mut link: &UnixStream,
) -> Result<Posted, BoxError> {
    let mut http = hyper::client::conn::http1::Builder::new();
    let (mut sender, connection) =
        http.title_case_headers(true).handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    ipc::write_json(&mut link, &Result::<_>::Ok(Posted::Connected))?;
    ipc::read_json::<()>(&mut link)?;
    match timeout(TIMEOUT, sender.try_send_request(request)).await {
        Ok(Ok(response)) => {
            let retry_after = response.headers().get(header::RETRY_AFTER);
            let retry_after = retry_after.and_then(|value| value.to_str().ok()?.parse().ok());
            Ok(Posted::Answered { status: response.status().as_u16(), retry_after })
        }
        Ok(Err(unsent)) if unsent.message().is_some() => Err(unsent.into_error().into()),
        _ => Ok(Posted::Unanswered),
    }
}
