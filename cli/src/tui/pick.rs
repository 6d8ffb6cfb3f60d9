//! The picker on its own, for `berth attach` without a terminal's name.

use std::ops::ControlFlow::{self, Break, Continue};
use std::process::ExitCode;

use berth_shared::ids::TerminalId;
use berth_shared::methods::WorkspaceGet;
use berth_shared::terminal::State;
use berth_shared::{Code, Error, Result};
use ratatui::layout::Rect;

use super::action::Action;
use super::dialog::{Choice, Dialog, places};
use super::draw::Modes;
use super::draw::display::{Chrome, Display};
use super::keyboard::Keyboard;
use super::outline::{Outline, asks};
use super::own_terminal;
use crate::context::Context;
use crate::link::Link;
use crate::tty::{self, DEFAULT_WINDOW, Tty, TtyEvent, colours, status_of_signal};

/// Lets the user pick a terminal. If they pick none, it gives the status to exit with.
pub async fn pick_terminal(
    context: &Context,
    link: &mut Link,
) -> Result<ControlFlow<ExitCode, TerminalId>> {
    let outline = Outline::new(link.call(&WorkspaceGet {}).await?.value);
    let own = own_terminal();
    let newest_first = outline.workspace.terminals.iter().rev();
    let mut terminals: Vec<_> = newest_first.filter(|it| Some(&it.id) != own.as_ref()).collect();
    terminals.sort_by_key(|terminal| (!asks(terminal), terminal.state == State::Ended));
    if terminals.is_empty() {
        return Err(Error::new(Code::NotFound, "there is no terminal to attach to")
            .hint(format!("`{}` starts one", context.spell("terminal create"))));
    }
    let mut display = Display::new(tty::window().unwrap_or(DEFAULT_WINDOW));
    display.send(colours::QUERY.as_bytes());
    let mut tty = Tty::take_over(display)?;
    let mut keyboard = Keyboard::new();
    let picked = run(&mut tty, &mut keyboard, places::attach_to(&outline, &terminals)).await;
    tty.take_late_answers(&mut keyboard.colours).await;
    Ok(picked)
}

async fn run(
    tty: &mut Tty<Display>,
    keyboard: &mut Keyboard,
    mut dialog: Dialog,
) -> ControlFlow<ExitCode, TerminalId> {
    let mut size = tty.display.size();
    loop {
        let window = Rect::new(0, 0, size.cols, size.rows);
        for input in keyboard.inputs.drain(..) {
            match dialog.handle(&input, window) {
                Some(Choice::Do(Action::Show(id))) => return Continue(id),
                Some(_) => return Break(ExitCode::SUCCESS),
                None => {}
            }
        }
        if !tty.is_writing() {
            let mut chrome = Chrome::new(window);
            dialog.draw(&mut chrome);
            tty.display.set_chrome(chrome);
            tty.display.draw(|_, _| {}, None, Modes::default());
            tty.draw();
        }
        tokio::select! {
            event = tty.next(true) => match event {
                TtyEvent::Input(bytes) => keyboard.feed(&bytes),
                TtyEvent::Written => {}
                TtyEvent::Resized => {
                    size = tty::window().unwrap_or(DEFAULT_WINDOW);
                    tty.display.resize(size);
                }
                TtyEvent::Signal(signal) => return Break(status_of_signal(signal.as_raw()).into()),
            },
            () = keyboard.wait_for_held(true) => {}
        }
    }
}
