//! Puts all that a check has found into the worktree's rescue.
//!
//! Everything but the kept folders is copied into a draft, which one rename makes part of the
//! rescue. Only then are the folders moved, so a crash never leaves one where no list shows it.

mod archive;
mod folders;
mod git_state;
mod snapshot;

use std::fs::{self, DirBuilder, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use berth_shared::ipc::repo::{Inspect, Site};
use berth_shared::ipc::rescue::{RescueStore, slug};
use berth_shared::time::Timestamp;
use berth_shared::worktree::Rescue;
use berth_shared::{Code, Error, Result, filename, rpc};
use sha2::{Digest, Sha256};

use super::findings::{Findings, Nested};
use super::ignored;
use crate::disk::repo::git::Git;
use crate::disk::repo::rescue::manifest::{self, FOLDERS, Head, Manifest, Save, save_folder};
use crate::disk::repo::rescue::script;
use crate::disk::repo::rescue::store::{self, REFS, Stored};
use crate::disk::repo::walk::Walker;
use crate::disk::repo::{cannot, layout, replace_file};

/// A longer history is only in the archive, since a bundle would hold it a second time.
const BUNDLED_BYTES: u64 = 8 << 20;

/// The rescue that an earlier check of this worktree has begun.
pub fn earlier(job: &Inspect) -> Result<Option<Stored>> {
    if job.origin.id.is_none() {
        return Ok(None);
    }
    let all = store::read(&store_of(&job.site), |_| true)?;
    Ok(all.into_iter().find(|rescue| rescue.manifest.origin.id == job.origin.id))
}

/// Saves the findings, in a new rescue with the id `name` if the worktree has none yet. Once this
/// returns, all of it is on the disk.
pub fn save(job: &Inspect, walker: &Walker, findings: &Findings, name: &str) -> Result<Rescue> {
    let saved = earlier(job).and_then(|earlier| {
        let mut rescue = earlier.unwrap_or_else(|| begin(job, name));
        add_save(job, walker, findings, &mut rescue).map(|()| rescue.view())
    });
    saved.map_err(|cause| {
        let path = &job.site.path;
        let message = format!("cannot save the work in {path:?}, so it was not deleted: {cause}");
        Error::new(Code::RescueFailed, message)
            .hint("fix that, or move the work yourself, and retry")
    })
}

fn store_of(site: &Site) -> RescueStore {
    RescueStore { repo: site.repo.clone(), worktrees_dir: site.path.with_file_name("") }
}

fn begin(job: &Inspect, id: &str) -> Stored {
    let manifest = Manifest {
        layout: manifest::LAYOUT,
        origin: job.origin.clone(),
        path: filename::encode(&job.site.path),
        copies: job.copies.clone(),
        saved_at: Timestamp::now(),
        saves: Vec::new(),
    };
    let folder = store::folder_for(&store_of(&job.site), id);
    Stored { id: id.to_owned(), folder, manifest, damage: None }
}

/// Adds one save to `rescue`. A failure leaves the rescue and the worktree as they were.
fn add_save(
    job: &Inspect,
    walker: &Walker,
    findings: &Findings,
    rescue: &mut Stored,
) -> Result<()> {
    // One draft to a worktree, so that a retry clears away what a crash left half written.
    let digest = Sha256::digest(job.site.path.as_os_str().as_bytes());
    let draft = rescue.folder.with_file_name(format!(".draft-{digest:.16x}"));
    let before = rescue.manifest.clone();
    let folder = save_folder(&rescue.folder, before.saves.len());
    let is_first = before.saves.is_empty();
    if is_first && folder.exists() {
        return Err(Error::new(Code::AlreadyExists, format!("{folder:?} exists")));
    }
    let mut attempt = || {
        // A later save that its manifest does not list has had nothing moved into it.
        for left_over in [&draft, &folder] {
            super::delete::folder(left_over)?;
        }
        let made = folder.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| DirBuilder::new().mode(0o700).create(&draft))
            .map_err(cannot("create", &folder))?;
        let save = fill(job, walker, findings, rescue, &draft)?;
        rescue.manifest.saves.push(save);
        rescue.manifest.saved_at = Timestamp::now();
        if is_first {
            describe(&rescue.manifest, &draft)?;
        }
        fs::rename(&draft, &folder).map_err(cannot("create", &folder))?;
        describe(&rescue.manifest, &rescue.folder)?;
        sync(&folder)?;
        folders::take(&walker.top, findings.kept_folders.keys(), &folder.join(FOLDERS), || {
            sync(&folder)
        })
    };
    let outcome = attempt();
    if outcome.is_err() {
        let _ = super::delete::folder(&draft);
        // It is still there if a folder could not be moved back.
        let is_listed = || !is_first && describe(&before, &rescue.folder).is_err();
        if !folder.join(FOLDERS).exists() && !is_listed() {
            let _ = super::delete::folder(&folder);
            if is_first {
                let _ = store::delete_refs(&job.site.repo, &rescue.id);
            }
        }
    }
    outcome
}

