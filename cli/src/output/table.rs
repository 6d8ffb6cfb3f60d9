//! Aligned columns. Every cell is escaped here, so no caller can forget to.

use unicode_width::UnicodeWidthStr;

use super::escape;

/// Lays out rows under a header. With no rows it is empty.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_none() {
        return String::new();
    }
    align(std::iter::once(header.iter().map(|&name| name.to_owned()).collect()).chain(rows))
}

/// Names and their values, one pair to a line. An empty value is left out.
pub fn fields<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let given = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    align(given.map(|(name, value)| vec![name.to_owned(), value]))
}

fn align(rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<_>> = rows.map(|row| row.iter().map(|cell| escape(cell)).collect()).collect();
    let widest =
        |column| rows.iter().filter_map(|row| row.get(column).map(|c: &String| c.width())).max();
    let widths: Vec<usize> = (0..).map_while(widest).collect();
    let mut out = String::new();
    for row in &rows {
        let padded = |(cell, width): (&String, &usize)| {
            format!("{cell}{}", " ".repeat(width - cell.width() + 2))
        };
        out += row.iter().zip(&widths).map(padded).collect::<String>().trim_end();
        out.push('\n');
    }
    out
}

#[cfg(test)]
mod tests {
    #[test]
    fn columns_line_up_by_the_width_that_is_shown() {
        let rows = [["漢字", "1"], ["a\n", "2"]].map(|row| row.map(String::from).to_vec());
        assert_eq!(super::table(&["T", "N"], rows), "T     N\n漢字  1\na\\n   2\n");
    }
}
