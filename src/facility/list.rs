//! One queue's messages: for each priority, a linked list in the order of their puts.
//!
//! An entry is linked when it is put and stays in place while it is held, so a back-out has nothing to restore.

use std::ops;

use slab::Slab;

use super::{
    entry::{Content, Entry, Hold, Links, NO_SLOT, Slot},
    index::{Hash, Index},
    unsorted::UnsortedEntries,
};
use crate::model::{
    definition::IndexType,
    id::{Id, IdStem, Lrsn},
    message::{Ids, MAX_PRIORITY},
};

const LEVELS: usize = MAX_PRIORITY as usize + 1;
/// An emptied list keeps room for this many entries, and gives back more.
const KEPT_SLOTS: usize = 4096;

pub(crate) struct List<C: Content> {
    entries: Slab<Entry<C>>,
    /// By slot. Apart from the entries they are compact, so unlinking one deep in a queue seldom misses the cache.
    links: Vec<Links>,
    levels: [Level; LEVELS],
    /// A bit for each level that has an available entry.
    stocked: u16,
    held: [u32; 4],
    index_type: IndexType,
    index: Index<C::Shortcut>,
    cursors: Slab<Cursor>,
    stem: IdStem,
}

#[derive(Clone, Copy)]
struct Level {
    head: Slot,
    tail: Slot,
    /// Nothing before this is available, so a get need not step over what others hold.
    search_from: Slot,
    available: u32,
}

