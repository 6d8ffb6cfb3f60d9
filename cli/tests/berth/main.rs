//! Tests of the real binary, one module per topic.

mod access;
mod agents;
mod bad_input;
mod command_line;
mod connections;
mod daemons;
mod deployment;
mod heartbeat;
mod lifecycle;
mod orca;
mod pages;
mod previews;
mod recovery;
mod remains;
mod resources;
mod restarts;
mod samples;
mod soak;
mod storage_faults;
mod store;
mod streams;
mod support;
mod tmp_dirs;
mod unread_store;
mod workspace;
mod worktrees;
