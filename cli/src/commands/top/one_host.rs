//! `top` for one host: its own figures, and then its terminals.

use berth_client::is_transient;
use berth_shared::Result;
use berth_shared::methods::ServerStats;
use berth_shared::stats::{Planes, Stats};
use tokio::sync::mpsc;

use super::live::Figures;
use super::{INTERVAL, Order};
use crate::commands::stats::{
    connections, fleet_memory, host_memory, queue, queues, terminals, trees,
};
use crate::link::Link;
use crate::output::{escape, fields, name};

/// The latest figures of one server.
pub struct OneHost {
    stats: Stats,
    /// Why they are not up to date.
    warning: Option<String>,
    updates: mpsc::Receiver<Result<Stats>>,
}

impl OneHost {
    /// Gets the first figures, and goes on asking for more.
    pub async fn follow(mut link: Link) -> Result<Self> {
        let stats = link.call(&ServerStats {}).await?.value;
        // From here on the screen is ours, and a line of progress would spoil it.
        link.shows_progress = false;
        let (sender, updates) = mpsc::channel(1);
        tokio::spawn(async move { while sender.send(next(&mut link).await).await.is_ok() {} });
        Ok(Self { stats, warning: None, updates })
    }
}

impl Figures for OneHost {
    fn page(&self, order: Order, _rows: u16) -> String {
        page(&self.stats, order)
    }

    fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    async fn update(&mut self) -> Result<()> {
        match self.updates.recv().await.expect("its task runs until the receiver is dropped") {
            Ok(stats) => {
                self.stats = stats;
                self.warning = None;
            }
            Err(error) if is_transient(&error) => {
                self.warning = Some(escape(&format!("Not up to date: {error}")));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// The server's figures above a table of its terminals.
pub fn page(stats: &Stats, order: Order) -> String {
    let Planes { heartbeat, work, store } = &stats.planes;
    let planes = [("heartbeat", heartbeat), ("work", work), ("store", store)];
    let planes =
        planes.map(|(it, plane)| format!("{it} {} {:.1} ms", name(&plane.state), plane.lag_ms));
    let head = fields([
        ("terminals", format!("{}; {} PTYs", terminals(stats), stats.ptys.open)),
        ("fleet", fleet_memory(stats)),
        ("host", host_memory(stats)),
        ("clients", connections(stats)),
        ("lag", planes.join(", ")),
        ("queues", queues(stats)),
        ("stalled", stats.stalled_paths.join(", ")),
    ]);
    let mut sorted = stats.usage.clone().map(|usage| usage.terminals).unwrap_or_default();
    sorted.sort_by(|one, other| order.compare(one, other));
    format!("{head}{}{}", trees(&sorted), queue(stats))
}

async fn next(link: &mut Link) -> Result<Stats> {
    tokio::time::sleep(INTERVAL).await;
    Ok(link.call(&ServerStats {}).await?.value)
}
