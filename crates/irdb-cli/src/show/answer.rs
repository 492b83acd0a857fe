//! One fact about one function, whatever its type, ready to be printed as JSON or as rows.

use std::io::{self, BufWriter, Write};

use irdb::facts::PerBlock;
use irdb::{Block, Error, Function};
use irdb_driver::table::Row;
use serde::{Serialize, Serializer};

use super::facts::Question;

pub type RowVisitor<'a> = &'a mut dyn FnMut(Row) -> io::Result<()>;

pub trait Answer {
    fn write_json(&self, of: &Question<'_>, out: &mut dyn Write) -> irdb::Result<()>;

    /// Stops at the visitor's first error.
    fn visit_rows(&self, of: &Question<'_>, visit: RowVisitor<'_>) -> irdb::Result<()>;

    /// Whether it is made while it is printed, because it can be far larger than its function.
    fn is_streamed(&self) -> bool {
        true
    }
}

/// An answer of any shape.
pub fn whole<T: Serialize + 'static>(
    value: T,
    rows: impl Fn(&T) -> Vec<Row> + 'static,
) -> Box<dyn Answer> {
    Box::new(Whole { value, rows })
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
        blocks.iter().map(|(name, entry)| block_row(name.into(), cells(entry))).collect()
    })
}

/// As [`per_item`], but with one item in memory at a time.
pub fn streamed_items<T: Serialize + 'static>(
    items: Items<T>,
    row: fn(&T) -> Row,
) -> Box<dyn Answer> {
    Box::new(StreamedItems { items, row })
}

/// As [`per_block`], but with one block's entry in memory at a time.
pub fn streamed_blocks<T: Serialize + 'static>(
    entry: fn(Block<'_>) -> T,
    cells: fn(&T) -> Row,
) -> Box<dyn Answer> {
    Box::new(StreamedBlocks { entry, cells })
}

struct Whole<T, F> {
    value: T,
    rows: F,
}

impl<T: Serialize, F: Fn(&T) -> Vec<Row>> Answer for Whole<T, F> {
    fn write_json(&self, _: &Question<'_>, out: &mut dyn Write) -> irdb::Result<()> {
        as_json(out, |json| self.value.serialize(json)).map_err(Error::Write)
    }

    fn visit_rows(&self, _: &Question<'_>, visit: RowVisitor<'_>) -> irdb::Result<()> {
        (self.rows)(&self.value).into_iter().try_for_each(visit).map_err(Error::Write)
    }

    fn is_streamed(&self) -> bool {
        false
    }
}

type Items<T> = for<'db> fn(Function<'db>) -> Box<dyn Iterator<Item = T> + 'db>;

struct StreamedItems<T> {
    items: Items<T>,
    row: fn(&T) -> Row,
}

impl<T: Serialize> Answer for StreamedItems<T> {
    fn write_json(&self, of: &Question<'_>, out: &mut dyn Write) -> irdb::Result<()> {
        walk(of, |function| as_json(out, |json| json.collect_seq((self.items)(function))))
    }

    fn visit_rows(&self, of: &Question<'_>, visit: RowVisitor<'_>) -> irdb::Result<()> {
        walk(of, |function| (self.items)(function).try_for_each(|item| visit((self.row)(&item))))
    }
}

struct StreamedBlocks<T> {
    entry: fn(Block<'_>) -> T,
    cells: fn(&T) -> Row,
}

impl<T: Serialize> Answer for StreamedBlocks<T> {
    fn write_json(&self, of: &Question<'_>, out: &mut dyn Write) -> irdb::Result<()> {
        walk(of, |function| {
            let entries = function.blocks().map(|block| (block.name(), (self.entry)(block)));
            as_json(out, |json| json.collect_map(entries))
        })
    }

    fn visit_rows(&self, of: &Question<'_>, visit: RowVisitor<'_>) -> irdb::Result<()> {
        walk(of, |function| {
            for block in function.blocks() {
                visit(block_row(block.name(), (self.cells)(&(self.entry)(block))))?;
            }
            Ok(())
        })
    }
}

type Json<'a> = serde_json::Serializer<BufWriter<&'a mut dyn Write>>;

/// JSON is written a few bytes at a time, and the buffer spares a virtual call for each.
fn as_json<'a>(
    out: &'a mut dyn Write,
    write: impl FnOnce(&mut Json<'a>) -> serde_json::Result<()>,
) -> io::Result<()> {
    let mut json = serde_json::Serializer::new(BufWriter::new(out));
    write(&mut json)?;
    json.into_inner().into_inner()?;
    Ok(())
}

/// Writes from a handle on the function that is asked about.
pub fn walk(
    of: &Question<'_>,
    write: impl FnOnce(Function<'_>) -> io::Result<()>,
) -> irdb::Result<()> {
    of.snapshot.inspect(of.function, write)?.map_err(Error::Write)
}

fn block_row(name: String, mut cells: Row) -> Row {
    cells.insert(0, name);
    cells
}
