//! The steps of a removal, as a function from a record and what happened to the next record.
//!
//! Each record is written down before its step begins, and every step is safe to do again. So
//! another gateway goes on from the record alone.

use berth_shared::ipc::record::RemovalRecord;
use berth_shared::ipc::repo::Inspected;
use berth_shared::methods::WorktreeRm;
use berth_shared::worktree::{Rescue, Step};
use berth_shared::{Code, Error, Result};

/// Where a removal stands after a step: going on, called off, failed or done.
#[derive(Debug)]
pub enum Next {
    Go(RemovalRecord),
    /// The worktree is whole, and is `ready` again.
    Back(Error),
    /// It is `removal_failed`.
    Failed(RemovalRecord, Error),
    Gone(RemovalRecord),
}

/// The first record, after a check has found no reason to refuse.
pub fn begin(
    earlier: Option<RemovalRecord>,
    asked: &WorktreeRm,
    hook: bool,
    disposable: Vec<String>,
) -> RemovalRecord {
    let (cleared, rescues) =
        earlier.map(|record| (record.cleared, record.rescues)).unwrap_or_default();
    RemovalRecord {
        step: if hook { Step::Hook } else { Step::Stopping },
        force: asked.force == Some(true),
        allow_failed_hook: asked.allow_failed_hook == Some(true),
        delete_branch: asked.delete_branch == Some(true),
        cleared,
        rescues,
        kept_folders: Vec::new(),
        disposable,
        failed: false,
    }
}

/// After the record's step, which if it is the check has an `Inspected` to show.
pub fn advance(mut record: RemovalRecord, outcome: Result<Option<Inspected>>) -> Next {
    record.step = match (record.step, outcome) {
        (Step::Hook, Err(error)) if error.code == Code::HookFailed && record.allow_failed_hook => {
            Step::Stopping
        }
        (_, Err(error)) => return stop(record, error),
        (Step::Hook, Ok(_)) => Step::Stopping,
        (Step::Stopping, Ok(_)) | (Step::Checking, Ok(None)) => Step::Checking,
        (Step::Checking, Ok(Some(found))) => {
            for rescue in found.earlier_rescue.iter().chain(&found.rescue) {
                note_rescue(&mut record, rescue.clone());
            }
            if let Some(error) = mounted(&found) {
                return Next::Failed(RemovalRecord { failed: true, ..record }, error);
            }
            if found.loss_count > 0 && found.rescue.is_none() {
                return stop(record, would_lose_work(&found));
            }
            record.kept_folders = found.kept_folders;
            record.cleared = Some(found.cleared);
            Step::Deleting
        }
        // The deletion has made room for the rescue of the folders that it went around.
        (Step::Deleting, Ok(_)) if has_unsaved(&record) => Step::Checking,
        (Step::Deleting, Ok(_)) => Step::Forgetting,
        (Step::Forgetting, Ok(_)) => return Next::Gone(record),
    };
    Next::Go(record)
}

/// A gateway that finds a deletion under way checks again first: it may have been down for days.
pub fn resume(record: RemovalRecord) -> RemovalRecord {
    let step = if record.step == Step::Deleting { Step::Checking } else { record.step };
    RemovalRecord { step, ..record }
}

/// Puts a rescue on record, in place of what was known of it.
pub fn note_rescue(record: &mut RemovalRecord, rescue: Rescue) {
    record.rescues.retain(|known| known.folder != rescue.folder);
    record.rescues.push(rescue);
}

fn has_unsaved(record: &RemovalRecord) -> bool {
    record.cleared.as_ref().is_some_and(|cleared| !cleared.unsaved.is_empty())
}

/// A worktree is not whole once it has a rescue either: folders may have moved there.
fn stop(record: RemovalRecord, error: Error) -> Next {
    if record.cleared.is_none() && record.rescues.is_empty() {
        return Next::Back(error);
    }
    Next::Failed(RemovalRecord { failed: true, ..record }, error)
}

/// The error that refuses a removal for unsaved work. Its message names the first three losses.
pub fn would_lose_work(found: &Inspected) -> Error {
    const NAMED: usize = 3;
    let names: Vec<_> = found
        .losses
        .iter()
        .take(NAMED)
        .map(|loss| match (&*loss.path, &loss.detail) {
            (".", Some(detail)) => detail.clone(),
            (path, _) => berth_shared::error::quote(path),
        })
        .collect();
    let more = match found.loss_count.saturating_sub(NAMED as u64) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Error::new(
        Code::WouldLoseWork,
        format!("removing the worktree would lose {}{more}", names.join(", ")),
    )
    .hint("commit or move that work, or pass --force to have it saved first")
    .with("losses", &found.losses)
    .with("lossCount", found.loss_count)
}

/// The error that refuses a removal if something is mounted in the worktree.
pub fn mounted(found: &Inspected) -> Option<Error> {
    let message = format!("something is mounted at {:?} in the worktree", found.mounts.first()?);
    Some(Error::new(Code::RemovalFailed, message).hint("unmount it, and remove the worktree again"))
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use berth_shared::ipc::repo::Cleared;
    use proptest::prelude::*;

    use super::*;

    fn found(work: bool, saved: bool) -> Inspected {
        let (id, folder, reference, archive, bundles, restore) = Default::default();
        Inspected {
            losses: Vec::new(),
            loss_count: work.into(),
            kept_folders: Vec::new(),
            cleared: Cleared::at(UNIX_EPOCH),
            earlier_rescue: None,
            rescue: (work && saved).then_some(Rescue {
                id,
                folder,
                reference,
                archive,
                bundles,
                restore,
            }),
            mounts: Vec::new(),
            occupants: Vec::new(),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(1, 256))]

        /// Each turn: the step fails, new work appears, the gateway restarts before the step.
        #[test]
        fn no_unsaved_work_is_deleted_and_a_retry_always_finishes(
            force: bool,
            turns in prop::collection::vec((prop::bool::weighted(0.2), any::<bool>(), any::<bool>()), 0..30),
        ) {
            let asked = |force| WorktreeRm { force: Some(force), ..Default::default() };
            let mut record = begin(None, &asked(force), true, Vec::new());
            let (mut unsaved, mut damaged, mut stopped) = (false, false, false);
            let calm = std::iter::repeat_n((false, false, false), 12);
            for (turn, (fails, work, restart)) in turns.iter().copied().chain(calm).enumerate() {
                if restart {
                    // While no gateway runs, anyone can work in the folder.
                    unsaved |= work && record.step != Step::Forgetting;
                    record = resume(record);
                }
                unsaved |= work && record.step <= Step::Checking;
                let mut inspected = None;
                match record.step {
                    Step::Stopping => stopped = !fails,
                    Step::Checking if !fails => {
                        inspected = Some(found(unsaved, record.force));
                        unsaved &= !record.force;
                    }
                    Step::Deleting => {
                        prop_assert!(stopped && !unsaved);
                        damaged = true;
                    }
                    _ => {}
                }
                let outcome = if fails { Err(Error::internal("a fault")) } else { Ok(inspected) };
                let retry = asked(force || turn >= turns.len());
                record = match advance(record, outcome) {
                    Next::Go(record) => record,
                    Next::Back(_) => {
                        prop_assert!(!damaged, "a half-deleted worktree is ready");
                        begin(None, &retry, true, Vec::new())
                    }
                    Next::Failed(record, _) => begin(Some(record), &retry, false, Vec::new()),
                    Next::Gone(_) => {
                        prop_assert!(damaged);
                        return Ok(());
                    }
                };
            }
            prop_assert!(false, "it never finished");
        }
    }
}
