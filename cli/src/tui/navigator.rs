//! Which terminal the user is at, as the workspace changes around it.

use berth_client::apply_change;
use berth_shared::ids::{Epoch, SplitId, TerminalId, WorktreeId};
use berth_shared::terminal::{State, Terminal};
use berth_shared::workspace::{Event, Pane, Tab, Workspace};

use super::outline::Outline;

/// Enough to find the last pane used in any tab that is still in mind.
const RECENT_TERMINALS: usize = 200;

/// The copy of the workspace, and the focus in it.
pub struct Navigator {
    pub outline: Outline,
    /// The worktree whose tabs are shown; `None` for the terminals in no worktree.
    pub place: Option<WorktreeId>,
    /// `None` in a place with no terminal. While the workspace is loading, it may not be listed.
    pub focus: Option<TerminalId>,
    /// A new terminal, which gets the focus as soon as it is listed.
    pub wanted: Option<TerminalId>,
    /// The terminal that this client runs in, which is never chosen for the user.
    own: Option<TerminalId>,
    /// The latest first.
    recent: Vec<TerminalId>,
}

impl Navigator {
    /// Starts with a workspace that is loading and empty.
    pub fn new(own: Option<TerminalId>) -> Self {
        let outline = Outline::new(nothing_yet());
        Self { outline, place: None, focus: None, wanted: None, own, recent: Vec::new() }
    }

    /// The focused terminal, if it is listed.
    pub fn terminal(&self) -> Option<&Terminal> {
        self.outline.terminal(self.focus.as_ref()?)
    }

    /// The tab of the focused terminal.
    pub fn tab(&self) -> Option<&Tab> {
        self.outline.tab_of(self.focus.as_ref()?)
    }

    /// The terminals that have had the focus and still have a pane, the latest first.
    pub fn recent(&self) -> impl Iterator<Item = &TerminalId> {
        self.recent.iter().filter(|id| self.outline.tab_of(id).is_some())
    }

    /// Applies events, and moves the focus if its terminal has gone or a wanted one has come.
    pub fn apply(&mut self, events: impl IntoIterator<Item = Event>) {
        let neighbours: Vec<_> =
            self.tab().iter().flat_map(|tab| tab.root.terminals()).cloned().collect();
        self.change(|workspace| {
            for event in events {
                match event {
                    Event::Snapshot(snapshot) => *workspace = snapshot,
                    Event::Changes { changes, .. } => {
                        changes.into_iter().for_each(|change| _ = apply_change(workspace, change));
                    }
                }
            }
        });
        if let Some(id) = self.focus.clone() {
            self.show(&id);
        }
        if let Some(id) = self.wanted.take() {
            self.want(id);
        }
        // A list that is still loading does not prove that the terminal has gone, and the user's
        // keys must not go to another.
        if self.tab().is_some() || (self.outline.workspace.loading && self.focus.is_some()) {
            return;
        }
        let is_at_empty_worktree = self.focus.take().is_none()
            && self.place.as_ref().is_some_and(|place| self.outline.worktree(place).is_some());
        self.place.take_if(|place| self.outline.worktree(place).is_none());
        let next = self.last_used(neighbours.iter()).or_else(|| self.last_used_here());
        let elsewhere = || self.recent().next().cloned().or_else(|| self.newest());
        if let Some(id) = next.or_else(|| elsewhere().filter(|_| !is_at_empty_worktree)) {
            self.show(&id);
        }
    }

    /// Turns to a new terminal, now or as soon as it has a pane.
    pub fn want(&mut self, id: TerminalId) {
        self.wanted = (!self.show(&id)).then_some(id);
    }

    /// Turns to a terminal that is known from elsewhere, while the workspace is still loading.
    pub fn show_ahead(&mut self, terminal: Terminal) {
        self.focus = Some(terminal.id.clone());
        self.wanted = None;
        if self.outline.terminal(&terminal.id).is_none() {
            self.change(|workspace| workspace.terminals.push(terminal));
        }
    }

