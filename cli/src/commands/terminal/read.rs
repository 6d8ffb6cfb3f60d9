//! `terminal read`: a terminal's text, once or as it comes.

use berth_client::is_transient;
use berth_shared::Result;
use berth_shared::methods::{Lines, TerminalRead};

use crate::context::Context;
use crate::link::{Link, Reply};
use crate::output::{self, count, escape_controls, note};
use crate::terminal_name::TerminalName;

#[derive(clap::Args)]
pub struct Read {
    id: TerminalName,
    /// Only the last N lines
    #[arg(long, short = 'n', value_name = "N")]
    lines: Option<u32>,
    /// Only the visible rows
    #[arg(long, conflicts_with_all = ["lines", "cursor", "follow"])]
    screen: bool,
    /// Only the completed lines from this cursor on, which `read --json` and `send --json` give
    #[arg(long, value_name = "N")]
    cursor: Option<u64>,
    /// Go on printing lines as they are completed, until the terminal ends
    #[arg(long, short)]
    follow: bool,
}

impl Read {
    /// Prints the terminal's text, and with `--follow` goes on for as long as it is read.
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self { id, lines, screen, cursor, follow } = self;
        let id = id.find(context).await?;
        let params =
            TerminalRead { id, lines, screen: screen.then_some(true), cursor, follow: None };
        let mut link = context.connect().await?;
        if follow {
            return output::while_read(keep_reading(context, link, params)).await;
        }
        print(context, &link.call(&params).await?);
        Ok(())
    }
}

async fn keep_reading(context: &Context, mut link: Link, mut params: TerminalRead) -> Result<()> {
    // Only a read from a cursor holds back the unfinished line, which would else come twice.
    let from_start = params.cursor.is_none();
    params.cursor.get_or_insert(0);
    let mut reply = link.call(&params).await?;
    if from_start {
        // Lines that had left the history before we came were not asked for.
        (reply.value.skipped, reply.json["skipped"]) = (0, 0.into());
    }
    (params.lines, params.follow) = (None, Some(true));
    print(context, &reply);
    while !reply.value.ended {
        params.cursor = Some(reply.value.cursor);
        reply = loop {
            match link.call_once(&params).await {
                Err(error) if is_transient(&error) => note(&format!("{error}; reconnecting")),
                result => break result?,
            }
            link.reopen().await?;
        };
        let Lines { lines, skipped, ended, .. } = &reply.value;
        if !lines.is_empty() || *skipped > 0 || *ended {
            print(context, &reply);
        }
    }
    Ok(())
}

fn print(context: &Context, Reply { value, json }: &Reply<Lines>) {
    if value.skipped > 0 {
        let skipped = count(value.skipped as usize, "line");
        note(&format!("warning: skipped {skipped} that left the history before being read"));
    }
    let text = || value.lines.iter().map(|line| escape_controls(line) + "\n").collect();
    context.output.result(json, text);
}
