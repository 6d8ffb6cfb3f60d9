//! Starts terminal workers, as copies of one process that they share their start-up pages with.
//!
//! A copy is this process's child, like any other worker, and needs nothing of the template later.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use berth_shared::ipc::Role;
use berth_shared::ipc::terminal::{Common, Forked};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::link::{self, ANSWER_DEADLINE, Link, Spawned};
use crate::descriptors;

/// Owns the template's process, and starts another when that has died.
pub struct Template {
    common: Common,
    running: Mutex<Option<Running>>,
}

/// A template's process, which exits when its link is dropped.
struct Running {
    link: Link,
    /// Its process group, which also holds each copy until that has reported.
    group: Pid,
}

impl Template {
    pub fn new(common: Common) -> Self {
        Self { common, running: Mutex::default() }
    }

    /// Starts the template ahead of the first terminal. If that fails, the terminal tries again.
    pub async fn warm_up(&self) {
        *self.running.lock().await = self.start().await.ok();
    }

    /// Starts a worker, which waits for its launch and exits if the link is dropped instead.
    pub async fn spawn(&self) -> io::Result<Spawned> {
        use io::ErrorKind::{ConnectionReset, UnexpectedEof};
        match self.fork().await {
            // The template was killed while it had the request.
            Err(cause) if matches!(cause.kind(), UnexpectedEof | ConnectionReset) => {
                self.fork().await
            }
            outcome => outcome,
        }
    }

    async fn fork(&self) -> io::Result<Spawned> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        descriptors::check_unreserved(&theirs)?;
        let mut link = Link::new(ours)?;
        let group = self.request(theirs.as_fd()).await?;
        drop(theirs);
        let forked = loop {
            match timeout(ANSWER_DEADLINE, link.receive::<Forked>()).await {
                Ok(forked) => break forked?,
                // The template or the copy is stopped. Had both gone, the link would be closed.
                Err(_) => _ = kill_process_group(group, Signal::CONT),
            }
        };
        Spawned::of_child(link, forked.map_err(io::Error::from_raw_os_error)?)
    }

    /// Asks for a worker that is linked to `socket`, and returns the group that was asked.
    async fn request(&self, socket: BorrowedFd<'_>) -> io::Result<Pid> {
        let mut running = self.running.lock().await;
        if let Some(template) = &*running
            && template.link.send_descriptor(socket).await.is_ok()
        {
            return Ok(template.group);
        }
        let template = running.insert(self.start().await?);
        template.link.send_descriptor(socket).await?;
        Ok(template.group)
    }

    async fn start(&self) -> io::Result<Running> {
        let Spawned { mut link, process, identity } = link::spawn(Role::Terminal).await?;
        tokio::spawn(async move { process.exited().await });
        link.send(&self.common).await?;
        let group = Pid::from_raw(identity.pid.cast_signed()).ok_or(io::ErrorKind::NotFound)?;
        Ok(Running { link, group })
    }
}
