//! The functions of a profile and the calls among them, and which function of the IR each is.

use irdb_ir::names::without_parameters;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cycles::{Counted, allocation_rates};
use crate::profile::{Contents, NameId};

/// The C library's, by every name that a profile may show.
const ALLOCATORS: [&str; 8] = [
    "malloc",
    "calloc",
    "realloc",
    "memalign",
    "posix_memalign",
    "aligned_alloc",
    "valloc",
    "pvalloc",
];

/// A function of the profile. Its levels of recursion and its clones are one.
pub type Routine = usize;

/// The calls that one instruction made of one function.
#[derive(Clone, Copy)]
pub struct CountedCall {
    /// Its place in [`Contents::records`].
    pub record: usize,
    pub caller: Routine,
    pub callee: Routine,
    pub count: f64,
}

/// The functions of a profile, by names that two demanglers agree on.
pub struct Routines {
    by_id: Vec<Routine>,
    by_name: FxHashMap<String, Routine>,
    /// In the order of the profile. A call through a stub of the linker's goes to its target.
    pub calls: Vec<CountedCall>,
    /// How often each was called.
    pub entries: Vec<f64>,
    /// How many calls of the C library's allocators each call of one came to.
    pub rates: Vec<f64>,
    /// Those of the whole run.
    pub allocations: f64,
}

impl Routines {
    /// `names` are those of the functions that the IR defines or calls.
    pub fn new<'a>(profile: &Contents, names: impl Iterator<Item = &'a str>) -> Routines {
        let names: FxHashSet<_> = names.map(normalized).collect();
        let mut by_name = FxHashMap::default();
        let mut by_id = Vec::new();
        for name in &profile.functions {
            let mut key = normalized(name);
            if !names.contains(&key) {
                key = family(name).unwrap_or(key);
            }
            let next = by_name.len();
            by_id.push(*by_name.entry(key).or_insert(next));
        }
        let calls = calls_past_stubs(profile, &by_id);

        let mut counted = vec![Counted::default(); by_name.len()];
        for call in &calls {
            counted[call.callee].entries += call.count;
            counted[call.caller].calls.push((call.callee, call.count));
        }
        let entries = counted.iter().map(|routine| routine.entries).collect();
        let mut allocations = 0.0;
        for &allocator in ALLOCATORS.iter().filter_map(|&name| by_name.get(name)) {
            counted[allocator].calls.clear();
            counted[allocator].allocations = counted[allocator].entries;
            allocations += counted[allocator].entries;
        }
        let rates = allocation_rates(&counted);
        Routines { by_id, by_name, calls, entries, rates, allocations }
    }

    pub fn of(&self, id: NameId) -> Routine {
        self.by_id[id as usize]
    }

    pub fn find(&self, symbol: &str, readable: &str) -> Option<Routine> {
        let exact =
            [readable, symbol].into_iter().find_map(|name| self.by_name.get(&normalized(name)));
        exact.or_else(|| self.by_name.get(&family(readable)?)).copied()
    }
}

/// What the overloads and instances of a C++ function share. Demanglers spell their types differently,
/// so those that the IR knows by no such name are one routine.
fn family(name: &str) -> Option<String> {
    let has_parameters =
        normalized(name).trim_end_matches('&').trim_end_matches("const").ends_with(')');
    has_parameters.then(|| normalized(&without_parameters(name)) + "(…)")
}

/// A stub of the procedure linkage table has an address for a name, and calls one function besides
/// the dynamic linker. Callgrind shows them under `--skip-plt=no`, and always in `.plt.sec`.
fn calls_past_stubs(profile: &Contents, by_id: &[Routine]) -> Vec<CountedCall> {
    let name = |id: NameId| profile.functions[id as usize].as_str();
    let may_be_stub = |id| name(id).starts_with("0x") || name(id).contains("@plt");
    let routine = |id: NameId| by_id[id as usize];
    // `None` for one that calls several functions, and so is no stub.
    let mut targets = FxHashMap::<Routine, Option<Routine>>::default();
    for record in profile.records.iter().filter(|record| may_be_stub(record.function)) {
        if let Some(callee) = record.callee
            && !name(callee).starts_with("_dl_runtime_resolve")
        {
            let target = targets.entry(routine(record.function)).or_insert(Some(routine(callee)));
            if *target != Some(routine(callee)) {
                *target = None;
            }
        }
    }
    let target = |id| if may_be_stub(id) { *targets.get(&routine(id))? } else { None };

    let mut calls = Vec::new();
    for (nth, record) in profile.records.iter().enumerate() {
        if let Some(callee) = record.callee
            && target(record.function).is_none()
        {
            calls.push(CountedCall {
                record: nth,
                caller: routine(record.function),
                callee: target(callee).unwrap_or(routine(callee)),
                count: record.count as f64,
            });
        }
    }
    calls
}

/// A name without what callgrind, the linker and the optimizer add to it, and without white space.
fn normalized(name: &str) -> String {
    let mut name = name;
    // Callgrind marks recursion with `'2`, and a caller with `'name`. A Rust lifetime follows `<`, `&` or a space.
    let is_mark = |&(at, _): &(usize, &str)| !name[..at].ends_with(['<', '&', ' ']);
    if let Some((at, _)) = name.match_indices('\'').find(is_mark) {
        name = &name[..at];
    }
    for suffix in ["@", ".llvm.", " [clone ", " (.", ".constprop.", ".isra.", ".part.", ".cold"] {
        name = name.split_once(suffix).map_or(name, |(before, _)| before);
    }
    if let Some((before, hash)) = name.rsplit_once("::h")
        && hash.len() == 16
        && hash.bytes().all(|digit| digit.is_ascii_hexdigit())
    {
        name = before;
    }
    name.split_whitespace().collect()
}
