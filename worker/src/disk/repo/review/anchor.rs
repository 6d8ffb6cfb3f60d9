//! Finds lines again after their file has been edited.

use std::cmp::Reverse;
use std::ops::Range;

use berth_shared::ipc::review::Anchor;
use sha2::{Digest, Sha256};

/// Enough neighbours to tell apart lines such as `}`, which a file has many of.
const CONTEXT_LINES: usize = 8;

/// The hash of each line. Stored comments hold these, so the function must not change.
pub fn hash_lines(content: &[u8]) -> Vec<u32> {
    let hash = |line: &[u8]| {
        let digest = Sha256::digest(line.trim_ascii());
        u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
    };
    content.split_inclusive(|byte| *byte == b'\n').map(hash).collect()
}

/// The anchor of a range of lines, which counts from 0.
pub fn take(file: &[u32], range: Range<usize>) -> Anchor {
    Anchor {
        before: file[..range.start].iter().rev().take(CONTEXT_LINES).copied().collect(),
        after: file[range.end..].iter().take(CONTEXT_LINES).copied().collect(),
        is_unique: file.windows(range.len()).filter(|it| **it == file[range.clone()]).count() == 1,
        lines: file[range].to_vec(),
    }
}

/// Where the lines start now, from 0, and whether they are unchanged. They once started at `was`.
pub fn find(file: &[u32], anchor: &Anchor, was: usize) -> (usize, bool) {
    let length = anchor.lines.len();
    let above = |start: usize| matching(file[..start].iter().rev(), &anchor.before);
    let below = |end: usize| matching(file.iter().skip(end), &anchor.after);
    let best = |score: &dyn Fn(usize) -> Option<usize>| {
        let scored = (0..=file.len()).filter_map(|start| Some((score(start)?, start)));
        scored.max_by_key(|&(score, start)| (score, Reverse(start.abs_diff(was))))
    };
    let is_intact = |start: usize| file[start..].starts_with(&anchor.lines);
    let intact = best(&|start| is_intact(start).then(|| above(start) + below(start + length)));
    // Where the neighbours are, with the lines rewritten or deleted between them.
    let between = best(&|start| Some(above(start) + below(start + length).max(below(start))));
    match (intact, between) {
        // A look-alike elsewhere must not pass for lines that were changed where they stood.
        (Some((score, start)), Some((other, _))) if anchor.is_unique || score >= other => {
            (start, true)
        }
        (_, Some((1.., start))) => (start.min(file.len().saturating_sub(1)), false),
        _ => (was.min(file.len().saturating_sub(1)), false),
    }
}

/// How many of `wanted` begin `lines`.
fn matching<'a>(lines: impl Iterator<Item = &'a u32>, wanted: &[u32]) -> usize {
    lines.zip(wanted).take_while(|(line, wanted)| line == wanted).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each character stands for a line.
    fn follow(old: &str, line: usize, new: &str) -> (usize, bool) {
        let hashes = |text: &str| text.chars().map(u32::from).collect::<Vec<_>>();
        find(&hashes(new), &take(&hashes(old), line..line + 1), line)
    }

    #[test]
    fn a_line_is_told_from_its_look_alikes_and_a_changed_one_keeps_its_place() {
        assert_eq!(follow("ab}cd}ef}", 5, "12ab}3cd}ef}"), (8, true));
        assert_eq!(follow("ab}cd}ef}", 5, "12ab}cdXef}"), (7, false));
        assert_eq!(follow("abcde", 2, "1abde"), (3, false));
        assert_eq!(follow("abcdefg", 2, "abefgcd"), (5, true));
        assert_eq!(follow("abc", 2, ""), (0, false));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default()
        })]

        #[test]
        fn a_line_that_stays_is_found_whatever_is_put_around_it(
            line in 0..30usize,
            insertions in prop::collection::vec(0..30usize, 0..25),
        ) {
            let old: Vec<u32> = (0..30).collect();
            let mut new = old.clone();
            for (index, at) in insertions.into_iter().enumerate() {
                new.insert(at, 100 + index as u32);
            }
            let expected = new.iter().position(|it| *it == old[line]).unwrap();
            prop_assert_eq!(find(&new, &take(&old, line..line + 1), line), (expected, true));
        }
    }
}
