//! Whose `X-Forwarded-*` headers are believed.

use berth_loadtest::websocket;
use berth_shared::Code;

use crate::support::*;

const FORWARDED: &[(&str, &str)] = &[
    ("Origin", "https://box.test"),
    ("X-Forwarded-Host", "box.test"),
    ("X-Forwarded-Proto", "https"),
    ("X-Forwarded-For", "192.0.2.1, 192.0.2.2"),
];

#[tokio::test]
async fn forwarded_headers_count_only_from_a_trusted_proxy() {
    for (trusted, admitted, client) in [
        ("127.0.0.0/8", true, "192.0.2.2"),
        ("10.0.0.1", false, "127.0.0.1"),
        ("", false, "127.0.0.1"),
    ] {
        let (server, _) = start_with(builder().env("BERTH_TRUSTED_PROXIES", trusted)).await;
        let opened = websocket::open(server.address(), "/ws", FORWARDED).await;
        assert_eq!(opened.is_ok(), admitted, "{trusted}");
        let named = format!("client={client}");
        eventually("the log to name the client", async || server.log().contains(&named)).await;
        finish(server).await;
    }
}

#[tokio::test]
async fn a_trusted_proxy_is_an_address_or_a_network() {
    let server = builder().prepare().unwrap();
    for bad in ["proxy.example", "10.0.0.0/33", "*"] {
        let error = cli_error(&server, &["serve", "--listen", "0", "--trusted-proxy", bad]).await;
        assert!(error.code == Code::InvalidConfig && error.message.contains(bad), "{error:?}");
    }
}
