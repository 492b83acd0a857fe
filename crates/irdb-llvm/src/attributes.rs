//! Parameter and function attributes.

use irdb_ir::{Access, Signature, Traits};

use crate::keywords;
use crate::lexer::{Kind, Lexer, unquote};
use crate::syntax::Parse;
use crate::types::Types;

/// What the attributes on one parameter or argument say.
pub struct ParamAttributes {
    pub access: Access,
    /// For `byval`: the size of the copy.
    pub copied: Option<Option<u64>>,
}

#[inline]
pub fn parse_param_attributes(lexer: &mut Lexer<'_>, types: &Types) -> Parse<ParamAttributes> {
    let mut found = ParamAttributes { access: Access::WORST, copied: None };
    let mut returned = false;
    loop {
        let word = lexer.word();
        if lexer.kind == Kind::String {
            skip_string_attribute(lexer);
            continue;
        }
        if word != b"noundef"
            && (word.is_empty() || keywords::starts_constant(word) || keywords::starts_type(word))
        {
            found.access.set(Access::FLOW, returned || found.access.contains(Access::FLOW));
            return Ok(found);
        }
        lexer.bump();
        match word {
            b"noundef" => {}
            b"align" | b"cc" => _ = lexer.eat_number(),
            b"nocapture" => found.access -= Access::CAPTURE | Access::FLOW,
            b"captures" => {
                found.access -= (Access::CAPTURE | Access::FLOW) - parse_captures(lexer)?
            }
            b"readonly" => found.access -= Access::WRITE,
            b"writeonly" => found.access -= Access::READ,
            b"readnone" => found.access -= Access::READ | Access::WRITE,
            b"returned" => returned = true,
            b"allocptr" => found.access |= Access::SUBJECT,
            b"allocalign" => found.access |= Access::ALIGNMENT,
            b"byval" if lexer.eat(b'(') => {
                found.access |= Access::COPIED;
                found.copied = Some(types.layout.stride(&types.parse(lexer)?));
                lexer.expect(b')')?;
            }
            _ => {}
        }
        if lexer.is(b'(') {
            lexer.expect_group()?;
        }
    }
}

/// An address without provenance gives no way to reach the object, so only provenance counts.
fn parse_captures(lexer: &mut Lexer<'_>) -> Parse<Access> {
    let (mut access, mut route) = (Access::empty(), Access::CAPTURE | Access::FLOW);
    lexer.expect(b'(')?;
    while !lexer.eat(b')') {
        match (lexer.kind, lexer.slice()) {
            (Kind::Label, b"ret:") | (Kind::Word, b"ret") => route = Access::FLOW,
            (Kind::Punct(b',' | b':'), _)
            | (Kind::Word, b"none" | b"address" | b"address_is_null") => {}
            (Kind::Word | Kind::Label, _) => access |= route,
            _ => return Err(lexer.expected("what is captured")),
        }
        lexer.bump();
    }
    Ok(access)
}

fn skip_string_attribute(lexer: &mut Lexer<'_>) {
    lexer.bump();
    if lexer.eat(b'=') {
        lexer.bump();
    }
}

/// Reads attributes up to the first token that is none.
pub fn parse_function_attributes(lexer: &mut Lexer<'_>, signature: &mut Signature) -> Parse<()> {
    loop {
        match lexer.kind {
            Kind::Group => {
                signature.groups.extend(lexer.id_number());
                lexer.bump();
            }
            Kind::String => {
                if lexer.slice().starts_with(b"\"no-builtin") {
                    signature.traits |= Traits::CALLS_NO_BUILTINS;
                }
                skip_string_attribute(lexer);
            }
            Kind::Word if continues_attributes(lexer) => parse_keyword_attribute(lexer, signature)?,
            _ => return Ok(()),
        }
    }
}

