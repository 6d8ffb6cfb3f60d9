//! Seals the server's messages after the second handshake, and queues them in the order of their
//! numbers, which is the only order in which a client takes them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::wire::counted::{Direction, Keys, Kind};
use crate::bridge::{Outbox, UntilWritten};

/// Numbers the messages of one socket. They are sealed outside its lock, so that the heartbeat
/// plane never waits while a long one is.
pub(super) struct Numbering {
    keys: Arc<Keys>,
    outbox: Arc<Outbox>,
    next: AtomicU64,
    order: Mutex<Order>,
}

#[derive(Default)]
struct Order {
    /// The number that the outbox gets next.
    due: u64,
    /// Those that were sealed while an earlier one still was.
    early: BTreeMap<u64, (Sealed, Option<UntilWritten>)>,
}

enum Sealed {
    Text(String),
    Binary(Vec<u8>),
}

impl Numbering {
    pub fn new(keys: Arc<Keys>, outbox: Arc<Outbox>) -> Self {
        Self { keys, outbox, next: AtomicU64::new(0), order: Mutex::default() }
    }

    /// Queues a message. `hold` is dropped once it has been written.
    pub fn send(&self, kind: Kind, plain: &[u8], hold: Option<UntilWritten>) {
        let number = self.next.fetch_add(1, Ordering::Relaxed);
        let sealed = self.keys.seal(Direction::ToClient, kind, number, plain);
        let sealed = match kind {
            Kind::Text => Sealed::Text(BASE64_STANDARD.encode(sealed)),
            Kind::Binary => Sealed::Binary(sealed),
        };
        let Order { due, early } = &mut *self.order.lock().expect("no holder panics");
        early.insert(number, (sealed, hold));
        while let Some((sealed, hold)) = early.remove(due) {
            match sealed {
                Sealed::Text(text) => self.outbox.send(text, hold),
                Sealed::Binary(frame) => self.outbox.send_binary(frame.into(), hold),
            }
            *due += 1;
        }
    }
}
