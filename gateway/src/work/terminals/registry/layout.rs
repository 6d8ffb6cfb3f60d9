//! Tabs and their split trees. A terminal has at most one pane, and a tab has at least one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use berth_shared::ids::{SplitId, TabId, TerminalId};
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::workspace::{Direction, Pane, Tab};
use berth_shared::{Code, Error, Result, limits};

/// Where a new terminal goes, if not in a tab of its own.
#[derive(Debug, Clone)]
pub struct Placement {
    pub beside: TerminalId,
    pub direction: Direction,
    pub ratio: f64,
}

/// All tabs, and the tab that each terminal has its pane in.
#[derive(Default)]
pub struct Layout {
    tabs: BTreeMap<TabId, Tab>,
    homes: HashMap<TerminalId, TabId>,
    changed: BTreeSet<TabId>,
    /// Tabs made for terminals that were found without one, while the store may hold the real one.
    made_up: BTreeSet<TabId>,
}

impl Layout {
    /// All tabs, in order within each workspace.
    pub fn tabs(&self) -> Vec<Tab> {
        let mut tabs: Vec<_> = self.tabs.values().cloned().collect();
        tabs.sort_by(|a, b| (&a.worktree, a.position).cmp(&(&b.worktree, b.position)));
        tabs
    }

    /// The tab in which a terminal has its pane.
    pub fn tab_of(&self, id: &TerminalId) -> Option<&Tab> {
        self.tabs.get(self.homes.get(id)?)
    }

    /// Sets or clears a tab's title.
    pub fn rename(&mut self, id: &TabId, title: Option<String>) -> Result<Tab> {
        let tab = self.edit(id)?;
        tab.title = title;
        Ok(tab.clone())
    }

    /// Puts a tab at `index` among the tabs of its worktree, or last if that is past the end.
    pub fn move_to(&mut self, id: &TabId, index: usize) -> Result<Tab> {
        let worktree = self.edit(id)?.worktree.clone();
        let siblings =
            self.tabs().into_iter().filter(|tab| tab.worktree == worktree && tab.id != *id);
        let mut order: Vec<_> = siblings.map(|tab| tab.id).collect();
        order.insert(index.min(order.len()), id.clone());
        for (id, position) in order.iter().zip(0..) {
            if self.tabs[id].position != position {
                self.edit(id)?.position = position;
            }
        }
        Ok(self.tabs[id].clone())
    }

    /// Sets the ratio of one split. The caller checks its range.
    pub fn resize(&mut self, id: &TabId, split: &SplitId, new_ratio: f64) -> Result<Tab> {
        let tab = self.edit(id)?;
        match find(&mut tab.root, &|pane| matches!(pane, Pane::Split { id, .. } if id == split)) {
            Some(Pane::Split { ratio, .. }) => *ratio = new_ratio,
            _ => return Err(Error::new(Code::NotFound, format!("tab {id} has no split {split}"))),
        }
        Ok(tab.clone())
    }

    /// The tabs that are different since the last call; `None` for one that is gone.
    pub(super) fn take_changes(&mut self) -> Vec<(TabId, Option<Tab>)> {
        let changed = std::mem::take(&mut self.changed).into_iter();
        changed.map(|id| (id.clone(), self.tabs.get(&id).cloned())).collect()
    }

    /// Gives a terminal a tab of its own, or takes its pane away, unless it is as `wanted` already.
    pub(super) fn fit(&mut self, record: &TerminalRecord, wanted: bool) {
        if !wanted {
            return self.remove(&record.id);
        }
        if self.homes.contains_key(&record.id) {
            return;
        }
        let worktree = record.spec.worktree.clone();
        let siblings = self.tabs.values().filter(|tab| tab.worktree == worktree);
        let tab = Tab {
            id: TabId::generate(),
            position: siblings.map(|tab| tab.position + 1).max().unwrap_or(0),
            worktree,
            title: None,
            root: Pane::Terminal { id: record.id.clone() },
            created_at: record.created_at,
        };
        self.changed.insert(tab.id.clone());
        self.insert(tab);
    }

