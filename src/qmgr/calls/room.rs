//! The limits that a put or a get must stay within, beside those of its structure.

use crate::{
    facility::Port,
    model::{
        index::{ContextIndex, StructureIndex},
        reason::Reason,
        units::GIB,
    },
    qmgr::{
        effects::Job,
        state::State,
        tables::{
            disk_room::{PUT_RECORD_BYTES, REMOVAL_RECORD_BYTES},
            holds::Hold,
        },
    },
};

/// A unit's records are encoded together and lie in one segment.
const MAX_UNIT_BYTES: u64 = GIB;
/// What a queued message takes in this process beside its length, roughly.
const ENTRY_MEMORY_BYTES: u64 = 256;

#[inline]
pub(super) fn check_unit(
    state: &State,
    context: ContextIndex,
    log_bytes: u64,
) -> Result<(), Reason> {
    let context = &state.contexts[context];
    if context.prepared().is_some() {
        return Err(Reason::SyncpointNotAvailable);
    }
    let Some(unit) = context.unit() else {
        return Ok(());
    };
    let unit = &state.units[unit];
    let has_most_operations =
        unit.operations().len() >= state.objects.layout().qmgr.maxumsgs as usize;
    if has_most_operations || unit.unlogged_bytes() + log_bytes > MAX_UNIT_BYTES {
        return Err(Reason::SyncpointLimitReached);
    }
    Ok(())
}

#[cold]
pub(super) fn check_not_filled(state: &State, port: Port) -> Result<(), Reason> {
    let queue = state.objects[port.list.index].name();
    if state.holds.has(&Hold::FullQueue(queue.clone())) {
        return Err(Reason::QueueFull);
    }
    let structure = state.objects[port.list.index].definition().structure();
    if structure.is_some_and(|name| state.holds.has(&Hold::FullStructure(name.clone()))) {
        return Err(Reason::StorageMediumFull);
    }
    Ok(())
}

#[inline]
pub(super) fn check_memory(state: &State, length: u32) -> Result<(), Reason> {
    let Some(limit) = state.memory_limit else {
        return Ok(());
    };
    let mut held = u64::from(length);
    for structure in state.facility.structures().values() {
        let used = structure.space().used();
        held += used.bytes_in_memory + used.room.entries * ENTRY_MEMORY_BYTES;
    }
    if held > limit {
        Err(Reason::StorageMediumFull)
    } else {
        Ok(())
    }
}

#[inline]
pub(super) fn check_disk(state: &mut State, log_bytes: u64) -> Result<(), Reason> {
    if disk_has_room(state, log_bytes) {
        return Ok(());
    }
    // Someone may have made room, and no write will come to find that out.
    state.effects.start(Job::MeasureDisk);
    Err(Reason::StorageMediumFull)
}

/// Whether a put would leave room to log a get of every message and one backup of them all.
#[inline]
pub(crate) fn disk_has_room(state: &State, log_bytes: u64) -> bool {
    // No disk is this large, and the simulated one has no limit unless it is given one.
    if state.disk.has_room_for(u64::MAX / 2) {
        return true;
    }
    let mut needed = state.units.unlogged_bytes() + 2 * log_bytes + REMOVAL_RECORD_BYTES;
    for (index, structure) in state.facility.structures().iter() {
        let used = structure.space().used();
        let lost = state.structures[index].lost();
        let messages = used.persistent_messages + lost.persistent_messages;
        needed += used.persistent_bytes + lost.persistent_bytes;
        needed += messages * (PUT_RECORD_BYTES + REMOVAL_RECORD_BYTES);
    }
    state.disk.has_room_for(needed)
}

/// Starts sampling a structure that has passed its FULLTHRESHOLD.
#[inline]
pub(in crate::qmgr) fn watch_fullness(state: &mut State, index: StructureIndex) {
    let structure = state.facility.structure(index);
    if state.has_forecast || !structure.is_past_threshold() {
        return;
    }
    let epoch = Some(structure.epoch());
    if state.structures[index].sampled_in() != epoch {
        state.structures.set_sampled_in(index, epoch);
        let key = state.facility.structure_key(index);
        state.effects.start(Job::Sample(key));
    }
}
