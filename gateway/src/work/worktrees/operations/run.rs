//! The progress of one operation.

use std::sync::Mutex;

use berth_shared::methods::OperationProgress;
use berth_shared::{Code, Error};
use tokio_util::sync::CancellationToken;

use crate::work::worktrees::lock;

/// The lines that are kept, and the length of each: 100 KB for a worktree at most.
const LINES: usize = 200;
const LINE_BYTES: usize = 500;

/// One operation, as its caller and anyone else can follow it.
pub struct Run {
    /// What its caller has named it.
    pub key: Option<String>,
    progress: Mutex<OperationProgress>,
    pub cancelled: CancellationToken,
}

impl Run {
    pub fn new(key: Option<String>) -> Self {
        let step = "waiting for another operation".to_owned();
        let progress = OperationProgress { running: true, step, ..Default::default() };
        Self { key, progress: Mutex::new(progress), cancelled: CancellationToken::new() }
    }

    pub fn edit<T>(&self, change: impl FnOnce(&mut OperationProgress) -> T) -> T {
        change(&mut lock(&self.progress))
    }

    pub fn set_step(&self, step: &str) {
        self.edit(|progress| progress.step = cut(step));
    }

    /// Adds a line of output, and forgets the oldest if there are too many.
    pub fn add_line(&self, line: &str) {
        self.edit(|progress| {
            if progress.output.len() == LINES {
                progress.output.remove(0);
                progress.skipped += 1;
            }
            progress.output.push(cut(line));
        });
    }

    /// The error, with what was printed so far in its `output`.
    pub fn with_output(&self, error: Error) -> Error {
        self.edit(|progress| error.with("output", &progress.output))
    }
}

fn cut(text: &str) -> String {
    text[..text.floor_char_boundary(LINE_BYTES)].to_owned()
}

/// The error of an operation that `worktree.cancel` has stopped.
pub fn cancelled() -> Error {
    Error::new(Code::Cancelled, "the operation was cancelled")
        .hint("the steps that it had finished stay")
}
