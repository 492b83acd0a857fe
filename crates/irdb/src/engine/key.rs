//! The names of inputs and results. There are several for each function, so they are packed.

use irdb_ir::SymbolKey;
use irdb_store::ProgramId;
use slotmap::{Key as _, KeyData};

use crate::{FileId, FunctionId};

/// A rule with its parameters, or a kind of [`Input`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RuleId(u32);

impl RuleId {
    const INPUTS: u32 = 7;

    pub fn nth(nth: usize) -> RuleId {
        RuleId(Self::INPUTS + nth as u32)
    }

    /// `None` for an input.
    pub fn index(self) -> Option<usize> {
        self.0.checked_sub(Self::INPUTS).map(|nth| nth as usize)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub rule: RuleId,
    /// The number of a file or a program. No two have the same.
    scope: u32,
    item: u64,
}

impl Key {
    pub fn new(rule: RuleId, subject: impl Subject) -> Key {
        let (scope, item) = subject.pack();
        Key { rule, scope, item }
    }

    pub fn subject<S: Subject>(self) -> S {
        S::unpack(self.scope, self.item)
    }
}

impl irdb_engine::Key for Key {
    fn is_input(self) -> bool {
        self.rule.index().is_none()
    }
}

/// A part of the store that an edit can change.
#[derive(Clone, Copy)]
pub(crate) enum Input {
    /// A function's text.
    Text(FunctionId),
    /// Any of a file's text. Only positions depend on it.
    FileText(FileId),
    /// What a file holds outside its functions, and which functions it has.
    Declarations(FileId),
    /// The text outside its functions, with the first values of variables.
    Globals(FileId),
    IsWholeModule(FileId),
    /// Which files a program has.
    Files(ProgramId),
    /// The definition that other files get for a name.
    Export(SymbolKey),
}

impl From<Input> for Key {
    fn from(input: Input) -> Key {
        match input {
            Input::Text(function) => Key::new(RuleId(0), function),
            Input::FileText(file) => Key::new(RuleId(1), file),
            Input::Declarations(file) => Key::new(RuleId(2), file),
            Input::IsWholeModule(file) => Key::new(RuleId(3), file),
            Input::Files(program) => Key::new(RuleId(4), program),
            Input::Export(name) => Key::new(RuleId(5), (FileId::NONE, name)),
            Input::Globals(file) => Key::new(RuleId(6), file),
        }
    }
}

/// What a result is about.
pub(crate) trait Subject: Copy + 'static {
    fn pack(self) -> (u32, u64);
    fn unpack(scope: u32, item: u64) -> Self;

    fn function(self) -> Option<FunctionId> {
        None
    }
}

impl Subject for FunctionId {
    fn pack(self) -> (u32, u64) {
        (self.file.0, self.segment.data().as_ffi())
    }

    fn unpack(scope: u32, item: u64) -> Self {
        FunctionId { file: FileId(scope), segment: KeyData::from_ffi(item).into() }
    }

    fn function(self) -> Option<FunctionId> {
        Some(self)
    }
}

impl Subject for FileId {
    fn pack(self) -> (u32, u64) {
        (self.0, 0)
    }

    fn unpack(scope: u32, _: u64) -> Self {
        FileId(scope)
    }
}

impl Subject for ProgramId {
    fn pack(self) -> (u32, u64) {
        (self.0, 0)
    }

    fn unpack(scope: u32, _: u64) -> Self {
        ProgramId(scope)
    }
}

/// A name as one file means it.
impl Subject for (FileId, SymbolKey) {
    fn pack(self) -> (u32, u64) {
        (self.0.0, self.1.to_bits())
    }

    fn unpack(scope: u32, item: u64) -> Self {
        (FileId(scope), SymbolKey::from_bits(item))
    }
}

/// The nth part of a file.
impl Subject for (FileId, u32) {
    fn pack(self) -> (u32, u64) {
        (self.0.0, self.1.into())
    }

    fn unpack(scope: u32, item: u64) -> Self {
        (FileId(scope), item as u32)
    }
}

impl Key {
    /// Whether it is about this file or program, or about something in it.
    pub fn lies_in(self, scope: impl Subject) -> bool {
        self.scope == scope.pack().0
    }

    /// Its subject, in a form that can be compared with that of [`Subject::pack`].
    pub fn packed_subject(self) -> (u32, u64) {
        (self.scope, self.item)
    }
}
