//! One Zellij session, with directories of its own, seen through Zellij's client on a PTY.

use std::path::Path;

use anyhow::{Result, ensure};
use berth_loadtest::process;
use berth_shared::process::Identity;
use tempfile::TempDir;

use super::plain;
use super::pty::Pty;

const SESSION: &str = "bench";
/// The history of a Berth terminal, and nothing drawn over the program.
const CONFIGURATION: &str = "scroll_buffer_size 10000\npane_frames false\nshow_startup_tips false\n\
    show_release_notes false\nsession_serialization false\ndefault_mode \"locked\"\n";

/// A session, whose processes are killed when this is dropped.
pub struct Zellij {
    home: TempDir,
}

impl Zellij {
    /// Whether `zellij --version` runs.
    pub fn is_installed() -> bool {
        plain("zellij").arg("--version").output().is_ok_and(|output| output.status.success())
    }

    /// Starts a session that runs `script` in its only pane, and returns it with its client's PTY.
    pub fn start(script: &Path) -> Result<(Self, Pty)> {
        let this = Self { home: tempfile::tempdir()? };
        let layout = format!("layout {{\n pane command=\"sh\" {{\n args {script:?}\n }}\n}}\n");
        let home = this.home.path();
        std::fs::write(home.join("layout.kdl"), layout)?;
        std::fs::write(home.join("config.kdl"), CONFIGURATION)?;
        let layout = home.join("layout.kdl").display().to_string();
        let command = this.command(&["--session", SESSION, "--new-session-with-layout", &layout]);
        let client = Pty::open(&command.iter().map(String::as_str).collect::<Vec<_>>())?;
        Ok((this, client))
    }

    /// Its server leaves the tree that started it, and is known by this session's own directory.
    fn processes(&self) -> Vec<Identity> {
        let mark = format!("ZELLIJ_SOCKET_DIR={}", self.home.path().display());
        let all = procfs::process::all_processes().into_iter().flatten().flatten();
        let marked = all.filter_map(|process| {
            let identity = Identity::of(process.pid.cast_unsigned()).ok()?;
            let variables = std::fs::read(format!("/proc/{}/environ", process.pid)).ok()?;
            variables.split(|byte| *byte == 0).any(|one| one == mark.as_bytes()).then_some(identity)
        });
        marked.collect()
    }

    /// The server and the client.
    pub fn pids(&self) -> Vec<u32> {
        let is_zellij = |pid: &u32| {
            std::fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|exe| exe.ends_with("zellij"))
        };
        self.processes().iter().map(|process| process.pid).filter(is_zellij).collect()
    }

    /// The text of the pane, as `dump-screen` writes it.
    pub async fn screen(&self) -> Result<String> {
        let dump = self.home.path().join("screen");
        let action = ["--session", SESSION, "action", "dump-screen", &dump.display().to_string()];
        let command = self.command(&action);
        let output = plain(&command[0]).args(&command[1..]).output()?;
        ensure!(output.status.success(), "zellij: {}", String::from_utf8_lossy(&output.stderr));
        let written = async || std::fs::read_to_string(&dump).ok().filter(|text| !text.is_empty());
        berth_loadtest::wait::until("Zellij's screen", written).await
    }

    fn command(&self, args: &[&str]) -> Vec<String> {
        let home = self.home.path().display();
        let variables = ["HOME", "TMPDIR", "ZELLIJ_SOCKET_DIR", "ZELLIJ_CONFIG_DIR"];
        let variables = variables.map(|name| format!("{name}={home}"));
        let args = ["zellij"].iter().chain(args).map(|&word| word.to_owned());
        ["env".to_owned()].into_iter().chain(variables).chain(args).collect()
    }
}

impl Drop for Zellij {
    fn drop(&mut self) {
        process::kill_trees(&self.processes());
    }
}
