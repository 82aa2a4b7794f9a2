//! The commands that queue managers send to a facility. Those that a call waits for fill its meter.

use super::{
    entry::{Content, Entry, Hold, Slot},
    error::FacilityError,
    list::{CursorKey, Found, List, Search},
    list_header::ListHeader,
    monitor::Notice,
    space::Usage,
    structure::Structure,
};
use crate::model::{
    definition::{IndexType, StructureDefinition},
    id::{IdStem, Lrsn},
    index::{Index, IndexSet, ListIndex, MemberIndex, StructureIndex, Table},
    message::Ids,
    space::{ControlStorage, Residence, Room},
    work::Work,
};

/// The application structures, wherever each is placed. `C` is what an entry holds of its message.
pub(crate) struct Facility<C: Content> {
    structures: Table<StructureIndex, Structure>,
    lists: Table<ListIndex, ListHeader<C>>,
    control_storage: ControlStorage,
    stem: IdStem,
    /// Structures and lists draw their epochs from one count, so a stale key never matches by chance.
    epochs: u64,
    has_changed: bool,
}

/// A structure in one epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StructureKey {
    pub index: StructureIndex,
    epoch: u64,
}

/// A list in one epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ListKey {
    pub structure: StructureIndex,
    pub index: ListIndex,
    epoch: u64,
}

/// A member's way to a list.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Port {
    pub member: MemberIndex,
    pub list: ListKey,
}

/// An entry. It stays true while the entry is held, or else until the end of the turn at the lock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EntryRef {
    pub list: ListKey,
    pub slot: Slot,
}

