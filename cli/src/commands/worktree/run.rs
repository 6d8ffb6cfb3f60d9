//! `berth worktree run`: a script of berth.toml, and the preview of its server.

use std::time::Duration;

use berth_shared::local_url::LocalUrl;
use berth_shared::methods::{LinkList, PreviewOpen, TerminalUsage, TerminalWait, WorktreeRun};
use berth_shared::terminal::{Condition, Terminal};
use berth_shared::time::Span;
use berth_shared::{Code, Error, Result, limits};

use crate::commands::preview;
use crate::commands::terminal::status;
use crate::context::Context;
use crate::link::Link;
use crate::output::note;
use crate::selector::selector;

const POLL_INTERVAL: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct Run {
    /// Its name under [run] in berth.toml [default: the only one, else default or dev]
    name: Option<String>,
    /// An id, a name, a branch or a path [default: the current directory]
    #[arg(long)]
    worktree: Option<String>,
    /// Wait until it listens, and print a link to its preview in place of the terminal
    #[arg(long)]
    preview: bool,
}

impl Run {
    /// Starts the script, unless it is running.
    pub async fn run(self, context: &Context) -> Result<()> {
        let worktree = selector(context, self.worktree)?;
        let mut link = context.connect_as_login().await?;
        let started =
            link.call(&WorktreeRun { worktree, name: self.name, ..Default::default() }).await?;
        let Terminal { id, title, .. } = &started.value;
        if !self.preview {
            context.output.result(&started.json, || {
                let attach = context.spell(&format!("attach {id}"));
                note(&format!(
                    "{title} is running. See it with `{attach}`; --preview prints its link."
                ));
                id.to_string()
            });
            return Ok(());
        }
        let url = served_at(&link, &started.value).await.map_err(|error| {
            error.hint(format!("see `{}`", context.spell(&format!("terminal read {id}"))))
        })?;
        let params = PreviewOpen {
            port: url.port,
            path: Some(url.path),
            terminal: Some(id.clone()),
            host: None,
        };
        preview::print_opened(context, &preview::open(&mut link, params).await?);
        Ok(())
    }
}

/// Waits until the server offers the script's address. Fails if the script ends first.
async fn served_at(link: &Link, Terminal { id, title, .. }: &Terminal) -> Result<LocalUrl> {
    let offered = async {
        loop {
            let asked = LinkList { terminal: Some(id.clone()), after: None };
            if let Some(offer) = link.client.call(asked).await?.offers.pop() {
                // Its own link, to a sign-in, stands in the place of that of its server.
                let usage = link.client.call(TerminalUsage {}).await?.terminals;
                let port = usage.iter().find(|it| it.id == *id).and_then(|it| it.ports.first());
                let own = || LocalUrl::parse(&format!("localhost:{}", port?));
                if let Some(url) = LocalUrl::parse(&offer.url).or_else(own) {
                    return Ok(url);
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    let exit = TerminalWait::new(id.clone(), Condition::Exit);
    let exit = TerminalWait { timeout: Some(Span(limits::SCRIPT_START)), ..exit };
    tokio::select! {
        url = offered => url,
        ended = link.client.call(exit) => Err(match ended {
            Ok(ended) => {
                let message = format!("{title} ended before it listened: {}", status(&ended));
                Error::new(Code::TerminalEnded, message)
            }
            Err(error) if error.code == Code::Timeout => {
                Error::new(Code::NotListening, format!("{title} runs, and listens on no port"))
            }
            Err(error) => error,
        }),
    }
}
