//! `berth preview`: dev servers in the user's own browser.

use std::num::NonZeroU16;

use berth_client::Endpoint;
use berth_shared::ids::PreviewId;
use berth_shared::local_url::is_local_host;
use berth_shared::methods::{
    Method, PreviewClose, PreviewLink, PreviewList, PreviewOpen, PreviewShare, Previews,
};
use berth_shared::time::{Span, Timestamp};
use berth_shared::{Result, limits};

use crate::context::Context;
use crate::link::{Link, Reply};
use crate::output::{escape, note, roughly, table_dropping};
use crate::terminal_name::TerminalName;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a link that opens a terminal's port in your browser
    Open {
        port: NonZeroU16,
        /// Where the link leads [default: /]
        #[arg(long)]
        path: Option<String>,
        /// If several worktrees listen on the port, take that of this terminal
        #[arg(long, value_name = "ID")]
        terminal: Option<TerminalName>,
    },
    /// List the previews
    #[command(visible_alias = "ls")]
    List,
    /// Print a link to one preview that anyone may use until it expires
    Share {
        id: PreviewId,
        /// How long it works, such as 30m or 7d [default: 1h]
        #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
        expires: Option<Span>,
        /// Where the link leads [default: /]
        #[arg(long)]
        path: Option<String>,
    },
    /// End a preview and all its links; the dev server runs on
    Close { id: PreviewId },
}

impl Command {
    /// Runs one `berth preview` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Open { port, path, terminal } => {
                let terminal = TerminalName::find_if_given(terminal, context).await?;
                let params = PreviewOpen { port, path, terminal, host: None };
                print_opened(context, &open(&mut context.connect().await?, params).await?);
                Ok(())
            }
            Self::List => {
                let listed = connect_to_proxy(context).await?.call(&PreviewList {}).await?;
                context.output.result(&listed.json, || list(&listed.value));
                Ok(())
            }
            Self::Share { id, expires, path } => {
                let params = PreviewShare { id, expires, path };
                let shared = get_link(&mut connect_to_proxy(context).await?, &params).await?;
                context.output.result(&shared.json, || {
                    note(&format!(
                        "Anyone with this link can use the app until {}. A dev server may show \
                         them its source, and run code.",
                        shared.value.expires_at
                    ));
                    escape(&shared.value.url)
                });
                Ok(())
            }
            Self::Close { id } => {
                let reply = connect_to_proxy(context).await?.call(&PreviewClose { id }).await?;
                context.output.result(&reply.json, || match reply.value.closed {
                    true => format!("Closed {}.", reply.value.id),
                    false => format!("No preview {} was open.", reply.value.id),
                });
                Ok(())
            }
        }
    }
}

/// Connects to the server that serves the chosen host's previews: for a relayed host, its relay.
async fn connect_to_proxy(context: &Context) -> Result<Link> {
    match context.endpoint().await? {
        Endpoint::Relayed { relay, .. } => Link::open(*relay).await,
        endpoint => Link::open(endpoint).await,
    }
}

/// Opens a preview of a port of `link`'s server. If that is reached through a relay, so is the preview.
pub async fn open(link: &mut Link, params: PreviewOpen) -> Result<Reply<PreviewLink>> {
    let Endpoint::Relayed { relay, host } = link.endpoint.clone() else {
        return get_link(link, &params).await;
    };
    get_link(&mut Link::open(*relay).await?, &PreviewOpen { host: Some(host), ..params }).await
}

/// Asks for a link. A server that listens on every address names loopback in it, which from another
/// machine has to be the host by which that server was reached.
async fn get_link(
    link: &mut Link,
    params: &impl Method<Output = PreviewLink>,
) -> Result<Reply<PreviewLink>> {
    let mut reply = link.call(params).await?;
    let host_of = |url: &str| Some(url.parse::<http::Uri>().ok()?.host()?.to_owned());
    if let Endpoint::Remote { url, .. } = &link.endpoint
        && let Some(reached) = host_of(url).filter(|host| !is_local_host(host))
        && let Some(named) = host_of(&reply.value.preview.origin).filter(|it| is_local_host(it))
    {
        let PreviewLink { url, preview, .. } = &mut reply.value;
        for (field, text) in [("url", url), ("origin", &mut preview.origin)] {
            *text = text.replacen(&named, &reached, 1);
            reply.json[field] = text.as_str().into();
        }
    }
    Ok(reply)
}

/// Prints the link alone on standard output, so that `xdg-open "$(berth preview open 3000)"` works.
pub fn print_opened(context: &Context, opened: &Reply<PreviewLink>) {
    context.output.result(&opened.json, || {
        let (preview, minutes) =
            (&opened.value.preview, limits::LOGIN_CODE_LIFETIME.as_secs() / 60);
        note(&format!(
            "Port {} is the preview {}. This link works once, for {minutes} minutes:",
            preview.port, preview.id
        ));
        escape(&opened.value.url)
    });
}

fn list(Previews { previews }: &Previews) -> String {
    if previews.is_empty() {
        note("No previews. Open one with `berth preview open PORT`.");
    }
    let rows = previews.iter().map(|preview| {
        preview.problem.iter().for_each(|problem| note(&format!("{}: {problem}", preview.id)));
        vec![
            preview.id.to_string(),
            match &preview.host {
                Some(host) => format!("{host}:{}", preview.port),
                None => preview.port.to_string(),
            },
            preview.terminal.as_ref().map_or("(down)".to_owned(), ToString::to_string),
            preview.worktree.as_ref().map_or("-".to_owned(), ToString::to_string),
            roughly(Timestamp::now().since(preview.created_at)),
            preview.origin.clone(),
        ]
    });
    table_dropping(
        &["ID", "PORT", "TERMINAL", "WORKTREE", "AGE", "ORIGIN"],
        &["AGE", "WORKTREE", "TERMINAL"],
        rows,
    )
}
