//! Finds, starts and kills Chromium.

use std::cell::RefCell;
use std::fs::DirBuilder;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::ipc::page::Launch;
use berth_shared::{Code, Error, Result};
use rustix::fs::Access;
use rustix::process::Signal;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::process::{ChildStderr, Command};
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{sleep, timeout};

use crate::tree;

const NAMES: &[&str] = &[
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chromium-headless-shell",
    "chrome-headless-shell",
];

const FLAGS: &[&str] = &[
    "--headless",
    // A port would let every user of the host drive the browser.
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--password-store=basic",
    "--disable-gpu",
    "--hide-scrollbars",
    "--mute-audio",
    "--disable-hang-monitor",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-sync",
    // The first four call home. The rest start renderers that no one looks at.
    "--disable-features=AutofillServerCommunication,MediaRouter,NetworkTimeServiceQuerying,\
     OptimizationHints,PreloadTopChromeWebUI,SpareRendererForSitePerProcess,WebUIOmniboxAimPopup,\
     WebUIOmniboxFullPopup,WebUIOmniboxPopup",
    // Despite all that it asks for updates. So its own requests get a proxy that cannot be
    // resolved, and the page gets a context that uses none.
    "--proxy-server=offline.invalid:1",
    "--host-resolver-rules=MAP offline.invalid ~NOTFOUND",
];

/// Chromium reads commands from descriptor 3 and answers on 4.
const REDIRECT: &str = r#"exec "$0" "$@" 3<&0 4>&0 </dev/null"#;
/// Enough of Chromium's standard error to show why it did not start.
const COMPLAINT_BYTES: usize = 2048;
/// What has not died of SIGKILL by now is stuck, and is left to the terminal's worker.
const KILL_DEADLINE: Duration = Duration::from_secs(1);

/// The folder for all that Chromium writes. It is removed here too, since with the gateway gone
/// nothing else would remove it until the next one starts.
pub struct Scratch(PathBuf);

impl Scratch {
    /// Makes a private folder in the TMPDIR, named by this process's pid.
    pub fn create() -> Result<Self> {
        let path = std::env::temp_dir().join(std::process::id().to_string());
        let made = DirBuilder::new().mode(0o700).create(&path);
        made.map_err(|cause| Error::storage(format_args!("make {path:?}"), &cause))?;
        Ok(Self(path))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

/// A Chromium that was started, with the end of its standard error. Dropping it kills nothing:
/// [`kill_all`] does.
pub struct Browser {
    program: PathBuf,
    complaints: Rc<RefCell<Vec<u8>>>,
    listening: JoinHandle<()>,
}

impl Browser {
    /// Starts Chromium, and returns it with the socket on which it speaks the DevTools protocol.
    pub fn start(launch: &Launch, Scratch(folder): &Scratch) -> Result<(Self, UnixStream)> {
        let program = find(launch.chromium.as_deref())?;
        let spawn = || {
            let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
            let mut command = Command::new("/bin/sh");
            command.args(["-c", REDIRECT]).arg(&program).args(FLAGS);
            command.arg(format!("--user-data-dir={}", folder.join("profile").display()));
            // It refuses to run as root with its sandbox, and keeps that for everyone else.
            command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
            command.args(&launch.args).current_dir(folder).process_group(0);
            command
                .envs(["TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"].map(|name| (name, folder)));
            command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped());
            let stderr = command.spawn()?.stderr.take().expect("it was asked for");
            ours.set_nonblocking(true)?;
            io::Result::Ok((UnixStream::from_std(ours)?, stderr))
        };
        let (pipe, stderr) = spawn().map_err(|cause| {
            Error::new(Code::FailedToStart, format!("cannot start {program:?}: {cause}"))
        })?;
        let complaints = Rc::<RefCell<_>>::default();
        let listening = spawn_local(keep_tail(stderr, complaints.clone()));
        Ok((Self { program, complaints, listening }, pipe))
    }

    /// The error of a start that went wrong, with the last that the browser said.
    pub async fn failure(self, code: Code, why: &str) -> Error {
        let _ = timeout(KILL_DEADLINE, self.listening).await;
        let said = String::from_utf8_lossy(&self.complaints.borrow()).into_owned();
        let lines: Vec<_> = said.lines().filter(|line| !line.trim().is_empty()).collect();
        let fatal = lines.iter().find(|line| line.contains("FATAL")).or(lines.last());
        let reason = fatal.map(|line| format!(", saying {}", quote(line))).unwrap_or_default();
        let hint = match said.contains("sandbox") {
            true => "its sandbox needs user namespaces, or the distribution's sandbox package",
            false => "check the settings pages.chromium and pages.args",
        };
        Error::new(code, format!("{:?} did not start: {why}{reason}", self.program))
            .hint(hint)
            .with("output", lines)
    }
}

/// Sends SIGKILL to every descendant until none is left or [`KILL_DEADLINE`] passes. Nothing in the
/// browser is worth saving, so it gets no grace period.
pub async fn kill_all() {
    let sweep = async {
        loop {
            let members = tree::descendants(std::process::id());
            if members.is_empty() {
                return;
            }
            members.iter().for_each(|member| member.signal(&[Signal::KILL]));
            sleep(Duration::from_millis(10)).await;
        }
    };
    let _ = timeout(KILL_DEADLINE, sweep).await;
}

async fn keep_tail(mut stderr: ChildStderr, tail: Rc<RefCell<Vec<u8>>>) {
    let mut chunk = [0; COMPLAINT_BYTES];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        let mut tail = tail.borrow_mut();
        tail.extend(&chunk[..length]);
        let excess = tail.len().saturating_sub(COMPLAINT_BYTES);
        tail.drain(..excess);
    }
}

fn find(chosen: Option<&str>) -> Result<PathBuf> {
    let runs = |path: &Path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok();
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let locate = |name: &str| match name.starts_with('/') {
        true => Some(PathBuf::from(name)).filter(|path| runs(path)),
        false => std::env::split_paths(&folders).map(|dir| dir.join(name)).find(|path| runs(path)),
    };
    let (found, why) = match chosen {
        Some(name) => (locate(name), format!("pages.chromium is {}, no program", quote(name))),
        None => (
            NAMES.iter().copied().find_map(locate),
            format!("none of {} is on the server's PATH", NAMES.join(", ")),
        ),
    };
    found.ok_or_else(|| {
        Error::new(Code::BrowserMissing, format!("pages need Chromium, and {why}"))
            .hint("install it, as with `apt install chromium`, or set pages.chromium to its path")
    })
}
