//! Virtual calls on an object whose vtable is not known.

use irdb_analysis::digest::{Pointer, Prototype};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Callee, Global, Located, MAX_TARGETS, MethodName, Resolver, Vertex};
use crate::Result;
use crate::names::last_name;

impl Resolver<'_> {
    /// The methods that a call may run when its vtable is not known: those that fit it in any vtable
    /// of the program. If their names differ they belong to unrelated types, and none is given.
    pub(super) fn overrides(&mut self, offset: i32, wanted: Prototype) -> Result<Vec<Callee>> {
        if let Some(known) = self.overrides.get(&(offset, wanted)) {
            return Ok(known.clone());
        }
        if self.methods.is_none() {
            self.methods = Some(self.index_methods()?);
        }
        let mut fitting = Vec::new();
        let mut names = FxHashSet::default();
        let mut method_names = FxHashSet::default();
        for &method in self.methods.iter().flat_map(|methods| methods.get(&offset)).flatten() {
            let Callee::Defined(vertex) = method else { continue };
            if wanted != self.graph.digest(vertex).prototype {
                continue;
            }
            let name = self.graph.readable(self.store, method)?;
            let method_name = last_name(&name);
            // Several files may have a copy of one method.
            if names.insert(name) {
                method_names.insert(method_name);
                fitting.push(method);
            }
            if method_names.len() > 1 || fitting.len() > MAX_TARGETS {
                fitting.clear();
                break;
            }
        }
        self.overrides.insert((offset, wanted), fitting.clone());
        Ok(fitting)
    }

    /// The methods that a library may call when no argument shows the vtable. Those of the caller's
    /// own vtables come first: `to_string` puts that of `String` in the `Formatter` that it passes.
    pub(super) fn methods_called_back(
        &mut self,
        caller: Vertex,
        method: MethodName,
    ) -> Result<Vec<Callee>> {
        let file = self.graph.functions[caller].file;
        let vtables = self.graph.digest(caller).flows.vtables.iter();
        let tables = Vec::from_iter(vtables.map(|&address| Located { file, address }));
        let own = self.methods_named(&tables, method)?;
        if !own.is_empty() {
            return Ok(own);
        }
        // Nearly every Rust type derives `Debug`, and few are ever written to a string by it.
        let name = self.graph.readable(self.store, Callee::Defined(caller))?;
        if name.contains("core::fmt::Debug") {
            return Ok(Vec::new());
        }
        if !self.namesakes.contains_key(&method) {
            let all = self.methods_named(&self.held_tables(), method)?;
            self.namesakes.insert(method, all);
        }
        Ok(self.namesakes[&method].clone())
    }

    /// With or without IR. There are none if there would be too many.
    fn methods_named(&mut self, tables: &[Located], method: MethodName) -> Result<Vec<Callee>> {
        let mut methods = Vec::new();
        let mut names = FxHashSet::default();
        for &table in tables {
            for entry in self.entries(table, Some(method.offset))? {
                let file = &self.store.files[&entry.file];
                let Some((_, symbol)) = file.symbol(entry.address.global) else { continue };
                let Some(function) = self.function_at(entry) else { continue };
                let name = file.readable_name(symbol);
                // Several files may have a copy of one method.
                if last_name(&name) == method.name && names.insert(name) {
                    methods.push(function);
                }
            }
        }
        if methods.len() > MAX_TARGETS {
            methods.clear();
        }
        Ok(methods)
    }

    /// The vtables that objects may hold.
    fn held_tables(&self) -> Vec<Located> {
        let graph = self.graph;
        let mut tables = Vec::new();
        for (function, id) in graph.functions.iter() {
            let flows = &graph.digest(function).flows;
            let mut held = flows.vtables.to_vec();
            // One that is only passed to a library does not come back.
            for edge in &graph.outgoing[function] {
                let first = flows.arguments.partition_point(|it| it.call < edge.call);
                for argument in
                    flows.arguments[first..].iter().take_while(|it| it.call == edge.call)
                {
                    if let Pointer::Address(address) = flows.pointers[argument.value]
                        && address.is_vtable
                        && matches!(edge.callee, Callee::Defined(_))
                    {
                        held.push(address);
                    }
                }
            }
            tables.extend(held.into_iter().map(|address| Located { file: id.file, address }));
        }
        let mut seen = FxHashSet::default();
        tables.retain(|&table| seen.insert(table));
        tables
    }

    fn index_methods(&mut self) -> Result<FxHashMap<i32, Vec<Callee>>> {
        let mut methods = FxHashMap::<i32, Vec<Callee>>::default();
        for table in self.held_tables() {
            let Some(Global { file, variable }) = self.global(table)? else { continue };
            for slot in &variable.slots {
                let method = self.function_at(Located { file, address: slot.value });
                methods.entry(slot.offset - table.address.offset).or_default().extend(method);
            }
        }
        for list in methods.values_mut() {
            list.sort_unstable();
            list.dedup();
        }
        Ok(methods)
    }
}
