//! Rewrites headers, so that the app sees a browser at `localhost`, and the browser sees the preview.
//!
//! Dev servers refuse other names: Vite checks `Host`, and Next.js compares `Origin` with
//! `X-Forwarded-Host`. The proxy makes those checks in their place.

use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, Response, StatusCode, Version};
use berth_shared::local_url::LocalUrl;

use super::cookies;
use crate::inbound::{Caller, header_items, origin};
use crate::work::previews::table::Site;

/// Whether a browser that follows this path stays on the same host.
pub fn is_within_origin(path: &str) -> bool {
    path.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\']))
}

/// Whether a page of another origin makes the request, other than by following a link. Browsers send
/// it the cookie all the same, if it is on another port of this host.
pub fn is_from_other_page(headers: &HeaderMap, caller: &Caller) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let site = text("sec-fetch-site");
    match text("origin") {
        // What a page with `Referrer-Policy: no-referrer` sends with its own forms.
        Some("null") => site != Some("same-origin"),
        Some(origin) => !origin::is_own(origin, caller),
        None => {
            matches!(site, Some("same-site" | "cross-site"))
                && text("sec-fetch-mode") != Some("navigate")
        }
    }
}

/// Prepares a request for the app, and says whether it asks for another protocol.
pub fn for_app(headers: &mut HeaderMap, site: &Site, caller: &Caller) -> bool {
    let upgrades = headers.contains_key(header::UPGRADE)
        && header_items(headers, header::CONNECTION).any(|it| it.eq_ignore_ascii_case("upgrade"));
    remove_if(headers, upgrades, |name| {
        matches!(name, "expect" | "forwarded" | "x-real-ip") || name.starts_with("x-forwarded-")
    });
    cookies::for_app(headers, site);
    let local = format!("localhost:{}", site.port);
    for name in [header::ORIGIN, header::REFERER] {
        let url = headers.get(&name).and_then(|value| value.to_str().ok());
        let rest = url.and_then(|url| url.split_once("://")?.1.strip_prefix(&caller.host));
        if let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            set(headers, name, format!("http://{local}{rest}"));
        }
    }
    set(headers, header::HOST, local);
    upgrades
}

/// Prepares a response for the browser. `is_secure` says whether that treats the origin as secure.
pub fn for_browser<B>(mut response: Response<B>, site: &Site, is_secure: bool) -> Response<B> {
    let upgrades = response.status() == StatusCode::SWITCHING_PROTOCOLS;
    *response.version_mut() = Version::HTTP_11;
    let headers = response.headers_mut();
    // These two would apply to every port of the host, Berth's own among them.
    remove_if(headers, upgrades, |name| matches!(name, "strict-transport-security" | "alt-svc"));
    cookies::for_browser(headers, site);
    if let Some(path) = headers.get(header::LOCATION).and_then(|to| own_path(to, site.port)) {
        set(headers, header::LOCATION, path);
    }
    if !is_secure {
        for_plain_http(headers);
    }
    response
}

/// Makes up for what browsers do only for a secure origin.
fn for_plain_http(headers: &mut HeaderMap) {
    let same_origin = HeaderValue::from_static("same-origin");
    // Its cache cannot be emptied for the next preview on this port.
    if !header_items(headers, header::CACHE_CONTROL).any(|it| it == "no-store") {
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("private, no-cache"));
    }
    // With no `Sec-Fetch-Site`, another page's request for a script looks like the app's own.
    headers.insert("cross-origin-resource-policy", same_origin.clone());
    // And a form with `Origin: null` looks like another page's. This policy tells others no more.
    if header_items(headers, header::REFERRER_POLICY).next_back() == Some("no-referrer") {
        headers.insert(header::REFERRER_POLICY, same_origin);
    }
}

/// The path of an address that leads back to the app, with its fragment.
fn own_path(location: &HeaderValue, port: u16) -> Option<String> {
    let location = location.to_str().ok().filter(|location| location.starts_with("http://"))?;
    let url = LocalUrl::parse(location).filter(|url| url.port.get() == port)?;
    let fragment = location.find('#').map_or("", |at| &location[at..]);
    // The dot keeps a path that begins with two slashes from being read as a host.
    let dot = if is_within_origin(&url.path) { "" } else { "/." };
    Some(format!("{dot}{}{fragment}", url.path))
}

/// Removes the headers that are about one hop alone, and those that are `unwanted`.
fn remove_if(headers: &mut HeaderMap, upgrades: bool, unwanted: impl Fn(&str) -> bool) {
    let is_for_hop = |name: &str| match name {
        "upgrade" => !upgrades,
        "connection" | "keep-alive" | "proxy-connection" | "te" | "transfer-encoding" => true,
        _ => false,
    };
    let names = headers.keys().filter(|name| is_for_hop(name.as_str()) || unwanted(name.as_str()));
    let mut names: Vec<_> = names.cloned().collect();
    let listed = header_items(headers, header::CONNECTION).filter_map(|name| name.parse().ok());
    names.extend(listed.filter(|name| name != header::UPGRADE));
    // With both, the chunks are the body and the length is wrong.
    names.extend(names.contains(&header::TRANSFER_ENCODING).then_some(header::CONTENT_LENGTH));
    names.iter().for_each(|name| drop(headers.remove(name)));
    if upgrades {
        headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
    }
}

fn set(headers: &mut HeaderMap, name: HeaderName, text: String) {
    if let Ok(value) = HeaderValue::try_from(text) {
        headers.insert(name, value);
    }
}
