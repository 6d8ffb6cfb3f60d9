//! `berth serve`: gathers the settings and hands the process to the gateway.

use std::io::IsTerminal;

use berth_gateway::Ready;
use berth_shared::{Error, Result, limits};

use super::stats::Show;
use crate::config::{self, Entry};
use crate::context::Context;
use crate::output;
use crate::ssh_agent::{self, Claim};

/// Weeks of an ordinary server's log.
const DETACHED_LOG_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
#[command(after_help = "Every setting also has a BERTH_* variable and a key in the configuration \
                        file, by default ~/.config/berth/config.toml.")]
pub struct Serve {
    #[command(flatten)]
    pub flags: Flags,
    /// For the terminal client: leave its session, and keep the log in standard error short
    #[arg(long, hide = true)]
    detached: bool,
    #[command(subcommand)]
    pub instead: Option<Instead>,
}

// The settings that have a flag, here, in `init` and in `service install`.
#[derive(clap::Args)]
pub struct Flags {
    /// The address to listen on; port 0 picks a free one [default: 127.0.0.1:6770]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,
    /// Serve under this path, such as /tools/term
    #[arg(long, value_name = "PATH")]
    base_path: Option<String>,
    /// The address that people open, when a proxy stands in front
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// Let pages of these origins connect too
    #[arg(long, value_name = "ORIGIN", num_args = 1..)]
    allow_origin: Vec<String>,
    /// Believe the X-Forwarded-* headers of these addresses or networks
    #[arg(long, value_name = "ADDRESS", num_args = 1..)]
    trusted_proxy: Vec<String>,
    /// The ports that previews get their origins from [default: 6780-6799]
    #[arg(long, value_name = "FIRST-LAST")]
    preview_ports: Option<String>,
    /// Serve all previews on this address, to which a proxy passes their ports or subdomains
    #[arg(long, value_name = "ADDRESS")]
    preview_listen: Option<String>,
    /// Give each preview a subdomain of this, in place of a port
    #[arg(long, value_name = "DOMAIN")]
    preview_domain: Option<String>,
    /// auto, systemd, cgroup or subreaper [default: auto, the strongest on offer]
    #[arg(long, value_name = "LEVEL")]
    containment: Option<String>,
    /// A cgroup v2 directory to keep terminals in, as in a container
    #[arg(long, value_name = "DIR")]
    cgroup_root: Option<String>,
    /// The memory of all terminals together [default: three quarters of the host's]
    #[arg(long, value_name = "SIZE")]
    fleet_memory_max: Option<String>,
    /// The memory kept free for each new terminal while it grows [default: 4M]
    #[arg(long, value_name = "SIZE")]
    terminal_reserve: Option<String>,
    /// Let Orca's desktop, web and CLI clients connect too; see `berth orca pair`
    #[arg(long)]
    orca: bool,
    /// text or json [default: text]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<String>,
    /// error, warn, info, debug or trace [default: info]
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Instead {
    /// The same as `berth stats`
    Stats(Show),
}

impl Serve {
    /// Loads the settings, and runs the gateway in this process until it stops.
    pub fn run(self, context: &Context) -> Result<()> {
        check_local(context)?;
        // First, since the copy starts afresh, and a configuration in a pipe can be read only once.
        let executable = berth_gateway::run_from_memory().map_err(Error::internal)?;
        let mut config = config::load(&context.global, self.flags.entries())?;
        if self.detached {
            rustix::process::setsid().map_err(Error::internal)?;
            config.log.file_limit = Some(DETACHED_LOG_BYTES);
        }
        ssh_agent::share(&config.runtime_dir, Claim::IfVacant);
        let json = context.output.json;
        // A server goes on whether or not anyone reads its greeting.
        berth_gateway::serve(config, executable, move |ready| {
            drop(output::write(&greeting(&ready, json)))
        })
    }
}

/// Refuses `--host`, which is easily mistaken for the address to listen on.
pub fn check_local(context: &Context) -> Result<()> {
    if context.global.host.is_some() && context.host.is_some() {
        return Err(Error::invalid("--host cannot start a server on another machine")
            .hint("to choose the address to listen on, use --listen ADDRESS:PORT"));
    }
    Ok(())
}

impl Flags {
    /// The flags that were given, as arguments for another `berth serve`.
    pub fn arguments(mut self) -> Vec<String> {
        // It is the one flag that takes no value.
        let orca = std::mem::take(&mut self.orca).then(|| "--orca".to_owned());
        self.entries().iter().filter_map(Entry::argument).chain(orca).collect()
    }

    /// The flags that were given, as entries of the configuration.
    pub fn entries(self) -> Vec<Entry> {
        let origins = (!self.allow_origin.is_empty()).then(|| self.allow_origin.join(","));
        let proxies = (!self.trusted_proxy.is_empty()).then(|| self.trusted_proxy.join(","));
        let flags = [
            Entry::flag("--listen", "listen", self.listen),
            Entry::flag("--base-path", "basePath", self.base_path),
            Entry::flag("--public-url", "publicUrl", self.public_url),
            Entry::flag("--allow-origin", "allowOrigins", origins),
            Entry::flag("--trusted-proxy", "trustedProxies", proxies),
            Entry::flag("--preview-ports", "previews.ports", self.preview_ports),
            Entry::flag("--preview-listen", "previews.listen", self.preview_listen),
            Entry::flag("--preview-domain", "previews.domain", self.preview_domain),
            Entry::flag("--containment", "containment", self.containment),
            Entry::flag("--cgroup-root", "cgroupRoot", self.cgroup_root),
            Entry::flag("--fleet-memory-max", "fleet.memoryMax", self.fleet_memory_max),
            Entry::flag("--terminal-reserve", "terminal.reserve", self.terminal_reserve),
            Entry::flag("--orca", "orca", self.orca.then(|| "true".to_owned())),
            Entry::flag("--log-format", "log.format", self.log_format),
            Entry::flag("--log-level", "log.level", self.log_level),
        ];
        flags.into_iter().flatten().collect()
    }
}

/// The login link is a secret, and output that is neither asked for nor watched ends in a log.
fn greeting(ready: &Ready, json: bool) -> String {
    let Ready { url, login_url, .. } = ready;
    if json {
        output::json_line(ready)
    } else if std::io::stdout().is_terminal() {
        let minutes = limits::LOGIN_CODE_LIFETIME.as_secs() / 60;
        format!(
            "Berth is serving at {url}\nOpen this link to log in. It works once, for {minutes} \
             minutes:\n\n  {login_url}\n\nCtrl-C stops the server and leaves its terminals running.\n"
        )
    } else {
        format!("Berth is serving at {url}; `berth token create` gives a login link.\n")
    }
}
