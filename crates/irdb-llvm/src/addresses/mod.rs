//! Where the addresses of functions are written: in constants, in globals and in fields.

pub mod classes;

use irdb_ir::{
    AccessNotes, Address, EnclosingField, FieldName, Linkage, MAX_TYPE_DEPTH, Module, Namespace,
    NodeId, Shape, Slot, SymbolKey, Type, Variable, VariableKind,
};
use memchr::memmem;

use crate::header::linkage_named;
use crate::lexer::{Kind, Lexer, decimal, unquote};
use crate::metadata::{MAX_CHAIN, Node, record_arguments};
use crate::syntax::symbol_key;
use crate::types::Types;

/// Clang nests one constant `getelementptr` for each step of `table[2].inner.run`.
const MAX_NESTING: u32 = 16;

/// The global that a constant points into, through casts and fixed offsets. Strings are left out.
pub fn constant_address(lexer: Lexer<'_>, types: &Types) -> Option<Address> {
    address_within(lexer, types, 0)
}

/// `depth` is the number of `getelementptr`s around the constant.
fn address_within(mut lexer: Lexer<'_>, types: &Types, depth: u32) -> Option<Address> {
    while lexer.kind == Kind::Word {
        match lexer.word() {
            b"dso_local_equivalent" | b"no_cfi" => lexer.bump(),
            b"bitcast" | b"addrspacecast" => {
                lexer.bump();
                lexer.expect(b'(').ok()?;
                types.parse(&mut lexer).ok()?;
            }
            b"getelementptr" if depth < MAX_NESTING => return element_address(lexer, types, depth),
            _ => return None,
        }
    }
    global_address(&lexer)
}

fn global_address(lexer: &Lexer<'_>) -> Option<Address> {
    if lexer.kind != Kind::Global || is_string(lexer) {
        return None;
    }
    Some(Address { global: symbol_key(Namespace::Global, lexer.slice()), offset: 0 })
}

fn is_string(global: &Lexer<'_>) -> bool {
    global.slice().starts_with(b"@.str")
}

/// Adds the globals that a constant names, when it is no plain address.
pub fn note_obscured(constant: &Lexer<'_>, obscured: &mut Vec<SymbolKey>) {
    let is_compound = match constant.kind {
        Kind::Word => !matches!(
            constant.word(),
            b"null"
                | b"true"
                | b"false"
                | b"undef"
                | b"poison"
                | b"zeroinitializer"
                | b"blockaddress"
                | b"c"
        ),
        kind => matches!(kind, Kind::Punct(_)),
    };
    if !is_compound {
        return;
    }
    let (mut lexer, mut end) = (constant.clone(), constant.clone());
    _ = end.skip_constant();
    while lexer.start < end.start {
        obscured.extend(global_address(&lexer).map(|address| address.global));
        lexer.bump();
    }
}

/// A name without the number that LLVM adds to keep it apart from a namesake.
pub fn without_suffix(mut name: &[u8]) -> &[u8] {
    while let Some(dot) = memchr::memrchr(b'.', name)
        && name[dot + 1..].iter().all(u8::is_ascii_digit)
    {
        name = &name[..dot];
    }
    name
}

/// The field at an offset in a type, of the innermost struct there. `None` if that has no name.
pub fn field_at(ty: &Type, offset: u64) -> Option<EnclosingField> {
    let (layout, start, nesting) = innermost_field(ty, offset)?;
    let name = field_name(layout, start.offset)?;
    let is_named = matches!(layout.shape()?, Shape::Struct { name: Some(_), .. });
    is_named.then(|| EnclosingField {
        name,
        holds_pointers: nesting == 1 && start.ty.may_hold_pointer(),
    })
}

/// The innermost struct at an offset, its field, and how many structs it is inside of, with itself.
/// A union counts as one field, since its type shows only one of its members.
fn innermost_field(mut ty: &Type, mut offset: u64) -> Option<(&Type, &irdb_ir::Field, u32)> {
    let mut found = None;
    let mut nesting = 0;
    loop {
        match ty.shape() {
            Some(Shape::Struct { name, fields, .. })
                if !name.as_deref().is_some_and(|name| bare(name).starts_with(b"union.")) =>
            {
                let after = fields.partition_point(|field| field.offset <= offset);
                let Some(field) = fields[..after].last() else { return found };
                nesting += 1;
                found = Some((ty, field, nesting));
                (ty, offset) = (&field.ty, offset - field.offset);
            }
            Some(Shape::Array { stride, element, .. }) => {
                (ty, offset) = (element, offset.checked_rem(*stride).unwrap_or(0));
            }
            _ => return found,
        }
    }
}

fn bare(name: &str) -> &[u8] {
    without_suffix(name.trim_matches(['%', '"']).as_bytes())
}

fn field_name(layout: &Type, offset: u64) -> Option<FieldName> {
    let Shape::Struct { name, packed, .. } = layout.shape()? else { return None };
    let offset = offset.try_into().ok()?;
    match name.as_deref().map(bare) {
        // Rust spells any constant this way, and Clang an array that ends in zeros.
        None if *packed => None,
        // Only its size tells such a type from others.
        None | Some(b"struct.anon" | b"class.anon") => {
            Some(FieldName::loosely(&layout.size()?.to_le_bytes(), offset))
        }
        // Rust names its types, but reaches their fields by bytes.
        Some(name) if !name.starts_with(b"struct.") && !name.starts_with(b"class.") => None,
        Some(name) => Some(FieldName::new(name.strip_suffix(b".base").unwrap_or(name), offset)),
    }
}

