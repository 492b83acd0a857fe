//! Rows of text with their columns lined up.

use irdb::render::plain;

pub type Row = Vec<String>;

/// One very wide cell does not push the others further apart than this.
const MAX_WIDTH: usize = 48;

pub fn heading(titles: &[&str]) -> Row {
    titles.iter().map(|&title| title.to_owned()).collect()
}

/// One line for each row. A column that is empty in all of them takes no room.
pub fn table(rows: &[Row], indent: &str) -> String {
    let widths = column_widths(rows);
    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (cell, &width) in row.iter().zip(&widths) {
            if width > 0 {
                line += &format!("{:width$}  ", plain(cell));
            }
        }
        text.extend([indent, line.trim_end(), "\n"]);
    }
    text
}

fn column_widths(rows: &[Row]) -> Vec<usize> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut widths = vec![0; columns];
    for row in rows {
        for (cell, width) in row.iter().zip(&mut widths) {
            let wanted = plain(cell).chars().count().min(MAX_WIDTH);
            *width = wanted.max(*width);
        }
    }
    widths
}
