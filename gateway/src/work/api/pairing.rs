//! Tells where Orca's clients connect, and with which key.

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_shared::methods::{ORCA_ROUTE, OrcaEndpoints};
use berth_shared::{Code, Error, Result};
use crypto_box::SecretKey;

use super::Context;

impl Context {
    /// A key that a reboot could take away is not handed out.
    pub async fn orca_endpoints(&self) -> Result<OrcaEndpoints> {
        let services = &self.services;
        if !services.config.orca {
            return Err(Error::new(
                Code::InvalidConfig,
                "this server does not take Orca's clients",
            )
            .hint("start it with `berth serve --orca`; its terminals outlive the restart"));
        }
        let secret = services.tokens.server_key()?;
        services.journal.committed().await?;
        Ok(OrcaEndpoints {
            endpoint: format!("{}{ORCA_ROUTE}", services.public_url.replacen("http", "ws", 1)),
            public_key: BASE64_STANDARD.encode(SecretKey::from(secret).public_key()),
            user_data_path: services.config.runtime_dir.orca().display().to_string(),
        })
    }
}
