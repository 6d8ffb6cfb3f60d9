//! Whether a phone fits a terminal to its own screen, or shows it at the size that it had before.

use std::collections::HashMap;

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalResize, TerminalShow};
use berth_shared::terminal::Size;
use berth_shared::workspace::Workspace;
use tokio::sync::watch;

use super::native::NativeClient;

/// The terminals that a phone has shown since the gateway started.
#[derive(Default)]
pub(super) struct Displays(watch::Sender<HashMap<TerminalId, Display>>);

#[derive(Clone, Copy)]
struct Display {
    /// The last size that was not a phone's.
    desktop: Size,
    /// The last size that a phone gave it; `None` while phones leave its size alone.
    phone: Option<Size>,
}

impl Displays {
    /// Whether phones leave the terminal's size alone.
    pub fn is_desktop(&self, id: &TerminalId) -> bool {
        self.0.borrow().get(id).is_some_and(|display| display.phone.is_none())
    }

    /// Waits until [`Self::is_desktop`] is no longer `was`.
    pub async fn toggled(&self, id: &TerminalId, was: bool) {
        let mut changes = self.0.subscribe();
        while self.is_desktop(id) == was && changes.changed().await.is_ok() {}
    }

    /// Drops what is kept of terminals that have been closed.
    pub fn forget_closed(&self, workspace: &Workspace) {
        self.0.send_if_modified(|all| {
            all.retain(|id, _| workspace.terminals.iter().any(|terminal| terminal.id == *id));
            false
        });
    }
}

/// Gives a terminal the size of a phone, or with `None` the size that it had before.
pub(super) async fn fit(native: &NativeClient, id: &TerminalId, phone: Option<Size>) -> Result<()> {
    let terminal = native.call(TerminalShow { id: id.clone() }).await?;
    let now = Size { cols: terminal.cols, rows: terminal.rows };
    let displays = &native.adapter.displays.0;
    let known = displays.borrow().get(id).copied();
    let desktop = known.filter(|it| it.phone == Some(now)).map_or(now, |it| it.desktop);
    let Size { cols, rows } = phone.unwrap_or(desktop);
    native.call(TerminalResize { id: id.clone(), cols: cols.into(), rows: rows.into() }).await?;
    displays.send_modify(|all| _ = all.insert(id.clone(), Display { desktop, phone }));
    Ok(())
}
