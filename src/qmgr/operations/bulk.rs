//! Working beside a forecast, which carries most of a long run's messages as amounts.
//!
//! The engine still decides what every failure does. The forecast tells it how much space those amounts take, and
//! hands messages over when a window opens and takes them back when it closes. It knows structures by their place in
//! order of name.

use std::sync::Arc;

use super::{failure, fullness};
use crate::{
    facility::{
        Entry, EntryRef, Hold, LOGGED_LONG_AGO, ListKey, NEVER_LOGGED, Placement, Slot, Usage,
    },
    log::{error::StorageError, record::Record},
    model::{
        conditions::{Conditions, StructureCondition},
        cost::LogVolume,
        id::IdStem,
        index::{FacilityIndex, Index, IndexSet, MemberIndex, StructureIndex},
        message::{Message, Received},
        space::{Residence, Room},
        time::Time,
    },
    qmgr::{
        calls::{
            log::{self, NewRecord},
            wait,
        },
        state::State,
        stored::{Stored, put_record, received},
        tables::{log_queue::Buffering, members::MemberState},
    },
};

/// An append's records must fit one segment.
const RECORDS_PER_APPEND: usize = 1000;

/// A message that a forecast hands over, as it would lie on its queue.
pub(crate) struct Loaded {
    pub message: Message,
    pub level: u8,
    pub put_at: Time,
    pub deadline: Time,
    /// It is offloaded if it is longer than this.
    pub longest_kept: u32,
}

/// Entries that have been taken off a queue, in order of put.
pub(crate) struct Unloaded {
    entries: Vec<(Slot, Entry<Stored>)>,
    stem: IdStem,
    at: Time,
}

/// All that decides what a failure does, apart from the messages and the logs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Topology {
    /// By facility: whether it is up, and the members that have no link to it.
    facilities: Vec<(bool, IndexSet<MemberIndex>)>,
    active: IndexSet<MemberIndex>,
    admin: Placement,
    /// By structure: where it is, and its connected members.
    structures: Vec<(Placement, IndexSet<MemberIndex>)>,
}

impl Unloaded {
    /// Each with whether it was offloaded. It may read the disk.
    pub fn into_messages(self) -> Result<Vec<(Received, bool)>, StorageError> {
        let mut messages = Vec::with_capacity(self.entries.len());
        for (slot, entry) in self.entries {
            let message = received(&entry, slot, entry.content.load()?, self.stem, self.at);
            messages.push((message, entry.residence != Residence::FACILITY));
        }
        Ok(messages)
    }
}

pub(crate) fn attach_forecast(state: &mut State) {
    state.has_forecast = true;
}

pub(crate) fn conditions(state: &State) -> Conditions {
    let condition = |index: StructureIndex| {
        let structure = state.facility.structure(index);
        StructureCondition {
            epoch: structure.epoch(),
            is_failed: !state.structures[index].is_active(),
            is_paused: state.paused_until(index) > state.now,
            is_duplexed: structure.placement().is_duplexed(),
            reachable_by: structure.reachable_by().cast(),
            facilities: structure.placement().copies().map(Index::get).collect(),
            failed_data_sets: structure.space().failed_data_sets().cast(),
        }
    };
    let facilities = state.sysplex.facilities().iter();
    Conditions {
        active: state.members.active().cast(),
        linked: state.linked_members().cast(),
        is_admin_duplexed: state.admin.placement().is_duplexed(),
        structures: state
            .structures
            .by_name()
            .into_iter()
            .map(condition)
            .collect(),
        memory: facilities
            .map(|facility| fullness::memory_beside_admin(state, facility))
            .collect(),
    }
}

/// Gives a structure the forecast's size, contents and connected members.
pub(crate) fn set_bulk(
    state: &mut State,
    place: usize,
    size: (u64, Room),
    bulk: Usage,
    users: IndexSet,
) {
    if let Some(&index) = state.structures.by_name().get(place) {
        state
            .facility
            .set_bulk(index, size, bulk, state.members.active().both(users.cast()));
    }
}

/// What the engine's own messages take, by structure.
pub(crate) fn own_usage(state: &State) -> Vec<Usage> {
    let own = |index: StructureIndex| {
        let structure = state.facility.structure(index);
        let mut usage = structure.space().used().clone();
        usage -= structure.bulk();
        usage
    };
    state.structures.by_name().into_iter().map(own).collect()
}

/// The engine's own messages that a backup of a structure would copy, if its replay point were at `time`.
pub(crate) fn to_back_up(state: &State, place: usize, time: Time) -> LogVolume {
    let replay_point = state.sequence.as_of(time);
    let mut volume = LogVolume::default();
    let Some(&structure) = state.structures.by_name().get(place) else {
        return volume;
    };
    for &list in state.facility.structure(structure).lists() {
        for (_, entry) in state.facility.list(list).entries() {
            if entry.is_persistent() && entry.logged < replay_point {
                volume.add_put(entry.length);
            }
        }
    }
    volume
}

/// Adds committed messages to a queue whose structure is usable. Those put before `old` count as long since logged.
pub(crate) fn load(state: &mut State, queue: &str, messages: Vec<Loaded>, old: Time) {
    let Some((list, members)) = usable_queue(state, queue) else {
        return;
    };
    let mut records = Vec::new();
    for (loaded, &member) in messages.into_iter().zip(members.iter().cycle()) {
        records.extend(load_one(state, list, loaded, member, old));
    }
    append_unpriced(state, members[0], records);
}

