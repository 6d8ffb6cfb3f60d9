//! A server's private directories, settings and command line.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use berth_shared::paths::{RUNTIME_DIR_VAR, RuntimeDir, STATE_DIR_VAR};

use super::Server;
use crate::account::HARD_DESCRIPTORS;

/// Where the gateway's log goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stderr {
    /// To the file that [`Server::log`] reads.
    #[default]
    File,
    /// Into a pipe that stays open and that nobody reads.
    Unread,
    Discarded,
}

/// The settings of a [`Server`] that has not been made yet.
#[must_use]
pub struct Builder {
    binary: PathBuf,
    env: BTreeMap<OsString, OsString>,
    args: Vec<OsString>,
    state_dir: Option<PathBuf>,
    stderr: Stderr,
    descriptors: u64,
}

impl Builder {
    /// The default settings for `binary`.
    pub(super) fn new(binary: PathBuf) -> Self {
        let (env, args, state_dir, stderr) = Default::default();
        Self { binary, env, args, state_dir, stderr, descriptors: HARD_DESCRIPTORS }
    }

    /// Sets a variable for the server and its commands, which inherit nothing but `PATH`.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// More arguments for `berth serve`.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Keeps the server's state in `path`. The harness never touches this directory, so it may be
    /// on a disk that stalls.
    pub fn state_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(path.into());
        self
    }

    /// Chooses where the gateway's log goes, in place of a file.
    pub fn stderr(mut self, stderr: Stderr) -> Self {
        self.stderr = stderr;
        self
    }

    /// Lowers the gateway's hard limit on descriptors.
    pub fn descriptor_limit(mut self, descriptors: u64) -> Self {
        self.descriptors = descriptors;
        self
    }

    /// Makes the directories, starts a gateway, and waits until it is ready.
    pub async fn start(self) -> Result<Server> {
        let mut server = self.prepare()?;
        server.start().await?;
        Ok(server)
    }

    /// Makes the directories and starts nothing.
    pub fn prepare(self) -> Result<Server> {
        let is_root = rustix::process::geteuid().is_root();
        ensure!(!is_root, "the server would run as root: call `account::leave_root` first");
        let mut temporary = tempfile::Builder::new();
        temporary.prefix("berth-test-");
        let root = temporary.tempdir().context("cannot make a temporary directory")?;
        let shm = temporary.tempdir_in("/dev/shm").context("cannot write to /dev/shm")?;
        let state_dir = self.state_dir.unwrap_or_else(|| root.path().join("state"));
        let runtime_dir = RuntimeDir(shm.path().join("run"));
        let mut env = BTreeMap::from([
            ("PATH".into(), std::env::var_os("PATH").unwrap_or_default()),
            // Whichever login shell the account has, and `nobody` has none.
            ("SHELL".into(), "/bin/bash".into()),
            // The same on every host, and none of them gets a unit from a test.
            ("BERTH_CONTAINMENT".into(), "subreaper".into()),
            // Stand-ins for agents are shells, and must not wait for a busy host's memory.
            ("BERTH_AGENTS_RESERVE".into(), "4M".into()),
            (STATE_DIR_VAR.into(), state_dir.clone().into()),
            (RUNTIME_DIR_VAR.into(), runtime_dir.0.clone().into()),
        ]);
        let private =
            [("HOME", "home"), ("XDG_CONFIG_HOME", "config"), ("BERTH_TERMINAL_TMP_DIR", "tmp")];
        for (variable, name) in private {
            let path = root.path().join(name);
            std::fs::DirBuilder::new().mode(0o700).create(&path)?;
            env.insert(variable.into(), path.into());
        }
        env.extend(self.env);
        Ok(Server {
            binary: self.binary,
            env,
            args: self.args,
            stderr: self.stderr,
            descriptors: self.descriptors,
            state_dir,
            runtime_dir,
            gateway: None,
            ready: None,
            kept_port: None,
            seen: Default::default(),
            root,
            _shm: shm,
        })
    }
}
