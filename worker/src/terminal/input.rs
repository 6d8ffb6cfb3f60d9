//! Input on its way to the program: numbered per client, so that each byte arrives once.

use std::collections::{HashMap, VecDeque};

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

const CTRL_C: u8 = 3;
/// What a terminal reports when it gains and loses the focus.
pub const FOCUS_IN: &[u8] = b"\x1b[I";
pub const FOCUS_OUT: &[u8] = b"\x1b[O";

/// The program's end of the PTY.
pub trait Tty {
    /// Writes what fits.
    fn write(&mut self, bytes: &[u8]) -> usize;
}

#[derive(Debug, Default)]
struct Client {
    /// Stream bytes that were queued, and of those, written.
    accepted: u64,
    written: u64,
    /// The `seq` of its last `terminal.send`, and the number of that one's gate or 0.
    last_send: Option<(u64, u64)>,
    used: u64,
}

#[derive(Debug)]
enum Piece {
    Typed(ClientId, Bytes),
    Sent(Bytes),
    Reply(Bytes),
    /// The Enter after a paste, with its number. It holds back all that follows until it is let
    /// through or dropped.
    Gate(u64, Bytes),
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
    last_gate: u64,
    /// The last report of the focus that was queued says that it is lost.
    is_unfocused: bool,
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
        self.note_focus(&data);
        self.queue.push_back(Piece::Typed(id.clone(), data));
        Ok(true)
    }

    /// Queues all of `bytes`, or none.
    pub fn send(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.reserve(bytes.len() + PIECE_OVERHEAD)?;
        self.make_way_for_interrupt(&bytes);
        self.note_focus(&bytes);
        self.queue.push_back(Piece::Sent(bytes.into()));
        Ok(())
    }

    /// Queues a report that the focus is back, if the last one took it away.
    pub fn give_focus_back(&mut self) {
        if self.is_unfocused {
            // If the queue is full, the next call tries again.
            let _ = self.send(FOCUS_IN.into());
        }
    }

    fn note_focus(&mut self, input: &[u8]) {
        let last = input.windows(FOCUS_IN.len()).rfind(|it| matches!(*it, FOCUS_IN | FOCUS_OUT));
        self.is_unfocused = last.map_or(self.is_unfocused, |report| report == FOCUS_OUT);
    }

    /// Queues `paste`, and `after` behind a gate. Returns the gate's number, which is never 0.
    pub fn send_gated(&mut self, paste: Vec<u8>, after: Vec<u8>) -> Result<u64> {
        self.reserve(paste.len() + after.len() + 2 * PIECE_OVERHEAD)?;
        self.last_gate += 1;
        self.queue.extend([Piece::Sent(paste.into()), Piece::Gate(self.last_gate, after.into())]);
        Ok(self.last_gate)
    }

    fn reserve(&mut self, cost: usize) -> Result<()> {
        if self.sent_bytes + cost > INPUT_QUEUE_BYTES {
            return Err(Error::new(Code::Busy, "the program has not read the input sent before")
                .hint("nothing was sent; try again"));
        }
        self.sent_bytes += cost;
        Ok(())
    }

    /// Notes that a client's send was queued, with the number of its gate or 0.
    pub fn remember_send(&mut self, id: &ClientId, seq: u64, gate: u64) {
        self.client(id).last_send = Some((seq, gate));
    }

    /// For a send that was queued before: the number of its gate, or 0.
    pub fn earlier_send(&self, id: &ClientId, seq: u64) -> Option<u64> {
        let (last, gate) = self.clients.get(id)?.last_send?;
        (last >= seq).then_some(if last == seq { gate } else { 0 })
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Whether a gate is still in the queue.
    pub fn has_gate(&self, number: u64) -> bool {
        self.gate_at(number).is_some()
    }

    /// Whether all that came before a gate has been written.
    pub fn is_at_gate(&self, number: u64) -> bool {
        self.gate_at(number) == Some(0)
    }

    /// Lets the bytes behind a gate through, or drops them.
    pub fn end_gate(&mut self, number: u64, lets_through: bool) {
        let Some(index) = self.gate_at(number) else { return };
        let Some(Piece::Gate(_, bytes)) = self.queue.remove(index) else { return };
        match lets_through {
            true => self.queue.insert(index, Piece::Sent(bytes)),
            false => self.sent_bytes -= bytes.len() + PIECE_OVERHEAD,
        }
    }

    fn gate_at(&self, number: u64) -> Option<usize> {
        self.queue.iter().position(|piece| matches!(piece, Piece::Gate(it, _) if *it == number))
    }

    /// Queues the answer to a query. It passes a gate, since drawing the paste may depend on it.
    pub fn handle_reply(&mut self, reply: Vec<u8>) {
        if reply.is_empty() || self.reply_bytes > REPLY_BYTES {
            return;
        }
        self.reply_bytes += reply.len() + PIECE_OVERHEAD;
        let gate = self.queue.iter().position(|piece| matches!(piece, Piece::Gate(..)));
        self.queue.insert(gate.unwrap_or(self.queue.len()), Piece::Reply(reply.into()));
    }

    /// Whether bytes wait for room in the PTY.
    pub fn is_blocked(&self) -> bool {
        self.queue.front().is_some_and(|piece| !matches!(piece, Piece::Gate(..)))
    }

    /// Writes what it can, up to the first gate.
    pub fn flush(&mut self, tty: &mut impl Tty) {
        while let Some(piece) = self.queue.front_mut() {
            let (data, held) = match piece {
                Piece::Gate(..) => return,
                Piece::Typed(id, data) => {
                    let length = tty.write(data);
                    data.advance(length);
                    if let Some(client) = self.clients.get_mut(id) {
                        client.written += length as u64;
                    }
                    if !data.is_empty() {
                        return;
                    }
                    self.queue.pop_front();
                    continue;
                }
                Piece::Sent(data) => (data, &mut self.sent_bytes),
                Piece::Reply(data) => (data, &mut self.reply_bytes),
            };
            let length = tty.write(data);
            data.advance(length);
            *held -= length;
            if !data.is_empty() {
                return;
            }
            *held -= PIECE_OVERHEAD;
            self.queue.pop_front();
        }
    }

    /// Drops every gate with its Enter, if `input` holds a Ctrl-C. A program that hangs never reads
    /// its paste, and Ctrl-C must not wait behind that.
    fn make_way_for_interrupt(&mut self, input: &[u8]) {
        if input.contains(&CTRL_C) {
            self.queue.retain(|piece| {
                let Piece::Gate(_, bytes) = piece else { return true };
                self.sent_bytes -= bytes.len() + PIECE_OVERHEAD;
                false
            });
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
    }

    #[test]
    fn a_gate_holds_back_keys_and_not_answers_until_it_is_opened_dropped_or_interrupted() {
        let mut input = Input::default();
        let mut tty = Reader { room: 100, got: Vec::new() };
        let gates = ["one", "two", "three"]
            .map(|text| input.send_gated(text.into(), b"\r".into()).unwrap());
        input.handle_reply(b"+answer".into());
        input.flush(&mut tty);
        assert!(tty.got == b"one+answer" && input.is_at_gate(gates[0]));
        input.end_gate(gates[0], true);
        input.end_gate(gates[1], false);
        input.send(vec![CTRL_C]).unwrap();
        input.flush(&mut tty);
        assert_eq!(tty.got, b"one+answer\rtwothree\x03");
        assert_eq!((input.sent_bytes, input.reply_bytes), (0, 0));
    }

    #[test]
    fn the_focus_is_given_back_once_and_after_the_report_that_took_it() {
        let (mut input, id) = (Input::default(), ClientId::generate());
        let mut tty = Reader { room: 100, got: Vec::new() };
        input.send(b"\x1b[O\x1b[I".into()).unwrap();
        input.give_focus_back();
        let gate = input.send_gated(b"paste".into(), b"\r".into()).unwrap();
        input.handle_typed(&id, 0, Bytes::from_static(b"\x1b[Oa")).unwrap();
        input.give_focus_back();
        input.give_focus_back();
        input.end_gate(gate, true);
        input.flush(&mut tty);
        assert_eq!(tty.got, b"\x1b[O\x1b[Ipaste\r\x1b[Oa\x1b[I");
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
                input.flush(&mut tty);
            }
            tty.room = usize::MAX;
            input.flush(&mut tty);
            prop_assert_eq!(&tty.got, &typed[..furthest]);
            prop_assert_eq!(input.written(&id), furthest as u64);
        }
    }
}
