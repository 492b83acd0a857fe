//! Turns a record of a variable's address into records of its value.

use std::cell::OnceCell;
use std::io::Write;
use std::ops::Range;

use irdb_ir::{Arg, DebugKind, InstId, Module, NewOp, Op, Type};

use super::{Lines, Printer};
use crate::lexer::{Kind, Lexer, decimal};
use crate::metadata::{Node, location_of, record_arguments};

/// A `#dbg_declare`, or a call of `llvm.dbg.declare`.
pub(super) struct Record<'a> {
    is_call: bool,
    variable: Lexer<'a>,
    location: &'a [u8],
    /// The expression's operators and operands, up to its fragment.
    steps: Vec<String>,
    /// The offset and size, in bits, of the part of the variable that it locates.
    fragment: Option<(u64, u64)>,
    variable_bits: OnceCell<Option<u64>>,
    /// Whether some value record will speak of the variable.
    is_continued: bool,
}

/// The text of the metadata that starts at `lexer`.
fn metadata_text<'a>(lexer: &Lexer<'a>) -> &'a [u8] {
    let mut end = lexer.clone();
    _ = end.skip_metadata();
    &lexer.text[lexer.start..end.previous_end.max(lexer.start)]
}

impl<'a> Record<'a> {
    fn parse(text: &'a [u8], module: &dyn Module) -> Option<Self> {
        let arguments = record_arguments(text);
        let expression = Node::at(arguments.get(2)?, module)?;
        let mut steps: Vec<_> = expression
            .elements()
            .iter()
            .map(|step| String::from_utf8_lossy(step.slice()).into_owned())
            .collect();
        let fragment = match &steps[..] {
            [.., operator, offset, size] if operator == "DW_OP_LLVM_fragment" => {
                decimal(offset.as_bytes()).zip(decimal(size.as_bytes()))
            }
            _ => None,
        };
        steps.truncate(steps.len() - if fragment.is_some() { 3 } else { 0 });
        Some(Record {
            is_call: Lexer::new(text).kind != Kind::Record,
            variable: arguments[1].clone(),
            location: metadata_text(&location_of(text)?),
            steps,
            fragment,
            variable_bits: OnceCell::new(),
            is_continued: false,
        })
    }

    fn variable_bits(&self, module: &dyn Module) -> Option<u64> {
        *self.variable_bits.get_or_init(|| Node::at(&self.variable, module)?.variable_bits(module))
    }

    /// The expression under which a value stands for `bytes` at the record's address, if there is one.
    fn expression(
        &self,
        ty: &Type,
        bytes: &Range<u64>,
        is_whole_object: bool,
        module: &dyn Module,
    ) -> Option<String> {
        let (base, steps) = match &self.steps[..] {
            [operator, offset, rest @ ..] if operator == "DW_OP_plus_uconst" => {
                (decimal(offset.as_bytes())?, rest)
            }
            steps => (0, steps),
        };
        let start = bytes.start.checked_sub(base)?.checked_mul(8)?;
        let (mut operators, mut fragment) = (Vec::new(), self.fragment);
        match steps {
            [] if is_whole_object => {}
            [] => {
                let end = (bytes.end - base).checked_mul(8)?;
                let (offset, size) = match self.fragment {
                    Some(fragment) => fragment,
                    None => (0, self.variable_bits(module)?),
                };
                if end > size {
                    return None;
                }
                if start > 0 || end < size {
                    fragment = Some((offset + start, end - start));
                }
            }
            // The slot held the variable's address.
            [first, rest @ ..] if first == "DW_OP_deref" && start == 0 && ty.is_pointer() => {
                operators.extend(rest.iter().chain([first]).cloned())
            }
            _ => return None,
        }
        operators.extend(
            fragment.map(|(offset, size)| format!("DW_OP_LLVM_fragment, {offset}, {size}")),
        );
        Some(operators.join(", "))
    }
}

impl Printer<'_> {
    pub(super) fn read_records(&mut self) {
        for &inst in &self.plan.removed {
            if self.body[inst].op == Op::Debug(DebugKind::Address)
                && let Some(record) =
                    Record::parse(self.source.of(self.body[inst].tokens), self.module)
            {
                self.records.insert(inst, record);
            }
        }
        for new in self.plan.added.values() {
            if let NewOp::Describe { record, ref bytes, is_whole_object, .. } = new.op
                && let Some(record) =
                    self.records.get_mut(&record).filter(|record| !record.is_continued)
            {
                record.is_continued =
                    record.expression(&new.ty, bytes, is_whole_object, self.module).is_some();
            }
        }
    }

    pub(super) fn describe(
        &mut self,
        lines: &mut Lines,
        record: InstId,
        value: Arg,
        ty: &Type,
        bytes: &Range<u64>,
        is_whole_object: bool,
    ) {
        if let Some(expression) = self
            .records
            .get(&record)
            .and_then(|record| record.expression(ty, bytes, is_whole_object, self.module))
        {
            self.value_record(lines, record, value, ty, &expression);
        }
    }

    /// A variable that never gets a value is still listed by the debugger, as optimized out.
    pub(super) fn keep_variable(&mut self, lines: &mut Lines, record: InstId) {
        if let Some(Record { fragment, is_continued: false, .. }) = self.records.get(&record) {
            let expression = fragment.map_or(String::new(), |(offset, size)| {
                format!("DW_OP_LLVM_fragment, {offset}, {size}")
            });
            self.value_record(lines, record, Arg::Undefined, &Type::Int(8), &expression);
        }
    }

    fn value_record(
        &mut self,
        lines: &mut Lines,
        record: InstId,
        value: Arg,
        ty: &Type,
        expression: &str,
    ) {
        let Record { is_call, ref variable, location, .. } = self.records[&record];
        let (opening, comma, before_location, closing) = if is_call {
            ("call void @llvm.dbg.value(metadata ", ", metadata ", "), !dbg ", "")
        } else {
            ("  #dbg_value(", ", ", ", ", ")")
        };
        let out = &mut lines.text;
        out.extend_from_slice(opening.as_bytes());
        self.typed(out, value, ty);
        out.extend_from_slice(comma.as_bytes());
        out.extend_from_slice(metadata_text(variable));
        _ = write!(out, "{comma}!DIExpression({expression}){before_location}");
        out.extend_from_slice(location);
        out.extend_from_slice(closing.as_bytes());
        lines.end_statement();
        if is_call {
            self.require(
                b"@llvm.dbg.value",
                "declare void @llvm.dbg.value(metadata, metadata, metadata)",
            );
        }
    }
}
