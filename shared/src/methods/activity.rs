//! Methods that tell what every terminal is doing, without attaching to any.

use super::{params, results};
use crate::ids::TerminalId;
use crate::time::Timestamp;

params! {
    /// Answers from memory, at most a second behind.
    pub struct TerminalActivity {}

    /// Samples the processes of running terminals, at most every two seconds.
    pub struct TerminalUsage {}

    /// Says what a close would end, as of now.
    pub struct TerminalJobs {
        pub id: TerminalId,
    }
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

    pub struct RunningJobs {
        /// Up to 16. Empty for a shell that waits at its prompt, and for an ended terminal.
        pub jobs: Vec<RunningJob>,
    }

    /// A program in the foreground or the background, with all that it has started.
    pub struct RunningJob {
        pub pid: u32,
        /// The start of its command line.
        pub command: String,
    }

    pub struct Usage {
        pub sampled_at: Option<Timestamp>,
        pub terminals: Vec<Consumption>,
    }

    pub struct Consumption {
        pub id: TerminalId,
        #[serde(default)]
        pub title: String,
        /// The proportional set size of its processes, with what they have in swap. A page that
        /// several processes map is shared out among them.
        pub memory_bytes: u64,
        pub memory_max: Option<u64>,
        pub processes: u32,
        /// Of one core, since the sample before. Null in a terminal's first sample.
        pub cpu_percent: Option<f64>,
        /// The lowest TCP ports on which they listen.
        pub ports: Vec<u16>,
    }
}
