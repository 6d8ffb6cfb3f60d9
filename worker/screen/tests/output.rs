//! What viewers get of a program's output, and what the program gets back.

use berth_screen::{HistoryLimit, InputModes, Screen, Size, Theme};

fn screen() -> Screen {
    Screen::new(Size { cols: 10, rows: 6 }, HistoryLimit::default())
}

/// Feeds `input` a byte at a time, and returns what viewers and the program get.
fn feed(screen: &mut Screen, input: &str) -> (String, String) {
    let (mut viewers, mut replies) = (Vec::new(), Vec::new());
    for byte in input.bytes() {
        screen.feed(&[byte], &mut viewers, &mut replies);
    }
    (String::from_utf8(viewers).unwrap(), String::from_utf8(replies).unwrap())
}

fn snapshot(screen: &mut Screen) -> String {
    String::from_utf8(screen.snapshot(true)).unwrap()
}

#[test]
fn ordinary_output_passes_byte_for_byte() {
    let output = "\x1b[1;31mred\x1b[m 漢e\u{301}\r\n\t\x07\x1b]0;title\x07\x1b]8;;http://a\x1b\\\
        \x1b[?1049;2004h\x1b(0q\x1b(B\x1b]52;c;aGk=\x07\x1b]133;A\x1b\\\x1b[2J\x1b7";
    assert_eq!(feed(&mut screen(), output), (output.into(), String::new()));
}

#[test]
fn an_incomplete_tail_is_held_back() {
    for (start, rest) in
        [(&b"\x1b[38;2;1"[..], &b";2;3m"[..]), (b"\xe6\xbc", b"\xa2"), (b"\x1b]2;t", b"\x07")]
    {
        let (mut screen, mut viewers) = (screen(), Vec::new());
        screen.feed(&[b"a", start].concat(), &mut viewers, &mut Vec::new());
        assert_eq!(viewers, b"a");
        screen.feed(rest, &mut viewers, &mut Vec::new());
        assert_eq!(viewers, [b"a", start, rest].concat());
    }
}

#[test]
fn a_query_is_answered_once_and_never_reaches_viewers() {
    let version = format!("\x1bP>|Berth({})\x1b\\", env!("CARGO_PKG_VERSION"));
    for (query, answer) in [
        ("\x1b[c", "\x1b[?1;2;52c"),
        ("\x1bZ", "\x1b[?1;2;52c"),
        ("\u{9b}0c", "\x1b[?1;2;52c"),
        ("\x1b[>c", "\x1b[>0;276;0c"),
        ("\x1b[=c", "\x1bP!|00000000\x1b\\"),
        ("\x1b[>q", &version),
        ("\x1b[5n", "\x1b[0n"),
        ("\x1b[6n", "\x1b[1;2R"),
        ("\x1b[?6n", "\x1b[?1;2R"),
        ("\x1b[4$p", "\x1b[4;2$y"),
        ("\x1b[?7$p", "\x1b[?7;1$y"),
        ("\x1b[?2026$p", "\x1b[?2026;2$y"),
        ("\x1b[?2048$p", "\x1b[?2048;0$y"),
        ("\x1b[18t", "\x1b[8;6;10t"),
        ("\x1b[?u", "\x1b[?0u"),
        ("\x1b[?4m", "\x1b[>4;0m"),
        ("\x1bP$qm\x1b\\", "\x1bP1$r0m\x1b\\"),
        ("\x1bP$qr\x1b\\", "\x1bP1$r1;6r\x1b\\"),
        ("\x1bP$qrm -rf\x1b\\", "\x1bP0$r\x1b\\"),
        ("\x1bP+q436f;zz\x1b\\", "\x1bP1+r436F=323536\x1b\\\x1bP0+r\x1b\\"),
        ("\x1bP+q4d73\x1b\\", "\x1bP1+r4D73=1B5D35323B25703125733B257032257307\x1b\\"),
        ("\x1b]10;?\x1b\\", "\x1b]10;rgb:ffff/ffff/ffff\x1b\\"),
        ("\x1b]11;?\x07", "\x1b]11;rgb:0000/0000/0000\x07"),
        ("\x1b]4;67;?\x07", "\x1b]4;67;rgb:5f5f/8787/afaf\x07"),
        ("\x05", ""),
        ("\x1b[14t", ""),
        ("\x1b[21t", ""),
        ("\x1b[?996n", ""),
        ("\x1b[?2048h", ""),
        ("\x1b[?1;1;0S", ""),
        ("\x1b[x", ""),
        ("\x1b]17;?\x07", ""),
        ("\x1b]52;c;?\x07", ""),
        ("\x1b]99;i=1:p=?;\x07", ""),
        ("\x1b]1337;ReportCellSize\x07", ""),
        ("\x1b_Gi=1,a=q;\x1b\\", ""),
    ] {
        let got = feed(&mut screen(), &format!("a{query}b"));
        assert_eq!(got, ("ab".into(), answer.into()), "{query:?}");
    }
}

