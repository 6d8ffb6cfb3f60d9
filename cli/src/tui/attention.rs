//! Tells the server which events the user sees as they happen, so that their phone stays quiet.

use std::collections::BTreeMap;
use std::time::Duration;

use berth_shared::ids::TerminalId;
use berth_shared::methods::PushSeen;
use berth_shared::status::StatusState;
use berth_shared::time::Timestamp;
use tokio::time::Instant;

use super::app::App;
use super::input::Input;
use super::outline::asks;

/// After this long without a key or the mouse, the user may have walked away from the window.
const PRESENCE: Duration = Duration::from_secs(120);

/// Whether the user is at the window, and what the server has been told.
#[derive(Default)]
pub struct Attention {
    /// `None` while another window has the focus.
    present_at: Option<Instant>,
    /// For each shown terminal, when the status began that has been reported.
    reported: BTreeMap<TerminalId, Timestamp>,
}

impl Attention {
    /// Takes any input for a sign of the user, but for the loss of the focus.
    pub fn handle_input(&mut self, input: &Input) {
        self.present_at = (*input != Input::Focus(false)).then(Instant::now);
    }

    /// The events of the shown terminals that have not been reported yet.
    pub fn take_seen(&mut self, app: &App) -> Vec<PushSeen> {
        self.reported.retain(|id, _| app.layout.find(id).is_some());
        if app.is_offline || self.present_at.is_none_or(|at| at.elapsed() > PRESENCE) {
            return Vec::new();
        }
        let shown = app.layout.panes.iter().filter_map(|it| app.navigator.outline.terminal(&it.id));
        let events = shown.filter(|terminal| {
            asks(terminal)
                || (terminal.agent.is_some() && terminal.status.state != StatusState::Working)
        });
        events
            .filter(|it| {
                self.reported.insert(it.id.clone(), it.status.since) != Some(it.status.since)
            })
            .map(|terminal| PushSeen {
                id: terminal.id.clone(),
                since: terminal.status.since,
                host: None,
            })
            .collect()
    }
}
