//! Turns a snapshot into the text that Orca's clients take.

/// Clients refuse a longer snapshot. The margin is for what they and we put in front of it.
const SNAPSHOT_BYTES: usize = 2 * 1024 * 1024 - 64;
/// Berth's snapshots are drawn on a terminal that has been reset; Orca's clients only clear it.
const RESET: &str = "\x1bc";

/// Collects a snapshot, without the oldest lines of one that is too long.
#[derive(Debug, Default)]
pub struct Collector {
    bytes: Vec<u8>,
}

impl Collector {
    /// Adds a piece of the snapshot, and shortens the whole once it is well over its limit.
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        // The slack keeps this from moving megabytes for every frame.
        if self.bytes.len() > SNAPSHOT_BYTES + SNAPSHOT_BYTES / 4 {
            self.shorten();
        }
    }

    /// The collected snapshot as text, shortened to its limit and preceded by a reset.
    pub fn finish(mut self) -> String {
        self.shorten();
        format!("{RESET}{}", String::from_utf8_lossy(&self.bytes))
    }

    fn shorten(&mut self) {
        if let Some(excess @ 1..) = self.bytes.len().checked_sub(SNAPSHOT_BYTES) {
            let line_end = self.bytes[excess..].iter().position(|byte| *byte == b'\n');
            self.bytes.drain(..excess + line_end.map_or(0, |end| end + 1));
        }
    }
}
