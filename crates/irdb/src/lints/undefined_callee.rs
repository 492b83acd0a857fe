//! Calls of a name that a whole module neither defines nor declares, which is most likely misspelt.

use crate::engine::Input;
use crate::{Callee, Code, Function, Instruction, Lint, Report};

pub(super) struct UndefinedCallee;

impl Lint for UndefinedCallee {
    fn code(&self) -> Code {
        Code::UndefinedCallee
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        let calls = &function.body().machine.undeclared_calls;
        if calls.is_empty() {
            return;
        }
        let file = function.id().file;
        function.db.depend(Input::IsWholeModule(file));
        if !function.db.file(file).is_whole_module() {
            return;
        }
        for &call in calls {
            let call = Instruction::new(function, call);
            if let (Some(Callee::Declared(name)), Some(callee)) =
                (call.callee(), call.operands().next())
            {
                report.add(callee, format!("this module neither defines nor declares `@{name}`"));
            }
        }
    }
}