    /// Gives `new` a pane beside another terminal. Fails if that has none, or its tab is full.
    pub(super) fn split(&mut self, placement: &Placement, new: TerminalId) -> Result<()> {
        let Placement { beside, direction, ratio } = placement.clone();
        let no_pane =
            || Error::new(Code::TerminalClosed, format!("terminal {beside} has no pane to split"));
        let home = self.homes.get(&beside).cloned().ok_or_else(no_pane)?;
        if self.tabs[&home].root.terminals().len() >= limits::PANES_PER_TAB {
            let message = format!("the tab has {} panes already", limits::PANES_PER_TAB);
            return Err(Error::new(Code::LimitReached, message));
        }
        let old = Pane::Terminal { id: beside.clone() };
        let pane = find(&mut self.edit(&home)?.root, &|pane| *pane == old).ok_or_else(no_pane)?;
        let (first, second) = (Box::new(old.clone()), Box::new(Pane::Terminal { id: new.clone() }));
        *pane = Pane::Split { id: SplitId::generate(), direction, ratio, first, second };
        self.homes.insert(new, home);
        Ok(())
    }

    /// Takes in tabs that it does not have. A terminal that is in two stays in the one that came
    /// first, unless that was made up for want of the other. With `announce`, they count as
    /// changes.
    pub(super) fn restore(&mut self, tabs: Vec<Tab>, announce: bool) {
        for mut tab in tabs {
            if self.tabs.contains_key(&tab.id) {
                continue;
            }
            let mut root = Some(tab.root.clone());
            for id in tab.root.terminals() {
                match self.homes.get(id) {
                    Some(other) if !self.made_up.contains(other) => {
                        root = root.and_then(|root| without(root, id));
                    }
                    _ => self.remove(id),
                }
            }
            if announce || root.as_ref() != Some(&tab.root) {
                self.changed.insert(tab.id.clone());
            }
            if let Some(root) = root {
                tab.root = root;
                self.insert(tab);
            }
        }
        self.made_up.clear();
    }

    /// Marks a terminal's tab as a stand-in for one that the store may hold.
    pub(super) fn mark_made_up(&mut self, id: &TerminalId) {
        self.made_up.extend(self.homes.get(id).cloned());
    }

    /// Removes the pane of every terminal for which `keep` is false.
    pub(super) fn retain(&mut self, keep: impl Fn(&TerminalId) -> bool) {
        let gone: Vec<_> = self.homes.keys().filter(|id| !keep(id)).cloned().collect();
        gone.iter().for_each(|id| self.remove(id));
    }

    fn insert(&mut self, tab: Tab) {
        self.homes.extend(tab.root.terminals().into_iter().map(|id| (id.clone(), tab.id.clone())));
        self.tabs.insert(tab.id.clone(), tab);
    }

    fn remove(&mut self, id: &TerminalId) {
        let Some(tab) = self.homes.remove(id).and_then(|home| self.tabs.remove(&home)) else {
            return;
        };
        self.changed.insert(tab.id.clone());
        if let Some(root) = without(tab.root, id) {
            self.tabs.insert(tab.id.clone(), Tab { root, ..tab });
        }
    }

    fn edit(&mut self, id: &TabId) -> Result<&mut Tab> {
        let no_tab = || Error::new(Code::NotFound, format!("there is no tab {id}"));
        let tab = self.tabs.get_mut(id).ok_or_else(no_tab)?;
        self.changed.insert(id.clone());
        Ok(tab)
    }
}

fn find<'a>(pane: &'a mut Pane, is_it: &impl Fn(&Pane) -> bool) -> Option<&'a mut Pane> {
    match pane {
        _ if is_it(pane) => Some(pane),
        Pane::Terminal { .. } => None,
        Pane::Split { first, second, .. } => find(first, is_it).or_else(|| find(second, is_it)),
    }
}

/// The tree without a terminal, whose sibling takes the place of their split.
fn without(pane: Pane, gone: &TerminalId) -> Option<Pane> {
    let Pane::Split { id, direction, ratio, first, second } = pane else {
        return (!pane.terminals().contains(&gone)).then_some(pane);
    };
    match (without(*first, gone), without(*second, gone)) {
        (Some(first), Some(second)) => {
            Some(Pane::Split { id, direction, ratio, first: first.into(), second: second.into() })
        }
        (first, second) => first.or(second),
    }
}
