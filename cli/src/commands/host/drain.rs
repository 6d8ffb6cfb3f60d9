//! `host drain`: takes a server out of use before it is shut down or scaled away.

use std::time::Duration;

use berth_shared::methods::{Drained, HostDrain};
use berth_shared::time::Span;
use berth_shared::{Code, Error, Result};
use tokio::time::{Instant, sleep};

use crate::context::Context;
use crate::global::Global;
use crate::output::{note, table};

/// Between two looks of `--wait`. Each runs a git in every worktree.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Drain {
    /// The host [default: that of --host, or this machine's server]
    name: Option<String>,
    /// Take new agents and worktrees again
    #[arg(long)]
    undo: bool,
    /// Return only when the server holds no more work
    #[arg(long, conflicts_with = "undo")]
    wait: bool,
    /// With --wait, fail after this long [default: no limit]
    #[arg(long, value_name = "DURATION", requires = "wait", allow_hyphen_values = true)]
    timeout: Option<Span>,
}

impl Drain {
    pub async fn run(self, context: &Context) -> Result<()> {
        let host = self.name.or(context.global.host.clone());
        let context = Context::new(Global { host, ..context.global.clone() });
        let mut link = context.connect().await?;
        let began = Instant::now();
        let mut shown = String::new();
        loop {
            let reply = link.call(&HostDrain { undo: Some(self.undo) }).await?;
            if !self.wait || reply.value.empty {
                context.output.result(&reply.json, || describe(&reply.value));
                return Ok(());
            }
            if let Some(timeout) = self.timeout.filter(|it| began.elapsed() >= it.0) {
                let message = format!("the server still holds work after {timeout}");
                return Err(Error::new(Code::Timeout, message)
                    .hint(format!("see `{}`", context.spell("host drain")))
                    .with("held", reply.json));
            }
            let held = work(&reply.value);
            if !context.output.json && held != shown {
                note("Waiting for this work to go:");
                held.lines().for_each(note);
                shown = held;
            }
            sleep(LOOK_INTERVAL).await;
        }
    }
}

fn describe(drained: &Drained) -> String {
    match (drained.draining, drained.empty) {
        (false, _) => "It takes new work again.".to_owned(),
        (true, true) => "It takes no new work and holds none, so it can be taken away.".to_owned(),
        (true, false) => format!("It takes no new work, and still holds:\n\n{}", work(drained)),
    }
}

/// A table of all that the server holds.
fn work(drained: &Drained) -> String {
    let Drained { terminals, worktrees, repos, rescues, starting, warnings, .. } = drained;
    let row = |kind: &str, what: &str, detail: String| vec![kind.into(), what.into(), detail];
    let mut rows = Vec::new();
    rows.extend(
        terminals.iter().map(|it| row("terminal", &it.title, format!("{}, {}", it.id, it.status))),
    );
    rows.extend(worktrees.iter().map(|it| {
        row("worktree", &it.name, format!("uncommitted files: {} in {}", it.changed_files, it.path))
    }));
    rows.extend(
        repos.iter().map(|it| {
            row("repository", &it.name, format!("not pushed: {}", it.unpushed.join(", ")))
        }),
    );
    rows.extend(
        (*rescues > 0).then(|| row("rescues", &rescues.to_string(), "see `rescue list`".into())),
    );
    rows.extend((*starting > 0).then(|| row("starts", &starting.to_string(), "under way".into())));
    rows.extend(warnings.iter().map(|warning| row("unknown", "-", warning.clone())));
    table(&["KIND", "WHAT", "DETAIL"], rows)
}
