//! C++ classes as the Itanium ABI lays them out, and the declared class of an object.

use irdb_ir::{
    BaseClass, ClassName, Module, Namespace, SymbolKey, TypePath, TypeSource, VtablePart,
};

use super::{constant_address, without_suffix};
use crate::lexer::{Kind, Lexer, unquote};
use crate::metadata::{MAX_CHAIN, Node, location_of, member_holding};
use crate::types::Types;

/// By the mangled name after `_ZTV`, `_ZTI` or `_ZTS`.
pub fn class_name(mangled: &[u8]) -> ClassName {
    let name = mangled.strip_prefix(b"N").unwrap_or(mangled);
    let is_reserved = name.iter().skip_while(|byte| byte.is_ascii_digit());
    let is_standard = name.starts_with(b"S") || is_reserved.take(2).eq(b"__");
    ClassName { key: SymbolKey::new(Namespace::Type, without_suffix(mangled)), is_standard }
}

/// The direct bases that a `type_info` names. Where there are several, a number follows each: its
/// offset, shifted left by eight, with the lowest bit set for a virtual base.
pub fn bases(mut lexer: Lexer<'_>) -> Option<Vec<BaseClass>> {
    let mut end = lexer.clone();
    end.skip_constant().ok()?;
    let mut bases = Vec::new();
    while lexer.start < end.start {
        if lexer.kind == Kind::Global
            && let Some(name) = unquote(&lexer.slice()[1..]).strip_prefix(b"_ZTI")
        {
            let next = lexer.peek();
            let flags = if next.is(b',') { signed(&next.peek().peek()) } else { None };
            let flags = flags.unwrap_or(0);
            let offset = if flags & 1 == 0 { i32::try_from(flags >> 8).ok() } else { None };
            bases.push(BaseClass { class: class_name(name), offset });
        }
        lexer.bump();
    }
    Some(bases)
}

fn signed(lexer: &Lexer<'_>) -> Option<i64> {
    std::str::from_utf8(lexer.slice()).ok()?.parse().ok()
}

/// Reads `{ [N x ptr] [..], .. }`, which has an array for each vtable pointer in an object.
pub fn vtable_parts(mut lexer: Lexer<'_>, types: &Types) -> Option<Vec<VtablePart>> {
    let mut parts = Vec::new();
    lexer.expect(b'{').ok()?;
    while !lexer.eat(b'}') {
        let array = types.parse(&mut lexer).ok()?;
        let stride = types.layout.stride(array.member(0)?)?;
        let mut entries = Vec::new();
        if !lexer.eat_word(b"zeroinitializer") {
            lexer.expect(b'[').ok()?;
            while !lexer.eat(b']') {
                types.parse(&mut lexer).ok()?;
                entries.push(lexer.clone());
                lexer.skip_constant().ok()?;
                lexer.eat(b',');
            }
        }
        parts.extend(vtable_part(&entries, stride.try_into().ok()?, types));
        lexer.eat(b',');
    }
    Some(parts)
}

/// The methods follow the offset to the top of the object and the `type_info`, which may be null.
fn vtable_part(entries: &[Lexer<'_>], stride: i32, types: &Types) -> Option<VtablePart> {
    let address = |entry: &Lexer<'_>| constant_address(entry.clone(), types);
    let first = entries.iter().position(|entry| address(entry).is_some())?;
    let start = first + usize::from(named(&entries[first]).starts_with(b"@_ZTI"));
    // It is spelled `inttoptr (i64 -8 to ptr)`, or `null`.
    let to_top = signed(&entries[start.checked_sub(2)?].peek().peek().peek());
    let mut part = VtablePart::default();
    if entries[start - 2].word() == b"inttoptr" {
        part.subobject = to_top?.checked_neg()?.try_into().ok()?;
    }
    for (entry, nth) in entries[start..].iter().zip(0i32..) {
        if let Some(method) = address(entry)
            && !matches!(named(entry), b"@__cxa_pure_virtual" | b"@__cxa_deleted_virtual")
        {
            part.methods.push((nth.checked_mul(stride)?, method.global));
        }
    }
    Some(part)
}

/// The global in a constant that is an address, which typed pointers wrap in a cast.
fn named<'t>(entry: &Lexer<'t>) -> &'t [u8] {
    let mut lexer = entry.clone();
    while !matches!(lexer.kind, Kind::Global | Kind::End) {
        lexer.bump();
    }
    lexer.slice()
}

