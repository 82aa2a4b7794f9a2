//! Which facility holds each structure, and what follows when a facility or a link is lost or comes back.

use super::{failure, fullness};
use crate::{
    facility::Placement,
    model::{
        definition::Duplex,
        index::{FacilityIndex, MemberIndex, StructureIndex},
        name::{ADMIN_STRUCTURE, FacilityName},
        space::FIXED_BYTES,
    },
    qmgr::{effects::Job, event::EventKind, state::State},
};

/// Calling it again changes nothing.
pub(super) fn place_everything(state: &mut State) {
    let structures = state.structures.indices();
    for structure in structures.iter() {
        check_move(state, structure);
    }
    if let Some(kept) = better_copy(state, state.admin.placement()) {
        failure::keep_one_copy_of_admin(state, kept);
    }
    for structure in structures.iter() {
        if let Some(kept) = better_copy(state, state.facility.structure(structure).placement()) {
            failure::keep_one_copy(state, structure, kept);
        }
    }
    for member in state.members.active().iter() {
        end_if_intolerant(state, member);
    }
    place_admin(state);
    for structure in structures.iter() {
        place(state, structure);
    }
    duplex_admin(state);
    for structure in structures.iter() {
        duplex(state, structure);
    }
}

/// A move needs both facilities until it is done. If either is lost the structure is where it was, for better or for
/// worse.
fn check_move(state: &mut State, index: StructureIndex) {
    let structure = state.facility.structure(index);
    let Placement::Moving { from, to } = structure.placement() else {
        return;
    };
    if structure.paused_until() <= state.now {
        return state.facility.structure_mut(index).end_move(state.now);
    }
    if state
        .reach(Some(from))
        .both(state.reach(Some(to)))
        .is_empty()
    {
        let name = state.structures[index].name().clone();
        let text = format!(
            "structure {name} could not be copied to {}",
            state.objects.facility_name(to)
        );
        state.publish(EventKind::StructureRebuildFailed, &name, text);
        let structure = state.facility.structure_mut(index);
        structure.end_move(state.now);
        structure.place(Placement::Simplex(from));
    }
}

fn better_copy(state: &State, placement: Placement) -> Option<FacilityIndex> {
    let Placement::Duplexed { primary, secondary } = placement else {
        return None;
    };
    state
        .sysplex
        .better_copy([primary, secondary], state.members.active())
}

/// Ends a member that has lost its way to a structure, if CFCONLOS says so.
fn end_if_intolerant(state: &mut State, member: MemberIndex) {
    let manager = &state.objects.layout().qmgr;
    let has_lost = |placement: Placement| {
        let facility = placement.primary();
        facility.is_some() && !state.reach(facility).contains(member)
    };
    let fatal = state.facility.structures().iter().find(|(_, structure)| {
        structure.connected().contains(member)
            && has_lost(structure.placement())
            && !structure.policy().tolerates_loss(manager)
    });
    let lost = match fatal {
        Some((index, _)) => state.structures[index].name(),
        None if has_lost(state.admin.placement()) && !manager.tolerates_loss() => ADMIN_STRUCTURE,
        None => return,
    };
    let cause = format!("it lost connectivity to {lost} and CFCONLOS is TERMINATE");
    failure::end_member(state, member, &cause);
}

fn better_facility(
    state: &State,
    current: Option<FacilityIndex>,
    preflist: &[FacilityName],
    bytes: u64,
) -> Option<FacilityIndex> {
    let candidates = fullness::candidates(state, current, preflist, bytes);
    state
        .sysplex
        .better_than(current, &candidates, state.members.active())
}

fn place_admin(state: &mut State) {
    let before = state.admin.placement().primary();
    let current = before.filter(|&facility| state.sysplex.is_up(facility));
    let preflist = &state.objects.layout().admin.preflist;
    let chosen = better_facility(state, current, preflist, state.admin.bytes()).or(current);
    if chosen == before {
        return;
    }
    state
        .admin
        .place(chosen.map_or(Placement::Unplaced, Placement::Simplex));
    if before.is_some() || state.admin.is_lost() {
        failure::lose_admin(state);
    }
}

