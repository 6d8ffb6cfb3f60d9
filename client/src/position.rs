//! How far a viewer has come in a terminal's output, so that its next attach can resume there.

use berth_shared::frame::Body;
use berth_shared::methods::{Attached, Resume};

/// The position of one viewer, across all its attaches.
#[derive(Debug, Default)]
pub struct StreamPosition {
    /// `None` before the first attach.
    incarnation: Option<u32>,
    /// The first byte that has not come; `None` until a whole snapshot of this run has.
    offset: Option<u64>,
    /// The offset of a snapshot that has begun, and not ended.
    snapshot: Option<u64>,
}

impl StreamPosition {
    /// Whether there has been an attach.
    pub fn has_attached(&self) -> bool {
        self.incarnation.is_some()
    }

    /// Where the last whole snapshot or output ended.
    pub fn offset(&self) -> Option<u64> {
        self.offset
    }

    /// What an attach can resume from; `None` if it needs a snapshot.
    pub fn resume(&self) -> Option<Resume> {
        let (incarnation, offset) = self.incarnation.zip(self.offset)?;
        self.snapshot.is_none().then_some(Resume { incarnation, offset })
    }

    /// Notes an attach, and says whether the terminal has been restarted since the last one.
    pub fn handle_attached(&mut self, attached: &Attached) -> bool {
        let before = self.incarnation.replace(attached.incarnation);
        let is_restarted = before.is_some_and(|before| before != attached.incarnation);
        self.offset.take_if(|_| is_restarted);
        is_restarted
    }

    /// Follows one frame of the stream.
    pub fn handle_frame(&mut self, body: &Body) {
        match body {
            Body::Output { offset, data } => self.offset = Some(offset + data.len() as u64),
            Body::SnapshotBegin { offset, .. } => self.snapshot = Some(*offset),
            Body::SnapshotEnd => self.offset = self.snapshot.take().or(self.offset),
            _ => {}
        }
    }
}
