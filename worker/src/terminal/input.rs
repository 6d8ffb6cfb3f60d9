//! Input on its way to the program: numbered per client, so that each byte arrives once.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use berth_shared::ids::ClientId;
use berth_shared::limits::{FRAME_DATA_BYTES, INPUT_QUEUE_BYTES, INPUT_WINDOW};
use berth_shared::{Code, Error, Result};
use bytes::{Buf, Bytes};

/// More than can be attached at once, so that one who is attached is rarely the least recent.
const CLIENTS: usize = 2048;
/// Answers are dropped beyond this, for a program that asks and asks and never reads.
const REPLY_BYTES: usize = 64 * 1024;
/// What a queued piece costs besides its bytes, so that tiny ones are bounded too.
const PIECE_OVERHEAD: usize = 64;

/// A program has drawn a paste when it has printed something and then been quiet for this long.
/// That also outlasts the 120 ms in which some agents take Enter for a part of the paste.
const DRAWN_QUIET: Duration = Duration::from_millis(250);
/// A program that draws nothing, or never stops, gets its Enter this long after reading the paste.
const DRAW_TIMEOUT: Duration = Duration::from_secs(3);
/// Nothing wakes the worker when a program reads, so it looks.
const READ_POLL: Duration = Duration::from_millis(20);
const CTRL_C: u8 = 3;

/// The program's end of the PTY.
pub trait Tty {
    /// Writes what fits.
    fn write(&mut self, bytes: &[u8]) -> usize;
    fn has_read_input(&self) -> bool;
}

#[derive(Debug, Default)]
struct Client {
    /// Stream bytes that were queued, and of those, written.
    accepted: u64,
    written: u64,
    /// The `seq` of its last `terminal.send`.
    last_send: Option<u64>,
    used: u64,
}

#[derive(Debug)]
enum Piece {
    Typed(ClientId, Bytes),
    Sent(Bytes),
    Reply(Bytes),
    /// A pause between a paste and its Enter. Holds back what follows until the program has read
    /// and drawn what went before.
    Settle {
        read_at: Option<Instant>,
        drawn_at: Option<Instant>,
    },
}

/// The one queue of all that is written to the program: keys, sends and answers to queries.
///
/// It remembers how far each client has got, so that input which is sent again is not written
/// twice. Each of the three kinds is bounded in bytes.
#[derive(Debug, Default)]
pub struct Input {
    queue: VecDeque<Piece>,
    clients: HashMap<ClientId, Client>,
    uses: u64,
    sent_bytes: usize,
    reply_bytes: usize,
    /// How many settles were queued, and how many are over.
    settles: (u64, u64),
}

impl Input {
    /// Notes a client that attaches, and returns how many of its bytes have been written. It goes
    /// on from there.
    pub fn register(&mut self, id: &ClientId) -> u64 {
        self.client(id).written
    }

    /// How many of a client's typed bytes have reached the PTY; 0 for an unknown client.
    pub fn written(&self, id: &ClientId) -> u64 {
        self.clients.get(id).map_or(0, |client| client.written)
    }

    /// Queues the part of a frame that has not been seen before, and says whether there was any.
    pub fn handle_typed(&mut self, id: &ClientId, seq: u64, mut data: Bytes) -> Result<bool> {
        let client = self.client(id);
        let end = seq + data.len() as u64;
        if seq > client.accepted {
            let next = client.accepted;
            return Err(Error::invalid(format!("input skips from byte {next} to byte {seq}")));
        }
        if data.len() > FRAME_DATA_BYTES {
            let message = format!("a frame holds more than {FRAME_DATA_BYTES} bytes of input");
            return Err(Error::new(Code::LimitReached, message));
        }
        if end > client.written + INPUT_WINDOW as u64 {
            let message = format!("more than {INPUT_WINDOW} bytes of input are unacknowledged");
            return Err(Error::new(Code::LimitReached, message));
        }
        if end <= client.accepted {
            return Ok(false);
        }
        data.advance((client.accepted - seq) as usize);
        client.accepted = end;
        self.make_way_for_interrupt(&data);
        self.queue.push_back(Piece::Typed(id.clone(), data));
        Ok(true)
    }

