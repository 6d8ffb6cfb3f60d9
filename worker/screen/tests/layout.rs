//! Where text lands under margins and origin mode, as xterm's own documentation describes it.

use berth_screen::{HistoryLimit, Pen, Screen, Size};

/// Four full rows, with the cursor at home.
const FILLED: &str = "abcdefgh\r\nijklmnop\r\nqrstuvwx\r\n12345678\x1b[H";
/// What terminfo's `smglr` sends for columns 3 to 6.
const MARGINS: &str = "\x1b[?69h\x1b[3;6s";

fn showing(output: &str) -> Screen {
    let mut screen = Screen::new(Size { cols: 8, rows: 4 }, HistoryLimit::default());
    screen.feed(output.as_bytes(), &mut Vec::new(), &mut Vec::new());
    screen
}

#[test]
fn side_margins_confine_scrolling_shifting_and_wrapping() {
    let up = "abklmngh ijstuvop qr3456wx 12....78";
    let down = "ab....gh ijcdefop qrklmnwx 12stuv78";
    let unchanged = "abcdefgh ijklmnop qrstuvwx 12345678";
    for (output, expected) in [
        ("\x1b[S", up),
        ("\x1b[4;3H\n", up),
        ("\x1b[1;4H\x1b[M", up),
        ("\x1b[T", down),
        ("\x1b[1;6H\x1bM", down),
        ("\x1b[1;4H\x1b[L", down),
        ("\x1b[4;7H\n\x1b[1;2H\x1bM\x1b[L\x1b[M\x1b[P\x1b[@", unchanged),
        ("\x1b[1;4H\x1b[P\x1b[2;4H\x1b[@", "abcef.gh ijk.lmop qrstuvwx 12345678"),
        ("\x1b[1;5HAB\x1b[1mC\x1b[2b", "abcdABgh ijCCCnop qrstuvwx 12345678"),
        ("\x1b[1;5H\rA\x1b[9CB\x1b[2;4H\x1b[9D\x08C\tD", "abAdeBgh ijClmDop qrstuvwx 12345678"),
        ("\x1b[1;5H\x1b[ZA", "Abcdefgh ijklmnop qrstuvwx 12345678"),
        ("\x1b[?69l\x1b[1;5HABCD", "abcdABCD ijklmnop qrstuvwx 12345678"),
    ] {
        let screen = showing(&format!("{FILLED}{MARGINS}{output}"));
        let rows: Vec<_> = screen.screen_lines().iter().map(|row| row.replace(' ', ".")).collect();
        assert_eq!((rows.join(" ").as_str(), screen.top_line()), (expected, 0), "{output:?}");
    }
}

#[test]
fn origin_mode_counts_from_the_margins_once() {
    for (output, place) in [
        ("", (2, 1)),
        ("\x1b[C", (3, 1)),
        ("\x1b[2G", (3, 1)),
        ("\x1b[2d", (2, 2)),
        ("\x1b[B", (2, 2)),
        ("\x1b[9;9H", (5, 3)),
        ("\x1b#8", (0, 0)),
    ] {
        let cursor = showing(&format!("{MARGINS}\x1b[2;4r\x1b[?6h{output}")).cursor();
        assert_eq!((cursor.x, cursor.y), place, "{output:?}");
    }
}

#[test]
fn rows_that_scroll_in_from_the_top_have_the_background_colour() {
    let blue = Pen::default().with_sgr("44");
    showing("\x1b[44m\x1b[T").for_each_glyph(0, &mut |glyph| assert_eq!(glyph.pen, blue));
}
