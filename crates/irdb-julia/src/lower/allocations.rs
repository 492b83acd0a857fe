//! Which statements allocate, and why, in Julia's terms.
//!
//! Besides objects and memory, Julia allocates a box for each immutable value that goes where its
//! type is not known. A constant has its box already, and so has a value that came out of one.

use irdb_ir::{AllocationNote, InstId, Op};
use rustc_hash::FxHashMap;

use super::{Lowerer, Typed};
use crate::listing::{Arg, Form, Refers};
use crate::signature::Target;
use crate::text::between;
use crate::types::{Class, family};

/// A type's parameters can run to kilobytes.
const MAX_TYPE_BYTES: usize = 48;

/// The functions of the runtime that return a new object, with what it is.
fn made_by_runtime(name: &str) -> Option<&'static str> {
    Some(match name.strip_prefix('i').filter(|rest| rest.starts_with("jl_")).unwrap_or(name) {
        "jl_alloc_string"
        | "jl_pchar_to_string"
        | "jl_cstr_to_string"
        | "jl_array_to_string"
        | "jl_genericmemory_to_string" => "a new `String`",
        "memorynew"
        | "jl_alloc_genericmemory"
        | "jl_genericmemory_copy"
        | "jl_genericmemory_copy_slice" => "new memory for the elements of an array",
        "jl_string_to_genericmemory" | "jl_ptr_to_genericmemory" => {
            "a new `Memory` around existing bytes"
        }
        "jl_eqtable_put" | "jl_idtable_rehash" | "jl_idset_put_key" | "jl_idset_put_idx" => {
            "an identity table grows when it is full"
        }
        "jl_new_task" => "a new `Task`",
        "_expr" | "copyast" => "a new `Expr`",
        "svec" => "a new `SimpleVector`",
        "new_opaque_closure" => "a new opaque closure",
        "_apply_iterate" => "a splat of a collection whose length is not known boxes its elements",
        _ => return None,
    })
}

fn shown(ty: &str) -> String {
    if ty.len() <= MAX_TYPE_BYTES || family(ty) == ty {
        format!("`{ty}`")
    } else {
        format!("`{}{{…}}`", family(ty))
    }
}

