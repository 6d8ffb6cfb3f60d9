//! Tells the programs that ask for it when they gain and lose the focus.

use berth_shared::ids::TerminalId;

use super::app::App;

/// The private mode in which a program is told when it gains and loses the focus.
const FOCUS_EVENTS: u32 = 1004;

/// Tells the programs if the focus has moved. A pane counts once its screen has come, since only
/// that says whether its program wants to know.
pub fn report_change(app: &mut App) {
    let is_seen = app.has_screen() && app.is_shown && !app.is_detached;
    let focus = app.navigator.focus.clone().filter(|_| is_seen);
    if app.told_of_focus != focus {
        let last = std::mem::replace(&mut app.told_of_focus, focus.clone());
        report(app, last, false);
        report(app, focus, true);
    }
}

/// Tells a program that has asked for it that it has gained or lost the focus.
pub fn report(app: &mut App, id: Option<TerminalId>, is_gained: bool) {
    let pane = id.filter(|id| !app.has_ended(id)).and_then(|id| app.panes.get_mut(&id));
    if let Some(pane) = pane.filter(|it| it.screen().is_some_and(|it| it.has_mode(FOCUS_EVENTS))) {
        pane.viewer.report(if is_gained { b"\x1b[I" } else { b"\x1b[O" });
    }
}
