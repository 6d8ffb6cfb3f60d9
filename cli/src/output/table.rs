//! Aligned columns. Every cell is escaped here, so no caller can forget to.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::escape;
use crate::tty;

const GAP: usize = 2;
/// No column is cut to less than this.
const NARROWEST: usize = 12;
/// Only these are cut. Ids, names and links are copied, and of no use in part.
const CUTTABLE: [&str; 5] = ["TITLE", "MESSAGE", "DIRECTORY", "PATH", "FILES"];

/// Lays out rows under a header, cut to fit if standard output is a window. With no rows it is empty.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_none() {
        return String::new();
    }
    let header = header.iter().map(|&name| name.to_owned()).collect();
    align(std::iter::once(header).chain(rows), tty::window().map(|size| size.cols.into()))
}

/// Names and their values, one pair to a line. An empty value is left out.
pub fn fields<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let given = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    align(given.map(|(name, value)| vec![name.to_owned(), value]), None)
}

fn align(rows: impl Iterator<Item = Vec<String>>, room: Option<usize>) -> String {
    let rows: Vec<Vec<_>> = rows.map(|row| row.iter().map(|cell| escape(cell)).collect()).collect();
    let widest =
        |column| rows.iter().filter_map(|row| row.get(column).map(|c: &String| c.width())).max();
    let mut widths: Vec<usize> = (0..).map_while(widest).collect();
    if let Some((room, header)) = room.zip(rows.first()) {
        narrow(&mut widths, header, room);
    }
    let mut out = String::new();
    for row in &rows {
        let padded = |(cell, width): (&String, &usize)| {
            let cell = cut(cell, *width);
            format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width()) + GAP))
        };
        out += row.iter().zip(&widths).map(padded).collect::<String>().trim_end();
        out.push('\n');
    }
    out
}

/// Takes from the widest columns until a row fits, or none can give more.
fn narrow(widths: &mut [usize], header: &[String], room: usize) {
    while widths.iter().map(|width| width + GAP).sum::<usize>() > room + GAP {
        let cuttable = widths
            .iter_mut()
            .zip(header)
            .filter(|(width, name)| **width > NARROWEST && CUTTABLE.contains(&name.as_str()));
        let Some(widest) = cuttable.map(|(width, _)| width).max() else { return };
        *widest -= 1;
    }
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
        super::align(rows.iter().map(|row| row.map(String::from).to_vec()), room)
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
