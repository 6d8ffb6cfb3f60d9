//! Pings that run beside a test, to show that its fault never held up the heartbeat.

use std::time::Duration;

use berth_loadtest::pulse::Pulse;

use super::Server;

const SOCKETS: usize = 4;
const INTERVAL: Duration = Duration::from_millis(250);
/// Not a speed: it is shorter than the faults last, and longer than a busy machine pauses.
const HELD_UP: Duration = Duration::from_secs(2);

pub async fn take_pulse(server: &Server, token: &str) -> Pulse {
    let mut sockets = Vec::new();
    for _ in 0..SOCKETS {
        sockets.push(server.websocket(Some(token)).await.unwrap());
    }
    Pulse::start(server.address(), sockets, INTERVAL)
}

/// No socket dropped, every ping was answered, and no bytes lay unread.
pub async fn assert_steady(pulse: Pulse) {
    // A fault that was over at once still gets a ping on every socket.
    tokio::time::sleep(INTERVAL).await;
    let trace = pulse.stop().await.unwrap();
    let summary = trace.during(..);
    assert_eq!(trace.dropped, 0, "sockets dropped: {summary:?}");
    assert!(summary.pings > 0);
    assert!(summary.slowest < HELD_UP && summary.longest_unread < HELD_UP, "{summary:?}");
}
