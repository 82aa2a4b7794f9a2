//! Working out what follows from the members, links, facilities and structures being as they now are.

use super::{failure, placement, quiesce, recovery};
use crate::{
    model::{index::StructureIndex, name::ADMIN_STRUCTURE},
    qmgr::{
        calls::{room, wait},
        event::EventKind,
        state::State,
        tables::structures::Status,
    },
};

/// For the end of every turn at the lock.
#[inline]
pub(crate) fn reconcile_if_changed(state: &mut State) {
    if take_changed(state) {
        reconcile(state);
    }
}

/// Calling it again changes nothing, until a pause ends.
#[inline(never)]
pub(crate) fn reconcile(state: &mut State) {
    if state.has_panicked() {
        return;
    }
    let structures = state.structures.indices();
    if state.is_running() {
        quiesce::stop_deserted_members(state);
        placement::place_everything(state);
        for structure in structures.iter() {
            room::watch_fullness(state, structure);
        }
    }
    if state.admin.is_being_rebuilt() && state.admin.paused_until() <= state.now {
        state.admin.finish_rebuild();
        state.publish(
            EventKind::AdminRebuilt,
            ADMIN_STRUCTURE,
            "the admin structure is rebuilt".to_owned(),
        );
    }
    let mut has_narrowed = false;
    for structure in structures.iter() {
        has_narrowed |= note_availability(state, structure);
    }
    if has_narrowed {
        failure::back_out_units_in_flight(state, |state, member, structure| {
            !state
                .facility
                .structure(structure)
                .reachable_by()
                .contains(member)
        });
    }
    recovery::begin_automatic(state);
    take_changed(state);
    state.effects.note_change();
}

/// Whether any table has changed in a way that matters here, since the last call.
#[inline]
pub(super) fn take_changed(state: &mut State) -> bool {
    state.members.take_changed()
        | state.sysplex.take_changed()
        | state.admin.take_changed()
        | state.facility.take_changed()
        | state.structures.take_changed()
}

/// Keeps the account of a structure's outage. Says whether some member has just lost the use of it.
fn note_availability(state: &mut State, index: StructureIndex) -> bool {
    let primary = state.facility.structure(index).placement().primary();
    let reachable_by = state.reach(primary).both(state.linked_members());
    let has_narrowed = state
        .facility
        .structure_mut(index)
        .set_reachable_by(reachable_by);
    let is_paused = state.paused_until(index) > state.now;
    if !state.structures[index].is_active() || reachable_by.is_empty() || is_paused {
        state.structures.outage_mut(index).begin(state.now);
    } else if state.structures.outage_mut(index).end(state.now)
        && matches!(state.structures[index].status(), Status::Recreated)
    {
        state.structures.set_status(index, Status::Active);
        let name = state.structures[index].name().clone();
        state.publish(
            EventKind::StructureRecreated,
            &name,
            format!("structure {name} is back, empty"),
        );
    }
    if has_narrowed {
        for list in state.facility.structure(index).lists().to_vec() {
            wait::wake_all(state, list);
        }
    }
    has_narrowed
}
