//! Reads rescues that have no manifest. Their script tells the path, and their id the name.

use std::collections::HashMap;
use std::path::Path;

use berth_shared::filename;
use berth_shared::ipc::repo::Location;
use berth_shared::ipc::rescue::{Origin, slug};

use super::manifest::{Head, Manifest, Save};
use super::script;
use super::store::{REFS, Stored, size_of_files};
use crate::disk::repo::git::Git;

const LAYOUT: u32 = 1;

/// The manifest that the rescue in `folder` would have, given the start of its script.
pub fn describe(id: &str, folder: &Path, script: &[u8]) -> Option<Manifest> {
    let path = script::worktree_path(script)?;
    let reference = format!("{REFS}{id}");
    let head =
        String::from_utf8_lossy(script).contains(&format!("\nref='{reference}'\n")).then(|| Head {
            commit: format!("{reference}^1"),
            snapshot: Some(reference),
            ..Head::default()
        });
    let written = folder.join(script::FILE).metadata().and_then(|meta| meta.modified()).ok()?;
    let (moment, name) = id.split_once('-')?;
    Some(Manifest {
        layout: LAYOUT,
        origin: Origin { name: name.to_owned(), ..Origin::default() },
        path: filename::encode(path),
        copies: Default::default(),
        // A copy of the repository has new file times, and the same ids.
        saved_at: parse_moment(moment).unwrap_or(written.into()),
        saves: vec![Save { head, bytes: size_of_files(folder), ..Save::default() }],
    })
}

/// Reads a time such as `20260102T030405678Z`.
fn parse_moment(text: &str) -> Option<berth_shared::time::Timestamp> {
    let mut spelt = text.is_ascii().then(|| text.to_owned()).filter(|text| text.len() == 19)?;
    for (at, mark) in [(15, '.'), (13, ':'), (11, ':'), (6, '-'), (4, '-')] {
        spelt.insert(at, mark);
    }
    serde_json::from_value(spelt.into()).ok()
}

/// Gives each such rescue the branch that has its worktree's name, if only one has.
pub fn find_branches(repo: &Location, rescues: &mut [Stored]) {
    let mut old: Vec<_> = rescues.iter_mut().filter(|it| it.manifest.layout == LAYOUT).collect();
    if old.is_empty() {
        return;
    }
    let args = ["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/"];
    let listed = Git::refs(&repo.common).line(args).unwrap_or_default();
    let mut by_slug: HashMap<_, Vec<_>> = HashMap::new();
    for branch in listed.lines() {
        by_slug.entry(slug(branch)).or_default().push(branch);
    }
    for Stored { manifest, .. } in &mut old {
        let Some([branch]) = by_slug.get(&manifest.origin.name).map(Vec::as_slice) else {
            continue;
        };
        manifest.origin.name = (*branch).to_owned();
        for head in manifest.saves.iter_mut().filter_map(|save| save.head.as_mut()) {
            head.branch = Some((*branch).to_owned());
        }
    }
}

/// Notes the lost commits of such a rescue: the further parents of its index, and its other refs.
pub fn find_stray_commits(repo: &Location, rescue: &mut Stored) {
    let Manifest { layout: LAYOUT, saves, .. } = &mut rescue.manifest else { return };
    let git = Git::refs(&repo.common);
    let reference = format!("{REFS}{}", rescue.id);
    let parents = git.line(["rev-parse", &format!("{reference}^2^@")]).unwrap_or_default();
    let pins = git.line(["for-each-ref", "--format=%(refname)", &format!("{reference}-*")]);
    for save in saves {
        save.stray_commits.extend(parents.lines().skip(1).map(str::to_owned));
        save.commits_in.extend(save.stray_commits.first().map(|_| reference.clone()));
        save.commits_in.extend(pins.iter().flat_map(|pins| pins.lines()).map(str::to_owned));
    }
}
