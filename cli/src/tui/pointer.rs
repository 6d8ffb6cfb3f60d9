//! Decides whether the mouse is for a program, a selection, a divider or the client's own controls.

use std::time::{Duration, Instant};

use berth_shared::ids::TerminalId;
use berth_shared::methods::TabResize;

use super::action::Action;
use super::app::{App, Mode};
use super::commands;
use super::layout::{Divider, Placed};
use super::mouse::{Mouse, MouseAction, wants_mouse};
use super::request::Request;

/// The rows that one notch of the wheel scrolls.
const WHEEL_ROWS: isize = 3;
const DOUBLE_CLICK: Duration = Duration::from_millis(400);

/// What a press has begun. It has the mouse until the release, wherever that goes.
#[derive(Clone)]
pub enum Drag {
    Program(TerminalId),
    Divider {
        divider: Divider,
        has_moved: bool,
    },
    /// `from` is the press, until the first motion begins a selection there.
    Selection {
        id: TerminalId,
        from: Option<Mouse>,
    },
}

/// Acts on one report.
pub fn handle(app: &mut App, mouse: Mouse) {
    let action = mouse.action();
    if let (Some(drag), MouseAction::Drag | MouseAction::Release) = (app.drag.clone(), action) {
        app.drag = continue_drag(app, drag, mouse).filter(|_| action == MouseAction::Drag);
        return;
    }
    if action == MouseAction::LeftPress {
        app.notice = None;
        app.set_mode(Mode::Typing);
        if let Some((_, action)) = app.targets.iter().find(|(area, _)| area.contains(mouse.at)) {
            return commands::perform(app, action.clone());
        }
        let divider = app.layout.dividers.iter().rfind(|divider| divider.line.contains(mouse.at));
        app.drag = divider.map(|it| Drag::Divider { divider: it.clone(), has_moved: false });
    }
    if let Some(placed) = app.layout.pane_at(mouse.at).cloned() {
        handle_in_pane(app, &placed, mouse);
    } else if let (MouseAction::Wheel(step), true) = (action, app.layout.sidebar.contains(mouse.at))
    {
        app.sidebar.scroll(step * WHEEL_ROWS);
        app.arrange();
    }
}

fn handle_in_pane(app: &mut App, placed: &Placed, mouse: Mouse) {
    let id = &placed.id;
    let action = mouse.action();
    let is_press = matches!(action, MouseAction::LeftPress | MouseAction::OtherPress);
    if is_press {
        commands::perform(app, Action::Show(id.clone()));
    }
    let Some(pane) = app.panes.get_mut(id).filter(|_| placed.body.contains(mouse.at)) else {
        return;
    };
    let Some(screen) = pane.screen() else { return };
    let is_live = pane.scrollback().is_none() && pane.viewer.writes();
    match action {
        _ if is_live && wants_mouse(screen) => {
            if is_press {
                app.drag = Some(Drag::Program(id.clone()));
            }
            pass_on(app, id, mouse);
        }
        // A pager has no history to scroll, and takes arrows.
        MouseAction::Wheel(step) if is_live && screen.is_alternate() => {
            let form = if screen.input_modes().application_cursor { 'O' } else { '[' };
            let arrow = format!("\x1b{form}{}", if step < 0 { 'A' } else { 'B' });
            app.type_into(id, arrow.repeat(WHEEL_ROWS as usize).as_bytes());
        }
        MouseAction::Wheel(step) if step < 0 || pane.scrollback().is_some() => {
            let Some(scrollback) = pane.open_scrollback() else { return };
            scrollback.scroll(step * WHEEL_ROWS);
            if scrollback.distance().0 == 0 && app.drag.is_none() {
                pane.close_scrollback();
            }
            app.is_chrome_stale = true;
        }
        MouseAction::LeftPress => {
            let now = Instant::now();
            let last = app.last_click.replace((mouse.at, now));
            if last.is_some_and(|(at, time)| at == mouse.at && now - time < DOUBLE_CLICK) {
                copy_word(app, placed, mouse);
            } else {
                app.drag = Some(Drag::Selection { id: id.clone(), from: Some(mouse) });
            }
        }
        _ => {}
    }
}

/// Follows a motion or the release, and returns how the drag stands then.
fn continue_drag(app: &mut App, drag: Drag, mouse: Mouse) -> Option<Drag> {
    let is_release = mouse.action() == MouseAction::Release;
    match drag {
        Drag::Program(id) => {
            pass_on(app, &id, mouse);
            Some(Drag::Program(id))
        }
        Drag::Divider { has_moved: false, .. } | Drag::Selection { from: Some(_), .. }
            if is_release =>
        {
            None
        }
        Drag::Divider { divider, .. } => {
            let ratio = divider.ratio_at(mouse.at);
            app.navigator.set_ratio(&divider.split, ratio);
            app.arrange();
            if is_release && !app.options.is_read_only {
                let id = app.navigator.tab()?.id.clone();
                app.send(Request::MoveDivider(TabResize {
                    id,
                    split: divider.split.clone(),
                    ratio,
                }));
            }
            Some(Drag::Divider { divider, has_moved: true })
        }
        Drag::Selection { id, from } => {
            select(app, &id, from, mouse)?;
            Some(Drag::Selection { id, from: None })
        }
    }
}

/// Extends a selection, and copies it at the release. Beyond the pane's top or bottom it scrolls.
fn select(app: &mut App, id: &TerminalId, from: Option<Mouse>, mouse: Mouse) -> Option<()> {
    let body = app.layout.find(id)?.body;
    let pane = app.panes.get_mut(id)?;
    pane.open_scrollback()?;
    let from = from.map(|from| pane.to_screen(from.within(body)));
    let to = pane.to_screen(mouse.within(body));
    let scrollback = pane.open_scrollback()?;
    if let Some(from) = from {
        scrollback.point_at(from);
        scrollback.begin_selection();
    }
    app.is_chrome_stale = true;
    if mouse.action() == MouseAction::Drag {
        scrollback
            .scroll(isize::from(mouse.at.y >= body.bottom()) - isize::from(mouse.at.y < body.y));
        scrollback.point_at(to);
        return Some(());
    }
    scrollback.point_at(to);
    copy_selection(app, id)
}

fn copy_word(app: &mut App, placed: &Placed, mouse: Mouse) -> Option<()> {
    let pane = app.panes.get_mut(&placed.id)?;
    pane.open_scrollback()?;
    let at = pane.to_screen(mouse.within(placed.body));
    let scrollback = pane.open_scrollback()?;
    scrollback.point_at(at);
    scrollback.select_word();
    copy_selection(app, &placed.id)
}

/// Returns to the live screen too, unless the user has scrolled back.
fn copy_selection(app: &mut App, id: &TerminalId) -> Option<()> {
    let pane = app.panes.get_mut(id)?;
    let scrollback = pane.open_scrollback()?;
    let text = scrollback.take_selection();
    if scrollback.distance().0 == 0 {
        pane.close_scrollback();
    }
    text.filter(|text| !text.trim().is_empty()).map(|text| app.copy(text))
}

fn pass_on(app: &mut App, id: &TerminalId, mouse: Mouse) {
    let report = app.layout.find(id).zip(app.panes.get(id)).and_then(|(placed, pane)| {
        Some(mouse.encode(pane.to_screen(mouse.within(placed.body)), pane.screen()?))
    });
    app.type_into(id, &report.unwrap_or_default());
}
