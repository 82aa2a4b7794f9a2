//! Which facility holds each structure, which members can reach it, and what follows when that changes.

use super::{
    EventKind, StructureState,
    shared::Job,
    state::{State, Structure},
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
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Placement {
    pub primary: Option<usize>,
    pub secondary: Option<usize>,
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

impl Placement {
    pub fn facilities(self) -> impl Iterator<Item = usize> {
        self.primary.into_iter().chain(self.secondary)
    }
}

impl State {
    /// Works out what follows from the members, links, facilities and structures being as they now are. It is called
    /// after any change to them, and calling it again changes nothing.
    pub fn reconcile(&mut self) {
        let structures = self.structure_indices();
        if self.powered && !self.stopped {
            structures.iter().for_each(|index| self.drop_worse_copy(index));
            self.end_intolerant_members();
            self.place_admin();
            structures.iter().for_each(|index| self.place(index));
            structures.iter().for_each(|index| self.duplex(index));
        }
        if self.admin.rebuilding && self.admin.paused_until <= self.now && self.admin.facility.is_some() {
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
        let here =
            self.structures.iter().filter(|(_, structure)| structure.placement.facilities().any(|f| f == facility));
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
        (self.admin.rebuilding, self.admin.paused_until) = (true, self.now + self.costs.admin_rebuild);
        self.publish(
            EventKind::AdminRebuildStarted,
            "CSQ_ADMIN",
            "the admin structure is lost and is being rebuilt".to_owned(),
        );
        self.effects.jobs.push(Job::Resume(self.admin.paused_until));
    }

    /// Carries on with one copy of a duplexed structure.
    pub fn keep_one_copy(&mut self, index: usize, facility: usize) {
        self.structures[index].placement = Placement { primary: Some(facility), secondary: None };
        let name = self.structures[index].name.clone();
        let text = format!("structure {name} carries on with its copy in {}", self.facilities[facility].name);
        self.publish(EventKind::DuplexLost, &name, text);
    }

    fn drop_worse_copy(&mut self, index: usize) {
        let Placement { primary: Some(primary), secondary: Some(secondary) } = self.structures[index].placement else {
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
        let Structure { definition, space, name, .. } = &self.structures[index];
        let Some(better) = self.better_facility(current, &definition.preflist, space.bytes) else { return };
        if current.is_some() && self.reach(current).is_empty() {
            self.lose_connectivity(index);
        } else if current.is_some() {
            let copied = space.used.room.structure_bytes() - space::FIXED_BYTES;
            let (name, until) = (name.clone(), self.now + self.costs.rebuild.of(copied));
            let text = format!("structure {name} is being copied to {}", self.facilities[better].name);
            self.publish(EventKind::StructureRebuildStarted, &name, text);
            self.structures[index].paused_until = until;
            self.effects.jobs.push(Job::Resume(until));
        }
        self.structures[index].placement = Placement { primary: Some(better), secondary: None };
    }

    fn lose_connectivity(&mut self, index: usize) {
        let name = self.structures[index].name.clone();
        self.publish(EventKind::TotalConnectivityLoss, &name, format!("no member can reach structure {name}"));
        self.lose_structure(index);
    }

    fn duplex(&mut self, index: usize) {
        let Structure { definition, space, placement, state, .. } = &self.structures[index];
        let wanted = definition.duplex == Duplex::Enabled && *state == StructureState::Active;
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
        let named =
            preflist.iter().filter_map(|name| self.facilities.iter().position(|facility| facility.name == *name));
        let unlisted = 0..if preflist.is_empty() { self.facilities.len() } else { 0 };
        let fits = move |&index: &usize| {
            Some(index) != except && self.facilities[index].up && self.free_memory(index) >= bytes
        };
        named.chain(unlisted).filter(fits)
    }

    /// Keeps the account of a structure's outage. Says whether some member has just lost the use of it.
    fn note_availability(&mut self, index: usize) -> bool {
        let reachable_by = self.reach(self.structures[index].placement.primary).both(self.reach(self.admin.facility));
        let structure = &mut self.structures[index];
        let narrowed = !std::mem::replace(&mut structure.reachable_by, reachable_by).is_within(reachable_by);
        let paused = structure.paused_until.max(self.admin.paused_until) > self.now;
        if structure.state != StructureState::Active || reachable_by.is_empty() || paused {
            structure.out_since.get_or_insert(self.now);
        } else if let Some(since) = structure.out_since.take() {
            structure.past_outage += self.now - since;
        }
        if narrowed {
            structure.queues.clone().into_iter().for_each(|queue| self.rouse_all(queue));
        }
        narrowed
    }
}
