//! Everything that a running group knows, and how it takes on a catalogue's definitions.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    task::Waker,
};

use rustc_hash::FxHashMap;
use slab::Slab;

use super::{
    StructureState,
    bulk::ReplayForecast,
    commit::Appended,
    event::Journal,
    outage::Outage,
    probe::Marks,
    self_check::SelfCheck,
    sequence::Sequence,
    session::{Handle, Session},
    shared::{Effects, Job},
    statistics::{Activity, CommitTimes},
    stored::Stored,
    topology::{AdminStructure, Facility, Placement},
    waiters::Waiters,
};
use crate::{
    facility::{
        admin::{ListKey, Units},
        list::List,
        space::{Space, Usage},
    },
    log::{catalogue::Catalogue, error::StorageError, record::Draft, store::Store},
    model::{
        cost::{Costs, LogVolume},
        definition::{QueueDefinition, StructureDefinition},
        id::{IdStem, IndexSet, Lrsn, QueueId, StructureId},
        name::{MemberName, QueueName, StructureName},
        time::Time,
    },
};

pub(super) struct State {
    /// When the lock was taken.
    pub now: Time,
    pub store: Arc<Store>,
    pub catalogue: Arc<Catalogue>,
    pub stem: IdStem,
    pub sequence: Sequence,
    /// What pauses cost. All zero on the live platform.
    pub costs: Costs,
    /// False from a power loss until the directory has been opened again.
    pub powered: bool,
    /// For good.
    pub stopped: bool,
    /// A panic may have left the state half changed, so nothing relies on it any more.
    pub panicked: bool,
    /// Set if the state is checked after each turn at the lock.
    pub self_check: Option<SelfCheck>,

    pub members: Vec<Member>,
    pub facilities: Vec<Facility>,
    pub admin: AdminStructure,
    pub structures: Slab<Structure>,
    pub queues: Slab<QueueState>,
    pub queues_by_name: FxHashMap<QueueName, usize>,
    pub units: Units,
    pub sessions: Slab<Session>,
    pub handles: Slab<Handle>,