/// A place in the list that survives the removal of the entry there.
#[derive(Clone, Copy)]
struct Cursor {
    level: u8,
    /// [`NO_SLOT`] stands before the level's head.
    after: Slot,
    /// The entry at `after` is the one that the cursor was moved to.
    on_entry: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CursorKey(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Found {
    Entry(Slot),
    Nothing,
    /// The search has spent its budget, and may go on beyond this entry.
    Unfinished(Slot),
}

/// How many available entries a search has looked at and passed over, and how many it may.
pub(super) struct Search {
    passed_over: u32,
    budget: u32,
}

impl Search {
    pub fn within(budget: u32) -> Self {
        Self {
            passed_over: 0,
            budget,
        }
    }

    pub fn passed_over(&self) -> u32 {
        self.passed_over
    }
}

impl<C: Content> List<C> {
    pub fn new(index_type: IndexType, stem: IdStem) -> Self {
        Self {
            entries: Slab::new(),
            links: Vec::new(),
            levels: [Level {
                head: NO_SLOT,
                tail: NO_SLOT,
                search_from: NO_SLOT,
                available: 0,
            }; LEVELS],
            stocked: 0,
            held: [0; 4],
            index_type,
            index: Index::with_capacity(0),
            cursors: Slab::new(),
            stem,
        }
    }

    /// Links, where they lie, the entries that `admit` keeps. It sees one for each key, in order, and may hold it.
    pub fn from_unsorted(
        unsorted: UnsortedEntries<C>,
        index_type: IndexType,
        stem: IdStem,
        mut admit: impl FnMut(Slot, &mut Entry<C>) -> bool,
    ) -> Self {
        let (entries, mut merge) = unsorted.into_merge();
        let index = Index::with_capacity(if index_type == IndexType::None {
            0
        } else {
            entries.len()
        });
        let links = vec![Links::NONE; entries.len()];
        let mut list = Self {
            entries,
            links,
            index,
            ..Self::new(index_type, stem)
        };
        let mut previous_key = None;
        while let Some(slot) = merge.next(|slot| list[slot].key) {
            let entry = &mut list[slot];
            let is_repeat = previous_key == Some(entry.key);
            previous_key = Some(entry.key);
            if !is_repeat && admit(slot, entry) {
                list.link(slot);
            } else {
                list.entries.remove(slot as usize);
            }
        }
        list
    }

    pub fn stem(&self) -> IdStem {
        self.stem
    }

    pub fn index_type(&self) -> IndexType {
        self.index_type
    }

    /// How many entries there are, held or not.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn count(&self, hold: Hold) -> u32 {
        self.held[hold as usize]
    }

    /// CURDEPTH, which counts uncommitted puts and leaves out uncommitted gets.
    pub fn depth(&self) -> u64 {
        self.len() as u64 - u64::from(self.count(Hold::UncommittedGet))
    }

    /// Every entry, in no order.
    pub fn entries(&self) -> impl Iterator<Item = (Slot, &Entry<C>)> {
        self.entries
            .iter()
            .map(|(slot, entry)| (slot as Slot, entry))
    }

    /// Every slot in use is below this.
    pub fn slots(&self) -> Slot {
        self.entries.capacity() as Slot
    }

    pub fn at(&self, slot: Slot) -> Option<&Entry<C>> {
        self.entries.get(slot as usize)
    }

    /// The entry at `slot`, if it is still the one with `key`.
    pub fn get(&self, slot: Slot, key: Lrsn) -> Option<&Entry<C>> {
        self.at(slot).filter(|entry| entry.key == key)
    }

    /// Only an empty list can change its index.
    pub fn set_index_type(&mut self, index_type: IndexType) {
        assert!(index_type == self.index_type || self.entries.is_empty());
        self.index_type = index_type;
    }

    /// Adds an entry whose key is above every other's.
    pub(super) fn push(&mut self, entry: Entry<C>) -> Slot {
        let slot = self.entries.insert(entry) as Slot;
        if slot as usize == self.links.len() {
            self.links.push(Links::NONE);
        }
        self.link(slot);
        slot
    }

    pub(super) fn remove(&mut self, slot: Slot) -> Entry<C> {
        let entry = self.entries.remove(slot as usize);
        let Links { previous, next } = self.links[slot as usize];
        let level = &mut self.levels[usize::from(entry.level)];
        match self.links.get_mut(previous as usize) {
            Some(before) => before.next = next,
            None => level.head = next,
        }
        match self.links.get_mut(next as usize) {
            Some(after) => after.previous = previous,
            None => level.tail = previous,
        }
        if level.search_from == slot {
            level.search_from = next;
        }
        for (_, cursor) in self
            .cursors
            .iter_mut()
            .filter(|(_, cursor)| cursor.after == slot)
        {
            cursor.after = previous;
            cursor.on_entry = false;
        }
        self.uncount(entry.level, entry.hold);
        if let Some(hash) = self.hash_of(&entry) {
            self.index.remove(hash, slot);
        }
        if self.entries.is_empty() && self.entries.capacity() > KEPT_SLOTS {
            self.entries = Slab::new();
            self.links = Vec::new();
            self.index = Index::with_capacity(0);
        }
        entry
    }

    pub(super) fn set_hold(&mut self, slot: Slot, hold: Hold) {
        let entry = &mut self[slot];
        let level = entry.level;
        let before = std::mem::replace(&mut entry.hold, hold);
        self.uncount(level, before);
        self.count_in(slot);
    }

    /// The first available entry, in order of delivery, that has the ids in `wanted`.
    pub(super) fn find(&mut self, wanted: &Ids, search: &mut Search) -> Found {
        let indexed = match self.index_type {
            IndexType::MessageId => wanted.message,
            IndexType::CorrelId => wanted.correl,
            _ => Id::NONE,
        };
        let mut stocked = self.stocked;
        while let Some(level) = stocked.checked_ilog2() {
            stocked ^= 1 << level;
            let found = if indexed == Id::NONE {
                let first = self.first_available(level as usize);
                self.search(self.onwards_from(first), wanted, search)
            } else {
                let (shortcut, chain) = self.index.chain(Hash::of(indexed, level as u8));
                if let Some(shortcut) = shortcut {
                    C::prefetch(shortcut);
                }
                let chain = chain.inspect(|&slot| self.prefetch_neighbours(slot));
                self.search(
                    chain.filter(|&slot| u32::from(self[slot].level) == level),
                    wanted,
                    search,
                )
            };
            if found != Found::Nothing {
                return found;
            }
        }
        Found::Nothing
    }

    /// Unlinking an entry would otherwise miss the cache only after reading it has.
    fn prefetch_neighbours(&self, slot: Slot) {
        let Links { previous, next } = self.links[slot as usize];
        for neighbour in [previous, next] {
            std::hint::black_box(self.links.get(neighbour as usize).map(|links| links.next));
        }
    }

    pub(super) fn if_available(&self, slot: Option<Slot>) -> Found {
        match slot {
            Some(slot) if self[slot].hold == Hold::Available => Found::Entry(slot),
            _ => Found::Nothing,
        }
    }

    /// The entry that was put first, held or not.
    pub fn oldest(&self) -> Option<&Entry<C>> {
        self.levels
            .iter()
            .filter_map(|level| self.at(level.head))
            .min_by_key(|entry| entry.key)
    }

    /// Opens a cursor before the first entry.
    pub fn open_cursor(&mut self) -> CursorKey {
        CursorKey(self.cursors.insert(Cursor {
            level: MAX_PRIORITY,
            after: NO_SLOT,
            on_entry: false,
        }))
    }

    pub fn close_cursor(&mut self, cursor: CursorKey) {
        self.cursors.remove(cursor.0);
    }

    pub fn move_cursor(&mut self, cursor: CursorKey, slot: Slot) {
        self.cursors[cursor.0] = Cursor {
            level: self[slot].level,
            after: slot,
            on_entry: true,
        };
    }

    pub fn under_cursor(&self, cursor: CursorKey) -> Option<Slot> {
        let cursor = self.cursors[cursor.0];
        cursor.on_entry.then_some(cursor.after)
    }

    /// The entries beyond a cursor, held or not, in order of delivery, leaving out those put at or after `key_limit`.
    pub fn beyond(&self, cursor: CursorKey, key_limit: Lrsn) -> impl Iterator<Item = Slot> {
        let Cursor {
            level: start,
            after,
            ..
        } = self.cursors[cursor.0];
        (0..=start).rev().flat_map(move |level| {
            let resumed = self.links.get(after as usize).filter(|_| level == start);
            let first = resumed.map_or(self.levels[usize::from(level)].head, |links| links.next);
            self.onwards_from(first)
                .take_while(move |&slot| self[slot].key < key_limit)
        })
    }

    /// The first available entry beyond a cursor that has the ids in `wanted`.
    pub(super) fn find_beyond(
        &self,
        cursor: CursorKey,
        wanted: &Ids,
        search: &mut Search,
    ) -> Found {
        self.search(self.beyond(cursor, Lrsn::MAX), wanted, search)
    }

    fn search(
        &self,
        slots: impl Iterator<Item = Slot>,
        wanted: &Ids,
        search: &mut Search,
    ) -> Found {
        for slot in slots {
            let entry = &self[slot];
            if entry.hold != Hold::Available {
                continue;
            }
            if entry.matches(wanted, self.stem) {
                return Found::Entry(slot);
            }
            search.passed_over += 1;
            if search.passed_over >= search.budget {
                return Found::Unfinished(slot);
            }
        }
        Found::Nothing
    }

    fn onwards_from(&self, first: Slot) -> impl Iterator<Item = Slot> {
        let real = |slot: Slot| (slot != NO_SLOT).then_some(slot);
        std::iter::successors(real(first), move |&slot| {
            real(self.links[slot as usize].next)
        })
    }

    fn first_available(&mut self, level: usize) -> Slot {
        let first = self
            .onwards_from(self.levels[level].search_from)
            .find(|&slot| self[slot].hold == Hold::Available);
        self.levels[level].search_from = first.unwrap_or(NO_SLOT);
        self.levels[level].search_from
    }

    /// Inlined, since a recovery links a whole list on one core.
    #[inline(always)]
    fn link(&mut self, slot: Slot) {
        let level = &mut self.levels[usize::from(self.entries[slot as usize].level)];
        let previous = std::mem::replace(&mut level.tail, slot);
        match self.links.get_mut(previous as usize) {
            Some(before) => before.next = slot,
            None => level.head = slot,
        }
        self.links[slot as usize] = Links {
            previous,
            next: NO_SLOT,
        };
        self.count_in(slot);
        if self.index_type != IndexType::None {
            self.add_to_index(slot);
        }
    }

    fn add_to_index(&mut self, slot: Slot) {
        if let Some(hash) = self.hash_of(&self[slot]) {
            self.index.append(hash, slot, self[slot].content.shortcut());
        }
    }

    #[inline]
    fn count_in(&mut self, slot: Slot) {
        let Entry {
            key,
            level: number,
            hold,
            ..
        } = self[slot];
        self.held[hold as usize] += 1;
        if hold == Hold::Available {
            let level = &mut self.levels[usize::from(number)];
            if level.available == 0 || key < self.entries[level.search_from as usize].key {
                level.search_from = slot;
            }
            level.available += 1;
            self.stocked |= 1 << number;
        }
    }

    fn uncount(&mut self, number: u8, hold: Hold) {
        self.held[hold as usize] -= 1;
        if hold == Hold::Available {
            let level = &mut self.levels[usize::from(number)];
            level.available -= 1;
            if level.available == 0 {
                self.stocked &= !(1 << number);
            }
        }
    }

    fn hash_of(&self, entry: &Entry<C>) -> Option<Hash> {
        let id = match self.index_type {
            IndexType::MessageId => entry.message_id(self.stem),
            IndexType::CorrelId => entry.correl_id(),
            _ => return None,
        };
        (id != Id::NONE).then(|| Hash::of(id, entry.level))
    }
}

impl<C: Content> ops::Index<Slot> for List<C> {
    type Output = Entry<C>;

