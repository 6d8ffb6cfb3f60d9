//! A snapshot plus the rest of a stream equals the unbroken stream, in @xterm/headless.

mod oracle;
mod streams;

use berth_screen::{HistoryLimit, Screen, Size};
use oracle::Oracle;
use serde_json::json;
use streams::{Random, piece, seeds};

const SMALL: Size = Size { cols: 10, rows: 6 };

#[test]
fn a_viewer_can_join_at_any_byte_of_a_hard_case() {
    let mut oracle = Oracle::start();
    for stream in [
        "0123456789\x1b[1;10HX",
        "0123456789X",
        "HEAD\x1b[2;4r\x1b[4;1Ha\r\nb\r\nc\r\nd\r\n",
        "\x1b[38;2;10;20;30mOK",
        "\x1b[3;3H\x1b7\x1b[H\x1b8X",
        "\x1b(0qqq",
        "shell\x1b[?1049h\x1b[?1;1002;1004;1006;2004h\x1b=editor\x1b[?1049l$",
        "012345678漢字😀🫠e\u{301}\u{308}",
        "\x1b[1;3r\x1b[6Hprompt\x1b[3Ha\r\nb\r\n0123456789abc\r\nd\r\ne\r\n",
        "\x1b[5;4:3;58;5;9ma\x1b]8;id=1;http://a.test\x1b\\0123456789\x1b]8;;\x1b\\b",
        "\x1b[6H0123456789\x1b[44mx\x1b[m\x1b[K\r\n\r\n",
        "-\x1b[12b",
        "0123456789\x1b[?69h\x1b[3;6s\x1b[1;2r\x1b[?6habcd\x1b[31me漢x\x1b[6b\x1b[L\x1b[?69lz",
        "👨\u{200d}👩\u{200d}👧👍🏽🇩🇪🇫🇷a❤\u{fe0f}1\u{fe0f}\u{20e3}",
        "\x1b[3G🏽\r👍\x1b[2;2H🇪\r🇩\x1b[3;3H💻\r👩\u{200d}",
        "0123456789ab\r\nc\x1b[6Hprompt\x1b[1;4r\x1b[S\x1b[44m\x1b[9S",
    ] {
        let every_byte: Vec<usize> = (0..stream.len()).collect();
        if let Err(problem) = oracle.check(SMALL, 100, stream.as_bytes(), &every_byte) {
            panic!("{stream:?}: {problem}");
        }
    }
}

/// The page asks its JavaScript engine what the model asks the crate `unicode-width`.
#[test]
fn both_ends_know_the_same_emoji() {
    let symbols = ('!'..='~')
        .chain('\u{a0}'..'\u{2c00}')
        .chain('\u{3000}'..'\u{3300}')
        .chain('\u{1f000}'..'\u{1fb00}');
    let samples: Vec<_> = symbols
        .filter(|&symbol| berth_screen::width(symbol) > 0)
        .map(|symbol| format!("{symbol}\u{fe0f}{symbol}🏽"))
        .collect();
    let mut oracle = Oracle::start();
    // A screen holds only so many different clusters.
    for some in samples.chunks(4000) {
        oracle.check(Size { cols: 200, rows: 130 }, 0, some.concat().as_bytes(), &[]).unwrap();
    }
}

