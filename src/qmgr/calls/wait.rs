//! Gets and browses that wait, and waking them.

use std::task::Waker;

use crate::{
    facility::{EntryRef, Hold, Interest, Slot},
    model::{
        id::Lrsn,
        index::{HandleIndex, ListIndex},
    },
    qmgr::{marks::Mark, state::State, tables::sessions::Waiting},
};

/// For a get that is cancelled between two attempts.
pub(crate) fn abandon(state: &mut State, handle: HandleIndex) {
    if state.has_panicked() {
        return;
    }
    let woken_for = stop(state, handle);
    end_search(state, handle);
    if let Some((entry, key)) = woken_for {
        forward_wakeup(state, entry, key);
    }
}

#[inline]
pub(super) fn start(state: &mut State, handle: HandleIndex, interest: Interest, waker: &Waker) {
    let list = state.sessions[handle].list();
    state
        .facility
        .header_mut(list.index)
        .start_monitor(handle, &interest, waker);
    state.sessions[handle].set_waiting(Waiting::InLine(interest));
}

/// Takes a handle out of line. Give what it returns to [`forward_wakeup`] after the handle's attempt.
#[inline]
pub(super) fn stop(state: &mut State, index: HandleIndex) -> Option<(EntryRef, Lrsn)> {
    let handle = &mut state.sessions[index];
    let woken_for = match handle.waiting() {
        Waiting::No => return None,
        Waiting::InLine(interest) => {
            state
                .facility
                .header_mut(handle.list().index)
                .stop_monitor(index, interest);
            None
        }
        Waiting::WokenFor { entry, key } => Some((*entry, *key)),
    };
    handle.set_waiting(Waiting::No);
    woken_for
}

/// If a waiter was alone in being told of an entry and has left it, tells the next.
#[inline]
pub(super) fn forward_wakeup(state: &mut State, entry: EntryRef, key: Lrsn) {
    if !state.facility.is_current(entry.list) {
        return;
    }
    let header = state.facility.header(entry.list.index);
    let is_available = header
        .list()
        .get(entry.slot, key)
        .is_some_and(|entry| entry.hold == Hold::Available);
    if is_available && header.waiting() > 0 {
        state.mark(Mark::WakeUpPassedOn);
        announce(state, entry);
    }
}

/// Wakes whoever should hear that an entry has become available.
#[inline]
pub(in crate::qmgr) fn announce(state: &mut State, entry: EntryRef) {
    let header = state.facility.header_mut(entry.list.index);
    if header.waiting() == 0 {
        return;
    }
    let key = header.list()[entry.slot].key;
    header.announce(entry.slot, |notice| {
        let waiting = if notice.is_exclusive {
            Waiting::WokenFor { entry, key }
        } else {
            Waiting::No
        };
        state.sessions[notice.waiter].set_waiting(waiting);
        state.effects.wake(notice.waker);
    });
}

/// Has everyone waiting on a queue try again, and so find out what has changed.
pub(in crate::qmgr) fn wake_all(state: &mut State, list: ListIndex) {
    for notice in state.facility.header_mut(list).stop_all_monitors() {
        state.sessions[notice.waiter].set_waiting(Waiting::No);
        state.effects.wake(notice.waker);
    }
}

/// Has a handle that is waiting try again.
pub(in crate::qmgr) fn wake_handle(state: &mut State, handle: HandleIndex) {
    if matches!(state.sessions[handle].waiting(), Waiting::InLine(_)) {
        wake_all(state, state.sessions[handle].list().index);
    }
}

pub(super) fn continue_search_beyond(state: &mut State, handle: HandleIndex, slot: Slot) {
    let handle = &mut state.sessions[handle];
    let header = state.facility.header_mut(handle.list().index);
    let cursor = handle
        .search_cursor()
        .unwrap_or_else(|| header.open_cursor());
    header.move_cursor(cursor, slot);
    handle.set_search_cursor(Some(cursor));
}

#[inline]
pub(super) fn end_search(state: &mut State, handle: HandleIndex) {
    let handle = &mut state.sessions[handle];
    if let Some(cursor) = handle.set_search_cursor(None)
        && state.facility.is_current(handle.list())
    {
        state
            .facility
            .header_mut(handle.list().index)
            .close_cursor(cursor);
    }
}
