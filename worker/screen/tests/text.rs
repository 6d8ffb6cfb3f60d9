//! Plain text and its line numbers, through scrolling, clearing, resizing and restarts.

#[allow(dead_code)]
#[path = "exact/streams.rs"]
mod streams;

use berth_screen::{HistoryLimit, InputModes, Screen, Size};
use streams::{Random, seeds};

const SIZE: Size = Size { cols: 10, rows: 4 };

fn showing(output: &str) -> Screen {
    let mut screen = Screen::new(SIZE, HistoryLimit::default());
    feed(&mut screen, output);
    screen
}

fn feed(screen: &mut Screen, output: &str) {
    screen.feed(output.as_bytes(), &mut Vec::new(), &mut Vec::new());
}

#[test]
fn wraps_are_joined_and_styles_dropped() {
    let screen =
        showing("\x1b[31m012345678漢字\x1b[m  \r\n\x1b]8;;u\x07a\tb\x1b]8;;\x07\r\n\r\nPassword: ");
    let text = screen.text(0);
    assert_eq!(text.lines, ["012345678漢字", "a       b", "", "Password:"]);
    assert_eq!((text.first, text.cursor_line, text.cursor_padding), (0, 3, 1));
    assert_eq!(screen.screen_lines(), ["漢字", "a       b", "", "Password:"]);
    assert_eq!((screen.text(3).first, screen.text(3).lines.len()), (3, 1));
    assert_eq!((screen.text(99).first, screen.text(99).lines.len()), (4, 0));
}

#[test]
fn trimming_keeps_line_numbers() {
    let mut screen = Screen::new(SIZE, HistoryLimit { lines: 5, bytes: 1000 });
    feed(&mut screen, &(0..100).map(|n| format!("{n}\r\n")).collect::<String>());
    assert_eq!((screen.first_line(), screen.top_line()), (92, 97));
    let text = screen.text(0);
    assert_eq!((text.first, text.lines[0].as_str(), text.cursor_line), (92, "92", 100));
}

#[test]
fn what_follows_a_clear_has_new_numbers() {
    for clear in ["\x1b[H\x1b[2J\x1b[3J", "\x1b[3J\x1b[H\x1b[2J", "\x1b[H\x1b[J", "\x1bc"] {
        let mut screen = showing("old\r\n\r\n");
        let from = screen.text(0).cursor_line;
        feed(&mut screen, &format!("{clear}new\r\n"));
        assert_eq!(screen.text(from).lines, ["new", ""], "{clear:?}");
    }
}

#[test]
fn the_alternate_buffer_follows_the_history() {
    let screen = showing("1\r\n2\r\n3\r\n4\r\n5\x1b[?1049h\x1b[Heditor");
    assert_eq!(screen.text(0).lines, ["1", "editor"]);
}

#[test]
fn a_restarted_terminal_starts_below_the_old_text() {
    let mut old = showing("gone\r\n\x1b[H\x1b[2J1\r\n2\r\n3\r\n4\r\na long fifth line");
    let last = old.text(0).cursor_line;
    feed(&mut old, "\x1b]2;vim\x07\x1b[44m\x1b(0\x1b[1;2r\x1b[?1;6;2004;1049h\x1b[>1ueditor");
    let size = Size { cols: 20, rows: 3 };
    let mut new =
        Screen::below(&old.snapshot(true), SIZE, old.first_line(), size, HistoryLimit::default());
    feed(&mut new, "fresh");
    let text = new.text(0);
    assert_eq!(text.lines, ["1", "2", "3", "4", "a long fifth line", "fresh"]);
    assert_eq!(text.cursor_line, last + 1);
    assert_eq!((new.size(), new.title(), new.input_modes()), (size, "", InputModes::default()));
    assert!(!String::from_utf8(new.snapshot(true)).unwrap().contains("44"));
}

#[test]
fn narrowing_and_widening_again_restores_the_rows() {
    let mut screen = showing("0123456漢\r\n$ ");
    let before = screen.snapshot(true);
    screen.resize(Size { cols: 8, rows: 4 });
    assert_eq!(screen.screen_lines(), ["0123456", "漢", "$", ""]);
    screen.resize(SIZE);
    assert_eq!(screen.snapshot(true), before);
}

#[test]
fn a_reader_sees_each_completed_line_once() {
    for seed in seeds(2000) {
        let mut random = Random(seed);
        let mut screen = showing("");
        let (mut written, mut line) = (Vec::new(), String::new());
        let (mut read, mut from) = (Vec::new(), 0);
        for _ in 0..80 {
            match random.below(10) {
                0 => {
                    let (cols, rows) = (2 + random.below(20) as u16, 1 + random.below(6) as u16);
                    screen.resize(Size { cols, rows });
                }
                1 if line.is_empty() => feed(&mut screen, "\x1b[H\x1b[2J"),
                2..=3 => {
                    feed(&mut screen, "\r\n");
                    written.push(std::mem::take(&mut line).trim_end().to_owned());
                }
                4 => {
                    let text = screen.text(from);
                    assert_eq!(text.first, from, "seed {seed}");
                    read.extend_from_slice(&text.lines[..(text.cursor_line - from) as usize]);
                    from = text.cursor_line;
                    assert_eq!(read, written, "seed {seed}");
                }
                _ => {
                    let word = random.one_of("a|bc |0123456789|漢|字字|e\u{301}|   ");
                    feed(&mut screen, &format!("\x1b[{}m{word}", random.one_of("|1|44")));
                    line.push_str(word);
                }
            }
        }
        assert!(!screen.take_fault(), "seed {seed}");
    }
}

