//! What the queue managers know of each application structure: its name in the logs, and whether it has its contents.

use std::{collections::BTreeMap, ops};

use super::outage::Outage;
use crate::{
    facility::Usage,
    model::{
        id::{Lrsn, StructureId},
        index::{IndexSet, MemberIndex, StructureIndex, Table},
        name::StructureName,
        time::Time,
    },
    qmgr::results::StructureState,
};

/// Each has the place that it has in the facility.
#[derive(Default)]
pub(crate) struct Structures {
    table: Table<StructureIndex, Structure>,
    /// They have places in the table too, but only [`Self::page_set`] leads to them.
    page_sets: BTreeMap<MemberIndex, StructureIndex>,
    application: IndexSet<StructureIndex>,
    backing_up: IndexSet<StructureIndex>,
    /// A write of the catalogue that concerns them is under way.
    frozen: IndexSet<StructureIndex>,
    has_changed: bool,
}

pub(crate) struct Structure {
    name: StructureName,
    id: StructureId,
    status: Status,
    /// What it held when it failed, until it is usable again.
    lost: Lost,
    failed_at: Option<Time>,
    outage: Outage,
    /// The epoch in which a task is sampling its fullness.
    sampled_in: Option<u64>,
    /// The epoch in which it last missed a backup.
    missed_backup_in: Option<u64>,
}

