//! Which facility holds each structure, which members can reach it, and what follows when that changes.

use bytesize::ByteSize;

use super::{
    EventKind, StructureState,
    shared::Job,
    state::{Member, State, Structure},
};
use crate::model::{
    definition::{Duplex, FacilityDefinition},
    id::IndexSet,
    name::FacilityName,
    space,
    time::Time,
};

pub(super) struct Facility {
    pub name: FacilityName,
    pub memory: u64,
    pub up: bool,
}

/// The facilities that hold a structure's copies. A structure that no facility can take has none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Placement {
    pub primary: Option<usize>,
    pub secondary: Option<usize>,
    /// Where it still is, while it is being copied to `primary`.
    pub copied_from: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct AdminStructure {
    pub facility: Option<usize>,
    pub paused_until: Time,
    pub rebuilding: bool,
}

impl Facility {
    pub fn new((name, definition): (&FacilityName, &FacilityDefinition)) -> Self {
        Self { name: name.clone(), memory: definition.memory.unwrap_or(u64::MAX), up: true }
    }
}

impl AdminStructure {
    pub fn is_being_rebuilt(self) -> bool {
        self.rebuilding && self.facility.is_some()
    }
}

impl Placement {
    fn only(facility: usize) -> Self {
        Self { primary: Some(facility), ..Self::default() }
    }

    pub fn facilities(self) -> impl Iterator<Item = usize> {
        self.primary.into_iter().chain(self.secondary)
    }
}

impl State {
    /// Works out what follows from the members, links, facilities and structures being as they now are. It is called
    /// after any change to them, and calling it again changes nothing.
    pub fn reconcile(&mut self) {
        if self.panicked {
            return;
        }
        let structures = self.structure_indices();
        if self.powered && !self.stopped {
            structures.iter().for_each(|index| self.check_copy(index));
            structures.iter().for_each(|index| self.drop_worse_copy(index));
            self.end_intolerant_members();
            self.place_admin();
            structures.iter().for_each(|index| self.place(index));
            structures.iter().for_each(|index| self.duplex(index));
            structures.iter().for_each(|index| self.watch_fullness(index));
        }
        if self.admin.is_being_rebuilt() && self.admin.paused_until <= self.now {
            self.admin.rebuilding = false;
            self.publish(EventKind::AdminRebuilt, "CSQ_ADMIN", "the admin structure is rebuilt".to_owned());
        }
        let mut narrowed = false;
        structures.iter().for_each(|index| narrowed |= self.note_availability(index));
        if narrowed {
            self.doom_open_units(|state, member, structure| !state.structures[structure].reachable_by.contains(member));
        }
        self.queue_automatic_recovery();
        self.changed();
    }

    /// The active members with a link to a facility that is up.
    pub fn reach(&self, facility: Option<usize>) -> IndexSet {
        let Some(facility) = facility.filter(|&index| self.facilities[index].up) else { return IndexSet::default() };
        self.active_members().iter().filter(|&member| !self.members[member].cut_from.contains(facility)).collect()
    }

    pub fn free_memory(&self, facility: usize) -> u64 {
        let is_here = |at: Placement| at.facilities().chain(at.copied_from).any(|one| one == facility);
        let here = self.structures.iter().filter(|(_, structure)| is_here(structure.placement));
        let admin = if self.admin.facility == Some(facility) { self.admin_bytes() } else { 0 };
        self.facilities[facility]
            .memory
            .saturating_sub(admin + here.map(|(_, structure)| structure.space.bytes).sum::<u64>())
    }

    pub fn admin_bytes(&self) -> u64 {
        self.catalogue.layout.admin.size.unwrap_or(space::admin_bytes(self.members.len()))
    }

