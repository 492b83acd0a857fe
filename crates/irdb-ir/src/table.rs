//! Dense containers indexed by typed ids.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use la_arena::{Arena, Idx};
use serde::{Deserialize, Serialize};

/// A typed index into a dense table.
pub trait Id: Copy {
    fn index(self) -> usize;
    fn at(index: usize) -> Self;
}

impl<T> Id for Idx<T> {
    #[inline]
    fn index(self) -> usize {
        self.into_raw().into_u32() as usize
    }

    #[inline]
    fn at(index: usize) -> Self {
        Idx::from_raw((index as u32).into())
    }
}

/// Declares a 32-bit [`Id`] for things that live outside an arena.
#[macro_export]
macro_rules! id_type {
    ($(#[$doc:meta])* $visibility:vis $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(::serde::Serialize, ::serde::Deserialize)]
        $visibility struct $name(u32);

        impl $crate::Id for $name {
            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }

            #[inline]
            fn at(index: usize) -> Self {
                Self(index as u32)
            }
        }
    };
}

/// Consecutive ids.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run<I> {
    start: u32,
    end: u32,
    id: PhantomData<fn() -> I>,
}

impl<I> Clone for Run<I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<I> Copy for Run<I> {}

impl<I> Default for Run<I> {
    fn default() -> Self {
        Run { start: 0, end: 0, id: PhantomData }
    }
}

impl<I: Id> Run<I> {
    #[inline]
    pub fn new(range: Range<usize>) -> Self {
        Run { start: range.start as u32, end: range.end as u32, id: PhantomData }
    }

    pub fn one(id: I) -> Self {
        Self::new(id.index()..id.index() + 1)
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone {
        self.range().map(I::at)
    }

    pub fn len(self) -> usize {
        self.range().len()
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    pub fn contains(self, id: I) -> bool {
        self.range().contains(&id.index())
    }

    #[inline]
    pub fn get(self, nth: usize) -> Option<I> {
        if nth < self.len() { Some(I::at(self.start as usize + nth)) } else { None }
    }

    #[inline]
    pub fn first(self) -> Option<I> {
        self.get(0)
    }

    pub fn last(self) -> Option<I> {
        self.iter().next_back()
    }
}

/// One value for every id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Table<I, T> {
    values: Vec<T>,
    #[serde(skip)]
    id: PhantomData<fn(I)>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for Table<I, T> {
    fn from(values: Vec<T>) -> Self {
        Table { values, id: PhantomData }
    }
}

impl<I, T> FromIterator<T> for Table<I, T> {
    fn from_iter<V: IntoIterator<Item = T>>(values: V) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<I: Id, T> Table<I, T> {
    pub fn filled(len: usize, value: T) -> Self
    where
        T: Clone,
    {
        vec![value; len].into()
    }

    #[inline]
    pub fn push(&mut self, value: T) -> I {
        self.values.push(value);
        I::at(self.values.len() - 1)
    }

    /// Makes it what [`Table::filled`] gives, in the memory that it has.
    pub fn refill(&mut self, len: usize, value: T)
    where
        T: Clone,
    {
        self.values.clear();
        self.values.resize(len, value);
    }

    pub fn truncate(&mut self, len: usize) {
        self.values.truncate(len);
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn ids(
        &self,
    ) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I, T> {
        (0..self.values.len()).map(I::at)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + Clone {
        self.ids().zip(&self.values)
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.values[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.values[id.index()]
    }
}

impl<I: Id, T> Index<Run<I>> for Table<I, T> {
    type Output = [T];

    #[inline]
    fn index(&self, run: Run<I>) -> &[T] {
        &self.values[run.range()]
    }
}

/// A list for every id, all in two allocations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lists<I, T> {
    /// Where each id's list ends in `items`. It starts where the list before ends.
    ends: Vec<u32>,
    items: Vec<T>,
    id: PhantomData<fn(I)>,
}

impl<I, T> Default for Lists<I, T> {
    fn default() -> Self {
        Lists { ends: Vec::new(), items: Vec::new(), id: PhantomData }
    }
}

impl<I: Id, T: Copy> Lists<I, T> {
    /// Groups `pairs` by id, keeping their order within each list. `pairs` is walked twice.
    pub fn group(ids: usize, pairs: impl Iterator<Item = (I, T)> + Clone) -> Self {
        // A counting sort, in which `ends` holds each list's length, then its start, then its end.
        // `pairs` may be a nest of `flat_map`s, which `for_each` runs faster than `for` does.
        let mut ends = vec![0u32; ids];
        // Any item will do to fill the buffer until each has its place.
        let mut filler = None;
        pairs.clone().for_each(|(id, item)| {
            ends[id.index()] += 1;
            filler = Some(item);
        });
        let mut total = 0;
        for end in &mut ends {
            let len = *end;
            *end = total;
            total += len;
        }
        let mut items = filler.map_or(Vec::new(), |item| vec![item; total as usize]);
        pairs.for_each(|(id, item)| {
            items[ends[id.index()] as usize] = item;
            ends[id.index()] += 1;
        });
        Lists { ends, items, id: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }
}

impl<I: Id, T> Index<I> for Lists<I, T> {
    type Output = [T];

    #[inline]
    fn index(&self, id: I) -> &[T] {
        let start = id.index().checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.items[start as usize..self.ends[id.index()] as usize]
    }
}

/// The heap bytes that a result holds, as the memory budget counts them.
///
/// Containers count their own buffer, and not what their elements point to.
pub trait Footprint {
    fn heap_bytes(&self) -> usize;
}

/// Implements [`Footprint`] as the sum over the named fields.
#[macro_export]
macro_rules! footprint {
    ($type:ty: $($field:ident),+) => {
        impl $crate::Footprint for $type {
            fn heap_bytes(&self) -> usize {
                0 $(+ $crate::Footprint::heap_bytes(&self.$field))+
            }
        }
    };
}

impl<T> Footprint for Vec<T> {
    fn heap_bytes(&self) -> usize {
        self.capacity() * size_of::<T>()
    }
}

impl<T> Footprint for Box<[T]> {
    fn heap_bytes(&self) -> usize {
        size_of_val(&**self)
    }
}

impl<K, V, S> Footprint for HashMap<K, V, S> {
    fn heap_bytes(&self) -> usize {
        self.capacity() * size_of::<(K, V)>()
    }
}

impl Footprint for bool {
    fn heap_bytes(&self) -> usize {
        0
    }
}

impl Footprint for String {
    fn heap_bytes(&self) -> usize {
        self.capacity()
    }
}

impl<T> Footprint for Arena<T> {
    fn heap_bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }
}

impl<I, T> Footprint for Table<I, T> {
    fn heap_bytes(&self) -> usize {
        self.values.heap_bytes()
    }
}

impl<I, T> Footprint for Lists<I, T> {
    fn heap_bytes(&self) -> usize {
        self.ends.heap_bytes() + self.items.heap_bytes()
    }
}
