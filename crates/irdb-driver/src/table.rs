//! Rows of text with their columns lined up.

use irdb::render::plain;

pub type Row = Vec<String>;

/// One very wide cell does not push the others further apart than this.
const MAX_WIDTH: usize = 48;

pub fn heading(titles: &[&str]) -> Row {
    titles.iter().map(|&title| title.to_owned()).collect()
}

/// One line for each row.
pub fn table(rows: &[Row], indent: &str) -> String {
    let mut columns = Columns::default();
    for row in rows {
        columns.fit(row);
    }
    rows.iter().map(|row| columns.line(row, indent)).collect()
}

/// The layout of a table. A column that is empty in all rows takes no room.
#[derive(Default)]
pub struct Columns {
    widths: Vec<usize>,
}

impl Columns {
    /// Makes room for a row. Every row must be fitted before the first line is made.
    pub fn fit(&mut self, row: &Row) {
        self.widths.resize(self.widths.len().max(row.len()), 0);
        for (cell, width) in row.iter().zip(&mut self.widths) {
            if *width < MAX_WIDTH {
                *width = plain(cell).chars().take(MAX_WIDTH).count().max(*width);
            }
        }
    }

    pub fn line(&self, row: &Row, indent: &str) -> String {
        let mut cells = String::new();
        for (cell, &width) in row.iter().zip(&self.widths) {
            if width > 0 {
                cells += &format!("{:width$}  ", plain(cell));
            }
        }
        [indent, cells.trim_end(), "\n"].concat()
    }
}
