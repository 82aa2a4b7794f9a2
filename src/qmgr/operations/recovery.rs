//! The steps of RECOVER CFSTRUCT: begin, let the logs settle, plan the replay, and open the structures again.

use std::{collections::BTreeMap, time::Duration};

use super::{failure, peer_recovery};
use crate::{
    facility::{EntryRef, List, ListKey, Slot, StructureKey, Usage},
    log::{error::StorageError, recovery_point::RecoveryPoint},
    model::text::counted,
    model::{
        definition::IndexType,
        id::{IdStem, Lrsn, QueueId},
        index::{IndexSet, MemberIndex, StructureIndex},
        name::StructureName,
        time::Time,
    },
    qmgr::{
        calls::syncpoint,
        effects::{Job, RecoveryAttempt},
        error::AdminError,
        event::EventKind,
        marks::Mark,
        results::Recovery,
        state::State,
        stored::Stored,
        tables::{
            members::MemberState,
            structures::{RecoveredBy, Status},
            units::{Operation, OperationKind, Phase},
        },
    },
};

/// What to rebuild. Records that name anything else are checked and passed over.
pub(crate) struct ReplayPlan {
    pub structures: Vec<RecoveryPoint>,
    pub queues: Vec<PlannedQueue>,
    pub members: usize,
    /// The members that have used the structures since the group was opened.
    pub users: IndexSet<MemberIndex>,
    pub stem: IdStem,
}

#[derive(Clone, Copy)]
pub(crate) struct PlannedQueue {
    pub id: QueueId,
    pub list: ListKey,
    /// Its structure's place in [`ReplayPlan::structures`].
    pub structure: usize,
    pub index_type: IndexType,
    pub selects_by_correl_id: bool,
}

/// What a replay has rebuilt.
pub(crate) struct Rebuilt {
    pub lists: Vec<RebuiltList>,
    /// Their entries are held.
    pub in_doubt: Vec<RebuiltUnit>,
}

pub(crate) struct RebuiltList {
    pub key: ListKey,
    pub list: List<Stored>,
    pub used: Usage,
    /// The keys and slots of the entries that in-doubt units hold.
    pub held: Vec<(Lrsn, Slot)>,
}

pub(crate) struct RebuiltUnit {
    pub prepared_at: Lrsn,
    pub xid: String,
    pub member: MemberIndex,
    /// Each with the key of its message.
    pub operations: Vec<(OperationKind, Lrsn)>,
}

/// On `member`, or else on the first that can reach the structures. `None` while it must wait for the admin structure.
pub(crate) fn request(
    state: &mut State,
    names: &[&str],
    member: Option<&str>,
) -> Result<Option<RecoveryAttempt>, AdminError> {
    let mut structures = IndexSet::default();
    for name in names {
        structures.insert(state.known_structure(name)?);
    }
    for structure in structures.iter() {
        check_recoverable_now(state, structure)?;
    }
    let wanted = member
        .map(|member| state.known_member(member))
        .transpose()?;
    if state.admin.is_being_rebuilt() && !state.is_stopped() {
        return Ok(None);
    }
    let able = structures
        .iter()
        .map(|index| state.facility.structure(index).reachable_by())
        .reduce(IndexSet::both);
    let able = able.ok_or_else(|| AdminError::unknown("structure", ""))?;
    let member = able
        .iter()
        .find(|&member| wanted.is_none_or(|wanted| wanted == member));
    Ok(Some(begin(
        state,
        structures,
        member.ok_or(AdminError::NoMember)?,
    )))
}

pub(super) fn check_recoverable_now(
    state: &State,
    index: StructureIndex,
) -> Result<(), AdminError> {
    let structure = state.facility.structure(index);
    let known = &state.structures[index];
    let name = known.name().clone();
    if !structure.policy().recover {
        return Err(AdminError::NotRecoverable(name));
    }
    if matches!(known.status(), Status::Recovering { .. }) || state.structures.is_frozen(index) {
        return Err(AdminError::Busy(name));
    }
    if known.is_active() && structure.space().failed_data_sets().is_empty() {
        return Err(AdminError::NotFailed(name));
    }
    Ok(())
}

/// Starts one recovery for all the structures that need no operator and that one member can reach, until none is left.
pub(super) fn begin_automatic(state: &mut State) {
    while !state.admin.is_lost() {
        let reachable_by = |index: StructureIndex| state.facility.structure(index).reachable_by();
        let due: Vec<_> = state
            .structures
            .indices()
            .iter()
            .filter(|&index| is_due(state, index))
            .collect();
        let Some(member) = due.iter().find_map(|&index| reachable_by(index).first()) else {
            return;
        };
        let structures: IndexSet<_> = due
            .into_iter()
            .filter(|&index| reachable_by(index).contains(member))
            .collect();
        let names: Vec<_> = structures
            .iter()
            .map(|index| state.structures[index].name().clone())
            .collect();
        let names = listed(&names);
        state.publish(
            EventKind::RecoveryQueued,
            &names,
            format!("{names} will be recovered automatically"),
        );
        let attempt = begin(state, structures, member);
        state.effects.start(Job::Recover(attempt));
    }
}

