//! Finishes a sign-in that redirects to `localhost`, for a browser on another machine.

use std::time::Duration;

use axum::http::{Request, header};
use berth_shared::local_url::LocalUrl;
use berth_shared::methods::{Delivered, LinkDeliver};
use berth_shared::{Code, Error, Result, limits};
use http_body_util::{BodyExt, Limited};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::bounds::check_length;
use crate::work::previews::ports::{Ports, not_listening};

/// A program may exchange its code with the provider before it answers.
pub const TIMEOUT: Duration = Duration::from_secs(30);
/// Some programs finish only when the browser has followed them to a page of their own.
const REDIRECTS: usize = 5;
/// What is read of an answer. A program may take a hang-up before its end for a failure.
const ANSWER_BYTES: usize = 1 << 20;

/// Requests the address from the terminal that listens on its port, as a browser there would.
pub async fn deliver(
    ports: &Ports,
    LinkDeliver { url, terminal }: LinkDeliver,
) -> Result<Delivered> {
    check_length("address", &url, limits::LINK_BYTES)?;
    // No error repeats the address, since it holds a secret.
    let mut url = LocalUrl::parse(&url).ok_or_else(|| {
        Error::invalid("the address does not begin like http://localhost:PORT/")
            .hint("copy it from the address bar of the page that failed to load")
    })?;
    let port = url.port.get();
    let mut delivered: Option<Delivered> = None;
    for _ in 0..=REDIRECTS {
        let meant = delivered.as_ref().map(|it| &it.terminal).or(terminal.as_ref());
        let step = async {
            let found =
                ports.connect(port, |it| meant.is_none_or(|id| it.listener.terminal == *id));
            let (stream, terminal) = found.await?.ok_or_else(|| {
                not_listening(port, meant).hint("the sign-in may have ended; start it again")
            })?;
            let (status, location) = get(stream, &url).await.map_err(|cause| {
                Error::new(Code::Unreachable, format!("port {port} gave no HTTP answer: {cause}"))
                    .hint("see whether the terminal has signed in all the same")
            })?;
            Result::Ok((Delivered { terminal, status }, location))
        };
        let (answer, location) = match step.await {
            Ok(answered) => answered,
            // It may have stopped listening once it had what it wanted.
            Err(error) => return delivered.ok_or(error),
        };
        delivered = Some(answer);
        let absolute = |to: String| match to.starts_with('/') && !to.starts_with("//") {
            true => format!("http://{}{to}", url.authority),
            false => to,
        };
        let next = location.and_then(|to| LocalUrl::parse(&absolute(to)));
        let Some(next) = next.filter(|next| next.port == url.port) else { break };
        url = next;
    }
    Ok(delivered.expect("the loop runs at least once"))
}

/// The status of the answer, and where it redirects to.
async fn get(stream: TcpStream, url: &LocalUrl) -> std::io::Result<(u16, Option<String>)> {
    let request = Request::get(&url.path)
        .header(header::HOST, &url.authority)
        .header(header::ACCEPT, "text/html")
        .header(header::CONNECTION, "close");
    let request = request.body(String::new()).map_err(std::io::Error::other)?;
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await;
    let (mut sender, connection) = handshake.map_err(std::io::Error::other)?;
    let exchange = async move {
        let (head, body) = sender.send_request(request).await?.into_parts();
        let _ = Limited::new(body, ANSWER_BYTES).collect().await;
        let location = head.headers.get(header::LOCATION).filter(|_| head.status.is_redirection());
        let location = location.and_then(|to| to.to_str().ok()).map(str::to_owned);
        hyper::Result::Ok((head.status.as_u16(), location))
    };
    let both = tokio::time::timeout(TIMEOUT, async { tokio::join!(exchange, connection).0 });
    both.await?.map_err(std::io::Error::other)
}
