//! The kinds of finding.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};

use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Severity;

macro_rules! codes {
    ($($variant:ident, $name:literal, $severity:ident, $meaning:literal;)*) => {
        /// The kind of a finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $meaning] $variant,)*
            /// That of a [`crate::Lint`] with no variant of its own. [`Code::lint`] makes one.
            Lint(Rule),
        }

        impl Code {
            pub(crate) const NAMED: &[Code] = &[$(Code::$variant),*];

            fn rule(self) -> Rule {
                match self {
                    $(Code::$variant => Rule { name: $name, severity: Severity::$severity, meaning: $meaning },)*
                    Code::Lint(rule) => rule,
                }
            }
        }
    };
}

codes! {
    Syntax, "syntax", Error, "The text is not IR, is cut short, or has a type that contains itself.";
    UndefinedValue, "undefined-value", Error, "A value is used and never defined.";
    UndefinedBlock, "undefined-block", Error, "A block is named and never defined.";
    Redefinition, "redefinition", Error, "A name is defined twice.";
    NotDominated, "not-dominated", Error, "A value is used where its definition may not have run.";
    Leak, "leak", Error, "An owned value, borrow scope or initialized memory is not cleaned up on some path.";
    DoubleConsume, "double-consume", Error, "A value or memory is consumed, or a borrow scope ended, twice.";
    UseAfterConsume, "use-after-consume", Error, "A value or memory is used after it is consumed.";
    OutsideBorrow, "outside-borrow", Error, "A borrowed value is used outside its scope, or its owner ends inside it.";
    StackNesting, "stack-nesting", Error, "Stack allocations are not freed in the opposite order to their making.";
    UninitRead, "uninit-read", Warning, "A read of local memory, no byte of which any path has written.";
    MaybeUninitRead, "maybe-uninit-read", Note, "A read of local memory that some paths leave unwritten.";
    DeadStore, "dead-store", Note, "A store to local memory that no path reads.";
    UnusedIgnore, "unused-ignore", Note, "An `irdb: ignore[...]` comment accepts nothing.";
    Invalid, "invalid", Error, "An instruction breaks a rule of the IR, such as on types, casts or phis.";
    UndefinedCallee, "undefined-callee", Warning, "A whole module calls a function that it neither defines nor declares.";
    UseAfterFree, "use-after-free", Warning, "Memory is used after it is freed, or after its scope ends.";
    DoubleFree, "double-free", Warning, "Memory is freed twice.";
    MemoryLeak, "memory-leak", Warning, "A path that returns loses the last pointer to a heap object.";
    DanglingPointer, "dangling-pointer", Warning, "A stack address or a freed pointer is returned, or a stack address is left where the caller can reach it.";
    NullDereference, "null-dereference", Warning, "A path uses a pointer that is null there.";
    UncheckedAllocation, "unchecked-allocation", Note, "The result of an allocation is used without a test for null.";
    ResourceLeak, "resource-leak", Warning, "A path that returns loses an open stream, directory or descriptor.";
    GaveUp, "gave-up", Note, "Not all paths of a function were followed.";
}

/// What [`Code::lint`] was given. Two with the same name are equal.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    name: &'static str,
    severity: Severity,
    meaning: &'static str,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Rule) -> bool {
        self.name == other.name
    }
}

impl Eq for Rule {}

impl Hash for Rule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Code {
    /// A code for a lint of one's own, with a name such as `unchecked-malloc` and one sentence on what it means.
    pub const fn lint(name: &'static str, severity: Severity, meaning: &'static str) -> Code {
        Code::Lint(Rule { name, severity, meaning })
    }

    /// The name that output uses, such as `uninit-read`.
    pub fn name(self) -> &'static str {
        self.rule().name
    }

    /// The mildest severity that a finding of this kind has.
    pub fn severity(self) -> Severity {
        self.rule().severity
    }

    /// One sentence on what it means.
    pub fn meaning(self) -> &'static str {
        self.rule().meaning
    }

    pub(crate) fn of(code: irdb_ir::Code) -> Self {
        match code {
            irdb_ir::Code::Syntax => Code::Syntax,
            irdb_ir::Code::UndefinedValue => Code::UndefinedValue,
            irdb_ir::Code::UndefinedBlock => Code::UndefinedBlock,
            irdb_ir::Code::Redefinition => Code::Redefinition,
            irdb_ir::Code::NotDominated => Code::NotDominated,
            irdb_ir::Code::Leak => Code::Leak,
            irdb_ir::Code::DoubleConsume => Code::DoubleConsume,
            irdb_ir::Code::UseAfterConsume => Code::UseAfterConsume,
            irdb_ir::Code::OutsideBorrow => Code::OutsideBorrow,
            irdb_ir::Code::StackNesting => Code::StackNesting,
            irdb_ir::Code::Invalid => Code::Invalid,
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// Any other name gives a code that equals its lint's. Only the name was written, so it counts as a
/// warning and has no meaning; a finding has its true severity beside it.
impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Code, D::Error> {
        let name = String::deserialize(deserializer)?;
        Ok(name.parse().unwrap_or_else(|_| Code::lint(lasting(name), Severity::Warning, "")))
    }
}

/// Keeps one copy of each distinct name for the life of the process, since a code is `Copy`.
fn lasting(name: String) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    if let Some(known) = names.get(name.as_str()) {
        return known;
    }
    let name = &*name.leak();
    names.insert(name);
    name
}
