//! Keeps terminals with a worktree that has moved.

use std::path::{Path, PathBuf};

use super::Registry;

/// The variables of a terminal that hold the folder of a worktree.
const FOLDER_VARIABLES: [&str; 2] = ["BERTH_WORKTREE_PATH", "BERTH_REPO_PATH"];

impl Registry {
    /// Notes that each first folder is now at the second. A running program has moved with its
    /// directory; this is so that its restart and its splits start there too.
    pub fn follow_moves(&mut self, moves: &[(PathBuf, PathBuf)]) {
        let open = self.entries().filter(|entry| entry.record.closed_at.is_none());
        let ids: Vec<_> = open.map(|entry| entry.record.id.clone()).collect();
        for id in &ids {
            self.update(id, |entry| {
                let spec = &mut entry.record.spec;
                let variables = spec.env.iter_mut();
                let folders =
                    variables.filter(|(name, _)| FOLDER_VARIABLES.contains(&name.as_str()));
                for path in folders.map(|(_, value)| value).chain([&mut spec.cwd]) {
                    if let Some(moved) = after_moves(Path::new(path), moves) {
                        *path = moved.display().to_string();
                    }
                }
            });
        }
    }
}

/// Where `path` is now, going by the innermost moved folder that held it.
fn after_moves(path: &Path, moves: &[(PathBuf, PathBuf)]) -> Option<PathBuf> {
    let holders = moves.iter().filter_map(|(from, to)| Some((path.strip_prefix(from).ok()?, to)));
    let (inner, to) = holders.min_by_key(|(inner, _)| inner.as_os_str().len())?;
    Some(to.iter().chain(inner).collect())
}
