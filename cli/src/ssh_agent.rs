//! Points the server's link to an SSH agent at this login's.
//!
//! Every terminal has that link as its `SSH_AUTH_SOCK`, so one that is days old reaches the agent of
//! whoever created or attached last.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use berth_shared::paths::{self, RuntimeDir};

/// The agent's socket may be on a stalled disk, and the command goes on without it.
const TIMEOUT: Duration = Duration::from_millis(300);

/// Whether a link that still leads to an agent is replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    Always,
    IfVacant,
}

/// Does nothing unless this process has an agent that answers.
pub fn share(dir: &RuntimeDir, claim: Claim) {
    let (dir, link) = (dir.clone(), dir.ssh_agent());
    let Some(own) = paths::variable("SSH_AUTH_SOCK").filter(|own| *own != link) else { return };
    let (done, finished) = mpsc::channel();
    let work = move || {
        if claim == Claim::Always || UnixStream::connect(&link).is_err() {
            let _ = point(&dir, own.as_ref());
        }
        done.send(())
    };
    if std::thread::Builder::new().spawn(work).is_ok() {
        let _ = finished.recv_timeout(TIMEOUT);
    }
}

fn point(dir: &RuntimeDir, socket: &Path) -> io::Result<()> {
    // The user's own link may lead to ours, and the two must not lead to each other.
    let socket = socket.canonicalize()?;
    UnixStream::connect(&socket)?;
    dir.prepare().map_err(io::Error::other)?;
    let draft = dir.ssh_agent().with_extension(std::process::id().to_string());
    std::os::unix::fs::symlink(socket, &draft)?;
    std::fs::rename(draft, dir.ssh_agent())
}
