//! `terminal.usage`.

use std::time::Duration;

use berth_shared::Result;
use berth_shared::ipc::disk::SampleUsage;
use berth_shared::methods::Usage;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Context;

/// One sample serves every caller for this long, so that many viewers cost no more than one.
const FRESH: Duration = Duration::from_secs(2);
const SAMPLE_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct LastUsage(Mutex<Option<(Instant, Result<Usage>)>>);

impl Context {
    pub async fn usage(&self) -> Result<Usage> {
        let server = &self.server;
        let mut last = server.usage.0.lock().await;
        let sample = match last.take().filter(|(at, _)| at.elapsed() < FRESH) {
            Some(fresh) => fresh,
            None => {
                let live = server.fleet.read(|registry| registry.live());
                let workers = live.into_iter().map(|record| (record.id, record.worker)).collect();
                let usage = server.disk.run(SampleUsage { workers }, SAMPLE_DEADLINE).await;
                (Instant::now(), usage)
            }
        };
        let mut usage = last.insert(sample).1.clone()?;
        usage.terminals.retain(|terminal| self.session.grant.sees(&terminal.id));
        Ok(usage)
    }
}
