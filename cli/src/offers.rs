//! Follows the link that a terminal's program offers.

use std::time::Duration;

use berth_client::{Endpoint, is_transient};
use berth_shared::ids::TerminalId;
use berth_shared::local_url::LocalUrl;
use berth_shared::methods::{LinkList, PreviewOpen};
use berth_shared::{Result, paths};
use percent_encoding::{CONTROLS, utf8_percent_encode};

use crate::commands::preview;
use crate::link::Link;

const RETRY_PAUSE: Duration = Duration::from_secs(2);

/// A line for the user, a click on which opens `url`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offered {
    pub text: String,
    /// In printable ASCII, as a hyperlink needs it.
    pub url: String,
}

/// Waits until the terminal's offer differs from the one of version `after`, and returns the new
/// version with it. A guest is refused, as is a client of an earlier release's server.
pub async fn next(
    mut link: Link,
    terminal: TerminalId,
    after: String,
) -> Result<(String, Option<Offered>)> {
    let asked = LinkList { terminal: Some(terminal.clone()), after: Some(after) };
    let mut listed = loop {
        match link.client.call(asked.clone()).await {
            Ok(listed) if Some(&listed.version) == asked.after.as_ref() => {}
            Err(error) if is_transient(&error) => tokio::time::sleep(RETRY_PAUSE).await,
            listed => break listed?,
        }
    };
    let Some(offer) = listed.offers.pop() else { return Ok((listed.version, None)) };
    let is_elsewhere =
        !matches!(link.endpoint, Endpoint::Unix(_)) || paths::variable("SSH_CONNECTION").is_some();
    let mut offered = Offered { text: format!("Click to open {}", offer.url), url: offer.url };
    // The user's browser is on another machine, where `localhost` is not the server.
    if let Some(LocalUrl { port, path, .. }) =
        LocalUrl::parse(&offered.url).filter(|_| is_elsewhere)
    {
        let params = PreviewOpen { port, path: Some(path), terminal: Some(terminal), host: None };
        match preview::open(&mut link, params).await {
            Ok(opened) => offered.url = opened.value.url,
            Err(error) => offered.text = format!("{} has no preview: {error}", offered.url),
        }
    }
    offered.url = utf8_percent_encode(&offered.url, CONTROLS).to_string().replace(' ', "%20");
    Ok((listed.version, Some(offered)))
}
