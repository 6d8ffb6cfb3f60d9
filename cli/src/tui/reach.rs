//! Whether the shown host can be used, by its own connection and by what its relay says.

use berth_shared::methods::HostState;

use super::app::App;
use super::hosts::HostKey;

/// Whether it is a relayed host from which no answer is to be expected soon.
pub fn is_late(app: &App) -> bool {
    let answers = matches!(app.hosts.state(&app.host), Some(HostState::Ok | HostState::Degraded));
    app.host != HostKey::Home && (!answers || app.connection_problem.is_some())
}

/// Whether it is a relayed host that is out of reach, so that its workspace is an old one.
pub fn is_lost(app: &App) -> bool {
    app.host != HostKey::Home && (app.is_offline || !app.hosts.is_connected(&app.host))
}

/// Whether it is a host that has been gone since before its first screen. Keys kept for it would
/// reach whatever runs there when it is back.
pub fn is_unseen(app: &App) -> bool {
    let is_gone = matches!(app.hosts.state(&app.host), Some(HostState::Gone | HostState::Refused));
    is_gone && !app.has_screen() && app.navigator.outline.workspace.loading
}

/// Why a request cannot be sent while the app is offline.
pub fn not_connected(app: &App) -> String {
    match &app.host {
        HostKey::Home => "Not connected to the server.".to_owned(),
        HostKey::Relayed(name) => format!("Not connected to {name}."),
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
