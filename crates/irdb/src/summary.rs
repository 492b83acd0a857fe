//! The one mechanism for facts that cross calls, irdb's own and its users'.

use std::cell::OnceCell;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use irdb_engine::{Equality, Member, Need, Reentered};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use crate::engine::{Codec, Computed, Key, Parameters, Rule};
use crate::error::{Failure, catch_failure};
use crate::queries::Db;
use crate::{Error, Function, FunctionId, HeapSize, Result, Snapshot};

/// An interprocedural analysis: a fact about a function, made from its code and the same fact about its callees.
///
/// irdb computes callees first, iterates over recursion until no value changes, and memoizes each value
/// within the budget. After an edit it computes the edited function again, and then its callers only
/// as far as values differ. The fields that `Hash` covers are the analysis's parameters.
///
/// ```
/// use irdb::{Callees, Database, Function, Summary};
///
/// /// Whether a function, or anything that it calls, has an instruction with this opcode.
/// #[derive(Clone, Hash)]
/// struct Uses(&'static str);
///
/// impl Summary for Uses {
///     const NAME: &'static str = "uses";
///     const VERSION: u32 = 1;
///     type Value = bool;
///
///     fn initial(&self) -> bool {
///         false
///     }
///
///     fn compute(&self, function: Function<'_>, callees: &Callees<'_, bool>) -> bool {
///         function.instructions().any(|instruction| instruction.opcode() == self.0)
///             || callees.values().any(|&uses| uses)
///     }
/// }
///
/// let mut db = Database::new();
/// let text = "define void @even() { call void @odd() ret void }
///             define void @odd() { fence seq_cst call void @even() ret void }";
/// let file = db.add_text("example.ll", text)?;
/// let even = db.read().functions(file)?[0];
/// assert!(db.read().summary(&Uses("fence"), even)?);
/// assert!(!db.read().summary(&Uses("udiv"), even)?);
/// # Ok::<(), irdb::Error>(())
/// ```
pub trait Summary: Clone + Hash + Send + Sync + 'static {
    /// A name that no other analysis has. [`crate::Database::observe_queries`] reports it.
    const NAME: &'static str;

    /// Raise it whenever the analysis changes its answers, so that values of the old one are never taken for its own.
    const VERSION: u32;

    /// The fact. Its serialized form is its fingerprint, so it holds no ids and should hold no positions.
    type Value: Clone + PartialEq + Serialize + DeserializeOwned + HeapSize + Send + Sync + 'static;

    /// What a function in a cycle of calls is taken to have, until it has been computed.
    fn initial(&self) -> Self::Value;

    /// Computes the fact. It must depend on nothing but its parameters, `callees`, and what it reaches from `function`.
    ///
    /// In a cycle of calls it runs again whenever a callee's value changes. So values should only grow, and not without end.
    fn compute(&self, function: Function<'_>, callees: &Callees<'_, Self::Value>) -> Self::Value;

    /// The values that [`Summary::compute`] is given: for which functions, and with which parameters.
    ///
    /// By default they are those of [`Function::possible_callees`], with the same parameters.
    fn callees(&self, function: Function<'_>) -> Vec<(FunctionId, Self)> {
        function.possible_callees().iter().map(|callee| (callee.id(), self.clone())).collect()
    }

    /// The part of a value that callers' values depend on. They are not computed again if only the rest changes.
    fn interface(value: &Self::Value) -> impl Serialize {
        value
    }

    /// The value of each member of a cycle of calls, for an analysis that iteration does not suit.
    fn solve_cycle(cycle: &Cycle<'_, Self>) -> Option<Vec<Self::Value>> {
        _ = cycle;
        None
    }
}

/// The values of the functions that [`Summary::callees`] listed. One whose errors leave it without a value is missing.
pub struct Callees<'a, V> {
    values: Vec<(FunctionId, &'a V)>,
    /// Where each function first is in a long list.
    places: OnceCell<FxHashMap<FunctionId, &'a V>>,
}

impl<'a, V> Callees<'a, V> {
    fn new(values: Vec<(FunctionId, &'a V)>) -> Self {
        Callees { values, places: OnceCell::new() }
    }

    /// The value of one callee. If it was listed with several parameters, that of the first.
    pub fn get(&self, callee: FunctionId) -> Option<&'a V> {
        const FEW: usize = 16;
        if self.values.len() <= FEW {
            return self.iter().find(|&(id, _)| id == callee).map(|(_, value)| value);
        }
        self.places.get_or_init(|| self.iter().rev().collect()).get(&callee).copied()
    }

    /// Each callee with its value, in the order in which they were listed.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (FunctionId, &'a V)> {
        self.values.iter().copied()
    }

    /// The values alone.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &'a V> {
        self.iter().map(|(_, value)| value)
    }
}

