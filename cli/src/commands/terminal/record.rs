//! `terminal record`: a terminal's output with its times, as an asciicast of version 2.

use std::io::IsTerminal;
use std::time::{Instant, SystemTime};

use berth_client::StreamPosition;
use berth_shared::frame::{Body, End};
use berth_shared::methods::{TerminalAttach, TerminalShow};
use berth_shared::terminal::Terminal;
use berth_shared::text::Decoder;
use berth_shared::{Error, Result, limits};
use serde_json::json;

use crate::context::Context;
use crate::link::Link;
use crate::output::{self, Output, note};
use crate::terminal_name::TerminalName;

/// Goes before a snapshot: it ends a sequence that was cut off, and resets the player's terminal.
const RESET: &[u8] = b"\x18\x1bc";

#[derive(clap::Args)]
pub struct Record {
    id: TerminalName,
}

impl Record {
    /// Prints the screen as it is and all that follows, until the terminal ends. Each line is
    /// written whole, so a signal that ends the command leaves a recording that plays.
    pub async fn run(self, context: &Context) -> Result<()> {
        if std::io::stdout().is_terminal() {
            return Err(Error::invalid("a recording goes to standard output, which is a terminal")
                .hint("add `> session.cast`"));
        }
        let id = self.id.find(context).await?;
        let mut link = context.connect().await?;
        let terminal = link.call(&TerminalShow { id }).await?.value;
        output::while_read(record(link, &terminal, context.output)).await
    }
}

async fn record(mut link: Link, terminal: &Terminal, output: Output) -> Result<()> {
    let (mut position, mut cast) = (StreamPosition::default(), Cast::start(terminal, output));
    loop {
        let params = TerminalAttach {
            resume: position.resume(),
            history: Some(false),
            // The program is never held back, so a wide window is what keeps its bursts whole.
            window: Some(*limits::WINDOW.end()),
            ..TerminalAttach::new(terminal.id.clone())
        };
        let mut stream = link.attach(params, position.has_attached()).await?;
        position.handle_attached(&stream.attached);
        while let Some(body) = stream.next().await {
            let reached = position.offset();
            position.handle_frame(&body);
            let is_counted = body.credit_cost() > 0;
            match body {
                Body::End(End::Interrupted) => break,
                Body::End(End::Ended) => return Ok(()),
                Body::End(End::Refused { error }) => return Err(error),
                Body::SnapshotBegin { offset, size, .. } => {
                    if let Some(reached) = reached.filter(|reached| *reached < offset) {
                        cast.mark_gap(offset - reached);
                    }
                    cast.reset(size.cols, size.rows);
                }
                Body::Output { data, .. } | Body::SnapshotData(data) => cast.write(&data),
                _ => {}
            }
            if is_counted {
                // It fails only when the connection has ended, which the next read finds out.
                let _ = stream.credit().await;
            }
        }
    }
}

/// Prints the lines of a recording.
struct Cast {
    output: Output,
    began: Instant,
    size: (u16, u16),
    decoder: Decoder,
    has_gaps: bool,
}

impl Cast {
    fn start(Terminal { cols, rows, title, .. }: &Terminal, output: Output) -> Self {
        let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        output.object(&json!({ "version": 2, "width": cols, "height": rows, "timestamp": timestamp, "title": title }));
        let decoder = Decoder::default();
        Self { output, began: Instant::now(), size: (*cols, *rows), decoder, has_gaps: false }
    }

    fn mark_gap(&mut self, bytes: u64) {
        if !std::mem::replace(&mut self.has_gaps, true) {
            note("warning: some output was skipped; the recording has a marker at each gap");
        }
        self.event("m", &format!("{bytes} bytes skipped"));
    }

    fn reset(&mut self, cols: u16, rows: u16) {
        if std::mem::replace(&mut self.size, (cols, rows)) != (cols, rows) {
            self.event("r", &format!("{cols}x{rows}"));
        }
        self.write(RESET);
    }

    fn write(&mut self, bytes: &[u8]) {
        let text = self.decoder.decode(bytes);
        self.event("o", &text);
    }

    fn event(&self, kind: &str, text: &str) {
        let seconds = self.began.elapsed().as_micros() as f64 / 1e6;
        self.output.object(&(seconds, kind, text));
    }
}
