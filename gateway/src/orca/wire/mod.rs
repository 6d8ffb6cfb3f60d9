//! Orca's formats, as pure functions of bytes.

pub mod channel;
pub mod cipher;
pub mod counted;
pub mod envelope;
pub mod frame;
#[cfg(test)]
mod tests;
