//! A struct that is freed while a field still owns something.
//!
//! ```c
//! void init(struct table *t) { t->bins = calloc(8, 8); }     // so `bins` owns what it points to
//! void drop(struct table *t) { t->count = 0; free(t); }      // reported
//! ```

use crate::ownership::DroppedField;
use crate::{Code, Function, Instruction, Lint, Report, ownership};

pub(super) struct OwnedField;

impl Lint for OwnedField {
    fn code(&self) -> Code {
        Code::MemoryLeak
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        for DroppedField { free, witness, field } in ownership::dropped_fields(function) {
            let message = format!(
                "this frees a struct whose field at byte {} still owns what it points to",
                field.offset
            );
            let why = format!("`{}` treats the field as an owner here", witness.demangled());
            report
                .add(Instruction::new(function, free), message)
                .related(Instruction::new(witness, field.inst), why);
        }
    }
}
