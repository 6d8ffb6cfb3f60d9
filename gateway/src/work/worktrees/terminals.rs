//! Where worktrees and terminals meet: which terminal belongs where, and when none may start.

use std::collections::BTreeMap;
use std::path::Path;

use berth_shared::ids::WorktreeId;
use berth_shared::ipc::record::Spec;
use berth_shared::terminal::{State, Terminal};
use berth_shared::worktree::WorktreeState;
use berth_shared::{Code, Error, Result};
use tokio::sync::watch;

use super::catalog::{Catalog, WorktreeEntry};
use super::{WorktreeService, hook, lane};

/// The right to put one terminal on record. It is held for that moment only, and never across a
/// wait.
pub struct Lease<'a>(&'a watch::Sender<usize>);

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

fn check_open(catalog: &Catalog, tree: &WorktreeEntry, spec: &Spec) -> Result<()> {
    let why = match tree.state() {
        WorktreeState::Ready => return lane::check_answers(catalog, &tree.record.repo),
        WorktreeState::Removing if hook::is_archive(&tree.record, spec) => return Ok(()),
        WorktreeState::Creating => "is still being made",
        WorktreeState::Missing if !Path::new(&spec.cwd).starts_with(&tree.record.path) => {
            return Ok(());
        }
        WorktreeState::Missing => {
            let message = format!("the worktree {:?} is gone", tree.record.path);
            return Err(Error::new(Code::WorktreeUnavailable, message).hint(
                "if it was moved, run `git worktree repair` in its new folder; \
                 `berth worktree rm` closes its terminals",
            ));
        }
        WorktreeState::Removing => "is being removed",
        WorktreeState::RemovalFailed => "is partly removed",
    };
    Err(Error::new(Code::WorktreeUnavailable, format!("the worktree {:?} {why}", tree.record.path)))
}

/// The worktree that holds a directory. One whose folder is gone holds nothing.
fn holder<'a>(catalog: &'a Catalog, cwd: &str) -> Option<&'a WorktreeEntry> {
    catalog.holding(Path::new(cwd)).filter(|tree| tree.state() != WorktreeState::Missing)
}

impl WorktreeService {
    /// The worktree that holds a directory. One whose folder is gone holds nothing.
    pub fn holder(&self, cwd: &str) -> Option<WorktreeId> {
        self.read(|catalog| holder(catalog, cwd).map(|tree| tree.record.id.clone()))
    }

    /// The folder of a worktree, and the variables of its terminals.
    pub fn environment(&self, id: &WorktreeId) -> Result<(String, BTreeMap<String, String>)> {
        self.read(|catalog| {
            let (_, site) = catalog.site(id)?;
            let record = &catalog.worktree(id)?.record;
            let path = site.path.display().to_string();
            let mut variables = BTreeMap::from([
                ("BERTH_WORKTREE_NAME".to_owned(), record.name.clone()),
                ("BERTH_WORKTREE_PATH".to_owned(), path.clone()),
                ("BERTH_REPO_PATH".to_owned(), site.repo.main.display().to_string()),
            ]);
            if let Some(ports) = record.ports {
                variables.insert("BERTH_PORT".to_owned(), ports.first.to_string());
                variables.insert("BERTH_PORT_LAST".to_owned(), ports.last.to_string());
            }
            Ok((path, variables))
        })
    }

    /// Lets a terminal go on record, if its worktree takes terminals.
    pub fn lease(&self, spec: &Spec) -> Result<Lease<'_>> {
        // Counted before the check, so that a removal either refuses the terminal or waits for it.
        self.leases.send_modify(|count| *count += 1);
        let lease = Lease(&self.leases);
        self.read(|catalog| {
            let own = spec.worktree.as_ref().and_then(|id| catalog.worktree(id).ok());
            let mut both = own.into_iter().chain(holder(catalog, &spec.cwd));
            both.try_for_each(|worktree| check_open(catalog, worktree, spec)).map(|()| lease)
        })
    }

    /// Waits until every terminal that has been let in is on record.
    pub(super) async fn leases_returned(&self) {
        let _ = self.leases.subscribe().wait_for(|count| *count == 0).await;
    }

    /// Those of a worktree that have a pane or a process, and any other that started in its folder.
    pub fn terminals_of(&self, id: &WorktreeId) -> Vec<Terminal> {
        let Ok((_, site)) = self.read(|catalog| catalog.site(id)) else { return Vec::new() };
        self.terminals.fleet.read(|registry| {
            let entries = registry.entries().filter(|entry| {
                let record = &entry.record;
                let left = record.closed_at.is_none()
                    || record.state != State::Ended
                    || !entry.survivors.is_empty();
                left && (record.spec.worktree.as_ref() == Some(id)
                    || Path::new(&record.spec.cwd).starts_with(&site.path))
            });
            entries.map(|entry| entry.view()).collect()
        })
    }
}
