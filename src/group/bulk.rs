//! Working beside a forecast, which carries most of a long run's messages as amounts.
//!
//! The engine still decides what every failure does. The forecast tells it how much space those amounts take and what
//! a recovery must read, and hands messages over when a window opens and takes them back when it closes.

use std::sync::Arc;

use super::{
    Group, StructureState,
    commit::NewRecord,
    state::{Life, State},
    stored::Stored,
    topology::Placement,
};
use crate::{
    facility::{
        entry::{Entry, Hold, LOGGED_LONG_AGO, NEVER_LOGGED},
        space::Usage,
    },
    log::{
        error::StorageError,
        record::{Address, Record},
    },
    model::{
        conditions::{Conditions, StructureCondition},
        cost::{LogVolume, Replay},
        id::IndexSet,
        message::{Envelope, Message, Received},
        name::StructureName,
        space::{Residence, Room},
        time::Time,
    },
};

/// An append's records must fit one segment.
const RECORDS_PER_APPEND: usize = 1000;

/// What recovering these structures reads and restores, given how many messages the engine's own replay has found.
pub(crate) type ReplayForecast = Arc<dyn Fn(&[StructureName], u64) -> Replay + Send + Sync>;

/// A message that a forecast hands over, as it would lie on its queue.
pub(crate) struct Loaded {
    pub message: Message,
    pub level: u8,
    pub put_at: Time,
    pub deadline: Time,
    /// It is offloaded if it is longer than this.
    pub longest_kept: u32,
}

/// All that decides what a failure does, apart from the messages and the logs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Topology {
    facilities_up: IndexSet,
    active: IndexSet,
    /// By member.
    cut_from: Vec<IndexSet>,
    admin: Option<usize>,
    /// By structure: where it is, and its connected members.
    structures: Vec<(Placement, IndexSet)>,
}

impl Group {
    pub(crate) fn attach_forecast(&self, forecast: ReplayForecast) {
        self.shared().lock().forecast = Some(forecast);
    }

    pub(crate) fn conditions(&self) -> Conditions {
        self.shared().lock().conditions()
    }

    pub(crate) async fn conditions_differ(&self, known: &Conditions) {
        self.shared().until(|state| (state.conditions() != *known).then_some(())).await;
    }

    /// Gives a structure, by its place in order of name, the forecast's size, contents and connected members.
    pub(crate) fn set_bulk(&self, place: usize, bytes: u64, capacity: Room, bulk: Usage, users: IndexSet) {
        let mut state = self.shared().lock();
        let active = state.active_members();
        let Some(index) = state.structures_by_name().nth(place) else { return };
        let structure = &mut state.structures[index];
        structure.space.bytes = bytes;
        structure.space.capacity = capacity;
        structure.space.used -= &structure.bulk;
        structure.space.used += &bulk;
        structure.bulk = bulk;
        for member in users.both(active).iter() {
            structure.connected.insert(member);
        }
    }

    /// What the engine's own messages take, by structure in order of name.
    pub(crate) fn own_usage(&self) -> Vec<Usage> {
        let state = self.shared().lock();
        let own = |index: usize| {
            let mut usage = state.structures[index].space.used.clone();
            usage -= &state.structures[index].bulk;
            usage
        };
        state.structures_by_name().map(own).collect()
    }

    /// By member: z/OS's bytes of all that it has logged for the engine's own messages.
    pub(crate) fn work_logged(&self) -> Vec<u64> {
        self.shared().lock().members.iter().map(|member| member.work_logged).collect()
    }

    /// The engine's own messages that a backup of a structure would copy, if its replay point were at `time`.
    pub(crate) fn to_back_up(&self, place: usize, time: Time) -> LogVolume {
        let state = self.shared().lock();
        let replay_point = state.sequence.as_of(time);
        let mut volume = LogVolume::default();
        for &queue in state.structures_by_name().nth(place).iter().flat_map(|&index| &state.structures[index].queues) {
            for (_, entry) in state.queues[queue].list.entries() {
                if entry.is_persistent() && entry.logged < replay_point {
                    volume.add_put(entry.length);
                }
            }
        }
        volume
    }

    /// Adds committed messages to a queue whose structure is usable. Those put before `old` count as long since logged.
    pub(crate) fn load(&self, queue: &str, messages: Vec<Loaded>, old: Time) {
        let mut state = self.shared().lock();
        let Some((index, members)) = state.usable_queue(queue) else { return };
        let mut records = Vec::new();
        for (loaded, &member) in messages.into_iter().zip(members.iter().cycle()) {
            records.extend(state.load(index, loaded, member, old));
        }
        state.append_unpriced(members[0], records);
    }

    /// Takes every available message off a queue whose structure is usable, each with whether it was offloaded.
    pub(crate) fn unload(&self, queue: &str) -> Result<Vec<(Received, bool)>, StorageError> {
        let mut state = self.shared().lock();
        let Some((index, members)) = state.usable_queue(queue) else { return Ok(Vec::new()) };
        let available = state.queues[index].list.entries().filter(|(_, entry)| entry.hold == Hold::Available);
        let slots: Vec<_> = available.map(|(slot, _)| slot).collect();
        let mut entries: Vec<_> = slots.into_iter().map(|slot| (slot, state.remove(index, slot))).collect();
        entries.sort_by_key(|(_, entry)| entry.key);
        let persistent = entries.iter().filter(|(_, entry)| entry.is_persistent());
        let removals = persistent.map(|(_, entry)| Record::Removal(state.address(index, entry))).collect();
        state.append_unpriced(members[0], removals);
        let stem = state.stem;
        let now = state.now;
        drop(state);

        let mut messages = Vec::with_capacity(entries.len());
        for (slot, entry) in entries {
            let message = entry.received(slot, entry.content.load()?, stem, now);
            messages.push((message, entry.residence != Residence::FACILITY));
        }
        Ok(messages)
    }

