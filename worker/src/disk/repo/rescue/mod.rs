//! Lists, restores and drops rescues: what removals have saved of worktrees.

mod first_layout;
pub(super) mod manifest;
pub(super) mod script;
pub(super) mod store;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use berth_shared::error::quote;
use berth_shared::ipc::repo::Site;
use berth_shared::ipc::rescue::{DropRescue, ListRescues, RescueSummary, RestoreRescue, Restored};
use berth_shared::{Code, Error, Result, filename, limits};

use self::store::Stored;
use super::create;
use super::excludes::{self, Excludes};
use super::git::{self, Git};
use super::layout;
use super::removal::delete;

/// The newest rescues that fit the job.
pub fn list(job: &ListRescues) -> Result<Vec<RescueSummary>> {
    let is_wanted = |id: &str| job.ids.as_ref().is_none_or(|ids| ids.iter().any(|it| it == id));
    let mut all = store::read(&job.store, is_wanted)?;
    all.retain(|rescue| job.saved_before.is_none_or(|limit| rescue.manifest.saved_at < limit));
    all.sort_by_key(|rescue| std::cmp::Reverse(rescue.manifest.saved_at));
    all.truncate(limits::LISTED_RESCUES + 1);
    let summary = |Stored { id, folder, manifest, .. }| RescueSummary {
        id,
        folder: filename::encode(folder),
        bytes: manifest.bytes(),
        branch: manifest.head().map_or(&manifest.origin.branch, |(_, head)| &head.branch).clone(),
        created_at: manifest.saved_at,
        worktree_path: manifest.path,
        origin: manifest.origin,
    };
    Ok(all.into_iter().map(summary).collect())
}

/// Makes a worktree from a rescue, or leaves nothing behind.
pub fn restore(job: &RestoreRescue) -> Result<Restored> {
    let missing = || Error::new(Code::NotFound, format!("there is no rescue {}", quote(&job.id)));
    let mut rescue = store::read(&job.store, |id| id == job.id)?.pop().ok_or_else(missing)?;
    first_layout::find_stray_commits(&job.store.repo, &mut rescue);
    let Stored { folder, manifest, damage, .. } = rescue;
    if let Some(why) = damage {
        let message = format!("cannot read {:?}: {why}", folder.join(manifest::FILE));
        return Err(Error::new(Code::RescueFailed, message)
            .hint(format!("run {}", script::command(&folder))));
    }
    let site = Site { repo: job.store.repo.clone(), path: layout::resolve(&job.path) };
    let path = &site.path;
    if path.to_str().is_none() || path.starts_with(&site.repo.common) || path.starts_with(&folder) {
        return Err(Error::invalid(format!("a worktree cannot be at {path:?}")));
    }
    let is_empty = || path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    if (path.symlink_metadata().is_ok() && !is_empty()) || layout::admin(&site)?.is_some() {
        return Err(create::taken(path).hint("name another folder with --path"));
    }

    // This release's script, and not the rescue's copy, which may be older.
    let text = script::text(&manifest);
    let own = folder.join(script::FILE);
    let args = [OsStr::new("-c"), OsStr::from_bytes(&text), own.as_os_str(), path.as_os_str()];
    let said = Git::discover(&folder)
        .online()
        .other_program("sh", args, Code::RescueFailed)
        .map_err(|mut error| {
            error.message = format!("cannot restore {}: {}", quote(&job.id), error.message);
            error.hint("the rescue is as it was; fix that, and restore it again")
        })?;
    let said = git::line(&said);
    let warnings = said.lines().filter_map(|line| line.strip_prefix("warning: "));
    let mut warnings: Vec<_> = warnings.map(str::to_owned).collect();
    if let Some(admin) = layout::admin(&site)? {
        let hidden = Excludes::new(path, &admin).update(|_| {});
        let warning = hidden.and_then(|_| excludes::hide_from_outer_checkout(&site));
        warnings.extend(warning.unwrap_or_else(|error| Some(error.message)));
    }
    Ok(Restored { path: site.path, copies: manifest.copies, warnings })
}

/// Deletes a rescue. Its own folder, by which it is found, goes last, so a drop that fails can be
/// repeated.
pub fn drop_rescue(job: &DropRescue) -> Result<()> {
    for rescue in store::read(&job.store, |id| id == job.id)? {
        rescue.folder_holders().try_for_each(|holder| delete::folder(&holder))?;
        store::delete_refs(&job.store.repo, &rescue.id)?;
        delete::folder(&rescue.folder)?;
    }
    Ok(())
}
