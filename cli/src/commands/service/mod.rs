//! `berth service`: the server as a systemd user service.

pub mod systemd;
mod units;

use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use berth_shared::methods::ServerStats;
use berth_shared::paths::{self, RUNTIME_DIR_VAR, STATE_DIR_VAR};
use berth_shared::stats::Stats;
use berth_shared::{Code, Error, Result, git_env};
use rustix::fs::Mode;
use serde_json::json;

use self::systemd::systemctl;
use self::units::{MARK, Plan, SERVICE, SOCKET};
use super::serve::Flags;
use crate::config;
use crate::context::Context;
use crate::output::{count, escape, note};

/// What terminals take from the server's environment, and a user manager has not or has otherwise.
const FROM_LOGIN: &[&str] =
    &["LANG", "PATH", "TZ", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write, enable and start the service; run it again after changing the address
    #[command(after_help = "The service keeps these flags, your BERTH_* settings, your PATH, \
                            and git's proxies and certificates. It reads the configuration file at every start.")]
    Install(Box<Install>),
    /// Stop and remove the service; terminals, state and linger stay
    Uninstall,
}

#[derive(clap::Args)]
pub struct Install {
    #[command(flatten)]
    flags: Flags,
    /// Do not turn on linger; terminals then end when you log out
    #[arg(long)]
    no_linger: bool,
    /// Print the units, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Command {
    /// Installs or uninstalls the service. It refuses to act on another host.
    pub async fn run(self, context: &Context) -> Result<()> {
        if context.host.is_some() {
            return Err(Error::invalid("a service can be set up only on this machine")
                .hint("run this on the host itself, or add --host local"));
        }
        match self {
            Self::Install(install) => install.run(context).await,
            Self::Uninstall => uninstall(context).await,
        }
    }
}

impl Install {
    async fn run(self, context: &Context) -> Result<()> {
        let plan = plan(context, self.flags)?;
        note_secrets();
        let (service, socket) = (Unit::find(SERVICE)?, Unit::find(SOCKET)?);
        let (service_text, socket_text) = (plan.service()?, plan.socket()?);
        if self.dry_run {
            let texts = json!({ "service": service_text, "socket": socket_text });
            context.output.result(&texts, || {
                format!("### {SERVICE}\n{service_text}\n### {SOCKET}\n{socket_text}")
            });
            return Ok(());
        }
        systemd::check_reachable().await?;
        if systemd::is_active(SERVICE).await {
            check_terminals_survive(context).await?;
        } else if !systemd::is_active(SOCKET).await
            && let Some(Stats { pid, .. }) = stats(context).await
        {
            let message = format!("a server with pid {pid} already runs outside the service");
            let hint = "run `berth stop` first; the service adopts its terminals";
            return Err(Error::new(Code::AlreadyRunning, message).hint(hint).with("pid", pid));
        }
        // A socket unit that runs cannot take another address.
        if socket.text.as_ref().is_some_and(|text| *text != socket_text) {
            systemctl(&["daemon-reload"]).await?;
            systemctl(&["stop", SERVICE, SOCKET]).await?;
        }
        service.write(&service_text)?;
        socket.write(&socket_text)?;
        systemctl(&["daemon-reload"]).await?;
        // By path, in case the manager has another XDG_CONFIG_HOME than this shell.
        let paths = [&service, &socket].map(|unit| unit.path.to_string_lossy());
        systemctl(&["enable", &paths[0], &paths[1]]).await?;
        let _ = systemctl(&["reset-failed", SERVICE, SOCKET]).await;
        systemctl(&["start", SOCKET]).await.map_err(|error| {
            error.hint(format!("is {} in use? Choose another address with --listen", plan.listen))
        })?;
        let restarted = systemctl(&["restart", SERVICE]).await;
        restarted.map_err(|error| error.hint("`journalctl --user -u berth` has the reason"))?;

        let linger = systemd::lingers().await == Some(true)
            || (!self.no_linger && systemd::enable_linger().await);
        let fix = (!linger).then(systemd::linger_fix);
        let result = json!({ "units": paths, "listen": plan.listen, "linger": linger, "fix": fix });
        context.output.result(&result, || {
            format!(
                "Berth is serving on {}, and starts {}.\n`berth token create` gives a login link.",
                plan.listen,
                if linger { "at boot" } else { "when you log in" }
            )
        });
        if let Some(fix) = fix {
            note(&format!("warning: every terminal will end when you log out; {fix}"));
        }
        Ok(())
    }
}