pub(crate) enum Status {
    Active,
    /// It is active and empty, which is announced once a member can use it.
    Recreated,
    Failed(RecoveredBy),
    Recovering {
        /// If it fails again meanwhile.
        next: RecoveredBy,
        /// In-doubt units that were decided while the logs were being read, by the LRSN of their prepare.
        resolved: BTreeMap<Lrsn, bool>,
    },
    Reallocating,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RecoveredBy {
    /// Whoever its RECAUTO says.
    Definition,
    /// The last recovery met damage, or the group was opened without one.
    Operator,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Lost {
    pub persistent_messages: u64,
    pub persistent_bytes: u64,
    /// It has not been usable since the group was opened, so the counts are only those of its backup.
    pub is_estimate: bool,
}

impl Structures {
    pub fn add(&mut self, name: StructureName, id: StructureId) -> StructureIndex {
        let index = self.insert(name, id);
        self.application.insert(index);
        index
    }

    /// It has no id until the catalogue gives it one.
    pub fn add_page_set(&mut self, member: MemberIndex) -> StructureIndex {
        let name = "PAGESET".parse().expect("the name is valid");
        let index = self.insert(name, StructureId(0));
        self.page_sets.insert(member, index);
        index
    }

    pub fn page_set(&self, member: MemberIndex) -> Option<StructureIndex> {
        self.page_sets.get(&member).copied()
    }

    pub fn set_id(&mut self, index: StructureIndex, id: StructureId) {
        self.table[index].id = id;
    }

    fn insert(&mut self, name: StructureName, id: StructureId) -> StructureIndex {
        self.has_changed = true;
        self.table.insert(Structure {
            name,
            id,
            status: Status::Active,
            lost: Lost::default(),
            failed_at: None,
            outage: Outage::default(),
            sampled_in: None,
            missed_backup_in: None,
        })
    }

    pub fn remove(&mut self, index: StructureIndex) {
        self.table.remove(index);
        self.application.remove(index);
        self.backing_up.remove(index);
    }

    pub fn indices(&self) -> IndexSet<StructureIndex> {
        self.application
    }

    pub fn iter(&self) -> impl Iterator<Item = (StructureIndex, &Structure)> + Clone {
        self.table
            .iter()
            .filter(|&(index, _)| self.application.contains(index))
    }

    pub fn named(&self, name: &str) -> Option<StructureIndex> {
        let (index, _) = self
            .iter()
            .find(|(_, structure)| *structure.name == *name)?;
        Some(index)
    }

    pub fn by_name(&self) -> Vec<StructureIndex> {
        let mut indices: Vec<_> = self.indices().iter().collect();
        indices.sort_by_key(|&index| &self.table[index].name);
        indices
    }

    /// No record names the new id, so there is nothing to recover.
    pub fn renew(&mut self, index: StructureIndex, id: StructureId) {
        self.table[index].id = id;
        self.set_status(index, Status::Active);
    }

    pub fn set_status(&mut self, index: StructureIndex, status: Status) {
        let structure = &mut self.table[index];
        structure.status = status;
        if structure.is_active() {
            structure.lost = Lost::default();
        }
        self.has_changed = true;
    }

    pub fn note_loss(&mut self, index: StructureIndex, contents: &Usage, now: Time) {
        let structure = &mut self.table[index];
        structure.lost.persistent_messages += contents.persistent_messages;
        structure.lost.persistent_bytes += contents.persistent_bytes;
        structure.failed_at = Some(now);
    }

    pub fn set_lost(&mut self, index: StructureIndex, lost: Lost) {
        self.table[index].lost = lost;
    }

    /// Tells the recoveries under way, which may have read the logs before the resolution was in them.
    pub fn note_resolution(&mut self, prepared_at: Lrsn, committed: bool) {
        for structure in self.table.values_mut() {
            if let Status::Recovering { resolved, .. } = &mut structure.status {
                resolved.insert(prepared_at, committed);
            }
        }
    }

    pub fn outage_mut(&mut self, index: StructureIndex) -> &mut Outage {
        &mut self.table[index].outage
    }

    pub fn set_sampled_in(&mut self, index: StructureIndex, epoch: Option<u64>) {
        self.table[index].sampled_in = epoch;
    }

    pub fn is_backing_up(&self, index: StructureIndex) -> bool {
        self.backing_up.contains(index)
    }

    pub fn begin_backup(&mut self, index: StructureIndex) {
        self.backing_up.insert(index);
    }

    /// Says whether it is the first that it has missed since it failed.
    pub fn note_missed_backup(&mut self, index: StructureIndex, epoch: u64) -> bool {
        self.table[index].missed_backup_in.replace(epoch) != Some(epoch)
    }

    pub fn end_backup(&mut self, index: StructureIndex) {
        self.backing_up.remove(index);
    }

    pub fn is_frozen(&self, index: StructureIndex) -> bool {
        self.frozen.contains(index)
    }

    pub fn freeze(&mut self, index: StructureIndex) {
        self.frozen.insert(index);
    }

    pub fn thaw(&mut self) {
        self.frozen = IndexSet::default();
        self.has_changed = true;
    }

    /// Whether any status has changed since the last call.
    #[inline]
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }
}

impl ops::Index<StructureIndex> for Structures {
    type Output = Structure;

    #[inline]
    fn index(&self, index: StructureIndex) -> &Structure {
        &self.table[index]
    }
}

impl Structure {
    pub fn name(&self) -> &StructureName {
        &self.name
    }

    pub fn id(&self) -> StructureId {
        self.id
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    pub fn state(&self) -> StructureState {
        match self.status {
            Status::Active | Status::Recreated => StructureState::Active,
            Status::Failed(_) => StructureState::Failed,
            Status::Recovering { .. } => StructureState::Recovering,
            Status::Reallocating => StructureState::Reallocating,
        }
    }

    pub fn is_active(&self) -> bool {
        self.state() == StructureState::Active
    }

    /// Who would recover it if it were failed.
    pub fn recovered_by(&self) -> RecoveredBy {
        match self.status {
            Status::Failed(next) | Status::Recovering { next, .. } => next,
            _ => RecoveredBy::Definition,
        }
    }

    pub fn lost(&self) -> Lost {
        self.lost
    }

    pub fn failed_at(&self) -> Option<Time> {
        self.failed_at
    }

    pub fn outage(&self) -> &Outage {
        &self.outage
    }

    pub fn sampled_in(&self) -> Option<u64> {
        self.sampled_in
    }
}