impl<'t> Lowerer<'_, 't> {
    /// An instruction keeps its first note.
    fn note(&mut self, inst: InstId, text: &str, is_certain: bool) {
        if self.body.allocation_notes.last().is_none_or(|last| last.inst != inst) {
            let text = self.body.add_name(text.as_bytes());
            self.body.allocation_notes.push(AllocationNote { inst, text, is_certain });
        }
    }

    pub(super) fn note_object(&mut self, inst: InstId, typed: Typed<'t>) {
        let is_certain = typed.class == Class::Mutable || self.is_assigned_to(typed);
        let text = match typed.name {
            "Core.Box" => {
                let name =
                    self.captured_name().map_or("a variable".into(), |name| format!("`{name}`"));
                format!(
                    "a closure captures {name}, which may be assigned again, so it lives in a `Core.Box`"
                )
            }
            name if is_certain => format!("a new {}", shown(name)),
            "" => "it is unknown whether its type is mutable".into(),
            name => format!("it is unknown whether {} is mutable", shown(name)),
        };
        self.note(inst, &text, is_certain);
    }

    /// Only a mutable object's fields can be set.
    fn is_assigned_to(&mut self, typed: Typed<'t>) -> bool {
        if self.assigned_types.is_none() {
            let listing = self.listing;
            let stores = listing.statements.iter().filter(|it| {
                it.form == Form::Builtin && it.name == "setfield!" && it.ty != Some("Union{}")
            });
            let bases = stores.filter_map(|store| listing.args_of(store).first());
            self.assigned_types = Some(bases.map(|&base| self.type_of(base).name).collect());
        }
        !typed.name.is_empty()
            && self.assigned_types.as_ref().is_some_and(|types| types.contains(typed.name))
    }

    /// A closure's fields are named after the variables that it captures.
    fn captured_name(&mut self) -> Option<&'t str> {
        if self.captured.is_none() {
            let mut names = FxHashMap::default();
            for (statement, typed) in self.listing.statements.iter().zip(&self.result_types) {
                if statement.form == Form::New
                    && let Some(fields) = self.types.fields(typed.name)
                {
                    for (&arg, field) in self.listing.args_of(statement).iter().skip(1).zip(fields)
                    {
                        names.extend(
                            self.definition(arg)
                                .filter(|_| field.ty == "Core.Box")
                                .map(|made| (made, &*field.name)),
                        );
                    }
                }
            }
            self.captured = Some(names);
        }
        self.captured.as_ref()?.get(&self.current).copied()
    }

    /// The type of a value that has no box yet, and would need a new one.
    fn unboxed(&self, arg: Arg<'t>) -> Option<Typed<'t>> {
        let typed = self.type_of(arg);
        let needs_box = |class| matches!(class, Class::Bits | Class::Inline | Class::BitsUnion);
        let had_box = || {
            let origin = self.origin(arg, 4);
            origin.refers == Refers::Constant || self.type_of(origin).class == Class::Abstract
        };
        (needs_box(typed.class) && !had_box()).then_some(typed)
    }

    /// The same, if it goes to a place of the type `slot`.
    fn boxed_for(&self, arg: Arg<'t>, slot: &str) -> Option<Typed<'t>> {
        let typed = self.unboxed(arg).filter(|typed| typed.name != slot)?;
        let is_inline =
            matches!(self.types.class(slot), Class::Tiny | Class::Bits | Class::BitsUnion);
        (!is_inline).then_some(typed)
    }

    pub(super) fn note_box(&mut self, inst: InstId, value: Arg<'t>, place: &str) {
        if let Some(typed) = self.unboxed(value) {
            self.note(
                inst,
                &format!("the {} is boxed, to be stored in {place}", shown(typed.name)),
                true,
            );
        }
    }

    pub(super) fn note_boxed_field(
        &mut self,
        inst: InstId,
        value: Arg<'t>,
        owner: Typed<'t>,
        nth: Option<usize>,
    ) {
        if let Some(slot) = nth.and_then(|nth| self.types.field_type(owner.name, nth))
            && self.boxed_for(value, slot).is_some()
        {
            self.note_box(
                inst,
                value,
                &format!("a field of type {} of a {}", shown(slot), shown(owner.name)),
            );
        }
    }

    pub(super) fn note_boxed_element(&mut self, inst: InstId, value: Arg<'t>, element: Arg<'t>) {
        if let Some(slot) = between(self.type_of(element).name, "MemoryRef{", "}")
            && self.boxed_for(value, slot).is_some()
        {
            self.note_box(inst, value, &format!("an array of {}", shown(slot)));
        }
    }

    pub(super) fn note_boxed_input(&mut self, phi: InstId, args: &[Arg<'t>]) {
        let merged = self.result_types[self.current];
        if matches!(merged.class, Class::Abstract | Class::Unknown)
            && !merged.name.is_empty()
            && let Some(typed) = args.iter().find_map(|&arg| self.boxed_for(arg, merged.name))
        {
            let text = format!(
                "the {} is boxed, because the variable is inferred as {}",
                shown(typed.name),
                shown(merged.name)
            );
            self.note(phi, &text, true);
        }
    }

    pub(super) fn note_boxed_result(&mut self, inst: InstId, value: Arg<'t>) {
        if let Some(slot) = self.listing.result_type
            && let Some(typed) = self.boxed_for(value, slot)
            // A union's members without references are returned in registers.
            && (typed.class == Class::Inline || self.types.class(slot) != Class::Union)
        {
            let text = format!(
                "the {} is boxed, because the result is inferred as {}",
                shown(typed.name),
                shown(slot)
            );
            self.note(inst, &text, true);
        }
    }

    pub(super) fn note_open_tuple(&mut self, inst: InstId, args: &[Arg<'t>]) {
        if args.iter().any(|&arg| self.type_of(arg).class == Class::Abstract) {
            self.note(
                inst,
                "the tuple is made on the heap, because the types of its members are not inferred",
                true,
            );
        }
    }

    pub(super) fn note_runtime_call(&mut self, inst: InstId, name: &str, args: &[Arg<'t>]) {
        // Each type has one empty `Memory`.
        let is_empty = name == "memorynew" && args.get(1).is_some_and(|length| length.text == "0");
        if let Some(text) = made_by_runtime(name).filter(|_| !is_empty) {
            self.note(inst, text, true);
        }
    }

    pub(super) fn note_dynamic_call(&mut self, inst: InstId, name: &str, args: &[Arg<'t>]) {
        if let Some(text) = made_by_runtime(name) {
            return self.note(inst, text, true);
        }
        let is_named = args[0].refers == Refers::Constant && !name.is_empty();
        let call =
            if is_named { format!("a dynamic call of `{name}`") } else { "a dynamic call".into() };
        match args.iter().find_map(|&arg| self.unboxed(arg)) {
            Some(typed) => self.note(
                inst,
                &format!("{call} boxes the {} that it is given, and its result", shown(typed.name)),
                true,
            ),
            None if self.result_types[self.current].class == Class::Tiny => {
                self.note(inst, &format!("{call} runs a method that may allocate"), false)
            }
            None => self.note(
                inst,
                &format!("{call} boxes its result, unless that has a box already"),
                false,
            ),
        }
    }

    pub(super) fn note_invoke(
        &mut self,
        inst: InstId,
        target: Option<Target<'t>>,
        is_defined: bool,
    ) {
        let name = target.map_or("", Target::brief);
        let result = self.result_types[self.current];
        if ["_growend", "_growbeg", "_growat"]
            .iter()
            .any(|grower| name.trim_start_matches('#').starts_with(grower))
        {
            self.note(inst, "the array grows, and moves to new memory when it is full", true);
        } else if !is_defined && (result.class == Class::Mutable || result.name == "String") {
            let callee = if name.is_empty() { "the callee".into() } else { format!("`{name}`") };
            let text = format!(
                "{callee} returns a {}; its code is not in this file, so it is unknown whether that is new",
                shown(result.name)
            );
            self.note(inst, &text, false);
        }
    }

    /// The boxes are a helper's, so that the call still counts for what its callee allocates.
    pub(super) fn note_boxed_arguments(&mut self, target: Option<Target<'t>>, args: &[Arg<'t>]) {
        let mut slot = "";
        for &arg in &args[1..] {
            // Only the first of a `Vararg` has its type.
            slot = arg.ty.unwrap_or(slot);
            if let Some(typed) = self.boxed_for(arg, slot) {
                let callee =
                    target.map_or("the callee".into(), |target| format!("`{}`", target.brief()));
                let text = format!(
                    "the {} is boxed, because {callee} takes it as {}",
                    shown(typed.name),
                    shown(slot)
                );
                let inst = self.helper(Op::Other, None);
                self.note(inst, &text, true);
            }
        }
    }
}
