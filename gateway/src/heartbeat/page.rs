//! The web client, served from the executable's own memory.

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::Response;
use axum::routing::get;

use crate::inbound::header_items;

/// One file of the bundle, compressed at build time so that serving it takes no work.
struct Asset {
    name: &'static str,
    etag: &'static str,
    plain: &'static [u8],
    gzip: Option<&'static [u8]>,
    brotli: Option<&'static [u8]>,
}

static ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// The page holds a token that is worth a shell: it runs only its own code, and nobody frames it.
const PROTECTIONS: &[(&str, &str)] = &[
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; \
         img-src 'self'; manifest-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("permissions-policy", "camera=(), geolocation=(), microphone=()"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// Routes for the page at `/` and for its files. The page's own URLs are relative, so under a base
/// path its address has to end in a slash.
pub fn router() -> Router {
    ASSETS.iter().fold(Router::new(), |router, asset| {
        let path = if asset.name == "index.html" { "" } else { asset.name };
        let handler = move |request: HeaderMap| async move { asset.answer(&request) };
        router.route(&format!("/{path}"), get(handler))
    })
}

impl Asset {
    fn answer(&self, request: &HeaderMap) -> Response {
        let packed =
            [("br", self.brotli), ("gzip", self.gzip)].into_iter().find_map(|(coding, bytes)| {
                Some((coding, bytes?)).filter(|_| accepts(request, coding))
            });
        let unchanged = header_items(request, header::IF_NONE_MATCH).any(|tag| tag == self.etag);

        let mut response = Response::new(match packed {
            _ if unchanged => Body::empty(),
            Some((_, bytes)) => Body::from(bytes),
            None => Body::from(self.plain),
        });
        if unchanged {
            *response.status_mut() = StatusCode::NOT_MODIFIED;
        }
        let about = [
            ("content-type", self.content_type()),
            ("cache-control", self.cache_control()),
            ("etag", self.etag),
            ("vary", "accept-encoding"),
        ];
        let coding = packed.map(|(coding, _)| ("content-encoding", coding));
        for (name, value) in PROTECTIONS.iter().copied().chain(about).chain(coding) {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }

    fn cache_control(&self) -> &'static str {
        // Names under `assets/` hold a hash of the content.
        if self.name.starts_with("assets/") { "max-age=31536000, immutable" } else { "no-cache" }
    }

    fn content_type(&self) -> &'static str {
        match self.name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("txt") => "text/plain; charset=utf-8",
            Some("svg") => "image/svg+xml",
            Some("png") => "image/png",
            Some("woff2") => "font/woff2",
            Some("webmanifest") => "application/manifest+json",
            _ => "application/octet-stream",
        }
    }
}

fn accepts(request: &HeaderMap, coding: &str) -> bool {
    header_items(request, header::ACCEPT_ENCODING).any(|item| {
        let (name, weight) = item.split_once(';').unwrap_or((item, ""));
        let refused = weight.trim().strip_prefix("q=").is_some_and(|q| q.parse() == Ok(0.0));
        name.trim().eq_ignore_ascii_case(coding) && !refused
    })
}

#[cfg(test)]
mod tests {
    use axum::http::Request;
    use tower::ServiceExt;

    use super::*;

    async fn fetch(path: &str, headers: &[(&str, &str)]) -> Response {
        let request = headers.iter().fold(Request::get(path), |to, (k, v)| to.header(*k, *v));
        router().oneshot(request.body(Body::empty()).unwrap()).await.unwrap()
    }

    #[tokio::test]
    async fn every_address_in_the_page_is_relative_and_served() {
        let page = axum::body::to_bytes(fetch("/", &[]).await.into_body(), 1 << 20).await.unwrap();
        let page = std::str::from_utf8(&page).unwrap();
        let after = |attribute| page.split(attribute).skip(1);
        let addresses: Vec<_> =
            after("href=\"").chain(after("src=\"")).filter_map(|s| s.split('"').next()).collect();
        assert!(addresses.iter().any(|address| address.ends_with(".js")), "{page}");
        for address in addresses {
            let response = fetch(&format!("/{address}"), &[]).await;
            assert_eq!(response.status(), StatusCode::OK, "{address}");
            assert_ne!(response.headers()["content-type"], "application/octet-stream");
            assert!(response.headers().contains_key("content-security-policy"));
        }
    }

    #[tokio::test]
    async fn a_file_comes_in_the_best_coding_that_the_client_takes() {
        for (accepted, expected) in [
            ("gzip, deflate, br", Some("br")),
            ("GZIP;q=0.5, br; q=0", Some("gzip")),
            ("identity", None),
        ] {
            let response = fetch("/", &[("accept-encoding", accepted)]).await;
            let coding = response.headers().get("content-encoding");
            assert_eq!(coding.map(|value| value.to_str().unwrap()), expected, "{accepted}");
        }
    }

    #[tokio::test]
    async fn the_page_is_sent_again_only_when_it_has_changed() {
        let first = fetch("/", &[]).await;
        assert_eq!(first.headers()["cache-control"], "no-cache");
        let etag = first.headers()["etag"].to_str().unwrap();
        assert_eq!(fetch("/", &[("if-none-match", etag)]).await.status(), StatusCode::NOT_MODIFIED);
        assert_eq!(fetch("/", &[("if-none-match", "W/\"old\"")]).await.status(), StatusCode::OK);
    }
}
