//! Opening and closing queues, and what a handle holds meanwhile.

use super::wait;
use crate::{
    facility::{Hold, Port},
    model::{
        definition::AliasDefinition,
        index::{HandleIndex, SessionIndex},
        reason::Reason,
        work::Work,
    },
    qmgr::{request::Access, state::State},
};

pub(crate) fn open(
    state: &mut State,
    session: SessionIndex,
    name: &str,
    access: Access,
    work: &mut Work,
) -> Result<HandleIndex, Reason> {
    let member = state.sessions.member_of(session)?;
    if access.includes(Access::INPUT_SHARED | Access::INPUT_EXCLUSIVE) {
        return Err(Reason::OptionsError);
    }
    state.sessions.check_room_for_handle(session)?;
    let list = state.objects.resolve(name)?;
    let structure = state.facility.header(list).structure();
    if !state
        .facility
        .structure(structure)
        .reachable_by()
        .contains(member)
    {
        return Err(Reason::FacilityNotAvailable);
    }
    if !state.structures[structure].is_active() {
        return Err(Reason::StructureFailed);
    }
    state.objects[list].count_open(access)?;
    let port = state.facility.connect(member, list, work);
    let alias = state
        .objects
        .layout()
        .aliases
        .get_key_value(name)
        .map(|(name, _)| name.clone());
    Ok(state.sessions.open(session, port, alias, access))
}

pub(crate) fn close(state: &mut State, handle: HandleIndex) {
    if state.has_panicked() {
        return;
    }
    detach(state, handle);
    state.sessions.remove_handle(handle);
}

/// The handles stay in their table until their owners drop them.
pub(in crate::qmgr) fn close_all(state: &mut State, session: SessionIndex) {
    for handle in state.sessions[session].handles().to_vec() {
        detach(state, handle);
    }
}

/// The port for a call, if its connection and its handle both still work.
#[inline]
pub(crate) fn port(
    state: &State,
    session: SessionIndex,
    handle: HandleIndex,
) -> Result<Port, Reason> {
    let port = state.sessions.port_of(session, handle)?;
    state.facility.check(port)?;
    Ok(port)
}

pub(crate) fn unlock(
    state: &mut State,
    session: SessionIndex,
    handle: HandleIndex,
) -> Result<(), Reason> {
    port(state, session, handle)?;
    release_browse_lock(state, handle);
    Ok(())
}

#[inline]
pub(super) fn alias_of(state: &State, handle: HandleIndex) -> Option<&AliasDefinition> {
    let alias = state.sessions[handle].alias()?;
    state.objects.layout().aliases.get(alias)
}

pub(super) fn release_browse_lock(state: &mut State, handle: HandleIndex) {
    if let Some(entry) = state.sessions[handle].take_lock()
        && state.facility.is_current(entry.list)
    {
        state.facility.move_to(entry, Hold::Available);
        wait::announce(state, entry);
    }
}

fn detach(state: &mut State, handle: HandleIndex) {
    if !state.sessions.detach(handle) {
        return;
    }
    release_browse_lock(state, handle);
    let list = state.sessions[handle].list();
    let cursor = state.sessions[handle].set_browse_cursor(None);
    if !state.facility.is_current(list) {
        return;
    }
    state.objects[list.index].count_close(state.sessions[handle].access());
    if let Some(cursor) = cursor {
        state.facility.header_mut(list.index).close_cursor(cursor);
    }
}