fn place(state: &mut State, index: StructureIndex) {
    let primary = state.facility.structure(index).placement().primary();
    if primary.is_some_and(|facility| !state.sysplex.is_up(facility)) {
        state
            .facility
            .structure_mut(index)
            .place(Placement::Unplaced);
        lose_connectivity(state, index);
    }
    let structure = state.facility.structure(index);
    let placement = structure.placement();
    if matches!(placement, Placement::Moving { .. }) {
        return;
    }
    let preflist = &structure.policy().preflist;
    let bytes = structure.space().bytes();
    let Some(better) = better_facility(state, placement.primary(), preflist, bytes) else {
        if placement == Placement::Unplaced {
            let name = state.structures[index].name().clone();
            let preflist = preflist.clone();
            fullness::report_no_room(state, &name, &preflist, bytes);
            state
                .facility
                .structure_mut(index)
                .place(Placement::Refused);
        }
        return;
    };
    match placement.primary() {
        Some(current) if !state.reach(Some(current)).is_empty() => {
            return begin_move(state, index, current, better);
        }
        Some(_) => lose_connectivity(state, index),
        None => {}
    }
    state
        .facility
        .structure_mut(index)
        .place(Placement::Simplex(better));
}

/// A system-managed rebuild, in which the structure's queues pause.
fn begin_move(state: &mut State, index: StructureIndex, from: FacilityIndex, to: FacilityIndex) {
    let name = state.structures[index].name().clone();
    let text = format!(
        "structure {name} is being copied to {}",
        state.objects.facility_name(to)
    );
    state.publish(EventKind::StructureRebuildStarted, &name, text);
    let structure = state.facility.structure_mut(index);
    let copied_bytes = structure.space().used().room.structure_bytes() - FIXED_BYTES;
    let until = state.now + state.costs.rebuild.of(copied_bytes);
    structure.pause_until(until);
    structure.place(if until > state.now {
        Placement::Moving { from, to }
    } else {
        Placement::Simplex(to)
    });
    state.pauses_end = state.pauses_end.max(until);
    state.effects.start(Job::Resume(until));
}

fn lose_connectivity(state: &mut State, index: StructureIndex) {
    let name = state.structures[index].name().clone();
    state.publish(
        EventKind::TotalConnectivityLoss,
        &name,
        format!("no member can reach structure {name}"),
    );
    failure::lose_structure(state, index);
}

fn duplex_admin(state: &mut State) {
    let definition = &state.objects.layout().admin;
    let is_wanted =
        definition.duplex == Duplex::Enabled && !state.admin.is_being_rebuilt_at(state.now);
    let placement = with_duplexing(
        state,
        state.admin.placement(),
        is_wanted,
        &definition.preflist,
        state.admin.bytes(),
    );
    state.admin.place(placement);
}

fn duplex(state: &mut State, index: StructureIndex) {
    let structure = state.facility.structure(index);
    let policy = structure.policy();
    let is_wanted = policy.duplex == Duplex::Enabled && state.structures[index].is_active();
    let placement = with_duplexing(
        state,
        structure.placement(),
        is_wanted,
        &policy.preflist,
        structure.space().bytes(),
    );
    state.facility.structure_mut(index).place(placement);
}

/// With a second copy if one is wanted and a facility can take it, and otherwise without.
fn with_duplexing(
    state: &State,
    placement: Placement,
    is_wanted: bool,
    preflist: &[FacilityName],
    bytes: u64,
) -> Placement {
    match placement {
        Placement::Duplexed { primary, .. } if !is_wanted => Placement::Simplex(primary),
        Placement::Simplex(primary) if is_wanted => {
            let candidates = fullness::candidates(state, Some(primary), preflist, bytes);
            match state
                .sysplex
                .equal_to(primary, &candidates, state.members.active())
            {
                Some(secondary) => Placement::Duplexed { primary, secondary },
                None => placement,
            }
        }
        _ => placement,
    }
}
