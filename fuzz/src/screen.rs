//! The escape scanner and the screen model. The first four bytes choose two sizes, a history limit
//! and a cut; the rest is a program's output.

use berth_screen::{HistoryLimit, Screen, Size};

/// Small screens reach every edge in a few bytes.
fn size(byte: u8) -> Size {
    Size { cols: 2 + u16::from(byte & 15), rows: 1 + u16::from(byte >> 4 & 7) }
}

/// Returns what viewers get, and the answers to queries.
fn feed(screen: &mut Screen, output: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (mut viewers, mut replies) = (Vec::new(), Vec::new());
    screen.feed(output, &mut viewers, &mut replies);
    assert!(!screen.take_fault(), "the model broke");
    (viewers, replies)
}

pub fn check(bytes: &[u8]) {
    let Some((&[first, second, lines, cut], output)) = bytes.split_first_chunk() else { return };
    let limit = HistoryLimit { lines: lines.into(), ..HistoryLimit::default() };
    let (before, after) = output.split_at(output.len() * usize::from(cut) / 255);

    let (mut whole, mut halves) =
        (Screen::new(size(first), limit), Screen::new(size(first), limit));
    let (_, all_replies) = feed(&mut whole, output);
    let (_, early_replies) = feed(&mut halves, before);
    let snapshot = halves.snapshot(true);
    let (later, late_replies) = feed(&mut halves, after);
    assert_eq!(whole.screen_lines(), halves.screen_lines(), "where a read ends must not matter");
    assert_eq!(all_replies, [early_replies, late_replies].concat());
    assert_shows(&[snapshot, later].concat(), &whole, limit);

    whole.resize(size(second));
    let snapshot = whole.snapshot(true);
    let (later, _) = feed(&mut whole, after);
    assert_shows(&[snapshot, later].concat(), &whole, limit);
    let text = whole.text(0);
    assert!(text.first <= text.cursor_line);
}

/// A viewer that gets `stream` ends with the same rows, and is asked nothing.
fn assert_shows(stream: &[u8], truth: &Screen, limit: HistoryLimit) {
    let mut viewer = Screen::new(truth.size(), limit);
    let (_, replies) = feed(&mut viewer, stream);
    let stream = stream.escape_ascii();
    assert_eq!(replies, b"", "a query reached a viewer in {stream}");
    assert_eq!(viewer.screen_lines(), truth.screen_lines(), "a viewer differs after {stream}");
    assert_eq!(viewer.title(), truth.title(), "a viewer differs after {stream}");
}

pub fn samples() -> Vec<Vec<u8>> {
    let outputs = [
        "plain text that wraps\r\nand\ttabs\x08\x0b\r\n\r\n\r\n\r\n\r\nscroll",
        "漢字😀e\u{301}❤\u{fe0f}👩\u{200d}💻\u{9b}7m\x1b[3b",
        "\x1b[1;4:3;38;5;9;48:2::1:2:3mstyle\x1b[m\x1b[2;3H\x1b[K\x1b[1J\x1b[3J\x1b[2X",
        "\x1b[2;4r\x1b[?6h\x1b[L\x1b[2M\x1b[S\x1b[T\x1bM\x1bD\x1bE\x1b[r\x1b[?7l0123456789abc",
        "shell\x1b7\x1b[?1049h\x1b[4h\x1b[2@\x1b[P\x1b(0qq\x0e\x0f\x1b[?1049l\x1b8\x1b[!p\x1bc",
        "\x1b]2;title\x07\x1b[22t\x1b]8;id=1;http://a.test\x1b\\link\x1b]8;;\x1b\\\x1b[23t",
        "\x1b]4;1;#102030;2;?\x07\x1b]11;rgb:1/2/3\x07\x1b]52;c;aGk=\x07\x1b]133;A\x07\x1b]9;hi\x07",
        "\x1b[6n\x1b[c\x1b[>c\x1b[?7$p\x1bP$qm\x1b\\\x1b_Gi=1\x1b\\\x1b[>1u\x1b[5 q\x1b[?2026h",
        "\x1bH\x1b[3g\x1b[2I\x1b[Z\x1b#8\x1b[2 @\x1b[2 A\x1b[2'}\x1b[2'~\x1b[1\"q\x1b[?2K\x1b[?45h\x08",
    ];
    outputs.map(|output| [&[0x48, 0x23, 4, 128], output.as_bytes()].concat()).into()
}
