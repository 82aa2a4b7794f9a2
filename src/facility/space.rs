//! A structure's entries and elements: what is in use, where a new message's data goes, and automatic alteration.

use std::{
    ops::{AddAssign, SubAssign},
    time::Duration,
};

use super::{
    entry::{Content, Entry},
    error::FacilityError,
};
use crate::model::{
    definition::{Offload, StructureDefinition},
    id::MAX_MEMBERS,
    index::{Index, IndexSet, MemberIndex},
    space::{
        self, ControlStorage, MAX_IN_FACILITY_BYTES, OFFLOADED_ELEMENTS, Residence, Room,
        STARTING_RATIO,
    },
};

/// What one automatic alteration adds to a structure's size.
const GROWTH: f64 = 0.1;
/// How often z/OS looks at a structure that is past its threshold.
pub(crate) const SAMPLE_EVERY: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct Space {
    bytes: u64,
    control_storage: ControlStorage,
    capacity: Room,
    used: Usage,
    failed_data_sets: IndexSet<MemberIndex>,
}

/// What a set of entries takes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub room: Room,
    pub persistent_messages: u64,
    pub persistent_bytes: u64,
    /// Of the messages that this process holds, as opposed to those that a recovery left in the logs.
    pub bytes_in_memory: u64,
    pub data_set_bytes: [u64; MAX_MEMBERS],
}

impl Usage {
    pub fn add(&mut self, entry: &Entry<impl Content>) {
        self.change(entry, |total, part| *total += part);
    }

    pub fn subtract(&mut self, entry: &Entry<impl Content>) {
        self.change(entry, |total, part| *total -= part);
    }

    fn change(&mut self, entry: &Entry<impl Content>, by: impl Fn(&mut u64, u64)) {
        by(&mut self.room.entries, 1);
        by(
            &mut self.room.elements,
            elements(entry.length, entry.residence),
        );
        if entry.content.is_in_memory() {
            by(&mut self.bytes_in_memory, entry.length.into());
        }
        if entry.is_persistent() {
            by(&mut self.persistent_messages, 1);
            by(&mut self.persistent_bytes, entry.length.into());
        }
        if let Some(member) = entry.residence.data_set() {
            by(
                &mut self.data_set_bytes[member],
                space::data_set_bytes(entry.length),
            );
        }
    }
}

impl AddAssign<&Self> for Usage {
    fn add_assign(&mut self, more: &Self) {
        self.room.entries += more.room.entries;
        self.room.elements += more.room.elements;
        self.persistent_messages += more.persistent_messages;
        self.persistent_bytes += more.persistent_bytes;
        self.bytes_in_memory += more.bytes_in_memory;
        for (total, part) in self.data_set_bytes.iter_mut().zip(more.data_set_bytes) {
            *total += part;
        }
    }
}

impl SubAssign<&Self> for Usage {
    fn sub_assign(&mut self, less: &Self) {
        self.room.entries -= less.room.entries;
        self.room.elements -= less.room.elements;
        self.persistent_messages -= less.persistent_messages;
        self.persistent_bytes -= less.persistent_bytes;
        self.bytes_in_memory -= less.bytes_in_memory;
        for (total, part) in self.data_set_bytes.iter_mut().zip(less.data_set_bytes) {
            *total -= part;
        }
    }
}

fn elements(length: u32, residence: Residence) -> u64 {
    if residence == Residence::FACILITY {
        space::elements(length)
    } else {
        OFFLOADED_ELEMENTS
    }
    .into()
}

