//! The jobs that read a worktree for a review. None of them writes anything.

mod anchor;
pub mod comments;
pub mod footprint;
pub mod list;
pub mod span;
