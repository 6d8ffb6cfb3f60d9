//! The text of the user service and of its socket.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use berth_shared::error::quote;
use berth_shared::{Code, Error, Result};

pub const SERVICE: &str = "berth.service";
pub const SOCKET: &str = "berth.socket";
/// The first line of our units. A file without it is someone's own, and is left alone.
pub const MARK: &str = "# Written by `berth service install`, which replaces it.";

/// What goes into the service unit and the socket unit.
pub struct Plan {
    pub binary: PathBuf,
    pub listen: SocketAddr,
    pub unix_socket: PathBuf,
    pub environment: BTreeMap<String, String>,
    /// That of whoever installs the service. Without it, systemd would give terminals 022.
    pub umask: u32,
}

impl Plan {
    /// The text of the service unit. Fails if the binary's path holds a quote or a backslash.
    pub fn service(&self) -> Result<String> {
        let binary = self.binary.to_string_lossy();
        if binary.contains(['"', '\'', '\\']) {
            let message = format!("systemd cannot run {}: it holds a quote", quote(&binary));
            return Err(Error::new(Code::InvalidConfig, message).hint("move the binary"));
        }
        let binary = quoted(&binary)?;
        let umask = self.umask;
        let mut environment = String::new();
        for (name, value) in &self.environment {
            environment += &format!("Environment={}\n", quoted(&format!("{name}={value}"))?);
        }
        Ok(format!(
            "{MARK}
# Put changes in a drop-in: systemctl --user edit {SERVICE}

[Unit]
Description=Berth, a server for remote terminals and git worktrees
Documentation=man:berth(1)
Requires={SOCKET}
After={SOCKET}
StartLimitIntervalSec=30
StartLimitBurst=20

[Service]
Type=notify
ExecStart={binary} serve
{environment}UMask={umask:04o}
Restart=on-failure
RestartSec=500ms
WatchdogSec=30
# The gateway alone gets SIGTERM, so that its store can finish. Terminals have scopes of their own.
KillMode=mixed
TimeoutStopSec=10
OOMPolicy=continue
ManagedOOMPreference=avoid

[Install]
WantedBy=default.target
"
        ))
    }

    /// The text of the socket unit, which listens on the TCP address and the unix socket.
    pub fn socket(&self) -> Result<String> {
        let listen = plain(&self.listen.to_string())?;
        let unix_socket = plain(&self.unix_socket.to_string_lossy())?;
        Ok(format!(
            "{MARK}
# Put changes in a drop-in: systemctl --user edit {SOCKET}

[Unit]
Description=Berth's sockets, which stay open while it restarts
Documentation=man:berth(1)

[Socket]
ListenStream={listen}
ListenStream={unix_socket}
SocketMode=0600
DirectoryMode=0700
# The address of a tunnel need not exist yet.
FreeBind=yes

[Install]
WantedBy=sockets.target
"
        ))
    }
}

/// For a setting that takes the rest of its line, with specifiers.
fn plain(text: &str) -> Result<String> {
    if text.contains(char::is_control) {
        let message = format!("{} holds a control character, which no unit can", quote(text));
        return Err(Error::new(Code::InvalidConfig, message));
    }
    Ok(text.replace('%', "%%"))
}

/// One word of a setting that takes several.
fn quoted(text: &str) -> Result<String> {
    Ok(format!("\"{}\"", plain(text)?.replace('\\', r"\\").replace('"', "\\\"")))
}
