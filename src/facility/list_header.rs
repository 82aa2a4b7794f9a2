//! A structure's record of one list: its entries, what they take, its cursors and who waits on it.

use std::task::Waker;

use super::{
    entry::{Content, Entry, Hold, Slot},
    list::{CursorKey, List},
    monitor::{Interest, Monitors, Notice},
    space::Usage,
};
use crate::model::{
    definition::IndexType,
    index::{HandleIndex, StructureIndex},
};

pub(crate) struct ListHeader<C: Content> {
    structure: StructureIndex,
    /// Work that is addressed to an earlier one does nothing.
    epoch: u64,
    list: List<C>,
    /// Kept so that freeing a list need not visit its entries.
    used: Usage,
    monitors: Monitors,
}

impl<C: Content> ListHeader<C> {
    pub(super) fn new(structure: StructureIndex, epoch: u64, list: List<C>) -> Self {
        Self {
            structure,
            epoch,
            list,
            used: Usage::default(),
            monitors: Monitors::default(),
        }
    }

    pub fn structure(&self) -> StructureIndex {
        self.structure
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn list(&self) -> &List<C> {
        &self.list
    }

    pub fn used(&self) -> &Usage {
        &self.used
    }

    /// Only an empty list can change its index.
    pub fn set_index_type(&mut self, index_type: IndexType) {
        self.list.set_index_type(index_type);
    }

    pub fn open_cursor(&mut self) -> CursorKey {
        self.list.open_cursor()
    }

    pub fn move_cursor(&mut self, cursor: CursorKey, slot: Slot) {
        self.list.move_cursor(cursor, slot);
    }

    pub fn close_cursor(&mut self, cursor: CursorKey) {
        self.list.close_cursor(cursor);
    }

    #[inline]
    pub fn waiting(&self) -> usize {
        self.monitors.len()
    }

    #[inline]
    pub fn start_monitor(&mut self, waiter: HandleIndex, interest: &Interest, waker: &Waker) {
        self.monitors.start(waiter, interest, waker);
    }

    pub fn stop_monitor(&mut self, waiter: HandleIndex, interest: &Interest) {
        self.monitors.stop(waiter, interest);
    }

    /// Takes out of line, and shows `tell`, those who should hear that an entry is available.
    #[inline]
    pub fn announce(&mut self, slot: Slot, tell: impl FnMut(Notice)) {
        self.monitors
            .announce(&self.list[slot], self.list.stem(), tell);
    }

    pub fn stop_all_monitors(&mut self) -> Vec<Notice> {
        self.monitors.take_all()
    }

    pub(super) fn list_mut(&mut self) -> &mut List<C> {
        &mut self.list
    }

    #[inline]
    pub(super) fn push(&mut self, entry: Entry<C>) -> Slot {
        self.used.add(&entry);
        self.list.push(entry)
    }

    #[inline]
    pub(super) fn set_hold(&mut self, slot: Slot, hold: Hold) {
        self.list.set_hold(slot, hold);
    }

    #[inline]
    pub(super) fn remove(&mut self, slot: Slot) -> Entry<C> {
        let entry = self.list.remove(slot);
        self.used.subtract(&entry);
        entry
    }

    /// Begins a new epoch with no entries, and gives the old ones. Nobody may be waiting.
    pub(super) fn empty(&mut self, epoch: u64) -> List<C> {
        assert_eq!(
            self.monitors.len(),
            0,
            "waiters are told before their list goes"
        );
        self.epoch = epoch;
        self.used = Usage::default();
        let empty = List::new(self.list.index_type(), self.list.stem());
        std::mem::replace(&mut self.list, empty)
    }

    pub(super) fn load(&mut self, list: List<C>, used: Usage) {
        assert_eq!(self.list.len(), 0, "only an empty list is loaded");
        self.list = list;
        self.used = used;
    }
}
