//! No output panics the model or grows it without bound.

#[path = "../exact/streams.rs"]
mod streams;
mod sys;

use berth_screen::{HistoryLimit, Screen, Size};
use streams::{Random, piece, seeds};

const KIB: isize = 1024;
const SIZE: Size = Size { cols: 120, rows: 40 };

fn feed(screen: &mut Screen, output: &[u8]) {
    screen.feed(output, &mut Vec::new(), &mut Vec::new());
    assert!(!screen.take_fault());
}

#[test]
fn a_screen_and_its_history_are_small() {
    let start = sys::held();
    let mut screen = Screen::new(SIZE, HistoryLimit::default());
    let empty = sys::held() - start;
    for number in 0..30_000 {
        feed(&mut screen, format!("{number:080}\r\n").as_bytes());
    }
    let full = sys::held() - start;
    println!("empty: {} KiB, with 10,000 lines: {} KiB", empty / KIB, full / KIB);
    assert!(empty < 8 * KIB && full < 1200 * KIB);
    assert_eq!(screen.top_line() - screen.first_line(), 10_000);
}

#[test]
fn endless_output_of_any_kind_is_capped() {
    type Unit = fn(usize) -> String;
    let kinds: [(&str, Unit); 13] = [
        ("", |_| "no newline ".repeat(100)),
        ("\x1b]52;c;", |_| "x".repeat(1000)),
        ("\x1bP", |_| "x".repeat(1000)),
        ("\x1b_", |_| "x".repeat(1000)),
        ("\x1b[", |_| "1;".repeat(500)),
        ("\x1b", |_| " ".repeat(1000)),
        ("e", |_| "\u{301}".repeat(500)),
        ("", |n| format!("{}\u{301}\u{302}", char::from_u32(0x20000 + n as u32 % 40_000).unwrap())),
        ("", |n| format!("\x1b]8;;http://{n:02000}\x07x")),
        ("", |n| format!("\x1b]2;{n:02000}\x07\x1b[22t")),
        ("", |_| "\x1b[>1u".repeat(200)),
        ("", |n| format!("\x1b[38;5;{}mx", n % 256).repeat(50)),
        ("", |n| format!("\x1b[H\x1b[2J{n:01000}")),
    ];
    for (opening, unit) in kinds {
        let start = sys::held();
        let mut screen = Screen::new(SIZE, HistoryLimit { lines: 10_000, bytes: 256 * 1024 });
        feed(&mut screen, opening.as_bytes());
        let (mut fed, mut count) = (0, 0);
        while fed < 8 << 20 {
            let output = unit(count);
            feed(&mut screen, output.as_bytes());
            (fed, count) = (fed + output.len(), count + 1);
            assert!(sys::held() - start < 2048 * KIB, "{opening:?} then {output:?}");
        }
        assert!(screen.history_bytes() <= 256 * 1024);
        feed(&mut screen, b"\x18\x1bcalive");
        assert_eq!(screen.screen_lines()[0], "alive");
    }
}

#[test]
fn interleaved_links_do_not_inflate_a_snapshot() {
    let mut screen = Screen::new(SIZE, HistoryLimit::default());
    let row = format!("\x1b]8;;http://{:02000}\x07{}\r\n", 0, "x\x1b[C".repeat(60));
    feed(&mut screen, row.repeat(40).as_bytes());
    assert!(screen.snapshot(false).len() < 1 << 20);
}

#[test]
fn huge_counts_finish() {
    let mut screen = Screen::new(SIZE, HistoryLimit::default());
    for action in ('@'..='~').map(String::from).chain([" @", " A", "'}", "'~"].map(String::from)) {
        feed(&mut screen, format!("x\x1b[99999999999;99999999999{action}").repeat(100).as_bytes());
    }
}

#[test]
fn hostile_bytes_and_resizes_never_fault() {
    for seed in seeds(1000) {
        let mut random = Random(seed);
        let start = sys::held();
        let limit =
            HistoryLimit { lines: random.pick(&[0, 3, 500]), bytes: random.pick(&[0, 200, 9000]) };
        let mut screen = Screen::new(Size::MIN, limit);
        for _ in 0..20 {
            let size = Size { cols: 2 + random.below(12) as u16, rows: 1 + random.below(6) as u16 };
            if random.below(8) == 0 {
                let snapshot = screen.snapshot(true);
                let damaged = &snapshot[..random.below(snapshot.len() + 1)];
                screen = Screen::below(damaged, screen.size(), screen.first_line(), size, limit);
            }
            screen.resize(size);
            let mut bytes: Vec<u8> = (0..40).flat_map(|_| piece(&mut random)).collect();
            for _ in 0..random.below(40) {
                let at = random.below(bytes.len());
                bytes[at] = random.below(256) as u8;
            }
            let (first_line, mut viewers) = (screen.first_line(), Vec::new());
            screen.feed(&bytes, &mut viewers, &mut Vec::new());
            viewers.extend(screen.snapshot(true));
            assert!(str::from_utf8(&viewers).is_ok() && !screen.take_fault(), "seed {seed}");
            let text = screen.text(0);
            assert!(text.first >= first_line && text.first <= screen.top_line(), "seed {seed}");
            assert!(text.cursor_line < text.first + text.lines.len() as u64, "seed {seed}");
        }
        assert!(sys::held() - start < 128 * KIB, "seed {seed}");
    }
}
