//! Gives a name a new spelling, unless that would change what the text means.

use irdb_ir::{SymbolKey, TextEditor, TokenClass, cancellation};

use super::find::Target;
use super::spelling::{bare_typed, sigil_of};
use super::{Mention, NameKind, Reach};
use crate::view::View;
use crate::{Error, FileId, Position, Result, Snapshot, TextEdit, queries};

impl Snapshot {
    /// The edits that give the name at a position a new spelling, which may come with or without
    /// its sigil.
    ///
    /// A name that is taken or cannot be spelled is [`Error::Unsupported`].
    pub fn rename(&self, id: FileId, position: Position, new_name: &str) -> Result<Vec<TextEdit>> {
        let refuse =
            |why: &str| Err(Error::Unsupported(format!("cannot rename to `{new_name}`: {why}")));
        let dialect = self.db.world.store.file(id)?.dialect();
        if dialect.editing().is_none() {
            return refuse(&format!("{} cannot be edited", dialect.description().title));
        }
        let Some(found) = self.find_name(id, position)? else {
            return refuse("there is no name here");
        };
        let class = token_class(found.kind);
        let Some(name) = dialect.spelling().spell(&bare_typed(dialect, new_name), class) else {
            return refuse("this kind of name cannot be spelled so");
        };

        let mentions = self.references(id, position, Reach::File)?;
        let edits = self.cancellable(|| {
            let mut edits = Vec::new();
            let mut spelled = None;
            for Mention { span, .. } in mentions {
                cancellation::poll();
                // Only a block's mentions differ: its label has no sigil.
                if spelled.is_none() || found.kind == NameKind::Block {
                    let old = self.text(id, span.start..span.end)?;
                    spelled = Some(format!("{}{name}", sigil_of(dialect, &old)));
                }
                edits.extend(spelled.clone().map(|text| TextEdit { span, text }));
            }
            Ok(edits)
        })?;
        let obstacle = match found.target {
            Target::Module { key, .. } => {
                self.module_obstacle(id, key, class, &edits)?.map(String::from)
            }
            Target::Local { function, .. } => {
                self.ask(function, |view| Ok(local_obstacle(view, &edits)))?
            }
        };
        match obstacle {
            Some(why) => refuse(&why),
            None => Ok(edits),
        }
    }

    /// Why the top-level name `old` cannot be renamed by `edits`.
    fn module_obstacle(
        &self,
        id: FileId,
        old: SymbolKey,
        class: TokenClass,
        edits: &[TextEdit],
    ) -> Result<Option<&'static str>> {
        if let Some(definition) = self.symbol_span(id, old)?
            && !edits.iter().any(|edit| edit.span == definition)
        {
            return Ok(Some("its definition would keep the old name"));
        }
        let dialect = self.db.world.store.file(id)?.dialect();
        if let Some(edit) = edits.first()
            && let Some(new) = dialect.key_of(edit.text.as_bytes(), class)
            && new != old
            && self.symbol_span(id, new)?.is_some()
        {
            return Ok(Some("that name is taken"));
        }
        Ok(None)
    }
}

fn token_class(kind: NameKind) -> TokenClass {
    match kind {
        NameKind::Metadata => TokenClass::Metadata,
        NameKind::AttributeGroup => TokenClass::AttributeGroup,
        NameKind::Function | NameKind::Global => TokenClass::Global,
        NameKind::Value | NameKind::Block | NameKind::Type => TokenClass::Local,
    }
}

/// Why a value or block cannot be renamed by `edits`.
///
/// The renamed function is lowered to find out: the name may be taken, and naming a numbered value
/// shifts the numbers of those that the text leaves unnamed.
fn local_obstacle(view: &View<'_>, edits: &[TextEdit]) -> Option<String> {
    let excerpt = view.excerpt();
    let whole = excerpt.span(0..excerpt.text.len());
    let mut editor = TextEditor::new(&excerpt.text, b"");
    for edit in edits {
        cancellation::poll();
        if whole.start <= edit.span.start && edit.span.end <= whole.end {
            let bytes = excerpt.offset(edit.span.start)..excerpt.offset(edit.span.end);
            editor.replace(bytes).extend(edit.text.bytes());
        }
    }
    let old = queries::body(view.db, view.function);
    let new = view.file.symbols.reader.lower(&editor.finish(), &view.module);
    if let Some(problem) = new.problems.get(old.problems.len()) {
        return Some(problem.message.clone());
    }
    if old.problems.is_empty() && (new.operands != old.operands || new.edges != old.edges) {
        return Some("unnamed values would be numbered differently".into());
    }
    None
}
