//! Measures how fast a 120x40 model takes output, in the 4 KiB reads that a PTY gives.

use std::time::Instant;

use berth_screen::{HistoryLimit, Screen, Size};

const STREAM_BYTES: usize = 4 << 20;
/// The best round is reported, as the one that other work disturbed least.
const ROUNDS: usize = 15;

fn main() {
    let line = format!("{}\r\n", "plain text".repeat(8));
    let region = format!("\x1b[2;39r\x1b[39H{}", "a line in a region\r\n".repeat(200));
    let dense: String = (0..4800)
        .map(|n| format!("\x1b[38;5;{};48;5;{};1;4m{}", n % 156 + 100, n % 99, n % 10))
        .collect();
    let dense = format!("\x1b[H{dense}");
    let motion: String =
        (0..4800).map(|n| format!("\x1b[{};{}Hx", n * 7 % 40 + 1, n * 13 % 120 + 1)).collect();
    let unicode = "naïve привет 漢字かな 한국어 ─┼─ e\u{301} 🙂 👍🏽 λόγος\r\n";
    let kinds: [(&str, &[u8]); 8] = [
        ("yes", b"y\r\n"),
        ("80-column text", line.as_bytes()),
        ("coloured build", include_bytes!("../tests/recordings/build.raw")),
        ("vim", include_bytes!("../tests/recordings/vim.raw")),
        ("scroll region", region.as_bytes()),
        ("dense cells", dense.as_bytes()),
        ("cursor motion", motion.as_bytes()),
        ("Unicode", unicode.as_bytes()),
    ];
    for (name, unit) in kinds {
        let stream = unit.repeat(STREAM_BYTES / unit.len());
        let mut screen = Screen::new(Size { cols: 120, rows: 40 }, HistoryLimit::default());
        let (mut viewers, mut replies) = (Vec::new(), Vec::new());
        let (mut feeding, mut snapshot) = (f64::MAX, f64::MAX);
        for _ in 0..ROUNDS {
            let start = Instant::now();
            for read in stream.chunks(4096) {
                viewers.clear();
                replies.clear();
                screen.feed(read, &mut viewers, &mut replies);
            }
            feeding = feeding.min(start.elapsed().as_secs_f64());
            let start = Instant::now();
            std::hint::black_box(screen.snapshot(true));
            snapshot = snapshot.min(start.elapsed().as_secs_f64());
        }
        let speed = stream.len() as f64 / 1e6 / feeding;
        println!("{name}: {speed:.0} MB/s, full snapshot in {:.2} ms", snapshot * 1e3);
    }
}
