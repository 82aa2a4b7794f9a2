//! What DISPLAY commands and monitors read of a group beyond its public statuses.

use std::sync::Arc;

use super::{
    details::{self, AdminDetails, ConnectionDetails, LogDetails, QueueUse, StructureDetails},
    events::Events,
    status::{self, QueueStatus},
};
use crate::{
    log::error::StorageError,
    model::{definition::QueueDefinition, index::Index, name::QueueName, time::Time},
    qmgr::{
        calls::room,
        operations::statistics,
        tables::{
            members::EndedBy,
            statistics::{Activity, CommitTimes},
        },
    },
    runtime::Runtime,
};

#[derive(Clone, Copy)]
pub(crate) struct Inspector<'a>(&'a Arc<Runtime>);

impl<'a> Inspector<'a> {
    pub(super) fn of(runtime: &'a Arc<Runtime>) -> Self {
        Self(runtime)
    }

    pub fn structure_details(self, name: &str) -> Option<StructureDetails> {
        details::of_structure(&self.0.lock(), name)
    }

    pub fn admin_details(self) -> AdminDetails {
        details::of_admin(&self.0.lock())
    }

    /// A unit in doubt shows on every member, since any of them can resolve it.
    pub fn queue_use(self, queue: &str, member: &str) -> QueueUse {
        details::queue_use(&self.0.lock(), queue, member).unwrap_or_default()
    }

    /// A shared queue, or that member's private one.
    pub fn queue_on(self, queue: &str, member: &str) -> Option<QueueStatus> {
        status::of_queue(&self.0.lock(), queue, Some(member))
    }

    /// Those whose names match, on one member or on all.
    pub fn temporary_queues(
        self,
        pattern: &str,
        member: Option<&str>,
    ) -> Vec<(QueueName, QueueDefinition)> {
        details::temporary_queues(&self.0.lock(), pattern, member)
    }

    /// To how many facilities a member has lost its link.
    pub fn lost_links(self, member: &str) -> usize {
        let state = self.0.lock();
        let member = state.members().named(member);
        member.map_or(0, |member| state.links_lost_by(member))
    }

    pub fn is_quiescing(self, member: &str) -> bool {
        let state = self.0.lock();
        let members = state.members();
        members
            .named(member)
            .is_some_and(|member| members[member].is_quiescing())
    }

    pub fn connection_details(self) -> Vec<ConnectionDetails> {
        details::of_connections(&self.0.lock())
    }

    pub fn was_stopped_on_request(self, member: &str) -> bool {
        let state = self.0.lock();
        let members = state.members();
        members
            .named(member)
            .is_some_and(|member| members[member].ended_by() == Some(EndedBy::Operator))
    }

    /// Whether a member is down because it could not write its log.
    pub fn has_failed_log(self) -> bool {
        self.0
            .lock()
            .members()
            .values()
            .any(|member| member.ended_by() == Some(EndedBy::Log))
    }

    /// Reads only what happens from now on.
    pub fn later_events(self) -> Events {
        let end = self.0.lock().journal().end();
        self.events_from(end)
    }

    /// The first event has the number 0.
    pub fn events_from(self, next: u64) -> Events {
        Events::starting_at(self.0, next)
    }

    /// A queue's activity, whose counts then start afresh.
    pub fn take_activity(self, queue: &str) -> Activity {
        statistics::take_activity(&mut self.0.lock(), queue)
    }

    pub fn commit_times(self) -> CommitTimes {
        self.0.lock().commit_times()
    }

    /// What a backup of every structure would copy.
    pub fn persistent_bytes(self) -> u64 {
        let state = self.0.lock();
        let structures = state.facility().structures().values();
        structures
            .map(|structure| structure.space().used().persistent_bytes)
            .sum()
    }

    /// When a queue's oldest message was put. It may read the disk.
    pub fn oldest_put(self, queue: &str, member: &str) -> Option<Time> {
        let state = self.0.lock();
        let list = state.list_on(queue, member)?;
        let content = state.facility().list(list).oldest()?.content.clone();
        drop(state);
        Some(content.load().ok()?.put_at)
    }

    /// What a recovery of the structure would read now, its backup included. It waits for writes under way.
    pub fn bytes_to_replay(self, structure: &str) -> Result<u64, StorageError> {
        let from = self
            .0
            .lock()
            .objects()
            .catalogue()
            .structures
            .get(structure)
            .map(|point| point.replay_from);
        from.map_or(Ok(0), |from| self.0.store().bytes_from(from))
    }

    /// Blocks, to ask the disk. Another program may have filled it since the last write.
    pub fn disk_has_room(self) -> bool {
        self.0.measure_disk();
        room::disk_has_room(&self.0.lock(), 0)
    }

    /// From when until when nobody could use the structure.
    pub fn outages(self, structure: &str) -> Vec<[Time; 2]> {
        let state = self.0.lock();
        let Some(index) = state.structures().named(structure) else {
            return Vec::new();
        };
        state.structures()[index].outage().spans(state.now())
    }

    /// A queue's activity since RESET QSTATS or else since the group was opened, and when that was. With `resets`, the counts then start afresh.
    pub fn operators_activity(self, queue: &str, member: &str, resets: bool) -> (Activity, Time) {
        statistics::operators_activity(&mut self.0.lock(), queue, member, resets)
    }

    /// The end of a member's log, and what it has written since the group was opened.
    pub fn log_details(self, member: &str) -> Option<LogDetails> {
        let state = self.0.lock();
        let index = state.members().named(member)?;
        let totals = state.members()[index].log().totals();
        let store = state.store();
        drop(state);
        let (end, segments) = store.log(index.get()).position();
        Some(LogDetails {
            end,
            segments,
            bytes_written: totals.real_bytes,
        })
    }
}
