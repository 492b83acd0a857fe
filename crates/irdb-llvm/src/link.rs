//! Reads a module's data layout, named types and attribute groups.

use std::hash::{Hash, Hasher};

use irdb_ir::{MAX_TYPE_DEPTH, Module, Namespace, Shape, Signature, SymbolKey, Traits, Type};
use rustc_hash::{FxHashMap, FxHasher};

use crate::attributes::parse_function_attributes;
use crate::layout::DataLayout;
use crate::lexer::{Kind, Lexer, unquote};
use crate::syntax::{Parse, symbol_key};
use crate::types::Types;

#[derive(Default)]
pub struct Definitions {
    pub types: Types,
    /// Of each named type together with the types inside it.
    pub type_hashes: FxHashMap<SymbolKey, u64>,
    pub groups: FxHashMap<SymbolKey, Signature>,
    pub fixed_use_order: bool,
    pub exports_are_replaceable: bool,
    pub producers: Producers,
}

/// The compilers that a module names. One that was linked from several may name more than one.
#[derive(Clone, Copy, Default, Hash)]
pub struct Producers {
    clang: bool,
    rustc: bool,
    other: bool,
}

impl Producers {
    /// Whether a function of this module is of a language that checks its own memory.
    pub fn is_memory_safe(self, symbol: &[u8]) -> bool {
        match self {
            Producers { clang: false, rustc: true, other: false } => true,
            _ => self.is_of_safe_library(symbol),
        }
    }

