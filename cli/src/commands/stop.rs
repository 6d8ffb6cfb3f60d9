//! `berth stop`: ends the server, and returns once it has gone.

use std::io::ErrorKind;
use std::time::Duration;

use berth_shared::methods::ServerStop;
use berth_shared::paths::RuntimeDir;
use berth_shared::process::{self, Handle};
use berth_shared::{Code, Error, Result};
use serde_json::json;
use tokio::net::UnixStream;

use crate::commands::terminal::spared;
use crate::config;
use crate::context::Context;
use crate::output::{count, note};

/// From the server's reply to its exit, which takes a moment unless something is wrong.
const EXIT_DEADLINE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Stop {
    /// Close every terminal first
    #[arg(long)]
    all: bool,
}

impl Stop {
    /// Asks the server to stop, and waits until it has gone.
    pub async fn run(self, context: &Context) -> Result<()> {
        let local = context.host.is_none().then(|| config::runtime_dir(&context.global));
        let local = local.transpose()?;
        if let Some(runtime_dir) = &local
            && let Err(cause) = UnixStream::connect(runtime_dir.socket()).await
            && matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused)
        {
            return self.without_server(context, runtime_dir);
        }
        let link = context.connect().await?;
        // Only now: until a gateway has taken it, a socket may be systemd's.
        let process = match &local {
            Some(runtime_dir) => listener(runtime_dir).await,
            None => None,
        };
        let reply = link.call_once(&ServerStop { all: Some(self.all) }).await?;
        let pid = reply.value.pid;
        let gone = async {
            link.client.ended().await;
            while process.as_ref().is_some_and(|process| !process.has_exited()) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(EXIT_DEADLINE, gone).await.map_err(|_| {
            Error::new(Code::Timeout, format!("the server (pid {pid}) has not exited yet"))
        })?;
        context.output.result(&reply.json, || match self.all {
            true => {
                let closed = count(reply.value.closed, "terminal");
                let daemons = reply.value.daemons.iter().map(|it| format!("\n  {}", spared(it)));
                format!("Closed {closed} and stopped the server.{}", daemons.collect::<String>())
            }
            false => "Stopped the server. Its terminals go on running.".to_owned(),
        });
        // A gateway removes a socket of its own, and leaves one that systemd holds.
        if local.is_some_and(|runtime_dir| runtime_dir.socket().exists()) {
            note(
                "note: the next connection starts it again, until systemctl stops its socket unit",
            );
        }
        Ok(())
    }

    /// Stopping what has stopped succeeds, unless terminals that only a server can close are left.
    fn without_server(&self, context: &Context, runtime_dir: &RuntimeDir) -> Result<()> {
        let place = runtime_dir.0.display();
        let files = std::fs::read_dir(runtime_dir.workers()).into_iter().flatten().flatten();
        let left = files.filter(|file| file.path().extension() == Some("sock".as_ref())).count();
        if self.all && left > 0 {
            let left = count(left, "terminal");
            let message = format!("no server is running in {place}, and {left} may be");
            return Err(Error::new(Code::Unreachable, message)
                .hint("start `berth serve`, which adopts them, and run this again"));
        }
        let stopped = json!({ "pid": null, "closed": 0, "daemons": [] });
        let said = format!("No server is running in {place}.");
        context.output.result(&stopped, || crate::output::escape(&said));
        Ok(())
    }
}

/// The process behind a socket. The kernel's word for its pid holds across pid namespaces, where
/// the server's own does not.
async fn listener(runtime_dir: &RuntimeDir) -> Option<Handle> {
    let socket = UnixStream::connect(runtime_dir.socket()).await.ok()?;
    let pid = u32::try_from(socket.peer_cred().ok()?.pid()?).ok()?;
    Handle::open(pid, process::stat(pid).ok()?.starttime).ok()?
}