#[test]
fn a_viewer_can_join_anywhere_in_a_generated_stream() {
    let mut oracle = Oracle::start();
    for seed in seeds(800) {
        let mut random = Random(seed);
        let size = Size { cols: random.pick(&[2, 3, 7, 10, 20]), rows: random.pick(&[2, 3, 6]) };
        let lines = random.pick(&[0, 4, 1000, 1000]);
        let mut pieces: Vec<_> = (0..random.below(200)).map(|_| piece(&mut random)).collect();
        let mut check = |pieces: &[Vec<u8>], cut_count: usize| {
            let (stream, mut random) = (pieces.concat(), Random(seed));
            let mut cuts: Vec<_> = (0..cut_count).map(|_| random.below(stream.len() + 1)).collect();
            cuts.sort_unstable();
            oracle.check(size, lines, &stream, &cuts)
        };
        let Err(mut problem) = check(&pieces, 3) else { continue };
        // Leave out every piece that the failure does not need.
        for index in (0..pieces.len()).rev() {
            let piece = pieces.remove(index);
            match check(&pieces, 12) {
                Err(smaller) => problem = smaller,
                Ok(()) => pieces.insert(index, piece),
            }
        }
        let stream = String::from_utf8_lossy(&pieces.concat()).into_owned();
        panic!("seed {seed}, {size:?}, {lines} lines of history, {stream:?}: {problem}");
    }
}

/// The model does not draw lines that scroll off within one read. xterm.js draws them all.
#[test]
fn a_run_of_plain_lines_ends_the_same_in_any_region_and_buffer() {
    let mut oracle = Oracle::start();
    for seed in seeds(300) {
        let (mut random, mut stream) = (Random(seed), String::new());
        for _ in 0..3 {
            stream += random.one_of("|\x1b[?1049h|\x1b[?1049l|\x1b[Hone row and more of it");
            stream += random.one_of("|\x1b[r|\x1b[1;4r|\x1b[2;4r|\x1b[3;6r");
            stream += random.one_of("|\x1b[4H|\x1b[6H|\x1b[Habove and into the region\r\n");
            for line in 0..random.below(20) {
                let tail = random.one_of("|| short|-123456789| long enough to wrap twice");
                stream += &format!("{line}{tail}\r\n");
            }
        }
        if let Err(problem) = oracle.check(SMALL, 100, stream.as_bytes(), &[stream.len()]) {
            panic!("seed {seed}, {stream:?}: {problem}");
        }
    }
}

#[test]
fn a_viewer_can_join_anywhere_in_a_recording_of_a_real_program() {
    let mut oracle = Oracle::start();
    for name in ["vim", "less", "top", "tmux", "build"] {
        let path = format!("{}/tests/recordings/{name}.raw", env!("CARGO_MANIFEST_DIR"));
        let recording = std::fs::read(path).unwrap();
        for seed in seeds(20) {
            let mut random = Random(seed);
            // Most programs wipe their screen as they exit, so the comparison is made before that.
            let stream = &recording[..=random.below(recording.len())];
            let mut cuts: Vec<_> = (0..6).map(|_| random.below(stream.len())).collect();
            cuts.sort_unstable();
            if let Err(problem) = oracle.check(Size { cols: 80, rows: 24 }, 1000, stream, &cuts) {
                panic!("{name}, seed {seed}: {problem}");
            }
        }
    }
}

#[test]
fn a_snapshot_after_a_resize_shows_the_screen_and_is_silent() {
    let mut oracle = Oracle::start();
    for seed in seeds(300) {
        let mut random = Random(seed);
        let mut screen = Screen::new(SMALL, HistoryLimit::default());
        let mut viewer = Vec::new();
        for _ in 0..3 {
            let size = Size { cols: 2 + random.below(20) as u16, rows: 2 + random.below(6) as u16 };
            screen.resize(size);
            viewer = screen.snapshot(true);
            let stream: Vec<u8> = (0..random.below(60)).flat_map(|_| piece(&mut random)).collect();
            screen.feed(&stream, &mut viewer, &mut Vec::new());
        }
        let snapshots = [screen.snapshot(true), screen.snapshot(false)];
        assert!(!screen.take_fault(), "seed {seed}");
        let lines = json!(screen.screen_lines());
        for stream in snapshots.iter().chain([&viewer]) {
            let answer = oracle.play(screen.size(), 10_000, stream, &snapshots[..1]);
            assert_eq!(answer["screen"], lines, "seed {seed}: {}", stream.escape_ascii());
            assert_eq!(answer["results"][0]["effects"], json!([]), "seed {seed}");
        }
    }
}
