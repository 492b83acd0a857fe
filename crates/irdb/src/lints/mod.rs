//! Lints: irdb's own, and the means to add more. Each built-in one is a file here and a line in [`BUILT_IN`].

mod dead_store;
mod expressions;
mod owned_field;
mod path_faults;
mod path_story;
mod report;
mod undefined_callee;
mod uninit_read;

use std::str::FromStr;
use std::sync::Arc;

use crate::engine::World;

pub(crate) use expressions::SourceName;
pub(crate) use report::Aside;
pub use report::{Place, Remark, Report};

use crate::error::{Failure, catch_failure};
use crate::{Code, Error, Function, Severity};

const BUILT_IN: &[&dyn Lint] = &[
    &uninit_read::UninitRead,
    &uninit_read::MaybeUninitRead,
    &path_faults::PathFaults(Code::UseAfterFree),
    &path_faults::PathFaults(Code::DoubleFree),
    &path_faults::PathFaults(Code::MemoryLeak),
    &path_faults::PathFaults(Code::DanglingPointer),
    &path_faults::PathFaults(Code::ResourceLeak),
    &path_faults::PathFaults(Code::NullDereference),
    &owned_field::OwnedField(Code::MemoryLeak),
    &owned_field::OwnedField(Code::ResourceLeak),
    &undefined_callee::UndefinedCallee,
];

/// These give nothing but notes, and so run only when notes are asked for.
const BUILT_IN_NOTES: &[&dyn Lint] = &[
    &dead_store::DeadStore,
    &path_faults::PathFaults(Code::UncheckedAllocation),
    &path_faults::GaveUp,
];

/// A check on each function. Its findings are memoized, and join irdb's in [`crate::Snapshot::findings`].
///
/// ```
/// use irdb::{Callee, Code, Database, Function, Lint, Report, Severity};
///
/// struct NoGets;
///
/// impl Lint for NoGets {
///     fn code(&self) -> Code {
///         Code::lint("no-gets", Severity::Warning, "`gets` cannot be used safely.")
///     }
///
///     fn check(&self, function: Function<'_>, report: &mut Report) {
///         for instruction in function.instructions() {
///             if instruction.callee().and_then(Callee::name) == Some("gets") {
///                 report.add(instruction, "use `fgets`, which takes the buffer's size");
///             }
///         }
///     }
/// }
///
/// let mut db = Database::new();
/// db.add_lint(NoGets);
/// let file = db.add_text("example.ll", "define void @f(ptr %p) { call ptr @gets(ptr %p) ret void }")?;
/// let function = db.read().functions(file)?[0];
/// assert_eq!(db.read().findings(function, Severity::Warning)?[0].code.name(), "no-gets");
/// # Ok::<(), irdb::Error>(())
/// ```
pub trait Lint: Send + Sync + 'static {
    /// The code of its findings, from [`Code::lint`].
    fn code(&self) -> Code;

    /// Checks a function that has no errors. It must depend on nothing that changes but what it
    /// reaches from `function`.
    fn check(&self, function: Function<'_>, report: &mut Report);

    /// A hash of its fields, without which a [`crate::Cache`] keeps nothing for a later run. A lint
    /// that has no fields needs none.
    fn cache_key(&self) -> Option<u64> {
        (size_of_val(self) == 0).then_some(0)
    }
}

fn built_in_codes() -> impl Iterator<Item = Code> {
    BUILT_IN.iter().chain(BUILT_IN_NOTES).map(|lint| lint.code())
}

/// The lints that a database runs.
#[derive(Clone, Default)]
pub(crate) struct Lints {
    added: Vec<Arc<dyn Lint>>,
}

impl Lints {
    pub fn of(world: &World) -> &Lints {
        static NONE: Lints = Lints { added: Vec::new() };
        world.lints.as_ref().and_then(|lints| lints.downcast_ref()).unwrap_or(&NONE)
    }

    pub fn added_codes(&self) -> impl Iterator<Item = Code> {
        self.added.iter().map(|lint| lint.code())
    }

    pub fn add(world: &mut World, lint: Arc<dyn Lint>) {
        let mut lints = Lints::of(world).clone();
        lints.added.push(lint);
        world.lints = Some(Arc::new(lints));
    }

    pub fn are_built_in(&self) -> bool {
        self.added.is_empty()
    }

    /// `None` if one of them cannot be told from another of its type.
    pub fn cache_keys(&self) -> Option<Vec<(Code, Severity, u64)>> {
        let key =
            |lint: &Arc<dyn Lint>| Some((lint.code(), lint.code().severity(), lint.cache_key()?));
        self.added.iter().map(key).collect()
    }

    /// A code that was read back from a cache has only its name.
    pub fn complete(&self, code: Code) -> Code {
        self.added.iter().map(|lint| lint.code()).find(|&own| own == code).unwrap_or(code)
    }

    /// The findings that are at least so severe.
    pub fn run(&self, function: Function<'_>, least: Severity) -> Result<Vec<Remark>, Failure> {
        let added = self.added.iter().map(|lint| &**lint);
        let notes = if least == Severity::Note { BUILT_IN_NOTES } else { &[] };
        catch_failure(|| {
            let mut remarks = Vec::new();
            for lint in BUILT_IN.iter().copied().chain(added).chain(notes.iter().copied()) {
                let mut report = Report::new(lint.code(), function);
                lint.check(function, &mut report);
                remarks.extend(report.remarks.into_iter().filter(|it| it.severity <= least));
            }
            remarks.shrink_to_fit();
            remarks
        })
    }
}

/// Takes the name of one of irdb's own codes.
impl FromStr for Code {
    type Err = Error;

    fn from_str(name: &str) -> Result<Code, Error> {
        let mut known = Code::NAMED.iter().copied().chain(built_in_codes());
        known
            .find(|code| code.name() == name)
            .ok_or_else(|| Error::Unsupported(format!("irdb has no finding named `{name}`")))
    }
}
