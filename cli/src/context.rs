//! What a command works with: where its output goes, and which server it means.

use std::io::IsTerminal;

use berth_client::Endpoint;
use berth_shared::hosts::LOCAL;
use berth_shared::methods::Method;
use berth_shared::{Result, paths};

use crate::global::Global;
use crate::link::Link;
use crate::output::Output;
use crate::ssh_agent::{self, Claim};
use crate::{config, hosts};

const HOST_VAR: &str = "BERTH_HOST";

/// The global flags, the output format and the server of one command.
pub struct Context {
    pub global: Global,
    pub output: Output,
    /// The named host that the command goes to; `None` for this machine's server.
    pub host: Option<String>,
}

impl Context {
    pub fn new(global: Global) -> Self {
        let inherited = || paths::variable(HOST_VAR).map(|name| name.to_string_lossy().into());
        let host = global.host.clone().or_else(inherited).filter(|name| name != LOCAL);
        Self { output: Output { json: global.json }, global, host }
    }

    /// The unix socket of this machine's server, whatever `--host` says.
    pub fn local_endpoint(&self) -> Result<Endpoint> {
        Ok(Endpoint::Unix(config::runtime_dir(&self.global)?.socket()))
    }

    /// How to reach the chosen server.
    pub async fn endpoint(&self) -> Result<Endpoint> {
        match &self.host {
            Some(name) => hosts::endpoint(self, name).await,
            None => self.local_endpoint(),
        }
    }

    /// Connects to the chosen server, and fails at once if it is not there.
    pub async fn connect(&self) -> Result<Link> {
        let endpoint = self.endpoint().await?;
        let shows_progress = self.host.is_some() && std::io::stderr().is_terminal();
        Ok(Link { shows_progress, ..Link::open(endpoint).await? })
    }

    /// As [`Context::connect`], for a command that starts or uses a terminal. On this machine,
    /// terminals reach this login's SSH agent from here on.
    pub async fn connect_as_login(&self) -> Result<Link> {
        let link = self.connect().await?;
        if self.host.is_none() {
            ssh_agent::share(&config::runtime_dir(&self.global)?, Claim::Always);
        }
        Ok(link)
    }

    /// The whole of most commands: one call that is safe to repeat, and its result printed.
    pub async fn call<M: Method>(
        &self,
        params: M,
        describe: impl FnOnce(&M::Output) -> String,
    ) -> Result<()> {
        let reply = self.connect().await?.call(&params).await?;
        self.output.result(&reply.json, || describe(&reply.value));
        Ok(())
    }

    /// How a hint spells a command, so that it goes to the same host.
    pub fn spell(&self, command: &str) -> String {
        match &self.global.host {
            Some(name) => format!("berth --host {name} {command}"),
            None => format!("berth {command}"),
        }
    }
}
