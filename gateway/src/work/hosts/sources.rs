//! Keeps the list of hosts in step with the user's file and with the DNS. Each is read by a task of
//! its own, so that a stalled disk and a silent name server do not hold each other up.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::Result;
use berth_shared::hosts::Host;
use berth_shared::ipc::hosts::{DiscoverHosts, Discovered, ReadHosts};
use tokio::sync::watch::Sender;
use tokio::time::{sleep, timeout};

use super::table::{Origin, Reading};
use super::{HostService, watch};

/// Between two readings that nobody has asked for. A cluster's DNS caches for at least this long.
const INTERVAL: Duration = Duration::from_secs(5);
/// A reading that takes longer is reported. It is still waited for: another would only be stuck too.
const SLOW: Duration = Duration::from_secs(5);

/// The requests for fresh readings.
#[derive(Default)]
pub struct Sources {
    file: Requests,
    dns: Requests,
}

/// Requests are numbered, and one reading answers all that came before it began.
#[derive(Default)]
struct Requests {
    asked: Sender<u64>,
    answered: Sender<u64>,
}

impl Requests {
    async fn ask(&self) {
        let mut number = 0;
        self.asked.send_modify(|asked| {
            *asked += 1;
            number = *asked;
        });
        let _ = self.answered.subscribe().wait_for(|answered| *answered >= number).await;
    }

    /// Waits for a request that has not been answered.
    async fn next(&self) {
        let answered = *self.answered.borrow();
        let _ = self.asked.subscribe().wait_for(|asked| *asked > answered).await;
    }
}

impl Sources {
    /// Returns once both have been read anew. The caller sets the deadline.
    pub async fn refresh(&self) {
        tokio::join!(self.file.ask(), self.dns.ask());
    }

    /// As [`Self::refresh`], for the file alone.
    pub async fn refresh_file(&self) {
        self.file.ask().await;
    }
}

/// Reads the file when asked, and while it has hosts also to notice an editor's changes.
pub async fn follow_file(service: Arc<HostService>) {
    let requests = &service.sources.file;
    loop {
        service.wanted().await;
        let asked = *requests.asked.borrow();
        let read = async {
            let Some(file) = service.config.file.clone() else { return Ok(whole(BTreeMap::new())) };
            service.workers.run(ReadHosts { file }).await.map(whole)
        };
        take_reading(&service, Origin::File, "the disk of the file of hosts", read).await;
        requests.answered.send_replace(asked);
        let has_file = service.table.borrow().has_file();
        tokio::select! {
            () = requests.next() => {}
            () = sleep(INTERVAL), if has_file => {}
        }
    }
}

/// Looks the pods up when asked, and every few seconds.
pub async fn follow_dns(service: Arc<HostService>) {
    let requests = &service.sources.dns;
    let mut known = Discovered::default();
    loop {
        service.wanted().await;
        let asked = *requests.asked.borrow();
        let settings = service.config.discover.as_ref().zip(service.config.token.as_ref());
        let read = async {
            let Some((discovery, token)) = settings else { return Ok(whole(BTreeMap::new())) };
            let job = DiscoverHosts { discovery: discovery.clone(), known: known.clone() };
            known = service.workers.run(job).await?;
            // A StatefulSet has no gaps, so a pod that is missing below others is one that is gone.
            let ordinals = 0..known.ordinals.last().map_or(0, |last| last + 1);
            let pods = ordinals.map(|ordinal| {
                (
                    discovery.name(ordinal),
                    Host { url: discovery.url(ordinal), token: token.clone() },
                )
            });
            let hosts = pods.filter(|(name, _)| *name != service.own.name).collect();
            let problem = known
                .addresses
                .is_empty()
                .then(|| format!("{} has an address that no pod's name has", discovery.service));
            Ok(Reading { hosts: Some(hosts), problem })
        };
        take_reading(&service, Origin::Dns, "the name server", read).await;
        requests.answered.send_replace(asked);
        tokio::select! {
            () = requests.next() => {}
            () = sleep(INTERVAL), if settings.is_some() => {}
        }
    }
}

/// Puts a reading into the table, and starts a watcher for each new host.
async fn take_reading(
    service: &Arc<HostService>,
    origin: Origin,
    what: &str,
    read: impl Future<Output = Result<Reading>>,
) {
    let set = |reading| {
        service.table.send_modify(|table| {
            for assignment in table.set_source(origin, reading) {
                tokio::spawn(watch::run(service.clone(), assignment));
            }
        });
    };
    let mut read = pin!(read);
    let reading = match timeout(SLOW, &mut read).await {
        Ok(reading) => reading,
        Err(_) => {
            set(failed(format!("{what} does not answer")));
            read.await
        }
    };
    set(reading.unwrap_or_else(|error| failed(error.message)));
}

fn whole(hosts: BTreeMap<String, Host>) -> Reading {
    Reading { hosts: Some(hosts), problem: None }
}

fn failed(problem: String) -> Reading {
    Reading { hosts: None, problem: Some(problem) }
}
