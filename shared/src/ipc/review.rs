//! The disk jobs that read a worktree for a review.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::repo::{Patch, Site, messages};
use crate::footprint::Footprint;
use crate::ids::CommentId;
use crate::methods::Changes;
use crate::review::Comment;

messages! {
    /// Lists the files of the diff that `patch` describes.
    pub struct ListChanges {
        pub patch: Patch,
        pub limit: usize,
    }

    /// Reads the lines that a worktree would change in its base.
    pub struct ReadFootprint {
        pub site: Site,
        /// The refs that may be its base, best first.
        pub bases: Vec<String>,
    }

    /// What a status job has found.
    pub struct Scanned {
        pub changes: Changes,
        /// From a background job, if it can be read.
        pub footprint: Option<Footprint>,
        /// One of Berth's operations has died there in the middle of a step.
        pub is_interrupted: bool,
    }

    /// Takes the anchor of a new comment, and fills in its `code` and the full id of its `commit`.
    pub struct AnchorComment {
        pub site: Site,
        pub comment: Comment,
        /// The text that its first line must have.
        pub expected: Option<String>,
    }

    /// Finds where the lines of comments are now.
    pub struct PlaceComments {
        pub site: Site,
        pub comments: BTreeMap<CommentId, AnchoredComment>,
    }

    /// A comment as it is stored.
    pub struct AnchoredComment {
        /// With the path and the lines that it was made on.
        pub comment: Comment,
        /// HEAD at that time, from which a rename of the file is followed.
        pub head: Option<String>,
        pub anchor: Anchor,
    }

    /// Hashes of lines, by which they are found again. Indentation does not count.
    pub struct Anchor {
        /// The lines above, nearest first.
        pub before: Vec<u32>,
        pub lines: Vec<u32>,
        /// The lines below, nearest first.
        pub after: Vec<u32>,
        /// The file had these lines only once.
        pub is_unique: bool,
    }
}
