//! Makes the test program an ordinary account's before any test runs.

#![allow(unsafe_code)]

use std::path::Path;

/// The loader calls this before `main`, which is the only time that the program has one thread.
#[used]
// SAFETY: the section holds pointers to C functions, and this one needs nothing that `main` sets up.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = leave_root;

extern "C" fn leave_root() {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let tests = std::env::current_exe().unwrap_or_default();
    let needed = [&checkout, &tests, Path::new(super::binary())];
    if let Err(error) = berth_loadtest::account::leave_root(&needed) {
        eprintln!("the tests cannot run as an ordinary account: {error:#}");
        std::process::exit(1);
    }
}