impl Space {
    pub fn new(bytes: u64, control_storage: ControlStorage) -> Self {
        let capacity = control_storage.room(bytes, STARTING_RATIO);
        Self {
            bytes,
            control_storage,
            capacity,
            used: Usage::default(),
            failed_data_sets: IndexSet::default(),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn capacity(&self) -> Room {
        self.capacity
    }

    pub fn used(&self) -> &Usage {
        &self.used
    }

    pub fn failed_data_sets(&self) -> IndexSet<MemberIndex> {
        self.failed_data_sets
    }

    /// For a forecast, which has amounts and no entries.
    pub fn set_used_room(&mut self, room: Room) {
        self.used.room = room;
    }

    pub(super) fn used_mut(&mut self) -> &mut Usage {
        &mut self.used
    }

    pub(super) fn set_size(&mut self, bytes: u64, capacity: Room) {
        self.bytes = bytes;
        self.capacity = capacity;
    }

    pub(super) fn set_failed_data_sets(&mut self, owners: IndexSet<MemberIndex>) {
        self.failed_data_sets = owners;
    }

    /// The share in use of entries or of elements, whichever is greater.
    pub fn fullness(&self) -> f64 {
        let share = |used: u64, capacity: u64| used as f64 / capacity.max(1) as f64;
        share(self.used.room.entries, self.capacity.entries)
            .max(share(self.used.room.elements, self.capacity.elements))
    }

    pub fn is_over(&self, percent: u8) -> bool {
        let over = |used: u64, capacity: u64| used * 100 >= capacity * u64::from(percent);
        over(self.used.room.entries, self.capacity.entries)
            || over(self.used.room.elements, self.capacity.elements)
    }

    #[inline]
    pub fn is_past_threshold(&self, definition: &StructureDefinition) -> bool {
        definition.fullthreshold > 0 && self.is_over(definition.fullthreshold)
    }

    /// The longest message that the offload rules now leave in the structure.
    #[inline]
    pub fn longest_kept(&self, definition: &StructureDefinition) -> u32 {
        let first_threshold = definition
            .offld1th
            .min(definition.offld2th)
            .min(definition.offld3th);
        if !self.is_over(first_threshold) {
            return MAX_IN_FACILITY_BYTES;
        }
        let in_force = definition
            .offload_rules()
            .filter(|&(percent, _)| self.is_over(percent));
        in_force
            .map(|(_, size)| size.max(space::NEVER_OFFLOADED_BYTES))
            .fold(MAX_IN_FACILITY_BYTES, u32::min)
    }

    /// Decides where the data of a message put by `member` goes, and whether there is room for it.
    #[inline]
    pub fn admit(
        &self,
        definition: &StructureDefinition,
        length: u32,
        member: MemberIndex,
    ) -> Result<Residence, FacilityError> {
        let residence = self.residence_for(definition, length, member)?;
        let has_entry = self.used.room.entries < self.capacity.entries;
        let has_elements =
            self.used.room.elements + elements(length, residence) <= self.capacity.elements;
        if has_entry && has_elements {
            Ok(residence)
        } else {
            Err(FacilityError::Full)
        }
    }

    #[inline]
    fn residence_for(
        &self,
        definition: &StructureDefinition,
        length: u32,
        member: MemberIndex,
    ) -> Result<Residence, FacilityError> {
        if length <= self.longest_kept(definition) {
            return Ok(Residence::FACILITY);
        }
        match definition.offloads_to() {
            None => Err(FacilityError::TooLong),
            Some(Offload::Db2) => Ok(Residence::DB2),
            Some(Offload::Smds) if self.failed_data_sets.contains(member) => {
                if length > MAX_IN_FACILITY_BYTES {
                    Err(FacilityError::DataSetFailed)
                } else {
                    Ok(Residence::FACILITY)
                }
            }
            Some(Offload::Smds) => {
                let needed = self.used.data_set_bytes[member.get()] + space::data_set_bytes(length);
                if !definition.dsexpand && needed > definition.dssize {
                    return Err(FacilityError::Full);
                }
                Ok(Residence::data_set_of(member.get()))
            }
        }
    }

    /// One step of automatic alteration: match the ratio to what is in use and, if that leaves the structure past
    /// `percent`, grow towards `most_bytes`. Returns whether anything changed.
    pub fn alter(&mut self, percent: u8, most_bytes: u64) -> bool {
        let before = (self.bytes, self.capacity);
        self.resize(self.bytes);
        if self.is_over(percent) {
            let grown = (self.bytes as f64 * (1.0 + GROWTH)) as u64;
            self.resize(grown.min(most_bytes).max(self.bytes));
        }
        before != (self.bytes, self.capacity)
    }

    /// Takes a new size from the policy, or as much more as the contents need.
    pub fn reallocate(&mut self, bytes: u64) {
        self.set_size(bytes, self.control_storage.room(bytes, STARTING_RATIO));
        self.fit_contents();
    }

    /// Makes room for what a recovery restored, which an altered structure once held.
    pub fn fit_contents(&mut self) {
        if self.used.room.entries > self.capacity.entries
            || self.used.room.elements > self.capacity.elements
        {
            self.resize(
                self.bytes.max(
                    self.control_storage
                        .adjust(self.used.room.structure_bytes()),
                ),
            );
        }
    }

    fn resize(&mut self, bytes: u64) {
        let used = self.used.room;
        let ratio = if used.entries == 0 {
            STARTING_RATIO
        } else {
            used.elements as f64 / used.entries as f64
        };
        let room = self.control_storage.room(bytes, ratio);
        self.bytes = bytes;
        self.capacity = Room {
            entries: room.entries.max(used.entries),
            elements: room.elements.max(used.elements),
        };
    }
}
