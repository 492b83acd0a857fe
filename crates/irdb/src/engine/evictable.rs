//! Salsa queries whose results count against the budget. Any module may declare some.

use rustc_hash::FxHashSet;
use salsa::Database as _;

use super::{Db, FunctionInput};
use crate::FunctionId;

/// What the budget needs of a query. Each has one of these as a static, which also names it.
pub(crate) struct Evictable {
    /// Gives the query its empty result for an input that stands for no function.
    pub touch: fn(&Db, FunctionInput),
    pub set_capacity: fn(&mut Db, usize),
}

impl PartialEq for Evictable {
    fn eq(&self, other: &Evictable) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Evictable {
    /// Makes the next eviction keep this many results, the most recently used.
    ///
    /// Salsa reads a capacity of zero as no limit. So an empty placeholder is made the most recent
    /// result, and takes up one place.
    pub fn keep(&self, db: &mut Db, count: usize) {
        (self.touch)(db, db.placeholder());
        (self.set_capacity)(db, count.saturating_add(1));
    }
}

/// Frees the results of functions that are gone. Salsa cannot be asked to drop a given result, but
/// it drops one that another replaces. So each is asked for again, once its input is a placeholder.
pub(crate) fn release(db: &mut Db, functions: &[FunctionId]) {
    let functions: FxHashSet<FunctionInput> = db.remove_functions(functions);
    if functions.is_empty() {
        return;
    }
    for (query, function) in db.meter.holders() {
        if functions.contains(&function) {
            (query.touch)(db, function);
        }
    }
    db.trigger_lru_eviction();
}

/// Declares queries, once in a module. Salsa evicts by count and [`Evictable::keep`] sets the
/// counts, so the capacity here only switches eviction on.
macro_rules! evictable {
    ($($(#[$doc:meta])* fn $name:ident($db:ident, $function:ident) -> $result:ty $body:block)*) => {
        struct Compute;

        impl Compute {
            $(fn $name($db: &$crate::engine::Db, $function: $crate::engine::FunctionInput) -> $result $body)*
        }

        mod tracked {
            use super::*;
            use $crate::engine::{Evictable, FunctionInput, Held, Queries};

            $(
                #[salsa::tracked(returns(ref), lru = 4_000_000_000)]
                pub(super) fn $name(queries: &dyn Queries, $function: FunctionInput) -> Held<$result> {
                    static QUERY: Evictable = Evictable {
                        touch: |db, placeholder| _ = self::$name(db, placeholder),
                        set_capacity: |db, capacity| self::$name::set_lru_capacity(db, capacity),
                    };
                    let $db = queries.db();
                    if $db.is_placeholder($function) {
                        return Held::placeholder();
                    }
                    $db.observe(stringify!($name), Some($function.id($db)));
                    Held::compute($db, &QUERY, $function, || Compute::$name($db, $function))
                }
            )*
        }

        $(
            $(#[$doc])*
            pub(crate) fn $name(db: &$crate::engine::Db, function: $crate::engine::FunctionInput) -> &$result {
                tracked::$name(db, function).read(db)
            }
        )*
    };
}

pub(crate) use evictable;
