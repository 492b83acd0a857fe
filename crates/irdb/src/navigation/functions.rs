//! Where a function stands, and which others it names.

use irdb_ir::{TokenClass, Tokens};
use serde::{Deserialize, Serialize};

use crate::{FunctionId, Result, Snapshot, Span};

/// Where a function stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionSpans {
    /// From its first keyword through its closing brace.
    pub whole: Span,
    /// Its name in the header.
    pub name: Span,
}

impl Snapshot {
    /// Where a function and its name stand.
    pub fn function_spans(&self, function: FunctionId) -> Result<FunctionSpans> {
        let (_, segment) = self.db.world.store.function(function)?;
        let excerpt = self.excerpt(function.file, function.segment)?;
        let start = segment.piece.function.as_ref().map_or(0, |head| head.start as usize);
        let end = excerpt.text.trim_ascii_end().len();
        let name = self.span_in(function.file, function.segment, &segment.piece.symbols[0].name)?;
        Ok(FunctionSpans { whole: excerpt.span(start..end), name })
    }

    /// Each place where a function names another that the file defines, in text order.
    pub fn callees(&self, function: FunctionId) -> Result<Vec<(Span, FunctionId)>> {
        self.ask(function, |view| {
            let text = view.text();
            let dialect = view.file.dialect();
            let own_name = view.segment.piece.symbols[0].name.start;
            let mut callees = Vec::new();
            for (id, token) in text.map.tokens.iter() {
                if token.class == TokenClass::Global
                    && token.start != own_name
                    && let Some(key) = dialect.key_of(&text.text[token.range()], token.class)
                    && let Some(segment) = view.file.definition(key)
                {
                    callees.push((view.span(Tokens::one(id)), FunctionId { segment, ..function }));
                }
            }
            Ok(callees)
        })
    }
}
