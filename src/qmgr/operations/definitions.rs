//! Changing definitions. An edit checks the group, freezes what must stay as it found it, and alters an excerpt of the
//! catalogue. The group adopts the difference once that is durable.

use std::sync::Arc;

use super::{failure, page_sets, recovery};
use crate::{
    facility::Hold,
    log::{amendment::Amendment, catalogue::Catalogue, error::StorageError},
    model::{
        change::Change,
        definition::RemoteDefinition,
        id::Lrsn,
        index::{ListIndex, StructureIndex},
        name::{QueueName, StructureName},
    },
    qmgr::{
        calls::{expiry, lists, log, wait},
        error::AdminError,
        event::EventKind,
        marks::Mark,
        state::State,
    },
};

/// What a change needs of a queue. None of them allows uncommitted work on it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Needs {
    Closed,
    Empty,
    ClosedAndEmpty,
}

/// Where the logs stood at an edit.
pub(crate) struct LogPositions {
    /// New structures start here.
    pub next: Lrsn,
    pub oldest_unapplied: Lrsn,
}

// Edits. Taking a name out of the catalogue's ids renews its id, which disowns every earlier record.

/// All of them or none.
pub(crate) fn change(
    state: &mut State,
    catalogue: &mut Catalogue,
    changes: Vec<Change>,
) -> Result<(), AdminError> {
    for change in changes {
        change.check(&catalogue.layout)?;
        if let Change::Queue(_, queue) = &change
            && let Some(member) = &queue.member
        {
            state.known_member(member)?;
        }
        make_way_for(state, catalogue, &change)?;
        change.apply_to(&mut catalogue.layout);
    }
    Ok(())
}

/// Says how many messages the queue has.
pub(crate) fn clear(
    state: &mut State,
    catalogue: &mut Catalogue,
    name: &QueueName,
) -> Result<u64, AdminError> {
    catalogue
        .queues
        .remove(name)
        .ok_or_else(|| AdminError::unknown("queue", name))?;
    freeze_queue(state, name, Needs::Closed)?;
    let lists = state.objects.named(name).into_iter();
    Ok(lists.map(|list| state.facility.list(list).depth()).sum())
}

/// Says how many persistent messages the structure held when it failed, if that is known.
pub(crate) fn purge(
    state: &mut State,
    catalogue: &mut Catalogue,
    name: &StructureName,
) -> Result<Option<u64>, AdminError> {
    let structure = state.known_structure(name)?;
    recovery::check_recoverable_now(state, structure)?;
    failure::lose_structure(state, structure);
    state.structures.freeze(structure);
    catalogue.structures.remove(name);
    let lost = state.structures[structure].lost();
    Ok((!lost.is_estimate).then_some(lost.persistent_messages))
}

pub(crate) fn log_positions(state: &State) -> LogPositions {
    LogPositions {
        next: state.sequence.peek(),
        oldest_unapplied: log::oldest_unapplied(state),
    }
}

