//! Decides who gets each input: a dialog, a command, the scrollback or the focused program.

use super::app::{App, Mode};
use super::dialog::{Choice, Dialog};
use super::input::{Input, Key, PASTE_END, PASTE_START};
use super::{action, commands, focus_events, pointer, reach, scrollback};

/// Passes an input to whoever it is for.
pub fn handle(app: &mut App, input: Input) {
    let is_prefix = matches!(&input, Input::Key(bytes) if app.options.prefix.is_spelt(bytes));
    // The key after the prefix must never pick a choice. A form keeps its text, and the keys.
    if is_prefix && matches!(app.mode, Mode::Dialog(Dialog::Menu(_) | Dialog::Picker(_))) {
        app.mode = Mode::Typing;
    }
    let is_typed = !is_prefix && !matches!(input, Input::Mouse(_) | Input::Focus(_));
    // Such input has not been held, because the host is late.
    if is_typed && (app.is_opening() || reach::is_unseen(app)) && matches!(app.mode, Mode::Typing) {
        app.give_up_waiting();
    }
    if app.is_dropping_keys && is_typed {
        return;
    }
    app.is_dropping_keys &= !is_prefix;
    if matches!((&input, &app.mode), (Input::Key(_), Mode::Typing)) {
        app.is_chrome_stale |= app.notice.take().is_some() | app.offer.take().is_some();
    }
    match (&mut app.mode, input) {
        (_, Input::Focus(is_gained)) => {
            let focus = app.navigator.focus.clone();
            focus_events::report(app, focus, is_gained);
        }
        (Mode::Dialog(dialog), input) => {
            app.is_chrome_stale = true;
            if let Some(choice) = dialog.handle(&input, app.layout.window) {
                handle_choice(app, choice);
            }
        }
        (_, Input::Mouse(mouse)) => pointer::handle(app, mouse),
        (Mode::Prefixed(prefix), Input::Key(bytes)) => {
            let prefix = prefix.clone();
            handle_command_key(app, &prefix, &bytes);
        }
        (Mode::Typing, Input::Key(bytes)) if is_prefix => {
            app.set_mode(Mode::Prefixed(bytes));
        }
        (Mode::Typing, Input::Key(bytes)) => handle_pane_key(app, &bytes),
        (_, paste) => handle_paste(app, paste),
    }
}

fn handle_choice(app: &mut App, choice: Choice) {
    if let (Choice::Send(request), Mode::Dialog(Dialog::Form(_))) = (&choice, &app.mode) {
        let not_connected = reach::not_connected(app);
        if let (false, Mode::Dialog(Dialog::Form(form))) =
            (app.send((**request).clone()), &mut app.mode)
        {
            form.fail(not_connected);
        }
        return;
    }
    app.mode = Mode::Typing;
    app.awaited = None;
    match choice {
        Choice::Cancel => {}
        Choice::Do(action) => commands::perform(app, action),
        Choice::Send(request) => _ = app.send(*request),
    }
}

fn handle_command_key(app: &mut App, prefix: &[u8], bytes: &[u8]) {
    let Some(key) = Key::of(bytes) else { return };
    app.set_mode(Mode::Typing);
    if app.options.prefix.is_spelt(bytes) {
        handle_pane_key(app, prefix);
    } else if let Some(action) = action::bound_to(key) {
        commands::perform(app, action);
    } else if !key.cancels() {
        let prefix = app.options.prefix;
        app.say(&format!("That key does nothing after {prefix}; {prefix} ? lists those that do."));
    }
}

fn handle_pane_key(app: &mut App, bytes: &[u8]) {
    let Some(id) = app.navigator.focus.clone() else { return };
    let Some(pane) = app.panes.get_mut(&id).filter(|pane| pane.scrollback().is_some()) else {
        return app.type_into(&id, bytes);
    };
    let Some((key, scrollback)) = Key::of(bytes).zip(pane.open_scrollback()) else { return };
    app.is_chrome_stale = true;
    match scrollback.handle_key(key) {
        scrollback::Outcome::Stay => {}
        scrollback::Outcome::Leave => pane.close_scrollback(),
        scrollback::Outcome::Copy(text) => {
            pane.close_scrollback();
            app.copy(text);
        }
        scrollback::Outcome::NotFound(text) => app.fail(&format!("Not found: {text}")),
    }
}

/// A paste goes whole to the terminal that it began in, or into the search text.
fn handle_paste(app: &mut App, input: Input) {
    if input == Input::PasteStart {
        app.set_mode(Mode::Typing);
        app.paste = app.navigator.focus.clone().and_then(|id| {
            let pane = app.panes.get_mut(&id)?;
            if pane.scrollback().is_some_and(|scrollback| scrollback.typing.is_some()) {
                return None;
            }
            pane.close_scrollback();
            Some((id, pane.screen().is_some_and(|screen| screen.input_modes().bracketed_paste)))
        });
    }
    match (app.paste.clone(), input) {
        (Some((id, true)), Input::PasteStart) => app.type_into(&id, PASTE_START),
        (Some((id, true)), Input::PasteEnd) => app.type_into(&id, PASTE_END),
        (Some((id, _)), Input::PasteText(text)) => app.type_into(&id, &text),
        (None, Input::PasteText(text)) => {
            let pane = app.focused_pane_mut().filter(|pane| pane.scrollback().is_some());
            let field = pane.and_then(|pane| pane.open_scrollback()?.typing.as_mut());
            field.into_iter().for_each(|field| field.paste(&String::from_utf8_lossy(&text)));
            app.is_chrome_stale = true;
        }
        _ => {}
    }
}
