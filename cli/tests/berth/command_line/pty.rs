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
    /// The latest of all that has been written to it.
    written: Arc<Mutex<Vec<u8>>>,
    child: Option<Child>,
}

const KEPT_BYTES: usize = 1 << 20;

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
        let written = Arc::new(Mutex::new(Vec::new()));
        let kept = written.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let mut kept = kept.lock().unwrap();
                if kept.len() > KEPT_BYTES {
                    kept.drain(..KEPT_BYTES / 2);
                }
                kept.extend(&buffer[..length]);
                drop(kept);
                let mut answers = Vec::new();
                shown.lock().unwrap().feed(&buffer[..length], &mut Vec::new(), &mut answers);
                if !answers.is_empty() {
                    std::thread::sleep(delay);
                    let _ = reader.write_all(&answers);
                }
            }
        });
        let window = Self { master, slave, screen, written, child: None };
        window.resize(cols, rows);
        window
    }

    /// Runs `berth` with this as its controlling terminal.
    pub fn run(&mut self, server: &Server, args: &[&str]) {
        self.run_program(server, &[&[binary()], args].concat());
    }

    /// Runs any program with this as its controlling terminal, in the environment of `server`.
    pub fn run_program(&mut self, server: &Server, words: &[&str]) {
        let mut command = Command::from(with_env_of(server, "setsid"));
        command.arg("--ctty").args(words).current_dir(server.root());
        command.envs([("TERM", "xterm-256color"), ("LANG", "C.UTF-8")]);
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

    /// Waits for bytes that change nothing on the screen, such as a copy or a bell.
    pub async fn is_sent(&self, bytes: &str) {
        let has = |it: &Self| memchr::memmem::find(&it.written.lock().unwrap(), bytes.as_bytes());
        self.until(&format!("{bytes:?}"), |window| has(window).is_some()).await;
    }

    /// Looks at its state as a terminal.
    pub fn with_screen<T>(&self, look: impl FnOnce(&Screen) -> T) -> T {
        look(&self.screen.lock().unwrap())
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
