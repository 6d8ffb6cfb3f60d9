//! Methods that tell what every terminal is doing, without attaching to any.

use super::{params, results};
use crate::ids::TerminalId;

params! {
    /// Answers from memory, at most a second behind.
    pub struct TerminalActivity {}

    /// Samples the processes of running terminals, at most every two seconds.
    pub struct TerminalUsage {}
}

results! {
    pub struct Activity {
        /// Those whose workers have been heard from.
        pub terminals: Vec<Printed>,
    }

    pub struct Printed {
        pub id: TerminalId,
        pub incarnation: u32,
        /// Where its output ends, as the frames of a stream count.
        pub offset: u64,
    }

    pub struct Usage {
        pub terminals: Vec<Consumption>,
    }

    pub struct Consumption {
        pub id: TerminalId,
        /// The resident anonymous memory of its processes. Pages shared after a fork count twice.
        pub memory_bytes: u64,
        pub processes: u32,
        /// The lowest TCP ports on which they listen.
        pub ports: Vec<u16>,
    }
}
