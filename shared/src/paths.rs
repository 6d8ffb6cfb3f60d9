//! Where a server's files are. Nothing here touches the state directory, which may be stalled.

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Code, Error, Result};
use crate::ids::TerminalId;

pub const STATE_DIR_VAR: &str = "BERTH_STATE_DIR";
pub const RUNTIME_DIR_VAR: &str = "BERTH_RUNTIME_DIR";
/// Started under this name, the executable is `berth link offer`.
pub const BROWSER_NAME: &str = "berth-browser";
/// How the name of a [`RuntimeDir::custody_report`] ends.
pub const CUSTODY_SUFFIX: &str = ".custody.json";

/// An environment variable, where an empty one counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// `$XDG_STATE_HOME/berth`, else `~/.local/state/berth`.
pub fn default_state_dir() -> Result<PathBuf> {
    variable("XDG_STATE_HOME")
        .map(PathBuf::from)
        .or_else(|| std::env::home_dir().map(|home| home.join(".local/state")))
        .map(|base| base.join("berth"))
        .ok_or_else(|| {
            Error::new(Code::InvalidConfig, "cannot tell where to keep state: there is no home")
                .hint(format!("set {STATE_DIR_VAR}"))
        })
}

/// The files that hold the fleet's history, a sample to a line: the older one, then the newer.
pub fn fleet_history(state_dir: &Path) -> [PathBuf; 2] {
    ["fleet.1.jsonl", "fleet.jsonl"].map(|name| state_dir.join(name))
}

/// A short name that tells the servers of one host apart.
pub fn instance_name(state_dir: &Path) -> String {
    format!("{:.12x}", Sha256::digest(state_dir.as_os_str().as_bytes()))
}

/// One spelling for a path: absolute, without `.`, `..` or a trailing slash. Links stay.
pub fn normalize(path: &Path) -> Result<PathBuf> {
    let unusable = |cause: &dyn std::fmt::Display| {
        Error::new(Code::InvalidConfig, format!("cannot use the path {path:?}: {cause}"))
    };
    let mut normal = PathBuf::new();
    for part in std::path::absolute(path).map_err(|cause| unusable(&cause))?.components() {
        match part {
            Component::ParentDir => drop(normal.pop()),
            part => normal.push(part),
        }
    }
    normal.to_str().ok_or_else(|| unusable(&"it is not UTF-8"))?;
    Ok(normal)
}

/// The runtime directory of one state directory, and the names inside it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuntimeDir(pub PathBuf);

impl RuntimeDir {
    /// Where the runtime directory of a normalised state directory may be, best first.
    ///
    /// A login, cron and a service differ in whether they set `XDG_RUNTIME_DIR`, so whoever looks
    /// for a server takes the first of these that is in use, and else the first.
    pub fn candidates(state_dir: &Path) -> Vec<Self> {
        let uid = rustix::process::getuid().as_raw();
        let name = instance_name(state_dir);
        let session = variable("XDG_RUNTIME_DIR").map(|base| PathBuf::from(base).join("berth"));
        let others = [shared_memory_base(), format!("/run/user/{uid}/berth").into()];
        let bases = session.into_iter().chain(others);
        bases.map(|base| Self(base.join(&name))).collect()
    }

    /// The candidate that a server has used since boot, else the best one. Looks at tmpfs only.
    pub fn find(state_dir: &Path) -> Self {
        let mut candidates = Self::candidates(state_dir);
        let used = candidates.iter().position(|dir| dir.lock().exists());
        candidates.swap_remove(used.unwrap_or(0))
    }

    /// The gateway's unix socket.
    pub fn socket(&self) -> PathBuf {
        self.0.join("berth.sock")
    }

    /// Held by the running gateway, and names it.
    pub fn lock(&self) -> PathBuf {
        self.0.join("lock")
    }

    /// The gateway's copies of records, which must work without the store.
    pub fn mirror(&self) -> PathBuf {
        self.0.join("mirror")
    }

    /// What Orca's CLI takes for its own folder. It is not named `orca`, as a real one is.
    pub fn orca(&self) -> PathBuf {
        self.0.join("orca-cli")
    }

    /// The files that a profile gives to its agents.
    pub fn profile_files(&self, profile: &str) -> PathBuf {
        self.0.join("profiles").join(profile)
    }

