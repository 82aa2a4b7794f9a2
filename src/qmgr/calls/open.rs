//! Opening and closing queues, and what a handle holds meanwhile.

use super::{
    lists,
    resolve::{Address, Local, resolve},
    wait,
};
use crate::{
    facility::{Hold, Port},
    model::{
        definition::{AliasDefinition, RemoteDefinition},
        index::{HandleIndex, ListIndex, MemberIndex, SessionIndex},
        name::MemberName,
        reason::Reason,
        work::Work,
    },
    qmgr::{request::Access, state::State, tables::sessions::Path},
};

pub(crate) enum Opening {
    Opened(HandleIndex),
    /// The catalogue must first say that this member logs private queues, or its restart would not look for them.
    NeedsPageSet(MemberName),
}

pub(crate) fn open(
    state: &mut State,
    session: SessionIndex,
    address: Address,
    access: Access,
    work: &mut Work,
) -> Result<Opening, Reason> {
    let member = check_may_open(state, session, access)?;
    let (local, path) = resolve(state, member, address)?;
    let is_remote = path.remote.is_some() || path.destination.is_some();
    if is_remote && (access.includes(Access::INPUT) || access.includes(Access::BROWSE)) {
        return Err(Reason::OptionNotValidForType);
    }
    let list = match local {
        Local::Listed(list) => list,
        Local::Unlisted(name) if state.objects.is_name_frozen(&name) => {
            return Err(Reason::ListInUse);
        }
        Local::Unlisted(name) => lists::private(state, &name, member),
    };
    let queue = &state.objects[list];
    if queue.owner().is_some() && queue.creator().is_none() && access.includes(Access::OUTPUT) {
        let name = state.members[member].name();
        if !state.objects.catalogue().page_sets.contains_key(name) {
            return Ok(Opening::NeedsPageSet(name.clone()));
        }
    }
    attach(state, session, list, path, access, work).map(Opening::Opened)
}

pub(super) fn check_may_open(
    state: &State,
    session: SessionIndex,
    access: Access,
) -> Result<MemberIndex, Reason> {
    let member = state.sessions.member_of(session)?;
    if access.includes(Access::INPUT_SHARED | Access::INPUT_EXCLUSIVE) {
        return Err(Reason::OptionsError);
    }
    state.sessions.check_room_for_handle(session)?;
    Ok(member)
}

pub(super) fn attach(
    state: &mut State,
    session: SessionIndex,
    list: ListIndex,
    path: Path,
    access: Access,
    work: &mut Work,
) -> Result<HandleIndex, Reason> {
    let member = state.sessions[session].member();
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
    Ok(state.sessions.open(session, port, path, access))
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
    let alias = state.sessions[handle].path().alias.as_ref()?;
    state.objects.layout().aliases.get(alias)
}

#[inline]
pub(super) fn remote_of(state: &State, handle: HandleIndex) -> Option<&RemoteDefinition> {
    let remote = state.sessions[handle].path().remote.as_ref()?;
    state.objects.layout().remotes.get(remote)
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
    if state.objects[list.index].creator() == Some(handle) {
        lists::remove(state, list.index);
    }
}