/// Writes the script and the manifest.
fn describe(manifest: &Manifest, folder: &Path) -> Result<()> {
    replace_file(&folder.join(script::FILE), &script::text(manifest))?;
    replace_file(&folder.join(manifest::FILE), rpc::to_json(manifest).as_bytes()).map(drop)
}

/// Waits until the whole filesystem is written. Git before 2.36 syncs neither objects nor refs,
/// and no git has synced what the user staged.
fn sync(folder: &Path) -> Result<()> {
    rustix::fs::syncfs(File::open(folder).map_err(cannot("open", folder))?)
        .map_err(cannot("sync", folder))?;
    // FUSE passes on only the sync of a file or a folder.
    for dir in folder.ancestors().take(5) {
        if let Ok(opened) = File::open(dir) {
            opened.sync_all().map_err(cannot("sync", dir))?;
        }
    }
    Ok(())
}

/// Copies all but the kept folders into `draft`, and makes the refs.
fn fill(
    job: &Inspect,
    walker: &Walker,
    findings: &Findings,
    rescue: &Stored,
    draft: &Path,
) -> Result<Save> {
    let site = &job.site;
    let folders =
        findings.kept_folders.iter().map(|(path, bytes)| (filename::encode(path), *bytes));
    let mut save = Save { folders: folders.collect(), ..Save::default() };
    for (number, nested) in archive::repositories(findings).iter().enumerate() {
        let name = slug(&nested.path.file_name().unwrap_or_default().to_string_lossy());
        let file = format!("{number}-{name}.bundle");
        if bundle(nested, &draft.join(&file))? {
            save.bundles.push(file);
        }
    }
    let mut staged = Default::default();
    if let Some(admin) = &findings.admin {
        let reference = match rescue.manifest.saves.len() {
            0 => format!("{REFS}{}", rescue.id),
            index => format!("{REFS}{}.{index}", rescue.id),
        };
        let snapshot = snapshot::save(site, admin, findings, draft, &reference)?;
        save.commits_in.extend((!snapshot.stray_commits.is_empty()).then_some(reference));
        save.stray_commits = snapshot.stray_commits;
        save.head = Some(snapshot.head);
        staged = snapshot.large_staged;
    } else if let Some(admin) = layout::admin(site)? {
        pin_commits(site, &admin, findings, rescue, &mut save)?;
        archive::pack_folder(&admin, |_| false, &draft.join("git-directory.tar"))?;
    }
    archive::pack(walker, findings, |path| staged.contains_key(path), draft)?;
    save.bytes = store::size_of_files(draft) + staged.values().sum::<u64>();
    Ok(save)
}

/// Makes refs for HEAD and the lost commits. Without a snapshot to hold them, git would in time
/// prune HEAD and the lost commits.
fn pin_commits(
    site: &Site,
    admin: &Path,
    findings: &Findings,
    rescue: &Stored,
    save: &mut Save,
) -> Result<()> {
    let pin = |commit: &str| {
        let name = format!("{REFS}{}-{commit}", rescue.id);
        let git = Git::refs(&site.repo.common).setting("core.fsync", "reference");
        git.run(["update-ref", &name, commit]).map(|_| name)
    };
    for tip in findings.commits.iter().flat_map(|lost| &lost.tips) {
        save.commits_in.push(pin(tip)?);
        save.stray_commits.push(tip.clone());
    }
    let git = Git::refs(admin);
    if rescue.manifest.head().is_none()
        && let Ok(Some(commit)) = git.commit("HEAD")
    {
        pin(&commit)?;
        save.head = Some(Head { commit, branch: git_state::branch(&git)?, ..Head::default() });
    }
    Ok(())
}

/// Writes the history of a nested repository to the bundle `to`. False if there is nothing to
/// bundle, or if only the archive is to hold it.
fn bundle(nested: &Nested, to: &Path) -> Result<bool> {
    let history = || ignored::size(&Walker::new(&nested.git_dir), Path::new("objects"));
    if nested.commits.is_none() || (nested.doomed && history() > BUNDLED_BYTES) {
        return Ok(false);
    }
    let git = Git::refs(&nested.git_dir);
    let args = [Path::new("bundle"), "create".as_ref(), "--quiet".as_ref(), to];
    let wanted = if nested.doomed { "--all" } else { "HEAD" };
    let tips = nested.commits.iter().flat_map(|commits| &commits.tips).map(Path::new);
    match git.run(args.into_iter().chain([Path::new(wanted)]).chain(tips)) {
        Ok(_) => File::open(to).and_then(|file| file.sync_all()).map_err(cannot("sync", to))?,
        // A partial clone lacks objects that a bundle needs. The archive has its git directory.
        Err(error) if nested.doomed && error.code != Code::StorageFull => return Ok(false),
        Err(error) => return Err(error),
    }
    Ok(true)
}
