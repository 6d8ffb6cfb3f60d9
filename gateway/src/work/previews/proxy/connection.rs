//! One browser's or proxy's connection: who it is let in as, and its one connection to the app.

use std::convert::Infallible;
use std::net::IpAddr;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::body::Body;
use axum::http::{Method, Request, Response, StatusCode};
use berth_shared::limits;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::pages::{self, Refusal};
use super::upstream::Upstream;
use super::{Proxy, cookies, entrance, headers};
use crate::auth::Grant;
use crate::inbound::notice_dead_peers;
use crate::inbound::{Admission, Caller};
use crate::work::previews::pass::Pass;
use crate::work::previews::table::Site;

/// For the head of a request, and so between two requests. It is that of nginx.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// How long a peer has to read the refusal of a request that it is still sending.
const LINGER: Duration = Duration::from_secs(2);

/// The state of one connection. Its requests come one at a time.
pub struct Client {
    proxy: Arc<Proxy>,
    /// The preview whose own listener accepted it.
    site: Option<Arc<Site>>,
    peer: IpAddr,
    admission: Arc<Admission>,
    visit: Mutex<Option<Visit>>,
    /// Cancelled to drop the connection, whatever it is doing.
    hang_up: CancellationToken,
}

/// A run of requests with one cookie.
struct Visit {
    site: Arc<Site>,
    cookie: Vec<u8>,
    pass: Pass,
    grant: Arc<Grant>,
    upstream: Upstream,
    /// Set once the app has agreed to another protocol, such as a WebSocket.
    tunnel: Option<OnUpgrade>,
    _permit: OwnedSemaphorePermit,
    /// Ends the task that hangs up when the cookie stops being good.
    _watching: DropGuard,
}

impl Client {
    pub fn new(
        proxy: Arc<Proxy>,
        site: Option<Arc<Site>>,
        peer: IpAddr,
        admission: Arc<Admission>,
    ) -> Arc<Self> {
        let hang_up = site.as_ref().map(|site| site.closed.child_token()).unwrap_or_default();
        Arc::new(Self { proxy, site, peer, admission, visit: Mutex::default(), hang_up })
    }

    /// Serves the connection until it ends, gives way to another, or its cookie stops being good.
    pub async fn serve(self: Arc<Self>, stream: TcpStream) {
        notice_dead_peers(stream.as_fd());
        let serving = Box::pin(self.clone().exchange(stream));
        self.hang_up.run_until_cancelled(self.admission.clone().run(serving)).await;
    }

    async fn exchange(self: Arc<Self>, stream: TcpStream) {
        let service = service_fn(|request| {
            let client = self.clone();
            Box::pin(async move { Ok::<_, Infallible>(client.answer(request).await) })
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
        http.max_buf_size(limits::REQUEST_HEAD_BYTES);
        let mut connection = http.serve_connection(TokioIo::new(stream), service);
        let outcome = (&mut connection).await;
        let http1::Parts { io, read_buf, .. } = connection.into_parts();
        let mut stream = io.into_inner();
        let tunnel = self.visit().as_mut().and_then(|visit| visit.tunnel.take());
        match (outcome, tunnel) {
            (Ok(()), Some(tunnel)) => {
                let Ok(mut app) = tunnel.await.map(TokioIo::new) else { return };
                if app.write_all(&read_buf).await.is_ok() {
                    drop(read_buf);
                    let _ = tokio::io::copy_bidirectional(&mut stream, &mut app).await;
                }
            }
            (Err(cause), _) if !cause.is_parse() => {}
            // Closing a socket with unread bytes resets it, and the peer would lose the answer.
            _ => {
                drop(self.visit().take());
                let _ = stream.shutdown().await;
                let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
            }
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        let form = pages::Form::of(request.headers());
        let caller = Caller::of(self.peer, request.headers(), &self.proxy.trusted_proxies);
        let named = || self.proxy.table.site(&self.proxy.origins.slot_at(&caller.host)?);
        let answer = match self.site.clone().or_else(named) {
            Some(site) => self.answer_for(site, &caller, request).await,
            None => Err(Refusal::NoPreview),
        };
        answer.unwrap_or_else(|refusal| refusal.response(form))
    }

    async fn answer_for(
        &self,
        site: Arc<Site>,
        caller: &Caller,
        mut request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        if request.method() == Method::CONNECT || !request.uri().path().starts_with('/') {
            return Err(Refusal::Malformed);
        }
        if headers::is_from_other_page(request.headers(), caller) {
            return Err(Refusal::ForeignOrigin);
        }
        if entrance::is_link(request.uri()) {
            return entrance::enter(&self.proxy, &site, caller, &request.into_parts().0).await;
        }
        let mut visit = self.admit(&site, &request)?;
        let upgrades = headers::for_app(request.headers_mut(), &site, caller);
        let answer = visit.upstream.send(&self.proxy, &site, request).await;
        let answer = answer.and_then(|mut response| {
            if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                upgrades.then_some(()).ok_or(Refusal::NotHttp(site.port))?;
                visit.tunnel = Some(hyper::upgrade::on(&mut response));
            }
            let is_secure = entrance::is_secure(&self.proxy, caller);
            Ok(headers::for_browser(response, &site, is_secure).map(Body::new))
        });
        *self.visit() = Some(visit);
        answer
    }

    /// Goes on with the visit that has the request's cookie, or begins one.
    fn admit(&self, site: &Arc<Site>, request: &Request<Incoming>) -> Result<Visit, Refusal> {
        let passes = || cookies::passes(request.headers(), site);
        let is_same = |visit: &Visit| {
            Arc::ptr_eq(&visit.site, site)
                && passes().any(|cookie| cookie == visit.cookie)
                && !visit.pass.time_left().is_zero()
                && visit.grant.check().is_ok()
        };
        if let Some(visit) = self.visit().take().filter(is_same) {
            return Ok(visit);
        }
        let check = |cookie| Some((cookie, entrance::check(&self.proxy, site, cookie)?));
        let (cookie, (pass, grant)) = passes().find_map(check).ok_or(Refusal::NoAccess)?;
        let _permit = site.connections.clone().try_acquire_owned().map_err(|_| Refusal::Busy)?;
        self.admission.log_in(&grant).map_err(|_| Refusal::Busy)?;

        let ended = CancellationToken::new();
        let (closed, hang_up) = (site.closed.clone(), self.hang_up.clone());
        let (watched, time_left) = (grant.clone(), pass.time_left());
        tokio::spawn(ended.clone().run_until_cancelled_owned(async move {
            tokio::select! {
                () = closed.cancelled() => {}
                _ = watched.lapsed() => {}
                () = sleep(time_left) => {}
            }
            hang_up.cancel();
        }));
        Ok(Visit {
            site: site.clone(),
            cookie: cookie.to_owned(),
            pass,
            grant,
            upstream: Upstream::default(),
            tunnel: None,
            _permit,
            _watching: ended.drop_guard(),
        })
    }

    fn visit(&self) -> MutexGuard<'_, Option<Visit>> {
        self.visit.lock().expect("no holder panics")
    }
}