fn is_due(state: &State, index: StructureIndex) -> bool {
    matches!(
        state.structures[index].status(),
        Status::Failed(RecoveredBy::Definition)
    ) && state
        .facility
        .structure(index)
        .policy()
        .recovers_automatically()
        && !state.structures.is_frozen(index)
}

fn begin(
    state: &mut State,
    structures: IndexSet<StructureIndex>,
    member: MemberIndex,
) -> RecoveryAttempt {
    for index in structures.iter() {
        failure::lose_structure(state, index);
        let next = state.structures[index].recovered_by();
        state.structures.set_status(
            index,
            Status::Recovering {
                next,
                resolved: BTreeMap::new(),
            },
        );
    }
    peer_recovery::retry_unsealed(state);
    let mut indices = state.structures.by_name();
    indices.retain(|&index| structures.contains(index));
    let names: Vec<_> = indices
        .iter()
        .map(|&index| state.structures[index].name().clone())
        .collect();
    let member_name = state.members[member].name().clone();
    let subject = listed(&names);
    state.publish(
        EventKind::RecoveryStarted,
        &subject,
        format!("{member_name} is recovering {subject}"),
    );
    RecoveryAttempt {
        structures: indices
            .iter()
            .map(|&index| state.facility.structure_key(index))
            .collect(),
        names,
        member: state.members.key(member),
        member_name,
        failed_by: state.sequence.peek(),
        started: state.now,
    }
}

/// Whether the recovery can go on.
pub(crate) fn check(state: &State, attempt: &RecoveryAttempt) -> Result<(), AdminError> {
    let is_reached = |key: &StructureKey| {
        let structure = state.facility.current_structure(*key);
        structure.is_some_and(|structure| structure.reachable_by().contains(attempt.member.index))
    };
    if state.members.is_running(attempt.member)
        && !state.admin.is_lost()
        && attempt.structures.iter().all(is_reached)
    {
        return Ok(());
    }
    Err(AdminError::Interrupted(attempt.member_name.clone()))
}

/// Whether every append from before the failure is decided, and no backup can still change the replay point.
pub(crate) fn logs_have_settled(
    state: &State,
    attempt: &RecoveryAttempt,
) -> Result<bool, StorageError> {
    for member in state.members.values() {
        let is_behind = member
            .log()
            .unforced()
            .front()
            .is_some_and(|append| append.lrsn < attempt.failed_by);
        match member.state() {
            MemberState::Unsealed(error) if is_behind => return Err(error.clone()),
            _ if is_behind => return Ok(false),
            _ => {}
        }
    }
    Ok(!attempt
        .structures
        .iter()
        .any(|key| state.structures.is_backing_up(key.index)))
}

pub(crate) fn plan_replay(
    state: &State,
    attempt: &RecoveryAttempt,
) -> Result<ReplayPlan, AdminError> {
    check(state, attempt)?;
    let catalogue = state.objects.catalogue();
    let points = attempt
        .names
        .iter()
        .map(|name| catalogue.structures[name].clone());
    Ok(plan_for(
        state,
        attempt.structures.iter().copied().zip(points).collect(),
    ))
}

pub(super) fn plan_for(state: &State, points: Vec<(StructureKey, RecoveryPoint)>) -> ReplayPlan {
    let catalogue = state.objects.catalogue();
    let (keys, structures): (Vec<_>, Vec<_>) = points.into_iter().unzip();
    let mut plan = ReplayPlan {
        structures,
        queues: Vec::new(),
        members: state.members.len(),
        users: IndexSet::default(),
        stem: state.stem,
    };
    for (place, key) in keys.iter().enumerate() {
        assert!(
            plan.structures[place].replay_from >= catalogue.floor,
            "the log that a recovery needs is kept"
        );
        let structure = state.facility.structure(key.index);
        plan.users = plan.users.either(structure.used_by());
        for &list in structure.lists() {
            let queue = &state.objects[list];
            let definition = queue.definition();
            plan.queues.push(PlannedQueue {
                id: queue.id(),
                list: state.facility.list_key(list),
                structure: place,
                index_type: definition.indxtype,
                selects_by_correl_id: definition.indxtype != IndexType::None
                    || definition.selects_by_any_id(),
            });
        }
    }
    plan
}