/// The server that `berth serve` would be, if it were started here and now with these flags.
fn plan(context: &Context, flags: Flags) -> Result<Plan> {
    let flags = flags.entries();
    let mut environment = config::as_variables(&context.global, &flags)?;
    let config = config::load(&context.global, flags)?;
    if config.listen.port() == 0 {
        return Err(Error::invalid("a service needs a fixed port, and 0 is none")
            .hint("choose one with --listen"));
    }
    let inherited = |name: &&str| Some(((*name).to_owned(), std::env::var(name).ok()?));
    environment.extend(FROM_LOGIN.iter().filter_map(inherited));
    let settings = git_env::variables().filter(|variable| variable.kind == git_env::Kind::Setting);
    environment.extend(settings.filter_map(|it| Some((it.name, it.value.into_string().ok()?))));
    // The socket unit names a file in there, so the server must not come to another answer.
    for (name, path) in
        [(STATE_DIR_VAR, &config.state_dir), (RUNTIME_DIR_VAR, &config.runtime_dir.0)]
    {
        environment.insert(name.to_owned(), path.to_string_lossy().into_owned());
    }
    let unix_socket = config.runtime_dir.socket();
    // The mask can only be read by setting it.
    let umask = rustix::process::umask(Mode::empty());
    rustix::process::umask(umask);
    let umask = umask.as_raw_mode();
    Ok(Plan { binary: binary()?, listen: config.listen, unix_socket, environment, umask })
}

/// Names git's secrets that this shell has and the service will not, since others can read a unit.
fn note_secrets() {
    let secrets = git_env::variables().filter(|variable| variable.kind == git_env::Kind::Secret);
    let names: Vec<_> = secrets.map(|variable| variable.name).collect();
    if !names.is_empty() {
        note(&format!(
            "warning: git's secrets stay out of the unit, so the service will lack {}; name a \
             private file that sets them as EnvironmentFile= in `systemctl --user edit berth`",
            names.join(", ")
        ));
    }
}

/// This program, by its name on the PATH if it has one: a link there outlasts upgrades.
fn binary() -> Result<PathBuf> {
    let real = std::env::current_exe().map_err(Error::internal)?;
    let path = paths::variable("PATH").unwrap_or_default();
    let mut named = std::env::split_paths(&path).map(|folder| folder.join("berth"));
    let is_this =
        |path: &PathBuf| path.is_absolute() && path.canonicalize().is_ok_and(|to| to == real);
    paths::normalize(&named.find(is_this).unwrap_or(real))
}

async fn uninstall(context: &Context) -> Result<()> {
    let mut units = vec![Unit::find(SERVICE)?, Unit::find(SOCKET)?];
    units.retain(|unit| unit.text.is_some());
    if !units.is_empty() {
        systemd::check_reachable().await?;
        if systemd::is_active(SERVICE).await {
            check_terminals_survive(context).await?;
        }
        let names: Vec<_> = units.iter().map(|unit| unit.name).collect();
        systemctl(&[&["stop"], &names[..]].concat()).await?;
        systemctl(&[&["disable"], &names[..]].concat()).await?;
        for Unit { path, .. } in &units {
            std::fs::remove_file(path).map_err(|cause| failed("remove", path, &cause))?;
        }
        systemctl(&["daemon-reload"]).await?;
    }
    context.output.result(&json!({ "removed": !units.is_empty() }), || {
        escape(match units.is_empty() {
            true => "No service is installed.",
            false => "Removed the service. Its terminals go on running; `berth serve` adopts them.",
        })
    });
    Ok(())
}

async fn stats(context: &Context) -> Option<Stats> {
    Some(context.connect().await.ok()?.call(&ServerStats {}).await.ok()?.value)
}

/// Nobody who changes a unit means to end their terminals by it.
async fn check_terminals_survive(context: &Context) -> Result<()> {
    match stats(context).await {
        Some(stats) if !stats.containment.survives_restart && stats.terminals.running > 0 => {
            let running = count(stats.terminals.running, "terminal");
            let message = format!("stopping the service would end {running}");
            Err(Error::new(Code::StillRunning, message).hint("`berth stop --all` closes them"))
        }
        _ => Ok(()),
    }
}

/// A unit file that is ours, or absent.
struct Unit {
    name: &'static str,
    path: PathBuf,
    text: Option<String>,
}

impl Unit {
    fn find(name: &'static str) -> Result<Self> {
        let base =
            config::home().ok_or_else(|| Error::new(Code::InvalidConfig, "HOME is not set"))?;
        let path = paths::normalize(&base.join("systemd/user").join(name))?;
        match std::fs::read_to_string(&path) {
            Ok(text) if text.starts_with(MARK) => Ok(Self { name, path, text: Some(text) }),
            Ok(_) => {
                let message = format!("{path:?} was not written by `berth service install`");
                Err(Error::new(Code::AlreadyExists, message).hint("move it away first"))
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                Ok(Self { name, path, text: None })
            }
            Err(cause) => Err(failed("read", &path, &cause)),
        }
    }

    fn write(&self, text: &str) -> Result<()> {
        let draft = self.path.with_extension("new~");
        let write = || {
            self.path.parent().map(std::fs::create_dir_all).transpose()?;
            let mut file = std::fs::File::create(&draft)?;
            // A webhook's token is a secret, and so is the URL of most.
            if text.contains("BERTH_WEBHOOK_") {
                file.set_permissions(std::fs::Permissions::from_mode(0o600))?;
            }
            file.write_all(text.as_bytes())?;
            std::fs::rename(&draft, &self.path)
        };
        write().map_err(|cause| failed("write", &self.path, &cause))
    }
}

fn failed(verb: &str, path: &Path, cause: &std::io::Error) -> Error {
    Error::storage(format_args!("{verb} {path:?}"), cause)
}