    /// Its units of work are rebuilt from the logs, so nothing is lost, but all work on shared queues pauses.
    pub fn rebuild_admin(&mut self) {
        self.admin.rebuilding = true;
        if self.admin.facility.is_none() {
            self.admin.paused_until = self.admin.paused_until.min(self.now);
            return self.report_no_room("CSQ_ADMIN", &self.catalogue.layout.admin.preflist.clone(), self.admin_bytes());
        }
        self.admin.paused_until = self.now + self.costs.admin_rebuild;
        self.publish(
            EventKind::AdminRebuildStarted,
            "CSQ_ADMIN",
            "the admin structure is lost and is being rebuilt".to_owned(),
        );
        self.effects.jobs.push(Job::Resume(self.admin.paused_until));
    }

    /// Carries on with one copy of a duplexed structure.
    pub fn keep_one_copy(&mut self, index: usize, facility: usize) {
        self.structures[index].placement = Placement::only(facility);
        let name = self.structures[index].name.clone();
        let text = format!("structure {name} carries on with its copy in {}", self.facilities[facility].name);
        self.publish(EventKind::DuplexLost, &name, text);
    }

    fn drop_worse_copy(&mut self, index: usize) {
        let Placement { primary: Some(primary), secondary: Some(secondary), .. } = self.structures[index].placement
        else {
            return;
        };
        let worth = |facility: usize| (self.facilities[facility].up, self.reach(Some(facility)).len());
        if worth(primary) != worth(secondary) {
            self.keep_one_copy(index, if worth(secondary) > worth(primary) { secondary } else { primary });
        }
    }

    fn end_intolerant_members(&mut self) {
        let manager = self.catalogue.layout.qmgr.clone();
        for member in self.active_members().iter() {
            let has_lost = |facility: Option<usize>| facility.is_some() && !self.reach(facility).contains(member);
            let fatal = |structure: &&Structure| {
                structure.connected.contains(member)
                    && has_lost(structure.placement.primary)
                    && !structure.definition.tolerates_loss(&manager)
            };
            let lost = match self.structures.iter().map(|(_, structure)| structure).find(fatal) {
                Some(structure) => structure.name.to_string(),
                None if has_lost(self.admin.facility) && !manager.tolerates_loss() => "CSQ_ADMIN".to_owned(),
                None => continue,
            };
            self.end_member(member, &format!("it lost connectivity to {lost} and CFCONLOS is TERMINATE"));
        }
    }

    fn place_admin(&mut self) {
        let before = self.admin.facility;
        let current = before.filter(|&facility| self.facilities[facility].up);
        self.admin.facility =
            self.better_facility(current, &self.catalogue.layout.admin.preflist, self.admin_bytes()).or(current);
        if self.admin.facility != before && (before.is_some() || self.admin.rebuilding) {
            self.rebuild_admin();
        }
    }

    fn place(&mut self, index: usize) {
        let mut current = self.structures[index].placement.primary;
        if current.is_some_and(|facility| !self.facilities[facility].up) {
            (self.structures[index].placement, current) = (Placement::default(), None);
            self.lose_connectivity(index);
        }
        let Structure { definition, space, name, placement, unplaced, .. } = &self.structures[index];
        if placement.copied_from.is_some() {
            return;
        }
        let Some(better) = self.better_facility(current, &definition.preflist, space.bytes) else {
            if current.is_none() && !unplaced {
                self.report_no_room(&name.clone(), &definition.preflist.clone(), space.bytes);
                self.structures[index].unplaced = true;
            }
            return;
        };
        let mut placement = Placement::only(better);
        if current.is_some() && self.reach(current).is_empty() {
            self.lose_connectivity(index);
        } else if current.is_some() {
            let copied = space.used.room.structure_bytes() - space::FIXED_BYTES;
            let (name, until) = (name.clone(), self.now + self.costs.rebuild.of(copied));
            let text = format!("structure {name} is being copied to {}", self.facilities[better].name);
            self.publish(EventKind::StructureRebuildStarted, &name, text);
            self.structures[index].paused_until = until;
            self.effects.jobs.push(Job::Resume(until));
            placement.copied_from = current.filter(|_| until > self.now);
        }
        (self.structures[index].placement, self.structures[index].unplaced) = (placement, false);
    }

