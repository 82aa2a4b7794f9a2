//! Discarding expired messages. Until a get meets one or a scan finds it, it keeps its space.

use std::ops::Range;

use super::log;
#[cfg(test)]
use crate::model::plant::Plant;
use crate::{
    facility::{Entry, EntryRef, Hold, ListKey, Slot},
    log::record::Record,
    model::index::MemberIndex,
    qmgr::{effects::Job, state::State, stored::Stored, tables::objects::Queue},
};

/// The lists to scan, each with the end of its slots. Every one must then be scanned to that end, or its queue would
/// forget the deadlines of the entries not reached.
pub(crate) fn begin_scan(
    state: &mut State,
    is_chosen: impl Fn(&Queue) -> bool,
) -> Vec<(ListKey, Slot)> {
    let mut lists = Vec::new();
    for (index, queue) in state.objects.queues_mut() {
        if is_chosen(queue) {
            queue.forget_deadlines();
            lists.push((
                state.facility.list_key(index),
                state.facility.list(index).slots(),
            ));
        }
    }
    lists
}

/// Discards the expired entries among these slots, and says how many there were.
pub(crate) fn scan(state: &mut State, list: ListKey, slots: Range<Slot>) -> u64 {
    if !state.facility.is_current(list) {
        return 0;
    }
    let member = state
        .facility
        .structure(list.structure)
        .reachable_by()
        .both(state.members.active())
        .first();
    let mut expired = Vec::new();
    for slot in slots {
        let Some(entry) = state.facility.list(list.index).at(slot) else {
            continue;
        };
        if member.is_some() && entry.hold == Hold::Available && entry.deadline <= state.now {
            expired.push(state.facility.delete(EntryRef { list, slot }));
        } else {
            state.objects[list.index].note_deadline(entry.deadline);
        }
    }
    let count = expired.len() as u64;
    if let Some(member) = member {
        discard(state, member, list, expired);
    }
    count
}

/// The interval at which the definitions want scans, in seconds, while the group runs.
pub(crate) fn interval(state: &State) -> Option<u32> {
    state.expiry_interval.filter(|_| !state.is_stopped())
}

/// Starts the scans that EXPRYINT asks for. They append to the logs, so the opening must have been counted.
pub(in crate::qmgr) fn follow_interval(state: &mut State) {
    let wanted = state.objects.layout().qmgr.expryint;
    let followed = std::mem::replace(&mut state.expiry_interval, wanted);
    if let Some(seconds) = wanted.filter(|_| wanted != followed) {
        state.effects.start(Job::ScanForExpiry(seconds));
    }
}

/// Logs the removal of entries that have just been deleted. Nobody waits for that force: were it lost, their
/// deadlines would still keep them from being delivered.
pub(super) fn discard(
    state: &mut State,
    member: MemberIndex,
    list: ListKey,
    entries: Vec<Entry<Stored>>,
) {
    #[cfg(test)]
    if Plant::KeepSpaceOfAnExpiredMessage.is_planted() {
        state.facility.structure_mut(list.structure).leak(&entries);
    }
    let persistent = entries.iter().filter(|entry| entry.is_persistent());
    let removals: Vec<_> = persistent
        .map(|entry| Record::Removal(state.address(list, entry.key)))
        .collect();
    if !removals.is_empty() {
        log::append(state, member, removals);
    }
    state.effects.start(Job::ReportExpired(entries, state.stem));
}
