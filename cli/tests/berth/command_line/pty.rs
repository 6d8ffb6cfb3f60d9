//! A user's terminal: a real PTY, and a screen that shows what is written to it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};

use berth_screen::{HistoryLimit, Screen, Size, Theme};
use berth_shared::process::Identity;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcgetattr, tcsetwinsize};
use tokio::process::{Child, Command};

use crate::support::*;

pub struct Window {
    master: File,
    slave: OwnedFd,
    screen: Arc<Mutex<Screen>>,
    child: Option<Child>,
}

impl Window {
    pub fn open(cols: u16, rows: u16) -> Self {
        Self::distant(cols, rows, std::time::Duration::ZERO)
    }

    /// A window whose answers to queries take `delay`, as over SSH.
    pub fn distant(cols: u16, rows: u16, delay: std::time::Duration) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = File::from(openpt(flags).unwrap());
        unlockpt(&master).unwrap();
        let slave = ioctl_tiocgptpeer(&master, flags).unwrap();
        let screen =
            Arc::new(Mutex::new(Screen::new(Size { cols, rows }, HistoryLimit::default())));
        let (mut reader, shown) = (master.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let mut answers = Vec::new();
                shown.lock().unwrap().feed(&buffer[..length], &mut Vec::new(), &mut answers);
                if !answers.is_empty() {
                    std::thread::sleep(delay);
                    let _ = reader.write_all(&answers);
                }
            }
        });
        let window = Self { master, slave, screen, child: None };
        window.resize(cols, rows);
        window
    }

    /// Runs `berth` with this as its controlling terminal.
    pub fn run(&mut self, server: &Server, args: &[&str]) {
        let mut command = Command::from(with_env_of(server, "setsid"));
        command.args(["--ctty", binary()]).args(args).current_dir(server.root());
        let slave = || self.slave.try_clone().unwrap();
        command.stdin(slave()).stdout(slave()).stderr(slave()).kill_on_drop(true);
        self.child = Some(command.spawn().unwrap());
    }

    pub fn process(&self) -> Identity {
        identity(self.child.as_ref().unwrap().id().unwrap())
    }

    /// Waits for the command to exit, and for all that it wrote to be on the screen.
    pub async fn exited(&mut self) -> ExitStatus {
        let status = patiently("berth to exit", self.child.take().unwrap().wait()).await.unwrap();
        let prompt = format!("prompt {}", u32::from_le_bytes(berth_shared::ids::random()));
        self.print(&format!("{prompt}\n"));
        self.shows(&prompt).await;
        status
    }

    /// Writes as the user's shell would.
    pub fn print(&self, text: &str) {
        File::from(self.slave.try_clone().unwrap()).write_all(text.as_bytes()).unwrap();
    }

    pub fn press(&self, keys: impl AsRef<[u8]>) {
        (&self.master).write_all(keys.as_ref()).unwrap();
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.screen.lock().unwrap().resize(Size { cols, rows });
        let size = Winsize { ws_col: cols, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&self.master, size).unwrap();
    }

    pub fn set_theme(&self, theme: Theme) {
        self.screen.lock().unwrap().set_theme(theme);
    }

    pub fn rows(&self) -> Vec<String> {
        self.screen.lock().unwrap().screen_lines()
    }

    /// The scrollback and the screen.
    pub fn lines(&self) -> Vec<String> {
        self.screen.lock().unwrap().text(0).lines
    }

    pub async fn shows(&self, text: &str) {
        self.until(text, |window| window.rows().iter().any(|row| row.contains(text))).await;
    }

    pub async fn until(&self, what: &str, condition: impl Fn(&Self) -> bool) {
        let met = berth_loadtest::wait::until(what, async || condition(self).then_some(())).await;
        met.unwrap_or_else(|error| panic!("{error}; the window shows {:#?}", self.rows()));
    }

    pub fn line_settings(&self) -> String {
        format!("{:?}", tcgetattr(&self.slave).unwrap())
    }

    /// The bytes that would draw the screen again, with its styles and hyperlinks.
    pub fn drawing(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap().snapshot(false)).into_owned()
    }

    /// All that a program can have changed, as a copy of the terminal reports it.
    pub fn modes(&self) -> String {
        let mut screen = self.screen.lock().unwrap();
        let mut copy = Screen::new(screen.size(), HistoryLimit::default());
        let mut questions = screen.snapshot(false);
        for mode in [1, 5, 6, 7, 25, 66, 1000, 1002, 1003, 1004, 1006, 1049, 2004, 2026] {
            write!(questions, "\x1b[?{mode}$p").unwrap();
        }
        questions.extend(b"\x1b[4$p\x1b[?u\x1b[?4m\x1bP$qr\x1b\\\x1bP$qm\x1b\\\x1bP$q q\x1b\\");
        questions.extend(b"\x1b]4;1;?\x07\x1b]10;?\x07\x1b]11;?\x07\x1b[?1049h\x1b[?u");
        // The letter shows the character set, and its place the tab stops.
        questions.extend(b"\x1b[2J\x1b[H\tq");
        let mut answers = Vec::new();
        copy.feed(&questions, &mut Vec::new(), &mut answers);
        let answers = String::from_utf8(answers).unwrap();
        format!("{answers:?} {:?} {:?}", copy.screen_lines().concat(), screen.title())
    }
}