impl<V: fmt::Debug> fmt::Debug for Callees<'_, V> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}

/// Functions that all call each other, directly or not. They are sorted by name.
pub struct Cycle<'a, S: Summary> {
    db: &'a Db,
    members: Vec<CycleMember<'a, S>>,
}

struct CycleMember<'a, S: Summary> {
    function: FunctionId,
    analysis: &'a S,
    callees: Vec<(FunctionId, CycleCallee<'a, S::Value>)>,
}

/// What a member of a [`Cycle`] calls.
#[derive(Debug)]
pub enum CycleCallee<'a, V> {
    /// The nth member.
    Member(usize),
    /// A function outside the cycle, with its value.
    Solved(&'a V),
}

impl<V> Clone for CycleCallee<'_, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for CycleCallee<'_, V> {}

impl<'a, S: Summary> Cycle<'a, S> {
    /// The members.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = FunctionId> {
        self.members.iter().map(|member| member.function)
    }

    /// What [`Summary::callees`] listed for the nth member.
    pub fn callees(&self, nth: usize) -> &[(FunctionId, CycleCallee<'a, S::Value>)] {
        &self.members[nth].callees
    }

    /// Calls `walk` with a handle on the nth member.
    pub fn inspect<T>(&self, nth: usize, walk: impl FnOnce(Function<'_>) -> T) -> T {
        self.db.with_function(self.members[nth].function, walk)
    }

    fn fixpoint(&self) -> Option<Vec<Result<S::Value, Failure>>> {
        let mut needs = vec![Vec::new(); self.members.len()];
        for (member, needs) in self.members.iter().zip(&mut needs) {
            for (_, callee) in &member.callees {
                if let CycleCallee::Member(nth) = *callee {
                    needs.push(nth);
                }
            }
        }
        let initial = self.members.iter().map(|member| Ok(member.analysis.initial())).collect();
        irdb_engine::fixpoint(&needs, initial, |nth, values| {
            let CycleMember { analysis, callees, .. } = &self.members[nth];
            let mut known = Vec::with_capacity(callees.len());
            for (id, callee) in callees {
                match *callee {
                    CycleCallee::Solved(value) => known.push((*id, value)),
                    CycleCallee::Member(other) => {
                        known.extend(usable(&values[other])?.map(|it| (*id, it)))
                    }
                }
            }
            let known = Callees::new(known);
            catch_failure(|| self.inspect(nth, |function| analysis.compute(function, &known)))
        })
    }
}

impl<S: Summary> fmt::Debug for Cycle<'_, S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.functions()).finish()
    }
}

/// A caller does without the value of a broken callee. Any other failure is its own too.
fn usable<V>(value: &Result<V, Failure>) -> Result<Option<&V>, Failure> {
    match value {
        Ok(value) => Ok(Some(value)),
        Err(Failure::Broken) => Ok(None),
        Err(failure) => Err(*failure),
    }
}

fn value_of<V: 'static>(need: &Need<Key>) -> Result<Option<&V>, Failure> {
    let value = need.value.as_ref().map_err(|Reentered| Failure::Cycle)?;
    usable(value.downcast_ref().expect("a summary needs only its own kind"))
}

/// A [`Summary`] as the engine runs it.
#[derive(Clone)]
pub(crate) struct Summarize<S>(pub S);

impl<S: Summary> Hash for Summarize<S> {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        (S::VERSION, &self.0).hash(hasher);
    }
}

impl<S: Summary> Rule for Summarize<S> {
    type Subject = FunctionId;
    type Value = Result<S::Value, Failure>;

    const IS_REPORTED: bool = true;

    const CODEC: Option<Codec<Self::Value>> = Codec::CHECKED;

    fn name(&self) -> &'static str {
        S::NAME
    }

    fn needs(&self, db: &Db, function: FunctionId) -> Vec<Key> {
        let listed = catch_failure(|| db.with_function(function, |it| self.0.callees(it)));
        let mut needs = Vec::new();
        for (callee, analysis) in listed.unwrap_or_default() {
            if db.has_function(callee) {
                needs.push(db.key(&Summarize(analysis), callee));
            }
        }
        needs
    }

    fn compute(&self, db: &Db, function: FunctionId, needs: &[Need<Key>]) -> Computed<Self::Value> {
        let compute = || {
            let mut known = Vec::with_capacity(needs.len());
            for need in needs {
                known.extend(value_of(need)?.map(|value| (need.key.subject(), value)));
            }
            let known = Callees::new(known);
            catch_failure(|| db.with_function(function, |it| self.0.compute(it, &known)))
        };
        fingerprinted::<S>(compute())
    }

    fn compute_cycle(db: &Db, members: &[Member<Key>]) -> Vec<Computed<Self::Value>> {
        // The order must be the same in every database, since an analysis may break ties by it.
        let mut order: Vec<usize> = (0..members.len()).collect();
        order.sort_by_cached_key(|&nth| {
            let key = members[nth].key;
            let (file, segment) = db.entry(key.subject());
            let parameters = Parameters::of(db.world.rules.typed::<Self>(key));
            (segment.function_name(), &file.name, parameters)
        });
        let sorted: Vec<_> = order.iter().map(|&nth| &members[nth]).collect();
        let values =
            solve::<S>(db, &sorted).unwrap_or_else(|failure| vec![Err(failure); members.len()]);
        let mut values: Vec<_> = order.into_iter().zip(values).collect();
        values.sort_unstable_by_key(|&(nth, _)| nth);
        values.into_iter().map(|(_, value)| fingerprinted::<S>(value)).collect()
    }
}