    fn index(&self, slot: Slot) -> &Entry<C> {
        &self.entries[slot as usize]
    }
}

/// An entry's key, level, hold and ids are the list's to change.
impl<C: Content> ops::IndexMut<Slot> for List<C> {
    fn index_mut(&mut self, slot: Slot) -> &mut Entry<C> {
        &mut self.entries[slot as usize]
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use proptest::{collection, prelude::*, sample, test_runner::RngSeed};

    use super::*;
    use crate::model::{name::GroupName, space::Residence, time::Time};

    impl Content for Ids {
        type Shortcut = ();

        fn ids(&self) -> Option<&Ids> {
            Some(self)
        }
    }

    fn entry(key: u64, level: u8, correl: u64, hold: Hold) -> Entry<Ids> {
        let key = Lrsn(key);
        let content = Ids {
            message: Id::NONE,
            correl: correl.into(),
        };
        let deadline = Time::NEVER;
        let residence = Residence::FACILITY;
        Entry {
            key,
            logged: key,
            deadline,
            length: 0,
            level,
            backouts: 0,
            residence,
            hold,
            content,
        }
    }

    fn stem() -> IdStem {
        IdStem::of(&GroupName::default())
    }

    proptest! {
            #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

            #[test]
            fn finding_agrees_with_a_search_of_everything(
                index_type in sample::select(&[IndexType::None, IndexType::CorrelId][..]),
                steps in collection::vec((0..5_u8, 0..3_u8, 0..4_u64, any::<sample::Index>()), 1..150),
            ) {
                let mut list = List::new(index_type, stem());
                let cursor = list.open_cursor();
                let mut cursor_at = (Reverse(MAX_PRIORITY), Lrsn(0));
                let place = |entry: &Entry<Ids>| (Reverse(entry.level), entry.key);
                for (key, (action, level, correl, pick)) in (1..).zip(steps) {
                    let hold = [Hold::Available, Hold::UncommittedGet][pick.index(2)];
                    let picked = list.entries().nth(pick.index(list.len().max(1))).map(|(slot, _)| slot);
                    match (action, picked) {
                        (0, Some(slot)) => drop(list.remove(slot)),
                        (1, Some(slot)) => list.set_hold(slot, hold),
                        (2, Some(slot)) => {
                            list.move_cursor(cursor, slot);
                            cursor_at = place(&list[slot]);
                        }
                        _ => drop(list.push(entry(key, level, correl, hold))),
                    }
                    let wanted = Ids { message: Id::NONE, correl: correl.into() };
                    let first_after = |list: &List<Ids>, start| {
                        let eligible = list.entries().filter(|(_, entry)| {
                            entry.hold == Hold::Available && entry.matches(&wanted, stem()) && place(entry) > start
                        });
                        eligible.min_by_key(|(_, entry)| place(entry)).map_or(Found::Nothing, |(slot, _)| Found::Entry(slot))
                    };
                    prop_assert_eq!(list.find(&wanted, &mut Search::within(u32::MAX)), first_after(&list, (Reverse(MAX_PRIORITY), Lrsn(0))));
                    prop_assert_eq!(list.find_beyond(cursor, &wanted, &mut Search::within(u32::MAX)), first_after(&list, cursor_at));
                }
            }

            #[test]
            fn entries_in_any_order_and_repeated_link_once_in_order_of_key(mut keys in collection::vec(1..80_u64, 0..100)) {
                let mut unsorted = UnsortedEntries::new();
                for &key in keys.iter() {
    unsorted.push(entry(key, 0, 0, Hold::Available));
    }
                let mut list = List::from_unsorted(unsorted, IndexType::None, stem(), |_, entry| entry.key.0 % 7 != 0);
                keys.sort_unstable();
                keys.dedup();
                keys.retain(|key| key % 7 != 0);
                let cursor = list.open_cursor();
                prop_assert_eq!(list.len(), keys.len());
                prop_assert_eq!(list.beyond(cursor, Lrsn::MAX).map(|slot| list[slot].key.0).collect::<Vec<_>>(), keys);
            }
        }
}
