//! A visit's connection to the app, which is kept between its requests.

use axum::http::{HeaderValue, Request, Response, Uri, Version, header};
use berth_shared::Code;
use http_body_util::{Either, Empty};
use hyper::body::{Body, Bytes, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::task::JoinHandle;

use super::Proxy;
use super::pages::Refusal;
use crate::inbound::Duplex;
use crate::work::previews::table::Site;

/// What is read from the app ahead of the browser, and so the longest head of a response.
const BUFFER_BYTES: usize = 256 * 1024;

type Payload = Either<Incoming, Empty<Bytes>>;

/// Empty until the first request. Dropping it closes the connection, unless that has become a tunnel.
#[derive(Default)]
pub struct Upstream(Option<Open>);

struct Open {
    sender: SendRequest<Payload>,
    driver: JoinHandle<()>,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Upstream {
    /// Returns with the head of the response. There is no deadline: a dev server may compile for
    /// minutes first, and the wait ends when the browser gives up.
    pub async fn send(
        &mut self,
        proxy: &Proxy,
        site: &Site,
        request: Request<Incoming>,
    ) -> Result<Response<Incoming>, Refusal> {
        let (mut head, body) = request.into_parts();
        head.version = Version::HTTP_11;
        head.extensions.clear();
        if head.uri.authority().is_some() {
            head.uri = head.uri.path_and_query().cloned().map(Uri::from).unwrap_or_default();
        }
        // The library would take a GET without a length for one without a body.
        if !body.is_end_stream() && !head.headers.contains_key(header::CONTENT_LENGTH) {
            head.headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        let can_repeat = head.method.is_idempotent() && body.is_end_stream();
        let mut request = Request::from_parts(head, Either::Left(body));
        if let Some(open) = &mut self.0
            && open.sender.ready().await.is_ok()
        {
            // The app may close an idle connection just as this request sets out.
            let copy = can_repeat.then(|| without_body(&request));
            match open.sender.try_send_request(request).await {
                Ok(response) => return Ok(response),
                Err(mut failure) => {
                    request = failure.take_message().or(copy).ok_or(Refusal::NotHttp(site.port))?;
                }
            }
        }
        self.0 = None;
        let open = self.0.insert(Box::pin(Open::connect(proxy, site)).await?);
        open.sender.send_request(request).await.map_err(|_| Refusal::NotHttp(site.port))
    }
}

impl Open {
    async fn connect(proxy: &Proxy, site: &Site) -> Result<Self, Refusal> {
        let waiting = Refusal::Waiting(site.port);
        let stream: Box<dyn Duplex> = if let Some(host) = &site.host {
            let connected = proxy.hosts.connect_to_port(host, site.port, site.worktree.as_ref());
            connected.await.map_err(|error| match error.code {
                Code::NotListening => waiting,
                _ => Refusal::HostGone,
            })?
        } else {
            let connected = proxy.ports.connect(site.port, |owner| owner.worktree == site.worktree);
            Box::new(connected.await.ok().flatten().ok_or(waiting)?.0)
        };
        let mut http = http1::Builder::new();
        let handshake = http.max_buf_size(BUFFER_BYTES).handshake(TokioIo::new(stream)).await;
        let (sender, connection) = handshake.map_err(|_| Refusal::NotHttp(site.port))?;
        let driver = tokio::spawn(async { drop(connection.with_upgrades().await) });
        Ok(Self { sender, driver })
    }
}

fn without_body(request: &Request<Payload>) -> Request<Payload> {
    let mut copy = Request::new(Either::Right(Empty::new()));
    request.method().clone_into(copy.method_mut());
    request.uri().clone_into(copy.uri_mut());
    request.headers().clone_into(copy.headers_mut());
    copy
}
