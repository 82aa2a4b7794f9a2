//! The admin structure's contents: every unit of work that is not finished.

use std::ops;

use slab::Slab;
use smallvec::SmallVec;

use super::entry::Slot;
use crate::model::id::{IndexSet, Lrsn};

#[derive(Default)]
pub(crate) struct Units(Slab<Unit>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct UnitKey(usize);

pub(crate) struct Unit {
    /// The member that began it.
    pub member: usize,
    pub phase: Phase,
    pub operations: SmallVec<[Operation; 2]>,
    pub structures: IndexSet,
    /// An upper bound on the log that its records will take, until they have been forced.
    pub unlogged_bytes: u64,
    pub prepared: Option<Prepared>,
    /// Whether backing it out raises the back-out counts of the messages that it got.
    pub counts_back_outs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Its application is still adding to it.
    InFlight,
    /// Its commit is appended to a log and not yet applied.
    Committing,
    Preparing,
    /// Only its coordinator or an operator may decide it.
    InDoubt,
    Resolving {
        commit: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Prepared {
    /// The coordinator's name for the unit.
    pub xid: String,
    /// Tells it from an earlier or later unit of the same name.
    pub serial: u64,
    /// Where its records are. A unit with no persistent work has none.
    pub logged: Option<Lrsn>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operation {
    pub is_put: bool,
    pub persistent: bool,
    pub list: ListKey,
    pub slot: Slot,
}

/// A queue's list in one epoch. Once the epoch has passed, work on it does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ListKey {
    pub queue: usize,
    pub epoch: u64,
}

impl Unit {
    pub fn is_persistent(&self) -> bool {
        self.operations.iter().any(|operation| operation.persistent)
    }
}

impl Units {
    pub fn begin(&mut self, member: usize) -> UnitKey {
        let (operations, structures) = (SmallVec::new(), IndexSet::default());
        let unit = Unit {
            member,
            phase: Phase::InFlight,
            operations,
            structures,
            unlogged_bytes: 0,
            prepared: None,
            counts_back_outs: true,
        };
        UnitKey(self.0.insert(unit))
    }

    pub fn remove(&mut self, key: UnitKey) -> Unit {
        self.0.remove(key.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = (UnitKey, &Unit)> {
        self.0.iter().map(|(key, unit)| (UnitKey(key), unit))
    }

    pub fn prepared(&self) -> impl Iterator<Item = (UnitKey, &Prepared)> {
        self.iter().filter_map(|(key, unit)| Some((key, unit.prepared.as_ref()?)))
    }

    pub fn with_serial(&self, serial: u64) -> Option<UnitKey> {
        self.prepared().find(|(_, prepared)| prepared.serial == serial).map(|(key, _)| key)
    }

    pub fn named(&self, xid: &str) -> Option<UnitKey> {
        self.prepared().find(|(_, prepared)| prepared.xid == xid).map(|(key, _)| key)
    }
}

impl ops::Index<UnitKey> for Units {
    type Output = Unit;

    fn index(&self, key: UnitKey) -> &Unit {
        &self.0[key.0]
    }
}

impl ops::IndexMut<UnitKey> for Units {
    fn index_mut(&mut self, key: UnitKey) -> &mut Unit {
        &mut self.0[key.0]
    }
}
