//! A member's private queues. Its restart restores them as a recovery does a structure, from a checkpoint and the log.

use std::{collections::BTreeMap, sync::Arc};

use super::recovery::{self, Rebuilt, ReplayPlan};
#[cfg(test)]
use crate::model::plant::Plant;
use crate::{
    facility::StructureKey,
    log::catalogue::Catalogue,
    model::{
        index::{IndexSet, MemberIndex},
        name::MemberName,
    },
    qmgr::{
        calls::lists,
        error::AdminError,
        marks::Mark,
        state::State,
        tables::{
            members::MemberState,
            structures::{RecoveredBy, Status},
        },
    },
};

/// The page sets that are being restored.
pub(crate) struct Restoration(Vec<StructureKey>);

/// The edit of the catalogue that lets a member log messages on its private queues.
pub(crate) fn add(
    state: &mut State,
    catalogue: &mut Catalogue,
    member: &MemberName,
) -> Result<(), AdminError> {
    catalogue.add_page_set(member, state.sequence.peek());
    Ok(())
}

/// Gives each page set the id that the catalogue has for it. That of a member which is down awaits its restart.
pub(super) fn adopt(state: &mut State) {
    let catalogue = Arc::clone(state.objects.catalogue());
    for (name, point) in &catalogue.page_sets {
        let Some(member) = state.members.named(name) else {
            continue;
        };
        let index = lists::page_set(state, member);
        state.structures.set_id(index, point.id);
        if !state.members[member].is_active() {
            state
                .structures
                .set_status(index, Status::Failed(RecoveredBy::Operator));
        }
    }
}

/// For those of `members` that are about to start. Nothing may edit the catalogue until they have.
pub(crate) fn begin_restoring(
    state: &mut State,
    members: IndexSet<MemberIndex>,
) -> Option<(Restoration, ReplayPlan)> {
    let catalogue = Arc::clone(state.objects.catalogue());
    let mut points = Vec::new();
    for member in members.iter() {
        let name = state.members[member].name().clone();
        let is_stopped = matches!(state.members[member].state(), MemberState::Stopped);
        let Some(point) = catalogue.page_sets.get(&name).filter(|_| is_stopped) else {
            continue;
        };
        super::failure::lose_page_set(state, member);
        for (queue, definition) in &catalogue.layout.queues {
            if definition.is_private_on(&name) {
                lists::private(state, queue, member);
            }
        }
        let index = lists::page_set(state, member);
        let status = Status::Recovering {
            next: RecoveredBy::Operator,
            resolved: BTreeMap::new(),
        };
        state.structures.set_status(index, status);
        points.push((state.facility.structure_key(index), point.clone()));
    }
    if points.is_empty() {
        return None;
    }
    let restoration = Restoration(points.iter().map(|(key, _)| *key).collect());
    Some((restoration, recovery::plan_for(state, points)))
}

/// With `None`, the logs could not be read. After a loss of power meanwhile, nothing is done.
pub(crate) fn finish_restoring(
    state: &mut State,
    restoration: &Restoration,
    rebuilt: Option<Rebuilt>,
) {
    let keys = &restoration.0;
    if keys
        .iter()
        .any(|&key| state.facility.current_structure(key).is_none())
    {
        return;
    }
    let is_restored = rebuilt.is_some();
    #[cfg(test)]
    let rebuilt = rebuilt.filter(|_| !Plant::RestartWithoutPrivateQueues.is_planted());
    if let Some(rebuilt) = rebuilt {
        if rebuilt.lists.iter().any(|rebuilt| rebuilt.list.len() > 0) {
            state.mark(Mark::PrivateQueueRestored);
        }
        recovery::install(state, keys, rebuilt);
    }
    for key in keys {
        let status = if is_restored {
            Status::Active
        } else {
            Status::Failed(RecoveredBy::Operator)
        };
        state.structures.set_status(key.index, status);
    }
}

/// Whether a member may start as far as its private queues go.
pub(crate) fn is_ready(state: &State, member: MemberIndex) -> bool {
    state
        .structures
        .page_set(member)
        .is_none_or(|index| state.structures[index].is_active())
}
