//! Links the binary at a fixed address.
//!
//! A position-independent executable patches its tables of pointers at start-up, which makes those
//! pages private to each process: more, in every terminal worker, than all else that it uses. This is
//! here and not in `.cargo/config.toml`, which `cargo install --git` does not read.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|libc| libc == "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
