//! The request for one event: a line of text with ntfy's headers, or a JSON object.

use berth_shared::ipc::disk::Post;
use berth_shared::paths;
use berth_shared::status::StatusState;
use berth_shared::terminal::Terminal;
use serde_json::json;

use crate::config::WebhookConfig;
use crate::work::notifications::headline;

/// The post about a terminal's status. Its `Idempotency-Key` is the same on every retry.
pub fn request(url: &str, config: &WebhookConfig, public_url: &str, terminal: &Terminal) -> Post {
    let Terminal { id, title, status, exit, agent, .. } = terminal;
    let event = format!("{id}@{}", status.since);
    let text = match &status.message {
        Some(message) => format!("{}: {message}", headline(terminal)),
        None => headline(terminal),
    };
    let link = format!("{public_url}/#terminal={id}");
    let mut headers = vec![("Idempotency-Key", event.clone())];
    headers.extend(config.token.as_ref().map(|token| ("Authorization", format!("Bearer {token}"))));
    let body = if config.json {
        headers.push(("Content-Type", "application/json".to_owned()));
        // Not the whole terminal: its command may hold a secret.
        let terminal = json!({ "id": id, "title": title, "exit": exit, "agent": agent });
        json!({ "id": event, "text": text, "status": status, "terminal": terminal, "url": link })
            .to_string()
    } else {
        let priority = if status.state == StatusState::NeedsInput { "high" } else { "default" };
        headers.extend([
            ("Content-Type", "text/plain; charset=utf-8".to_owned()),
            ("X-Title", "Berth".to_owned()),
            ("X-Priority", priority.to_owned()),
            ("X-Click", link),
        ]);
        text
    };
    Post {
        url: url.to_owned(),
        headers: headers.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
        body: body.into_bytes(),
        roots: paths::variable("SSL_CERT_FILE").map(Into::into),
    }
}
