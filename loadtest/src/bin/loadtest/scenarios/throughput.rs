//! `cat` of a large file, from the key that starts it to its last byte at the client.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::value_parser;

use crate::corpus::{self, Corpus};
use crate::peers::Viewer;
use crate::peers::arena::{Arena, Peer, Samples};
use crate::peers::berth::Mode;
use crate::report::{Report, Target};
use crate::usage;

/// In upper case, which the text never is.
const FINISHED: &str = "FINISHED";
/// How many times as many bytes as tmux Berth should take for each second of CPU.
const EFFICIENCY_OVER_TMUX: f64 = 4.0;
/// How many times ttyd's CPU time Berth may take for plain text. ttyd keeps no screen.
const CPU_OVER_TTYD: f64 = 1.1;

#[derive(clap::Args)]
#[group(id = "throughput")]
pub struct Options {
    /// The size of the plain file; each of the others has a quarter of it
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u32).range(1..=512))]
    megabytes: u32,
    /// How many times each peer prints each
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=100))]
    pub rounds: u32,
}

/// Times each peer on each kind of output, and checks what it delivered.
pub async fn run(binary: &Path, options: &Options) -> Result<Report> {
    let (arena, mut report) = (Arena::start(binary).await?, Report::new("throughput"));
    let bytes = options.megabytes as usize * 1_000_000;
    let against_tmux = &[(Peer::Tmux, 1.25)][..];
    let against_both = &[(Peer::Ttyd, 1.0), (Peer::Tmux, 1.5)][..];
    let loads = [
        ("Plain text", corpus::plain(bytes), against_both, Some(CPU_OVER_TTYD)),
        ("Coloured text", corpus::coloured(bytes / 4), against_tmux, None),
        ("Full-screen redraws", corpus::redraws(bytes / 4), against_tmux, None),
    ];
    for (name, corpus, targets, most_cpu) in loads {
        let (rates, seconds) = race(&arena, &corpus, options.rounds).await.context(name)?;
        let against = rates.report(&mut report, name, "MB/s");
        let cost_against = seconds.report(&mut report, &format!("{name}, server CPU"), "s");
        if let Some(most) = most_cpu {
            let check = format!("{name}, server CPU: Berth / ttyd");
            report.check(check, cost_against(Peer::Ttyd), Target::AtMost(most));
        }
        for &(peer, least) in targets {
            let check = format!("{name}: Berth / {}", peer.name());
            report.check(check, against(peer), Target::AtLeast(least));
        }
    }
    type Generator = fn(usize) -> Corpus;
    let costly: [(&str, Generator); 4] = [
        ("Scroll region", corpus::scroll_region),
        ("Dense cells", corpus::dense_cells),
        ("Cursor motion", corpus::cursor_motion),
        ("Unicode", corpus::unicode),
    ];
    for (name, generate) in costly {
        let corpus = generate(bytes / 4);
        let (rates, seconds) = race(&arena, &corpus, options.rounds).await.context(name)?;
        let _ = rates.report(&mut report, name, "MB/s");
        let cost_against = seconds.report(&mut report, &format!("{name}, server CPU"), "s");
        let check = format!("{name}, bytes for each CPU second: Berth / tmux");
        report.check(
            check,
            cost_against(Peer::Tmux).recip(),
            Target::AtLeast(EFFICIENCY_OVER_TMUX),
        );
    }
    arena.finish().await?;
    Ok(report)
}

/// Returns the rates, and the servers' CPU seconds.
async fn race(arena: &Arena, corpus: &Corpus, rounds: u32) -> Result<(Samples, Samples)> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, &corpus.text)?;
    let path = file.path();
    let script =
        format!("stty -echo; printf READY; read go; cat {path:?}; printf {FINISHED}; read stay");
    let expected = corpus.text.replace('\n', "\r\n") + FINISHED;
    // Filled now, so that no peer pays for its page faults.
    let mut output = expected.clone().into_bytes();
    let (mut rates, mut seconds) = (Samples::default(), Samples::default());
    for peer in arena.turns(rounds) {
        let name = peer.name();
        let (mut session, _) = arena.open(peer, &script, Mode::Lossless).await?;
        let pids = arena.pids(peer, std::slice::from_ref(&session))?;
        output.clear();
        let (before, began) = (usage::cpu(&pids)?, Instant::now());
        session.send(b"\r").await?;
        session.receive_until(FINISHED, &mut output).await.context(name)?;
        rates.add(peer, corpus.text.len() as f64 / 1e6 / began.elapsed().as_secs_f64());
        if !pids.is_empty() {
            seconds.add(peer, usage::cpu(&pids)?.saturating_sub(before).as_secs_f64());
        }

        // tmux and Zellij redraw in place of passing bytes on.
        let (got, sent) = (output.len(), expected.len());
        let whole = matches!(peer, Peer::Tmux | Peer::Zellij) || output == expected.as_bytes();
        ensure!(whole, "{name} gave {got} bytes that are not the {sent} sent");
        if let Some(screen) = arena.screen(&session).await? {
            let rows: Vec<_> = screen.trim_end().lines().map(str::trim_end).collect();
            // Zellij drops combining marks.
            let is_dropped = |it| peer == Peer::Zellij && ('\u{300}'..='\u{36f}').contains(&it);
            let expected = corpus.last_rows.iter().map(|row| row.replace(is_dropped, ""));
            let right = expected.chain([FINISHED.to_owned()]).eq(rows);
            ensure!(right, "{name} shows a wrong screen:\n{screen}");
        }
        arena.close(session).await?;
    }
    Ok((rates, seconds))
}
