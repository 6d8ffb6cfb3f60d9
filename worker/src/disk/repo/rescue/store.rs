//! Finds the rescues of a repository on its disk.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::Location;
use berth_shared::ipc::rescue::RescueStore;
use berth_shared::worktree::Rescue;
use berth_shared::{Result, filename};

use super::manifest::{self, ARCHIVE, FOLDERS, Manifest, save_folder};
use super::{first_layout, script};
use crate::disk::repo::git;
use crate::disk::repo::{cannot, layout};

/// With the repository's history, where they are on the same disk and outlive Berth's state.
const INSIDE: &str = "berth/rescue";
/// Begins the name of a rescue that lies beside its worktree, because the repository was gone.
const BESIDE: &str = "rescue-";
/// Holds the refs of all rescues.
pub const REFS: &str = "refs/berth/rescue/";
/// Far above a manifest with the most copies and kept folders that were ever seen.
const LONGEST_MANIFEST: usize = 64 << 20;
/// The worktree's path is within this much of a script.
const SCRIPT_START: usize = 32 << 10;

/// One rescue.
pub struct Stored {
    pub id: String,
    pub folder: PathBuf,
    pub manifest: Manifest,
    /// Why its own manifest cannot be read. `manifest` then has only what its script tells.
    pub damage: Option<String>,
}

/// Where a new rescue goes.
pub fn folder_for(store: &RescueStore, id: &str) -> PathBuf {
    if layout::is_git_dir(&store.repo.common) {
        store.repo.common.join(INSIDE).join(id)
    } else {
        store.worktrees_dir.join(format!("{BESIDE}{id}"))
    }
}

/// All rescues whose id is `wanted`, in no order.
pub fn read(store: &RescueStore, wanted: impl Fn(&str) -> bool) -> Result<Vec<Stored>> {
    let mut all = Vec::new();
    for (parent, prefix) in [(&store.repo.common.join(INSIDE), ""), (&store.worktrees_dir, BESIDE)]
    {
        let entries = match fs::read_dir(parent) {
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                continue;
            }
            entries => entries.map_err(cannot("list", parent))?,
        };
        for entry in entries {
            let name = entry.map_err(cannot("list", parent))?.file_name();
            let id = name.to_str().and_then(|name| name.strip_prefix(prefix));
            let id = id.filter(|id| !id.starts_with('.') && wanted(id));
            all.extend(id.and_then(|id| Stored::read(id, parent.join(&name))));
        }
    }
    first_layout::find_branches(&store.repo, &mut all);
    Ok(all)
}

impl Stored {
    /// Reads the rescue in `folder`. `None` for a folder that is no rescue, such as a worktree
    /// whose name looks like one.
    fn read(id: &str, folder: PathBuf) -> Option<Self> {
        if !layout::is_folder(&folder) || folder.join(".git").exists() {
            return None;
        }
        let parsed = match layout::read_start(&folder.join(manifest::FILE), LONGEST_MANIFEST) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(cause.to_string()),
            Ok(bytes) => match serde_json::from_slice::<Manifest>(&bytes) {
                Ok(manifest) if manifest.layout == manifest::LAYOUT => Ok(Some(manifest)),
                Ok(_) => Err("it is of a later release".to_owned()),
                Err(cause) => Err(cause.to_string()),
            },
        };
        let damage = parsed.clone().err();
        let manifest = parsed.ok().flatten().or_else(|| {
            let script = layout::read_start(&folder.join(script::FILE), SCRIPT_START).ok()?;
            first_layout::describe(id, &folder, &script)
        })?;
        Some(Self { id: id.to_owned(), folder, manifest, damage })
    }

    /// The rescue as the reply of a removal shows it.
    pub fn view(&self) -> Rescue {
        let saves = self.manifest.saves.iter().enumerate();
        let bundles = saves.flat_map(|(index, save)| {
            save.bundles.iter().map(move |name| save_folder(&self.folder, index).join(name))
        });
        let head = self.manifest.head();
        let main = save_folder(&self.folder, head.map_or(0, |(index, _)| index));
        Rescue {
            id: self.id.clone(),
            folder: filename::encode(&self.folder),
            reference: head.and_then(|(_, head)| head.snapshot.clone()),
            archive: filename::encode(main.join(ARCHIVE)),
            bundles: bundles.map(filename::encode).collect(),
            restore: script::command(&self.folder),
        }
    }

    /// The folder of each save that holds its kept folders.
    pub fn folder_holders(&self) -> impl Iterator<Item = PathBuf> {
        (0..self.manifest.saves.len()).map(|index| save_folder(&self.folder, index).join(FOLDERS))
    }

    /// The kept folders that have arrived in it, with their sizes.
    pub fn kept_folders(&self) -> BTreeMap<PathBuf, u64> {
        let mut kept = BTreeMap::new();
        for (holder, save) in self.folder_holders().zip(&self.manifest.saves) {
            let folders = save.folders.iter().map(|(path, bytes)| (filename::decode(path), *bytes));
            for (path, bytes) in folders.filter(|(path, _)| holder.join(path).exists()) {
                kept.entry(path).or_insert(bytes);
            }
        }
        kept
    }
}

/// Deletes the refs of the rescue `id`: `ID`, `ID.SAVE` and `ID-COMMIT`.
pub fn delete_refs(repo: &Location, id: &str) -> Result<()> {
    if !layout::is_git_dir(&repo.common) {
        return Ok(());
    }
    let git = git::Git::refs(&repo.common);
    let listed = git.line(["for-each-ref", "--format=%(refname)", REFS])?;
    let is_own = |name: &&str| {
        name.strip_prefix(REFS).and_then(|name| name.strip_prefix(id)).is_some_and(|rest| {
            rest.is_empty()
                || rest.starts_with('.')
                || rest.strip_prefix('-').is_some_and(git::is_object_id)
        })
    };
    let orders: String =
        listed.lines().filter(is_own).map(|name| format!("delete {name}\n")).collect();
    git.feed(["update-ref", "--stdin"], orders.as_bytes()).map(drop)
}

/// The size of the files directly in a folder.
pub fn size_of_files(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter_map(|entry| entry.metadata().ok()).filter(|meta| meta.is_file());
    files.map(|meta| meta.len()).sum()
}
