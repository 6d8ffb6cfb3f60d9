//! Hosts in words and marks.

use berth_shared::methods::HostState;
use ratatui::style::Style;
use ratatui::text::Span;

use super::theme::{self, BAD, FAINT, STRONG, WARNING};
use crate::tui::app::App;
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

/// Why the shown host cannot be used just now, and the cause if one is known. `None` for the home
/// server, and for a host that answers in time.
pub fn trouble(app: &App) -> Option<(String, Option<&str>)> {
    let HostKey::Relayed(name) = &app.host else { return None };
    let text = match app.hosts.state(&app.host) {
        None if app.hosts.is_home_lost => return None,
        None if app.is_offline => format!("{name} has been removed; its terminals may still run."),
        Some(HostState::Gone) => format!("{name} is gone; its terminals may still run."),
        Some(HostState::Refused) => format!("{name} refuses its token."),
        Some(HostState::Slow) => format!("{name} is slow to answer."),
        _ if app.is_offline => format!("Connecting to {name}."),
        _ => return None,
    };
    let told = app.hosts.summary(&app.host).and_then(|host| host.problem.as_deref());
    Some((text, told.or(app.connection_problem.as_deref())))
}
