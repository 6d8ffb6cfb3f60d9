//! What terminals print: the same on every run.

use std::collections::VecDeque;

use berth_shared::terminal::Size;

/// All rows but the last, in which the cursor ends.
const ROWS: usize = Size::DEFAULT.rows as usize - 1;

/// Output for a terminal to print, with the screen that it should leave.
pub struct Corpus {
    pub text: String,
    /// What those rows show afterwards.
    pub last_rows: VecDeque<String>,
}

/// Numbered lines of lower-case words, 40 to 119 columns wide, none of which wraps.
pub fn lines() -> impl Iterator<Item = String> {
    let mut state = 1u64;
    let mut below = move |bound: u64| {
        // Knuth's MMIX generator, of which only the high bits are good.
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % bound
    };
    (1u64..).map(move |number| {
        let mut line = format!("{number:08} ");
        let width = 40 + below(80) as usize;
        while line.len() < width {
            let gap = below(6) == 0 && !line.ends_with(' ') && line.len() + 1 < width;
            line.push(if gap { ' ' } else { char::from(b'a' + below(26) as u8) });
        }
        line + "\n"
    })
}

/// At least `bytes` of unstyled lines.
pub fn plain(bytes: usize) -> Corpus {
    fill(bytes, |_, line| format!("{line}\n"))
}

/// As a build or a diff prints: every word in another style.
pub fn coloured(bytes: usize) -> Corpus {
    fill(bytes, |index, line| paint(index, line) + "\n")
}

/// So many lines of [`coloured`]. Their letters are random, so they compress as little as text can.
pub fn coloured_lines(count: usize) -> String {
    lines()
        .take(count)
        .enumerate()
        .map(|(index, line)| paint(index, line.trim_end()) + "\n")
        .collect()
}

/// So many lines as a build and its tests print them: a few forms, filled from a thousand random words.
pub fn build_log(count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<String> =
        (0..1000).map(|_| (0..random.usize(3..10)).map(|_| random.lowercase()).collect()).collect();
    let line = |_| {
        // As in any language, a few words are common and most are rare.
        let [a, b, c, d] =
            [(); 4].map(|()| &words[(words.len() as f64).powf(random.f64()) as usize - 1]);
        let (number, form) = (random.u32(1..400), random.u32(..8));
        match form {
            0 | 1 => format!(
                "\x1b[1;32m   Compiling\x1b[0m {a}-{b} v0.{}.{}\n",
                number / 20,
                number % 20
            ),
            2 => format!(
                "\x1b[1;33mwarning\x1b[0m\x1b[1m: unused variable `{a}`\x1b[0m \x1b[1;34m-->\x1b[0m src/{b}/{c}.rs:{number}\n"
            ),
            _ => format!(
                " \x1b[32m✓\x1b[0m \x1b[2mtests/{a}.test.ts >\x1b[0m {b} {c} {d} \x1b[33m{number}ms\x1b[0m\n"
            ),
        }
    };
    (0..count).map(line).collect()
}

/// As `top` or an editor draws: every row addressed, painted and erased to its end, over and over.
pub fn redraws(bytes: usize) -> Corpus {
    let row =
        |index, line: &str| format!("\x1b[{};1H{}\x1b[K", index % ROWS + 1, paint(index, line));
    parked(fill(bytes, row))
}

/// As a pager or a chat prints: lines that scroll in a region, below a heading that stays.
pub fn scroll_region(bytes: usize) -> Corpus {
    const HEADING: &str = "a heading";
    let mut corpus = fill(bytes, |_, line| format!("\n{line}"));
    corpus.text = format!("\x1b[H{HEADING}\x1b[2;{ROWS}r\x1b[{ROWS};1H{}\x1b[r", corpus.text);
    corpus.last_rows[0] = HEADING.to_owned();
    parked(corpus)
}

/// As a picture is drawn in text: every cell with a foreground and a background of its own.
pub fn dense_cells(bytes: usize) -> Corpus {
    parked(fill(bytes, |index, line| {
        let cell =
            |(n, letter)| format!("\x1b[38;5;{};48;5;{}m{letter}", n % 240 + 16, n * 7 % 256);
        let cells: String = (index..).zip(line.chars()).map(cell).collect();
        format!("\x1b[{};1H{cells}\x1b[m\x1b[K", index % ROWS + 1)
    }))
}

/// As a game or a plot is drawn: the cursor is placed for every character, from right to left.
pub fn cursor_motion(bytes: usize) -> Corpus {
    parked(fill(bytes, |index, line| {
        let row = index % ROWS + 1;
        let cell = |(x, letter)| format!("\x1b[{row};{}H{letter}", x + 1);
        let cells: String = line.char_indices().rev().map(cell).collect();
        format!("{cells}\x1b[{row};{}H\x1b[K", line.len() + 1)
    }))
}

/// Lines of accented, Greek, Cyrillic and wide letters, with combining marks and emoji.
pub fn unicode(bytes: usize) -> Corpus {
    // Only glyphs whose width every peer agrees on.
    const GLYPHS: [&str; 13] =
        ["é", "ß", "λ", "ω", "ж", "я", "─", "→", "漢", "か", "한", "e\u{301}", "🙂"];
    let translate = |line: &str| -> String {
        let glyph = |letter: u8| GLYPHS[usize::from(letter) % GLYPHS.len()];
        // Half a row, so that it does not wrap even if all of it is wide.
        line.bytes().take(usize::from(Size::DEFAULT.cols) / 2 - 1).map(glyph).collect()
    };
    let mut corpus = fill(bytes, |_, line| translate(line) + "\n");
    corpus.last_rows.iter_mut().for_each(|row| *row = translate(row));
    corpus
}

/// Ends `corpus` with a move to the last row.
fn parked(mut corpus: Corpus) -> Corpus {
    corpus.text += &format!("\x1b[{};1H", ROWS + 1);
    corpus
}

/// Whole screens of lines, up to the first that reaches `bytes`.
fn fill(bytes: usize, write: impl Fn(usize, &str) -> String) -> Corpus {
    let mut corpus = Corpus { text: String::new(), last_rows: VecDeque::new() };
    for (index, line) in lines().enumerate() {
        if corpus.text.len() >= bytes && index % ROWS == 0 {
            break;
        }
        corpus.text += &write(index, line.trim_end());
        corpus.last_rows.push_back(line.trim_end().to_owned());
        corpus.last_rows.drain(..corpus.last_rows.len().saturating_sub(ROWS));
    }
    corpus
}

fn paint(index: usize, line: &str) -> String {
    let styled = |(n, word): (usize, &str)| match n % 4 {
        0 => format!("\x1b[1;3{}m{word}\x1b[0m", n % 7 + 1),
        1 => format!("\x1b[38;5;{}m{word}\x1b[m", n % 240 + 16),
        2 => format!("\x1b[38;2;{};128;64m{word}\x1b[39m", n % 256),
        _ => word.to_owned(),
    };
    (index..).zip(line.split_inclusive(' ')).map(styled).collect()
}
