//! What DISPLAY commands show beyond the public statuses.

use std::time::Duration;

use super::{Access, Group, state::State};
use crate::{
    facility::admin::Phase,
    model::{
        name::{MemberName, QueueName},
        space::ADMIN_ENTRIES_PER_MEMBER,
    },
};

pub(crate) struct StructureDetails {
    pub failed_at: Option<Duration>,
    /// Each in the order of the members.
    pub members: Vec<StructureUser>,
}

pub(crate) struct StructureUser {
    pub name: MemberName,
    pub connected: bool,
    pub has_used: bool,
    pub data_set_bytes: u64,
}

pub(crate) struct AdminDetails {
    pub usable: bool,
    pub bytes: u64,
    pub entries: u64,
    pub units: u64,
}

/// One member's part in a queue.
#[derive(Default)]
pub(crate) struct QueueUse {
    pub input_handles: u64,
    pub output_handles: u64,
    pub uncommitted: bool,
}

/// A connection, or a prepared unit that has outlived its connection.
pub(crate) struct ConnectionDetails {
    pub number: u64,
    pub member: MemberName,
    pub unit: UnitState,
    pub xid: Option<String>,
    pub queues: Vec<(QueueName, Access)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnitState {
    None,
    Active,
    Prepared,
    Unresolved,
}

impl Group {
    pub(crate) fn structure_details(&self, name: &str) -> Option<StructureDetails> {
        let state = self.shared().lock();
        let structure = &state.structures[state.structure_named(name)?];
        let members = state.members.iter().enumerate().map(|(index, member)| StructureUser {
            name: member.name.clone(),
            connected: structure.connected.contains(index) && structure.reachable_by.contains(index),
            has_used: structure.used_by.contains(index),
            data_set_bytes: structure.space.used.data_set_bytes[index],
        });
        Some(StructureDetails { failed_at: structure.failed_at.map(|at| at.since_zero()), members: members.collect() })
    }

    pub(crate) fn admin_details(&self) -> AdminDetails {
        let state = self.shared().lock();
        AdminDetails {
            usable: state.admin.facility.is_some() && !state.admin.rebuilding,
            bytes: state.admin_bytes(),
            entries: (state.members.len() * ADMIN_ENTRIES_PER_MEMBER) as u64,
            units: state.units.iter().count() as u64,
        }
    }

    pub(crate) fn was_stopped_on_request(&self, member: &str) -> bool {
        let state = self.shared().lock();
        state.member_named(member).is_some_and(|index| state.members[index].stopped_on_request)
    }

    /// A unit in doubt shows on every member, since any of them can resolve it.
    pub(crate) fn queue_use(&self, queue: &str, member: &str) -> QueueUse {
        let state = self.shared().lock();
        let Some((queue, member)) = state.resolve(queue).ok().zip(state.member_named(member)) else {
            return QueueUse::default();
        };
        let list = state.list_key(queue);
        let own = state.handles.iter().map(|(_, handle)| handle).filter(|handle| {
            handle.list == list && handle.session.is_some_and(|session| state.sessions[session].member == member)
        });
        let count = |access| own.clone().filter(|handle| handle.access.includes(access)).count() as u64;
        let mut units = state.units.iter().filter(|(_, unit)| unit.member == member || unit.phase == Phase::InDoubt);
        let uncommitted = units.any(|(_, unit)| unit.operations.iter().any(|operation| operation.list == list));
        QueueUse { input_handles: count(Access::INPUT), output_handles: count(Access::OUTPUT), uncommitted }
    }

    pub(crate) fn connection_details(&self) -> Vec<ConnectionDetails> {
        let state = self.shared().lock();
        let live = state.sessions.iter().filter(|(_, session)| {
            !session.broken && (session.counted || session.unit.is_some() || !session.handles.is_empty())
        });
        let mut details: Vec<_> = live.map(|(index, _)| state.connection_details(index)).collect();
        for (place, (key, prepared)) in (1 << 32..).zip(state.units.prepared()) {
            if !details.iter().any(|known| known.xid.as_ref() == Some(&prepared.xid)) {
                let (member, xid) = (state.members[state.units[key].member].name.clone(), Some(prepared.xid.clone()));
                details.push(ConnectionDetails {
                    number: place,
                    member,
                    unit: UnitState::Unresolved,
                    xid,
                    queues: Vec::new(),
                });
            }
        }
        details
    }
}

impl State {
    fn connection_details(&self, index: usize) -> ConnectionDetails {
        let session = &self.sessions[index];
        let handles = session.handles.iter().map(|&handle| &self.handles[handle]);
        let queues =
            handles.filter_map(|handle| Some((self.queues.get(handle.list.queue)?.name.clone(), handle.access)));
        let prepared = session.prepared.and_then(|serial| self.units.with_serial(serial));
        ConnectionDetails {
            number: index as u64 + 1,
            member: self.members[session.member].name.clone(),
            unit: match (&session.prepared, session.unit) {
                (Some(_), _) => UnitState::Prepared,
                (None, Some(_)) => UnitState::Active,
                (None, None) => UnitState::None,
            },
            xid: prepared.and_then(|key| Some(self.units[key].prepared.as_ref()?.xid.clone())),
            queues: queues.collect(),
        }
    }
}
