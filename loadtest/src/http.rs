//! One HTTP GET on a connection of its own, as a health probe makes it.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::wait::patiently;

/// A whole HTTP response.
#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    /// The first value of a header, whose name may be in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The body as text, with invalid UTF-8 replaced.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Parses the body. An error quotes it.
    pub fn json<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).with_context(|| format!("cannot read {:?}", self.text()))
    }
}

/// Connects, sends one GET and reads the whole response. `Host` is the address unless `headers` has
/// one.
pub async fn get(address: SocketAddr, path: &str, headers: &[(&str, &str)]) -> Result<Response> {
    let host = address.to_string();
    let has_host = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("host"));
    let headers: Vec<_> =
        headers.iter().copied().chain((!has_host).then_some(("host", &*host))).collect();
    let stream = patiently("a connection", TcpStream::connect(address)).await??;
    get_over(stream, path, &headers).await
}

/// As [`get`], on a connection that is open, and with exactly these headers.
pub async fn get_over(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    path: &str,
    headers: &[(&str, &str)],
) -> Result<Response> {
    let start = hyper::Request::get(path).header("connection", "close");
    let request =
        headers.iter().fold(start, |request, (name, value)| request.header(*name, *value));
    let exchange = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let (head, body) = sender.send_request(request.body(String::new())?).await?.into_parts();
        let text = |value: &hyper::header::HeaderValue| {
            String::from_utf8_lossy(value.as_bytes()).into_owned()
        };
        anyhow::Ok(Response {
            status: head.status.as_u16(),
            headers: head
                .headers
                .iter()
                .map(|(name, value)| (name.to_string(), text(value)))
                .collect(),
            body: body.collect().await?.to_bytes().into(),
        })
    };
    let what = format!("GET {path}");
    patiently(&what, exchange).await?.with_context(|| format!("{what} failed"))
}
