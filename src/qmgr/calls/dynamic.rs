//! Queues that an application makes from a model.

use super::{lists, open};
use crate::{
    facility::Hold,
    model::{
        definition::{DefinitionType, QueueDefinition},
        id::QueueId,
        index::{HandleIndex, MemberIndex, SessionIndex},
        name::QueueName,
        reason::Reason,
        work::Work,
    },
    qmgr::{request::Access, state::State, tables::sessions::Path},
};

/// What is left of a name's 48 characters beside the 16 that make it unique.
const LONGEST_STEM: usize = 32;

/// A dynamic queue that is yet to be made.
pub(crate) struct Planned {
    pub name: QueueName,
    pub definition: QueueDefinition,
}

/// A trailing `*` in `name` stands for an ending that no other queue has had.
pub(crate) fn plan(
    state: &mut State,
    session: SessionIndex,
    model: &str,
    name: &str,
) -> Result<Planned, Reason> {
    let member = state.sessions.member_of(session)?;
    let layout = state.objects.layout();
    let definition = match layout.model(model) {
        Some(model) => model.made_on(state.members[member].name()),
        None if layout.kind_of(model).is_some() => return Err(Reason::QueueTypeError),
        None => return Err(Reason::UnknownObjectName),
    };
    let name = match name.strip_suffix('*') {
        Some(stem) if stem.len() <= LONGEST_STEM => {
            let key = state.sequence.next_key().ok_or(Reason::StorageMediumFull)?;
            format!("{stem}{:016X}", key.0)
        }
        _ => name.to_owned(),
    };
    let name = name.parse().map_err(|_| Reason::DynamicNameError)?;
    check_name_is_free(state, member, &name)?;
    Ok(Planned { name, definition })
}

fn check_name_is_free(state: &State, member: MemberIndex, name: &QueueName) -> Result<(), Reason> {
    let is_taken = state.objects.layout().kind_of(name).is_some()
        || state.objects.private(name, member).is_some()
        || state.objects.is_name_frozen(name);
    if is_taken {
        return Err(Reason::ObjectAlreadyExists);
    }
    Ok(())
}

/// It is in no catalogue and no log, so making one takes no write.
pub(crate) fn open_temporary(
    state: &mut State,
    session: SessionIndex,
    planned: &Planned,
    access: Access,
    work: &mut Work,
) -> Result<HandleIndex, Reason> {
    let member = open::check_may_open(state, session, access)?;
    check_name_is_free(state, member, &planned.name)?;
    let page_set = lists::page_set(state, member);
    let identity = (&planned.name, QueueId(0));
    let list = lists::add(state, page_set, Some(member), identity, &planned.definition);
    let handle = open::attach(state, session, list, Path::default(), access, work)?;
    state.objects[list].set_creator(handle);
    Ok(handle)
}

/// The permanent dynamic queue to delete once the handle is closed. `None` if closing it is enough.
pub(crate) fn check_may_delete(
    state: &State,
    session: SessionIndex,
    handle: HandleIndex,
    purges: bool,
) -> Result<Option<QueueName>, Reason> {
    let list = open::port(state, session, handle)?.list.index;
    let queue = &state.objects[list];
    let path = state.sessions[handle].path();
    if queue.creator() == Some(handle) {
        return Ok(None);
    }
    let is_permanent = matches!(
        queue.definition().deftype,
        DefinitionType::Permanent | DefinitionType::Shared
    );
    if !is_permanent || path.alias.is_some() || path.remote.is_some() {
        return Err(Reason::OptionNotValidForType);
    }
    let entries = state.facility.list(list);
    let is_uncommitted =
        entries.count(Hold::UncommittedPut) + entries.count(Hold::UncommittedGet) > 0;
    if is_uncommitted || !purges && entries.len() > 0 {
        return Err(Reason::QueueNotEmpty);
    }
    // An operator may since have given every member a queue of that name, and theirs would go with it.
    let is_everyones =
        queue.definition().structure().is_none() && queue.definition().member.is_none();
    if queue.opens().all > 1 || is_everyones {
        return Err(Reason::ObjectInUse);
    }
    Ok(Some(queue.name().clone()))
}

/// Changes a temporary queue, which no command can reach.
pub(crate) fn redefine(
    state: &mut State,
    session: SessionIndex,
    handle: HandleIndex,
    change: impl FnOnce(&mut QueueDefinition),
) -> Result<(), Reason> {
    let list = open::port(state, session, handle)?.list.index;
    let mut definition = state.objects[list].definition().clone();
    change(&mut definition);
    state.objects[list].redefine(&definition);
    super::wait::wake_all(state, list);
    Ok(())
}
