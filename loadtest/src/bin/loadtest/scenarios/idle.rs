//! A new shell: how soon its prompt comes, and what its terminal then weighs.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::sleep;

use crate::peers::arena::{Arena, Peer, Samples, Session};
use crate::peers::berth::Mode;
use crate::report::{Report, Target, millis};
use crate::usage::anonymous_kib;

const SHELL: &str = "PS1=READY exec bash --norc --noprofile";
const CREATES_PER_ROUND: u32 = 8;
/// Terminals that share the cost of each server.
const TERMINALS: usize = 20;
/// Each is a server of its own, and many overload a small machine.
const ZELLIJ_SESSIONS: usize = 4;
/// Past the first checkpoints, after which memory is given back.
const SETTLE: Duration = Duration::from_secs(4);
/// What the last create left to do must not count against the next.
const PAUSE: Duration = Duration::from_millis(50);

/// Times each peer from a create to the prompt, and weighs its idle terminals.
pub async fn run(binary: &Path, rounds: u32) -> Result<Report> {
    let (arena, mut report) = (Arena::start(binary).await?, Report::new("idle"));
    let mut times = Samples::default();
    for peer in arena.turns(rounds * CREATES_PER_ROUND) {
        let (session, began) = arena.open(peer, SHELL, Mode::Ordinary).await?;
        times.add(peer, millis(began.elapsed()));
        arena.close(session).await?;
        sleep(PAUSE).await;
    }
    let against = times.report(&mut report, "Create to prompt", "ms");
    report.check("Create to prompt: Berth / tmux", against(Peer::Tmux), Target::AtMost(0.75));

    let mut weights = Samples::default();
    for peer in arena.turns(1) {
        let count = if peer == Peer::Zellij { ZELLIJ_SESSIONS } else { TERMINALS };
        let (before, mut sessions) = (anonymous_kib(&arena.pids(peer, &[])?)?, Vec::new());
        for _ in 0..count {
            sessions.push(arena.open(peer, SHELL, Mode::Ordinary).await?.0);
        }
        sleep(SETTLE).await;
        let pids = match peer {
            // With no server to weigh, this row is the shell's own.
            Peer::Pty => sessions.iter().map(program).collect::<Result<_>>()?,
            // Its clients are not needed to keep a terminal.
            Peer::Tmux => arena.pids(peer, &[])?,
            _ => arena.pids(peer, &sessions)?,
        };
        weights.add(peer, (anonymous_kib(&pids)? - before) / count as f64);
        for session in sessions {
            arena.close(session).await?;
        }
    }
    let against = weights.report(&mut report, "Memory of an idle terminal", "KiB");
    let name = "Memory of an idle terminal: Berth / the shell's own";
    report.check(name, against(Peer::Pty), Target::AtMost(1.0));
    let name = "Memory of an idle terminal: Berth / tmux";
    report.check(name, against(Peer::Tmux), Target::AtMost(1.5));
    arena.finish().await?;
    Ok(report)
}

fn program(session: &Session) -> Result<u32> {
    let Session::Pty(pty) = session else { bail!("only a bare PTY's program is a child") };
    Ok(pty.pid())
}