/// `item` is the header or the definition of the path's symbol, if it starts at one.
pub fn class_at(path: &TypePath, item: &[u8], module: &dyn Module) -> Option<ClassName> {
    let type_of = |variable: Node| variable.child(b"type:", module);
    let mut ty = match path.start {
        TypeSource::Tag(tag) => return tagged_class(&Node::numbered(tag, module)?, module),
        TypeSource::Variable(variable) => type_of(Node::numbered(variable, module)?)?,
        TypeSource::Pointee(variable) => {
            pointee(type_of(Node::numbered(variable, module)?)?, 0, module)?
        }
        TypeSource::Symbol(_) => {
            let described = Node::at(&location_of(item)?, module)?;
            match described.child(b"var:", module) {
                Some(variable) => type_of(variable)?,
                None => {
                    let types = type_of(described)?.child(b"types:", module)?;
                    pointee(Node::at(types.elements().first()?, module)?, 0, module)?
                }
            }
        }
    };
    for &offset in &path.loads {
        ty = pointee(ty, u64::from(offset) * 8, module)?;
    }
    let class = ty.underlying(module)?;
    match class.string(b"identifier:") {
        Some(identifier) => Some(class_name(identifier.as_bytes().strip_prefix(b"_ZTS")?)),
        None => Some(class_name(mangled(class, module)?.as_bytes())),
    }
}

/// Clang leaves out the mangled name of a class that no other file describes. This makes it again,
/// and gives a name that no class has for an instance of a template.
fn mangled(class: Node, module: &dyn Module) -> Option<String> {
    let mut parts = Vec::new();
    let mut next = Some(class);
    while let Some(scope) = next.filter(|it| !it.is(b"!DIFile") && parts.len() < MAX_CHAIN) {
        let anonymous = scope.is(b"!DINamespace").then(|| "_GLOBAL__N_1".into());
        let name = scope.string(b"name:").or(anonymous)?;
        parts.insert(0, format!("{}{name}", name.len()));
        next = scope.child(b"scope:", module);
    }
    Some(if parts.len() == 1 { parts.concat() } else { format!("N{}E", parts.concat()) })
}

/// Clang gives each pointer to a class a type of its own for alias analysis: `!"p1 _ZTS5Shape"`.
fn tagged_class(tag: &Node, module: &dyn Module) -> Option<ClassName> {
    let accessed = Node::at(tag.elements().get(1)?, module)?;
    let name = accessed.elements().first()?.peek();
    Some(class_name(unquote(name.slice()).strip_prefix(b"p1 _ZTS")?))
}

/// What the pointer at some bit of an object points to.
fn pointee(object: Node, bit: u64, module: &dyn Module) -> Option<Node> {
    // Empty bases share their offset with others, so more than one may have to be tried.
    let mut pending = vec![(object, bit)];
    for _ in 0..MAX_CHAIN {
        let (ty, bit) = pending.pop()?;
        let Some(ty) = ty.underlying(module) else { continue };
        if ty.is(b"!DIDerivedType") {
            return ty.child(b"baseType:", module);
        }
        let members = ty.child(b"elements:", module);
        let bits = bit..bit + 1;
        if let Some(member) = member_holding(ty, &bits, module) {
            pending.push((member.ty, bit - member.start));
            continue;
        }
        for element in members.iter().flat_map(Node::elements) {
            let base = Node::at(&element, module).filter(|it| it.has_tag(b"DW_TAG_inheritance"));
            let Some(base) = base else { break };
            if let Some(inside) = bit.checked_sub(base.number(b"offset:").unwrap_or(0)) {
                pending.extend(base.child(b"baseType:", module).map(|base| (base, inside)));
            }
        }
    }
    None
}
