//! A model of a terminal screen.

mod width;

pub use width::width;
