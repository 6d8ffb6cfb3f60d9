//! Bare `berth`, the terminal client, in a real PTY.

mod hosts;
mod lifetime;
mod panes;
pub mod prediction;
mod programs;
mod scrollback;
mod workspace;

use berth_client::Client;
use berth_shared::ids::TerminalId;
use berth_shared::methods::*;
use berth_shared::terminal::Terminal;

use crate::command_line::add_host;
use crate::command_line::attach::{assert_recorded, recorder};
use crate::command_line::pty::Window;
use crate::support::*;

pub const PREFIX: &str = "\x02";

/// A window that shows the client.
pub async fn open(server: &Server, cols: u16, rows: u16, args: &[&str]) -> Window {
    let mut window = Window::open(cols, rows);
    window.run(server, args);
    window.shows("Terminals").await;
    window
}

/// Presses the prefix, and then `keys`.
pub fn command(window: &Window, keys: &str) {
    window.press(format!("{PREFIX}{keys}"));
}

pub async fn detach(mut window: Window) {
    command(&window, "d");
    assert!(window.exited().await.success(), "{:#?}", window.rows());
}

pub async fn hides(window: &Window, text: &str) {
    let what = format!("{text:?} to go");
    window.until(&what, |window| !window.rows().concat().contains(text)).await;
}

/// The report of a button's press, motion or release at a cell that is counted from 0.
fn mouse(code: u8, (x, y): (usize, usize), last: char) -> String {
    format!("\x1b[<{code};{};{}{last}", x + 1, y + 1)
}

fn click(window: &Window, at: (usize, usize)) {
    window.press(mouse(0, at, 'M') + &mouse(0, at, 'm'));
}

fn drag(window: &Window, from: (usize, usize), to: (usize, usize)) {
    window.press([mouse(0, from, 'M'), mouse(32, to, 'M'), mouse(0, to, 'm')].concat());
}

/// The column and row at which `text` first shows.
async fn place_of(window: &Window, text: &str) -> (usize, usize) {
    window.shows(text).await;
    let mut rows = window.rows().into_iter().enumerate();
    rows.find_map(|(y, row)| Some((cells(&row[..row.find(text)?], 0).len(), y))).unwrap()
}

/// One string for each cell, and at least `cols` of them. A wide character's second cell is empty.
fn cells(row: &str, cols: usize) -> Vec<String> {
    let mut cells: Vec<String> = Vec::new();
    for character in row.chars() {
        match berth_screen::width(character) {
            0 => cells.iter_mut().rfind(|cell| !cell.is_empty()).unwrap().push(character),
            1 => cells.push(character.into()),
            _ => cells.extend([character.into(), String::new()]),
        }
    }
    cells.resize(cells.len().max(cols), " ".to_owned());
    cells
}

/// Waits until some rectangle of the window is, cell for cell, the screen that the server has of a
/// terminal, and that screen has `text`. Returns the terminal and the rectangle's corner.
pub async fn mirrors(
    window: &Window,
    client: &Client,
    id: &TerminalId,
    text: &str,
) -> (Terminal, (usize, usize)) {
    let mut last = Vec::new();
    let probe = async || {
        let terminal = show(client, id).await;
        let read = TerminalRead { screen: Some(true), ..TerminalRead::all(id.clone()) };
        last = client.call(read).await.unwrap().lines;
        last.resize(terminal.rows.into(), String::new());
        let cols = usize::from(terminal.cols);
        let wanted: Vec<_> = last.iter().map(|row| cells(row, cols)).collect();
        let width = window.with_screen(|screen| usize::from(screen.size().cols));
        let shown: Vec<_> = window.rows().iter().map(|row| cells(row, width)).collect();
        let is_at = |&(x, y): &(usize, usize)| {
            // A pane reaches to the window's edge or to a divider, so no smaller screen passes.
            let ends = |row: &Vec<String>| row.get(x + cols).is_none_or(|next| next == "│");
            let mut pairs = shown[y..].iter().zip(&wanted);
            pairs.all(|(row, wanted)| row[x..x + cols] == wanted[..] && ends(row))
        };
        let tops = 0..=shown.len().checked_sub(wanted.len())?;
        let lefts = 0..=width.checked_sub(cols)?;
        let corner = tops.flat_map(|y| lefts.clone().map(move |x| (x, y))).find(is_at)?;
        last.concat().contains(text).then_some((terminal, corner))
    };
    let found = berth_loadtest::wait::until(text, probe).await;
    found.unwrap_or_else(|error| panic!("{error}\n{last:#?}\nis not in\n{:#?}", window.rows()))
}

/// Waits until there are so many terminals, and returns the newest.
async fn newest_of(client: &Client, count: usize) -> Terminal {
    until("another terminal", async || {
        Some(list(client).await).filter(|it| it.len() == count)?.pop()
    })
    .await
}

/// A shell whose prompt is its title.
async fn named(client: &Client, title: &str) -> TerminalId {
    let shell = running(&["env", &format!("PS1={title}> "), "bash", "--norc"]);
    let id = client.call(TerminalCreate { title: Some(title.into()), ..shell }).await.unwrap().id;
    wait_for_text(client, &id, &format!("{title}>")).await;
    id
}
