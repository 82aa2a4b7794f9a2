//! Failing the parts of a group, and mending those that need no recovery.

use crate::{
    facility::{Placement, StructureKey},
    model::{
        index::{FacilityIndex, Index, IndexSet, MemberIndex, StructureIndex},
        name::{ADMIN_STRUCTURE, FacilityName},
        target::Target,
        text::counted,
    },
    qmgr::{
        calls::{connect, lists, syncpoint, wait},
        effects::Job,
        error::AdminError,
        event::EventKind,
        marks::Mark,
        state::{GroupState, State},
        tables::{
            members::{EndedBy, MemberState},
            structures::{RecoveredBy, Status},
        },
    },
};

/// For every target but the power.
pub(crate) fn fail(state: &mut State, target: &Target) -> Result<(), AdminError> {
    match target {
        Target::Structures => {
            for structure in state.structures.indices().iter() {
                fail_one_copy(state, structure);
            }
        }
        Target::Structure(name) => fail_one_copy(state, state.known_structure(name)?),
        Target::Member(name) => {
            end_member(state, state.known_member(name)?, "it was failed on request")
        }
        Target::Admin if state.is_powered() => fail_one_copy_of_admin(state),
        Target::Link(member, facility) => {
            let index = state.known_member(member)?;
            for link in facilities_named(state, facility.as_ref())?.iter() {
                state.sysplex.cut_links(link, IndexSet::only(index));
            }
            let to = facility.as_deref().unwrap_or("every facility");
            state.publish(
                EventKind::PartialConnectivityLoss,
                member,
                format!("{member} has lost its link to {to}"),
            );
        }
        Target::DataSet(structure, member) => {
            let index = state.known_structure(structure)?;
            let mut owners = state.facility.structure(index).space().failed_data_sets();
            owners.insert(state.known_member(member)?);
            state
                .facility
                .structure_mut(index)
                .set_failed_data_sets(owners);
            let text = format!("{member}'s shared message data set for {structure} has failed");
            state.publish(EventKind::DataSetFailed, structure, text);
        }
        Target::Facility(name) => {
            for facility in facilities_named(state, Some(name))?.iter() {
                state.sysplex.set_up(facility, false);
            }
            state.publish(
                EventKind::FacilityFailed,
                name,
                format!("facility {name} has failed"),
            );
        }
        Target::Admin | Target::Power => {}
    }
    Ok(())
}

/// Restores links and facilities, and says which members to start.
pub(crate) fn mend(
    state: &mut State,
    target: &Target,
) -> Result<IndexSet<MemberIndex>, AdminError> {
    match target {
        Target::Member(name) => return Ok(IndexSet::only(state.known_member(name)?)),
        Target::Power => {
            let members = state.members.all();
            for facility in state.sysplex.facilities().iter() {
                state.sysplex.set_up(facility, true);
                state.sysplex.restore_links(facility, members);
            }
            return Ok(members);
        }
        Target::Link(member, facility) => {
            let index = state.known_member(member)?;
            for link in facilities_named(state, facility.as_ref())?.iter() {
                state.sysplex.restore_links(link, IndexSet::only(index));
            }
            let to = facility.as_deref().unwrap_or("every facility");
            state.publish(
                EventKind::ConnectivityRestored,
                member,
                format!("{member} has its link to {to} again"),
            );
        }
        Target::Facility(name) => {
            for facility in facilities_named(state, Some(name))?.iter() {
                state.sysplex.set_up(facility, true);
            }
            state.publish(
                EventKind::ConnectivityRestored,
                name,
                format!("facility {name} is back"),
            );
        }
        _ => {
            return Err(AdminError::unknown(
                "member, link or facility",
                &target.to_string(),
            ));
        }
    }
    Ok(IndexSet::default())
}

/// The facility of that name, or all of them.
fn facilities_named(
    state: &State,
    name: Option<&FacilityName>,
) -> Result<IndexSet<FacilityIndex>, AdminError> {
    let Some(name) = name else {
        return Ok(state.sysplex.facilities());
    };
    let place = state
        .objects
        .layout()
        .facilities
        .keys()
        .position(|known| known == name);
    let place = place.ok_or_else(|| AdminError::unknown("facility", name))?;
    Ok(IndexSet::only(FacilityIndex::new(place)))
}

// Members.

/// As STOP QMGR MODE(FORCE). Its peers back out whatever it had in flight.
pub(crate) fn stop_member(state: &mut State, name: &str) -> Result<(), AdminError> {
    stop_on_request(state, state.known_member(name)?);
    Ok(())
}

pub(super) fn stop_on_request(state: &mut State, member: MemberIndex) {
    end_member(state, member, "an operator stopped it");
    state.members.set_ended_by(member, EndedBy::Operator);
}

