//! Virtual calls in C++, by class hierarchy analysis.
//!
//! A call on a `Shape` runs the method in its slot of any vtable that serves a `Shape`: that of each
//! subclass, for the offset at which the subclass has its `Shape`. Thunks are in those vtables too.

use irdb_ir::{ClassName, SymbolKey, VariableKind, VtablePart};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{FileIndex, Program};

/// A method, by a name that a file gives it.
pub(super) type Method = (FileIndex, SymbolKey);

#[derive(Default)]
pub(super) struct Classes<'a> {
    vtables: FxHashMap<ClassName, Vec<(FileIndex, &'a [VtablePart])>>,
    /// The direct subclasses, each with the offset of the base in it unless that is virtual.
    subclasses: FxHashMap<ClassName, Vec<(ClassName, Option<i32>)>>,
    /// The classes whose bases are known.
    described: FxHashSet<ClassName>,
    /// The other bases. Any of them may derive from any other class that is not described.
    undescribed: Vec<ClassName>,
    /// A vtable for use during construction has no type info, and neither has one without RTTI.
    has_all_type_info: bool,
    /// The methods of all classes, by their slot.
    by_slot: FxHashMap<i32, Vec<Method>>,
}

impl<'a> Classes<'a> {
    pub fn new(program: &'a Program<'_>) -> Self {
        let mut classes = Classes::default();
        for global in program.variables.values() {
            match &global.variable.kind {
                VariableKind::ClassVtable { class, parts } => {
                    classes.vtables.entry(*class).or_default().push((global.file, parts));
                    for &(slot, method) in parts.iter().flat_map(|part| &part.methods) {
                        classes.by_slot.entry(slot).or_default().push((global.file, method));
                    }
                }
                VariableKind::TypeInfo { class, bases } => {
                    classes.described.insert(*class);
                    for base in bases {
                        classes
                            .subclasses
                            .entry(base.class)
                            .or_default()
                            .push((*class, base.offset));
                    }
                }
                _ => {}
            }
        }
        let bases = classes.subclasses.keys().copied();
        classes.undescribed = bases.filter(|base| !classes.described.contains(base)).collect();
        classes.has_all_type_info = classes.vtables.keys().all(|it| classes.described.contains(it));
        classes
    }

    /// The methods of any class in a slot, or in any slot.
    pub fn in_slot(&self, slot: Option<i32>) -> Vec<Method> {
        match slot {
            Some(slot) => self.by_slot.get(&slot).cloned().unwrap_or_default(),
            None => self.by_slot.values().flatten().copied().collect(),
        }
    }

    /// Whether the program has the type info of a class. Without that, its subclasses are not known.
    pub fn is_known(&self, class: ClassName) -> bool {
        self.described.contains(&class)
            || self.subclasses.contains_key(&class)
            || class.is_standard && !self.described.is_empty()
    }

    /// Whether a closed program has all the subclasses of a class.
    pub fn is_own(&self, class: ClassName) -> bool {
        self.described.contains(&class) && !class.is_standard && self.has_all_type_info
    }

    /// The methods that a call of a slot may run, on the part of a `class` at `offset`.
    pub fn overriders(&self, class: ClassName, offset: i32, slot: i32) -> Vec<Method> {
        let mut pending = vec![(class, Some(offset))];
        if !self.described.contains(&class) {
            pending.extend(self.undescribed.iter().map(|&other| (other, None)));
        }
        let mut seen: FxHashSet<_> = pending.iter().copied().collect();
        let mut offsets_seen = FxHashMap::<ClassName, u32>::default();
        let mut methods = Vec::new();
        while let Some((class, offset)) = pending.pop() {
            for &(file, parts) in self.vtables.get(&class).into_iter().flatten() {
                for part in parts.iter().filter(|part| offset.is_none_or(|it| it == part.subobject))
                {
                    let found = part.methods.binary_search_by_key(&slot, |&(slot, _)| slot);
                    methods.extend(found.map(|nth| (file, part.methods[nth].1)));
                }
            }
            for &(subclass, base) in self.subclasses.get(&class).into_iter().flatten() {
                let times = offsets_seen.entry(subclass).or_default();
                *times += 1;
                let offset = offset.zip(base).and_then(|(offset, base)| offset.checked_add(base));
                let next = (subclass, offset.filter(|_| *times <= MAX_OFFSETS));
                if seen.insert(next) {
                    pending.push(next);
                }
            }
        }
        methods
    }
}

/// A class that has one base more often than this is taken to have it at any offset. That bounds the
/// walk where bases repeat level upon level, or wrong text makes a cycle.
const MAX_OFFSETS: u32 = 8;
