//! The method that tells which terminals have printed, without attaching to them.

use super::{params, results};
use crate::ids::TerminalId;

params! {
    /// Answers from memory, at most a second behind.
    pub struct TerminalActivity {}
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
}
