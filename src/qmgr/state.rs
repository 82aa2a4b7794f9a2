//! Everything that a running group knows. Outside `qmgr` it can only be read.

use super::{
    effects::Effects,
    error::AdminError,
    event::{Event, EventKind, Journal},
    marks::{Mark, Marks},
    stored::Stored,
    tables::{
        admin::AdminStructure, contexts::Contexts, disk_room::DiskRoom, holds::Holds,
        members::Members, objects::Objects, sequence::Sequence, sessions::Sessions,
        statistics::CommitTimes, structures::Structures, units::Units,
    },
};
use crate::{
    facility::{Facility, ListKey, Sysplex},
    log::{catalogue::Catalogue, record::Address},
    model::{
        cost::Costs,
        id::{IdStem, Lrsn},
        index::{FacilityIndex, IndexSet, ListIndex, MemberIndex, StructureIndex},
        time::Time,
    },
};

pub(crate) struct State {
    /// When the lock was taken.
    pub(super) now: Time,
    pub(super) opened_at: Time,
    pub(super) life: GroupState,
    /// All zero on the live platform.
    pub(super) costs: Costs,
    pub(super) stem: IdStem,
    /// The memory that queued messages may take.
    pub(super) memory_limit: Option<u64>,
    /// A forecast carries messages in bulk, and alters the structures itself.
    pub(super) has_forecast: bool,
    /// The EXPRYINT that a task is keeping to.
    pub(super) expiry_interval: Option<u32>,
    /// No structure is paused beyond this.
    pub(super) pauses_end: Time,

    pub(super) facility: Facility<Stored>,
    pub(super) sysplex: Sysplex,
    pub(super) admin: AdminStructure,
    pub(super) objects: Objects,
    pub(super) structures: Structures,
    pub(super) members: Members,
    pub(super) sessions: Sessions,
    pub(super) contexts: Contexts,
    pub(super) units: Units,
    pub(super) sequence: Sequence,
    pub(super) disk: DiskRoom,
    pub(super) holds: Holds,

    pub(super) commit_times: CommitTimes,
    pub(super) journal: Journal,
    pub(super) marks: Marks,
    pub(super) effects: Effects,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GroupState {
    Running,
    /// Until the directory has been opened again.
    PoweredOff,
    /// For good. Its logs may still be sealed.
    Stopping,
    Stopped,
    /// A panic may have left the tables half changed, so nothing relies on them any more.
    Panicked,
}

impl State {
    /// A group whose members have not started, and which has not taken on its definitions yet.
    pub fn new(catalogue: Catalogue, costs: Costs, memory_limit: Option<u64>) -> Self {
        let stem = IdStem::of(&catalogue.group);
        let memories = catalogue
            .layout
            .facilities
            .values()
            .map(|facility| facility.memory.unwrap_or(u64::MAX));
        Self {
            now: Time::default(),
            opened_at: Time::default(),
            life: GroupState::Running,
            stem,
            memory_limit,
            has_forecast: false,
            expiry_interval: None,
            pauses_end: Time::default(),
            facility: Facility::new(costs.control_storage, stem),
            sysplex: Sysplex::new(memories),
            admin: AdminStructure::new(&catalogue),
            structures: Structures::default(),
            members: Members::new(&catalogue.members),
            sessions: Sessions::default(),
            contexts: Contexts::default(),
            units: Units::default(),
            sequence: Sequence::for_opening(catalogue.openings + 1),
            disk: DiskRoom::default(),
            holds: Holds::default(),
            commit_times: CommitTimes::default(),
            journal: Journal::default(),
            marks: Marks::default(),
            effects: Effects::default(),
            objects: Objects::new(catalogue),
            costs,
        }
    }

    pub fn links_lost_by(&self, member: MemberIndex) -> usize {
        self.sysplex.links_lost_by(member)
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    #[inline]
    pub fn set_now(&mut self, now: Time) {
        self.now = now;
    }

    pub fn is_running(&self) -> bool {
        self.life == GroupState::Running
    }

    pub fn is_powered(&self) -> bool {
        matches!(self.life, GroupState::Running | GroupState::Stopping)
    }

    /// For good.
    pub fn is_stopped(&self) -> bool {
        !matches!(self.life, GroupState::Running | GroupState::PoweredOff)
    }

    pub fn has_panicked(&self) -> bool {
        self.life == GroupState::Panicked
    }

    pub fn facility(&self) -> &Facility<Stored> {
        &self.facility
    }

    pub fn admin(&self) -> &AdminStructure {
        &self.admin
    }

    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    pub fn structures(&self) -> &Structures {
        &self.structures
    }

    pub fn members(&self) -> &Members {
        &self.members
    }

    pub fn sessions(&self) -> &Sessions {
        &self.sessions
    }

    pub fn contexts(&self) -> &Contexts {
        &self.contexts
    }

    pub fn units(&self) -> &Units {
        &self.units
    }

    pub fn commit_times(&self) -> CommitTimes {
        self.commit_times
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn marks(&self) -> Marks {
        self.marks
    }

    #[inline]
    pub fn effects(&mut self) -> &mut Effects {
        &mut self.effects
    }

    pub fn mark(&mut self, mark: Mark) {
        self.marks.add(mark);
    }

    pub fn publish(&mut self, kind: EventKind, subject: &str, text: String) {
        let event = self.event(kind, subject, text);
        self.publish_event(event);
    }

    pub(super) fn event(&self, kind: EventKind, subject: &str, text: String) -> Event {
        Event {
            at: self.now.since_zero(),
            kind,
            subject: subject.to_owned(),
            text,
            recovery: None,
        }
    }

    pub(super) fn publish_event(&mut self, event: Event) {
        self.journal.add(event);
        self.effects.note_change();
    }

    /// The active members with a link to a facility that is up.
    pub fn reach(&self, facility: Option<FacilityIndex>) -> IndexSet<MemberIndex> {
        self.sysplex.reach(facility, self.members.active())
    }

    /// The active members that reach the admin structure.
    pub fn linked_members(&self) -> IndexSet<MemberIndex> {
        self.reach(self.admin.placement().primary())
    }

    /// When a structure's own move and the admin structure's rebuild are both over.
    pub fn paused_until(&self, structure: StructureIndex) -> Time {
        let structure = self.facility.structure(structure);
        if structure.is_page_set() {
            return Time::default();
        }
        structure.paused_until().max(self.admin.paused_until())
    }

    pub fn known_structure(&self, name: &str) -> Result<StructureIndex, AdminError> {
        self.structures
            .named(name)
            .ok_or_else(|| AdminError::unknown("structure", name))
    }

    pub fn known_member(&self, name: &str) -> Result<MemberIndex, AdminError> {
        self.members
            .named(name)
            .ok_or_else(|| AdminError::unknown("member", name))
    }

    /// The list that a name leads to on a member, through an alias. A private queue has none until it is used.
    pub fn list_on(&self, queue: &str, member: &str) -> Option<ListIndex> {
        let member = self.members.named(member)?;
        self.objects.seen_by(self.objects.base_of(queue), member)
    }

    /// How log records name the entry with this key.
    #[inline]
    pub(super) fn address(&self, list: ListKey, key: Lrsn) -> Address {
        Address {
            structure: self.structures[list.structure].id(),
            queue: self.objects[list.index].id(),
            key,
        }
    }
}
