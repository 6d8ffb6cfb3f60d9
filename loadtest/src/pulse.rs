//! Takes a server's pulse: pings on many sockets, and the bytes that it leaves unread.
//!
//! Pings go out on a fixed schedule, whether or not earlier ones were answered, so a server that
//! stalls cannot hide the samples of that time. Half of the sockets send WebSocket pings, and the
//! others call `server.ping`.

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::ops::RangeBounds;
use std::time::{Duration, Instant};

use anyhow::Result;
use berth_shared::rpc;
use futures_util::{SinkExt, StreamExt};
use hdrhistogram::Histogram;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio_tungstenite::tungstenite::Message;

use crate::sockets;
use crate::websocket::WebSocket;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);
/// How long the last pings may take before their socket counts as dropped.
const LAST_ANSWER: Duration = Duration::from_secs(10);

/// The tasks that ping the sockets and sample their Recv-Q, until [`Pulse::stop`].
pub struct Pulse {
    stop: watch::Sender<()>,
    sockets: JoinSet<Trace>,
    sampler: JoinHandle<Result<Vec<Sample>>>,
}

/// A moment, and how long something took then.
type Sample = (Instant, Duration);

/// All that a [`Pulse`] has measured.
#[derive(Default)]
pub struct Trace {
    /// When each ping was sent, and the time to its answer.
    pings: Vec<Sample>,
    /// At each sample, the longest that any socket's Recv-Q had not been empty.
    unread: Vec<Sample>,
    /// Sockets that closed, gave an error or fell silent.
    pub dropped: usize,
}

/// The pings' latencies and the longest unread Recv-Q within one span of a [`Trace`].
#[derive(Debug)]
pub struct Summary {
    pub pings: u64,
    pub p50: Duration,
    pub p99: Duration,
    pub slowest: Duration,
    pub longest_unread: Duration,
}

impl Pulse {
    /// Pings each of the logged-in `sockets` once per `interval`, spread evenly over it.
    pub fn start(address: SocketAddr, sockets: Vec<WebSocket>, interval: Duration) -> Self {
        let (stop, stopped) = watch::channel(());
        let (now, step) = (Instant::now(), interval / sockets.len().max(1) as u32);
        let sockets = (0..).zip(sockets).map(|(index, socket)| {
            let schedule = tokio::time::interval_at((now + step * index).into(), interval);
            ping(socket, index % 2 == 1, schedule, stopped.clone())
        });
        let sockets = sockets.collect();
        let sampler = tokio::task::spawn_blocking(move || sample(address, &stopped));
        Self { stop, sockets, sampler }
    }

    /// Waits for the last answers, and closes the sockets.
    pub async fn stop(self) -> Result<Trace> {
        drop(self.stop);
        let mut all = Trace { unread: self.sampler.await??, ..Trace::default() };
        for one in self.sockets.join_all().await {
            all.pings.extend(one.pings);
            all.dropped += one.dropped;
        }
        Ok(all)
    }
}

impl Trace {
    /// Sums up the pings that were sent, and the samples that were taken, within `span`.
    pub fn during(&self, span: impl RangeBounds<Instant>) -> Summary {
        let mut micros = Histogram::<u64>::new(3).expect("three digits are within its range");
        for (_, took) in self.pings.iter().filter(|(sent, _)| span.contains(sent)) {
            micros.record(took.as_micros() as u64).expect("the histogram grows as needed");
        }
        let quantile = |share| Duration::from_micros(micros.value_at_quantile(share));
        let unread = self.unread.iter().filter(|(at, _)| span.contains(at));
        Summary {
            pings: micros.len(),
            p50: quantile(0.5),
            p99: quantile(0.99),
            slowest: quantile(1.0),
            longest_unread: unread.map(|(_, long)| *long).max().unwrap_or_default(),
        }
    }
}

async fn ping(
    mut socket: WebSocket,
    by_call: bool,
    mut schedule: tokio::time::Interval,
    mut stopped: watch::Receiver<()>,
) -> Trace {
    let mut trace = Trace::default();
    let mut waiting = VecDeque::new();
    let mut number = 0u64;
    let mut deadline = None;
    while trace.dropped == 0 && !(deadline.is_some() && waiting.is_empty()) {
        tokio::select! {
            _ = stopped.changed(), if deadline.is_none() => {
                deadline = Some(tokio::time::Instant::now() + LAST_ANSWER);
            }
            () = async { tokio::time::sleep_until(deadline.expect("the guard checks")).await },
                if deadline.is_some() => trace.dropped = 1,
            _ = schedule.tick(), if deadline.is_none() => {
                number += 1;
                waiting.push_back((number, Instant::now()));
                trace.dropped = socket.send(question(number, by_call)).await.is_err().into();
            }
            message = socket.next() => match message.and_then(|message| answered(message.ok()?)) {
                // A server may answer only the newest of several pings.
                Some(newest) => {
                    while let Some((_, sent)) = waiting.pop_front_if(|(it, _)| *it <= newest) {
                        trace.pings.push((sent, sent.elapsed()));
                    }
                }
                None => trace.dropped = 1,
            },
        }
    }
    trace.pings.extend(waiting.into_iter().map(|(_, sent)| (sent, sent.elapsed())));
    trace
}

fn question(number: u64, by_call: bool) -> Message {
    if by_call {
        Message::text(rpc::request(number, "server.ping", &serde_json::json!({})))
    } else {
        Message::Ping(number.to_be_bytes().to_vec().into())
    }
}

/// The number of the ping that a message answers, 0 if none; `None` if it is a failure.
fn answered(message: Message) -> Option<u64> {
    match message {
        Message::Pong(payload) => Some(u64::from_be_bytes(payload[..].try_into().ok()?)),
        Message::Text(text) => {
            let reply: rpc::Incoming = serde_json::from_str(&text).ok()?;
            reply.result.and(reply.id)
        }
        Message::Ping(_) => Some(0),
        _ => None,
    }
}

fn sample(address: SocketAddr, stopped: &watch::Receiver<()>) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    let mut unread_since = HashMap::new();
    while stopped.has_changed().is_ok() {
        let now = Instant::now();
        unread_since = sockets::connections(address)?
            .into_iter()
            .filter(|socket| socket.rx_queue > 0)
            .map(|socket| socket.remote_address)
            .map(|peer| (peer, unread_since.get(&peer).copied().unwrap_or(now)))
            .collect();
        samples
            .push((now, unread_since.values().min().map_or(Duration::ZERO, |since| now - *since)));
        std::thread::sleep(SAMPLE_INTERVAL.saturating_sub(now.elapsed()));
    }
    Ok(samples)
}
