//! `berth page`: offscreen browser pages.

use std::io::Read;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use berth_shared::ids::{self, PageId};
use berth_shared::methods::{Page, PageClose, PageEval, PageList, PageOpen, PageScreenshot};
use berth_shared::time::{Span, Timestamp};
use berth_shared::{Error, Result, limits};
use serde_json::{Value, json};

use crate::context::Context;
use crate::output::{escape, escape_controls, json_line, name, note, roughly, table_dropping};
use crate::selector::{absolute, selector};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Load a URL in a new page, and print the page's id
    Open(Open),
    /// List the open pages
    #[command(visible_alias = "ls")]
    List {
        /// Add the latest ones that have ended, and say why they did
        #[arg(long)]
        all: bool,
    },
    /// Save a picture of a page, and print its path
    Screenshot {
        id: PageId,
        /// The PNG file to write [default: ID.png]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// The whole document, and not only what its window shows
        #[arg(long)]
        full_page: bool,
    },
    /// Run JavaScript in a page, and print its value
    Eval {
        id: PageId,
        /// The script, or - to read it from standard input
        #[arg(allow_hyphen_values = true)]
        expression: String,
        /// How long to wait for a promise [default: 30s]
        #[arg(long)]
        timeout: Option<Span>,
    },
    /// Close a page and end its browser
    Close { id: PageId },
}

#[derive(clap::Args)]
pub struct Open {
    /// Such as localhost:3000, or any http, https, file or data URL
    url: String,
    /// Load it in this open page, which keeps its cookies
    #[arg(long, value_name = "PAGE", conflicts_with_all = ["worktree", "width", "height", "key"])]
    id: Option<PageId>,
    /// Close the page when this worktree is removed [default: the one that you are in]
    #[arg(long, value_name = "W")]
    worktree: Option<String>,
    /// Of its window, in pixels [default: 1280]
    #[arg(long, value_name = "N")]
    width: Option<u32>,
    /// Of its window, in pixels [default: 800]
    #[arg(long, value_name = "N")]
    height: Option<u32>,
    /// How long to wait for the load [default: 30s]
    #[arg(long)]
    timeout: Option<Span>,
    /// Makes the command safe to repeat: the same key loads the URL in the same page
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
}

impl Command {
    /// Runs one `berth page` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Open(open) => open.run(context).await,
            Self::List { all } => {
                context.call(PageList { all: Some(all) }, |list| describe(&list.pages)).await
            }
            Self::Screenshot { id, output, full_page } => {
                let path = output.unwrap_or_else(|| format!("{id}.png").into());
                screenshot(context, PageScreenshot { id, full_page: Some(full_page) }, path).await
            }
            Self::Eval { id, expression, timeout } => {
                let expression = if expression == "-" { read_script()? } else { expression };
                // A script may change things, so it is never sent twice.
                let link = context.connect().await?;
                let reply = link.call_once(&PageEval { id, expression, timeout }).await?;
                context.output.result(&reply.json, || match &reply.value.value {
                    Value::String(text) => {
                        text.split('\n').map(|line| escape_controls(line) + "\n").collect()
                    }
                    value => json_line(value),
                });
                Ok(())
            }
            Self::Close { id } => {
                let told = |closed| if closed { "Closed" } else { "There is no open page" };
                context.call(PageClose { id }, |it| format!("{} {}.", told(it.closed), it.id)).await
            }
        }
    }
}

impl Open {
    async fn run(self, context: &Context) -> Result<()> {
        let Self { url, id, worktree, width, height, timeout, key } = self;
        let worktree = worktree.map(|typed| selector(context, Some(typed))).transpose()?;
        let cwd = absolute(context, "path", ".".to_owned()).ok();
        // With a key, the call can be repeated when its reply is lost.
        let key = key.or_else(|| Some(ids::random_key()));
        let params = PageOpen { url, id, worktree, cwd, width, height, timeout, key };
        context
            .call(params, |opened| {
                opened.reclaimed.iter().for_each(|id| note(&format!("Closed {id} to make room.")));
                let document = &opened.page.document;
                if let Some(status @ 400..) = document.status {
                    note(&format!("The server answered with status {status}."));
                }
                if !document.loaded {
                    note("The page is still loading.");
                }
                opened.page.id.to_string()
            })
            .await
    }
}

async fn screenshot(context: &Context, params: PageScreenshot, path: PathBuf) -> Result<()> {
    let picture = context.connect().await?.call(&params).await?.value;
    let png = BASE64_STANDARD.decode(&picture.data).map_err(Error::internal)?;
    let written = std::fs::write(&path, &png);
    written.map_err(|cause| Error::storage(format_args!("write {path:?}"), &cause))?;
    let path = std::path::absolute(&path).unwrap_or(path).display().to_string();
    let (width, height, cropped) = (picture.width, picture.height, picture.cropped);
    let json = json!({
        "path": path, "bytes": png.len(), "width": width, "height": height, "cropped": cropped,
    });
    context.output.result(&json, || {
        if cropped {
            note(&format!("The document is larger than the picture's {width}x{height} pixels."));
        }
        escape(&path)
    });
    Ok(())
}

/// One byte more than the server takes, so that it refuses a long script and runs no part of it.
fn read_script() -> Result<String> {
    let mut script = String::new();
    let read = std::io::stdin().take(limits::SCRIPT_BYTES as u64 + 1).read_to_string(&mut script);
    read.map(|_| script).map_err(|cause| Error::invalid(format!("cannot read the script: {cause}")))
}

fn describe(pages: &[Page]) -> String {
    if pages.is_empty() {
        note("No pages.");
    }
    let row = |page: &Page| {
        vec![
            page.id.to_string(),
            page.cause.map_or_else(|| name(&page.state), |cause| name(&cause)),
            roughly(Timestamp::now().since(page.used_at)),
            page.worktree.as_ref().map_or_else(|| "-".to_owned(), ToString::to_string),
            page.document.title.clone(),
            page.document.url.clone(),
        ]
    };
    table_dropping(
        &["ID", "STATE", "IDLE", "WORKTREE", "TITLE", "URL"],
        &["WORKTREE", "IDLE"],
        pages.iter().map(row),
    )
}