#[test]
fn colours_follow_the_theme_until_the_program_sets_its_own() {
    let mut screen = screen();
    screen.set_theme(Theme {
        background: [1, 2, 3],
        palette: Some([[9; 3]; 16]),
        ..Theme::default()
    });
    let themed = "\x1b]11;rgb:0101/0202/0303\x07";
    assert_eq!(feed(&mut screen, "\x1b]11;?\x07").1, themed);
    let own = feed(&mut screen, "\x1b]11;#405060\x07\x1b]11;?\x07").1;
    assert_eq!(own, "\x1b]11;rgb:4040/5050/6060\x07");
    assert_eq!(feed(&mut screen, "\x1b]111\x07\x1b]11;?\x07").1, themed);
    assert_eq!(
        feed(&mut screen, "\x1b]4;1;?;2;#ffffff\x07"),
        ("\x1b]4;2;rgb:ffff/ffff/ffff\x07".into(), "\x1b]4;1;rgb:0909/0909/0909\x07".into())
    );
}

#[test]
fn a_snapshot_fires_nothing_again() {
    let mut screen = screen();
    let events = "\x07\x1b]52;c;aGk=\x07\x1b]9;done\x07\x1b]777;notify;a;b\x07\x1b]2;title\x07";
    feed(&mut screen, &format!("\x1bc\x1b[3J{}", format!("line{events}\r\n").repeat(20)));
    let snapshot = snapshot(&mut screen);
    assert_eq!(snapshot.matches("line").count(), 20);
    for event in ["\x07", "]52", "]9", "]777", "\x1bc", "[3J"] {
        assert!(!snapshot.contains(event), "{event:?} is in {snapshot:?}");
    }
}

/// xterm.js 6.0 has neither mode, so a second model stands in for the viewer.
#[test]
fn kitty_keyboard_stacks_and_modify_other_keys_return() {
    let (mut live, mut joined) = (screen(), screen());
    feed(&mut live, "\x1b[=1u\x1b[>0u\x1b[>1u\x1b[>4;2m\x1b[?1;2004;1049h\x1b[>1u");
    feed(&mut joined, &snapshot(&mut live));
    for screen in [&mut live, &mut joined] {
        let modes = InputModes {
            bracketed_paste: true,
            application_cursor: true,
            kitty_flags: 1,
            modify_other_keys: 2,
        };
        assert_eq!(screen.input_modes(), modes);
        let answers = feed(screen, "\x1b[?1049l\x1b[?u\x1b[<u\x1b[?u\x1b[<u\x1b[?u\x1b[?4m").1;
        assert_eq!(answers, "\x1b[?1u\x1b[?0u\x1b[?1u\x1b[>4;2m");
    }
}

#[test]
fn viewers_get_what_the_model_keeps_of_oversized_output() {
    let long = "x".repeat(300_000);
    let title = format!("\x1b]2;{}\x07", &long[..1024]);
    for (output, expected) in [
        (format!("\x1b]2;{}\x07", &long[..5000]), title),
        (format!("\x1b]52;c;{long}\x07a"), "a".into()),
        (format!("\x1b]8;;{}\x07", &long[..5000]), "\x1b]8;;\x07".into()),
        (format!("e{}", "\u{301}".repeat(500)), format!("e{}", "\u{301}".repeat(23))),
        ("\x1b[2000000000L".into(), "\x1b[1000L".into()),
        ("a\x1b[2000000000b".into(), "aa\x1b[999b".into()),
    ] {
        assert_eq!(feed(&mut screen(), &output).0, expected);
    }
}

#[test]
fn links_and_marks_outlast_thousands_of_others() {
    let mut screen = screen();
    let kept = "\x1b]8;;http://kept\x1b\\a\u{302}\x1b]8;;\x1b\\";
    feed(&mut screen, &format!("{kept}\x1b[?1049h"));
    for base in '\u{4e00}'..'\u{9e00}' {
        let output = format!("\r\x1b]8;;http://{base}\x07{base}\u{301}");
        assert_eq!(feed(&mut screen, &output).0, output);
    }
    assert!(snapshot(&mut screen).contains(kept));
}

#[test]
fn a_program_gets_only_the_keyboard_flags_that_every_client_sends() {
    for (request, passed, answer) in [
        ("\x1b[>31u", "\x1b[>1u", "\x1b[?1u"),
        ("\x1b[>10u", "\x1b[>0u", "\x1b[?0u"),
        ("\x1b[=7u", "\x1b[=1;1u", "\x1b[?1u"),
        ("\x1b[=1u\x1b[=2;3u", "\x1b[=1;1u\x1b[=0;3u", "\x1b[?1u"),
    ] {
        let got = feed(&mut screen(), &format!("{request}\x1b[?u"));
        assert_eq!(got, (passed.into(), answer.into()), "{request:?}");
    }
}