    /// The last environment that a login shell was seen to have.
    pub fn login_environment(&self) -> PathBuf {
        self.0.join("environment.json")
    }

    /// A link to the SSH agent of the latest login, and the `SSH_AUTH_SOCK` of every terminal.
    pub fn ssh_agent(&self) -> PathBuf {
        self.0.join("ssh-agent")
    }

    /// A link to Berth's executable, and the `BROWSER` of every terminal.
    pub fn browser(&self) -> PathBuf {
        self.0.join(BROWSER_NAME)
    }

    /// Exists while the server takes no new work.
    pub fn draining(&self) -> PathBuf {
        self.0.join("draining")
    }

    /// Digests of the ids and keys of closed terminals that have left the mirror.
    pub fn tombstones(&self) -> PathBuf {
        self.0.join("departed")
    }

    /// The sockets, reports and checkpoints of terminal workers.
    pub fn workers(&self) -> PathBuf {
        self.0.join("workers")
    }

    /// The socket on which a terminal's worker listens.
    pub fn worker_socket(&self, id: &TerminalId) -> PathBuf {
        self.workers().join(format!("{id}.sock"))
    }

    /// Where a page worker finds the gateway. It is there only while the worker starts.
    pub fn page_socket(&self, id: &TerminalId) -> PathBuf {
        self.workers().join(format!("{id}.page"))
    }

    /// The file with a terminal worker's latest report, from which a gateway adopts it.
    pub fn worker_report(&self, id: &TerminalId) -> PathBuf {
        self.workers().join(format!("{id}.json"))
    }

    /// The report of a worker whose terminal has ended, and that keeps its daemons.
    pub fn custody_report(&self, id: &TerminalId, incarnation: u32) -> PathBuf {
        self.workers().join(format!("{id}.{incarnation}{CUSTODY_SUFFIX}"))
    }

    /// The newest checkpoint, until the store claims it.
    pub fn checkpoint(&self, id: &TerminalId) -> PathBuf {
        self.workers().join(format!("{id}.screen"))
    }

    /// A checkpoint that the store has claimed and not yet committed.
    pub fn claimed_checkpoint(&self, id: &TerminalId) -> PathBuf {
        self.workers().join(format!("{id}.claimed"))
    }

    /// Makes the directory and its folders, and checks that they are this user's alone.
    pub fn prepare(&self) -> Result<()> {
        // `sockaddr_un` holds 108 bytes, with the final NUL.
        const SOCKET_PATH_BYTES: usize = 107;
        let socket = self.worker_socket(&TerminalId::generate());
        if let Some(excess @ 1..) = socket.as_os_str().len().checked_sub(SOCKET_PATH_BYTES) {
            let why = format!("its path is {excess} bytes too long for the sockets in it");
            return Err(refused(&self.0, &why));
        }
        match self.0.parent() {
            // Anyone can make a name in /dev/shm, and the owner of a parent can replace a child.
            Some(base) if base == shared_memory_base() => private_dir(base)?,
            Some(parent) => DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(parent)
                .map_err(|cause| refused(&self.0, &cause))?,
            None => {}
        }
        [self.0.clone(), self.mirror(), self.workers()].iter().try_for_each(|dir| private_dir(dir))
    }
}

fn shared_memory_base() -> PathBuf {
    format!("/dev/shm/berth-{}", rustix::process::getuid().as_raw()).into()
}

fn private_dir(path: &Path) -> Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(cause) if cause.kind() != ErrorKind::AlreadyExists => {
            return Err(refused(path, &cause));
        }
        _ => {}
    }
    let found = path.symlink_metadata().map_err(|cause| refused(path, &cause))?;
    let why = if found.is_symlink() {
        "it is a symbolic link".to_owned()
    } else if !found.is_dir() {
        "it is not a directory".to_owned()
    } else if found.uid() != rustix::process::getuid().as_raw() {
        format!("it belongs to uid {}", found.uid())
    } else if found.mode() & 0o077 != 0 {
        format!("its mode is {:o}, and must be 700", found.mode() & 0o777)
    } else {
        return Ok(());
    };
    Err(refused(path, &why))
}

fn refused(path: &Path, why: &dyn std::fmt::Display) -> Error {
    Error::new(Code::UnsafeDirectory, format!("cannot use the runtime directory {path:?}: {why}"))
        .hint(format!("fix it, or set {RUNTIME_DIR_VAR} to a short private path on tmpfs"))
}
