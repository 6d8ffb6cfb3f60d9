//! The client's state for one host. It does no I/O: it queues requests and bytes.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_screen::Size;
use berth_shared::Error;
use berth_shared::ids::TerminalId;
use berth_shared::terminal::State;
use berth_shared::workspace::{self, Event};
use ratatui::layout::Position;
use tokio::time::Instant;

use super::dialog::Dialog;
use super::draw::Targets;
use super::draw::sidebar::Sidebar;
use super::hosts::{Asking, HostKey, Hosts};
use super::input::Input;
use super::layout::{Layout, SIDEBAR_FROM_COLS, size_of};
use super::navigator::Navigator;
use super::pane::Pane;
use super::pointer::Drag;
use super::predict::Predict;
use super::request::Request;
use super::{action, commands, focus_events, reach};
use crate::offers::Offered;
use crate::output::count;
use crate::tty::control_key::ControlKey;

/// What is fixed for one run of the client.
#[derive(Clone)]
pub struct Options {
    pub prefix: ControlKey,
    pub predict: Predict,
    /// The server's name, unless it is this machine's.
    pub host: Option<String>,
    /// The client's own directory, if the server is this machine's.
    pub cwd: Option<String>,
    /// The terminal that the client runs in.
    pub own_terminal: Option<TerminalId>,
    pub is_read_only: bool,
}

/// Who gets the next key.
pub enum Mode {
    /// The focused pane: its program, or its scrollback if that is open.
    Typing,
    /// The client, since the prefix has been pressed. These are the bytes that spelt it.
    Prefixed(Vec<u8>),
    Dialog(Dialog),
}

/// A message in the status line, which stays until the next key.
pub struct Notice {
    pub text: String,
    pub is_failure: bool,
}

/// Tells the requests of one run apart.
pub type RequestNumber = u64;

/// All that the client shows of one host, and what it has yet to send there.
pub struct App {
    pub host: HostKey,
    /// An app that is not shown lays out no pane.
    pub is_shown: bool,
    /// Every host. Only the app that is shown has them.
    pub hosts: Hosts,
    /// The host that the user has asked to see, with a terminal on it.
    pub destination: Option<(HostKey, Option<TerminalId>)>,
    /// The host that the user has come from, until they go to another terminal here.
    pub came_from: Option<HostKey>,
    pub options: Options,
    pub navigator: Navigator,
    /// Those of the layout, and any other that has input on its way.
    pub panes: BTreeMap<TerminalId, Pane>,
    pub layout: Layout,
    pub sidebar: Sidebar,
    /// `None` until the user chooses; it then depends on the window's width.
    pub shows_sidebar: Option<bool>,
    /// The pane that fills its tab, for as long as it has the focus.
    pub zoomed: Option<TerminalId>,
    pub mode: Mode,
    pub drag: Option<Drag>,
    /// Where and when the last click in a pane was.
    pub last_click: Option<(Position, std::time::Instant)>,
    pub targets: Targets,
    /// The text that was last copied.
    pub copied: Option<String>,
    /// The user is typing for a terminal that has failed to open, and the old one must not get it.
    pub is_dropping_keys: bool,
    pub notice: Option<Notice>,
    /// The link that the focused program offers, until the next key.
    pub offer: Option<Offered>,
    pub is_offline: bool,
    /// Why the connection was lost, or the last attempt to make it failed.
    pub connection_problem: Option<String>,
    pub is_detached: bool,
    /// Whether anything but the panes' screens may look different.
    pub is_chrome_stale: bool,
    /// Bells, notifications and copies for the user's terminal.
    pub passed_on: Vec<u8>,
    pub requests: Vec<(RequestNumber, Request)>,
    last_request: RequestNumber,
    /// The request that the user waits for: that of the open form, or one that takes the keys.
    pub awaited: Option<RequestNumber>,
    /// The terminal that was last told that it has the focus.
    pub told_of_focus: Option<TerminalId>,
    /// The terminal that a paste began in, and whether its program wants it marked.
    pub paste: Option<(TerminalId, bool)>,
    /// No terminal has been seen, nor a whole list without any.
    is_starting: bool,
    window: Size,
}

impl App {
    /// Starts with nothing to show.
    pub fn new(host: HostKey, options: Options, window: Size) -> Self {
        let mut app = Self {
            host,
            is_shown: true,
            hosts: Hosts::default(),
            destination: None,
            came_from: None,
            navigator: Navigator::new(options.own_terminal.clone()),
            options,
            panes: BTreeMap::new(),
            layout: Layout::default(),
            sidebar: Sidebar::default(),
            shows_sidebar: None,
            zoomed: None,
            mode: Mode::Typing,
            drag: None,
            last_click: None,
            targets: Targets::new(),
            copied: None,
            is_dropping_keys: false,
            notice: None,
            offer: None,
            is_offline: false,
            connection_problem: None,
            is_detached: false,
            is_chrome_stale: true,
            passed_on: Vec::new(),
            requests: Vec::new(),
            last_request: 0,
            awaited: None,
            told_of_focus: None,
            paste: None,
            is_starting: true,
            window,
        };
        app.arrange();
        app
    }