pub(super) fn end_member(state: &mut State, member: MemberIndex, cause: &str) {
    if !state.members[member].is_active() {
        return;
    }
    fence(state, member, MemberState::Fenced);
    lose_page_set(state, member);
    state.members.set_ended_by(member, EndedBy::Failure);
    let name = state.members[member].name().clone();
    state.publish(
        EventKind::MemberFailed,
        &name,
        format!("{name} has ended: {cause}"),
    );
    state
        .effects
        .start(Job::RecoverPeer(state.members.key(member)));
}

/// Stops a member's connections and appends at once. What it had appended stays undecided.
pub(super) fn fence(state: &mut State, member: MemberIndex, then: MemberState) {
    connect::break_connections(state, member);
    state.facility.disconnect_everywhere(member);
    state.members.set_state(member, then);
    for waker in state.members.log_mut(member).fence() {
        state.effects.wake(waker);
    }
}

/// Its temporary queues go for good. The others are empty until its restart has read its log.
pub(super) fn lose_page_set(state: &mut State, member: MemberIndex) {
    let Some(index) = state.structures.page_set(member) else {
        return;
    };
    for list in state
        .facility
        .structure(index)
        .lists()
        .to_vec()
        .into_iter()
        .rev()
    {
        if state.objects[list].creator().is_some() {
            lists::remove(state, list);
        } else {
            wait::wake_all(state, list);
            state.objects[list].forget_handles();
        }
    }
    let (lists, contents) = state.facility.fail(index);
    state.structures.note_loss(index, &contents, state.now);
    state.effects.start(Job::Free(lists));
    let name = state.members[member].name();
    if state.objects.catalogue().page_sets.contains_key(name) {
        state
            .structures
            .set_status(index, Status::Failed(RecoveredBy::Operator));
    }
}

// Structures.

/// Fails every copy of a structure, as RESET CFSTRUCT ACTION(FAIL) does.
pub(crate) fn reset_structure(state: &mut State, name: &str) -> Result<(), AdminError> {
    fail_structure(state, state.known_structure(name)?);
    Ok(())
}

fn fail_one_copy(state: &mut State, structure: StructureIndex) {
    match state.facility.structure(structure).placement().secondary() {
        Some(secondary) => keep_one_copy(state, structure, secondary),
        None => fail_structure(state, structure),
    }
}

fn fail_structure(state: &mut State, index: StructureIndex) {
    let structure = state.facility.structure(index);
    if structure.policy().cflevel < 3 {
        let name = state.structures[index].name();
        let cause = format!("structure {name} failed, and below CFLEVEL 3 that ends its users");
        for member in structure.connected().iter() {
            end_member(state, member, &cause);
        }
    }
    lose_structure(state, index);
}

pub(super) fn keep_one_copy(state: &mut State, structure: StructureIndex, facility: FacilityIndex) {
    state
        .facility
        .structure_mut(structure)
        .place(Placement::Simplex(facility));
    let name = state.structures[structure].name().clone();
    publish_copy_kept(state, &name, facility);
}

fn publish_copy_kept(state: &mut State, name: &str, facility: FacilityIndex) {
    let text = format!(
        "structure {name} carries on with its copy in {}",
        state.objects.facility_name(facility)
    );
    state.publish(EventKind::DuplexLost, name, text);
}

/// Takes away a structure's contents. The time that this takes does not grow with its depth.
pub(super) fn lose_structure(state: &mut State, index: StructureIndex) {
    let structure = state.facility.structure_mut(index);
    // Its data sets are made anew with it.
    structure.set_failed_data_sets(IndexSet::default());
    structure.end_move(state.now);
    let is_recoverable = structure.policy().recover;
    if matches!(state.structures[index].status(), Status::Failed(_)) {
        return;
    }
    back_out_units_in_flight(state, |_, _, structure| structure == index);
    for list in state.facility.structure(index).lists().to_vec() {
        wait::wake_all(state, list);
        state.objects[list].forget_handles();
    }
    let (lists, contents) = state.facility.fail(index);
    state.structures.note_loss(index, &contents, state.now);
    if is_recoverable {
        let next = state.structures[index].recovered_by();
        state.structures.set_status(index, Status::Failed(next));
    } else {
        state.structures.set_status(index, Status::Reallocating);
        state
            .effects
            .start_first(Job::Reallocate(state.facility.structure_key(index)));
    }
    state.effects.start(Job::Free(lists));
    let name = state.structures[index].name().clone();
    let persistent = contents.persistent_messages;
    let others = contents.room.entries - persistent;
    let mut text = format!(
        "structure {name} has failed, losing {}",
        counted(others, "non-persistent message")
    );
    if is_recoverable {
        text += &format!(
            "; its recovery is to bring back {}",
            counted(persistent, "persistent message")
        );
    }
    state.publish(EventKind::StructureFailed, &name, text);
}

