//! Hosts in words and marks.

use berth_shared::methods::HostState;
use ratatui::style::Style;
use ratatui::text::Span;

use super::theme::{self, BAD, FAINT, STRONG, WARNING};
use crate::tui::hosts::{HostKey, Hosts};

/// A host's name, and after it whatever sets it apart from one that is well.
pub fn label(hosts: &Hosts, key: &HostKey) -> [Span<'static>; 2] {
    let remarks = hosts.remarks(key);
    let remarks = if remarks.is_empty() { remarks } else { format!(" {remarks}") };
    [theme::text(hosts.name(key), STRONG), theme::text(&remarks, style(hosts, key))]
}

/// The colour of a host's state.
pub fn style(hosts: &Hosts, key: &HostKey) -> Style {
    match hosts.state(key) {
        Some(HostState::Ok | HostState::Connecting) => FAINT,
        Some(HostState::Slow | HostState::Degraded) => WARNING,
        Some(HostState::Gone | HostState::Refused) | None => BAD,
    }
}