/// Takes every available message off a queue whose structure is usable.
pub(crate) fn unload(state: &mut State, queue: &str) -> Unloaded {
    let mut unloaded = Unloaded {
        entries: Vec::new(),
        stem: state.stem,
        at: state.now,
    };
    let Some((list, members)) = usable_queue(state, queue) else {
        return unloaded;
    };
    let available = state
        .facility
        .list(list.index)
        .entries()
        .filter(|(_, entry)| entry.hold == Hold::Available);
    let slots: Vec<_> = available.map(|(slot, _)| slot).collect();
    for slot in slots {
        unloaded
            .entries
            .push((slot, state.facility.delete(EntryRef { list, slot })));
    }
    unloaded.entries.sort_by_key(|(_, entry)| entry.key);
    let persistent = unloaded
        .entries
        .iter()
        .filter(|(_, entry)| entry.is_persistent());
    let removals = persistent
        .map(|(_, entry)| Record::Removal(state.address(list, entry.key)))
        .collect();
    append_unpriced(state, members[0], removals);
    unloaded
}

pub(crate) fn topology(state: &State) -> Topology {
    let facility = |index: FacilityIndex| {
        (
            state.sysplex.is_up(index),
            state.sysplex.cut_off_from(index),
        )
    };
    let structure = |index: StructureIndex| {
        let structure = state.facility.structure(index);
        let placement = match structure.placement() {
            Placement::Refused => Placement::Unplaced,
            placement => placement.arrived(),
        };
        (placement, structure.connected())
    };
    Topology {
        facilities: state.sysplex.facilities().iter().map(facility).collect(),
        active: state.members.active(),
        admin: state.admin.placement(),
        structures: state
            .structures
            .by_name()
            .into_iter()
            .map(structure)
            .collect(),
    }
}

/// Makes a new group with the same definitions stand as another stood, with its structures at these sizes.
pub(crate) fn set_topology(state: &mut State, topology: &Topology, sizes: &[u64]) {
    for (facility, &(is_up, cut_off)) in state.sysplex.facilities().iter().zip(&topology.facilities)
    {
        state.sysplex.set_up(facility, is_up);
        state.sysplex.cut_links(facility, cut_off);
    }
    for member in state.members.all().without(topology.active).iter() {
        failure::fence(state, member, MemberState::Stopped);
    }
    state.admin.place(topology.admin);
    let structures = state
        .structures
        .by_name()
        .into_iter()
        .zip(&topology.structures);
    for ((index, &(placement, connected)), &bytes) in structures.zip(sizes) {
        let capacity = state.facility.structure(index).space().capacity();
        state
            .facility
            .set_bulk(index, (bytes, capacity), Usage::default(), connected);
        state.facility.structure_mut(index).place(placement);
    }
}

/// The queue, with the members that can use it. There is at least one.
fn usable_queue(state: &State, name: &str) -> Option<(ListKey, Vec<MemberIndex>)> {
    let list = state
        .facility
        .list_key(state.objects.shared(state.objects.base_of(name))?);
    let members = state.facility.structure(list.structure).reachable_by();
    let is_usable = state.structures[list.structure].is_active() && !members.is_empty();
    is_usable.then(|| (list, members.iter().collect()))
}

/// Gives the record that a persistent message needs.
fn load_one(
    state: &mut State,
    list: ListKey,
    loaded: Loaded,
    member: MemberIndex,
    old: Time,
) -> Option<NewRecord> {
    let Loaded {
        message,
        level,
        put_at,
        deadline,
        longest_kept,
    } = loaded;
    let policy = state.facility.structure(list.structure).policy();
    let length = message.length() as u32;
    let residence = match policy.offloads_to() {
        Some(medium) if length > longest_kept => Residence::of(medium, member.get()),
        _ => Residence::FACILITY,
    };
    let key = state.sequence.next_lrsn(state.now);
    let logged = match message.persistent {
        Some(true) if put_at <= old => LOGGED_LONG_AGO,
        Some(true) => key,
        _ => NEVER_LOGGED,
    };
    let priority = message.priority.unwrap_or(level);
    let envelope = Arc::new(message.into_envelope(priority, put_at));
    let content = Stored::in_memory(Arc::clone(&envelope));
    let entry = Entry {
        key,
        logged,
        deadline,
        length,
        level,
        backouts: 0,
        residence,
        hold: Hold::Available,
        content,
    };
    let put = put_record(&entry, state.address(list, key), policy.encrypt);
    let record = entry.is_persistent().then_some(Record::Put(put, envelope));

    let entry = state.facility.insert(list, entry);
    let depth = state.facility.list(list.index).depth();
    state.objects[list.index].note_entry(depth, deadline);
    wait::announce(state, entry);
    record
}

fn append_unpriced(state: &mut State, member: MemberIndex, records: Vec<NewRecord>) {
    let mut records = records.into_iter().peekable();
    while records.peek().is_some() {
        let piece = records.by_ref().take(RECORDS_PER_APPEND).collect();
        log::append_as(state, member, piece, None, Buffering::Nothing);
    }
}
