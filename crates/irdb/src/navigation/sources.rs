//! All that debug information says of a function.

use irdb_ir::{Op, VariablePart};

use crate::{FunctionId, Result, Snapshot, Source};

impl Snapshot {
    /// Where the header and each statement were written, in text order, less those of which nothing
    /// is known. A debug record is a statement too, and gives its variable.
    pub fn sources(&self, function: FunctionId) -> Result<Vec<Source>> {
        self.ask(function, |view| {
            let body = view.body()?;
            let mut sources = Vec::from_iter(view.source(Some(body.header), None));
            for inst in body.insts.values() {
                let variable = match inst.op {
                    Op::Debug(_) => Some(VariablePart { record: inst.tokens, bytes: None }),
                    _ => None,
                };
                sources.extend(view.source(Some(inst.tokens), variable));
            }
            Ok(sources)
        })
    }
}