    /// An app for a host that is reached through the home server.
    pub fn for_host(&self, host: HostKey) -> Self {
        Self::new(host, Options { host: None, cwd: None, ..self.options.clone() }, self.window)
    }

    /// Hides this app and shows `next`, which gets what belongs to the user and not to a host.
    pub fn hand_over(&mut self, next: &mut Self) {
        next.hosts = std::mem::take(&mut self.hosts);
        next.copied = self.copied.take();
        next.shows_sidebar = self.shows_sidebar;
        next.window = self.window;
        next.came_from = Some(self.host.clone());
        next.is_shown = true;
        next.arrange();

        self.is_shown = false;
        self.awaited = None;
        self.navigator.wanted = None;
        self.is_dropping_keys = false;
        self.notice = None;
        self.offer = None;
        self.drag = None;
        self.targets.clear();
        self.arrange();
    }

    /// Turns to a terminal from the list of who needs the user, which may be ahead of the workspace.
    pub fn turn_to(&mut self, id: TerminalId) {
        let outline = &self.navigator.outline;
        let is_early = outline.workspace.loading && outline.tab_of(&id).is_none();
        match self.hosts.find_asking(&self.host, &id).filter(|_| is_early) {
            Some(terminal) => self.navigator.show_ahead(terminal.clone()),
            None => self.navigator.want(id),
        }
        self.arrange();
    }

