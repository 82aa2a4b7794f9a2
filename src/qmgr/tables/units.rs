//! Every unit of work that is not finished, as the admin structure holds them.

use std::ops;

use smallvec::SmallVec;

use crate::{
    facility::EntryRef,
    model::{
        id::Lrsn,
        index::{IndexSet, MemberIndex, StructureIndex, Table, UnitIndex},
    },
};

#[derive(Default)]
pub(crate) struct Units {
    table: Table<UnitIndex, Unit>,
    /// The sum of the units' own.
    unlogged_bytes: u64,
    prepares: u64,
}

pub(crate) struct Unit {
    /// The member that began it.
    member: MemberIndex,
    phase: Phase,
    operations: SmallVec<[Operation; 2]>,
    structures: IndexSet<StructureIndex>,
    /// An upper bound on the log that its records will take, until they have been forced.
    unlogged_bytes: u64,
    prepared: Option<Box<Prepared>>,
    /// Whether backing it out raises the back-out counts of the messages that it got.
    counts_back_outs: bool,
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
    pub kind: OperationKind,
    pub persistent: bool,
    pub entry: EntryRef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OperationKind {
    Put,
    Get,
}

impl Units {
    #[inline]
    pub fn begin(&mut self, member: MemberIndex) -> UnitIndex {
        self.table.insert(Unit {
            member,
            phase: Phase::InFlight,
            operations: SmallVec::new(),
            structures: IndexSet::default(),
            unlogged_bytes: 0,
            prepared: None,
            counts_back_outs: true,
        })
    }

    #[inline]
    pub fn add(&mut self, index: UnitIndex, operation: Operation, log_bytes: u64) {
        let unit = &mut self.table[index];
        unit.operations.push(operation);
        unit.structures.insert(operation.entry.list.structure);
        unit.unlogged_bytes += log_bytes;
        self.unlogged_bytes += log_bytes;
    }

    /// Undoes an [`add`](Self::add) that was given `log_bytes`.
    pub fn remove_at(&mut self, index: UnitIndex, place: usize, log_bytes: u64) {
        let unit = &mut self.table[index];
        unit.operations.remove(place);
        unit.unlogged_bytes -= log_bytes;
        self.unlogged_bytes -= log_bytes;
    }

    /// Both must be in flight.
    pub fn merge(&mut self, into: UnitIndex, from: UnitIndex) {
        let from = self.table.remove(from);
        let into = &mut self.table[into];
        into.operations.extend(from.operations);
        into.structures = into.structures.either(from.structures);
        into.unlogged_bytes += from.unlogged_bytes;
    }

    #[inline]
    pub fn remove(&mut self, index: UnitIndex) -> Unit {
        let unit = self.table.remove(index);
        self.unlogged_bytes -= unit.unlogged_bytes;
        unit
    }

    /// As a power loss does.
    pub fn clear(&mut self) {
        *self = Self {
            prepares: self.prepares,
            ..Self::default()
        };
    }

    #[inline]
    pub fn set_phase(&mut self, index: UnitIndex, phase: Phase) {
        let unit = &mut self.table[index];
        unit.phase = phase;
        if phase == Phase::InDoubt {
            self.unlogged_bytes -= std::mem::take(&mut unit.unlogged_bytes);
        }
    }

    #[inline]
    pub fn set_counts_back_outs(&mut self, index: UnitIndex, counts: bool) {
        self.table[index].counts_back_outs = counts;
    }

    /// Gives the unit its coordinator's name, and returns its serial.
    pub fn name(&mut self, index: UnitIndex, xid: String, logged: Option<Lrsn>) -> u64 {
        self.prepares += 1;
        self.table[index].prepared = Some(Box::new(Prepared {
            xid,
            serial: self.prepares,
            logged,
        }));
        self.prepares
    }

    /// Gives an in-doubt unit the entries that a recovery has restored, in place of those that were lost.
    pub fn restore(
        &mut self,
        index: UnitIndex,
        is_kept: impl Fn(&Operation) -> bool,
        restored: Vec<Operation>,
    ) {
        let unit = &mut self.table[index];
        unit.operations.retain(|operation| is_kept(operation));
        unit.operations.extend(restored);
    }

    /// What the open and appended units will take on the disk.
    pub fn unlogged_bytes(&self) -> u64 {
        self.unlogged_bytes
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (UnitIndex, &Unit)> {
        self.table.iter()
    }

    pub fn prepared(&self) -> impl Iterator<Item = (UnitIndex, &Prepared)> {
        self.iter()
            .filter_map(|(index, unit)| Some((index, unit.prepared()?)))
    }

    pub fn find_prepared(&self, is_it: impl Fn(&Prepared) -> bool) -> Option<UnitIndex> {
        let (index, _) = self.prepared().find(|(_, prepared)| is_it(prepared))?;
        Some(index)
    }
}

impl ops::Index<UnitIndex> for Units {
    type Output = Unit;

    #[inline]
    fn index(&self, index: UnitIndex) -> &Unit {
        &self.table[index]
    }
}

impl Unit {
    pub fn member(&self) -> MemberIndex {
        self.member
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    #[inline]
    pub fn operations(&self) -> &[Operation] {
        &self.operations
    }

    pub fn structures(&self) -> IndexSet<StructureIndex> {
        self.structures
    }

    pub fn unlogged_bytes(&self) -> u64 {
        self.unlogged_bytes
    }

    pub fn prepared(&self) -> Option<&Prepared> {
        self.prepared.as_deref()
    }

    pub fn counts_back_outs(&self) -> bool {
        self.counts_back_outs
    }

    #[inline]
    pub fn is_persistent(&self) -> bool {
        self.operations.iter().any(|operation| operation.persistent)
    }
}
