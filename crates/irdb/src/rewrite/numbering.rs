//! Text outside a function can name its blocks by number, and must follow when they are renumbered.

use irdb_ir::{Printed, SymbolKey, TextEditor};
use irdb_store::File;
use rustc_hash::FxHashMap;

/// The old and new numbers in each function that was printed anew. The texts are not kept.
#[derive(Default)]
pub(crate) struct Renumbering(FxHashMap<SymbolKey, Printed>);

impl Renumbering {
    pub fn add(&mut self, function: SymbolKey, printed: &Printed) {
        let numbers = Printed { renumbered: printed.renumbered.clone(), ..Printed::default() };
        self.0.insert(function, numbers);
    }

    pub fn has(&self, function: &SymbolKey) -> bool {
        self.0.contains_key(function)
    }

    /// `text` with each block number that it takes from such a function brought up to date.
    pub fn follow(&self, file: &File, text: &[u8]) -> Vec<u8> {
        let mut editor = TextEditor::new(text, b"");
        for (function, digits) in file.dialect().metadata().block_refs(text) {
            if let Some(printed) = self.0.get(&function)
                && let Ok(old) = String::from_utf8_lossy(&text[digits.clone()]).parse()
                && let Some(new) = printed.new_number(old)
            {
                editor.replace(digits).extend(new.to_string().bytes());
            }
        }
        editor.finish()
    }
}
