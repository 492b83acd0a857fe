//! A struct that is freed while a field still owns something.
//!
//! ```c
//! void init(struct table *t) { t->keys = calloc(8, 8); t->bins = calloc(8, 8); }
//! void drop(struct table *t) { free(t->keys); free(t); }      // reported
//! ```

use irdb_analysis::paths::Resource;

use super::expressions::Wording;
use crate::ownership::DroppedField;
use crate::{Code, Function, Instruction, Lint, Report, ownership};

/// Reports the fields whose loss has this code.
pub(super) struct OwnedField(pub Code);

impl Lint for OwnedField {
    fn code(&self) -> Code {
        self.0
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        for DroppedField { disposal, owner } in ownership::dropped_fields(function) {
            let (code, what) = match owner.resource {
                Resource::Memory => (Code::MemoryLeak, "still owns what it points to"),
                _ => (Code::ResourceLeak, "may still be open"),
            };
            if code != self.0 {
                continue;
            }
            let mut wording = Wording::new(function);
            let field = wording.field_of_argument(disposal.inst, owner.offset, disposal.layout);
            let message = format!("this frees a struct while {field} {what}");
            let remark = report.add(Instruction::new(function, disposal.inst), message);
            remark.names = wording.finish();
            let evidence =
                [(Some(owner.filled), "fills"), (owner.freed.first().copied(), "releases")];
            for (place, verb) in evidence {
                let Some((witness, inst)) = place else { continue };
                let witness = function.db.handle(witness);
                let why = format!("`{}` {verb} the field here", witness.demangled());
                remark.related(Instruction::new(witness, inst), why);
            }
        }
    }
}
