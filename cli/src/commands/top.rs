//! `berth top`: each terminal's share of the host, kept up to date.

use std::time::Duration;

use berth_client::is_transient;
use berth_screen::{Screen, Size};
use berth_shared::Result;
use berth_shared::methods::{Consumption, ServerStats};
use berth_shared::stats::{Planes, Stats};

use super::stats::{connections, fleet_memory, host_memory, queue, queues, terminals, trees};
use crate::attach::display::Display;
use crate::context::Context;
use crate::link::Link;
use crate::output::{escape, fields, name};
use crate::tty::{self, CTRL_C, DEFAULT_WINDOW, Tty, TtyEvent};
use crate::viewer::NO_HISTORY;

/// The server samples no more often.
const INTERVAL: Duration = Duration::from_secs(2);
/// The other screen, with no cursor and no wrapping.
const SET_UP: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l";
const KEYS: &str = "m: by memory   c: by CPU   q: leave";

#[derive(clap::Args)]
#[command(after_help = "Keys: m sorts by memory, c by CPU, and q leaves.")]
pub struct Top {
    /// What to put first
    #[arg(long, value_enum, default_value = "memory")]
    sort: Order,
    /// Print once and leave, as when the output is not a terminal
    #[arg(long)]
    once: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    Memory,
    Cpu,
}

impl Top {
    /// Shows a live screen; prints one page with `--once`, with `--json` or without a terminal.
    pub async fn run(mut self, context: &Context) -> Result<()> {
        if self.once || context.output.json || !tty::is_interactive() {
            return context.call(ServerStats {}, |stats| self.page(stats)).await;
        }
        let mut link = context.connect().await?;
        let mut stats = link.call(&ServerStats {}).await?.value;
        // From here on the screen is ours, and a line of progress would spoil it.
        link.shows_progress = false;
        let mut tty = Tty::take_over(Display::new(tty::window(), "berth top".to_owned(), false))?;
        let (updates, mut updated) = tokio::sync::mpsc::channel(1);
        tokio::spawn(async move { while updates.send(next(&mut link).await).await.is_ok() {} });
        let mut drawn_at = None;
        let mut footer = KEYS.to_owned();
        let mut drawn_page = String::new();
        loop {
            // Nothing more is drawn until the terminal has taken the last page.
            if !tty.is_writing() {
                let window = tty::window().unwrap_or(DEFAULT_WINDOW);
                if drawn_at.replace(window) != Some(window) {
                    let mut screen = Screen::new(window, NO_HISTORY);
                    screen.feed(SET_UP, &mut Vec::new(), &mut Vec::new());
                    tty.display.resize(Some(window));
                    tty.display.show(screen, false);
                    drawn_page.clear();
                }
                let page = frame(&self.page(&stats), &footer, window);
                if page != drawn_page {
                    tty.display.output(page.as_bytes());
                    drawn_page = page;
                }
                tty.draw();
            }
            tokio::select! {
                event = tty.next(true) => match event {
                    TtyEvent::Signal(_) => return Ok(()),
                    TtyEvent::Input(keys) => match keys[..] {
                        [b'q' | b'Q' | CTRL_C, ..] => return Ok(()),
                        [.., b'm' | b'M'] => self.sort = Order::Memory,
                        [.., b'c' | b'C'] => self.sort = Order::Cpu,
                        _ => {}
                    },
                    TtyEvent::Written | TtyEvent::Resized => {}
                },
                Some(update) = updated.recv() => match update {
                    Ok(fresh) => {
                        stats = fresh;
                        footer = KEYS.to_owned();
                    }
                    Err(error) if is_transient(&error) => {
                        footer = escape(&format!("Not up to date: {error}"));
                    }
                    Err(error) => return Err(error),
                },
            }
        }
    }

    fn page(&self, stats: &Stats) -> String {
        let Planes { heartbeat, work, store } = &stats.planes;
        let planes = [("heartbeat", heartbeat), ("work", work), ("store", store)];
        let planes =
            planes.map(|(it, plane)| format!("{it} {} {:.1} ms", name(&plane.state), plane.lag_ms));
        let head = fields([
            ("terminals", format!("{}; {} PTYs", terminals(stats), stats.ptys.open)),
            ("fleet", fleet_memory(stats)),
            ("host", host_memory(stats)),
            ("clients", connections(stats)),
            ("lag", planes.join(", ")),
            ("queues", queues(stats)),
            ("stalled", stats.stalled_paths.join(", ")),
        ]);
        let mut sorted = stats.usage.clone().map(|usage| usage.terminals).unwrap_or_default();
        let weight = |tree: &Consumption| match self.sort {
            Order::Memory => tree.memory_bytes as f64,
            Order::Cpu => tree.cpu_percent.unwrap_or(0.0),
        };
        sorted.sort_by(|one, other| weight(other).total_cmp(&weight(one)));
        format!("{head}{}{}", trees(&sorted), queue(stats))
    }
}

async fn next(link: &mut Link) -> Result<Stats> {
    tokio::time::sleep(INTERVAL).await;
    Ok(link.call(&ServerStats {}).await?.value)
}

/// As much of `page` as fits above `footer`.
fn frame(page: &str, footer: &str, window: Size) -> String {
    let room = usize::from(window.rows) - 1;
    let lines = page.lines().chain(std::iter::repeat("")).take(room);
    let lines: String = lines.map(|line| format!("\x1b[K{line}\r\n")).collect();
    format!("\x1b[H{lines}\x1b[K\x1b[2m{footer}\x1b[m")
}
