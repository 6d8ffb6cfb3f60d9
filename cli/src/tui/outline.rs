//! The workspace in the order of the sidebar: repositories, their worktrees, and their tabs.

use std::collections::HashMap;

use berth_shared::ids::{TerminalId, WorktreeId};
use berth_shared::status::StatusState;
use berth_shared::terminal::{State, Terminal};
use berth_shared::workspace::{Pane, Tab, Workspace};
use berth_shared::worktree::{Repo, Worktree};

/// One line of the sidebar's tree. The numbers are indexes into the workspace's lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Row {
    Repo(usize),
    Worktree(usize),
    /// The heading of the terminals that are in no worktree.
    Loose,
    Terminal(usize),
}

/// A workspace, with the orders and lookups that drawing needs. Each change makes a new one.
pub struct Outline {
    pub workspace: Workspace,
    pub rows: Vec<Row>,
    /// In the order of `rows`, and with only the terminals that are listed. A tab whose worktree
    /// is not listed has none.
    pub tabs: Vec<Tab>,
    /// The terminals that wait for someone, the one that has waited longest first.
    asking: Vec<usize>,
    index_of: HashMap<TerminalId, usize>,
    /// The index in `tabs` of each terminal that has a pane. A shell that has exited with 0 has none.
    tab_index_of: HashMap<TerminalId, usize>,
}

impl Outline {
    /// Orders a workspace, at a cost in proportion to its size.
    pub fn new(workspace: Workspace) -> Self {
        let Workspace { terminals, repos, worktrees, .. } = &workspace;
        let ids = terminals.iter().map(|terminal| terminal.id.clone());
        let index_of: HashMap<_, _> = ids.zip(0..).collect();

        let mut unplaced: HashMap<Option<WorktreeId>, Vec<Tab>> = HashMap::new();
        for tab in &workspace.tabs {
            let Some(root) = prune(&tab.root, &index_of) else { continue };
            unplaced.entry(tab.worktree.clone()).or_default().push(Tab { root, ..tab.clone() });
        }
        let mut rows = Vec::new();
        let mut tabs = Vec::new();
        let mut add_tabs = |rows: &mut Vec<Row>, mut more: Vec<Tab>| {
            more.sort_by(|a, b| (a.position, &a.id).cmp(&(b.position, &b.id)));
            let ids = more.iter().flat_map(|tab| tab.root.terminals());
            rows.extend(ids.map(|id| Row::Terminal(index_of[id])));
            tabs.extend(more);
        };
        let mut repos: Vec<_> = repos.iter().enumerate().collect();
        repos.sort_by_key(|(_, repo)| (repo.name.to_lowercase(), repo.added_at));
        for (index, repo) in repos {
            rows.push(Row::Repo(index));
            let mut own: Vec<_> =
                worktrees.iter().enumerate().filter(|(_, it)| it.repo == repo.id).collect();
            own.sort_by_key(|(_, worktree)| (!worktree.main, worktree.created_at));
            for (index, worktree) in own {
                rows.push(Row::Worktree(index));
                add_tabs(
                    &mut rows,
                    unplaced.remove(&Some(worktree.id.clone())).unwrap_or_default(),
                );
            }
        }
        rows.push(Row::Loose);
        let loose = unplaced.into_values().flatten().map(|tab| Tab { worktree: None, ..tab });
        add_tabs(&mut rows, loose.collect());

        let mut asking: Vec<_> = (0..terminals.len()).filter(|&i| asks(&terminals[i])).collect();
        asking.sort_by_key(|&index| terminals[index].status.since);
        let panes = tabs.iter().zip(0..).flat_map(|(tab, index)| {
            tab.root.terminals().into_iter().map(move |id| (id.clone(), index))
        });
        let tab_index_of = panes.collect();
        Self { workspace, rows, tabs, asking, index_of, tab_index_of }
    }

    /// A terminal that is listed.
    pub fn terminal(&self, id: &TerminalId) -> Option<&Terminal> {
        self.index_of.get(id).map(|&index| &self.workspace.terminals[index])
    }

    /// A worktree that is listed.
    pub fn worktree(&self, id: &WorktreeId) -> Option<&Worktree> {
        self.workspace.worktrees.iter().find(|worktree| worktree.id == *id)
    }

    /// The tab in which a terminal has its pane.
    pub fn tab_of(&self, id: &TerminalId) -> Option<&Tab> {
        self.tab_index_of.get(id).map(|&index| &self.tabs[index])
    }

    /// The tabs of a worktree, or those in none.
    pub fn tabs_in(&self, place: Option<&WorktreeId>) -> Vec<&Tab> {
        self.tabs.iter().filter(|tab| tab.worktree.as_ref() == place).collect()
    }

    /// The terminals that wait for someone, the one that has waited longest first.
    pub fn asking(&self) -> impl ExactSizeIterator<Item = &Terminal> {
        self.asking.iter().map(|&index| &self.workspace.terminals[index])
    }

    /// How many terminals have not ended.
    pub fn running(&self) -> usize {
        self.workspace.terminals.iter().filter(|terminal| terminal.state != State::Ended).count()
    }

    /// A worktree's name behind that of its repository.
    pub fn place_name(&self, worktree: &Worktree) -> String {
        let repo = self.workspace.repos.iter().find(|repo| repo.id == worktree.repo);
        let repo = repo.map_or("?".to_owned(), |repo| self.repo_name(repo));
        format!("{repo} / {}", worktree_name(worktree))
    }

    /// A repository's name, with the nearest folder above it that its namesakes are not in.
    pub fn repo_name(&self, repo: &Repo) -> String {
        let repos = self.workspace.repos.iter();
        let namesakes = repos.filter(|other| other.name == repo.name && other.id != repo.id);
        let others: Vec<_> = namesakes.map(|other| other.path.as_str()).collect();
        if others.is_empty() {
            return repo.name.clone();
        }
        format!("{} ({})", repo.name, distinct_folder(&repo.path, &others))
    }
}

/// The last part of `path` that none of `others` has as far from its end, or else the whole path.
fn distinct_folder<'a>(path: &'a str, others: &[&str]) -> &'a str {
    let mut parts = path.rsplit('/').enumerate();
    let distinct = parts.find(|&(depth, part)| {
        !part.is_empty() && others.iter().all(|other| other.rsplit('/').nth(depth) != Some(part))
    });
    distinct.map_or(path, |(_, part)| part)
}

/// The main checkout goes by its branch, since its name is that of the repository.
pub fn worktree_name(worktree: &Worktree) -> &str {
    worktree.branch.as_ref().filter(|_| worktree.main).unwrap_or(&worktree.name)
}

/// Whether a terminal waits for someone.
pub fn asks(terminal: &Terminal) -> bool {
    terminal.state == State::Running && terminal.status.state == StatusState::NeedsInput
}

/// The tree without the terminals that are not listed. A sibling takes the place of its split.
fn prune(pane: &Pane, listed: &HashMap<TerminalId, usize>) -> Option<Pane> {
    match pane {
        Pane::Terminal { id } => listed.contains_key(id).then(|| pane.clone()),
        &Pane::Split { ref id, direction, ratio, ref first, ref second } => {
            match (prune(first, listed).map(Box::new), prune(second, listed).map(Box::new)) {
                (Some(first), Some(second)) => {
                    Some(Pane::Split { id: id.clone(), direction, ratio, first, second })
                }
                (first, second) => first.or(second).map(|only| *only),
            }
        }
    }
}
