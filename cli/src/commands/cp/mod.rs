//! `berth cp`: copies files between this machine and the server.

mod location;
mod overlap;
mod plan;
mod side;
mod transfer;

use std::ffi::OsString;
use std::process::ExitCode;

use berth_shared::methods::FileKind;
use berth_shared::{Error, Result};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use self::location::Location;
use self::plan::{Plan, show};
use self::side::Side;
use self::transfer::Transfer;
use crate::context::Context;
use crate::output::{bytes, count, escape, note};

#[derive(clap::Args)]
pub struct Cp {
    /// A path here, or on the server :PATH (from its home directory) or WORKTREE:PATH
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<OsString>,
    /// A path on the other side; a folder takes the sources under their own names
    #[arg(value_name = "DEST")]
    destination: OsString,
    /// Copy folders, with all that is in them
    #[arg(long, short, short_alias = 'R')]
    recursive: bool,
}

impl Cp {
    /// Copies the sources. However it ends, each destination is either as it was or whole.
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let sources = self.sources.iter().map(|typed| Location::parse(context, typed));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let destination = Location::parse(context, &self.destination)?;
        if sources.iter().any(|source| source.is_remote == destination.is_remote) {
            return Err(same_side(destination.is_remote));
        }
        let remote = Side::remote(context.connect().await?);
        let [mut from, mut to] =
            if destination.is_remote { [Side::local(), remote] } else { [remote, Side::local()] };
        let interrupted = catch_signals();
        let copying = async {
            let plan =
                Plan::make((&mut from, &sources), (&mut to, &destination), self.recursive).await?;
            let size = Transfer::run(&plan, &mut from, &mut to).await?;
            report(context, &plan, size);
            Ok(ExitCode::SUCCESS)
        };
        let outcome = tokio::select! {
            outcome = copying => outcome,
            number = interrupted => Ok(ExitCode::from(128 + number)),
        };
        tokio::join!(from.end(), to.end());
        outcome
    }
}

fn same_side(is_remote: bool) -> Error {
    match is_remote {
        true => Error::invalid("both the source and the destination are on the server")
            .hint("start a path of this machine with ./ if it holds a colon"),
        false => Error::invalid("both the source and the destination are on this machine")
            .hint("write the server's side as :PATH or WORKTREE:PATH"),
    }
}

/// Catches the signals that would end the process, but none that it was told to ignore, as by
/// `nohup`. The future gives the number of the first to come.
fn catch_signals() -> impl Future<Output = u8> {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    let ignored = status.map_or(0, |status| status.sigign);
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let kinds = kinds.into_iter().filter(|kind| ignored & (1 << (kind.as_raw_value() - 1)) == 0);
    let caught = kinds.filter_map(|kind| {
        let mut arrivals = signal(kind).ok()?;
        Some(async move {
            arrivals.recv().await;
            kind.as_raw_value() as u8
        })
    });
    let mut caught: FuturesUnordered<_> = caught.collect();
    async move {
        match caught.next().await {
            Some(number) => number,
            None => std::future::pending().await,
        }
    }
}

fn report(context: &Context, plan: &Plan, size: u64) {
    let files = plan.of_kind(FileKind::File).count();
    let skipped: Vec<_> = plan.of_kind(FileKind::Other).map(|item| &item.from).collect();
    let json =
        json!({ "bytes": size, "files": files, "path": plan.destination, "skipped": skipped });
    context.output.result(&json, || {
        for path in &skipped {
            note(&format!(
                "warning: skipped {}, which is a FIFO, a socket or a device",
                show(path)
            ));
        }
        let what = format!("{} ({})", count(files, "file"), bytes(size));
        escape(&format!("Copied {what} to {}.", plan.destination))
    });
}
