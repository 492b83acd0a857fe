//! Reads a module's data layout, named types and attribute groups.

use std::hash::{Hash, Hasher};

use irdb_ir::*;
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
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Definitions {
    pub fn link(items: &[(SymbolKey, Namespace, &[u8])]) -> (Self, Vec<(SymbolKey, String)>) {
        let mut definitions = Definitions::default();
        let (mut type_texts, mut type_order) = (FxHashMap::default(), Vec::new());
        for &(key, namespace, text) in items {
            let mut lexer = Lexer::new(text);
            let first = lexer.word();
            while !lexer.eat(b'=') && lexer.kind != Kind::End {
                lexer.bump();
            }
            match (namespace, first) {
                (Namespace::Type, _) => {
                    type_order.extend(type_texts.insert(key, text).is_none().then_some(key))
                }
                (Namespace::AttributeGroup, _) => {
                    _ = definitions.groups.insert(key, parse_group(lexer))
                }
                (_, b"target") => {
                    definitions.types.layout =
                        DataLayout::parse(&String::from_utf8_lossy(&unquote(lexer.slice())));
                }
                (_, b"") => definitions.exports_are_replaceable = true,
                _ => definitions.fixed_use_order = true,
            }
        }
        let errors = definitions.lay_out_types(&type_order, &type_texts);
        (definitions, errors)
    }

    /// Lays out each type after those that it holds, with an explicit stack because chains can be long.
    fn lay_out_types(
        &mut self,
        order: &[SymbolKey],
        texts: &FxHashMap<SymbolKey, &[u8]>,
    ) -> Vec<(SymbolKey, String)> {
        let (mut errors, mut finished) = (Vec::new(), FxHashMap::default());
        let unresolved = Types::default();
        for &root in order {
            let mut stack: Vec<(SymbolKey, Vec<SymbolKey>, usize)> = Vec::new();
            let mut next = Some(root);
            loop {
                if let Some((key, text)) = next.and_then(|key| Some((key, *texts.get(&key)?))) {
                    match finished.get(&key) {
                        Some(true) => {}
                        Some(false) if errors.last().is_some_and(|(last, _)| *last == key) => {}
                        Some(false) => errors.push((key, "this type contains itself".to_owned())),
                        None => {
                            let mut held = Vec::new();
                            match parse_definition(&unresolved, text) {
                                Ok(ty) if !is_declared_opaque(text) => held_names(&ty, &mut held),
                                Ok(_) => {}
                                Err(error) => {
                                    errors.push((key, format!("in this type: {}", error.message)))
                                }
                            }
                            finished.insert(key, false);
                            stack.push((key, held, 0));
                        }
                    }
                }
                let Some((key, held, visited)) = stack.last_mut() else { break };
                next = held.get(*visited).copied();
                *visited += 1;
                if next.is_none() {
                    let inner: Vec<_> =
                        held.iter().map(|held| self.type_hashes.get(held)).collect();
                    let hash = hash_of((texts[key], inner));
                    self.type_hashes.insert(*key, hash);
                    // Past the depth limit a type is unknown, like one that the file lacks.
                    let ty = parse_definition(&self.types, texts[key])
                        .ok()
                        .filter(|ty| ty.depth() <= MAX_TYPE_DEPTH);
                    self.types.named.extend(ty.map(|ty| (*key, ty)));
                    finished.insert(*key, true);
                    stack.pop();
                }
            }
        }
        errors
    }

    /// Adds what a signature's attribute groups say to it.
    pub fn with_groups(&self, signature: &Signature) -> (Traits, [Option<u8>; 2]) {
        let groups = signature
            .groups
            .iter()
            .filter_map(|&number| self.groups.get(&SymbolKey::attribute_group(number)));
        groups.fold((signature.traits, signature.size_params), |(traits, sizes), group| {
            (traits | group.traits, if sizes[0].is_some() { sizes } else { group.size_params })
        })
    }
}

fn parse_group(mut lexer: Lexer<'_>) -> Signature {
    let mut signature = Signature::default();
    lexer.eat(b'{');
    while parse_function_attributes(&mut lexer, &mut signature).is_ok() && lexer.kind != Kind::End {
        lexer.bump();
    }
    signature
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
            fields.iter().for_each(|field| held_names(&field.ty, names))
        }
        (_, Some(Shape::Array { element, .. } | Shape::Vector { element, .. })) => {
            held_names(element, names)
        }
        _ => {}
    }
}