/// Which available entry a command is for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Select<'a> {
    First(&'a Ids),
    Beyond(CursorKey, &'a Ids),
    Under(Option<CursorKey>),
    At { slot: Slot, key: Lrsn },
}

/// The requests that move or delete a unit of work's entries together: one for each structure.
#[derive(Default)]
pub(crate) struct MultipleEntry(IndexSet<StructureIndex>);

impl<C: Content> Facility<C> {
    pub fn new(control_storage: ControlStorage, stem: IdStem) -> Self {
        Self {
            structures: Table::default(),
            lists: Table::default(),
            control_storage,
            stem,
            epochs: 0,
            has_changed: false,
        }
    }

    // Commands on entries.

    /// Connects a member to a list's structure, which it must be able to reach.
    pub fn connect(&mut self, member: MemberIndex, list: ListIndex, work: &mut Work) -> Port {
        let list = self.list_key(list);
        let structure = &mut self.structures[list.structure];
        assert!(
            structure.reachable_by().contains(member),
            "a member connects over a link"
        );
        structure.connect(member);
        structure.count_read(work);
        Port { member, list }
    }

    /// Whether a port still works. The commands that take one need it to.
    #[inline]
    pub fn check(&self, port: Port) -> Result<(), FacilityError> {
        let structure = self.structures.get(port.list.structure);
        if structure.is_some_and(|structure| !structure.reachable_by().contains(port.member)) {
            return Err(FacilityError::Unreachable);
        }
        if self.is_current(port.list) {
            Ok(())
        } else if structure.is_some_and(Structure::is_page_set) {
            Err(FacilityError::Deleted)
        } else {
            Err(FacilityError::Stale)
        }
    }

    /// Decides where a new entry's data goes, and whether there is room for it on a list of at most `limit`.
    #[inline]
    pub fn admit(
        &mut self,
        port: Port,
        length: u32,
        limit: u32,
        work: &mut Work,
    ) -> Result<Residence, FacilityError> {
        let structure = &mut self.structures[port.list.structure];
        let admitted = if self.lists[port.list.index].list().depth() >= limit.into() {
            Err(FacilityError::ListFull)
        } else {
            structure.admit(length, port.member)
        };
        if admitted.is_err() {
            structure.count_read(work);
        }
        admitted
    }

    /// Adds an entry that has been admitted. Its key must be above every other's.
    #[inline]
    pub fn write(&mut self, list: ListKey, entry: Entry<C>, work: &mut Work) -> EntryRef {
        self.structures[list.structure].count_update(work);
        work.add_data(entry.residence, entry.length);
        self.insert(list, entry)
    }

    /// As [`write`](Self::write), for an entry whose request a forecast has already counted.
    #[inline]
    pub fn insert(&mut self, list: ListKey, entry: Entry<C>) -> EntryRef {
        self.structures[list.structure].used_mut().add(&entry);
        let slot = self.lists[list.index].push(entry);
        EntryRef { list, slot }
    }

    /// Searches, and passes over at most `budget` entries. Finding one is part of the request that then takes it.
    #[inline]
    pub fn select(&mut self, list: ListKey, select: Select, budget: u32, work: &mut Work) -> Found {
        let entries = self.lists[list.index].list_mut();
        let mut search = Search::within(budget);
        let found = match select {
            Select::First(wanted) => entries.find(wanted, &mut search),
            Select::Beyond(cursor, wanted) => entries.find_beyond(cursor, wanted, &mut search),
            Select::Under(cursor) => {
                entries.if_available(cursor.and_then(|cursor| entries.under_cursor(cursor)))
            }
            Select::At { slot, key } => entries.if_available(entries.get(slot, key).map(|_| slot)),
        };
        work.further_entries += search.passed_over();
        match found {
            Found::Entry(_) => {}
            Found::Nothing => self.structures[list.structure].count_read(work),
            Found::Unfinished(_) => self.structures[list.structure].count_multiple_read(work),
        }
        found
    }

    /// Whether an entry's data can be had.
    #[inline]
    pub fn check_data(&self, entry: EntryRef) -> Result<(), FacilityError> {
        let failed = self.structures[entry.list.structure]
            .space()
            .failed_data_sets();
        match self.entry(entry).residence.data_set() {
            Some(owner) if failed.contains(MemberIndex::new(owner)) => {
                Err(FacilityError::DataSetFailed)
            }
            _ => Ok(()),
        }
    }

    /// Reads an entry's data, and leaves the entry as it is.
    pub fn read(&mut self, entry: EntryRef, work: &mut Work) {
        self.structures[entry.list.structure].count_read(work);
        let entry = self.entry(entry);
        work.add_data(entry.residence, entry.length);
    }

    /// Reads an entry's data, and keeps the entry from others.
    #[inline]
    pub fn read_and_move(&mut self, entry: EntryRef, hold: Hold, work: &mut Work) {
        self.structures[entry.list.structure].count_update(work);
        self.move_to(entry, hold);
        let entry = self.entry(entry);
        work.add_data(entry.residence, entry.length);
    }

    #[inline]
    pub fn read_and_delete(&mut self, entry: EntryRef, work: &mut Work) -> Entry<C> {
        self.structures[entry.list.structure].count_update(work);
        let entry = self.delete(entry);
        work.add_data(entry.residence, entry.length);
        entry
    }

    /// Adds an entry on this list to a request, which [`move_to`](Self::move_to) or [`delete`](Self::delete) then
    /// carries out. A commit's caller pays for that, though the log's writer does it once the commit is durable.
    #[inline]
    pub fn include(&mut self, request: &mut MultipleEntry, list: ListKey, work: &mut Work) {
        if request.0.contains(list.structure) {
            work.further_entries += 1;
        } else if let Some(structure) = self.structures.get_mut(list.structure) {
            request.0.insert(list.structure);
            structure.count_multiple_update(work);
        }
    }

    #[inline]
    pub fn move_to(&mut self, entry: EntryRef, hold: Hold) {
        self.lists[entry.list.index].set_hold(entry.slot, hold);
    }

    #[inline]
    pub fn delete(&mut self, entry: EntryRef) -> Entry<C> {
        let deleted = self.lists[entry.list.index].remove(entry.slot);
        self.structures[entry.list.structure]
            .used_mut()
            .subtract(&deleted);
        deleted
    }

    #[inline]
    pub fn entry(&self, entry: EntryRef) -> &Entry<C> {
        &self.lists[entry.list.index].list()[entry.slot]
    }

    /// For its user's own fields: when it was logged, its back-outs and where its message lies.
    #[inline]
    pub fn entry_mut(&mut self, entry: EntryRef) -> &mut Entry<C> {
        &mut self.lists[entry.list.index].list_mut()[entry.slot]
    }

    // Commands on lists.

    pub fn allocate_list(&mut self, structure: StructureIndex, index_type: IndexType) -> ListIndex {
        let epoch = self.next_epoch();
        let list = self.lists.insert(ListHeader::new(
            structure,
            epoch,
            List::new(index_type, self.stem),
        ));
        self.structures[structure].add_list(list);
        list
    }

    /// Gives its entries, for the caller to free. Nobody may be waiting on it.
    pub fn deallocate_list(&mut self, list: ListIndex) -> List<C> {
        let mut header = self.lists.remove(list);
        let structure = &mut self.structures[header.structure()];
        structure.remove_list(list);
        *structure.used_mut() -= header.used();
        header.empty(0)
    }

    /// Gives an empty list the entries that a recovery has rebuilt.
    pub fn load(&mut self, key: ListKey, list: List<C>, used: Usage) {
        *self.structures[key.structure].used_mut() += &used;
        self.lists[key.index].load(list, used);
    }

    pub fn list_key(&self, index: ListIndex) -> ListKey {
        let header = &self.lists[index];
        ListKey {
            structure: header.structure(),
            index,
            epoch: header.epoch(),
        }
    }

    /// False once the list has been lost or replaced.
    #[inline]
    pub fn is_current(&self, list: ListKey) -> bool {
        self.lists
            .get(list.index)
            .is_some_and(|header| header.epoch() == list.epoch)
    }

    #[inline]
    pub fn header(&self, list: ListIndex) -> &ListHeader<C> {
        &self.lists[list]
    }

    /// For its cursors and monitors.
    #[inline]
    pub fn header_mut(&mut self, list: ListIndex) -> &mut ListHeader<C> {
        &mut self.lists[list]
    }

    #[inline]
    pub fn list(&self, list: ListIndex) -> &List<C> {
        self.lists[list].list()
    }

    // Commands on structures.

    pub fn allocate(&mut self, policy: StructureDefinition) -> StructureIndex {
        let epoch = self.next_epoch();
        self.has_changed = true;
        self.structures
            .insert(Structure::new(policy, self.control_storage, epoch))
    }

    /// Holds a member's private queues, so that they take the same commands as shared ones.
    pub fn allocate_page_set(&mut self) -> StructureIndex {
        let epoch = self.next_epoch();
        self.structures
            .insert(Structure::page_set(self.control_storage, epoch))
    }

    pub fn deallocate(&mut self, structure: StructureIndex) {
        self.has_changed = true;
        let removed = self.structures.remove(structure);
        assert!(
            removed.lists().is_empty(),
            "a structure's lists go before it"
        );
    }

    /// Takes away a structure's contents, in a time that does not grow with their number. Gives them, for the caller
    /// to free, and what they took. Nobody may be waiting on its lists.
    pub fn fail(&mut self, structure: StructureIndex) -> (Vec<List<C>>, Usage) {
        let mut lost = Vec::new();
        for list in self.structures[structure].lists().to_vec() {
            let epoch = self.next_epoch();
            lost.push(self.lists[list].empty(epoch));
        }
        self.renew(structure);
        (lost, self.structures[structure].empty())
    }

    /// Begins a new epoch of the structure.
    pub fn renew(&mut self, structure: StructureIndex) {
        let epoch = self.next_epoch();
        self.structure_mut(structure).begin_epoch(epoch);
    }

    /// One step of automatic alteration, with `spare_bytes` free in its facilities. Says whether anything changed.
    pub fn alter(&mut self, structure: StructureIndex, spare_bytes: u64) -> bool {
        self.structures[structure].alter(spare_bytes)
    }

    pub fn stop_all_monitors(&mut self) -> Vec<Notice> {
        self.lists
            .values_mut()
            .flat_map(ListHeader::stop_all_monitors)
            .collect()
    }

    pub fn disconnect_everywhere(&mut self, member: MemberIndex) {
        for structure in self.structures.values_mut() {
            structure.set_connected(structure.connected().without(IndexSet::only(member)));
        }
    }

    /// Gives a structure the size, the contents and the connected members that a forecast has for it.
    pub fn set_bulk(
        &mut self,
        index: StructureIndex,
        size: (u64, Room),
        bulk: Usage,
        users: IndexSet<MemberIndex>,
    ) {
        let (bytes, capacity) = size;
        let structure = &mut self.structures[index];
        structure.set_bulk(bytes, capacity, bulk);
        structure.set_connected(structure.connected().either(users));
    }

    pub fn structure_key(&self, index: StructureIndex) -> StructureKey {
        StructureKey {
            index,
            epoch: self.structures[index].epoch(),
        }
    }

    /// The structure, unless it has failed or gone since the key was made.
    pub fn current_structure(&self, key: StructureKey) -> Option<&Structure> {
        self.structures
            .get(key.index)
            .filter(|structure| structure.epoch() == key.epoch)
    }

    #[inline]
    pub fn structure(&self, structure: StructureIndex) -> &Structure {
        &self.structures[structure]
    }

    /// For its policy and its placement.
    pub fn structure_mut(&mut self, structure: StructureIndex) -> &mut Structure {
        self.has_changed = true;
        &mut self.structures[structure]
    }

    pub fn structures(&self) -> &Table<StructureIndex, Structure> {
        &self.structures
    }

    /// Whether a structure has come, gone, failed or moved since the last call.
    #[inline]
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    fn next_epoch(&mut self) -> u64 {
        self.epochs += 1;
        self.epochs
    }
}
