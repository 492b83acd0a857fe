//! How the results of users' queries are counted against the budget.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use crate::{FileId, Frame, FunctionId, Position, Source, Span};

/// The heap memory that a value owns, roughly.
///
/// For a type of your own that owns none, `impl HeapSize for Mine {}` will do. Otherwise add up the fields:
///
/// ```
/// use irdb::HeapSize;
///
/// struct Calls {
///     names: Vec<String>,
///     indirect: usize,
/// }
///
/// impl HeapSize for Calls {
///     fn heap_bytes(&self) -> usize {
///         self.names.heap_bytes()
///     }
/// }
/// ```
// This is irdb's own trait so that no other crate's version becomes part of the API.
pub trait HeapSize {
    /// The bytes that it holds beyond its own size.
    fn heap_bytes(&self) -> usize {
        0
    }
}

macro_rules! owns_nothing {
    ($($name:ty),+) => { $(impl HeapSize for $name {})+ };
}

owns_nothing!((), bool, char, f32, f64, str, &'static str);
owns_nothing!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
owns_nothing!(FileId, FunctionId, Position, Span);

macro_rules! sum_of_members {
    ($($name:ident $nth:tt),+) => {
        impl<$($name: HeapSize),+> HeapSize for ($($name,)+) {
            fn heap_bytes(&self) -> usize {
                0 $(+ self.$nth.heap_bytes())+
            }
        }
    };
}

sum_of_members!(A 0, B 1);
sum_of_members!(A 0, B 1, C 2);
sum_of_members!(A 0, B 1, C 2, D 3);

/// A container with room for `capacity` such elements, and what the elements own.
fn container<'a, T: HeapSize + 'a>(
    capacity: usize,
    elements: impl Iterator<Item = &'a T>,
) -> usize {
    capacity * size_of::<T>() + elements.map(T::heap_bytes).sum::<usize>()
}

impl HeapSize for String {
    fn heap_bytes(&self) -> usize {
        self.capacity()
    }
}

impl<T: HeapSize> HeapSize for [T] {
    fn heap_bytes(&self) -> usize {
        container(0, self.iter())
    }
}

impl<T: HeapSize, const N: usize> HeapSize for [T; N] {
    fn heap_bytes(&self) -> usize {
        container(0, self.iter())
    }
}

impl<T: HeapSize> HeapSize for Vec<T> {
    fn heap_bytes(&self) -> usize {
        container(self.capacity(), self.iter())
    }
}

impl<T: HeapSize + ?Sized> HeapSize for Box<T> {
    fn heap_bytes(&self) -> usize {
        size_of_val(&**self) + (**self).heap_bytes()
    }
}

/// Each holder counts all of it.
impl<T: HeapSize + ?Sized> HeapSize for Arc<T> {
    fn heap_bytes(&self) -> usize {
        size_of_val(&**self) + (**self).heap_bytes()
    }
}

impl<T: HeapSize> HeapSize for Option<T> {
    fn heap_bytes(&self) -> usize {
        container(0, self.iter())
    }
}

impl<T: HeapSize, E: HeapSize> HeapSize for Result<T, E> {
    fn heap_bytes(&self) -> usize {
        self.as_ref().map_or_else(E::heap_bytes, T::heap_bytes)
    }
}

impl<T: HeapSize> HeapSize for Range<T> {
    fn heap_bytes(&self) -> usize {
        self.start.heap_bytes() + self.end.heap_bytes()
    }
}

impl<T: HeapSize> HeapSize for BTreeSet<T> {
    fn heap_bytes(&self) -> usize {
        container(self.len(), self.iter())
    }
}

impl<T: HeapSize, S> HeapSize for HashSet<T, S> {
    fn heap_bytes(&self) -> usize {
        container(self.capacity(), self.iter())
    }
}

impl<K: HeapSize, V: HeapSize> HeapSize for BTreeMap<K, V> {
    fn heap_bytes(&self) -> usize {
        container(self.len(), self.keys()) + container(self.len(), self.values())
    }
}

impl<K: HeapSize, V: HeapSize, S> HeapSize for HashMap<K, V, S> {
    fn heap_bytes(&self) -> usize {
        container(self.capacity(), self.keys()) + container(self.capacity(), self.values())
    }
}

impl HeapSize for Frame {
    fn heap_bytes(&self) -> usize {
        self.file.heap_bytes() + self.function.heap_bytes() + self.directory.heap_bytes()
    }
}

impl HeapSize for Source {
    fn heap_bytes(&self) -> usize {
        let names = self.variable.heap_bytes() + self.field.heap_bytes();
        names + self.frame.heap_bytes() + self.inlined_at.heap_bytes()
    }
}