    /// The same for a callee, which may be C's whoever calls it.
    pub fn is_of_safe_library(self, symbol: &[u8]) -> bool {
        let is_only_clang = self.clang && !self.rustc && !self.other;
        !is_only_clang && crate::origin::is_of_safe_language(symbol)
    }
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Definitions {
    pub fn link(items: &[(SymbolKey, Namespace, &[u8])]) -> (Self, Vec<(SymbolKey, String)>) {
        let mut definitions = Definitions::default();
        let mut type_texts = FxHashMap::default();
        let mut type_order = Vec::new();
        let mut layout = None;
        let mut has_triple = false;
        for &(key, namespace, text) in items {
            let mut lexer = Lexer::new(text);
            let keywords = (lexer.word(), lexer.peek().word());
            while !lexer.eat(b'=') && lexer.kind != Kind::End {
                lexer.bump();
            }
            let is_given = lexer.slice() != b"\"\"";
            match (namespace, keywords) {
                (Namespace::Type, _) => {
                    let earlier = type_texts.insert(key, text);
                    if earlier.is_none() {
                        type_order.push(key);
                    }
                }
                (Namespace::AttributeGroup, _) => {
                    // LLVM merges the groups that share a number.
                    read_group(lexer, definitions.groups.entry(key).or_default());
                }
                (_, (b"target", b"datalayout")) if is_given => {
                    let text = unquote(lexer.slice());
                    layout = Some(DataLayout::parse(&String::from_utf8_lossy(&text)));
                }
                (_, (b"target", b"triple")) => has_triple = is_given,
                (_, (b"uselistorder" | b"uselistorder_bb", _)) => {
                    definitions.fixed_use_order = true
                }
                // The few nodes that the splitter passes on.
                _ if key == SymbolKey::setting("clang") => definitions.producers.clang = true,
                _ if key == SymbolKey::setting("rustc") => definitions.producers.rustc = true,
                _ if key == SymbolKey::setting("other_compiler") => {
                    definitions.producers.other = true
                }
                (_, (b"", _)) => definitions.exports_are_replaceable = true,
                _ => {}
            }
        }
        definitions.types.layout = match layout {
            Some(layout) => layout,
            None if has_triple => DataLayout::unknown(),
            None => DataLayout::default(),
        };
        let errors = definitions.lay_out_types(&type_order, &type_texts);
        (definitions, errors)
    }

    /// Lays out each type after those that it holds. This is a depth-first search with its own
    /// stack, because chains of types can be long.
    fn lay_out_types(
        &mut self,
        order: &[SymbolKey],
        texts: &FxHashMap<SymbolKey, &[u8]>,
    ) -> Vec<(SymbolKey, String)> {
        let mut errors = Vec::new();
        let mut progress = FxHashMap::default();
        let unresolved = Types::default();
        // The search starts from a stand-in that holds every type.
        let mut stack = vec![OpenType { key: None, held: order.to_vec(), visited: 0 }];
        while let Some(open) = stack.last_mut() {
            let Some(&key) = open.held.get(open.visited) else {
                if let Some(key) = open.key {
                    self.finish_type(key, texts[&key], &open.held);
                    progress.insert(key, Progress::Finished);
                }
                stack.pop();
                continue;
            };
            open.visited += 1;
            let Some(text) = texts.get(&key) else { continue };
            match progress.get(&key) {
                Some(Progress::Finished | Progress::Reported) => {}
                Some(Progress::Open) => {
                    errors.push((key, "this type contains itself".to_owned()));
                    progress.insert(key, Progress::Reported);
                }
                None => {
                    let mut held = Vec::new();
                    match parse_definition(&unresolved, text) {
                        Ok(_) if is_declared_opaque(text) => {}
                        Ok(ty) => held_names(&ty, &mut held),
                        Err(error) => {
                            errors.push((key, format!("in this type: {}", error.message)))
                        }
                    }
                    progress.insert(key, Progress::Open);
                    stack.push(OpenType { key: Some(key), held, visited: 0 });
                }
            }
        }
        errors
    }

    fn finish_type(&mut self, key: SymbolKey, text: &[u8], held: &[SymbolKey]) {
        let inner: Vec<_> = held.iter().map(|held| self.type_hashes.get(held)).collect();
        let hash = hash_of((text, inner));
        self.type_hashes.insert(key, hash);
        // Past the depth limit a type is unknown, like one that the file lacks.
        if let Ok(ty) = parse_definition(&self.types, text)
            && ty.depth() <= MAX_TYPE_DEPTH
        {
            self.types.named.insert(key, ty);
        }
    }

    /// Whether the function that is being read names a group that is not there for it.
    pub fn lacks_groups(&self, signature: &Signature, module: &dyn Module) -> bool {
        let is_missing = |&number| !self.groups.contains_key(&SymbolKey::attribute_group(number));
        signature.groups.iter().any(|number| is_missing(number) || !module.has_groups_of(None))
    }

    /// Adds what a signature's attribute groups say to it. It was written in the header of
    /// `function`, or else in the function that is being read.
    pub fn with_groups(
        &self,
        signature: &Signature,
        function: Option<SymbolKey>,
        module: &dyn Module,
    ) -> (Traits, [Option<u8>; 2]) {
        let groups = signature
            .groups
            .iter()
            .filter(|_| module.has_groups_of(function))
            .filter_map(|&number| self.groups.get(&SymbolKey::attribute_group(number)));
        groups.fold((signature.traits, signature.size_params), |(traits, sizes), group| {
            (traits | group.traits, if sizes[0].is_some() { sizes } else { group.size_params })
        })
    }
}

/// A type whose parts are being laid out.
struct OpenType {
    key: Option<SymbolKey>,
    /// The named types that it holds by value.
    held: Vec<SymbolKey>,
    visited: usize,
}

enum Progress {
    Open,
    /// Open, and found to contain itself.
    Reported,
    Finished,
}

fn read_group(mut lexer: Lexer<'_>, signature: &mut Signature) {
    lexer.eat(b'{');
    while parse_function_attributes(&mut lexer, signature).is_ok() && lexer.kind != Kind::End {
        lexer.bump();
    }
}

/// The lexer at the body of `%name = type ..`.
fn type_body(text: &[u8]) -> Lexer<'_> {
    Lexer::new(text).peek().peek().peek()
}

fn is_declared_opaque(text: &[u8]) -> bool {
    type_body(text).word() == b"opaque"
}

fn parse_definition(types: &Types, text: &[u8]) -> Parse<Type> {
    let name = String::from_utf8_lossy(Lexer::new(text).slice());
    let mut lexer = type_body(text);
    if is_declared_opaque(text) {
        Ok(Type::Opaque(name.into()))
    } else if lexer.is(b'{') || lexer.is(b'<') && lexer.peek().is(b'{') {
        types.parse_aggregate(&mut lexer, Some(name.into()), 1)
    } else {
        types.parse(&mut lexer)
    }
}

/// The named types that `ty` holds by value, when it was parsed without knowing any.
fn held_names(ty: &Type, names: &mut Vec<SymbolKey>) {
    match (ty, ty.shape()) {
        (Type::Opaque(name), _) if name.starts_with('%') => {
            names.push(symbol_key(Namespace::Type, name.as_bytes()))
        }
        (_, Some(Shape::Struct { fields, .. })) => {
            for field in fields {
                held_names(&field.ty, names);
            }
        }
        (_, Some(Shape::Array { element, .. } | Shape::Vector { element, .. })) => {
            held_names(element, names)
        }
        _ => {}
    }
}
