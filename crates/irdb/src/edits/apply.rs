//! Applies a batch of edits: all of it, or none.
//!
//! Each function is edited in two steps. Insertions and replacements are spliced into its text,
//! which disturbs no number, since new values have names. Deletions then go through a [`Plan`], as a
//! pass's do, which renumbers what is left. The result is checked as an input would be.

use irdb_analysis::control::Cfg;
use irdb_analysis::def_use::def_use;
use irdb_analysis::verify::flow_errors;
use irdb_ir::{
    Body, Framing, FunctionText, InstId, Op, Plan, Printed, Problem, SourceMap, TextEditor, Traits,
};
use irdb_store::{File, SegmentKey, Update};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Edits, FunctionEdits, Splice};
use crate::error::catch;
use crate::rewrite::numbering::Renumbering;
use crate::rewrite::{append_declarations, check_is_module};
use crate::{Change, Database, Error, Result};

impl Database {
    /// Applies a batch of edits as one change.
    ///
    /// If an edit makes no sense, or an edited function would have an error, this is
    /// [`Error::InvalidEdit`]. If a function has changed since its handles were made, it is
    /// [`Error::Stale`]. Either way the file is left as it was.
    pub fn apply(&mut self, edits: Edits) -> Result<Change> {
        if let Some(mistake) = edits.mistake {
            return Err(Error::InvalidEdit(mistake));
        }
        let file = self.db.world.store.file(edits.file)?;
        check_is_module(file)?;
        let mut texts = Vec::from_iter(new_texts(file, &edits)?);
        // From the end, so that the places of the others hold.
        texts.sort_unstable_by_key(|&(key, _)| std::cmp::Reverse(file.segments[key].index));
        let texts: Vec<_> =
            texts.into_iter().map(|(key, text)| (file.segments[key].index, text)).collect();
        self.update(edits.file, |file| {
            let mut update = Update::default();
            for (index, text) in texts {
                update.append(file.replace_segments(index..index + 1, &text)?);
            }
            update
                .changed
                .sort_unstable_by_key(|&key| file.segments.get(key).map(|segment| segment.index));
            update.changed.dedup();
            Ok(update)
        })
    }
}

/// The text of each segment that the batch changes.
fn new_texts(file: &File, edits: &Edits) -> Result<FxHashMap<SegmentKey, Vec<u8>>> {
    let edited: Vec<Result<_>> = edits
        .functions
        .par_iter()
        .map(|(id, edits)| Ok((id.segment, catch(|| edit_function(file, id.segment, edits))?)))
        .collect();
    let mut texts = FxHashMap::default();
    let mut renumbering = Renumbering::default();
    let mut declarations = edits.declarations.clone();
    for result in edited {
        let (key, printed) = result?;
        if !printed.renumbered.is_empty() {
            renumbering.add(file.segments[key].piece.symbols[0].key, &printed);
        }
        declarations.extend(printed.declarations.iter().map(|&text| text.to_owned()));
        texts.insert(key, printed.text);
    }
    for (key, segment) in file.in_order() {
        if segment.piece.numbered_block_refs.iter().any(|name| renumbering.has(name)) {
            let text = current_text(file, key, &mut texts)?;
            *text = renumbering.follow(file, text);
        }
    }
    let declarations = missing_declarations(file, declarations)?;
    if !declarations.is_empty() {
        let Some(&last) = file.order.last() else {
            return Err(Error::InvalidEdit("the file is empty".into()));
        };
        append_declarations(current_text(file, last, &mut texts)?, declarations);
    }
    Ok(texts)
}

fn current_text<'t>(
    file: &File,
    key: SegmentKey,
    texts: &'t mut FxHashMap<SegmentKey, Vec<u8>>,
) -> Result<&'t mut Vec<u8>> {
    let unchanged = file.segments[key].read()?;
    Ok(texts.entry(key).or_insert_with(|| unchanged.into_owned()))
}

/// The first declaration of each name that the file lacks.
fn missing_declarations(file: &File, declarations: Vec<String>) -> Result<Vec<String>> {
    let mut names = FxHashSet::default();
    let mut missing = Vec::new();
    for text in declarations {
        let refuse = |why: &str| Err(Error::InvalidEdit(format!("in `{text}`: {why}")));
        let pieces = file.dialect().split(text.as_bytes(), Framing::Module);
        if let Some(error) = pieces.iter().flat_map(|piece| &piece.errors).next() {
            return refuse(&error.message);
        }
        let [piece] = &pieces[..] else { return refuse("expected one declaration") };
        let ([symbol], None) = (&piece.symbols[..], &piece.function) else {
            return refuse("expected one declaration");
        };
        if file.symbol(symbol.key).is_none() && names.insert(symbol.key) {
            missing.push(text);
        }
    }
    Ok(missing)
}

