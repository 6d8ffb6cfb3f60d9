//! Looks for someone's work in a worktree whose create did not finish.
//!
//! Times cannot tell, since a person may write while the checkout does. So each file is compared
//! with what the create would have put there, and whatever cannot be compared counts as work.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use berth_shared::ipc::repo::Site;
use berth_shared::{Code, Error, Result};

use crate::disk::repo::git::{self, Git};
use crate::disk::repo::walk::Walker;
use crate::disk::repo::{layout, seed};

/// A write that a kill or a full disk cuts short ends at a multiple of this.
const BLOCK_BYTES: u64 = 512;
/// The longest half-written file that is read into memory to be compared.
const PARTIAL_BYTES: u64 = 256 << 20;
/// Paths for one git, which keeps its command line under the kernel's limit.
const BATCH: usize = 256;

/// A file of the branch.
struct Blob {
    id: String,
    is_executable: bool,
}

/// Compares each file with what the create would have put there. Fails with `would_lose_work`
/// unless all that the worktree holds is the create's own.
pub fn refuse_work(site: &Site, admin: &Path, branch: &str) -> Result<()> {
    let git = Git::checkout(admin, &site.path);
    let mut files = Vec::new();
    let unreadable = Walker::new(&site.path).visit(Path::new(""), |entry| {
        if entry.has_content() && entry.path != Path::new(".git") {
            files.push(entry.path.clone());
        }
        true
    });
    if let Some((folder, cause)) = unreadable.first() {
        return Err(work(format!("{:?} cannot be read: {cause}", site.path.join(folder))));
    }
    if files.is_empty() {
        return Ok(());
    }
    if admin.join("index").exists() {
        refuse_git_work(&Git::refs(admin), branch)?;
    }
    let blobs = blobs(&git);
    let modes_count = git.line(["config", "--bool", "--default=true", "core.fileMode"]);
    let modes_count = modes_count.as_deref() != Ok("false");
    let mut regular = Vec::new();
    for path in &files {
        let full = site.path.join(path);
        let Some(blob) = blobs.get(path) else {
            if is_seeded(&full, &site.repo.main.join(path)) {
                continue;
            }
            return Err(work(format!("someone has added or changed {full:?}")));
        };
        let is_intact = match full.read_link() {
            Ok(target) => git
                .feed(["hash-object", "--stdin"], target.as_os_str().as_bytes())
                .is_ok_and(|id| git::line(&id) == blob.id),
            Err(_) => {
                regular.push((path.as_path(), blob));
                !modes_count || is_executable(&full) == blob.is_executable
            }
        };
        if !is_intact {
            return Err(edited(&full));
        }
    }
    for batch in regular.chunks(BATCH) {
        refuse_edits(&git, &site.path, batch.to_vec())?;
    }
    Ok(())
}

fn work(what: impl Into<String>) -> Error {
    Error::new(Code::WouldLoseWork, what)
}

fn edited(file: &Path) -> Error {
    work(format!("someone may have edited {file:?}"))
}

/// Refuses what only git holds: another HEAD, a commit, a staged change.
fn refuse_git_work(git: &Git, branch: &str) -> Result<()> {
    let head = git.head_branch()?;
    let visited = git.line(["rev-list", "--walk-reflogs", "HEAD", "--"]).unwrap_or_default();
    if head.as_deref() != Some(branch) || visited.lines().collect::<HashSet<_>>().len() > 1 {
        return Err(work("someone has committed, or moved its HEAD"));
    }
    // An index that someone began before the checkout wrote its own lacks most files.
    let args = ["diff-index", "--cached", "--name-only", "-z", "--diff-filter=d", "HEAD", "--"];
    match git::fields(&git.run(args)?).next() {
        Some(path) => Err(work(format!("someone has staged {:?}", git::path(path)))),
        None => Ok(()),
    }
}

/// The files of HEAD; none if its tree cannot be read.
fn blobs(git: &Git) -> HashMap<PathBuf, Blob> {
    let listed = git.run(["ls-tree", "-r", "-z", "--full-tree", "HEAD"]).unwrap_or_default();
    let parse = |entry: &[u8]| {
        // "100644 blob ID\tPATH"
        let tab = entry.iter().position(|byte| *byte == b'\t')?;
        let columns = git::line(&entry[..tab]);
        let id = columns.rsplit(' ').next()?.to_owned();
        let blob = Blob { id, is_executable: columns.starts_with("100755") };
        Some((git::path(&entry[tab + 1..]).to_owned(), blob))
    };
    git::fields(&listed).filter_map(parse).collect()
}

fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|meta| meta.permissions().mode() & 0o100 != 0)
}

/// Refuses a file that is neither its blob, nor the start of it, nor the blob after its filters.
fn refuse_edits(git: &Git, top: &Path, mut files: Vec<(&Path, &Blob)>) -> Result<()> {
    // The filters come last, since one of them may be what failed or hung the checkout.
    drop_equal(git, &mut files, "--no-filters");
    files.retain(|(path, blob)| {
        let start = |length| Some(git.head(["cat-file", "blob", &blob.id], length).ok()?.bytes);
        !is_cut_short(&top.join(path), start)
    });
    if !files.is_empty() {
        drop_equal(git, &mut files, "--filters");
    }
    files.first().map_or(Ok(()), |(path, _)| Err(edited(&top.join(path))))
}

/// Takes the files that hash to their blob out of the list.
fn drop_equal(git: &Git, files: &mut Vec<(&Path, &Blob)>, option: &str) {
    let args = ["hash-object", option, "--"].map(OsStr::new);
    let paths = files.iter().map(|(path, _)| path.as_os_str());
    let hashed = git.line(args.into_iter().chain(paths)).unwrap_or_default();
    let mut ids = hashed.lines();
    files.retain(|(_, blob)| ids.next() != Some(blob.id.as_str()));
}

/// Whether `file` is the link to `original`, or the whole or unfinished copy of it.
fn is_seeded(file: &Path, original: &Path) -> bool {
    if let Ok(target) = file.read_link() {
        return target == original;
    }
    let Ok(digest) = seed::digest(original) else { return false };
    seed::digest(file).is_ok_and(|own| own == digest)
        || is_cut_short(file, |length| layout::read_start(original, length).ok())
}

/// Whether `file` is what an interrupted write leaves. `start` reads the first bytes of the whole.
fn is_cut_short(file: &Path, start: impl FnOnce(usize) -> Option<Vec<u8>>) -> bool {
    match file.metadata().map(|meta| meta.len()) {
        Ok(0) => true,
        Ok(length) if length % BLOCK_BYTES == 0 && length <= PARTIAL_BYTES => {
            let length = length as usize;
            layout::read_start(file, length).is_ok_and(|own| Some(own) == start(length))
        }
        _ => false,
    }
}
