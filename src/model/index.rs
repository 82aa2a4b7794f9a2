//! Places in a running group's tables. Each kind has a type of its own, so that one cannot stand for another.

use std::{fmt, marker::PhantomData, ops};

use slab::Slab;

/// A place in a table.
pub(crate) trait Index: Copy + Eq {
    fn new(place: usize) -> Self;

    fn get(self) -> usize;
}

impl Index for usize {
    fn new(place: usize) -> Self {
        place
    }

    fn get(self) -> usize {
        self
    }
}

macro_rules! indices {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) struct $name(u32);

        impl Index for $name {
            #[inline]
            fn new(place: usize) -> Self {
                Self(place as u32)
            }

            #[inline]
            fn get(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices!(MemberIndex, FacilityIndex, StructureIndex, ListIndex);
indices!(SessionIndex, HandleIndex, ContextIndex, UnitIndex);

/// Values by their places. A place is reused once its value is removed.
pub(crate) struct Table<I, T>(Slab<T>, PhantomData<I>);

impl<I: Index, T> Table<I, T> {
    pub fn insert(&mut self, value: T) -> I {
        I::new(self.0.insert(value))
    }

    pub fn remove(&mut self, index: I) -> T {
        self.0.remove(index.get())
    }

    #[inline]
    pub fn get(&self, index: I) -> Option<&T> {
        self.0.get(index.get())
    }

    #[inline]
    pub fn get_mut(&mut self, index: I) -> Option<&mut T> {
        self.0.get_mut(index.get())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Every place in use is below this.
    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> + Clone {
        self.0.iter().map(|(place, value)| (I::new(place), value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (I, &mut T)> {
        self.0
            .iter_mut()
            .map(|(place, value)| (I::new(place), value))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> + Clone {
        self.0.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().map(|(_, value)| value)
    }

    /// For a table of at most 128 values.
    pub fn indices(&self) -> IndexSet<I> {
        self.iter().map(|(index, _)| index).collect()
    }
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self(Slab::new(), PhantomData)
    }
}

impl<I, T> FromIterator<T> for Table<I, T> {
    fn from_iter<V: IntoIterator<Item = T>>(values: V) -> Self {
        Self(values.into_iter().enumerate().collect(), PhantomData)
    }
}

impl<I: Index, T> ops::Index<I> for Table<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, index: I) -> &T {
        &self.0[index.get()]
    }
}

impl<I: Index, T> ops::IndexMut<I> for Table<I, T> {
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut T {
        &mut self.0[index.get()]
    }
}

/// A set of members, structures or facilities.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct IndexSet<I = usize>(u128, PhantomData<I>);

impl<I: Index> IndexSet<I> {
    pub fn only(index: I) -> Self {
        Self(1 << index.get(), PhantomData)
    }

    #[inline]
    pub fn contains(self, index: I) -> bool {
        self.0 >> index.get() & 1 == 1
    }

    #[inline]
    pub fn insert(&mut self, index: I) {
        self.0 |= 1 << index.get();
    }

    pub fn remove(&mut self, index: I) {
        self.0 &= !(1 << index.get());
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn both(self, other: Self) -> Self {
        Self(self.0 & other.0, PhantomData)
    }

    pub fn either(self, other: Self) -> Self {
        Self(self.0 | other.0, PhantomData)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0, PhantomData)
    }

    pub fn is_within(self, other: Self) -> bool {
        self.without(other).is_empty()
    }

    #[inline]
    pub fn first(self) -> Option<I> {
        (!self.is_empty()).then(|| I::new(self.0.trailing_zeros() as usize))
    }

    /// In ascending order.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = I> {
        std::iter::from_fn(move || {
            let first = self.first()?;
            self.remove(first);
            Some(first)
        })
    }

    /// The same places, for a table that is in the same order.
    pub fn cast<J>(self) -> IndexSet<J> {
        IndexSet(self.0, PhantomData)
    }
}

impl<I> Default for IndexSet<I> {
    fn default() -> Self {
        Self(0, PhantomData)
    }
}

impl<I: Index> FromIterator<I> for IndexSet<I> {
    fn from_iter<V: IntoIterator<Item = I>>(indices: V) -> Self {
        let mut set = Self::default();
        for index in indices {
            set.insert(index);
        }
        set
    }
}

impl<I: Index> fmt::Debug for IndexSet<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(Index::get)).finish()
    }
}