    /// Who needs the user, on every host.
    pub fn asking(&self) -> Vec<Asking<'_>> {
        let outline = &self.navigator.outline;
        let is_live = self.host == HostKey::Home || !(self.is_offline || outline.workspace.loading);
        self.hosts.asking(is_live.then_some((&self.host, outline)))
    }

    /// Whether the focused terminal's screen has come.
    pub fn has_screen(&self) -> bool {
        self.focused_pane().is_some_and(|pane| pane.screen().is_some())
    }

    /// The pane of the focused terminal.
    pub fn focused_pane(&self) -> Option<&Pane> {
        self.panes.get(self.navigator.focus.as_ref()?)
    }

    /// As [`Self::focused_pane`], to be changed.
    pub fn focused_pane_mut(&mut self) -> Option<&mut Pane> {
        self.panes.get_mut(self.navigator.focus.as_ref()?)
    }

    /// Whether the focused pane hides others of its tab.
    pub fn is_zoomed(&self) -> bool {
        self.zoomed.is_some()
    }

    /// Typed bytes that terminals which still run are not known to have taken.
    pub fn unsent(&self) -> usize {
        let running = self.panes.iter().filter(|(id, _)| !self.has_ended(id));
        running.map(|(_, pane)| pane.viewer.unsent_keys()).sum()
    }

    /// Follows changes to the workspace. With no terminal at all at the start, it makes one on
    /// the home server.
    pub fn handle_events(&mut self, events: impl IntoIterator<Item = Event>) {
        self.navigator.apply(events);
        self.arrange();
        let has_focus = self.navigator.focus.is_some();
        if self.is_starting && (has_focus || !self.navigator.outline.workspace.loading) {
            self.is_starting = false;
            if !has_focus && !self.options.is_read_only && self.host == HostKey::Home {
                commands::perform(self, action::Action::NewTerminal);
            }
        }
    }

    /// Lays everything out for another size of the window.
    pub fn resize(&mut self, window: Size) {
        self.window = window;
        self.arrange();
    }

    /// Whether `input` has to wait, because what it is meant for has not opened yet. Nothing waits
    /// for a host that is late, since the keys that lead away from it would wait too.
    pub fn holds(&self, input: &Input) -> bool {
        // How a paste is marked depends on the program's modes.
        let lacks_modes = *input == Input::PasteStart
            && self.focused_pane().is_some_and(|it| it.screen().is_none() && it.problem.is_none());
        (self.is_starting || self.is_opening() || lacks_modes) && !reach::is_late(self)
    }

    /// Whether the next keys are meant for a terminal that does not have the focus yet.
    pub fn is_opening(&self) -> bool {
        (self.awaited.is_some() && !matches!(self.mode, Mode::Dialog(_)))
            || self.navigator.wanted.is_some()
            || (self.is_starting && self.navigator.focus.is_none())
    }

    /// Stops waiting for what held input was meant for.
    pub fn give_up_waiting(&mut self) {
        self.is_starting = false;
        self.awaited = None;
        self.navigator.wanted = None;
        self.drop_keys(&match &self.host {
            HostKey::Home => "The server is slow to answer.".to_owned(),
            HostKey::Relayed(name) => format!("No answer from {name}."),
        });
    }

    /// Says why a terminal has not opened, and drops the keys for it until the user pauses.
    pub fn drop_keys(&mut self, why: &str) {
        self.is_dropping_keys = true;
        self.fail(&format!("{} (keys for it are dropped)", why.trim_end_matches('.')));
    }

    /// Queues a request, and returns whether it could.
    pub fn send(&mut self, request: Request) -> bool {
        if self.is_offline {
            let tell = if request.takes_the_keys() { Self::drop_keys } else { Self::fail };
            tell(self, &reach::not_connected(self));
            return false;
        }
        self.last_request += 1;
        if request.takes_the_keys() || matches!(self.mode, Mode::Dialog(Dialog::Form(_))) {
            self.awaited = Some(self.last_request);
        }
        self.requests.push((self.last_request, request));
        true
    }

    /// Gives the keys to someone else.
    pub fn set_mode(&mut self, mode: Mode) {
        self.mode = mode;
        self.is_chrome_stale = true;
    }

    /// Shows a message until the next key.
    pub fn say(&mut self, text: &str) {
        self.notice = Some(Notice { text: text.to_owned(), is_failure: false });
        self.is_chrome_stale = true;
    }

    /// Shows a failure until the next key.
    pub fn fail(&mut self, text: &str) {
        self.notice = Some(Notice { text: text.to_owned(), is_failure: true });
        self.is_chrome_stale = true;
    }

    /// Puts text on the clipboard of the user's terminal, by OSC 52.
    pub fn copy(&mut self, text: String) {
        self.passed_on.extend(format!("\x1b]52;c;{}\x1b\\", BASE64_STANDARD.encode(&text)).bytes());
        self.say(&format!("Copied {}.", count(text.chars().count(), "character")));
        self.copied = Some(text);
    }

    /// Types into a terminal, unless it has ended.
    pub fn type_into(&mut self, id: &TerminalId, bytes: &[u8]) {
        if !self.has_ended(id) {
            self.panes.get_mut(id).into_iter().for_each(|pane| pane.type_in(bytes, Instant::now()));
        }
    }

    /// Lays the window out anew, and opens and drops panes to match. Call it after any change of
    /// the focus, the workspace or what is shown.
    pub fn arrange(&mut self) {
        let focus = self.navigator.focus.clone();
        let root = self.navigator.tab().map(|tab| &tab.root);
        let is_split = matches!(root, Some(workspace::Pane::Split { .. }));
        self.zoomed.take_if(|zoomed| Some(&*zoomed) != focus.as_ref() || !is_split);
        let alone = focus.clone().map(|id| workspace::Pane::Terminal { id });
        let root = root.filter(|_| self.zoomed.is_none()).or(alone.as_ref());
        let root = root.filter(|_| self.is_shown);
        let shows_sidebar = self.shows_sidebar.unwrap_or(self.window.cols >= SIDEBAR_FROM_COLS);
        self.layout = Layout::new(self.window, shows_sidebar, root, focus.as_ref());
        if self.is_shown {
            self.sidebar = self.sidebar.following(self);
        }

        for placed in &self.layout.panes {
            if Some(&placed.id) != self.options.own_terminal.as_ref() {
                let room = size_of(placed.body);
                let Options { is_read_only, predict, .. } = self.options;
                let new = || Pane::new(placed.id.clone(), !is_read_only, predict, room);
                self.panes.entry(placed.id.clone()).or_insert_with(new).set_room(room);
            }
        }
        focus_events::report_change(self);
        self.is_chrome_stale = true;
    }

    /// Drops the panes that are not shown, once their input has arrived or no longer can.
    pub fn drop_hidden_panes(&mut self) {
        let is_done = |id: &TerminalId, pane: &Pane| {
            let is_listed = self.navigator.outline.terminal(id).is_some();
            let is_gone = !is_listed && !self.navigator.outline.workspace.loading;
            pane.viewer.unsent() == 0 || pane.problem.is_some() || is_gone || self.has_ended(id)
        };
        let hidden = self.panes.iter().filter(|(id, _)| self.layout.find(id).is_none());
        let done: Vec<_> =
            hidden.filter(|(id, it)| is_done(id, it)).map(|(id, _)| id.clone()).collect();
        done.iter().for_each(|id| _ = self.panes.remove(id));
    }

    /// Whether the workspace lists this terminal as ended.
    pub fn has_ended(&self, id: &TerminalId) -> bool {
        self.navigator.outline.terminal(id).is_some_and(|terminal| terminal.state == State::Ended)
    }
}

/// An error and its hint, on one line.
pub fn describe(error: &Error) -> String {
    let hint = error.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
    format!("{}{hint}", error.message)
}
