//! Finds a menu at the end of a page: numbered, marked with a pointer, or a row of buttons.

use std::ops::Range;

use berth_shared::limits::QUESTION_BYTES;

use super::page::{Page, Row};
use super::{Control, Dialog, Rules};

/// Parts a choice from the description that stands below it.
pub const DASH: char = '—';
/// What programs put before the selected choice, and before the others.
const POINTERS: [char; 8] = ['❯', '›', '>', '▶', '▸', '→', '●', '◉'];
const BULLETS: [char; 4] = ['○', '◯', '↑', '↓'];
/// Rows of text that may follow a menu, such as hints. With more, it has been left behind.
const ROWS_AFTER: usize = 6;
/// Rows that one choice may take, with its description.
const ROWS_PER_CHOICE: usize = 12;
/// Rows above a menu that are its question, where nothing shows how far that goes.
const ROWS_ABOVE: usize = 3;

/// A list of choices, as it stands on the page.
pub struct List {
    pub rows: Range<usize>,
    pub labels: Vec<String>,
    /// As shown before each label. Empty if they are not numbered.
    pub numbers: Vec<u32>,
    selected: Option<usize>,
}

/// One row, read as if it began a choice.
struct Item<'a> {
    is_pointed_at: bool,
    number: Option<u32>,
    /// Where the number starts, or else the label.
    start: usize,
    label_column: usize,
    label: &'a str,
}

/// The menu that a program which reads keys is showing. `rules` are those of an agent.
pub fn find(page: &Page, rules: Option<&Rules>) -> Option<Dialog> {
    let buttons = buttons(page, rules.map_or(&[], Rules::buttons));
    let is_side_by_side = buttons.is_some();
    let candidates = [buttons, numbered(page), pointed(page)];
    let list = candidates.into_iter().flatten().find(|list| {
        let after = page.rows[list.rows.end..].iter().filter(|row| !row.is_blank());
        // A menu that was answered stays on the screen, with a shell's prompt below it.
        let is_left_behind = page.shows_cursor
            && page.cursor_row >= list.rows.end
            && !page.rows[page.cursor_row].is_blank();
        (list.selected.is_some() || is_side_by_side)
            && after.count() <= ROWS_AFTER
            && (rules.is_some() || !is_left_behind)
    })?;
    let text = text_above(page, list.rows.start, rules);
    Some(match list.selected {
        Some(selected) => {
            let is_side_by_side = list.rows.len() == 1;
            Dialog {
                text,
                choices: list.labels,
                control: Control::Arrows { selected, is_side_by_side },
            }
        }
        None => Dialog { text, choices: Vec::new(), control: Control::Unknown },
    })
}

fn item(row: &Row) -> Option<Item<'_>> {
    let (at, content) = row.content();
    let is_pointed_at = content.starts_with(POINTERS);
    let unmarked = content.strip_prefix(POINTERS).or(content.strip_prefix(BULLETS));
    let rest = unmarked.unwrap_or(content).trim_start();
    let numbered = rest.split_once(' ').and_then(|(number, label)| {
        let number = number.strip_suffix(['.', ')'])?.parse().ok().filter(|it| *it < 100)?;
        Some((number, label.trim_start()))
    });
    let label = numbered.map_or(rest, |(_, label)| label);
    (!label.is_empty()).then(|| Item {
        is_pointed_at,
        number: numbered.map(|(number, _)| number),
        start: at + content.len() - rest.len(),
        label_column: row.column(at + content.len() - label.len()),
        label,
    })
}

/// The index of the one flag that is set.
fn only(flags: impl Iterator<Item = bool>) -> Option<usize> {
    let mut set = flags.enumerate().filter(|(_, flag)| *flag);
    set.next().filter(|_| set.next().is_none()).map(|(index, _)| index)
}

/// Whether the text of row `index` is there only because its first word did not fit the row above.
fn is_wrapped(page: &Page, index: usize) -> bool {
    /// Programs leave a margin, and a frame takes some columns.
    const MARGIN: usize = 4;
    let above = &page.rows[index - 1];
    let (at, content) = above.content();
    let word = page.rows[index].content().1.split(' ').next().unwrap_or_default();
    above.column(at + content.len()) + word.chars().count() + MARGIN >= page.cols
}

/// The last run of rows that are numbered one after the other.
pub fn numbered(page: &Page) -> Option<List> {
    let rows = page.rows.iter().enumerate().rev();
    let mut found =
        rows.filter_map(|(at, row)| Some((at, item(row).filter(|it| it.number.is_some())?)));
    let mut items = vec![found.next()?];
    for (at, item) in found {
        let (below, next) = &items[items.len() - 1];
        if item.number.map(|number| number + 1) != next.number || below - at > ROWS_PER_CHOICE {
            break;
        }
        items.push((at, item));
    }
    items.reverse();
    let mut end = 0;
    let mut labels = Vec::new();
    for (at, item) in &items {
        let mut label = item.label.to_owned();
        end = at + 1;
        while let Some(row) = page.rows.get(end)
            && let (start, more) = row.content()
            && !more.is_empty()
            && row.column(start) >= item.label_column
        {
            let is_description = end == at + 1 && !is_wrapped(page, end);
            label += &if is_description { format!(" {DASH} {more}") } else { format!(" {more}") };
            end += 1;
        }
        labels.push(label.split_whitespace().collect::<Vec<_>>().join(" "));
    }
    let highlighted = items.iter().map(|(at, item)| page.rows[*at].is_highlighted(item.start));
    (items.len() > 1).then(|| List {
        rows: items[0].0..end,
        labels,
        numbers: items.iter().filter_map(|(_, item)| item.number).collect(),
        selected: only(items.iter().map(|(_, item)| item.is_pointed_at)).or(only(highlighted)),
    })
}

