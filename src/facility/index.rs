//! A list's index: for each id and level, a chain of entries in the order of their puts.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::entry::{Links, NO_SLOT, Slot};
use crate::model::id::Id;

/// It keeps only hashes. Ids that collide share a chain, and the list tells them apart.
#[derive(Default)]
pub(super) struct Index {
    chains: HashTable<Chain>,
    /// By slot. Only chains of two or more use it, which spares the usual lookup a cache miss.
    links: Vec<Links>,
}

struct Chain {
    hash: Hash,
    head: Slot,
    tail: Slot,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Hash(u32);

impl Hash {
    pub fn of(id: Id, level: u8) -> Self {
        let hash = FxBuildHasher.hash_one((id, level));
        Self((hash ^ hash >> 32) as u32)
    }

    /// The table takes its bucket from the low bits and its tag from the high ones.
    fn spread(self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0)
    }
}

impl Index {
    pub fn with_capacity(entries: usize) -> Self {
        Self { chains: HashTable::with_capacity(entries), links: Vec::new() }
    }

    pub fn append(&mut self, hash: Hash, slot: Slot) {
        let Some(chain) = self.chains.find_mut(hash.spread(), |chain| chain.hash == hash) else {
            self.chains
                .insert_unique(hash.spread(), Chain { hash, head: slot, tail: slot }, |chain| chain.hash.spread());
            return;
        };
        let last = std::mem::replace(&mut chain.tail, slot);
        self.links.resize(self.links.len().max(slot.max(last) as usize + 1), Links::NONE);
        self.links[last as usize].next = slot;
        self.links[slot as usize].previous = last;
    }

    pub fn remove(&mut self, hash: Hash, slot: Slot) {
        let Ok(mut found) = self.chains.find_entry(hash.spread(), |chain| chain.hash == hash) else { return };
        let chain = found.get_mut();
        match (chain.head == slot, chain.tail == slot) {
            (true, true) => drop(found.remove()),
            (true, false) => chain.head = self.links[slot as usize].next,
            (false, true) => chain.tail = self.links[slot as usize].previous,
            (false, false) => {
                let Links { previous, next } = self.links[slot as usize];
                self.links[previous as usize].next = next;
                self.links[next as usize].previous = previous;
            }
        }
    }

    pub fn chain(&self, hash: Hash) -> impl Iterator<Item = Slot> {
        let chain = self.chains.find(hash.spread(), |chain| chain.hash == hash);
        let tail = chain.map_or(NO_SLOT, |chain| chain.tail);
        let next = move |&slot: &Slot| (slot != tail).then(|| self.links[slot as usize].next);
        std::iter::successors(chain.map(|chain| chain.head), next)
    }
}
