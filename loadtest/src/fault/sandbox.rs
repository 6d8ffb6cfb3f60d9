//! Runs the calling test or program again, in mount and pid namespaces of its own.
//!
//! ```text
//! caller --pipe--> watchdog (pid 1 of the namespace) --> the caller again, with a Sandbox
//! ```
//!
//! A process of its own keeps one test's stalled descriptors from the children of another. When
//! the watchdog exits, the kernel ends every process in the namespace and drops its mounts.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Disk, Kind, ext4, watchdog};
use crate::account::as_root;

pub(super) const ROLE_VAR: &str = "BERTH_SANDBOX_ROLE";
pub(super) const INSIDE: &str = "inside";
const WATCHDOG: &str = "watchdog";
const REQUIRE_ROOT_VAR: &str = "BERTH_TEST_REQUIRE_ROOT";
/// Several times the longest test, which stalls a disk for 30 s.
const TEST_LIMIT: Duration = Duration::from_secs(300);
/// A test program also succeeds when its filter matches nothing, so the test says that it ran.
const PASSED: &str = "the isolated test ran to its end";

/// Proof that this process runs in private namespaces, under a watchdog.
pub struct Sandbox(());

/// Where the caller of [`Sandbox::enter`] finds itself.
pub enum Side {
    Inside(Sandbox),
    /// Spawn this as root, and keep its standard input open: at its end the watchdog ends the run.
    Outside(Command),
}

impl Sandbox {
    /// Gives the sandbox if this process is inside one, and else the command that runs it again in
    /// one. `args` must bring this program to this same call. The watchdog does not return from it.
    pub fn enter(args: impl IntoIterator<Item = OsString>, limit: Duration) -> Result<Side> {
        let program = std::env::current_exe()?;
        match std::env::var(ROLE_VAR).as_deref() {
            Ok(WATCHDOG) => as_root(|| watchdog::run(Command::new(program).args(args), limit)),
            Ok(INSIDE) => {
                ensure!(watchdog::is_watching()?, "{ROLE_VAR} is set outside a sandbox: unset it");
                Ok(Side::Inside(Self(())))
            }
            _ => {
                let mut command = unshare();
                command.arg(program).args(args).env(ROLE_VAR, WATCHDOG).stdin(Stdio::piped());
                // A signal to the caller's process group must spare the watchdog.
                command.process_group(0);
                Ok(Side::Outside(command))
            }
        }
    }

    /// Mounts a new, empty disk.
    pub fn disk(&self, kind: Kind) -> Result<Disk> {
        Disk::mount(kind, ext4::IMAGE_BYTES)
            .with_context(|| format!("cannot mount a disk of kind {kind}"))
    }
}

fn unshare() -> Command {
    let mut command = Command::new("unshare");
    command.args(["--mount", "--propagation", "private", "--pid", "--fork", "--mount-proc"]);
    command
}

/// Why there can be no sandbox here, if so.
pub fn unavailable() -> Option<String> {
    if !as_root(rustix::process::geteuid).is_root() {
        return Some("it needs root".to_owned());
    }
    let devices = ["/dev/fuse", "/dev/loop-control"];
    if let Some(device) = devices.iter().find(|device| !Path::new(device).exists()) {
        return Some(format!("it needs {device}"));
    }
    let allowed =
        as_root(|| unshare().arg("true").output()).is_ok_and(|output| output.status.success());
    (!allowed).then(|| "it needs `unshare` and the right to make namespaces".to_owned())
}

fn test_name() -> String {
    std::thread::current().name().expect("a test's thread has the test's name").to_owned()
}

/// Says that the calling test is skipped, or fails it under `BERTH_TEST_REQUIRE_ROOT=1`.
pub fn skip(reason: &str) {
    let required = std::env::var_os(REQUIRE_ROOT_VAR).is_some_and(|value| value == "1");
    assert!(!required, "{REQUIRE_ROOT_VAR} is set, and this test cannot run: {reason}");
    // The test harness captures `eprintln!`, but not the stream itself.
    let line = format!("SKIPPED {}: {reason}\n", test_name());
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Runs `body` in a sandbox, or skips it where there can be none. It must be the whole of a
/// `#[tokio::test]`. The test also fails if it leaves any process behind.
pub async fn isolated(body: impl AsyncFnOnce(&Sandbox)) {
    isolated_within(TEST_LIMIT, body).await;
}

/// [`isolated`], with another time limit.
pub async fn isolated_within(limit: Duration, body: impl AsyncFnOnce(&Sandbox)) {
    let args = [&test_name(), "--exact", "--include-ignored", "--nocapture", "--quiet"];
    match Sandbox::enter(args.map(OsString::from), limit).expect("the sandbox starts") {
        Side::Inside(sandbox) => {
            body(&sandbox).await;
            println!("{PASSED}");
        }
        Side::Outside(command) => {
            if let Some(reason) = unavailable() {
                return skip(&reason);
            }
            let mut command = tokio::process::Command::from(command);
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
            let mut child = as_root(|| command.spawn()).expect("unshare runs");
            let _lifeline = child.stdin.take();
            let output = child.wait_with_output().await.expect("unshare can be awaited");
            let printed = [output.stdout, output.stderr].concat();
            let printed = String::from_utf8_lossy(&printed);
            println!("{printed}");
            assert!(output.status.success(), "the isolated test failed; its output is above");
            assert!(printed.contains(PASSED), "the isolated test did not run");
        }
    }
}
