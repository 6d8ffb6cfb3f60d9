//! Fuzz targets: each takes any bytes, and panics if a parser of ours does or gets them wrong.
//!
//! `fuzz/run` gives them to libFuzzer, and a test gives them seeded mutations of their samples.

mod frame;
mod orca;
mod request;
mod screen;
mod worker;

pub struct Target {
    pub name: &'static str,
    pub check: fn(&[u8]),
    /// Good inputs to start from, and those that once failed.
    pub samples: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: &[Target] = &[
    Target { name: "frame", check: frame::check, samples: frame::samples },
    Target { name: "request", check: request::check, samples: request::samples },
    Target { name: "message", check: worker::check_message, samples: worker::messages },
    Target { name: "saved-screen", check: worker::check_screen, samples: worker::screens },
    Target { name: "screen", check: screen::check, samples: screen::samples },
    Target { name: "orca", check: orca::check, samples: orca::samples },
];

fn assert_is_json(text: &str) {
    let read = serde_json::from_str::<serde::de::IgnoredAny>(text);
    assert!(read.is_ok(), "this is no JSON: {text}");
}
