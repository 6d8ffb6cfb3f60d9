//! Carries out a plan, one piece of a file at a time.

use std::hash::{BuildHasher, RandomState};
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use berth_shared::methods::{Copied, CopyStep, FileKind};
use berth_shared::{Code, Error, Result, limits};

use super::plan::{Item, Plan, show};
use super::side::Side;
use crate::output::{ProgressLine, bytes};

/// The first piece, and the least: a second or two of the slowest link.
const SMALLEST_PIECE: u32 = 32 << 10;
/// Pieces grow while they take less than this and shrink when they take several times as long, so
/// that the progress moves, and the server never takes a slow copy for an abandoned one.
const PIECE_TIME: Duration = Duration::from_secs(1);
/// How often one file is begun before the copy fails.
const ATTEMPTS: u32 = 5;
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// What is remembered of a piece, to tell whether the source still holds it.
struct Sent {
    offset: u64,
    length: u32,
    hash: u64,
}

/// A copy under way.
pub struct Transfer<'a> {
    source: &'a mut Side,
    destination: &'a mut Side,
    piece_bytes: u32,
    hasher: RandomState,
    /// Of the files that are whole.
    done_bytes: u64,
    total_bytes: u64,
    /// `None` unless standard error is a terminal.
    line: Option<ProgressLine>,
    next_redraw: Instant,
}

impl<'a> Transfer<'a> {
    /// Copies all of `plan`, and returns the bytes of its files. It stops at the first failure.
    pub async fn run(plan: &Plan, source: &'a mut Side, destination: &'a mut Side) -> Result<u64> {
        let mut transfer = Self {
            source,
            destination,
            piece_bytes: SMALLEST_PIECE,
            hasher: RandomState::new(),
            done_bytes: 0,
            total_bytes: plan.of_kind(FileKind::File).map(|file| file.entry.size).sum(),
            line: std::io::stderr().is_terminal().then(ProgressLine::default),
            next_redraw: Instant::now(),
        };
        for Item { to, entry, .. } in plan.of_kind(FileKind::Directory) {
            transfer.destination.take_step(to, CopyStep::Mkdir { mode: entry.mode }).await?;
        }
        for file in plan.of_kind(FileKind::File) {
            transfer.done_bytes += transfer.copy_file(file).await?;
        }
        // Links come last, so that nothing is written through one.
        for Item { to, entry, .. } in plan.of_kind(FileKind::Link) {
            let target = entry.target.clone().unwrap_or_default();
            transfer.destination.take_step(to, CopyStep::Link { target }).await?;
        }
        Ok(transfer.done_bytes)
    }

    async fn copy_file(&mut self, file: &Item) -> Result<u64> {
        for _ in 0..ATTEMPTS {
            if let Some(size) = self.try_file(file).await? {
                return Ok(size);
            }
        }
        let message = format!("the copy of {} was cut short {ATTEMPTS} times", show(&file.from));
        let hint = "the file keeps changing, or the server keeps restarting";
        Err(Error::new(Code::Busy, message).hint(hint))
    }

    /// Returns the size, or `None` if the file has to be begun again: the source has been replaced
    /// or rewritten, or a restart of the gateway has dropped the draft.
    async fn try_file(&mut self, file: &Item) -> Result<Option<u64>> {
        let mut offset = 0;
        let mut first: Option<(Option<String>, Option<String>, u64)> = None;
        let mut sent = Vec::new();
        loop {
            self.show_progress(offset);
            let started = Instant::now();
            // A log that grows is not followed. The files of /proc have content, and a size of 0.
            let left = first.as_ref().and_then(|(.., size)| size.checked_sub(offset));
            let length = left.map_or(self.piece_bytes, |it| it.min(self.piece_bytes.into()) as u32);
            let piece =
                self.source.take_step(&file.from, CopyStep::Read { offset, length }).await?;
            let Copied { bytes, data: Some(data), entry: Some(entry), identity, version, .. } =
                piece
            else {
                return Err(Error::internal(format!(
                    "a read of {} gave nothing",
                    show(&file.from)
                )));
            };
            let (first_identity, first_version, size) =
                &*first.get_or_insert((identity.clone(), version.clone(), entry.size));
            if identity != *first_identity || entry.size < *size {
                return Ok(None);
            }
            let end = offset + bytes;
            let last = bytes < length.into() || (1..=end).contains(size);
            sent.push(Sent { offset, length: bytes as u32, hash: self.hasher.hash_one(&data) });
            let is_untouched = version.is_some() && version == *first_version;
            if last && !is_untouched && !self.still_holds(file, &sent, *size).await? {
                return Ok(None);
            }
            let write = CopyStep::Write { offset, data, mode: entry.mode, last };
            if self.destination.take_step(&file.to, write).await?.bytes != end {
                return Ok(None);
            }
            if bytes == u64::from(self.piece_bytes) {
                self.adapt(started.elapsed());
            }
            if last {
                return Ok(Some(end));
            }
            offset = end;
        }
    }

    /// Reads the source again. Its times and size cannot tell one that has only grown from one
    /// that has also been rewritten.
    async fn still_holds(&mut self, file: &Item, sent: &[Sent], size: u64) -> Result<bool> {
        for &Sent { offset, length, hash } in sent {
            let now = self.source.take_step(&file.from, CopyStep::Read { offset, length }).await?;
            if now.entry.is_none_or(|entry| entry.size < size)
                || now.data.is_none_or(|data| self.hasher.hash_one(&data) != hash)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn adapt(&mut self, piece_took: Duration) {
        if piece_took < PIECE_TIME {
            self.piece_bytes = limits::COPY_PIECE_BYTES.min(self.piece_bytes * 2);
        } else if piece_took > 4 * PIECE_TIME {
            self.piece_bytes = SMALLEST_PIECE.max(self.piece_bytes / 2);
        }
    }

    fn show_progress(&mut self, offset: u64) {
        let now = Instant::now();
        let Some(line) = self.line.as_mut().filter(|_| now >= self.next_redraw) else { return };
        self.next_redraw = now + REDRAW_INTERVAL;
        let done = self.done_bytes + offset;
        let total = self.total_bytes.max(done);
        let percent = (100 * done).checked_div(total).unwrap_or(0);
        line.show(format!("Copying: {percent}% of {}", bytes(total)));
    }
}
