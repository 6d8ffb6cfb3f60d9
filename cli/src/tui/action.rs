//! What the user can ask for, and the keys that ask for it after the prefix.

use berth_shared::ids::{TerminalId, WorktreeId};
use berth_shared::workspace::Direction;
use terminput::KeyCode;

use super::hosts::HostKey;
use super::input::Key;
use super::layout::Side;

/// The meaning of a key, a click or an entry of a list.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Show(TerminalId),
    ShowWorktree(WorktreeId),
    /// A host, at this terminal or else where the user last was on it.
    ShowHost(HostKey, Option<TerminalId>),
    Pick,
    PickHost,
    NextAsking,
    Answer,
    NewTerminal,
    NewWorktree,
    NewAgent,
    AddRepo,
    Split(Direction),
    /// So many tabs on, or back.
    StepTab(isize),
    /// Among the tabs of the present worktree, from 0.
    Tab(usize),
    LastTerminal,
    NextPane,
    Neighbour(Side),
    MoveDivider(Side),
    Zoom,
    Scrollback,
    PageUp,
    Search,
    Paste,
    RenameTerminal,
    RenameTab,
    Restart,
    Close,
    ToggleSidebar,
    Help,
    Detach,
}

/// A line of the help, with the keys that it tells of.
pub struct Binding {
    /// The keys, as the help shows them.
    pub label: &'static str,
    pub help: &'static str,
    /// The first is what choosing the line does.
    pub keys: Vec<(Key, Action)>,
}

/// Every key that follows the prefix. Where tmux has a key for the same thing, it is that one.
pub fn bindings() -> Vec<Binding> {
    let line = |label, help, keys| Binding { label, help, keys };
    let any = |label: &'static str, help, action: Action| {
        let keys = label.split(' ').flat_map(str::chars);
        line(label, help, keys.map(|key| (Key::Char(key), action.clone())).collect())
    };
    let sides = |keys: [Key; 4], action: fn(Side) -> Action| {
        keys.into_iter().zip([Side::Left, Side::Down, Side::Up, Side::Right].map(action)).collect()
    };
    let arrows = [KeyCode::Left, KeyCode::Down, KeyCode::Up, KeyCode::Right].map(Key::Named);
    let digits = ('1'..='9').map(Key::Char).zip((0..).map(Action::Tab));
    vec![
        any("w s", "Go to a terminal or a worktree", Action::Pick),
        any("h", "Go to a host", Action::PickHost),
        any("a", "Go to the next one that needs you", Action::NextAsking),
        any("q", "Answer its question", Action::Answer),
        any("c", "New terminal", Action::NewTerminal),
        any("W", "New worktree", Action::NewWorktree),
        any("A", "New agent", Action::NewAgent),
        any("% |", "Split right", Action::Split(Direction::Right)),
        any("\" -", "Split down", Action::Split(Direction::Down)),
        any("[", "Scroll back and copy", Action::Scrollback),
        any("/", "Search the scrollback", Action::Search),
        any("]", "Paste the last copy", Action::Paste),
        line("PageUp", "Scroll back a page", vec![(Key::Named(KeyCode::PageUp), Action::PageUp)]),
        any("x", "Close the terminal", Action::Close),
        any("d", "Detach, and leave everything running", Action::Detach),
        any("n", "Next tab", Action::StepTab(1)),
        any("p", "Previous tab", Action::StepTab(-1)),
        line("1-9", "That tab of this worktree", digits.collect()),
        any("l ;", "Back to the last terminal", Action::LastTerminal),
        any("o", "Next pane", Action::NextPane),
        line("arrows", "The pane on that side", sides(arrows, Action::Neighbour)),
        line(
            "H J K L",
            "Move a divider",
            sides(['H', 'J', 'K', 'L'].map(Key::Char), Action::MoveDivider),
        ),
        any("z", "Zoom the pane, or show all again", Action::Zoom),
        any("b", "Hide or show the sidebar", Action::ToggleSidebar),
        any(",", "Rename the terminal", Action::RenameTerminal),
        any(".", "Rename the tab", Action::RenameTab),
        any("r", "Restart or resume an ended terminal", Action::Restart),
        any("R", "Add a repository", Action::AddRepo),
        any("?", "This help", Action::Help),
    ]
}

/// What a key does after the prefix.
pub fn bound_to(key: Key) -> Option<Action> {
    let mut all = bindings().into_iter().flat_map(|binding| binding.keys);
    all.find(|(bound, _)| *bound == key).map(|(_, action)| action)
}