fn solve<S: Summary>(
    db: &Db,
    members: &[&Member<Key>],
) -> Result<Vec<Result<S::Value, Failure>>, Failure> {
    let places: FxHashMap<Key, usize> = members.iter().map(|it| it.key).zip(0..).collect();
    let mut cycle = Cycle { db, members: Vec::new() };
    for member in members {
        let mut callees = Vec::new();
        for need in &member.needs {
            let callee = match places.get(&need.key) {
                Some(&nth) => Some(CycleCallee::Member(nth)),
                None => value_of(need)?.map(CycleCallee::Solved),
            };
            callees.extend(callee.map(|callee| (need.key.subject(), callee)));
        }
        let Summarize(analysis) = db.world.rules.typed::<Summarize<S>>(member.key);
        cycle.members.push(CycleMember { function: member.key.subject(), analysis, callees });
    }
    match catch_failure(|| S::solve_cycle(&cycle))? {
        Some(values) => {
            assert_eq!(values.len(), members.len(), "`solve_cycle` must give each member a value");
            Ok(values.into_iter().map(Ok).collect())
        }
        None => cycle.fixpoint().ok_or(Failure::Cycle),
    }
}

fn fingerprinted<S: Summary>(
    value: Result<S::Value, Failure>,
) -> Computed<Result<S::Value, Failure>> {
    let whole = value.as_ref();
    let hashes = fingerprint(&whole).zip(fingerprint(&whole.map(S::interface)));
    let heap_bytes = whole.map_or(0, HeapSize::heap_bytes);
    let mut computed = Computed::compared(value, heap_bytes);
    // Postcard refuses a sequence of unknown length, as `#[serde(flatten)]` makes.
    if let Some((whole, interface)) = hashes {
        computed.equality = Equality::Fingerprints { whole, interface };
    }
    computed
}

pub(crate) fn fingerprint(value: &impl Serialize) -> Option<u64> {
    let bytes: smallvec::SmallVec<[u8; 256]> =
        postcard::to_extend(value, Default::default()).ok()?;
    Some(xxh3_64(&bytes))
}

impl Db {
    /// A function's summary, which stays at hand for as long as this handle does. `None` if it failed.
    pub fn summary<S: Summary>(&self, analysis: &S, function: FunctionId) -> Option<&S::Value> {
        self.pin(&Summarize(analysis.clone()), function).as_ref().ok()
    }
}

impl<'db> Function<'db> {
    /// Its [`Summary`] under an analysis. If that fails, so does the whole request.
    pub fn summary<S: Summary>(self, analysis: &S) -> &'db S::Value {
        let value = self.db.pin(&Summarize(analysis.clone()), self.id());
        value.as_ref().unwrap_or_else(|&failure| Error::from(failure).throw())
    }

    /// Calls `work` with the values of some callees, as [`Summary::compute`] is given them.
    pub(crate) fn with_callees<S: Summary, T>(
        self,
        callees: Vec<(FunctionId, S)>,
        work: impl FnOnce(&Callees<'_, S::Value>) -> T,
    ) -> T {
        let value = |(callee, analysis)| Some((callee, self.db.summary(&analysis, callee)?));
        work(&Callees::new(callees.into_iter().filter_map(value).collect()))
    }
}

impl Snapshot {
    /// A function's [`Summary`] under an analysis.
    ///
    /// This is [`Error::Broken`] if the analysis walks a function without a control-flow graph, and
    /// [`Error::Cycle`] if the values in a cycle of calls never stop changing.
    pub fn summary<S: Summary>(&self, analysis: &S, function: FunctionId) -> Result<S::Value> {
        let value = self.evaluate(&Summarize(analysis.clone()), function)?;
        Ok(Arc::unwrap_or_clone(value)?)
    }
}
