//! Each kind of finding as a SARIF rule.

use serde_sarif::sarif::{MultiformatMessageString, ReportingConfiguration, ReportingDescriptor};

use super::{level, without_placeholders};
use crate::Code;

pub fn rule(code: Code) -> ReportingDescriptor {
    let text =
        |text: &str| MultiformatMessageString::builder().text(without_placeholders(text)).build();
    let (cause, remedy) = match help(code) {
        Some(Help { cause, remedy }) => (format!("{} {cause}", code.meaning()), remedy),
        None => (code.meaning().to_owned(), code.meaning()),
    };
    let default_level = serde_json::json!(level(code.severity()));
    ReportingDescriptor::builder()
        .id(code.name())
        .short_description(text(code.meaning()))
        .full_description(text(&cause))
        .help(text(remedy))
        .default_configuration(ReportingConfiguration::builder().level(default_level).build())
        .build()
}

struct Help {
    /// What follows from it, or how it comes about.
    cause: &'static str,
    remedy: &'static str,
}

/// A lint's rule has only its meaning.
fn help(code: Code) -> Option<Help> {
    let help = match code {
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
        Code::Lint(_) => return None,
    };
    Some(help)
}
