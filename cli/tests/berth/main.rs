//! Tests of the real binary, one module per topic.

mod support;
