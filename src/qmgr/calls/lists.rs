//! Giving a queue its list, and taking that away. A private queue gets one when it is first used.

use super::wait;
use crate::{
    model::{
        definition::QueueDefinition,
        id::QueueId,
        index::{IndexSet, ListIndex, MemberIndex, StructureIndex},
        name::QueueName,
    },
    qmgr::{effects::Job, state::State},
};

/// Freeing a list of fewer entries takes less time than handing it to another thread.
const ENTRIES_FREED_AT_ONCE: usize = 64;

/// The storage of a member's private queues, which it gets when it first needs it.
pub(in crate::qmgr) fn page_set(state: &mut State, member: MemberIndex) -> StructureIndex {
    if let Some(index) = state.structures.page_set(member) {
        return index;
    }
    let index = state.facility.allocate_page_set();
    let added = state.structures.add_page_set(member);
    assert_eq!(added, index, "a page set has one place");
    state
        .facility
        .structure_mut(index)
        .set_reachable_by(IndexSet::only(member));
    index
}

/// `owner` is the member whose page set `structure` is.
pub(in crate::qmgr) fn add(
    state: &mut State,
    structure: StructureIndex,
    owner: Option<MemberIndex>,
    (name, id): (&QueueName, QueueId),
    definition: &QueueDefinition,
) -> ListIndex {
    let list = state.facility.allocate_list(structure, definition.indxtype);
    let queue = state.objects.add_queue(name, id, definition, owner);
    assert_eq!(queue, list, "a queue has its list's place");
    list
}

/// For a private queue that is defined, and that the member has.
pub(in crate::qmgr) fn private(
    state: &mut State,
    name: &QueueName,
    member: MemberIndex,
) -> ListIndex {
    if let Some(list) = state.objects.private(name, member) {
        return list;
    }
    let id = state.objects.catalogue().queues[name];
    let definition = state.objects.layout().queues[name].clone();
    let structure = page_set(state, member);
    add(state, structure, Some(member), (name, id), &definition)
}

pub(in crate::qmgr) fn remove(state: &mut State, list: ListIndex) {
    wait::wake_all(state, list);
    state.objects.remove_queue(list);
    let entries = state.facility.deallocate_list(list);
    if entries.len() > ENTRIES_FREED_AT_ONCE {
        state.effects.start(Job::Free(vec![entries]));
    }
}