    pub disk: DiskRoom,
    /// The memory that queued messages may take.
    pub memory_limit: Option<u64>,
    pub commit_times: CommitTimes,
    /// The EXPRYINT that a task is keeping to.
    pub expiry_scan: Option<u32>,
    pub log_written: LogWritten,
    /// Set while a forecast carries messages in bulk and keeps the account of the logs.
    pub forecast: Option<ReplayForecast>,
    pub connections_made: usize,
    pub journal: Journal,
    pub marks: Marks,
    pub watchers: Vec<Waker>,
    pub forces_are_watched: bool,
    pub effects: Effects,
    /// Members, structures and lists draw their epochs from one count, so a stale key never matches by chance.
    epochs: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct MemberKey {
    pub index: usize,
    pub epoch: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct StructureKey {
    pub index: usize,
    pub epoch: u64,
}

pub(super) struct Member {
    pub name: MemberName,
    /// Of its latest start.
    pub epoch: u64,
    pub life: Life,
    pub connections: usize,
    /// It is down because an operator stopped it.
    pub stopped_on_request: bool,
    /// It is down because it could not write its log.
    pub log_failed: bool,
    /// The facilities that it has no link to.
    pub cut_from: IndexSet,
    /// Appended, and waiting for its writer.
    pub unwritten: Vec<Draft>,
    /// Appended and not yet applied, in order of LRSN.
    pub unforced: VecDeque<Appended>,
    /// Among `unwritten`: appends that only move messages between a forecast and the engine, and so cost nothing.
    pub unpriced: Vec<Lrsn>,
    /// What it has logged for the queues' own work, in z/OS's bytes.
    pub work_logged: u64,
    pub idle_writer: Option<Waker>,
}

#[derive(Clone, Debug)]
pub(super) enum Life {
    Active,
    /// Fenced. Its log has yet to decide its last commits.
    Failed,
    /// As `Failed`, and the last try to seal its log gave this.
    Unsealed(StorageError),
    /// Down, with nothing left to recover.
    Stopped,
}

pub(super) struct Structure {
    pub name: StructureName,
    pub id: StructureId,
    pub definition: StructureDefinition,
    pub epoch: u64,
    pub state: StructureState,
    pub space: Space,
    /// The part of its space that a forecast's messages take.
    pub bulk: Usage,
    pub queues: Vec<usize>,
    pub placement: Placement,
    /// The active members that can reach both it and the admin structure.
    pub reachable_by: IndexSet,
    /// The members that have opened a queue on it since they started, and those that ever have.
    pub connected: IndexSet,
    pub used_by: IndexSet,
    pub paused_until: Time,
    pub backing_up: bool,
    /// A catalogue write that concerns it is under way.
    pub frozen: bool,
    pub monitored: bool,
    /// No automatic recovery, because the last one met damage or the group was opened without.
    pub awaits_operator: bool,
    /// What it held when it failed, until it is usable again.
    pub lost: Usage,
    /// It has not been usable since the group was opened, so `lost` says nothing.
    pub never_seen: bool,
    /// In-doubt units decided while a recovery was reading, by the LRSN of their prepare.
    pub resolved_meanwhile: BTreeMap<Lrsn, bool>,
    pub failed_at: Option<Time>,
    pub outage: Outage,
    /// It has been made anew, which is announced once a member can use it.
    pub recreated: bool,
    /// No facility can take it, and that has been announced.
    pub unplaced: bool,
}

pub(super) struct QueueState {
    pub name: QueueName,
    pub id: QueueId,
    pub definition: QueueDefinition,
    pub structure: usize,
    /// Of its list. Handles and units of an earlier epoch no longer touch it.
    pub epoch: u64,
    pub list: List<Stored>,
    pub opens: Opens,
    pub waiters: Waiters,
    /// The entries that are locked while their messages are read from the log.
    pub being_read: u32,
    /// A catalogue write that needs it empty is under way.
    pub frozen: bool,
    pub peak_depth: u64,
    /// Nothing on it expires before this.
    pub soonest_expiry: Time,
    pub activity: Activity,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Opens {
    pub all: u32,
    pub input: u32,
    pub output: u32,
    pub exclusive: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct DiskRoom {
    /// As last measured, less what has been written since.
    pub free_bytes: u64,
    /// What the open and appended units will take.
    pub promised_bytes: u64,
    /// What the logs may take beyond their records, and a new copy of the catalogue.
    pub slack_bytes: u64,
}

/// All that the logs have been given since the group was opened.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LogWritten {
    pub bytes: u64,
    pub volume: LogVolume,
}

impl State {
    /// A group whose members have not started, and which has not taken on its definitions yet.
    pub fn new(store: Arc<Store>, catalogue: Catalogue, costs: Costs) -> Self {
        Self {
            now: Time::default(),
            store,
            stem: IdStem::of(&catalogue.group),
            sequence: Sequence::for_opening(catalogue.openings + 1),
            costs,
            powered: true,
            stopped: false,
            panicked: false,
            self_check: None,
            members: catalogue.members.iter().cloned().map(Member::stopped).collect(),
            facilities: catalogue.layout.facilities.iter().map(Facility::new).collect(),
            admin: AdminStructure::default(),
            structures: Slab::new(),
            queues: Slab::new(),
            queues_by_name: FxHashMap::default(),
            units: Units::default(),
            sessions: Slab::new(),
            handles: Slab::new(),
            disk: DiskRoom::default(),
            memory_limit: None,
            commit_times: CommitTimes::default(),
            expiry_scan: None,
            log_written: LogWritten::default(),
            forecast: None,
            connections_made: 0,
            journal: Journal::default(),
            marks: Marks::default(),
            watchers: Vec::new(),
            forces_are_watched: false,
            effects: Effects::default(),
            epochs: 0,
            catalogue: Arc::new(catalogue),
        }
    }

    pub fn next_epoch(&mut self) -> u64 {
        self.epochs += 1;
        self.epochs
    }

    /// Has everyone in [`Shared::until`](super::shared::Shared::until) look again.
    pub fn changed(&mut self) {
        self.forces_are_watched = false;
        self.effects.wakers.extend(self.watchers.drain(..));
    }

    pub fn member_named(&self, name: &str) -> Option<usize> {
        self.members.iter().position(|member| *member.name == *name)
    }

    pub fn member_key(&self, index: usize) -> MemberKey {
        MemberKey { index, epoch: self.members[index].epoch }
    }

    pub fn is_running(&self, member: MemberKey) -> bool {
        self.members[member.index].is_active() && self.members[member.index].epoch == member.epoch
    }

    pub fn active_members(&self) -> IndexSet {
        (0..self.members.len()).filter(|&index| self.members[index].is_active()).collect()
    }

    pub fn structure_named(&self, name: &str) -> Option<usize> {
        self.structures.iter().find(|(_, structure)| *structure.name == *name).map(|(index, _)| index)
    }

    pub fn structure_key(&self, index: usize) -> StructureKey {
        StructureKey { index, epoch: self.structures[index].epoch }
    }

    pub fn structure_indices(&self) -> IndexSet {
        self.structures.iter().map(|(index, _)| index).collect()
    }

    /// The structure, unless it has failed or gone since the key was made.
    pub fn current_structure(&mut self, key: StructureKey) -> Option<&mut Structure> {
        self.structures.get_mut(key.index).filter(|structure| structure.epoch == key.epoch)
    }

    pub fn list_key(&self, queue: usize) -> ListKey {
        ListKey { queue, epoch: self.queues[queue].epoch }
    }

    /// The queue, unless its list has been lost or replaced since the key was made.
    pub fn current_queue(&mut self, key: ListKey) -> Option<&mut QueueState> {
        self.queues.get_mut(key.queue).filter(|queue| queue.epoch == key.epoch)
    }

    /// Gives a queue an empty list in a new epoch. The caller accounts for the old one and has it freed.
    pub fn replace_list(&mut self, index: usize) -> List<Stored> {
        self.rouse_all(index);
        let (epoch, stem) = (self.next_epoch(), self.stem);
        let queue = &mut self.queues[index];
        queue.epoch = epoch;
        queue.opens = Opens::default();
        queue.being_read = 0;
        std::mem::replace(&mut queue.list, List::new(queue.definition.indxtype, stem))
    }

    /// Makes the structures and queues match a catalogue that is now durable.
    pub fn adopt(&mut self, catalogue: Arc<Catalogue>) {
        let redefined = catalogue.layout != self.catalogue.layout;
        let has_structure = |queue: &QueueState| catalogue.layout.structure_of(&queue.name).is_some();
        let outdated =
            |queue: &QueueState| catalogue.queues.get(&queue.name) != Some(&queue.id) || !has_structure(queue);
        let gone: Vec<_> = self.queues.iter().filter(|(_, queue)| outdated(queue)).map(|(index, _)| index).collect();
        gone.into_iter().for_each(|index| self.remove_queue(index));

        self.structures.retain(|_, structure| catalogue.structures.contains_key(&structure.name));
        for (name, definition) in &catalogue.layout.structures {
            self.adopt_structure(name, catalogue.structures[name].id, definition);
        }
        for (name, definition) in &catalogue.layout.queues {
            match self.queues_by_name.get(name) {
                Some(_) if !redefined => {}
                Some(&index) => {
                    self.queues[index].list.set_index_type(definition.indxtype);
                    self.queues[index].definition.clone_from(definition);
                    // An inhibit, on the queue or on an alias of it, ends a wait.
                    self.rouse_all(index);
                }
                None => self.add_queue(name, catalogue.queues[name], definition),
            }
        }
        self.catalogue = catalogue;
    }

    /// A scan appends to the logs, so none may start before the opening is counted.
    pub fn follow_expiry_interval(&mut self) {
        let scan = self.catalogue.layout.qmgr.expryint;
        if std::mem::replace(&mut self.expiry_scan, scan) != scan {
            self.effects.jobs.extend(scan.map(Job::ScanForExpiry));
        }
    }

    fn adopt_structure(&mut self, name: &StructureName, id: StructureId, definition: &StructureDefinition) {
        let epoch = self.next_epoch();
        let Some(index) = self.structure_named(name) else {
            let space = Space::new(definition.starting_size(), self.costs.control_storage);
            self.structures.insert(Structure::new(name.clone(), id, definition.clone(), space, epoch));
            return;
        };
        let structure = &mut self.structures[index];
        if structure.id != id {
            // No record names the new id, so there is nothing to recover.
            (structure.id, structure.epoch, structure.monitored) = (id, epoch, false);
            structure.become_usable();
        }
        if (definition.size, definition.initsize) != (structure.definition.size, structure.definition.initsize) {
            structure.space.reallocate(definition.starting_size());
        }
        structure.definition.clone_from(definition);
    }

    /// A private queue, or one whose structure is not defined, stays only in the catalogue.
    fn add_queue(&mut self, name: &QueueName, id: QueueId, definition: &QueueDefinition) {
        let Some(structure) = definition.structure().and_then(|name| self.structure_named(name)) else { return };
        let queue = QueueState {
            name: name.clone(),
            id,
            definition: definition.clone(),
            structure,
            epoch: self.next_epoch(),
            list: List::new(definition.indxtype, self.stem),
            opens: Opens::default(),
            waiters: Waiters::default(),
            being_read: 0,
            frozen: false,
            peak_depth: 0,
            soonest_expiry: Time::NEVER,
            activity: Activity::default(),
        };
        let index = self.queues.insert(queue);
        self.structures[structure].queues.push(index);
        self.queues_by_name.insert(name.clone(), index);
    }

    fn remove_queue(&mut self, index: usize) {
        let list = self.replace_list(index);
        let queue = self.queues.remove(index);
        self.queues_by_name.remove(&queue.name);
        let structure = &mut self.structures[queue.structure];
        structure.queues.retain(|&other| other != index);
        list.entries().for_each(|(_, entry)| structure.space.used.subtract(entry));
        self.effects.jobs.push(Job::Discard(vec![list]));
    }
}

impl Member {
    fn stopped(name: MemberName) -> Self {
        let (cut_from, unwritten, unforced) = (IndexSet::default(), Vec::new(), VecDeque::new());
        Self {
            name,
            epoch: 0,
            life: Life::Stopped,
            connections: 0,
            stopped_on_request: false,
            log_failed: false,
            cut_from,
            unwritten,
            unforced,
            unpriced: Vec::new(),
            work_logged: 0,
            idle_writer: None,
        }
    }

    pub fn is_active(&self) -> bool {
        matches!(self.life, Life::Active)
    }
}

impl Structure {
    fn new(name: StructureName, id: StructureId, definition: StructureDefinition, space: Space, epoch: u64) -> Self {
        Self {
            name,
            id,
            space,
            bulk: Usage::default(),
            definition,
            epoch,
            state: StructureState::Active,
            queues: Vec::new(),
            placement: Placement::default(),
            reachable_by: IndexSet::default(),
            connected: IndexSet::default(),
            used_by: IndexSet::default(),
            paused_until: Time::default(),
            backing_up: false,
            frozen: false,
            monitored: false,
            awaits_operator: false,
            lost: Usage::default(),
            never_seen: false,
            resolved_meanwhile: BTreeMap::new(),
            failed_at: None,
            outage: Outage::default(),
            recreated: false,
            unplaced: false,
        }
    }

    pub fn become_usable(&mut self) {
        (self.state, self.awaits_operator, self.lost) = (StructureState::Active, false, Usage::default());
        self.never_seen = false;
        self.resolved_meanwhile.clear();
    }
}
