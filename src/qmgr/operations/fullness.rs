//! Running out of room: in a structure, which z/OS samples every few seconds, and in a facility.

use bytesize::ByteSize;

use crate::{
    facility::StructureKey,
    model::{
        index::{FacilityIndex, Index},
        name::FacilityName,
    },
    qmgr::{event::EventKind, state::State, text},
};

/// Warns of a structure that is past FULLTHRESHOLD, and lets it alter itself. Says whether to go on sampling.
pub(crate) fn sample(state: &mut State, key: StructureKey, is_first: bool) -> bool {
    let Some(structure) = state.facility.current_structure(key) else {
        return false;
    };
    if !structure.is_past_threshold() {
        state.structures.set_sampled_in(key.index, None);
        return false;
    }
    let name = state.structures[key.index].name().clone();
    let fullness = structure.space().fullness();
    let spare_bytes = structure
        .placement()
        .copies()
        .map(|facility| free_memory(state, facility))
        .min();
    if is_first {
        state.publish(
            EventKind::StructureNearlyFull,
            &name,
            text::nearly_full(&name, fullness),
        );
    }
    if state.facility.alter(key.index, spare_bytes.unwrap_or(0)) {
        let space = state.facility.structure(key.index).space();
        let text = text::altered(&name, space.bytes(), space.capacity());
        state.publish(EventKind::StructureAltered, &name, text);
    }
    true
}

/// The memory that the application structures share.
pub(super) fn memory_beside_admin(state: &State, facility: FacilityIndex) -> u64 {
    let has_admin = state.admin.placement().occupied().contains(facility);
    state
        .sysplex
        .memory(facility)
        .saturating_sub(if has_admin { state.admin.bytes() } else { 0 })
}

fn free_memory(state: &State, facility: FacilityIndex) -> u64 {
    let structures = state.facility.structures().values();
    let here = structures.filter(|structure| structure.placement().occupied().contains(facility));
    memory_beside_admin(state, facility)
        .saturating_sub(here.map(|structure| structure.space().bytes()).sum())
}

/// The facilities that are up and could take a structure of `bytes`, in order of preference.
pub(super) fn candidates(
    state: &State,
    except: Option<FacilityIndex>,
    preflist: &[FacilityName],
    bytes: u64,
) -> Vec<FacilityIndex> {
    let mut facilities = preferred(state, preflist);
    facilities.retain(|&facility| Some(facility) != except && state.sysplex.is_up(facility));
    facilities.retain(|&facility| free_memory(state, facility) >= bytes);
    facilities
}

/// An empty list stands for all of them.
fn preferred(state: &State, preflist: &[FacilityName]) -> Vec<FacilityIndex> {
    if preflist.is_empty() {
        return state.sysplex.facilities().iter().collect();
    }
    let known = &state.objects.layout().facilities;
    let places = preflist
        .iter()
        .filter_map(|name| known.keys().position(|known| known == name));
    places.map(FacilityIndex::new).collect()
}

/// Publishes why none of the facilities that a structure may use can take it.
pub(super) fn report_no_room(state: &mut State, name: &str, preflist: &[FacilityName], bytes: u64) {
    let mut causes = Vec::new();
    for index in preferred(state, preflist) {
        let facility = state.objects.facility_name(index);
        if state.sysplex.is_up(index) {
            causes.push(format!(
                "{facility} has only {} free",
                ByteSize(free_memory(state, index))
            ));
        } else {
            causes.push(format!("{facility} is down"));
        }
    }
    let text = format!(
        "no facility can take structure {name}, of {}: {}",
        ByteSize(bytes),
        causes.join(", ")
    );
    state.publish(EventKind::StructureUnplaced, name, text);
}