fn edit_function(file: &File, key: SegmentKey, edits: &FunctionEdits) -> Result<Printed> {
    let segment = file
        .segments
        .get(key)
        .filter(|segment| segment.hash == edits.text_hash)
        .ok_or(Error::Stale)?;
    let refuse =
        |why: String| Error::InvalidEdit(format!("in `{}`: {why}", segment.function_name()));
    let broken = |problem: &Problem| refuse(problem.message.clone());
    let module = file.module();
    let reader = &file.symbols.reader;
    let unwritable = || refuse(format!("{} cannot be edited", file.language));
    let printer = reader.printer().ok_or_else(unwritable)?;

    let Spliced { text, deletions } = splice(file, &segment.read()?, edits).map_err(refuse)?;
    let mut body = reader.lower(&text, &module);
    let mut printed = Printed { text, ..Printed::default() };
    if body.traits.contains(Traits::FIXED_USE_ORDER) {
        return Err(refuse("its text has uselistorder directives".into()));
    }
    if !deletions.is_empty() && crate::queries::has_graph(&body) {
        let map = SourceMap { tokens: file.dialect().tokens(&printed.text).into() };
        let plan = deletion_plan(&body, &map, &deletions).map_err(refuse)?;
        printed =
            printer.print(FunctionText { text: &printed.text, map: &map }, &body, &plan, &module);
        body = reader.lower(&printed.text, &module);
    }
    if let Some(problem) = body.problems.first() {
        return Err(broken(problem));
    }
    if let Some(problem) = flow_errors(&body, &Cfg::new(&body), || def_use(&body)).first() {
        return Err(broken(problem));
    }
    Ok(printed)
}

/// A function's text with its insertions and replacements.
struct Spliced {
    text: Vec<u8>,
    /// Where the instructions to delete start in it, sorted.
    deletions: Vec<usize>,
}

/// What happens at one offset, in the order in which it must.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event<'e> {
    After { instruction_start: usize, nth: usize, statement: &'e str },
    Before { nth: usize, statement: &'e str },
    Delete,
    Replace { end: usize, text: &'e str },
}

fn splice(file: &File, old: &[u8], edits: &FunctionEdits) -> Result<Spliced, String> {
    let mut events: Vec<_> = edits.deletions.iter().map(|&start| (start, Event::Delete)).collect();
    for (nth, splice) in edits.splices.iter().enumerate() {
        events.push(match splice {
            Splice::Before(start, statement) => (*start, Event::Before { nth, statement }),
            Splice::After(bytes, statement) => {
                (bytes.end, Event::After { instruction_start: bytes.start, nth, statement })
            }
            Splice::Replace(bytes, text) => (bytes.start, Event::Replace { end: bytes.end, text }),
        });
    }
    events.sort_unstable();
    events.dedup();

    let mut editor = TextEditor::new(old, file.dialect().description().comment_marker.as_bytes());
    let mut deletions = Vec::new();
    let mut replaced_up_to = 0;
    for (offset, event) in events {
        if offset < replaced_up_to {
            return Err("two edits change the same text".into());
        }
        match event {
            Event::Before { statement, .. } => {
                let indent = editor.indentation(offset).unwrap_or(b"");
                editor.insert_statement(offset, indent, statement.as_bytes());
            }
            Event::After { instruction_start, statement, .. } => {
                editor.append_statement(instruction_start..offset, statement.as_bytes());
            }
            Event::Delete => deletions.push(editor.replace(offset..offset).len()),
            Event::Replace { end, text } => {
                editor.replace(offset..end).extend(text.bytes());
                replaced_up_to = end;
            }
        }
    }
    Ok(Spliced { text: editor.finish(), deletions })
}

fn deletion_plan(body: &Body, map: &SourceMap, starts: &[usize]) -> Result<Plan, String> {
    let is_deleted =
        |inst: InstId| starts.binary_search(&map.bytes(body[inst].tokens).start).is_ok();
    let removed: Vec<_> = body.inst_ids().filter(|&inst| is_deleted(inst)).collect();
    let uses = def_use(body);
    for value in removed.iter().flat_map(|&inst| body[inst].results.iter()) {
        // A dialect that can tell the debugger that a value is gone does so as it prints.
        let may_lose = |inst: InstId| matches!(body[inst].op, Op::Debug(_));
        if uses[value].iter().any(|usage| !is_deleted(usage.inst) && !may_lose(usage.inst)) {
            return Err(format!("{} is deleted, and still used", body.quote(value)));
        }
    }
    Ok(Plan { removed, ..Plan::default() })
}