fn continues_attributes(lexer: &Lexer<'_>) -> bool {
    let word = lexer.word();
    let ends = matches!(word, b"to" | b"personality" | b"prefix" | b"prologue")
        || keywords::opcode(word).is_some()
        || keywords::starts_item(word);
    !ends && (!lexer.starts_line() || keywords::is_function_attribute(word))
}

const NO_WRITES: Traits = Traits::NO_ARGUMENT_WRITES.union(Traits::NO_OTHER_WRITES);

fn parse_keyword_attribute(lexer: &mut Lexer<'_>, signature: &mut Signature) -> Parse<()> {
    let word = lexer.word();
    lexer.bump();
    let mut inside = lexer.clone();
    if lexer.is(b'(') {
        lexer.expect_group()?;
        inside.bump();
    } else if lexer.eat(b'=') || matches!(word, b"align" | b"section" | b"partition" | b"gc") {
        lexer.bump();
    }
    signature.is_optimized |= word == b"local_unnamed_addr";
    signature.traits |= match word {
        b"noreturn" => Traits::NO_RETURN,
        b"cold" => Traits::COLD,
        b"returns_twice" => Traits::RETURNS_TWICE,
        b"nounwind" => Traits::NO_UNWIND,
        b"builtin" => Traits::BUILTIN,
        b"nobuiltin" => Traits::NO_BUILTIN,
        b"optnone" => Traits::OPT_NONE,
        // Its assembly uses the parameters without naming them.
        b"naked" => Traits::REPLACEABLE,
        b"readonly" => NO_WRITES,
        b"readnone" => NO_WRITES | Traits::NO_ARGUMENT_READS,
        b"writeonly" => Traits::NO_ARGUMENT_READS,
        b"inaccessiblememonly" => Traits::NO_ARGUMENT_READS | Traits::NO_ARGUMENT_WRITES,
        b"memory" => memory_traits(inside),
        b"allockind" => allocator_traits(&unquote(inside.slice())),
        b"allocsize" => {
            for param in &mut signature.size_params {
                *param = inside.eat_number().and_then(|number| number.try_into().ok());
                inside.eat(b',');
            }
            Traits::empty()
        }
        _ => Traits::empty(),
    };
    Ok(())
}

/// Reads the inside of `memory(read, argmem: readwrite)`.
fn memory_traits(mut lexer: Lexer<'_>) -> Traits {
    let (mut default, mut arguments, mut others) = (Access::empty(), None, Access::empty());
    let mut location: &[u8] = b"";
    while matches!(lexer.kind, Kind::Word | Kind::Label | Kind::Punct(b',' | b':')) {
        let access = match lexer.slice() {
            b"none" => Some(Access::empty()),
            b"read" => Some(Access::READ),
            b"write" => Some(Access::WRITE),
            b"readwrite" => Some(Access::READ | Access::WRITE),
            b"," | b":" => None,
            name => {
                location = name;
                None
            }
        };
        if let Some(access) = access {
            match std::mem::take(&mut location) {
                b"" => default = access,
                b"argmem:" | b"argmem" => arguments = Some(access),
                _ => others |= access,
            }
        }
        lexer.bump();
    }
    let arguments = arguments.unwrap_or(default);
    let mut traits = Traits::empty();
    traits.set(Traits::NO_ARGUMENT_READS, !arguments.contains(Access::READ));
    traits.set(Traits::NO_ARGUMENT_WRITES, !arguments.contains(Access::WRITE));
    traits.set(Traits::NO_OTHER_WRITES, !(others | default).contains(Access::WRITE));
    traits
}

fn allocator_traits(kinds: &[u8]) -> Traits {
    let trait_of = |kind: &[u8]| match kind {
        b"alloc" => Traits::ALLOCATES,
        b"free" => Traits::FREES,
        b"zeroed" => Traits::ZEROES,
        b"uninitialized" => Traits::LEAVES_UNWRITTEN,
        _ => Traits::empty(),
    };
    kinds.split(|&byte| byte == b',').map(trait_of).collect()
}