    /// Turns to a terminal. Returns false if it has no pane.
    pub fn show(&mut self, id: &TerminalId) -> bool {
        let Some(tab) = self.outline.tab_of(id) else { return false };
        self.place = tab.worktree.clone();
        self.focus = Some(id.clone());
        self.recent.retain(|other| other != id);
        self.recent.truncate(RECENT_TERMINALS - 1);
        self.recent.insert(0, id.clone());
        true
    }

    /// Turns to a worktree, at the terminal that was last used in it.
    pub fn show_place(&mut self, place: Option<WorktreeId>) {
        self.place = place;
        self.focus = None;
        if let Some(id) = self.last_used_here() {
            self.show(&id);
        }
    }

    /// The pane of a tab that was last used.
    pub fn entry_of(&self, tab: &Tab) -> Option<TerminalId> {
        let terminals = tab.root.terminals();
        self.last_used(terminals.iter().copied()).or_else(|| Some((*terminals.first()?).clone()))
    }

    /// The terminal to turn to for the tab `step` places on, through all worktrees and around.
    pub fn tab_after(&self, step: isize) -> Option<TerminalId> {
        let tabs = &self.outline.tabs;
        let at = self.tab().and_then(|tab| tabs.iter().position(|other| other.id == tab.id));
        let to = at.map_or(0, |at| (at as isize + step).rem_euclid(tabs.len() as isize) as usize);
        self.entry_of(tabs.get(to)?)
    }

    /// The terminal after the focused one among `ids`, and around; else the first.
    pub fn next_among<'a>(&self, ids: &[&'a TerminalId]) -> Option<&'a TerminalId> {
        let at = ids.iter().position(|id| Some(*id) == self.focus.as_ref());
        ids.get(at.map_or(0, |at| (at + 1) % ids.len())).copied()
    }

    /// Moves a divider in this copy, ahead of the server.
    pub fn set_ratio(&mut self, split: &SplitId, ratio: f64) {
        self.change(|workspace| {
            workspace.tabs.iter_mut().for_each(|tab| set_ratio(&mut tab.root, split, ratio));
        });
    }

    fn change(&mut self, edit: impl FnOnce(&mut Workspace)) {
        let mut workspace = std::mem::replace(&mut self.outline.workspace, nothing_yet());
        edit(&mut workspace);
        self.outline = Outline::new(workspace);
    }

    fn last_used_here(&self) -> Option<TerminalId> {
        let tabs = self.outline.tabs_in(self.place.as_ref());
        self.last_used(tabs.iter().flat_map(|tab| tab.root.terminals()))
    }

    /// If none of them has been used, the first.
    fn last_used<'a>(&self, ids: impl Iterator<Item = &'a TerminalId>) -> Option<TerminalId> {
        let age = |id: &&TerminalId| self.recent.iter().position(|it| it == *id);
        ids.filter(|id| self.may_choose(id)).min_by_key(|id| age(id).unwrap_or(usize::MAX)).cloned()
    }

    fn may_choose(&self, id: &TerminalId) -> bool {
        self.outline.tab_of(id).is_some() && Some(id) != self.own.as_ref()
    }

    fn newest(&self) -> Option<TerminalId> {
        let terminals = self.outline.workspace.terminals.iter();
        let others = terminals.filter(|terminal| self.may_choose(&terminal.id));
        others.max_by_key(|it| (it.state != State::Ended, it.created_at)).map(|it| it.id.clone())
    }
}

fn nothing_yet() -> Workspace {
    Workspace {
        epoch: Epoch::generate(),
        revision: 0,
        loading: true,
        terminals: Vec::new(),
        tabs: Vec::new(),
        repos: Vec::new(),
        worktrees: Vec::new(),
    }
}

fn set_ratio(pane: &mut Pane, split: &SplitId, new_ratio: f64) {
    match pane {
        Pane::Terminal { .. } => {}
        Pane::Split { id, ratio, .. } if id == split => *ratio = new_ratio,
        Pane::Split { first, second, .. } => {
            set_ratio(first, split, new_ratio);
            set_ratio(second, split, new_ratio);
        }
    }
}
