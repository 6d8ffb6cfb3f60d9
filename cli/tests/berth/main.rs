//! Tests of the real binary, one module per topic.

mod command_line;
mod connections;
mod heartbeat;
mod storage_faults;
mod support;
