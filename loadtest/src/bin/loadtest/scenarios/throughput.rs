//! `cat` of a large file, from the key that starts it to its last byte at the client.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::value_parser;

use crate::corpus;
use crate::peers::Viewer;
use crate::peers::berth::{self, Berth, Mode};
use crate::peers::pty::Pty;
use crate::peers::tmux::Tmux;
use crate::peers::ttyd::{Ttyd, TtydViewer};
use crate::report::{Report, Target};

/// The markers are in upper case, which the text never is.
const SCRIPT: &str = r#"stty -echo; printf READY; read go; cat "$0"; printf FINISHED; read stay"#;
const FINISHED: &str = "FINISHED";
const PEERS: [(Peer, &str); 4] =
    [(Peer::Berth, "berth"), (Peer::Ttyd, "ttyd"), (Peer::Tmux, "tmux"), (Peer::Pty, "bare PTY")];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Peer {
    Berth,
    Ttyd,
    Tmux,
    Pty,
}

#[derive(clap::Args)]
pub struct Options {
    /// The size of the file
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u32).range(1..=512))]
    megabytes: u32,
    /// How many times each peer prints it
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
}

pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let text = corpus::text(options.megabytes as usize * 1_000_000);
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, &text)?;
    let command = ["sh", "-c", SCRIPT, file.path().to_str().context("TMPDIR is not UTF-8")?];
    let expected = text.replace('\n', "\r\n") + FINISHED;
    let (server, token) = berth::serve(binary).await?;
    let (ttyd, tmux) = (Ttyd::serve(&command).await?, Tmux::serve().await?);

    // Filled now, so that no peer pays for its page faults.
    let mut output = expected.clone().into_bytes();
    let mut rates = PEERS.map(|_| Vec::new());
    for round in 0..options.rounds as usize {
        // Each round starts with another peer, so that none always follows the same one.
        for index in (0..PEERS.len()).map(|turn| (round + turn) % PEERS.len()) {
            let ((peer, name), session) = (PEERS[index], format!("round{round:03}"));
            let seconds = match peer {
                Peer::Berth => {
                    let mut viewer =
                        Berth::open(server.address(), &token, &command, Mode::Lossless).await?;
                    let seconds = time(&mut viewer, &mut output).await;
                    viewer.close().await.and(seconds)
                }
                Peer::Ttyd => time(&mut TtydViewer::open(ttyd.address).await?, &mut output).await,
                Peer::Tmux => {
                    tmux.create(&session, &command)?;
                    time(&mut tmux.attach(&session)?, &mut output).await
                }
                Peer::Pty => time(&mut Pty::open(&command)?, &mut output).await,
            }
            .with_context(|| format!("{name} failed"))?;
            if peer == Peer::Tmux {
                // It redraws in place of passing bytes on, so its screen is all there is to check.
                let screen = tmux.screen(&session)?;
                let shown =
                    screen.trim_end().strip_suffix(FINISHED).filter(|rows| !rows.is_empty());
                ensure!(shown.is_some_and(|rows| text.ends_with(rows)), "tmux shows {screen}");
            } else {
                let (got, sent) = (output.len(), expected.len());
                ensure!(
                    output == expected.as_bytes(),
                    "{name} gave {got} bytes that are not the {sent} sent"
                );
            }
            rates[index].push(text.len() as f64 / 1e6 / seconds);
        }
    }
    server.finish().await?;

    let mut report = Report::new("throughput");
    let [berth, ttyd, tmux, _]: [f64; 4] =
        std::array::from_fn(|index| report.figure(PEERS[index].1, "MB/s", &rates[index]));
    report.check("berth / ttyd", berth / ttyd, Target::AtLeast(1.0));
    report.check("berth / tmux", berth / tmux, Target::AtLeast(1.5));
    Ok(report)
}

async fn time(viewer: &mut impl Viewer, output: &mut Vec<u8>) -> Result<f64> {
    viewer.receive_until("READY", &mut Vec::new()).await?;
    output.clear();
    let began = Instant::now();
    viewer.send(b"\r").await?;
    viewer.receive_until(FINISHED, output).await?;
    Ok(began.elapsed().as_secs_f64())
}
