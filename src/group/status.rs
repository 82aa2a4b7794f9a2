//! The state of a group's members, structures and queues, as DISPLAY commands would show it.

use std::time::Duration;

use super::{
    AdminError, Backup, Group,
    state::{Life, Member, State},
};
use crate::{
    facility::entry::Hold,
    model::name::{FacilityName, MemberName, QueueName, StructureName},
};

/// A member, at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemberStatus {
    /// Its name.
    pub name: MemberName,
    /// Whether it is running.
    pub active: bool,
    /// Whether it is running and can reach the admin structure.
    pub linked: bool,
    /// How many connections it has.
    pub connections: usize,
}

/// Whether a structure has its contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StructureState {
    /// It has.
    Active,
    /// It is recoverable, and waits for a recovery or a purge.
    Failed,
    /// A recovery is under way.
    Recovering,
    /// It is not recoverable, and is about to be back, empty.
    Reallocating,
}

/// A structure, at one moment.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StructureStatus {
    /// Its name.
    pub name: StructureName,
    /// Whether it has its contents.
    pub state: StructureState,
    /// Whether some active member could open a queue on it without waiting.
    pub available: bool,
    /// For how long, since the group was opened, none could.
    pub outage: Duration,
    /// The same, had modelled recoveries read the logs in parallel and not one after another.
    pub fastest_outage: Duration,
    /// The facilities that hold it: two while it is duplexed, and none if none can take it.
    pub facilities: Vec<FacilityName>,
    /// Its size.
    pub bytes: u64,
    /// How many entries it has. Each message takes one.
    pub entries: u64,
    /// How many are in use.
    pub entries_used: u64,
    /// How many 256-byte elements it has.
    pub elements: u64,
    /// How many are in use.
    pub elements_used: u64,
    /// The share in use of entries or of elements, whichever is greater.
    pub fullness: f64,
    /// The space that offloaded messages take in the members' data sets.
    pub data_set_bytes: u64,
    /// The members whose data sets have failed.
    pub failed_data_sets: Vec<MemberName>,
    /// Whether a backup is under way.
    pub backing_up: bool,
    /// The backup that a recovery would start from.
    pub backup: Option<Backup>,
}

/// A queue, at one moment, across the whole group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueStatus {
    /// Its name, after any alias.
    pub name: QueueName,
    /// CURDEPTH. It counts uncommitted puts and undiscarded expired messages, and leaves out uncommitted gets.
    pub depth: u64,
    /// The greatest depth that a put has left it at since the group was opened.
    pub peak_depth: u64,
    /// Puts in units of work that are not finished.
    pub uncommitted_puts: u32,
    /// Gets in units of work that are not finished.
    pub uncommitted_gets: u32,
    /// Messages locked by a browse.
    pub locked: u32,
    /// Handles open for input.
    pub input_handles: u32,
    /// Handles open for output.
    pub output_handles: u32,
    /// Gets and browses that are waiting.
    pub waiting: usize,
}

impl Group {
    /// Every member, in the order that they were defined.
    pub fn members(&self) -> Vec<MemberStatus> {
        let state = self.shared().lock();
        let linked = state.reach(state.admin.facility);
        let status = |(index, member): (usize, &Member)| MemberStatus {
            name: member.name.clone(),
            active: member.is_active(),
            linked: linked.contains(index),
            connections: member.connections,
        };
        state.members.iter().enumerate().map(status).collect()
    }

    /// Every structure, in order of name.
    pub fn structures(&self) -> Vec<StructureStatus> {
        let state = self.shared().lock();
        let mut statuses: Vec<_> = state.structures.iter().map(|(index, _)| state.structure_status(index)).collect();
        statuses.sort_by(|a, b| a.name.cmp(&b.name));
        statuses
    }

    /// The structure of that name.
    ///
    /// # Errors
    /// If there is none.
    pub fn structure(&self, name: &str) -> Result<StructureStatus, AdminError> {
        let state = self.shared().lock();
        Ok(state.structure_status(state.known_structure(name)?))
    }

    /// The queue that `name` opens. While its structure is failed it shows as empty.
    ///
    /// # Errors
    /// If there is none.
    pub fn queue(&self, name: &str) -> Result<QueueStatus, AdminError> {
        let state = self.shared().lock();
        let queue = &state.queues[state.resolve(name).map_err(|_| AdminError::unknown("queue", name))?];
        Ok(QueueStatus {
            name: queue.name.clone(),
            depth: queue.list.depth(),
            peak_depth: queue.peak_depth,
            uncommitted_puts: queue.list.count(Hold::UncommittedPut),
            uncommitted_gets: queue.list.count(Hold::UncommittedGet),
            locked: queue.list.count(Hold::Locked),
            input_handles: queue.opens.input,
            output_handles: queue.opens.output,
            waiting: queue.waiters.len(),
        })
    }

    /// Waits until no recovery, re-creation or rebuild is under way, a peer's included. Whatever needs an operator
    /// or a restart stays as it is.
    pub async fn recoveries_finished(&self) {
        self.shared().until(|state| (state.stopped || !state.is_recovering()).then_some(())).await;
    }

    /// Waits for the commits whose callers have gone.
    pub(crate) async fn commits_finished(&self) {
        self.shared().commits_finished().await;
    }

    /// Starts every queue's peak and every structure's outage afresh, and marks the place in the logs.
    pub(crate) fn reset_statistics(&self) {
        let mut state = self.shared().lock();
        let now = state.now;
        state.sequence.end_stretch();
        state.queues.iter_mut().for_each(|(_, queue)| queue.peak_depth = queue.list.depth());
        for (_, structure) in &mut state.structures {
            structure.outage.start_afresh(now);
        }
    }
}

impl State {
    fn is_recovering(&self) -> bool {
        let has_peer = !self.reach(self.admin.facility).is_empty();
        has_peer && self.members.iter().any(|member| matches!(member.life, Life::Failed))
            || self.admin.is_being_rebuilt()
            || self.structures.iter().any(|(_, structure)| {
                matches!(structure.state, StructureState::Recovering | StructureState::Reallocating)
                    || structure.paused_until > self.now
            })
    }

    fn structure_status(&self, index: usize) -> StructureStatus {
        let (structure, space) = (&self.structures[index], &self.structures[index].space);
        let backup = self.catalogue.structures.get(&structure.name).and_then(|lineage| lineage.backup.as_ref());
        StructureStatus {
            name: structure.name.clone(),
            state: structure.state,
            available: structure.outage.is_over(),
            outage: structure.outage.total(self.now),
            fastest_outage: structure.outage.fastest(self.now),
            facilities: structure
                .placement
                .facilities()
                .map(|facility| self.facilities[facility].name.clone())
                .collect(),
            bytes: space.bytes,
            entries: space.capacity.entries,
            entries_used: space.used.room.entries,
            elements: space.capacity.elements,
            elements_used: space.used.room.elements,
            fullness: space.fullness(),
            data_set_bytes: space.used.data_set_bytes.iter().sum(),
            failed_data_sets: space.failed_data_sets.iter().map(|member| self.members[member].name.clone()).collect(),
            backing_up: structure.backing_up,
            backup: backup.map(|record| self.backup_of(&structure.name, record)),
        }
    }
}