#[test]
fn the_gap_before_a_wide_character_is_no_text_however_the_cursor_got_there() {
    for (output, line) in [
        ("V\x1b[10G漢", "V        漢"),
        ("V\x1b[10G\x1b[1;44m漢", "V        漢"),
        ("V        漢", "V        漢"),
        ("V         漢", "V         漢"),
    ] {
        for after in ["", "\r\n\n\n", "\r\n\n\n\n\n", "\x1b[2J", "\r\n\n\n\x1b[2J"] {
            let text = showing(&format!("{output}{after}")).text(0);
            assert_eq!(text.lines[0], line, "{output:?} {after:?}");
        }
    }
}

#[test]
fn a_snapshot_reads_as_its_screen_does() {
    let pieces = "a|bcd| |漢|字字|\t|\r\n|\x1b[m|\x1b[1m|\x1b[44m|\x1b[K|\x1b[P|\x1b[L|\x1b[X\
        |\x1b[G|\x1b[9G|\x1b[10G|\x1b[A|\x1b[4H\n";
    for seed in seeds(5000) {
        let mut random = Random(seed);
        let output: String = (0..random.below(60)).map(|_| random.one_of(pieces)).collect();
        let mut screen = showing(&output);
        let fresh = showing(&String::from_utf8(screen.snapshot(true)).unwrap());
        assert_eq!(fresh.text(0).lines, screen.text(0).lines, "seed {seed}: {output:?}");
    }
}

#[test]
fn rows_that_scroll_out_of_a_region_at_the_top_reach_the_history() {
    let rows = "one\r\ntwo\r\nthree\r\nprompt";
    for scroll in ["\x1b[2S", "\x1b[3H\n\n", "\x1b[3H\x1bD\x1bD"] {
        let screen = showing(&format!("{rows}\x1b[1;3r{scroll}"));
        assert_eq!(screen.text(0).lines, ["one", "two", "three", "", "", "prompt"], "{scroll:?}");
    }
    assert_eq!(showing(&format!("{rows}\x1b[1;3r\x1b[99S")).top_line(), 3);
    for elsewhere in ["\x1b[2;3r", "\x1b[?1049h"] {
        assert_eq!(showing(&format!("{rows}{elsewhere}\x1b[2S")).top_line(), 0);
    }
}

#[test]
fn an_emoji_sequence_is_one_wide_glyph() {
    for emoji in [
        "👍🏽",
        "☝🏽",
        "👨\u{200d}👩\u{200d}👧\u{200d}👦",
        "👩🏻\u{200d}❤\u{fe0f}\u{200d}💋\u{200d}👨🏿",
        "🏳\u{fe0f}\u{200d}🌈",
        "🇩🇪",
        "❤\u{fe0f}",
        "#\u{fe0f}\u{20e3}",
    ] {
        let line = format!("{emoji}{emoji}│");
        let screen = showing(&line);
        let mut cells = Vec::new();
        screen.for_each_glyph(0, &mut |glyph| cells.push(glyph.text.to_owned()));
        assert_eq!(cells[..6], [emoji, "", emoji, "", "│", " "]);
        assert!(berth_screen::glyphs(&line).eq([(emoji, 2), (emoji, 2), ("│", 1)]), "{emoji}");

        let at_the_edge = showing(&format!("012345678{emoji}!"));
        assert_eq!(at_the_edge.screen_lines()[..2], ["012345678".to_owned(), format!("{emoji}!")]);
        assert_eq!(at_the_edge.text(0).lines, [format!("012345678{emoji}!")]);
    }
    assert_eq!(showing("a\u{fe0f}│🏽a\u{200d}💻").cursor().x, 7);
}

#[test]
fn a_snapshot_of_the_first_release_keeps_its_layout() {
    // That release gave this emoji four cells, so the line filled its row and wrapped.
    let old = "\x1b[H👩\u{200d}💻456789next";
    let mut viewer = Screen::for_snapshot(SIZE, HistoryLimit::default());
    feed(&mut viewer, &format!("{old}\x1bc{old}"));
    let mut restarted = Screen::below(old.as_bytes(), SIZE, 0, SIZE, HistoryLimit::default());
    for screen in [&viewer, &restarted] {
        assert_eq!(screen.screen_lines()[..2], ["👩\u{200d}💻456789", "next"]);
    }

    let mut viewer = Screen::for_snapshot(SIZE, HistoryLimit::default());
    viewer.feed(&restarted.snapshot(true), &mut Vec::new(), &mut Vec::new());
    for screen in [&mut viewer, &mut restarted] {
        feed(screen, "👩\u{200d}💻");
        assert_eq!((screen.screen_lines()[1].as_str(), screen.cursor().x), ("next", 2));
    }
}