fn make_way_for(
    state: &mut State,
    catalogue: &mut Catalogue,
    change: &Change,
) -> Result<(), AdminError> {
    let layout = &catalogue.layout;
    if let Some(name) = change
        .queue_name()
        .filter(|name| layout.kind_of(name).is_none())
    {
        // Only a temporary queue has a list and no definition.
        if !state.objects.named(name).is_empty() && state.objects.layout().kind_of(name).is_none() {
            return Err(AdminError::InUse(name.to_string()));
        }
        state.objects.freeze_name(name);
    }
    match change {
        Change::Structure(name, new) => {
            let Some(structure) = state.structures.named(name) else {
                return Ok(());
            };
            let old = state.facility.structure(structure).policy();
            let is_lowered = new.cflevel < old.cflevel;
            let is_rekeyed = new.encrypt != old.encrypt;
            let is_renewed = is_rekeyed || new.recover != old.recover;
            if is_lowered || is_renewed {
                freeze_structure(state, structure, is_lowered || is_rekeyed || !new.recover)?;
            }
            if is_renewed {
                catalogue.structures.remove(name);
            }
        }
        Change::Queue(name, new) => match layout.queues.get(name) {
            // It becomes shared or stops being so, or some member stops having it.
            Some(old)
                if old.structure() != new.structure()
                    || new.member.is_some() && new.member != old.member =>
            {
                freeze_queue(state, name, Needs::ClosedAndEmpty)?;
                catalogue.queues.remove(name);
            }
            Some(old) if (old.indxtype, old.match_any_id) != (new.indxtype, new.match_any_id) => {
                freeze_queue(state, name, Needs::Empty)?
            }
            _ => {}
        },
        Change::Alias(name, new) => {
            if layout
                .aliases
                .get(name)
                .is_some_and(|old| old.target != new.target)
            {
                check_not_passed_through(state, name)?;
            }
        }
        Change::Remote(name, new) => {
            let leads_elsewhere = |old: &RemoteDefinition| {
                (&old.rname, &old.rqmname, &old.xmitq) != (&new.rname, &new.rqmname, &new.xmitq)
            };
            if layout.remotes.get(name).is_some_and(leads_elsewhere) {
                check_not_passed_through(state, name)?;
            }
        }
        Change::Model(..) | Change::Manager(_) => {}
        Change::DeleteStructure(name) => {
            freeze_structure(state, state.known_structure(name)?, true)?
        }
        Change::DeleteQueue { name, .. }
            if layout.kind_of(name).is_some_and(|kind| kind != "queue") =>
        {
            check_not_passed_through(state, name)?
        }
        Change::DeleteQueue { name, purge } => {
            layout
                .queues
                .get(name)
                .ok_or_else(|| AdminError::unknown("queue", name))?;
            freeze_queue(
                state,
                name,
                if *purge {
                    Needs::Closed
                } else {
                    Needs::ClosedAndEmpty
                },
            )?;
            catalogue.queues.remove(name);
        }
    }
    Ok(())
}

/// Checks a queue, and keeps it as it is until the catalogue is written.
fn freeze_queue(state: &mut State, name: &QueueName, needs: Needs) -> Result<(), AdminError> {
    if let Some(definition) = state.objects.layout().queues.get(name) {
        for (index, member) in state.members.iter() {
            if definition.is_private_on(member.name()) && !page_sets::is_ready(state, index) {
                return Err(AdminError::MemberDown(member.name().clone()));
            }
        }
    }
    state.objects.freeze_name(name);
    for list in state.objects.named(name) {
        freeze_list(state, list, needs)?;
    }
    Ok(())
}

fn freeze_list(state: &mut State, index: ListIndex, needs: Needs) -> Result<(), AdminError> {
    let name = state.objects[index].name();
    let header = state.facility.header(index);
    let structure = &state.structures[header.structure()];
    let entries = header.list().len();
    let has_held_entries = entries > header.list().count(Hold::Available) as usize;
    if !structure.is_active() {
        return Err(AdminError::Failed(structure.name().clone()));
    }
    if has_held_entries || needs != Needs::Empty && state.objects[index].opens().all > 0 {
        return Err(AdminError::InUse(name.to_string()));
    }
    if needs != Needs::Closed && entries > 0 {
        return Err(AdminError::NotEmpty(name.to_string()));
    }
    state.objects.freeze(index);
    Ok(())
}

fn freeze_structure(
    state: &mut State,
    index: StructureIndex,
    must_be_empty: bool,
) -> Result<(), AdminError> {
    let structure = &state.structures[index];
    if !structure.is_active() {
        return Err(AdminError::Failed(structure.name().clone()));
    }
    if state.structures.is_backing_up(index) {
        return Err(AdminError::Busy(structure.name().clone()));
    }
    state.structures.freeze(index);
    if must_be_empty {
        for list in state.facility.structure(index).lists().to_vec() {
            freeze_list(state, list, Needs::ClosedAndEmpty)?;
        }
    }
    Ok(())
}

fn check_not_passed_through(state: &State, name: &QueueName) -> Result<(), AdminError> {
    let mut paths = state.sessions.open_handles().map(|handle| handle.path());
    if paths.any(|path| path.alias.as_ref() == Some(name) || path.remote.as_ref() == Some(name)) {
        return Err(AdminError::InUse(name.to_string()));
    }
    Ok(())
}

// Their outcomes.

/// Ends an edit, whatever came of it.
pub(crate) fn thaw(state: &mut State) {
    state.objects.thaw();
    state.structures.thaw();
}

