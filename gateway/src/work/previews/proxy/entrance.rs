//! Exchanges a link's secret for a cookie, and empties an origin that another preview has had.

use std::sync::Arc;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, Response, StatusCode, Uri, header};
use berth_shared::local_url::is_local_host;

use super::headers::is_within_origin;
use super::pages::{self, Form, Refusal};
use super::{Proxy, cookies};
use crate::auth::Grant;
use crate::inbound::Caller;
use crate::work::previews::pass::Pass;
use crate::work::previews::table::Site;

/// The one path of a preview that is not the app's. The secret follows, and then where to go.
const ROUTE: &str = "/.berth/enter/";

/// The address that lets a browser in, and leads on to `path`.
pub fn link(origin: &str, secret: &str, path: &str) -> String {
    format!("{origin}{ROUTE}{secret}{path}")
}

pub fn is_link(uri: &Uri) -> bool {
    uri.path().starts_with(ROUTE)
}

/// The pass in a cookie or a shared link, with its token's grant, if both are in force.
pub fn check(proxy: &Proxy, site: &Site, text: &[u8]) -> Option<(Pass, Arc<Grant>)> {
    let pass = site.signer.read(str::from_utf8(text).ok()?)?;
    let grant = proxy.keyring.grant_of(&pass.token).filter(|_| !pass.time_left().is_zero())?;
    Some((pass, grant))
}

fn is_https(proxy: &Proxy, caller: &Caller) -> bool {
    caller.scheme.map_or_else(|| proxy.origins.is_https(&caller.host), |scheme| scheme == "https")
}

/// Whether browsers treat the origin as secure, and so obey `Clear-Site-Data`.
pub fn is_secure(proxy: &Proxy, caller: &Caller) -> bool {
    let is_local = |it: Authority| is_local_host(it.host()) || it.host().ends_with(".localhost");
    caller.host.parse().is_ok_and(is_local) || is_https(proxy, caller)
}

/// Answers a request for a link.
pub async fn enter(
    proxy: &Proxy,
    site: &Site,
    caller: &Caller,
    request: &Parts,
) -> Result<Response<Body>, Refusal> {
    let rest = request.uri.path_and_query().and_then(|it| it.as_str().strip_prefix(ROUTE));
    let (secret, path) =
        rest.and_then(|it| it.find('/').map(|at| it.split_at(at))).ok_or(Refusal::StaleLink)?;
    if request.method != Method::GET || !is_within_origin(path) {
        return Err(Refusal::Malformed);
    }
    let headers = &request.headers;
    let held = cookies::passes(headers, site).find_map(|cookie| check(proxy, site, cookie));
    let offered = match proxy.table.redeem(site, secret).await {
        Some(token) => proxy.keyring.grant_of(&token).map(|_| Pass { token, expires_at: None }),
        // Of all passes, only those that expire are links.
        None => check(proxy, site, secret.as_bytes())
            .map(|it| it.0)
            .filter(|it| it.expires_at.is_some()),
    };
    // One who tries a link that they have shared keeps their own cookie.
    let pass = held
        .map(|it| it.0)
        .into_iter()
        .chain(offered)
        .max_by_key(|it| (it.expires_at.is_none(), it.expires_at));
    let pass = site.signer.sign(&pass.ok_or(Refusal::StaleLink)?);

    let is_new = !cookies::visited(headers).any(|id| id == site.id.as_str());
    // Scripts' cookies cannot be told apart by port, so they stay while another preview may need them.
    let drops_cookies = is_new
        && cookies::passes(headers, site).next().is_some()
        && !cookies::visited(headers).any(|id| proxy.table.has(id));
    let needs_script = drops_cookies || (is_new && !is_secure(proxy, caller));
    let mut response = if needs_script && Form::of(headers) == Form::Page {
        pages::clearing(drops_cookies)
    } else {
        let mut response = pages::plain(StatusCode::SEE_OTHER, "text/plain", String::new());
        let location = HeaderValue::try_from(path).map_err(|_| Refusal::Malformed)?;
        response.headers_mut().insert(header::LOCATION, location);
        response
    };
    let mut lines = cookies::sweeping(headers, |id| proxy.table.has(id));
    lines.push(cookies::admitting(site, &pass, is_https(proxy, caller)));
    let lines = lines.into_iter().filter_map(|line| HeaderValue::try_from(line).ok());
    lines.for_each(|line| _ = response.headers_mut().append(header::SET_COOKIE, line));
    if is_new && is_secure(proxy, caller) {
        let kinds = HeaderValue::from_static("\"cache\", \"storage\"");
        response.headers_mut().insert("clear-site-data", kinds);
    }
    Ok(response)
}
