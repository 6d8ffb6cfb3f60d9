use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn screen(output: &str) -> Screen {
    let mut screen = Screen::new(Size { cols: 10, rows: 3 }, Default::default());
    screen.feed(output.replace('\n', "\r\n").as_bytes(), &mut Vec::new(), &mut Vec::new());
    screen
}

fn press(scrollback: &mut Scrollback, keys: &str) -> Outcome {
    let each = keys.chars().map(|key| Key::of(key.to_string().as_bytes()).unwrap());
    each.fold(Outcome::Stay, |_, key| scrollback.handle_key(key))
}

#[test]
fn a_search_finds_text_across_a_soft_wrap_and_marks_its_cells() {
    let mut scrollback = Scrollback::new(&screen("12345漢字漢Needle\na\nb\nc\nd"), 0, 3);
    assert_eq!(press(&mut scrollback, "/字漢nee\r"), Outcome::Stay);
    assert_eq!(scrollback.page().screen_lines(), ["12345漢字", "漢Needle", "a"]);
    assert_eq!([0, 1, 2].map(|y| scrollback.highlight(y)), [7..10, 0..5, 0..0]);
    assert_eq!(press(&mut scrollback, "/NEE\r"), Outcome::NotFound("NEE".to_owned()));
    assert_eq!(press(&mut scrollback, "y"), Outcome::Copy("12345漢字漢Needle".to_owned()));
}

#[test]
fn searching_again_goes_up_and_around_and_back_down() {
    let mut scrollback = Scrollback::new(&screen("x 1\nx 2 x\n-\n-\n-\nx 3\n"), 0, 3);
    let mut next = |keys| {
        press(&mut scrollback, keys);
        (scrollback.cursor.row, scrollback.cursor.column)
    };
    let visited = ["/x\r", "n", "n", "n", "n", "N", "N"].map(&mut next);
    assert_eq!(visited, [(5, 0), (1, 4), (1, 0), (0, 0), (5, 0), (0, 0), (1, 0)]);
}

#[test]
fn a_selection_takes_a_wide_character_that_it_touches_and_its_marks() {
    let mut scrollback = Scrollback::new(&screen("a漢e\u{301}b\nnext"), 0, 3);
    assert_eq!(press(&mut scrollback, "gllvly"), Outcome::Copy("漢e\u{301}".to_owned()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn copying_everything_gives_the_lines_that_were_printed(
        lines in prop::collection::vec("([a 漢é]{0,25}[z字])?", 0..12),
        keys in "[hjklgG0$vVnN\u{15}\u{4}\u{2}\u{6}]{0,12}",
        height in 1..6u16,
    ) {
        let printed = [lines.join("\n"), "end".to_owned()].join("\n");
        let mut scrollback = Scrollback::new(&screen(&printed), 0, 3);
        scrollback.set_height(height);
        press(&mut scrollback, &format!("/z\r{keys}"));
        prop_assert!(scrollback.cursor().y < height);
        scrollback.take_selection();
        let Outcome::Copy(copied) = press(&mut scrollback, "gVGy") else { panic!("no copy") };
        prop_assert_eq!(copied.trim_end(), printed);
    }
}

#[test]
fn words_are_stepped_over_and_selected_across_a_soft_wrap() {
    let mut scrollback = Scrollback::new(&screen(" a src/main.rs\nb"), 0, 3);
    assert_eq!(press(&mut scrollback, "g^wvey"), Outcome::Copy("src/main.rs".to_owned()));
    press(&mut scrollback, "wbl");
    scrollback.select_word();
    assert_eq!(scrollback.take_selection().unwrap(), "src/main.rs");
}
