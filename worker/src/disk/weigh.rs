//! Decides which trees a sample weighs again, since weighing costs far more than looking.

use std::hash::{DefaultHasher, Hash, Hasher};

use berth_shared::ipc::disk::{Counters, Weighed};

use crate::tree::Member;

/// A tree keeps its weight while its counters allow a change of at most this fraction of it.
const DRIFT_DIVISOR: u64 = 50;
/// A tree's share of a library also changes when other processes start or end, which its counters do
/// not show. So each sample weighs this much of the trees that have gone longest without: 2 to 3 ms
/// of work.
const REFRESH_BYTES: u64 = 256 << 20;
/// When other trees have grown or shrunk enough to move a tree's share, a sample weighs this much of
/// such trees: a thousand shells, or under 100 ms of work.
const SHARED_REFRESH_BYTES: u64 = 10 << 30;
/// Weighing a process costs about as much as weighing this much of its memory.
const PROCESS_BYTES: u64 = 8 << 20;

/// The counters of a tree of these processes, when all trees have `fleet_pages` resident.
pub fn counters(members: &[Member], fleet_pages: u64) -> Counters {
    let mut hasher = DefaultHasher::new();
    members.iter().for_each(|member| (member.pid, member.start_time).hash(&mut hasher));
    Counters {
        members: hasher.finish(),
        processes: members.len() as u32,
        faults: members.iter().map(|member| member.faults).sum(),
        resident_pages: members.iter().map(|member| member.resident_pages).sum(),
        fleet_pages,
    }
}

/// The indices of the trees to weigh, given each one's counters and last weight. The most urgent
/// come first: new trees, then those that have changed, then those whose share other trees may have
/// changed, then some of the rest.
pub fn due(trees: &[(Counters, Option<Weighed>)], page_size: u64) -> Vec<usize> {
    let age = |index: &usize| trees[*index].1.map_or(u32::MAX, |last| last.age);
    let mut oldest_first: Vec<usize> = (0..trees.len()).collect();
    oldest_first.sort_by_key(|index| std::cmp::Reverse(age(index)));
    let (mut due, unchanged): (Vec<_>, Vec<_>) = oldest_first.into_iter().partition(|index| {
        let (now, last) = &trees[*index];
        last.is_none_or(|last| has_changed(now, &last, page_size))
    });
    let (shared, rest): (Vec<_>, Vec<_>) = unchanged.into_iter().partition(|index| {
        let (now, last) = &trees[*index];
        last.is_some_and(|last| {
            is_notable(now.fleet_pages.abs_diff(last.counters.fleet_pages), &last, page_size)
        })
    });
    for (indices, budget) in [(shared, SHARED_REFRESH_BYTES), (rest, REFRESH_BYTES)] {
        let mut spent = 0;
        for index in indices {
            let Counters { processes, resident_pages, .. } = trees[index].0;
            let cost = u64::from(processes) * PROCESS_BYTES + resident_pages * page_size;
            // One that costs several samples' worth waits for as many.
            if spent < budget && cost / budget <= u64::from(age(&index)) {
                spent += cost;
                due.push(index);
            }
        }
    }
    due
}

/// Whether a tree may have changed enough to be weighed again. A write to a page that forks share
/// leaves the resident size as it was, but takes a fault.
fn has_changed(now: &Counters, last: &Weighed, page_size: u64) -> bool {
    let then = &last.counters;
    let pages = now.faults.abs_diff(then.faults) + now.resident_pages.abs_diff(then.resident_pages);
    now.members != then.members || is_notable(pages, last, page_size)
}

/// Whether this many pages are more than a weight may drift by.
fn is_notable(pages: u64, last: &Weighed, page_size: u64) -> bool {
    pages * page_size > last.weight.pss_bytes / DRIFT_DIVISOR
}

#[cfg(test)]
mod tests {
    use berth_shared::ipc::disk::Weight;
    use proptest::prelude::*;

    use super::*;

    const PAGE: u64 = 4096;

    fn unchanged(pages: u64) -> (Counters, Option<Weighed>) {
        let counters =
            Counters { members: 1, processes: 1, faults: 0, resident_pages: pages, fleet_pages: 0 };
        let weight = Weight { pss_bytes: pages * PAGE, held_bytes: pages * PAGE };
        (counters, Some(Weighed { weight, counters, age: 0 }))
    }

    #[test]
    fn a_large_tree_is_weighed_again_at_once_only_if_it_may_have_changed() {
        let (same, last) = unchanged(1 << 20);
        let trees = [
            same,
            Counters { faults: 1000, ..same },
            Counters { faults: 30_000, ..same },
            Counters { resident_pages: 1 << 19, ..same },
            Counters { members: 2, ..same },
        ];
        let mut trees = trees.map(|now| (now, last)).to_vec();
        trees.push((same, None));
        assert_eq!(due(&trees, PAGE), [5, 2, 3, 4]);
    }

    #[test]
    fn a_large_tree_is_weighed_again_when_another_may_have_come_to_share_its_pages() {
        let (same, last) = unchanged(1 << 20);
        let trees = [1000, 1 << 19].map(|fleet_pages| (Counters { fleet_pages, ..same }, last));
        assert_eq!(due(&trees, PAGE), [1]);
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config {
            cases: 32, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default()
        })]

        #[test]
        fn an_idle_fleet_is_weighed_in_turns_at_a_bounded_cost(
            sizes in prop::collection::vec(prop_oneof![9 => 1..2000u64, 1 => 1..500_000u64], 1..100),
        ) {
            const SAMPLES: u32 = 200;
            let mut trees: Vec<_> = sizes.iter().map(|pages| unchanged(*pages)).collect();
            for _ in 0..SAMPLES {
                let due = due(&trees, PAGE);
                let all_but_last = due.iter().rev().skip(1);
                let spent: u64 = all_but_last.map(|at| sizes[*at] * PAGE + PROCESS_BYTES).sum();
                prop_assert!(spent < REFRESH_BYTES);
                for (index, (_, last)) in trees.iter_mut().enumerate() {
                    let last = last.as_mut().unwrap();
                    last.age = if due.contains(&index) { 0 } else { last.age + 1 };
                }
            }
            prop_assert!(trees.iter().all(|(_, last)| last.unwrap().age < SAMPLES / 2));
        }
    }
}
