//! Which globals and fields each function writes, and the other way round.

use std::collections::BTreeSet;

use irdb_engine::Need;
use irdb_ir::{self as ir, Access, LibraryResult, Op, SymbolKey};
use irdb_store::ProgramId;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::calls::{Entry, Postings};
use crate::engine::{Computed, Key, Rule, typed};
use crate::queries::Db;
use crate::summary::Summarize;
use crate::{
    Base, Callee, Callees, FileId, Function, FunctionId, Global, HeapSize, Instruction, Linkage,
    MemoryLocation, Module, StructField, Summary, Value,
};

#[derive(Clone, Hash)]
struct Writes;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct WriteSummary {
    written: Pointees,
    /// What its result may point into.
    returned: Pointees,
    /// Arguments past these are variadic. It is `None` until the function has been computed.
    parameter_count: Option<usize>,
}

/// What some pointers may point into.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Pointees {
    parameters: BTreeSet<usize>,
    /// Globals and fields, by [`global_key`] and [`field_key`].
    named: BTreeSet<SymbolKey>,
}

impl HeapSize for WriteSummary {
    fn heap_bytes(&self) -> usize {
        let count = |it: &Pointees| it.parameters.len() + it.named.len();
        (count(&self.written) + count(&self.returned)) * 2 * size_of::<u64>()
    }
}

impl Summary for Writes {
    const NAME: &'static str = "writes";
    const VERSION: u32 = 1;
    type Value = WriteSummary;

    fn initial(&self) -> WriteSummary {
        WriteSummary::default()
    }

    fn compute(&self, function: Function<'_>, callees: &Callees<'_, WriteSummary>) -> WriteSummary {
        let body = function.body();
        let (mut locations, mut results) = (Vec::new(), Vec::new());
        for instruction in function.instructions().filter(|it| it.block().is_reachable()) {
            match instruction.data().op {
                Op::Return => {
                    results.extend(body.operands_of(instruction.id).iter().map(|it| it.value))
                }
                Op::Call(_) => locations.extend(Call::new(instruction, callees).writes()),
                _ => locations.extend(instruction.writes()),
            }
        }
        let mut written = pointees(function, callees, locations.iter().map(|it| it.pointer().id));
        for location in locations {
            let fields = location.overlapped_fields().into_iter().chain(location.tagged_field());
            written.named.extend(fields.map(|field| field_key(&field)));
        }
        let returned = pointees(function, callees, results);
        WriteSummary { written, returned, parameter_count: Some(body.params.len()) }
    }

    /// A caller does not count as writing the globals that its callee names.
    fn interface(value: &WriteSummary) -> impl Serialize {
        (&value.written.parameters, &value.returned, value.parameter_count)
    }
}

fn pointees(
    function: Function<'_>,
    callees: &Callees<'_, WriteSummary>,
    pointers: impl IntoIterator<Item = ir::ValueId>,
) -> Pointees {
    let mut search = function.pointers().search();
    for pointer in pointers {
        search.start_at(pointer);
    }
    let mut found = Pointees::default();
    while let Some(reached) = search.next() {
        found.named.extend(function.picked_fields(reached.value).map(|(it, _)| field_key(&it)));
        if !reached.is_root {
            continue;
        }
        match Base::of(Value::new(function, reached.value)) {
            Base::Global(global) => found.named.extend(global_key(global)),
            Base::Parameter(parameter) => found.parameters.extend(parameter.parameter_index()),
            Base::Other(value)
                if let Some(instruction) = value.definition()
                    && matches!(instruction.data().op, Op::Call(_)) =>
            {
                let call = Call::new(instruction, callees);
                found.named.extend(call.summaries.iter().flat_map(|it| &it.returned.named));
                for (nth, argument) in call.arguments().iter().enumerate() {
                    if call.may_return(nth) {
                        search.start_at(argument.value);
                    }
                }
            }
            _ => {}
        }
    }
    found
}

/// A call, with what is known of the functions that it may run.
struct Call<'a, 'db> {
    instruction: Instruction<'db>,
    summaries: Vec<&'a WriteSummary>,
    /// Whether it may also run code that has no summary.
    is_open: bool,
}

impl<'a, 'db> Call<'a, 'db> {
    fn new(instruction: Instruction<'db>, callees: &Callees<'a, WriteSummary>) -> Self {
        let (targets, is_complete) = match instruction.callee() {
            Some(Callee::Indirect(_)) => (instruction.targets(), instruction.has_all_targets()),
            callee => (Vec::from_iter(callee), true),
        };
        let is_open = !is_complete || targets.is_empty();
        let mut call = Call { instruction, summaries: Vec::new(), is_open };
        for target in targets {
            match target {
                Callee::Defined(callee) if let Some(summary) = callees.get(callee.id()) => {
                    call.summaries.push(summary);
                }
                _ => call.is_open = true,
            }
        }
        call.is_open |= matches!(instruction.data().op, Op::Call(it)
            if it.traits.contains(ir::Traits::REPLACEABLE));
        call
    }