    /// Queues all of a send or none: `before`, then, once that is drawn, `after`. The number that it
    /// returns is for [`Input::has_settled`].
    pub fn handle_send(
        &mut self,
        numbered: Option<(&ClientId, u64)>,
        before: Vec<u8>,
        after: Option<Vec<u8>>,
    ) -> Result<u64> {
        if numbered.is_some_and(|(id, seq)| self.client(id).last_send >= Some(seq)) {
            return Ok(0);
        }
        let cost: usize =
            [&before].into_iter().chain(&after).map(|b| b.len() + PIECE_OVERHEAD).sum();
        if self.sent_bytes + cost > INPUT_QUEUE_BYTES {
            return Err(Error::new(Code::Busy, "the program has not read the input sent before")
                .hint("nothing was sent; try again"));
        }
        if let Some((id, seq)) = numbered {
            self.client(id).last_send = Some(seq);
        }
        self.sent_bytes += cost;
        self.make_way_for_interrupt(&before);
        self.queue.push_back(Piece::Sent(before.into()));
        let Some(after) = after else { return Ok(0) };
        self.queue.push_back(Piece::Settle { read_at: None, drawn_at: None });
        self.queue.push_back(Piece::Sent(after.into()));
        self.settles.0 += 1;
        Ok(self.settles.0)
    }

    /// Whether a send with this number would be skipped.
    pub fn has_taken(&self, numbered: Option<(&ClientId, u64)>) -> bool {
        let last = |id| self.clients.get(id).and_then(|client: &Client| client.last_send);
        numbered.is_some_and(|(id, seq)| last(id) >= Some(seq))
    }

    /// Whether an Enter waits for a paste to be drawn.
    pub fn is_settling(&self) -> bool {
        self.settles.0 > self.settles.1
    }

    /// Whether the send that [`Input::handle_send`] gave this number no longer waits to be drawn.
    pub fn has_settled(&self, number: u64) -> bool {
        self.settles.1 >= number
    }

    /// Queues the answer to a query. It passes a settle, since drawing may depend on it.
    pub fn handle_reply(&mut self, reply: Vec<u8>) {
        if reply.is_empty() || self.reply_bytes > REPLY_BYTES {
            return;
        }
        self.reply_bytes += reply.len() + PIECE_OVERHEAD;
        let settle = self.queue.iter().position(|piece| matches!(piece, Piece::Settle { .. }));
        self.queue.insert(settle.unwrap_or(self.queue.len()), Piece::Reply(reply.into()));
    }

    /// Notes that the program has printed, which counts as drawing a paste that it has read.
    pub fn handle_output(&mut self, tty: &impl Tty, now: Instant) {
        if let Some(Piece::Settle { read_at, drawn_at }) = self.queue.front_mut()
            && (read_at.is_some() || tty.has_read_input())
        {
            read_at.get_or_insert(now);
            *drawn_at = Some(now);
        }
    }

    /// Whether bytes wait for room in the PTY.
    pub fn is_blocked(&self) -> bool {
        self.queue.front().is_some_and(|piece| !matches!(piece, Piece::Settle { .. }))
    }

    /// Writes what it can, and says when to call again if that is a matter of time.
    pub fn flush(&mut self, tty: &mut impl Tty, now: Instant) -> Option<Instant> {
        loop {
            let piece = self.queue.front_mut()?;
            let (data, held) = match piece {
                Piece::Settle { read_at, drawn_at } => {
                    if read_at.is_none() && !tty.has_read_input() {
                        return Some(now + READ_POLL);
                    }
                    let limit = *read_at.get_or_insert(now) + DRAW_TIMEOUT;
                    let due = drawn_at.map_or(limit, |at| limit.min(at + DRAWN_QUIET));
                    if now < due {
                        return Some(due);
                    }
                    self.settles.1 += 1;
                    self.queue.pop_front();
                    continue;
                }
                Piece::Typed(id, data) => {
                    let length = tty.write(data);
                    data.advance(length);
                    if let Some(client) = self.clients.get_mut(id) {
                        client.written += length as u64;
                    }
                    self.queue.pop_front_if(
                        |piece| matches!(piece, Piece::Typed(_, rest) if rest.is_empty()),
                    )?;
                    continue;
                }
                Piece::Sent(data) => (data, &mut self.sent_bytes),
                Piece::Reply(data) => (data, &mut self.reply_bytes),
            };
            let length = tty.write(data);
            data.advance(length);
            *held -= length;
            if !data.is_empty() {
                return None;
            }
            *held -= PIECE_OVERHEAD;
            self.queue.pop_front();
        }
    }

