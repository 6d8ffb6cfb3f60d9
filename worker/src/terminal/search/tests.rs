//! The search of new output alone, against a search of the whole text after every read.

use std::sync::LazyLock;

use berth_screen::HistoryLimit;
use berth_shared::terminal::{Condition, Size};
use proptest::prelude::*;
use regex::Regex;

use super::matcher::Matcher;
use super::*;

const PIECES: &[&str] = &[
    "a",
    "b",
    "ab",
    "c ",
    "  ",
    "é",
    "漢",
    "aaaaaaab",
    "\r\n",
    "\r\n",
    "\r\n",
    "\r",
    "\x08",
    "\t",
    "\x1b[31m",
    "\x1b[44m",
    "\x1b[m",
    "\x1b[K",
    "\x1b[2C",
    "\x1b[P",
    "\x1b[A",
    "\x1b[H",
    "\x1b[2J",
    "a\r\nb\r\nc\r\nab\r\nba\r\ncc\r\n",
];
/// Each can be told from one line, so it must be found at whichever read shows it.
const LINE_PATTERNS: &[&str] =
    &["^ab$", "ba", "b a", "c $", "漢a", "a漢", "é+b$", "^ +b", "aaab.*c", "b  +a", "^cc$", "bb"];
const SPANNING_PATTERNS: &[&str] = &[r"b\na", r"c\s+漢", r"^a\n\n", r"é\n(.*\n){2}b"];
/// All of them, compiled once.
static REGEXES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    LINE_PATTERNS.iter().chain(SPANNING_PATTERNS).map(|pattern| compile(pattern)).collect()
});

fn compile(pattern: &str) -> Regex {
    Condition::compile(pattern).unwrap()
}

/// A terminal with waits, whose passages are searched at once and not by a thread.
struct Searched {
    output: Output,
    feed: Feed,
    matcher: Matcher,
    waits: Vec<Arc<Wait>>,
    now: Instant,
}

impl Searched {
    fn new(size: Size, lines: usize, patterns: &[Regex]) -> Self {
        let now = Instant::now();
        let mut output = Output::new(size, HistoryLimit { lines, bytes: 1 << 20 }, None);
        let feed = Feed::new(&mut output, now);
        let mut this = Self { output, feed, matcher: Matcher::default(), waits: Vec::new(), now };
        patterns.iter().for_each(|pattern| this.start(pattern));
        this
    }

    fn start(&mut self, pattern: &Regex) {
        let wait = Arc::new(Wait::new(pattern.to_string(), None, &self.output));
        self.matcher.add_compiled(Arc::downgrade(&wait), pattern.clone());
        self.waits.push(wait);
    }

    /// Takes one read, `millis` after the last. Returns the bytes that were searched.
    fn print(&mut self, text: &str, millis: u64) -> usize {
        let fed = self.output.feed(text.as_bytes(), None, &mut Vec::new());
        self.feed.handle_output(&mut self.output, &fed, self.now);
        self.now += Duration::from_millis(millis);
        self.feed.poll(&mut self.output, self.now);
        self.feed.passages.iter().for_each(|passage| self.matcher.search(passage));
        self.feed.passages.drain(..).map(|passage| passage.text.len()).sum()
    }

    fn found(&self) -> Vec<bool> {
        self.waits.iter().map(|wait| wait.outcome().is_some()).collect()
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn searching_what_is_new_finds_what_searching_everything_does(
        cols in 2..12u16,
        rows in 1..6u16,
        history in prop::sample::select(&[0, 2, 1000][..]),
        filtered in prop::bool::weighted(0.1),
        reads in prop::collection::vec(
            (prop::collection::vec(prop::sample::select(PIECES), 1..8), 0..8u64),
            1..25,
        ),
    ) {
        let size = Size { cols, rows };
        let mut searched = Searched::new(size, history, &REGEXES);
        if filtered {
            searched.matcher.build_filter();
        }
        let mut whole = Output::new(size, HistoryLimit::default(), None);
        let mut was_shown = vec![false; REGEXES.len()];
        let mut is_shown = Vec::new();
        for (pieces, millis) in reads {
            searched.print(&pieces.concat(), millis);
            whole.feed(pieces.concat().as_bytes(), None, &mut Vec::new());
            let text = whole.text(0);
            is_shown = REGEXES.iter().map(|regex| text.contains(regex, 0)).collect();
            was_shown.iter_mut().zip(&is_shown).for_each(|(was, is)| *was |= is);
        }
        searched.print("", 2000);
        for (index, found) in searched.found().into_iter().enumerate() {
            let regex = &REGEXES[index];
            prop_assert!(!found || was_shown[index], "{regex} was found, and never shown");
            let is_owed = if index < LINE_PATTERNS.len() { &was_shown } else { &is_shown }[index];
            prop_assert!(found || !is_owed, "{regex} was missed");
        }
    }
}

#[test]
fn the_text_that_is_searched_grows_with_the_output_and_not_with_the_screen() {
    let mut searched = Searched::new(Size { cols: 1000, rows: 500 }, 10_000, &[compile("never")]);
    let line = format!("{}\r\n", "x".repeat(998));
    searched.print(&line.repeat(500), 0);
    for read in [&line, "\x1b[Hx\x1b[500Hy\r"] {
        let bytes: usize = (0..500).map(|_| searched.print(read, 0)).sum();
        assert!(bytes < 500 * 4 * line.len(), "{bytes} bytes were searched");
    }
}

#[test]
fn cleared_text_is_found_by_the_waits_that_were_there_and_by_no_later_one() {
    for clear in ["\x1b[H\x1b[2J\x1b[3J", "\x1b[3J\x1b[H\x1b[2J", "\x1bc", "\x1b[3J"] {
        let mut searched = Searched::new(Size { cols: 10, rows: 2 }, 100, &[compile("secret")]);
        searched.print(&format!("secret{}{clear}", "-".repeat(20)), 0);
        searched.start(&compile("secret"));
        searched.print("more\r\nand\r\nmore", 2000);
        assert_eq!(searched.found(), [true, false], "{clear:?}");
    }
}
