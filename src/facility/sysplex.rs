//! The machines: which facilities are up, and which members have links to them.

use std::cmp::Reverse;

use crate::model::index::{FacilityIndex, IndexSet, MemberIndex, Table};

pub(crate) struct Sysplex {
    facilities: Table<FacilityIndex, Machine>,
    has_changed: bool,
}

struct Machine {
    memory: u64,
    is_up: bool,
    /// The members that have no link to it.
    cut_off: IndexSet<MemberIndex>,
}

impl Sysplex {
    /// Facilities with this much memory each, all up and linked.
    pub fn new(memories: impl Iterator<Item = u64>) -> Self {
        let machine = |memory| Machine {
            memory,
            is_up: true,
            cut_off: IndexSet::default(),
        };
        Self {
            facilities: memories.map(machine).collect(),
            has_changed: false,
        }
    }

    pub fn facilities(&self) -> IndexSet<FacilityIndex> {
        self.facilities.indices()
    }

    pub fn memory(&self, facility: FacilityIndex) -> u64 {
        self.facilities[facility].memory
    }

    pub fn is_up(&self, facility: FacilityIndex) -> bool {
        self.facilities[facility].is_up
    }

    pub fn set_up(&mut self, facility: FacilityIndex, is_up: bool) {
        self.facilities[facility].is_up = is_up;
        self.has_changed = true;
    }

    pub fn cut_off_from(&self, facility: FacilityIndex) -> IndexSet<MemberIndex> {
        self.facilities[facility].cut_off
    }

    pub fn cut_links(&mut self, facility: FacilityIndex, members: IndexSet<MemberIndex>) {
        let machine = &mut self.facilities[facility];
        machine.cut_off = machine.cut_off.either(members);
        self.has_changed = true;
    }

    pub fn restore_links(&mut self, facility: FacilityIndex, members: IndexSet<MemberIndex>) {
        let machine = &mut self.facilities[facility];
        machine.cut_off = machine.cut_off.without(members);
        self.has_changed = true;
    }

    pub fn links_lost_by(&self, member: MemberIndex) -> usize {
        self.facilities
            .values()
            .filter(|machine| machine.cut_off.contains(member))
            .count()
    }

    /// Those of `members` that have a link to the facility, if it is up.
    pub fn reach(
        &self,
        facility: Option<FacilityIndex>,
        members: IndexSet<MemberIndex>,
    ) -> IndexSet<MemberIndex> {
        match facility.map(|facility| &self.facilities[facility]) {
            Some(machine) if machine.is_up => members.without(machine.cut_off),
            _ => IndexSet::default(),
        }
    }

    /// The first of the candidates that the most members reach, if that loses none of those that reach `current` and
    /// gains some.
    pub fn better_than(
        &self,
        current: Option<FacilityIndex>,
        candidates: &[FacilityIndex],
        members: IndexSet<MemberIndex>,
    ) -> Option<FacilityIndex> {
        let reached = self.reach(current, members);
        let is_better = |candidate: &FacilityIndex| {
            let reach = self.reach(Some(*candidate), members);
            current.is_none() || reach != reached && reached.is_within(reach)
        };
        let better = candidates.iter().copied().filter(is_better);
        better.min_by_key(|&candidate| Reverse(self.reach(Some(candidate), members).len()))
    }

    /// The first of the candidates that the same members reach, as a second copy needs.
    pub fn equal_to(
        &self,
        primary: FacilityIndex,
        candidates: &[FacilityIndex],
        members: IndexSet<MemberIndex>,
    ) -> Option<FacilityIndex> {
        let reached = self.reach(Some(primary), members);
        candidates
            .iter()
            .copied()
            .find(|&candidate| self.reach(Some(candidate), members) == reached)
    }

    /// Which copy of a duplexed structure to keep, if one has become worse than the other.
    pub fn better_copy(
        &self,
        copies: [FacilityIndex; 2],
        members: IndexSet<MemberIndex>,
    ) -> Option<FacilityIndex> {
        let worth = |facility: &FacilityIndex| {
            (
                self.is_up(*facility),
                self.reach(Some(*facility), members).len(),
            )
        };
        if worth(&copies[0]) == worth(&copies[1]) {
            return None;
        }
        copies.into_iter().max_by_key(worth)
    }

    /// Whether anything has changed since the last call.
    #[inline]
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }
}