/// Reads `getelementptr .. (TYPE, ptr @global, INDEX..)`.
fn element_address(mut lexer: Lexer<'_>, types: &Types, depth: u32) -> Option<Address> {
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
    let address = address_within(lexer.clone(), types, depth + 1)?;
    lexer.skip_constant().ok()?;

    let mut offset = u64::try_from(address.offset).ok()?;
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
    let first = Lexer::new(text);
    let name = unquote(first.slice().get(1..)?);
    let mut lexer = first.peek().peek();
    let linkage = linkage_named(lexer.word());
    let mut may_be_replaced = linkage == Linkage::Weak;
    while !matches!(lexer.word(), b"global" | b"constant" | b"alias" | b"ifunc") {
        if matches!(lexer.word(), b"external" | b"extern_weak") {
            let kind = VariableKind::Declared { is_standard: is_standard_variable(&name) };
            return Some(Variable { kind, ..Variable::default() });
        }
        may_be_replaced |= lexer.word() == b"externally_initialized";
        if lexer.kind == Kind::End || !lexer.skip_group() {
            return None;
        }
    }
    let is_constant = lexer.word() == b"constant" && !may_be_replaced;
    if !lexer.eat_word(b"global") && !lexer.eat_word(b"constant") {
        return None;
    }
    let mut value = lexer.clone();
    let ty = types.parse(&mut value).ok()?;
    let kind = match name.split_at_checked(4) {
        Some((b"_ZTV" | b"_ZTC", class)) => VariableKind::ClassVtable {
            class: classes::class_name(class),
            parts: classes::vtable_parts(value, types)?,
        },
        Some((b"_ZTI", class)) => VariableKind::TypeInfo {
            class: classes::class_name(class),
            bases: classes::bases(value)?,
        },
        _ if name.starts_with(b"vtable.") => VariableKind::TraitVtable,
        _ => VariableKind::Plain,
    };
    let variable = Variable {
        kind,
        linkage,
        is_constant,
        ty,
        has_other_pointers: may_be_replaced,
        ..Variable::default()
    };
    let mut reader = SlotReader { lexer, types, variable };
    // What was read before a mistake still holds.
    reader.variable.has_other_pointers |= reader.typed_value(0, 0).is_none();
    Some(reader.variable)
}

fn is_standard_variable(name: &[u8]) -> bool {
    match name {
        [b'_', b'Z', b'T', _, class @ ..] | [b'_', b'Z', class @ ..] => {
            classes::class_name(class).is_standard
        }
        _ => name.starts_with(b"__") || matches!(name, b"stdin" | b"stdout" | b"stderr"),
    }
}

struct SlotReader<'t> {
    lexer: Lexer<'t>,
    types: &'t Types,
    variable: Variable,
}

impl SlotReader<'_> {
    fn typed_value(&mut self, offset: u64, depth: u32) -> Option<()> {
        let ty = self.types.parse(&mut self.lexer).ok()?;
        let is_list = matches!(self.lexer.kind, Kind::Punct(b'[' | b'{' | b'<'));
        if is_list && ty.may_hold_pointer() && ty.as_vector().is_none() && depth < MAX_TYPE_DEPTH {
            return self.members(&ty, offset, depth);
        }
        let variable = &mut self.variable;
        if let Some(value) = constant_address(self.lexer.clone(), self.types) {
            let field = innermost_field(&variable.ty, offset)
                .and_then(|(layout, field, _)| field_name(layout, field.offset));
            variable.slots.push(Slot { offset: offset.try_into().ok()?, field, value });
        } else {
            note_obscured(&self.lexer, &mut variable.obscured);
            let is_plain =
                matches!(self.lexer.word(), b"null" | b"zeroinitializer" | b"undef" | b"poison")
                    || is_string(&self.lexer);
            variable.has_other_pointers |=
                ty.may_hold_pointer() && !is_plain || !variable.obscured.is_empty();
        }
        self.lexer.skip_constant().ok()
    }

    fn members(&mut self, ty: &Type, start: u64, depth: u32) -> Option<()> {
        let is_packed = self.lexer.eat(b'<');
        self.lexer.bump();
        let mut nth = 0;
        while !self.lexer.eat(b'}') && !self.lexer.eat(b']') {
            self.typed_value(start.checked_add(member_offset(ty, nth)?)?, depth + 1)?;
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
    if (statement.starts_with(b"#dbg_") || statement.starts_with(b"call void @llvm.dbg."))
        && let [_, variable, expression, ..] = &record_arguments(statement)[..]
        && statement[expression.start..].starts_with(b"!DIExpression()")
    {
        notes.variable = variable.id_number().map(NodeId);
    }
    notes
}

pub fn tagged_field(tag: NodeId, module: &dyn Module) -> Option<FieldName> {
    let (name, offset) = tagged_member(tag, module)?;
    let offset = offset.try_into().ok()?;
    // The type has the name of a typedef, or in C++ one that is not mangled.
    if name.is_empty() || name.starts_with(b"_ZTS") {
        return Some(FieldName::loosely(&name, offset));
    }
    Some(FieldName::new(&[b"struct.", &name[..]].concat(), offset))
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

/// Reads `inttoptr (i64 -1 to ptr)`, which is how C spells a sentinel such as `MAP_FAILED`.
pub fn integer_address(mut lexer: Lexer<'_>) -> Option<i32> {
    if !lexer.eat_word(b"inttoptr") || !lexer.eat(b'(') {
        return None;
    }
    std::str::from_utf8(lexer.peek().slice()).ok()?.parse().ok()
}
