//! What to do about each kind of finding.

use crate::Code;

/// What `irdb explain` and SARIF's rules add to [`Code::meaning`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Help {
    /// What follows from it, or how it comes about.
    pub cause: &'static str,
    /// How to fix it.
    pub remedy: &'static str,
}

impl Code {
    /// `None` for a lint's code, which has only its meaning.
    pub fn help(self) -> Option<Help> {
        let help = match self {
            Code::Syntax => Help {
                cause: "Nothing more can be said of the function that holds it.",
                remedy: "Give irdb the compiler's output as it was written: whole, and not demangled.",
            },
            Code::UndefinedValue
            | Code::UndefinedBlock
            | Code::Redefinition
            | Code::NotDominated
            | Code::Invalid => Help {
                cause: "The compiler's own parser or verifier would reject the function.",
                remedy: "Mend the pass, generator or edit that wrote this IR. \
                     Given a pass log, `irdb check` names the first pass after which it is wrong.",
            },
            Code::UndefinedCallee => Help {
                cause: "LLVM's parser would reject the module, unless the callee is an intrinsic.",
                remedy: "Declare the function, or correct its name.",
            },
            Code::Leak => Help {
                cause: "SIL with ownership must end each lifetime exactly once on every path.",
                remedy: "Destroy the value, or end the borrow, on the path that is shown.",
            },
            Code::DoubleConsume | Code::UseAfterConsume => Help {
                cause: "Once consumed, it may already have been freed.",
                remedy: "Copy the value before it is first consumed, or consume it after its last use.",
            },
            Code::OutsideBorrow => Help {
                cause: "Only the scope keeps the borrowed value alive.",
                remedy: "End the borrow after its last use and before its owner ends, or copy the value.",
            },
            Code::StackNesting => Help {
                cause: "Freeing one slot frees all that were made after it.",
                remedy: "On every path, free the newest stack allocation first.",
            },
            Code::UninitRead => Help {
                cause: "The value is arbitrary, and the optimizer may assume that the read never happens.",
                remedy: "Set the variable, or the field that is named, before this read.",
            },
            Code::MaybeUninitRead => Help {
                cause: "It is a warning if irdb followed such a path, and a note if it could not tell.",
                remedy: "Set the variable on the path that is shown, or leave that path before the \
                     read. Often a call failed without writing its result, and went unchecked.",
            },
            Code::DeadStore => Help {
                cause: "It is harmless, but may show that a result is forgotten.",
                remedy: "Use the value, or remove the store. To wipe a secret, call a function \
                     that the optimizer must keep, such as `explicit_bzero`.",
            },
            Code::UseAfterFree => Help {
                cause: "By then the memory may belong to another object.",
                remedy: "Free the memory after its last use, or copy what is needed before freeing it. \
                     For a local variable, declare it in a scope that includes this use.",
            },
            Code::DoubleFree => Help {
                cause: "That corrupts the allocator, or frees another object.",
                remedy: "Let one owner free the memory, or set the pointer to null after the first free.",
            },
            Code::MemoryLeak => Help {
                cause: "The object can never be freed.",
                remedy: "On the path that is shown, free the object or hand it to an owner. \
                     Often that path is an early return after an error.",
            },
            Code::DanglingPointer => Help {
                cause: "The slot ends when the function returns, and the next call overwrites it.",
                remedy: "Let the caller provide the memory, or allocate it, or clear the pointer \
                     before returning.",
            },
            Code::NullDereference => Help {
                cause: "The program crashes there, or the optimizer removes a later test.",
                remedy: "Test the pointer, and leave the path that is shown if it is null.",
            },
            Code::UncheckedAllocation => Help {
                cause: "Many projects choose to crash when memory runs out.",
                remedy: "Test the result, or allocate through a function that ends the program if it fails.",
            },
            Code::ResourceLeak => Help {
                cause: "A process may have only so many open at once.",
                remedy: "On the path that is shown, close it or hand it to an owner.",
            },
            Code::GaveUp => Help {
                cause: "The findings that it has still hold, but there may be more.",
                remedy: "Split the function, or check it with a sanitizer.",
            },
            Code::UnusedIgnore => Help {
                cause: "It could hide a later mistake on that line.",
                remedy: "Remove the comment, or correct its code or its line. It belongs where the finding is shown.",
            },
            Code::Lint(_) => return None,
        };
        Some(help)
    }
}
