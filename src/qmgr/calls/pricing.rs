//! What each call costs on modelled hardware: its requests to the facility, its offloaded data, and any pause.

use std::time::Duration;

use super::{Caller, get, open};
use crate::{
    facility::{EntryRef, Found},
    model::{
        cost::Costs,
        index::{ContextIndex, StructureIndex},
        message::Message,
        space::Residence,
        work::Work,
    },
    qmgr::{request::Request, state::State},
};

pub(crate) fn open(state: &State, costs: &Costs, name: &str) -> Duration {
    let list = state.objects.resolve(name);
    list.map_or(Duration::ZERO, |list| pause(state, state.facility.header(list).structure())) + costs.request
}

pub(crate) fn put(state: &State, costs: &Costs, caller: Caller, message: &Message) -> Duration {
    let Ok(port) = open::port(state, caller.session, caller.handle) else { return Duration::ZERO };
    let length = u32::try_from(message.length()).unwrap_or(u32::MAX / 2);
    let structure = state.facility.structure(port.list.structure);
    let residence = structure.space().admit(structure.policy(), length, port.member).unwrap_or(Residence::FACILITY);
    pause(state, port.list.structure)
        + costs.update(structure.placement().is_duplexed())
        + costs.offloaded(residence, length)
}

pub(crate) fn get(state: &mut State, costs: &Costs, caller: Caller, request: &Request) -> Duration {
    let Ok(port) = open::port(state, caller.session, caller.handle) else { return Duration::ZERO };
    let mut work = Work::default();
    let select = get::selection(state, caller.handle, request);
    let taking = match state.facility.select(port.list, select, u32::MAX, &mut work) {
        Found::Entry(slot) => {
            let entry = state.facility.entry(EntryRef { list: port.list, slot });
            costs.update(is_duplexed(state, port.list.structure)) + costs.offloaded(entry.residence, entry.length)
        }
        _ => costs.request,
    };
    pause(state, port.list.structure) + taking + costs.scanned_entry.saturating_mul(work.further_entries)
}

pub(crate) fn syncpoint(state: &State, costs: &Costs, context: ContextIndex) -> Duration {
    let Some(unit) = state.contexts[context].unit().map(|unit| &state.units[unit]) else { return Duration::ZERO };
    let pause = unit.structures().iter().map(|index| pause(state, index)).max().unwrap_or_default();
    let is_duplexed = unit.structures().iter().any(|index| is_duplexed(state, index));
    pause + costs.syncpoint(unit.operations().len(), is_duplexed, unit.is_persistent())
}

fn is_duplexed(state: &State, structure: StructureIndex) -> bool {
    state.facility.structure(structure).placement().is_duplexed()
}

fn pause(state: &State, structure: StructureIndex) -> Duration {
    state.paused_until(structure) - state.now
}