    /// The body has the callee after them.
    fn arguments(&self) -> &'db [ir::Operand] {
        let operands = self.instruction.function().body().operands_of(self.instruction.id);
        operands.split_last().map_or(&[], |(_, arguments)| arguments)
    }

    fn writes(&self) -> Vec<MemoryLocation<'db>> {
        let mut locations = Vec::new();
        for (nth, argument) in self.arguments().iter().enumerate() {
            let pointer = Value::new(self.instruction.function(), argument.value);
            let writes = |callee: &&WriteSummary| {
                let is_variadic = callee.parameter_count.is_some_and(|count| nth >= count);
                callee.written.parameters.contains(&nth)
                    || is_variadic && self.instruction.may_touch(nth, Access::WRITE)
            };
            if self.is_open && self.instruction.may_touch(nth, Access::WRITE) {
                locations.push(pointer.pointee(None));
            } else if argument.access.contains(Access::WRITE) && self.summaries.iter().any(writes) {
                // The callee is itself the writer of any other fields that it picks.
                locations.push(pointer.pointee(Some(1)));
            }
        }
        locations
    }

    /// Whether its result may be derived from its nth argument.
    fn may_return(&self, nth: usize) -> bool {
        let open_may = || match self.instruction.library_model().map(|model| model.result) {
            Some(LibraryResult::Fresh | LibraryResult::ErrorNumber) => false,
            Some(LibraryResult::First | LibraryResult::WithinFirst) => nth == 0,
            _ => self.arguments()[nth].access.contains(Access::FLOW),
        };
        self.summaries.iter().any(|callee| callee.returned.parameters.contains(&nth))
            || self.is_open && open_may()
    }
}

/// A variable's name throughout its program. `None` for a global that cannot be written.
fn global_key(global: Global<'_>) -> Option<SymbolKey> {
    let global = global.resolved();
    if global.is_constant() {
        return None;
    }
    if global.linkage() != Linkage::Internal {
        return Some(global.key);
    }
    let (db, file) = (global.module().db, global.module().id());
    // The tag may change with the program's files.
    db.program_of(file);
    Some(SymbolKey::from_bits(global.key.to_bits() ^ db.world.store.file_tag(file)))
}

fn field_key(field: &StructField) -> SymbolKey {
    SymbolKey::from_bits(xxh3_64(field.to_string().as_bytes()))
}

/// A function's entries in the index. If the index needed the summary, it would see only changes to its interface.
#[derive(Clone, Hash)]
struct Written;

impl Rule for Written {
    type Subject = FunctionId;
    type Value = Vec<SymbolKey>;

    fn name(&self) -> &'static str {
        "written"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<Self::Value> {
        let summary = db.fetch(&Summarize(Writes), function);
        let names: Vec<_> = summary.iter().flat_map(|it| &it.written.named).copied().collect();
        let heap_bytes = size_of_val(&names[..]);
        Computed::hashed(names, heap_bytes)
    }
}

/// One entry of the index, so that a reader depends on the writers of one global or field alone.
#[derive(Clone, Hash)]
struct Writers;

impl Rule for Writers {
    type Subject = (FileId, SymbolKey);
    type Value = Vec<FunctionId>;

    fn name(&self) -> &'static str {
        "writers"
    }

    fn compute(
        &self,
        db: &Db,
        (file, key): Self::Subject,
        _: &[Need<Key>],
    ) -> Computed<Self::Value> {
        let writers = db.fetch(&WriteIndex, db.program_of(file)).of(Entry::Written(key)).to_vec();
        let heap_bytes = writers.heap_bytes();
        Computed::hashed(writers, heap_bytes)
    }
}

impl<'db> Global<'db> {
    /// The functions of the program that may write it, themselves or through a callee that they pass
    /// its address to. They are sorted as [`Function::callers`] are.
    ///
    /// The address is followed through local variables, arguments and results, and not through other
    /// memory. A callee without a body writes what its attributes and its model allow.
    /// The first such request lowers every function of the program.
    pub fn writers(self) -> Vec<Function<'db>> {
        global_key(self).map_or(Vec::new(), |key| self.module().writers(key))
    }
}

impl<'db> Module<'db> {
    /// The same as [`Global::writers`], for a field in any object.
    ///
    /// A write counts where the code names the field, or writes a variable or stack slot of the
    /// struct's type. A copy over a whole struct behind any other pointer does not.
    pub fn field_writers(self, field: &StructField) -> Vec<Function<'db>> {
        self.writers(field_key(field))
    }

    fn writers(self, key: SymbolKey) -> Vec<Function<'db>> {
        self.db.pin(&Writers, (self.id(), key)).iter().map(|&id| self.db.handle(id)).collect()
    }
}

/// The functions of a program, by what they write.
#[derive(Clone, Hash)]
struct WriteIndex;

impl Rule for WriteIndex {
    type Subject = ProgramId;
    type Value = Postings;

    fn name(&self) -> &'static str {
        "index"
    }

    fn needs(&self, db: &Db, program: ProgramId) -> Vec<Key> {
        db.keys_in(&Written, program)
    }

    fn compute(&self, _: &Db, _: ProgramId, needs: &[Need<Key>]) -> Computed<Postings> {
        let mut postings = FxHashMap::<Entry, Vec<FunctionId>>::default();
        for Need { key, value } in needs {
            for &name in typed::<Vec<SymbolKey>>(value.clone()).iter() {
                postings.entry(Entry::Written(name)).or_default().push(key.subject());
            }
        }
        Postings::computed(postings)
    }
}
