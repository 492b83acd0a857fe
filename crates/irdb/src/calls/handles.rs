//! The call graph as handles show it.

use irdb_ir::Meaning;

use super::index::Callers;
use super::{CallSite, Calls};
use crate::engine::Input;
use crate::{Callee, Function, FunctionId, Instruction, targets};

impl<'db> Function<'db> {
    /// The functions of the program that it calls directly, each once, in the order of their first calls.
    pub fn callees(self) -> Vec<Function<'db>> {
        self.handles(&self.db.pin(&Calls::Direct, self.id()).callees())
    }

    /// The same, with the [targets](Instruction::targets) of its indirect calls and the callbacks that it passes.
    pub fn possible_callees(self) -> Vec<Function<'db>> {
        self.handles(&self.db.pin(&Calls::All, self.id()).callees())
    }

    /// The functions of the program that call it directly, by the name of their file and then in text order.
    ///
    /// The first such request scans the whole program's text.
    pub fn callers(self) -> Vec<Function<'db>> {
        self.handles(self.db.pin(&Callers(Calls::Direct), self.id()))
    }

    /// The functions that have it among their [`Function::possible_callees`], in the same order.
    ///
    /// The first such request lowers every function of the program.
    pub fn possible_callers(self) -> Vec<Function<'db>> {
        self.handles(self.db.pin(&Callers(Calls::All), self.id()))
    }

    fn handles(self, functions: &[FunctionId]) -> Vec<Function<'db>> {
        functions.iter().filter_map(|&id| self.other(id)).collect()
    }
}

impl<'db> Instruction<'db> {
    /// Every function that an indirect call may reach or, for a call such as `qsort`'s, the callbacks that it is given.
    ///
    /// The first such request lowers every function of the program.
    pub fn targets(self) -> Vec<Callee<'db>> {
        let db = self.function().db;
        let mut all = Vec::new();
        for &target in self.call_site().map_or(&[][..], CallSite::targets) {
            match target {
                targets::Callee::Defined(id) => all.push(Callee::Defined(db.handle(id))),
                targets::Callee::Outside { file, name } => {
                    db.depend(Input::Declarations(file));
                    if let Some((_, symbol)) = db.file(file).symbol(name)
                        && let Meaning::Function { name, .. } = &symbol.meaning
                    {
                        all.push(Callee::Declared(name));
                    }
                }
            }
        }
        all
    }

    /// Whether [`Instruction::targets`] is known to be all of them.
    pub fn has_all_targets(self) -> bool {
        self.call_site().is_none_or(|site| site.is_complete)
    }

    fn call_site(self) -> Option<&'db CallSite> {
        self.function().syntax().statements[self.id].arguments?;
        let sites = self.function().db.pin(&Calls::All, self.function().id());
        Some(&sites.0[sites.position(self.id)?])
    }
}
