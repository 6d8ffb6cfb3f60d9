//! Finds a question whose answer is typed at the cursor: a password, yes or no, or a number.

use super::page::Page;
use super::{Control, Dialog, Reads, menu};

/// How programs offer yes and no, in lower case, with the words to type.
const YES_OR_NO: [(&str, [&str; 2]); 6] = [
    ("[y/n", ["y", "n"]),
    ("(y/n", ["y", "n"]),
    ("[y,n", ["y", "n"]),
    ("[yes/no", ["yes", "no"]),
    ("(yes/no", ["yes", "no"]),
    ("(y)", ["y", "n"]),
];
/// Words of a prompt that asks for one of the numbers above it.
const CHOOSING: [&str; 7] = ["?", "choice", "choose", "select", "number", "option", "pick"];

/// The prompt that the cursor stands at.
pub fn find(page: &Page, reads: Reads) -> Option<Dialog> {
    // A question may end with a line break, and be answered on the next row.
    let is_below = page.before_cursor.trim().is_empty();
    let row = page.cursor_row.checked_sub(usize::from(is_below))?;
    let line = if is_below { page.rows[row].text() } else { &page.before_cursor }.trim();
    if line.is_empty() || !page.after_cursor().is_empty() {
        return None;
    }
    let lower = line.to_lowercase();
    let is_password = || {
        let ends = lower.trim_end_matches(['*', '•', ' ']).ends_with([':', '?', '›']);
        ends && ["password", "passphrase"].iter().any(|word| lower.contains(word))
    };
    let typed = |text: &str, choices: Vec<String>, answers: Vec<String>| {
        Some(Dialog { text: text.to_owned(), choices, control: Control::Typed(answers) })
    };
    let is_secret = match reads {
        Reads::HiddenLine => is_password() || (!is_below && line.ends_with(':')),
        Reads::Keys | Reads::Line => !is_below && is_password(),
        Reads::Nothing => return None,
    };
    if is_secret {
        let text = line.trim_end_matches(['*', '•', ' ']).to_owned();
        return Some(Dialog { text, choices: Vec::new(), control: Control::Secret });
    }
    if let Some((answers, rest)) = yes_or_no(&lower) {
        return match rest.trim_start_matches(['?', ':', '>', '›', ' ']) {
            "" => typed(line, vec!["Yes".into(), "No".into()], answers.map(Into::into).into()),
            // Someone has begun to type the answer.
            begun if begun.len() <= "yes".len() && !is_below => typed(line, Vec::new(), Vec::new()),
            _ => None,
        };
    }
    if reads == Reads::Keys {
        // A line editor's question is the last thing on the screen, which a line in a file is not.
        let is_last = page.shows_cursor && page.cursor_row + 1 == page.rows.len();
        return typed(line, Vec::new(), Vec::new())
            .filter(|_| is_last && page.before_cursor.ends_with("? "));
    }
    if is_below {
        return None;
    }
    let is_choosing = line.ends_with(['?', ':']) && CHOOSING.iter().any(|it| lower.contains(it));
    match menu::numbered(page)
        .filter(|list| is_choosing && (row.saturating_sub(1)..=row).contains(&list.rows.end))
    {
        Some(list) => {
            let text = format!("{}\n{line}", menu::text_above(page, list.rows.start, None));
            typed(text.trim(), list.labels, list.numbers.iter().map(u32::to_string).collect())
        }
        None if line.ends_with('?') => typed(line, Vec::new(), Vec::new()),
        None => None,
    }
}

/// The words for yes and no, and what follows the offer of them.
fn yes_or_no(line: &str) -> Option<([&'static str; 2], &str)> {
    YES_OR_NO.iter().find_map(|(offer, answers)| {
        let (_, rest) = line[line.rfind(offer)?..].rsplit_once([']', ')'])?;
        Some((*answers, rest))
    })
}
