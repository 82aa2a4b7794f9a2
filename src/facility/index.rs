//! A list's index: for each id and level, a chain of entries in the order of their puts.
//!
//! In a deep queue a lookup costs its cache misses and little else. This table probes linearly, which takes one miss
//! where a general-purpose table, with its separate control bytes, takes two.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::entry::{Links, NO_SLOT, Slot};
use crate::model::id::Id;

/// It keeps only hashes. Ids that collide share a chain, and the list tells them apart.
pub(super) struct Index<S> {
    /// Empty, or a power of two long and at most half full.
    table: Vec<Chain<S>>,
    chains: usize,
    /// By slot. Only chains of two or more use it, which spares the usual lookup another miss.
    links: Vec<Links>,
}

struct Chain<S> {
    hash: Hash,
    head: Slot,
    tail: Slot,
    /// To the message of the entry that began the chain.
    shortcut: Option<S>,
}

impl<S> Chain<S> {
    const VACANT: Self = Self {
        hash: Hash(0),
        head: NO_SLOT,
        tail: NO_SLOT,
        shortcut: None,
    };

    fn vacancies(count: usize) -> Vec<Self> {
        std::iter::repeat_with(|| Self::VACANT)
            .take(count)
            .collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Hash(u32);

impl Hash {
    pub fn of(id: Id, level: u8) -> Self {
        let hash = FxBuildHasher.hash_one((id, level));
        Self((hash ^ hash >> 32) as u32)
    }
}

impl<S> Index<S> {
    pub fn with_capacity(chains: usize) -> Self {
        let length = if chains == 0 {
            0
        } else {
            (2 * chains).next_power_of_two()
        };
        Self {
            table: Chain::vacancies(length),
            chains: 0,
            links: Vec::new(),
        }
    }

    pub fn append(&mut self, hash: Hash, slot: Slot, shortcut: Option<S>) {
        if 2 * self.chains >= self.table.len() {
            self.grow();
        }
        let place = self.place_of(hash);
        let chain = &mut self.table[place];
        if chain.head == NO_SLOT {
            *chain = Chain {
                hash,
                head: slot,
                tail: slot,
                shortcut,
            };
            self.chains += 1;
            return;
        }
        let last = std::mem::replace(&mut chain.tail, slot);
        self.links.resize(
            self.links.len().max(slot.max(last) as usize + 1),
            Links::NONE,
        );
        self.links[last as usize].next = slot;
        self.links[slot as usize].previous = last;
    }

    /// The slot must have been appended under this hash.
    pub fn remove(&mut self, hash: Hash, slot: Slot) {
        let place = self.place_of(hash);
        let chain = &mut self.table[place];
        match (chain.head == slot, chain.tail == slot) {
            (true, true) => self.vacate(place),
            (true, false) => {
                chain.head = self.links[slot as usize].next;
                chain.shortcut = None;
            }
            (false, true) => chain.tail = self.links[slot as usize].previous,
            (false, false) => {
                let Links { previous, next } = self.links[slot as usize];
                self.links[previous as usize].next = next;
                self.links[next as usize].previous = previous;
            }
        }
    }

    /// The chain's shortcut, and its slots.
    pub fn chain(&self, hash: Hash) -> (Option<&S>, impl Iterator<Item = Slot>) {
        let chain = (!self.table.is_empty()).then(|| &self.table[self.place_of(hash)]);
        let chain = chain.filter(|chain| chain.head != NO_SLOT);
        let next =
            move |&slot: &Slot| (slot != chain?.tail).then(|| self.links[slot as usize].next);
        let slots = std::iter::successors(chain.map(|chain| chain.head), next);
        (chain.and_then(|chain| chain.shortcut.as_ref()), slots)
    }

    /// Where the hash's chain is, or would go.
    fn place_of(&self, hash: Hash) -> usize {
        let mask = self.table.len() - 1;
        let mut place = hash.0 as usize & mask;
        while self.table[place].head != NO_SLOT && self.table[place].hash != hash {
            place = (place + 1) & mask;
        }
        place
    }

    /// Moves later chains back over the gap, where a probe for them would otherwise stop at it.
    fn vacate(&mut self, mut gap: usize) {
        let mask = self.table.len() - 1;
        let mut place = (gap + 1) & mask;
        while self.table[place].head != NO_SLOT {
            let probed = place.wrapping_sub(self.table[place].hash.0 as usize) & mask;
            if probed >= place.wrapping_sub(gap) & mask {
                self.table.swap(gap, place);
                gap = place;
            }
            place = (place + 1) & mask;
        }
        self.table[gap] = Chain::VACANT;
        self.chains -= 1;
    }

    fn grow(&mut self) {
        let larger = Chain::vacancies((2 * self.table.len()).max(8));
        for chain in std::mem::replace(&mut self.table, larger)
            .into_iter()
            .filter(|chain| chain.head != NO_SLOT)
        {
            let place = self.place_of(chain.hash);
            self.table[place] = chain;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn crowded_hashes_stay_findable_through_growth_and_removal() {
        // Few low bits, near the end of the table, so that probes collide and wrap.
        let hash_of = |slot: Slot| Hash((u32::MAX - slot % 5) ^ (slot % 40) << 16);
        let mut index = Index::with_capacity(0);
        let mut present = Vec::new();
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        for _ in 0..3000 {
            let slot = random.random_range(0..100);
            if present.contains(&slot) {
                present.retain(|&other| other != slot);
                index.remove(hash_of(slot), slot);
            } else {
                present.push(slot);
                index.append(hash_of(slot), slot, None::<()>);
            }
            let sought = hash_of(random.random_range(0..100));
            assert!(
                index.chain(sought).1.eq(present
                    .iter()
                    .copied()
                    .filter(|&slot| hash_of(slot) == sought))
            );
        }
    }
}
