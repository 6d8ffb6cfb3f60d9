//! Searches passages for the patterns of many waits, in one pass where that is faster.

use std::sync::Weak;
use std::time::{Duration, Instant};

use berth_screen::Passage;
use berth_shared::Error;
use berth_shared::ipc::screen::Text;
use berth_shared::terminal::Condition;
use regex::{Regex, RegexSet, RegexSetBuilder};

use super::Wait;

/// Fewer patterns than this are searched for one by one.
const SET_PATTERNS: usize = 4;
/// A set is built once the same patterns have taken this long one by one, and as long again as the
/// last set took to build. So waits that come and go cost at most twice their searches.
const SET_AFTER: Duration = Duration::from_millis(5);
/// The most that a set may take when compiled, and likewise for its cache.
const SET_BYTES: usize = 16 << 20;
/// A set is judged after this much text, by when its cache has filled.
const SET_TRIAL_BYTES: usize = 1 << 20;

struct Search {
    wait: Weak<Wait>,
    regex: Regex,
    /// The time that it has taken by itself since the waits last changed.
    time: Duration,
}

/// How long it took to search some text.
#[derive(Default)]
struct Cost {
    time: Duration,
    bytes: usize,
}

impl Cost {
    fn add(&mut self, started: Instant, passage: &Passage) {
        self.time += started.elapsed();
        self.bytes += passage.text.len();
    }

    fn per_byte(&self) -> f64 {
        self.time.as_secs_f64() / self.bytes.max(1) as f64
    }
}

/// All the patterns as one, which rules most text out in a single pass.
#[derive(Default)]
enum Filter {
    #[default]
    Unbuilt,
    Built(RegexSet, Cost),
    /// It was too large, or slower than the patterns are one by one.
    Rejected,
}

/// The compiled patterns of one lane's waits. It lives on the searching thread, and sets their
/// outcomes.
#[derive(Default)]
pub struct Matcher {
    searches: Vec<Search>,
    filter: Filter,
    /// Of searching one by one, since the waits last changed.
    unfiltered: Cost,
    last_build: Duration,
    /// Whether a wait has got its outcome since [`Matcher::take_news`].
    has_news: bool,
}

impl Matcher {
    /// Compiles a wait's pattern, and searches for it from now on.
    pub fn add(&mut self, wait: Weak<Wait>) {
        let Some(pending) = wait.upgrade() else { return };
        match Condition::compile(&pending.pattern) {
            Ok(regex) => self.add_compiled(wait, regex),
            Err(error) => self.has_news |= pending.outcome.set(Err(error)).is_ok(),
        }
    }

    /// Searches for `regex` from now on, and drops the filter, which lacks that pattern.
    pub(super) fn add_compiled(&mut self, wait: Weak<Wait>, regex: Regex) {
        self.searches.push(Search { wait, regex, time: Duration::ZERO });
        self.start_over();
    }

    /// Drops the waits that are over or cancelled, and says whether any is left.
    pub fn has_waits(&mut self) -> bool {
        let before = self.searches.len();
        self.searches.retain(|it| it.wait.upgrade().is_some_and(|it| it.outcome.get().is_none()));
        if self.searches.len() < before {
            self.start_over();
        }
        !self.searches.is_empty()
    }

    /// Whether any wait has got its outcome since the last call.
    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// Searches new output for every wait.
    pub fn search(&mut self, passage: &Passage) {
        let may_match = self.passes_filter(passage);
        let started = Instant::now();
        for search in &mut self.searches {
            let Some(wait) = search.wait.upgrade() else { continue };
            // A mark takes lines out, so the lines around them may match where the filter did not.
            if may_match || wait.mark.as_ref().is_some_and(|mark| passage.first < mark.cursor) {
                let started = Instant::now();
                if is_found(&wait, &search.regex, passage) {
                    self.has_news |= wait.outcome.set(Ok(())).is_ok();
                }
                search.time += started.elapsed();
            }
        }
        if may_match {
            self.unfiltered.add(started, passage);
        }
    }

