//! Where the addresses of functions are written: in constants, in globals and in fields.

use irdb_ir::{
    AccessNotes, Address, FieldName, MAX_TYPE_DEPTH, Module, Namespace, NodeId, Shape, Slot,
    SymbolKey, Type, Variable,
};
use memchr::memmem;

use crate::lexer::{Kind, Lexer, decimal, unquote};
use crate::metadata::{MAX_CHAIN, Node};
use crate::syntax::symbol_key;
use crate::types::Types;

/// The global that a constant points into, through casts and fixed offsets. Strings are left out.
pub fn constant_address(mut lexer: Lexer<'_>, types: &Types) -> Option<Address> {
    while lexer.kind == Kind::Word {
        match lexer.word() {
            b"dso_local_equivalent" | b"no_cfi" => lexer.bump(),
            b"bitcast" | b"addrspacecast" => {
                lexer.bump();
                lexer.expect(b'(').ok()?;
                types.parse(&mut lexer).ok()?;
            }
            b"getelementptr" => return element_address(lexer, types),
            _ => return None,
        }
    }
    global_address(&lexer)
}

fn global_address(lexer: &Lexer<'_>) -> Option<Address> {
    let token = lexer.slice();
    if lexer.kind != Kind::Global || token.starts_with(b"@.str") || token.starts_with(b"@alloc_") {
        return None;
    }
    let is_vtable = token.starts_with(b"@vtable.") || token.starts_with(b"@_ZTV");
    Some(Address { global: symbol_key(Namespace::Global, token), offset: 0, is_vtable })
}

/// Reads `getelementptr .. (TYPE, ptr @global, INDEX..)`.
fn element_address(mut lexer: Lexer<'_>, types: &Types) -> Option<Address> {
    while lexer.kind == Kind::Word {
        if lexer.eat_word(b"inrange") {
            lexer.expect_group().ok()?;
        } else {
            lexer.bump();
        }
    }
    lexer.expect(b'(').ok()?;
    let pointee = types.parse(&mut lexer).ok()?;
    lexer.expect(b',').ok()?;
    types.parse(&mut lexer).ok()?;
    let address = global_address(&lexer)?;
    lexer.bump();

    let mut offset = 0u64;
    let mut inside: Option<&Type> = None;
    while lexer.eat(b',') {
        lexer.eat_word(b"inrange");
        types.parse(&mut lexer).ok()?;
        let index = lexer.eat_number()?;
        let step = match inside {
            None => types.layout.stride(&pointee)?.checked_mul(index)?,
            Some(outer) => member_offset(outer, index)?,
        };
        offset = offset.checked_add(step)?;
        inside = Some(match inside {
            None => &pointee,
            Some(outer) => outer.member(index)?,
        });
    }
    Some(Address { offset: offset.try_into().ok()?, ..address })
}

fn member_offset(outer: &Type, nth: u64) -> Option<u64> {
    match outer.shape()? {
        Shape::Struct { fields, .. } => Some(fields.get(usize::try_from(nth).ok()?)?.offset),
        Shape::Array { stride, .. } => stride.checked_mul(nth),
        Shape::Vector { .. } => None,
    }
}

/// Reads `@name = .. global TYPE VALUE`.
pub fn variable(text: &[u8], types: &Types) -> Option<Variable> {
    let mut lexer = Lexer::new(text).peek().peek();
    let mut variable = Variable { is_exported: true, ..Variable::default() };
    while !lexer.eat_word(b"global") && !lexer.eat_word(b"constant") {
        match lexer.word() {
            b"external" | b"extern_weak" | b"alias" | b"ifunc" => return None,
            b"private" | b"internal" => variable.is_exported = false,
            _ => {}
        }
        if lexer.kind == Kind::End || !lexer.skip_group() {
            return None;
        }
    }
    variable.ty = types.parse(&mut lexer.clone()).ok()?;
    let mut reader = SlotReader { lexer, types, slots: Vec::new() };
    // What was read before a mistake still holds.
    _ = reader.typed_value(0, None, 0);
    variable.slots = reader.slots;
    Some(variable)
}

