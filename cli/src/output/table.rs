//! Aligned columns. Every cell is escaped here, so no caller can forget to.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::escape;
use crate::tty;

const GAP: usize = 2;
/// No column is cut to less than this.
const NARROWEST: usize = 12;
/// Prose and paths, which are cut before any column is dropped.
const CUT_FIRST: [&str; 7] = ["TITLE", "MESSAGE", "DIRECTORY", "PATH", "FILES", "PROGRAM", "FROM"];
/// These are copied, and of no use in part. So is the first column, which names the row.
const NEVER_CUT: [&str; 4] = ["ID", "TERMINAL", "LINK", "ORIGIN"];

type Row = Vec<String>;

/// Lays out rows under a header, cut to fit if standard output is a window. With no rows it is empty.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Row>) -> String {
    table_dropping(header, &[], rows)
}

/// As [`table`]. If cutting prose and paths is not enough, it drops columns of `dispensable`, from
/// the first on.
pub fn table_dropping(
    header: &[&str],
    dispensable: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_none() {
        return String::new();
    }
    let header = header.iter().map(|&name| name.to_owned()).collect();
    let room = tty::window().map(|size| size.cols.into());
    align(std::iter::once(header).chain(rows), dispensable, room)
}

/// Names and their values, one pair to a line. An empty value is left out.
pub fn fields<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let given = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    align(given.map(|(name, value)| vec![name.to_owned(), value]), &[], None)
}

/// A column that is shown.
#[derive(Clone)]
struct Column<'a> {
    index: usize,
    name: &'a str,
    width: usize,
}

fn align(rows: impl Iterator<Item = Row>, dispensable: &[&str], room: Option<usize>) -> String {
    let rows: Vec<Row> = rows.map(|row| row.iter().map(|cell| escape(cell)).collect()).collect();
    let column = |(index, name)| {
        let cells = rows.iter().filter_map(|row: &Row| row.get(index));
        Column { index, name, width: cells.map(|cell: &String| cell.width()).max().unwrap_or(0) }
    };
    let header = rows.first().into_iter().flatten().map(String::as_str);
    let mut columns: Vec<_> = header.enumerate().map(column).collect();
    if let Some(room) = room {
        columns = fit(columns, dispensable, room);
    }
    let mut out = String::new();
    for row in &rows {
        let padded = |column: &Column| {
            let cell = cut(row.get(column.index).map_or("", String::as_str), column.width);
            format!("{cell}{}", " ".repeat(column.width.saturating_sub(cell.width()) + GAP))
        };
        out += columns.iter().map(padded).collect::<String>().trim_end();
        out.push('\n');
    }
    out
}

/// Cuts prose and paths, then drops columns, and at last cuts names too.
fn fit<'a>(mut whole: Vec<Column<'a>>, dispensable: &[&str], room: usize) -> Vec<Column<'a>> {
    let mut dispensable = dispensable.iter();
    loop {
        let mut columns = whole.clone();
        if narrow(&mut columns, room, |column| CUT_FIRST.contains(&column.name)) {
            return columns;
        }
        let Some(dropped) = dispensable.next() else {
            narrow(&mut columns, room, |it| it.index > 0 && !NEVER_CUT.contains(&it.name));
            return columns;
        };
        whole.retain(|column| column.name != *dropped);
    }
}

/// Takes from the widest columns that `may_cut` until a row fits. False if none can give more.
fn narrow(columns: &mut [Column], room: usize, may_cut: impl Fn(&Column) -> bool) -> bool {
    while columns.iter().map(|column| column.width + GAP).sum::<usize>() > room + GAP {
        let cuttable = columns.iter_mut().filter(|it| it.width > NARROWEST && may_cut(it));
        let Some(widest) = cuttable.max_by_key(|column| column.width) else { return false };
        widest.width -= 1;
    }
    true
}

/// A path keeps its end, and any other text its start.
fn cut(cell: &str, width: usize) -> String {
    let mut used = "…".width();
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= width
    };
    if cell.width() <= width {
        cell.to_owned()
    } else if cell.starts_with('/') {
        let end: Vec<_> = cell.chars().rev().take_while(fits).chain(['…']).collect();
        end.into_iter().rev().collect()
    } else {
        cell.chars().take_while(fits).chain(['…']).collect()
    }
}

#[cfg(test)]
mod tests {
    fn align<const N: usize>(rows: &[[&str; N]], room: Option<usize>) -> String {
        super::align(rows.iter().map(|row| row.map(String::from).to_vec()), &[], room)
    }

    #[test]
    fn columns_line_up_by_the_width_that_is_shown() {
        let rows = [["T", "N"], ["漢字", "1"], ["a\n", "2"]];
        assert_eq!(align(&rows, None), "T     N\n漢字  1\na\\n   2\n");
    }

    #[test]
    fn a_narrow_window_keeps_names_whole_and_the_ends_of_paths() {
        let rows = [
            ["NAME", "TITLE", "PATH"],
            ["an-id-of-some-length", "漢字漢字漢字漢字漢字", "/srv/projects/shop/api"],
        ];
        for room in [1, 48] {
            let table = align(&rows, Some(room));
            assert_eq!(
                table.lines().last(),
                Some("an-id-of-some-length  漢字漢字漢…   …ts/shop/api")
            );
        }
        assert_eq!(align(&rows, Some(66)), align(&rows, None));
    }
}
