//! Rewrites a whole file, as a stream of parts.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::numbering::Renumbering;
use super::passes::{self, Outcome};
use super::{RewriteOptions, RewrittenPart, append_declarations, check_applies};
use crate::{Database, Error, FileId, FunctionId, Result, Snapshot};

impl Database {
    /// Rewrites a whole file in parallel and within the budget. `sink` gets all of its text, part by part
    /// and in order. The database is not changed.
    pub fn rewrite_file<E: From<Error> + Send>(
        &self,
        id: FileId,
        options: &RewriteOptions,
        mut sink: impl FnMut(RewrittenPart) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let file = self.db.world.store.file(id)?;
        check_applies(file, options)?;
        let rewriter = FileRewriter {
            options,
            renumbering: self.plan_numbering(id, options)?,
            declarations: Mutex::default(),
        };
        // Here an id stands for any segment, whether it is a function or not.
        let parts: Vec<_> =
            file.order.iter().map(|&segment| FunctionId { file: id, segment }).collect();
        let job = |snapshot: &Snapshot, part| Ok(rewriter.part(snapshot, part)?);
        self.sweep_apart(&parts, job, |id, mut part| {
            if Some(&id) == parts.last() {
                rewriter.add_declarations(&mut part);
            }
            sink(part)
        })
    }

    /// Text far from a function may name its blocks by number, so those functions are planned before any output.
    fn plan_numbering(&self, id: FileId, options: &RewriteOptions) -> Result<Renumbering> {
        let file = self.db.world.store.file(id)?;
        let names: BTreeSet<_> =
            file.segments.values().flat_map(|segment| &segment.piece.numbered_block_refs).collect();
        let segments = names.into_iter().filter_map(|&name| file.definition(name));
        let functions: Vec<_> = segments.map(|segment| FunctionId { file: id, segment }).collect();
        let job = |snapshot: &Snapshot, function| {
            snapshot.ask(function, |view| passes::run(view, &view.segment.read()?, options))
        };
        let mut renumbering = Renumbering::default();
        self.sweep_apart(&functions, job, |function, outcome| {
            if let Outcome::Rewritten(printed) = outcome {
                renumbering.add(file.segments[function.segment].piece.symbols[0].key, &printed);
            }
            Ok(())
        })?;
        Ok(renumbering)
    }
}

struct FileRewriter<'a> {
    options: &'a RewriteOptions,
    renumbering: Renumbering,
    /// Those that the rewritten functions need, and the file lacks.
    declarations: Mutex<BTreeSet<&'static str>>,
}

impl FileRewriter<'_> {
    fn part(&self, snapshot: &Snapshot, id: FunctionId) -> Result<RewrittenPart> {
        let (file, segment) = snapshot.db.world.store.function(id)?;
        // Lowering reads the same excerpt, so the disk is read once.
        let mut part = RewrittenPart {
            function: None,
            old: snapshot.db.excerpt(id.file, id.segment)?.text.clone(),
            new: None,
            refusal: None,
        };
        if segment.piece.function.is_some() {
            part.function = Some(id);
            match snapshot.ask(id, |view| passes::run(view, &part.old, self.options))? {
                Outcome::Unchanged => {}
                Outcome::Refused(why) => part.refusal = Some(why),
                Outcome::Rewritten(printed) => {
                    self.declarations.lock().extend(printed.declarations);
                    part.new = Some(printed.text);
                }
            }
        }
        if !segment.piece.numbered_block_refs.is_empty() {
            let followed = self.renumbering.follow(file, part.new.as_ref().unwrap_or(&part.old));
            part.new = (followed != part.old).then_some(followed);
        }
        Ok(part)
    }

    fn add_declarations(&self, last: &mut RewrittenPart) {
        let declarations = self.declarations.lock();
        if !declarations.is_empty() {
            append_declarations(last.new.get_or_insert_with(|| last.old.clone()), &*declarations);
        }
    }
}
