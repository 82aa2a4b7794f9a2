//! How much of a structure a message takes, and how much a structure holds.
//!
//! The byte costs are fitted to IBM's published capacities; they are not IBM's layout.

use super::{
    definition::{Offload, StructureDefinition},
    id::MAX_MEMBERS,
    units::MIB,
};

/// The longest message whose data can stay in the facility.
pub(crate) const MAX_IN_FACILITY_BYTES: u32 = 64_512;
/// What an offloaded message leaves in the structure.
pub(crate) const OFFLOADED_ELEMENTS: u32 = 2;
/// A structure starts with this many elements for each entry.
pub(crate) const STARTING_RATIO: f64 = 6.0;
/// Control storage at CFCC 25, which holds no messages.
pub(crate) const FIXED_BYTES: u64 = 22 * MIB;
/// What the admin structure sets aside for each member's units of work.
pub(crate) const ADMIN_ENTRIES_PER_MEMBER: usize = 1000;

/// Offloading a message this short would free nothing.
pub(crate) const NEVER_OFFLOADED_BYTES: u32 = OFFLOADED_ELEMENTS * ELEMENT_BYTES - HEADER_BYTES;

const ELEMENT_BYTES: u32 = 256;
const HEADER_BYTES: u32 = 372;
const ENTRY_COST: f64 = 340.0;
const ELEMENT_COST: f64 = 310.0;
const DATA_SET_HEADER_BYTES: u64 = 352;
const DATA_SET_PAGE_BYTES: u64 = 4096;

/// Where a message's data is: in the structure, in Db2, or in one member's shared message data set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Residence(pub u8);

impl Residence {
    pub const FACILITY: Self = Self(0xff);
    pub const DB2: Self = Self(0xfe);

    pub fn data_set_of(member: usize) -> Self {
        Self(member as u8)
    }

    /// Where `member` offloads to.
    pub fn of(medium: Offload, member: usize) -> Self {
        match medium {
            Offload::Smds => Self::data_set_of(member),
            Offload::Db2 => Self::DB2,
        }
    }

    /// Where a message goes before any offload rule is in force.
    pub fn while_there_is_room(medium: Option<Offload>, length: u32) -> Self {
        match medium {
            Some(medium) if length > MAX_IN_FACILITY_BYTES => Self::of(medium, 0),
            _ => Self::FACILITY,
        }
    }

    /// The member whose data set this is.
    pub fn data_set(self) -> Option<usize> {
        Some(self.0.into()).filter(|&member| member < MAX_MEMBERS)
    }
}

/// The bytes of a structure that hold no messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ControlStorage(pub u64);

impl Default for ControlStorage {
    fn default() -> Self {
        Self(FIXED_BYTES)
    }
}

impl ControlStorage {
    /// CFCC 25 added 8 MiB. Earlier levels are taken to be like 24.
    pub fn at_level(cfcc: u8) -> Self {
        Self(if cfcc >= 25 {
            FIXED_BYTES
        } else {
            FIXED_BYTES - 8 * MIB
        })
    }

    pub fn room(self, bytes: u64, ratio: f64) -> Room {
        Room::of_structure((bytes + FIXED_BYTES).saturating_sub(self.0), ratio)
    }

    /// A size worked out for CFCC 25, with this control storage in place of that level's.
    pub fn adjust(self, bytes: u64) -> u64 {
        bytes - FIXED_BYTES + self.0
    }
}

/// A count of entries and of elements: a structure's capacity, or its use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Room {
    pub entries: u64,
    pub elements: u64,
}

impl Room {
    /// What a structure of `bytes` holds with `ratio` elements for each entry.
    pub fn of_structure(bytes: u64, ratio: f64) -> Self {
        let entries = (bytes.saturating_sub(FIXED_BYTES) as f64
            / (ENTRY_COST + ELEMENT_COST * ratio))
            .floor();
        Self {
            entries: entries as u64,
            elements: (entries * ratio) as u64,
        }
    }

    /// The size of the smallest structure that holds this much.
    pub fn structure_bytes(self) -> u64 {
        FIXED_BYTES
            + (self.entries as f64 * ENTRY_COST + self.elements as f64 * ELEMENT_COST) as u64
    }
}

/// The elements taken by a message of `length` whose data stays in the facility.
pub(crate) fn elements(length: u32) -> u32 {
    (length + HEADER_BYTES).div_ceil(ELEMENT_BYTES)
}

/// How many messages of `mix` the structure holds, offloading as it fills. One that alters itself is taken at its best.
pub(crate) fn capacity(structure: &StructureDefinition, mix: &[(u32, f64)]) -> f64 {
    let mut rules: Vec<_> = structure
        .offload_rules()
        .filter(|&(percent, _)| percent < 100)
        .collect();
    rules.sort_unstable();
    let mean_elements = |in_force: &[(u8, u32)]| -> f64 {
        let longest_kept = in_force
            .iter()
            .map(|&(_, size)| size)
            .fold(MAX_IN_FACILITY_BYTES, u32::min);
        let taken = |length| {
            if length > longest_kept {
                OFFLOADED_ELEMENTS
            } else {
                elements(length)
            }
        };
        mix.iter()
            .map(|&(length, share)| f64::from(taken(length)) * share)
            .sum()
    };
    if structure.allowautoalt && structure.fullthreshold > 0 {
        return Room::of_structure(structure.size, mean_elements(&rules)).entries as f64;
    }
    let room = Room::of_structure(structure.starting_size(), STARTING_RATIO);
    let mut messages = 0.0;
    let mut used_elements = 0.0;
    for stage in 0..=rules.len() {
        let until = rules
            .get(stage)
            .map_or(1.0, |&(percent, _)| f64::from(percent) / 100.0);
        let each = mean_elements(&rules[..stage]);
        let by_elements = (room.elements as f64 * until - used_elements) / each;
        let more = by_elements
            .min(room.entries as f64 * until - messages)
            .max(0.0);
        messages += more;
        used_elements += more * each;
    }
    messages.round()
}

/// The space taken in a shared message data set by an offloaded message of `length`.
pub(crate) fn data_set_bytes(length: u32) -> u64 {
    (u64::from(length) + DATA_SET_HEADER_BYTES).next_multiple_of(DATA_SET_PAGE_BYTES)
}

/// The size of the admin structure at CFCC 25.
pub(crate) fn admin_bytes(members: usize) -> u64 {
    let entries = (members * ADMIN_ENTRIES_PER_MEMBER) as f64;
    (81 * MIB / 4 + (entries * (ENTRY_COST + 2.0 * ELEMENT_COST)) as u64).next_multiple_of(MIB)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::GIB;

    #[test]
    fn capacity_is_within_three_percent_of_ibms_table_for_4_gib() {
        let room = Room::of_structure(4 * GIB, STARTING_RATIO);
        let published = [
            (1164, 1_900_000),
            (2048, 1_150_000),
            (4096, 650_000),
            (16_384, 175_000),
            (32_768, 90_000),
            (64_512, 45_000),
        ];
        for (length, messages) in published {
            let held = room
                .entries
                .min(room.elements / u64::from(elements(length)));
            assert!(
                held.abs_diff(messages) * 100 < messages * 3,
                "{length} bytes: {held}"
            );
        }
    }

    #[test]
    fn the_seventh_element_starts_after_1164_bytes() {
        assert_eq!((elements(0), elements(1164), elements(1165)), (2, 6, 7));
    }
}
