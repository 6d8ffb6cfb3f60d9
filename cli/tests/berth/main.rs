//! Tests of the real binary, one module per topic.

mod command_line;
mod support;