struct SlotReader<'t> {
    lexer: Lexer<'t>,
    types: &'t Types,
    slots: Vec<Slot>,
}

impl SlotReader<'_> {
    fn typed_value(&mut self, offset: u64, field: Option<FieldName>, depth: u32) -> Option<()> {
        let ty = self.types.parse(&mut self.lexer).ok()?;
        let is_list = matches!(self.lexer.kind, Kind::Punct(b'[' | b'{' | b'<'));
        if is_list && ty.may_hold_pointer() && ty.as_vector().is_none() && depth < MAX_TYPE_DEPTH {
            return self.members(&ty, offset, depth);
        }
        if let Some(value) = constant_address(self.lexer.clone(), self.types) {
            self.slots.push(Slot { offset: offset.try_into().ok()?, field, value });
        }
        self.lexer.skip_constant().ok()
    }

    fn members(&mut self, ty: &Type, start: u64, depth: u32) -> Option<()> {
        let layout = match ty.shape()? {
            Shape::Struct { name: Some(name), .. } => {
                Some(symbol_key(Namespace::Type, name.as_bytes()))
            }
            _ => None,
        };
        let is_packed = self.lexer.eat(b'<');
        self.lexer.bump();
        let mut nth = 0;
        while !self.lexer.eat(b'}') && !self.lexer.eat(b']') {
            let offset = member_offset(ty, nth)?;
            let within = offset.try_into().ok()?;
            let field = layout.map(|layout| FieldName { layout, offset: within });
            self.typed_value(start.checked_add(offset)?, field, depth + 1)?;
            self.lexer.eat(b',');
            nth += 1;
        }
        if is_packed {
            self.lexer.eat(b'>');
        }
        Some(())
    }
}

pub fn access_notes(statement: &[u8]) -> AccessNotes {
    let mut notes = AccessNotes::default();
    for at in memchr::memchr_iter(b'!', statement) {
        let rest = &statement[at..];
        if rest.starts_with(b"!tbaa ") {
            notes.tag = Lexer::at(statement, at).peek().id_number().map(NodeId);
        }
        notes.is_invariant |= rest.starts_with(b"!invariant.load");
    }
    notes
}

/// An anonymous struct cannot be told from another, and has none.
pub fn tagged_field(tag: NodeId, module: &dyn Module) -> Option<FieldName> {
    let (name, offset) = tagged_member(tag, module).filter(|(name, _)| !name.is_empty())?;
    let layout = SymbolKey::new(Namespace::Type, &[b"struct.", &name[..]].concat());
    Some(FieldName { layout, offset: offset.try_into().ok()? })
}

/// The name of the struct that a load or store touches, and the offset in it.
///
/// An optimizer turns fields into byte offsets, but leaves the tag for type-based alias analysis:
/// `!{BASE, ACCESSED, i64 OFFSET}`, where a struct is `!{!"name", TYPE, i64 OFFSET, ..}`.
pub fn tagged_member(tag: NodeId, module: &dyn Module) -> Option<(Vec<u8>, u64)> {
    let tag = Node::numbered(tag, module)?;
    let parts = tag.elements();
    let [base, accessed, offset, ..] = &parts[..] else { return None };
    let accessed = accessed.id_number()?;
    let mut current = base.id_number().filter(|&base| base != accessed)?;
    let mut offset = decimal(offset.peek().slice())?;
    for _ in 0..MAX_CHAIN {
        let layout = Node::numbered(NodeId(current), module)?;
        let parts = layout.elements();
        let (name, members) = parts.split_first()?;
        let start_of = |member: &[Lexer<'_>]| decimal(member[1].peek().slice());
        let member = members.chunks_exact(2).rfind(|member| start_of(member) <= Some(offset))?;
        current = member[0].id_number()?;
        if current == accessed {
            let name = unquote(name.peek().slice());
            if memmem::find(&name, b"omnipotent").is_some() {
                return None;
            }
            return Some((name.into_owned(), offset));
        }
        offset -= start_of(member)?;
    }
    None
}
