//! The names of inputs and results. There are several for each function, so they are packed.

use irdb_engine::PageKey;
use irdb_ir::SymbolKey;
use irdb_store::ProgramId;
use serde::{Deserialize, Serialize};
use slotmap::{Key as _, KeyData};

use crate::{FileId, FunctionId};

/// A rule with its parameters, or a kind of [`Input`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct RuleId(u32);

impl RuleId {
    const INPUTS: u32 = 8;
    const IS_ABOUT_FUNCTIONS: u32 = 1;
    const IS_PROGRAM_WIDE: u32 = 2;
    const FLAG_BITS: u32 = 2;

    pub fn new(nth: usize, is_about_functions: bool, is_program_wide: bool) -> RuleId {
        let mut bits = (Self::INPUTS + nth as u32) << Self::FLAG_BITS;
        if is_about_functions {
            bits |= Self::IS_ABOUT_FUNCTIONS;
        }
        if is_program_wide {
            bits |= Self::IS_PROGRAM_WIDE;
        }
        RuleId(bits)
    }

    const fn input(nth: u32) -> RuleId {
        RuleId(nth << Self::FLAG_BITS)
    }

    /// `None` for an input.
    pub fn index(self) -> Option<usize> {
        (self.0 >> Self::FLAG_BITS).checked_sub(Self::INPUTS).map(|nth| nth as usize)
    }
}

/// So many neighbouring segments share a page.
const PAGE_SEGMENTS: u32 = 128;
/// Exported names share so many inputs. One for each name would be read from all over the program, and
/// so could never leave memory.
const EXPORT_INPUTS: u64 = 1 << 14;
/// The results about a whole program are spread over so many pages.
const PROGRAM_PAGES: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    const UNUSED: Key = Key { rule: RuleId::input(7), scope: 0, item: 0 };

    fn page(self) -> PageKey {
        let is_program_wide = self.rule.0 & RuleId::IS_PROGRAM_WIDE != 0;
        let part = if self.rule.0 & RuleId::IS_ABOUT_FUNCTIONS != 0 {
            2 + self.item as u32 / PAGE_SEGMENTS
        } else if is_program_wide {
            (self.rule.0 >> RuleId::FLAG_BITS) % PROGRAM_PAGES
        } else if self.scope == FileId::NONE.0 {
            self.item as u32 / 256
        } else {
            // What is about a whole file is all that a run reads of an unchanged one, so it lies apart.
            u32::from(self.item != 0)
        };
        PageKey { scope: self.scope, part, is_program_wide }
    }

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
            Input::Text(function) => Key::new(RuleId(RuleId::IS_ABOUT_FUNCTIONS), function),
            Input::FileText(file) => Key::new(RuleId::input(1), file),
            Input::Declarations(file) => Key::new(RuleId::input(2), file),
            Input::IsWholeModule(file) => Key::new(RuleId::input(3), file),
            Input::Files(program) => Key::new(RuleId::input(4), program),
            Input::Export(name) => {
                Key::new(RuleId::input(5), (FileId::NONE, (name.to_bits() % EXPORT_INPUTS) as u32))
            }
            Input::Globals(file) => Key::new(RuleId::input(6), file),
        }
    }
}

/// What a result is about.
pub(crate) trait Subject: Copy + 'static {
    const IS_FUNCTION: bool = false;
    const IS_PROGRAM: bool = false;

    fn pack(self) -> (u32, u64);
    fn unpack(scope: u32, item: u64) -> Self;

    fn function(self) -> Option<FunctionId> {
        None
    }
}

impl Subject for FunctionId {
    const IS_FUNCTION: bool = true;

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
    const IS_PROGRAM: bool = true;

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
    /// Its subject, in a form that can be compared with that of [`Subject::pack`].
    pub fn packed_subject(self) -> (u32, u64) {
        (self.scope, self.item)
    }
}