/// The next opening may find the old catalogue or the new one, so nothing more may be logged under either.
pub(crate) fn halt_for_unknown_catalogue(state: &mut State, error: &StorageError) {
    state.mark(Mark::CatalogueUnknown);
    state.publish(
        EventKind::LogFailed,
        "catalogue",
        format!("the catalogue cannot be written: {error}"),
    );
    failure::halt(
        state,
        &format!("the catalogue may or may not have changed: {error}"),
    );
}

/// Makes the structures and queues match an amendment that is now durable.
pub(crate) fn adopt(state: &mut State, amendment: &Amendment) {
    state.objects.amend(amendment);
    let layout = state.objects.layout();
    let mut names: Vec<_> = amendment
        .queues
        .keys()
        .chain(amendment.queue_ids.keys())
        .cloned()
        .collect();
    // An inhibit on an alias ends a wait on its target.
    names.extend(
        amendment
            .aliases
            .values()
            .flatten()
            .filter_map(|alias| alias.target.clone()),
    );
    for (structure, definition) in &amendment.structures {
        if definition.is_some() != state.structures.named(structure).is_some() {
            let on_it = layout
                .queues
                .iter()
                .filter(|(_, queue)| queue.structure() == Some(structure));
            names.extend(on_it.map(|(name, _)| name.clone()));
        }
    }
    adopt_with_queues(state, names);
    if !amendment.page_sets.is_empty() {
        page_sets::adopt(state);
    }
    expiry::follow_interval(state);
}

/// Makes the structures and queues match a catalogue that has just been read.
pub(super) fn adopt_everything(state: &mut State) {
    let mut names: Vec<_> = state.objects.layout().queues.keys().cloned().collect();
    names.extend(
        state
            .objects
            .queues()
            .values()
            .map(|queue| queue.name().clone()),
    );
    adopt_with_queues(state, names);
    page_sets::adopt(state);
}

/// Every structure, and the queues of these names.
fn adopt_with_queues(state: &mut State, mut names: Vec<QueueName>) {
    names.sort_unstable();
    names.dedup();
    let catalogue = Arc::clone(state.objects.catalogue());
    for name in &names {
        for list in state.objects.named(name) {
            let queue = &state.objects[list];
            let has_its_id = catalogue.queues.get(name) == Some(&queue.id());
            let has_a_place =
                queue.owner().is_some() || catalogue.layout.structure_of(name).is_some();
            if queue.creator().is_none() && !(has_its_id && has_a_place) {
                lists::remove(state, list);
            }
        }
    }
    adopt_structures(state, &catalogue);
    for name in &names {
        let Some(definition) = catalogue.layout.queues.get(name) else {
            continue;
        };
        for list in state.objects.named(name) {
            state
                .facility
                .header_mut(list)
                .set_index_type(definition.indxtype);
            state.objects[list].redefine(definition);
            wait::wake_all(state, list);
        }
        // A queue whose structure is not defined stays only in the catalogue.
        let structure = definition
            .structure()
            .and_then(|name| state.structures.named(name));
        if let Some(structure) = structure.filter(|_| state.objects.shared(name).is_none()) {
            lists::add(
                state,
                structure,
                None,
                (name, catalogue.queues[name]),
                definition,
            );
        }
    }
}

fn adopt_structures(state: &mut State, catalogue: &Catalogue) {
    for index in state.structures.indices().iter() {
        if !catalogue
            .structures
            .contains_key(state.structures[index].name())
        {
            state.facility.deallocate(index);
            state.structures.remove(index);
        }
    }
    for (name, definition) in &catalogue.layout.structures {
        let id = catalogue.structures[name].id;
        let Some(index) = state.structures.named(name) else {
            let allocated = state.facility.allocate(definition.clone());
            let added = state.structures.add(name.clone(), id);
            assert_eq!(added, allocated, "a structure has one place");
            continue;
        };
        if state.structures[index].id() != id {
            state.facility.renew(index);
            state.structures.renew(index, id);
        }
        state.facility.structure_mut(index).set_policy(definition);
    }
}

/// Makes the log's writer panic at the next put, which no definition can.
#[cfg(test)]
pub(crate) fn encrypt_without_a_key(state: &mut State, structure: &str) {
    let structure = state
        .facility
        .structure_mut(state.known_structure(structure).unwrap());
    let mut policy = structure.policy().clone();
    policy.encrypt = true;
    structure.set_policy(&policy);
}
