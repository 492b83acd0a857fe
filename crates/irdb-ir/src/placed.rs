//! What costs across a program need of the text, beyond a [`Body`].
//!
//! Unlike a body, these hold byte offsets and the numbers of nodes, so they last only as long as the text.

use std::ops::Range;
use std::sync::Arc;

use crate::source::SourceFile;
use crate::{
    Address, Body, EnclosingField, InstId, MethodName, Op, SourceFrame, SourceMap, SymbolKey,
    Table, Tokens, Type, ValueId,
};

/// The bytes of each instruction in its function's text.
pub type Statements = Table<InstId, Range<u32>>;

/// A body, with where its parts are in the function's text.
#[derive(Debug, Default)]
pub struct Placed {
    pub body: Body,
    pub header: Range<u32>,
    pub statements: Statements,
    /// In text order, whatever [`Op`] they were lowered to. Intrinsics are left out.
    pub calls: Vec<CallStatement>,
    /// The values that are the address of a function, or of a global that may hold one. Sorted.
    pub addresses: Vec<(ValueId, Address)>,
    /// The globals that constants name in any other way, such as inside arithmetic.
    pub obscured: Vec<SymbolKey>,
    /// The instructions that give the address of a field of a named type. In text order.
    pub fields: Vec<(InstId, EnclosingField)>,
    /// The instructions that look up a method by its name. In text order.
    pub methods: Vec<(InstId, MethodName)>,
    /// What the header says that it returns.
    pub result: Type,
    pub is_variadic: bool,
    /// How often a profile saw the function called.
    pub entry_count: Option<u64>,
}

impl Placed {
    /// Takes each [`Op::Call`] for a call statement, and knows of no addresses.
    pub fn of_body(body: Body, map: &SourceMap) -> Placed {
        let bytes = |tokens: Tokens| {
            let Range { start, end } = map.bytes(tokens);
            start as u32..end as u32
        };
        let mut placed = Placed { header: bytes(body.header), ..Placed::default() };
        for (id, inst) in body.insts.iter() {
            placed.statements.push(bytes(inst.tokens));
            if let Op::Call(call) = inst.op {
                let called = call.callee.map_or(Called::Value, Called::Name);
                placed.calls.push(CallStatement { inst: id, called, arguments: call.arguments });
            }
        }
        Placed { body, ..placed }
    }

    pub fn address_of(&self, value: ValueId) -> Option<Address> {
        let nth = self.addresses.binary_search_by_key(&value, |&(value, _)| value).ok()?;
        Some(self.addresses[nth].1)
    }
}

/// A call. Its operands start with its arguments, and end with its callee.
#[derive(Clone, Copy, Debug)]
pub struct CallStatement {
    pub inst: InstId,
    pub called: Called,
    pub arguments: u16,
}

#[derive(Clone, Copy, Debug)]
pub enum Called {
    Name(SymbolKey),
    Value,
    Assembly,
}

/// A [`SourceFrame`] that shares its strings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spot {
    pub file: Arc<SourceFile>,
    pub line: u32,
    pub column: u32,
    pub function: Option<Arc<str>>,
}

impl From<SourceFrame> for Spot {
    fn from(SourceFrame { file, line, column, function, directory }: SourceFrame) -> Spot {
        let file = Arc::new(SourceFile { name: file, directory });
        Spot { file, line, column, function: function.map(Into::into) }
    }
}

/// How much of a [`Spot`] is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The function's name may be left out, which spares a walk up the scopes.
    Lines,
    Names,
}

/// Finds the source of many statements of one module, and remembers what they share.
pub trait Locator {
    /// Where a statement or header was written, followed by the calls that it was inlined at.
    fn spots(&mut self, function: &[u8], statement: Range<usize>) -> Vec<Spot>;

    /// The spots of all a function's statements, in any order, if they can be found without parsing it.
    fn all_spots(&mut self, _function: &[u8]) -> Option<Vec<Spot>> {
        None
    }
}