    /// Searches what the terminal held for `waits` alone.
    pub fn search_history(&mut self, text: Text, waits: &[Weak<Wait>]) {
        let Text { first, lines, cursor_line, cursor_padding } = text;
        let cursors = cursor_line.checked_sub(first).and_then(|index| lines.get(index as usize));
        let prompt = cursors.filter(|_| cursor_padding > 0);
        let prompt = prompt.map(|line| format!("{line}{}", " ".repeat(cursor_padding)));
        let passage = Passage { first, text: lines.join("\n"), cursor_line, prompt };
        drop(lines);
        for search in self.searches.iter().filter(|it| waits.iter().any(|new| new.ptr_eq(&it.wait)))
        {
            if let Some(wait) = search.wait.upgrade()
                && is_found(&wait, &search.regex, &passage)
            {
                self.has_news |= wait.outcome.set(Ok(())).is_ok();
            }
        }
    }

    /// Fails a wait that takes many times as long as the typical one, to save the others.
    pub fn fail_costliest(&mut self, error: impl FnOnce() -> Error) {
        const OUTLIER: u32 = 8;
        self.searches.sort_by_key(|search| search.time);
        if let [others @ .., costliest] = &self.searches[..]
            && let Some(typical) = others.get(others.len() / 2)
            && costliest.time > (typical.time * OUTLIER).max(SET_AFTER)
            && let Some(wait) = costliest.wait.upgrade()
        {
            self.has_news |= wait.outcome.set(Err(error())).is_ok();
        }
    }

    fn start_over(&mut self) {
        self.filter = Filter::Unbuilt;
        self.unfiltered = Cost::default();
        self.searches.iter_mut().for_each(|search| search.time = Duration::ZERO);
    }

    /// False if no pattern occurs in `passage`.
    fn passes_filter(&mut self, passage: &Passage) -> bool {
        if matches!(self.filter, Filter::Unbuilt)
            && self.searches.len() >= SET_PATTERNS
            && self.unfiltered.time >= SET_AFTER + self.last_build
        {
            self.build_filter();
        }
        let Filter::Built(set, cost) = &mut self.filter else { return true };
        let started = Instant::now();
        let passes =
            set.is_match(&passage.text) || passage.prompt.iter().any(|it| set.is_match(it));
        cost.add(started, passage);
        if cost.bytes >= SET_TRIAL_BYTES && cost.per_byte() > self.unfiltered.per_byte() {
            self.filter = Filter::Rejected;
        }
        passes
    }

    /// Compiles all patterns into one set, or rejects the filter if that fails.
    pub(super) fn build_filter(&mut self) {
        let started = Instant::now();
        let patterns = self.searches.iter().map(|search| search.regex.as_str());
        let mut builder = RegexSetBuilder::new(patterns);
        let built =
            builder.multi_line(true).size_limit(SET_BYTES).dfa_size_limit(SET_BYTES).build();
        self.filter = built.map_or(Filter::Rejected, |set| Filter::Built(set, Cost::default()));
        self.last_build = started.elapsed();
    }
}

/// Whether `regex` occurs in the lines of `passage` that count for `wait`.
fn is_found(wait: &Wait, regex: &Regex, passage: &Passage) -> bool {
    let skipped = wait.from.saturating_sub(passage.first);
    let Some(text) =
        passage.text.splitn((skipped as usize).saturating_add(1), '\n').nth(skipped as usize)
    else {
        return false;
    };
    let first = passage.first + skipped;
    let prompt = passage.prompt.as_ref().filter(|_| passage.cursor_line >= first);
    match wait.mark.as_ref().filter(|mark| first < mark.cursor) {
        Some(mark) => {
            let lines = text.split('\n').map(str::to_owned).collect();
            let cursor_padding = prompt.map_or(0, |it| it.len() - it.trim_ascii_end().len());
            let cursor_line = passage.cursor_line;
            mark.is_followed_by(regex, &Text { first, lines, cursor_line, cursor_padding })
        }
        None => regex.is_match(text) || prompt.is_some_and(|prompt| regex.is_match(prompt)),
    }
}
