//! Runs the real `berth` binary, with faults if asked, for the tests and the benchmarks.

pub mod account;
pub mod delayed_link;
pub mod fault;
pub mod http;
pub mod process;
pub mod pulse;
pub mod server;
pub mod slow_link;
pub mod soak;
pub mod sockets;
mod sys;
pub mod wait;
pub mod websocket;

pub use server::{Builder, Server, Stderr};