/// The rows that are aligned with the last one that has a pointer. Quotes and shell prompts look
/// the same, so there must also be a question above them or a hint about keys below.
fn pointed(page: &Page) -> Option<List> {
    let items: Vec<_> = page.rows.iter().map(item).collect();
    let pointer =
        items.iter().rposition(|item| item.as_ref().is_some_and(|it| it.is_pointed_at))?;
    let column = items[pointer].as_ref()?.label_column;
    let is_sibling = |item: &&Option<Item<'_>>| {
        item.as_ref().is_some_and(|item| item.label_column == column && !item.is_pointed_at)
    };
    let start = pointer - items[..pointer].iter().rev().take_while(is_sibling).count();
    let end = pointer + 1 + items[pointer + 1..].iter().take_while(is_sibling).count();
    let (mut labels, mut selected) = (Vec::<String>::new(), None);
    for (at, item) in (start..).zip(&items[start..end]) {
        let label = item.as_ref()?.label;
        match labels.last_mut().filter(|_| at != pointer && is_wrapped(page, at)) {
            Some(last) => *last += &format!(" {label}"),
            None => labels.push(label.to_owned()),
        }
        selected = selected.or((at == pointer).then(|| labels.len() - 1));
    }
    let title = page.rows[..start].iter().rev().find(|row| !row.is_blank());
    let is_asked = title.is_some_and(|row| row.text().contains(['?', '◆']));
    let has_hint = page.rows[end..].iter().any(|row| {
        let text = row.text().to_lowercase();
        ["enter", "↑", "arrow"].iter().any(|word| text.contains(word))
    });
    let is_being_typed = page.shows_cursor && page.cursor_row == pointer;
    (labels.len() > 1 && (is_asked || has_hint) && !is_being_typed).then(|| List {
        rows: start..end,
        labels,
        numbers: Vec::new(),
        selected,
    })
}

/// The last row that begins with two or more buttons: the `known` labels, or words in `< >`.
fn buttons(page: &Page, known: &[String]) -> Option<List> {
    page.rows.iter().enumerate().rev().find_map(|(index, row)| {
        let (mut at, content) = row.content();
        let (mut labels, mut highlights) = (Vec::new(), Vec::new());
        for part in content.split("  ") {
            let (start, word) = (at + part.len() - part.trim_start().len(), part.trim());
            at += part.len() + 2;
            let bracketed = word.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
            let bracketed =
                bracketed.map(str::trim).filter(|it| it.starts_with(char::is_uppercase));
            match bracketed.or(known.iter().any(|label| label == word).then_some(word)) {
                Some(label) => labels.push(label.to_owned()),
                None if word.is_empty() => continue,
                None => break,
            }
            highlights.push(row.is_highlighted(start));
        }
        let selected = only(highlights.into_iter());
        let is_menu = labels.len() > 1 && (selected.is_some() || row.bar().is_some());
        is_menu.then(|| List { rows: index..index + 1, labels, numbers: Vec::new(), selected })
    })
}

/// The question that ends above row `end`: as far as its frame goes, or up to the row with which
/// the agent's dialogs begin, or else the paragraph.
pub fn text_above(page: &Page, end: usize, rules: Option<&Rules>) -> String {
    let above = &page.rows[..end];
    let bar = page.rows.get(end).and_then(Row::bar).map(|(at, _)| at);
    let framed = bar.map(|bar| {
        let inside = above.iter().rev().take_while(|row| row.bar().is_some_and(|it| it.0 == bar));
        let start = end - inside.count();
        // Some frames hang from their title.
        start - usize::from(start > 0 && above[start - 1].content().1.starts_with('◆'))
    });
    let known =
        || above.iter().rposition(|row| rules.is_some_and(|it| it.begins_dialog(row.text())));
    let paragraph = || {
        let last = above.iter().rposition(|row| !row.is_blank()).map_or(0, |at| at + 1);
        let rows = above[..last].iter().rev().take(ROWS_ABOVE).take_while(|row| !row.is_blank());
        let start = last - rows.count();
        start + above[start..last].iter().rposition(|row| row.text().starts_with('?')).unwrap_or(0)
    };
    let rows = above[framed.or_else(known).unwrap_or_else(paragraph)..].iter();
    let lines: Vec<_> = rows.map(|row| row.content().1).filter(|line| !line.is_empty()).collect();
    let text = lines.join("\n");
    match text.len().checked_sub(QUESTION_BYTES) {
        Some(excess @ 1..) => format!("…{}", &text[text.ceil_char_boundary(excess)..]),
        _ => text,
    }
}
