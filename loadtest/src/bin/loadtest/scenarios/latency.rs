//! How long a key takes to come back, idle and beside a flood, and a ping on the flooded socket.
//!
//! Keys and pings go out on a fixed schedule, answered or not, so a stall cannot hide its samples.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use berth_loadtest::wait::patiently;
use tokio::sync::oneshot;
use tokio::time::sleep_until;

use crate::corpus;
use crate::peers::Viewer;
use crate::peers::arena::{Arena, Peer, Samples, Session};
use crate::peers::berth::Mode;
use crate::report::{Report, Target, millis};

/// Each key is another letter of this block, so its echo can be told from a redraw of the others.
const KEYS: std::ops::Range<char> = '\u{100}'..'\u{290}';
const INTERVAL: Duration = Duration::from_millis(5);
/// Timers are this coarse. A send that is later counts from when it was due.
const TIMER_SLACK: Duration = Duration::from_millis(2);
/// A script that sends every key back.
pub const ECHO: &str = "stty raw -echo; printf READY; exec cat";

/// Measures each peer's echoes and pings `rounds` times, and checks Berth's against ttyd's.
pub async fn run(binary: &Path, rounds: u32) -> Result<Report> {
    let arena = Arc::new(Arena::start(binary).await?);
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, corpus::plain(8_000_000).text)?;
    let flood = format!("printf READY; read go; while cat {:?}; do :; done", file.path());
    let [mut idle_p50, mut idle_p99, mut busy_p50, mut busy_p99, mut ping_p99]: [Samples; 5] =
        Default::default();
    for peer in arena.turns(rounds) {
        let calm = echo(&arena, peer).await.context(peer.name())?;
        idle_p50.add(peer, percentile(&calm, 0.5));
        idle_p99.add(peer, percentile(&calm, 0.99));

        // On a thread of its own, so that reading the flood does not hold up the typist's client.
        let ((started, flooding), (stop, stopped)) = (oneshot::channel(), oneshot::channel());
        let (shared, flood) = (arena.clone(), flood.clone());
        let neighbour = tokio::task::spawn_blocking(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(neighbour(&shared, peer, &flood, started, stopped))
        });
        let _ = flooding.await;
        let busy = echo(&arena, peer).await;
        drop(stop);
        let (pings, busy) = (neighbour.await??, busy.context(peer.name())?);
        busy_p50.add(peer, percentile(&busy, 0.5));
        busy_p99.add(peer, percentile(&busy, 0.99));
        if !pings.is_empty() {
            ping_p99.add(peer, percentile(&pings, 0.99));
        }
    }
    Arc::into_inner(arena).context("a flood still runs")?.finish().await?;

    let mut report = Report::new("latency");
    for (name, samples, most) in [
        ("Echo p50, idle", idle_p50, Some(1.25)),
        ("Echo p99, idle", idle_p99, None),
        ("Echo p50 beside a flood", busy_p50, None),
        ("Echo p99 beside a flood", busy_p99, Some(1.0)),
        ("Ping p99 on the flooded socket", ping_p99, Some(1.25)),
    ] {
        let against = samples.report(&mut report, name, "ms");
        if let Some(most) = most {
            report.check(
                format!("{name}: Berth / ttyd"),
                against(Peer::Ttyd),
                Target::AtMost(most),
            );
        }
    }
    Ok(report)
}

/// The time that each key took, in milliseconds.
async fn echo(arena: &Arena, peer: Peer) -> Result<Vec<f64>> {
    let (mut session, _) = arena.open(peer, ECHO, Mode::Ordinary).await?;
    let times = time_keys(&mut session).await?;
    arena.close(session).await?;
    Ok(times)
}

/// Types into a terminal that runs [`ECHO`], and returns the time that each key took, in milliseconds.
pub async fn time_keys(session: &mut impl Viewer) -> Result<Vec<f64>> {
    let keys: Vec<String> = KEYS.map(String::from).collect();
    let (mut sent, mut times, mut output) = (Vec::new(), Vec::new(), Vec::new());
    // After the first checkpoint, or whatever else follows a start.
    let mut due = Instant::now() + Duration::from_millis(300);
    let typing = async {
        while times.len() < keys.len() {
            tokio::select! {
                biased;
                received = session.receive(&mut output) => {
                    let (now, ()) = (Instant::now(), received?);
                    while let Some(at) = sent.get(times.len())
                        && let Some(place) = memchr::memmem::find(&output, keys[times.len()].as_bytes())
                    {
                        times.push(millis(now - *at));
                        output.drain(..place);
                    }
                }
                () = sleep_until(due.into()), if sent.len() < keys.len() => {
                    sent.push(departure(&mut due));
                    session.send(keys[sent.len() - 1].as_bytes()).await?;
                }
            }
        }
        anyhow::Ok(())
    };
    patiently("every key's echo", typing).await??;
    Ok(times)
}

/// Reads a flood until it is told to stop, and returns the time that each ping took meanwhile.
async fn neighbour(
    arena: &Arena,
    peer: Peer,
    script: &str,
    started: oneshot::Sender<()>,
    mut stop: oneshot::Receiver<()>,
) -> Result<Vec<f64>> {
    let (mut session, _) = arena.open(peer, script, Mode::Ordinary).await?;
    session.send(b"\r").await?;
    let _ = started.send(());
    let (mut sent, mut output, mut flooded) = (Vec::new(), Vec::new(), 0);
    let (mut due, mut stopped) = (Instant::now() + INTERVAL, false);
    let pongs = |session: &Session| match session {
        Session::Berth(berth) => Some(berth.pongs.clone()),
        Session::Ttyd(ttyd) => Some(ttyd.pongs.clone()),
        _ => None,
    };
    let pongs = pongs(&session);
    let answered = || pongs.as_ref().map(|pongs| pongs.lock().expect("no holder panics"));
    while !stopped || answered().is_some_and(|pongs| pongs.len() < sent.len()) {
        tokio::select! {
            biased;
            _ = &mut stop, if !stopped => stopped = true,
            () = sleep_until(due.into()), if !stopped && pongs.is_some() => {
                sent.push(departure(&mut due));
                match &mut session {
                    Session::Berth(berth) => berth.ping(),
                    Session::Ttyd(ttyd) => ttyd.ping().await?,
                    _ => {}
                }
            }
            received = session.receive(&mut output) => {
                received?;
                flooded += output.len();
                output.clear();
            }
        }
    }
    ensure!(flooded > 10_000, "the neighbour in {} did not flood", peer.name());
    let arrivals = answered().map(|pongs| pongs.clone()).unwrap_or_default();
    arena.close(session).await?;
    Ok(arrivals.iter().zip(sent).map(|(came, went)| millis(*came - went)).collect())
}

/// The moment from which a send counts. It moves `due` on to the next.
fn departure(due: &mut Instant) -> Instant {
    let at = Instant::now().min(*due + TIMER_SLACK);
    *due += INTERVAL;
    at
}

pub fn percentile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() as f64 * share).ceil() as usize).saturating_sub(1)]
}
