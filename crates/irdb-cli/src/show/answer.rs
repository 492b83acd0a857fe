//! One fact about one function, whatever its type, ready to be printed as JSON or as rows.

use irdb::facts::PerBlock;
use serde::Serialize;

use crate::table::Row;

pub trait Answer {
    fn write_json(&self, out: &mut Vec<u8>) -> serde_json::Result<()>;
    fn rows(&self) -> Vec<Row>;
}

struct WithRows<T, F> {
    value: T,
    rows: F,
}

impl<T: Serialize, F: Fn(&T) -> Vec<Row>> Answer for WithRows<T, F> {
    fn write_json(&self, out: &mut Vec<u8>) -> serde_json::Result<()> {
        serde_json::to_writer(out, &self.value)
    }

    fn rows(&self) -> Vec<Row> {
        (self.rows)(&self.value)
    }
}

/// An answer of any shape.
pub fn whole<T: Serialize + 'static>(
    value: T,
    rows: impl Fn(&T) -> Vec<Row> + 'static,
) -> Box<dyn Answer> {
    Box::new(WithRows { value, rows })
}

/// An answer with a row for each item.
pub fn per_item<T: Serialize + 'static>(
    items: Vec<T>,
    row: impl Fn(&T) -> Row + 'static,
) -> Box<dyn Answer> {
    whole(items, move |items| items.iter().map(&row).collect())
}

/// An answer with a row for each block: its name, then `cells`.
pub fn per_block<T: Serialize + 'static>(
    blocks: PerBlock<T>,
    cells: impl Fn(&T) -> Row + 'static,
) -> Box<dyn Answer> {
    whole(blocks, move |blocks| {
        let mut rows = Vec::new();
        for (name, entry) in blocks.iter() {
            let mut row = vec![name.to_owned()];
            row.extend(cells(entry));
            rows.push(row);
        }
        rows
    })
}
