//! A line on standard error that shows how far a long transfer has come.

use std::io::Write;
use std::time::Duration;

use berth_client::Client;
use berth_shared::pacing::Progress;
use tokio::time::{Instant, MissedTickBehavior};

use super::bytes;

/// A transfer that ends sooner needs no progress, which would only flicker.
const DELAY: Duration = Duration::from_millis(500);
const REDRAW_INTERVAL: Duration = Duration::from_millis(200);

/// Awaits `work`, and shows the client's progress meanwhile. Standard error must be a terminal.
pub async fn with_progress<T>(client: &Client, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    let mut line = ProgressLine::default();
    let mut redraws = tokio::time::interval_at(Instant::now() + DELAY, REDRAW_INTERVAL);
    redraws.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            result = &mut work => return result,
            _ = redraws.tick() => line.show(describe(client.progress())),
        }
    }
}

fn describe(Progress { done, total }: Progress) -> String {
    match (100 * done).checked_div(total) {
        Some(percent) => format!("Transferring: {percent}% of {}", bytes(total)),
        None => String::new(),
    }
}

/// One line on standard error, which must be a terminal. It is erased when dropped.
#[derive(Default)]
pub struct ProgressLine(String);

impl ProgressLine {
    /// Replaces the line with `text`, which must be escaped.
    pub fn show(&mut self, text: String) {
        if text != self.0 {
            let _ = std::io::stderr().write_all(format!("\r{text}\x1b[K").as_bytes());
            self.0 = text;
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.show(String::new());
    }
}