    pub(crate) fn topology(&self) -> Topology {
        let state = self.shared().lock();
        let structure = |index: usize| {
            let structure = &state.structures[index];
            (Placement { copied_from: None, ..structure.placement }, structure.connected)
        };
        Topology {
            facilities_up: (0..state.facilities.len()).filter(|&index| state.facilities[index].up).collect(),
            active: state.active_members(),
            cut_from: state.members.iter().map(|member| member.cut_from).collect(),
            admin: state.admin.facility,
            structures: state.structures_by_name().map(structure).collect(),
        }
    }

    /// Makes a new group with the same definitions stand as that one stood, with its structures at these sizes.
    pub(crate) fn set_topology(&self, topology: &Topology, sizes: &[u64]) {
        let mut state = self.shared().lock();
        for (index, facility) in state.facilities.iter_mut().enumerate() {
            facility.up = topology.facilities_up.contains(index);
        }
        for (index, &cut_from) in topology.cut_from.iter().enumerate() {
            state.members[index].cut_from = cut_from;
            if !topology.active.contains(index) {
                state.fence(index);
                state.members[index].life = Life::Stopped;
            }
        }
        state.admin.facility = topology.admin;
        let indices: Vec<_> = state.structures_by_name().collect();
        for ((index, &(placement, connected)), &bytes) in indices.into_iter().zip(&topology.structures).zip(sizes) {
            state.structures[index].placement = placement;
            state.structures[index].connected = connected;
            state.structures[index].space.bytes = bytes;
        }
        state.reconcile();
    }
}

impl State {
    fn structures_by_name(&self) -> impl Iterator<Item = usize> {
        self.catalogue.layout.structures.keys().filter_map(|name| self.structure_named(name))
    }

    fn conditions(&self) -> Conditions {
        let condition = |index: usize| {
            let structure = &self.structures[index];
            StructureCondition {
                epoch: structure.epoch,
                is_failed: structure.state != StructureState::Active,
                is_paused: self.paused_until(index) > self.now,
                is_duplexed: self.is_duplexed(index),
                reachable_by: structure.reachable_by,
                facilities: structure.placement.facilities().collect(),
                failed_data_sets: structure.space.failed_data_sets,
            }
        };
        let memory = |index: usize| {
            let admin = if self.admin.facility == Some(index) { self.admin_bytes() } else { 0 };
            self.facilities[index].memory.saturating_sub(admin)
        };
        Conditions {
            active: self.active_members(),
            linked: self.reach(self.admin.facility),
            structures: self.structures_by_name().map(condition).collect(),
            memory: (0..self.facilities.len()).map(memory).collect(),
        }
    }

    /// The queue, with the members that can use it. There is at least one.
    fn usable_queue(&self, name: &str) -> Option<(usize, Vec<usize>)> {
        let index = self.resolve(name).ok()?;
        let structure = &self.structures[self.queues[index].structure];
        let is_usable = structure.state == StructureState::Active && !structure.reachable_by.is_empty();
        is_usable.then(|| (index, structure.reachable_by.iter().collect()))
    }

    fn address(&self, queue: usize, entry: &Entry<Stored>) -> Address {
        let queue = &self.queues[queue];
        Address { structure: self.structures[queue.structure].id, queue: queue.id, key: entry.key }
    }

    /// Gives the record that a persistent message needs.
    fn load(&mut self, index: usize, loaded: Loaded, member: usize, old: Time) -> Option<NewRecord> {
        let Loaded { message, level, put_at, deadline, longest_kept } = loaded;
        let home = self.queues[index].structure;
        let length = message.length() as u32;
        let medium = self.structures[home].definition.offloads_to().filter(|_| length > longest_kept);
        let residence = medium.map_or(Residence::FACILITY, |medium| Residence::of(medium, member));
        let key = self.sequence.next_lrsn(self.now);
        let logged = match message.persistent {
            Some(true) if put_at <= old => LOGGED_LONG_AGO,
            Some(true) => key,
            _ => NEVER_LOGGED,
        };
        let Message { body, padding, ids, headers, priority, .. } = message;
        let priority = priority.unwrap_or(level);
        let envelope = Arc::new(Envelope { body, padding, priority, put_at, ids, headers });
        let content = Stored::InMemory(Arc::clone(&envelope));
        let hold = Hold::Available;
        let entry = Entry { key, logged, deadline, length, level, backouts: 0, residence, hold, content };
        let is_sealed = self.structures[home].definition.encrypt;
        let put = entry.as_put(self.address(index, &entry), None, is_sealed);
        let record = entry.is_persistent().then_some(Record::Put(put, envelope));

        self.structures[home].space.used.add(&entry);
        let queue = &mut self.queues[index];
        let slot = queue.list.push(entry);
        queue.peak_depth = queue.peak_depth.max(queue.list.depth());
        queue.soonest_expiry = queue.soonest_expiry.min(deadline);
        self.announce(index, slot);
        record
    }

    fn append_unpriced(&mut self, member: usize, records: Vec<NewRecord>) {
        let mut records = records.into_iter().peekable();
        while records.peek().is_some() {
            let lrsn = self.sequence.peek();
            drop(self.append(member, records.by_ref().take(RECORDS_PER_APPEND).collect(), None));
            self.members[member].unpriced.push(lrsn);
        }
    }
}