    /// A copy needs both facilities until it is done. If either is lost the structure is where it was, for better or
    /// for worse.
    fn check_copy(&mut self, index: usize) {
        let Structure { placement, paused_until, name, .. } = &self.structures[index];
        let Placement { primary: Some(target), copied_from: Some(source), .. } = *placement else { return };
        let is_linked = |member: &Member| !member.cut_from.contains(source) && !member.cut_from.contains(target);
        let can_go_on = self.facilities[source].up
            && self.facilities[target].up
            && self.members.iter().any(|member| member.is_active() && is_linked(member));
        if *paused_until <= self.now {
            self.end_copy(index);
        } else if !can_go_on {
            let text = format!("structure {name} could not be copied to {}", self.facilities[target].name);
            self.publish(EventKind::StructureRebuildFailed, &name.clone(), text);
            self.end_copy(index);
            self.structures[index].placement = Placement::only(source);
        }
    }

    pub fn end_copy(&mut self, index: usize) {
        let structure = &mut self.structures[index];
        (structure.placement.copied_from, structure.paused_until) = (None, structure.paused_until.min(self.now));
    }

    fn lose_connectivity(&mut self, index: usize) {
        let name = self.structures[index].name.clone();
        self.publish(EventKind::TotalConnectivityLoss, &name, format!("no member can reach structure {name}"));
        self.lose_structure(index);
    }

    fn duplex(&mut self, index: usize) {
        let Structure { definition, space, placement, state, .. } = &self.structures[index];
        let wanted =
            definition.duplex == Duplex::Enabled && *state == StructureState::Active && placement.copied_from.is_none();
        let second = placement.secondary.or_else(|| {
            let reach = self.reach(placement.primary.filter(|_| wanted).map(Some)?);
            self.candidates(placement.primary, &definition.preflist, space.bytes)
                .find(|&f| self.reach(Some(f)) == reach)
        });
        self.structures[index].placement.secondary = second.filter(|_| wanted);
    }

    /// The first facility in order of preference that the most members reach, if that beats `current`.
    fn better_facility(&self, current: Option<usize>, preflist: &[FacilityName], bytes: u64) -> Option<usize> {
        let reached = self.reach(current);
        let beats = |reach: IndexSet| current.is_none() || reach != reached && reached.is_within(reach);
        let better = self.candidates(current, preflist, bytes).filter(|&facility| beats(self.reach(Some(facility))));
        better.min_by_key(|&facility| std::cmp::Reverse(self.reach(Some(facility)).len()))
    }

    fn candidates(&self, except: Option<usize>, preflist: &[FacilityName], bytes: u64) -> impl Iterator<Item = usize> {
        self.preferred(preflist).filter(move |&index| {
            Some(index) != except && self.facilities[index].up && self.free_memory(index) >= bytes
        })
    }

    fn preferred(&self, preflist: &[FacilityName]) -> impl Iterator<Item = usize> {
        let named =
            preflist.iter().filter_map(|name| self.facilities.iter().position(|facility| facility.name == *name));
        named.chain(0..if preflist.is_empty() { self.facilities.len() } else { 0 })
    }

    /// Publishes why none of the facilities that a structure may use can take it.
    fn report_no_room(&mut self, name: &str, preflist: &[FacilityName], bytes: u64) {
        let obstacle = |index: usize| match &self.facilities[index] {
            Facility { name, up: false, .. } => format!("{name} is down"),
            Facility { name, .. } => format!("{name} has only {} free", ByteSize(self.free_memory(index))),
        };
        let obstacles = self.preferred(preflist).map(obstacle).collect::<Vec<_>>().join(", ");
        let text = format!("no facility can take structure {name}, of {}: {obstacles}", ByteSize(bytes));
        self.publish(EventKind::StructureUnplaced, name, text);
    }
}
