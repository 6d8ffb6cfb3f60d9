//! `berth orca`: what Orca's clients need in order to connect.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use berth_shared::error::quote;
use berth_shared::methods::{OrcaAddress, TokenCreate};
use berth_shared::time::Span;
use berth_shared::{Error, Result};
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use serde_json::json;

use crate::context::Context;
use crate::output::{escape, fields, note};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token for one device, and print its pairing link and QR code
    Pair(Pair),
    /// Print the folder for ORCA_USER_DATA_PATH, by which Orca's CLI on this host finds the server
    Path,
    /// Have Orca's web build follow tabs and worktrees again after a lost connection
    Page {
        /// The build's folder, which holds web-index.html
        folder: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Pair {
    /// What to call the token in `berth token list`
    #[arg(long, default_value = "orca", allow_hyphen_values = true)]
    name: String,
    /// Allow only listing and watching terminals
    #[arg(long)]
    read_only: bool,
    /// Make the link for Orca's phone app, which may call only what that app needs
    #[arg(long)]
    mobile: bool,
    /// How long it works, such as 1h or 7d [default: until revoked]
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    expires: Option<Span>,
    /// Where the device connects, such as ws://100.64.0.1:6770/orca [default: from the public URL]
    #[arg(long, value_name = "URL", value_parser = endpoint)]
    endpoint: Option<String>,
}

impl Command {
    /// Runs one `berth orca` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Pair(pair) => pair.run(context).await,
            Self::Page { folder } => {
                let page = add_reconnect_script(&folder)?;
                context.output.result(&json!({ "path": page }), || escape(&page.to_string_lossy()));
                Ok(())
            }
            Self::Path => {
                context.call(OrcaAddress {}, |endpoints| escape(&endpoints.user_data_path)).await
            }
        }
    }
}

impl Pair {
    async fn run(self, context: &Context) -> Result<()> {
        let mut link = context.connect().await?;
        let endpoints = link.call(&OrcaAddress {}).await?.value;
        let (name, read_only) = (Some(self.name), Some(self.read_only));
        let mobile = self.mobile.then_some(true);
        let create = TokenCreate { name, read_only, mobile, expires: self.expires, terminal: None };
        // A repeat would leave a token in force that nobody holds.
        let new = link.call_once(&create).await?.value;
        let (id, endpoint) = (new.access.id, self.endpoint.unwrap_or(endpoints.endpoint));
        let offer = json!({
            "v": 2,
            "endpoint": endpoint,
            "deviceToken": new.token,
            "publicKeyB64": endpoints.public_key,
            "scope": if self.mobile { "mobile" } else { "runtime" },
        });
        let url = format!("orca://pair?code={}", BASE64_URL_SAFE_NO_PAD.encode(offer.to_string()));
        context.output.result(&json!({ "id": id, "url": url, "endpoint": endpoint }), || {
            let about = fields([("token", id.to_string()), ("endpoint", endpoint.clone())]);
            format!("{}\n{url}\n\n{about}", qr_code(&url))
        });
        if !context.output.json {
            let revoke = context.spell(&format!("token revoke {id}"));
            note(&format!("The link holds the token's secret; `{revoke}` ends it."));
        }
        Ok(())
    }
}

/// Writes the script beside the page, and has the page load it first. Returns the page's path.
fn add_reconnect_script(folder: &Path) -> Result<PathBuf> {
    const SCRIPT: &str = "berth-reconnect.js";
    let page = folder.join("web-index.html");
    let edit = || {
        let html = std::fs::read_to_string(&page)?;
        std::fs::write(folder.join(SCRIPT), include_str!("orca-reconnect.js"))?;
        if html.contains(SCRIPT) {
            return Ok(());
        }
        std::fs::write(
            &page,
            html.replacen("<script", &format!(r#"<script src="./{SCRIPT}"></script><script"#), 1),
        )
    };
    edit().map_err(|cause| Error::invalid(format!("cannot change {page:?}: {cause}")))?;
    Ok(page)
}

fn endpoint(text: &str) -> Result<String> {
    match text.parse::<http::Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("ws" | "wss")) => Ok(text.to_owned()),
        _ => Err(Error::invalid(format!("{} is not a ws:// or wss:// URL", quote(text)))),
    }
}

/// Light modules are drawn, as suits the usual dark terminal. Empty if the text is too long for
/// one.
fn qr_code(text: &str) -> String {
    let Ok(code) = QrCode::with_error_correction_level(text, EcLevel::L) else {
        return String::new();
    };
    code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build()
}