    /// Ends every wait for a paste to be drawn, if `input` holds a Ctrl-C. A program that hangs
    /// never reads its paste, and Ctrl-C must not wait behind that.
    fn make_way_for_interrupt(&mut self, input: &[u8]) {
        if !self.has_settled(self.settles.0) && input.contains(&CTRL_C) {
            self.queue.retain(|piece| !matches!(piece, Piece::Settle { .. }));
            self.settles.1 = self.settles.0;
        }
    }

    fn client(&mut self, id: &ClientId) -> &mut Client {
        if self.clients.len() >= CLIENTS && !self.clients.contains_key(id) {
            let idle = self.clients.iter().filter(|(_, client)| client.accepted == client.written);
            // Each `terminal send` is a client of its own; those go before anyone who has typed.
            let oldest = idle.min_by_key(|(_, client)| (client.last_send.is_none(), client.used));
            if let Some(oldest) = oldest.map(|(id, _)| id.clone()) {
                self.clients.remove(&oldest);
            }
        }
        self.uses += 1;
        let client = self.clients.entry(id.clone()).or_default();
        client.used = self.uses;
        client
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[derive(Default)]
    struct Reader {
        room: usize,
        got: Vec<u8>,
    }

    impl Tty for Reader {
        fn write(&mut self, bytes: &[u8]) -> usize {
            let length = bytes.len().min(self.room);
            self.room -= length;
            self.got.extend(&bytes[..length]);
            length
        }
        fn has_read_input(&self) -> bool {
            true
        }
    }

    #[test]
    fn enter_waits_until_the_paste_is_drawn_and_answers_do_not() {
        let (mut input, start) = (Input::default(), Instant::now());
        let mut tty = Reader { room: 100, got: Vec::new() };
        let number = input.handle_send(None, b"paste".into(), Some(b"\r".into())).unwrap();
        assert_eq!(input.flush(&mut tty, start), Some(start + DRAW_TIMEOUT));
        let drawn = start + Duration::from_secs(1);
        input.handle_output(&tty, drawn);
        input.handle_reply(b"+answer".into());
        assert_eq!(input.flush(&mut tty, drawn), Some(drawn + DRAWN_QUIET));
        assert!(tty.got == b"paste+answer" && !input.has_settled(number));
        input.flush(&mut tty, drawn + DRAWN_QUIET);
        assert!(tty.got == b"paste+answer\r" && input.has_settled(number));
        assert_eq!((input.sent_bytes, input.reply_bytes), (0, 0));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn input_arrives_once_however_often_it_is_sent_again(
            steps in prop::collection::vec((0..3u8, 0..40usize), 0..80),
        ) {
            let typed: Vec<u8> = (0..4000).map(|n| (n % 251) as u8).collect();
            let (mut input, mut tty, id) = (Input::default(), Reader::default(), ClientId::generate());
            let (mut next, mut furthest) = (0, 0);
            for (step, amount) in steps {
                match step {
                    0 => {
                        let data = Bytes::copy_from_slice(&typed[next..next + amount]);
                        input.handle_typed(&id, next as u64, data).unwrap();
                        next += amount;
                        furthest = furthest.max(next);
                    }
                    1 => tty.room += amount,
                    _ => next = input.register(&id) as usize,
                }
                input.flush(&mut tty, Instant::now());
            }
            tty.room = usize::MAX;
            input.flush(&mut tty, Instant::now());
            prop_assert_eq!(&tty.got, &typed[..furthest]);
            prop_assert_eq!(input.written(&id), furthest as u64);
        }
    }
}