/// Brings back a non-recoverable structure, unless it has failed again since.
pub(crate) fn reallocate(state: &mut State, structure: StructureKey) {
    if state.facility.current_structure(structure).is_some() {
        state
            .structures
            .set_status(structure.index, Status::Recreated);
    }
}

/// Backs out the units in flight that `is_affected` picks by member and structure. Their commits will say so.
pub(super) fn back_out_units_in_flight(
    state: &mut State,
    is_affected: impl Fn(&State, MemberIndex, StructureIndex) -> bool,
) {
    let mut affected = Vec::new();
    for (index, context) in state.contexts.iter() {
        let Some(unit) = context.unit().map(|unit| &state.units[unit]) else {
            continue;
        };
        if unit
            .structures()
            .iter()
            .any(|structure| is_affected(state, unit.member(), structure))
        {
            affected.push(index);
        }
    }
    for context in affected {
        syncpoint::back_out_unit_in_flight(state, context);
        state.contexts[context].set_rollback_only(true);
        state.mark(Mark::OpenUnitBackedOut);
    }
}

// The admin structure.

fn fail_one_copy_of_admin(state: &mut State) {
    match state.admin.placement().secondary() {
        Some(secondary) => keep_one_copy_of_admin(state, secondary),
        None => lose_admin(state),
    }
}

pub(super) fn keep_one_copy_of_admin(state: &mut State, facility: FacilityIndex) {
    state.admin.place(Placement::Simplex(facility));
    publish_copy_kept(state, ADMIN_STRUCTURE, facility);
}

/// Its units of work are rebuilt from the logs, so nothing is lost, but all work on shared queues pauses.
pub(super) fn lose_admin(state: &mut State) {
    if state.admin.placement().primary().is_none() {
        state.admin.lose(state.admin.paused_until().min(state.now));
        let preflist = state.objects.layout().admin.preflist.clone();
        return super::fullness::report_no_room(
            state,
            ADMIN_STRUCTURE,
            &preflist,
            state.admin.bytes(),
        );
    }
    let until = state.now + state.costs.admin_rebuild;
    state.admin.lose(until);
    let text = "the admin structure is lost and is being rebuilt".to_owned();
    state.publish(EventKind::AdminRebuildStarted, ADMIN_STRUCTURE, text);
    state.pauses_end = state.pauses_end.max(until);
    state.effects.start(Job::Resume(until));
}

// The whole group.

/// Stops every member and forgets all that is not on disk. The caller closes the store.
pub(crate) fn halt(state: &mut State, cause: &str) {
    state.life = match state.life {
        GroupState::Running => GroupState::PoweredOff,
        GroupState::Stopping => GroupState::Stopped,
        _ => return,
    };
    let group = state.objects.catalogue().group.clone();
    state.publish(
        EventKind::PowerLost,
        &group,
        format!("the whole group has stopped: {cause}"),
    );
    fence_everyone(state);
    for index in state.structures.indices().iter() {
        lose_structure(state, index);
        let structure = state.facility.structure_mut(index);
        if structure.placement() != Placement::Refused {
            structure.place(Placement::Unplaced);
        }
    }
    state.admin.deallocate();
    state.units.clear();
    for member in state.members.all().iter() {
        state.members.log_mut(member).take_undecided();
        lose_page_set(state, member);
    }
}

/// Breaks every connection, and lets the commits under way finish. Says whether the group was running.
pub(crate) fn begin_closing(state: &mut State) -> bool {
    for member in state.members.all().iter() {
        connect::break_connections(state, member);
    }
    let was_running = state.is_running();
    note_stopped(state);
    was_running
}

/// Stops the group for good. The caller closes the store.
pub(crate) fn stop(state: &mut State) {
    note_stopped(state);
    fence_everyone(state);
    state.effects.note_change();
}

fn note_stopped(state: &mut State) {
    state.life = match state.life {
        GroupState::Running => GroupState::Stopping,
        GroupState::PoweredOff => GroupState::Stopped,
        stopped => stopped,
    };
}

/// Answers everyone who waits. It relies on no count or index, since a second panic would abort the process.
#[cold]
pub(crate) fn halt_after_panic(state: &mut State) {
    if state.has_panicked() {
        return;
    }
    state.life = GroupState::Panicked;
    state.effects.cancel_jobs();
    fence_everyone(state);
    for notice in state.facility.stop_all_monitors() {
        state.effects.wake(notice.waker);
    }
    state.sessions.forget_waits();
    let group = state.objects.catalogue().group.clone();
    let text =
        "the group has halted after an internal error; open it again to recover from its logs"
            .to_owned();
    state.publish(EventKind::Halted, &group, text);
}

fn fence_everyone(state: &mut State) {
    for member in state.members.all().iter() {
        fence(state, member, MemberState::Stopped);
    }
}
