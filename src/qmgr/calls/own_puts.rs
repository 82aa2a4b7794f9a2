//! On a private queue, a unit of work may get what it has put and not yet committed. The two then cancel out.

use std::cmp::Reverse;

use crate::{
    facility::{EntryRef, ListKey},
    model::index::ContextIndex,
    qmgr::{
        request::{Action, Position, Request},
        state::State,
        tables::{disk_room::PUT_RECORD_BYTES, units::OperationKind},
    },
};

/// Whichever is delivered first, of `available` and the unit's own puts.
pub(super) fn first_beside(
    state: &State,
    context: ContextIndex,
    list: ListKey,
    request: &Request,
    available: Option<EntryRef>,
) -> Option<EntryRef> {
    let unit = state.contexts[context].unit();
    let (Some(unit), Action::Get(syncpoint), Position::First) =
        (unit, request.action, request.position)
    else {
        return available;
    };
    let puts = state.units[unit].operations().iter().filter(|operation| {
        if operation.kind != OperationKind::Put || operation.entry.list != list {
            return false;
        }
        let entry = state.facility.entry(operation.entry);
        syncpoint.covers(operation.persistent)
            && entry.deadline > state.now
            && entry.matches(&request.wanted, state.stem)
    });
    let candidates = puts.map(|operation| operation.entry).chain(available);
    candidates.min_by_key(|&candidate| {
        let entry = state.facility.entry(candidate);
        (Reverse(entry.level), entry.key)
    })
}

pub(super) fn cancel(state: &mut State, context: ContextIndex, entry: EntryRef) {
    let unit = state.contexts[context].unit().expect("the put is in it");
    let place = state.units[unit]
        .operations()
        .iter()
        .position(|operation| {
            operation.entry.list == entry.list && operation.entry.slot == entry.slot
        })
        .expect("the put is in it");
    let put = state.facility.delete(entry);
    let log_bytes = if put.is_persistent() {
        PUT_RECORD_BYTES + u64::from(put.length)
    } else {
        0
    };
    state.units.remove_at(unit, place, log_bytes);
}