/// Opens the structures with what a replay has rebuilt. The recovery must have passed [`check`] in this turn.
pub(crate) fn finish(
    state: &mut State,
    attempt: &RecoveryAttempt,
    rebuilt: Rebuilt,
    recovery: &Recovery,
) {
    install(state, &attempt.structures, rebuilt);
    let saving = recovery
        .fastest
        .map_or(Duration::ZERO, |fastest| recovery.elapsed - fastest);
    for key in &attempt.structures {
        state.facility.structure_mut(key.index).fit_contents();
        state.structures.set_status(key.index, Status::Active);
        // A faster recovery would have spared only the time that no pause covers.
        let since_pause = state.now - state.paused_until(key.index);
        state
            .structures
            .outage_mut(key.index)
            .add_avoidable(saving.min(since_pause));
    }
    let names = listed(&attempt.names);
    let text = format!(
        "{names} recovered, with {}",
        counted(recovery.messages_restored, "message")
    );
    let mut event = state.event(EventKind::Recovered, &names, text);
    event.recovery = Some(recovery.clone());
    state.publish_event(event);
}

pub(super) fn install(state: &mut State, structures: &[StructureKey], rebuilt: Rebuilt) {
    let mut held = BTreeMap::new();
    for RebuiltList {
        key,
        list,
        used,
        held: slots,
    } in rebuilt.lists
    {
        // A queue that was being cleared, deleted or re-indexed when its structure failed is empty.
        if list.len() == 0 || !state.facility.is_current(key) {
            continue;
        }
        state.facility.load(key, list, used);
        state.objects[key.index].note_deadline(Time::default());
        held.extend(
            slots
                .into_iter()
                .map(|(message, slot)| (message, EntryRef { list: key, slot })),
        );
    }
    for unit in rebuilt.in_doubt {
        restore_unit(state, structures, unit, &held);
    }
}

/// Gives an in-doubt unit its locks back or, if it was decided while the logs were being read, applies that.
fn restore_unit(
    state: &mut State,
    structures: &[StructureKey],
    unit: RebuiltUnit,
    held: &BTreeMap<Lrsn, EntryRef>,
) {
    let mut operations = Vec::new();
    for (kind, message) in unit.operations {
        operations.extend(held.get(&message).map(|&entry| Operation {
            kind,
            persistent: true,
            entry,
        }));
    }
    let decision = structures
        .iter()
        .find_map(|key| match state.structures[key.index].status() {
            Status::Recovering { resolved, .. } => resolved.get(&unit.prepared_at).copied(),
            _ => None,
        });
    if let Some(committed) = decision {
        for operation in operations {
            syncpoint::apply(state, operation, committed, true);
        }
        return state.mark(Mark::ResolvedDuringRecovery);
    }
    let logged = Some(unit.prepared_at);
    let index = state
        .units
        .find_prepared(|prepared| prepared.logged == logged)
        .unwrap_or_else(|| {
            let index = state.units.begin(unit.member);
            state.units.name(index, unit.xid, logged);
            state.units.set_phase(index, Phase::InDoubt);
            index
        });
    state.units.restore(
        index,
        |operation| state.facility.is_current(operation.entry.list),
        operations,
    );
    state.mark(Mark::InDoubtRestored);
}

pub(crate) fn abandon(state: &mut State, attempt: &RecoveryAttempt, error: &AdminError) {
    let is_interrupted = matches!(error, AdminError::Interrupted(_));
    // Trying again by itself would only meet the same damage.
    let next = if is_interrupted {
        RecoveredBy::Definition
    } else {
        RecoveredBy::Operator
    };
    for &key in &attempt.structures {
        if state.facility.current_structure(key).is_some() {
            state.structures.set_status(key.index, Status::Failed(next));
        }
    }
    if is_interrupted {
        state.mark(Mark::RecoveryInterrupted);
    }
    let names = listed(&attempt.names);
    state.publish(
        EventKind::RecoveryFailed,
        &names,
        format!("the recovery of {names} failed: {error}"),
    );
}

/// Whether any recovery, re-creation or rebuild is under way, a peer's included.
pub(crate) fn is_under_way(state: &State) -> bool {
    let has_peer = !state.linked_members().is_empty();
    let awaits_peer = state
        .members
        .values()
        .any(|member| matches!(member.state(), MemberState::Fenced));
    let is_coming_back = |index: StructureIndex| {
        matches!(
            state.structures[index].status(),
            Status::Recovering { .. } | Status::Reallocating
        ) || state.facility.structure(index).paused_until() > state.now
    };
    has_peer && awaits_peer
        || state.admin.is_being_rebuilt()
        || state.structures.indices().iter().any(is_coming_back)
}

fn listed(names: &[StructureName]) -> String {
    let names: Vec<&str> = names.iter().map(|name| &**name).collect();
    names.join(", ")
}
