//! libFuzzer around the target that `BERTH_FUZZ_TARGET` names.
#![no_main]

use std::sync::LazyLock;

use berth_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("BERTH_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        let names: Vec<_> = TARGETS.iter().map(|target| target.name).collect();
        eprintln!("there is no target {name:?}: use one of {}", names.join(", "));
        std::process::exit(2)
    })
});

/// libFuzzer reads its corpus from the current directory after this.
fn write_samples() {
    for (number, sample) in (TARGET.samples)().iter().enumerate() {
        std::fs::write(format!("sample-{number}"), sample).expect("the corpus can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: write_samples(), |bytes: &[u8]| (TARGET.check)(bytes));
