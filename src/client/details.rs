//! What DISPLAY commands show beyond the public statuses.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    facility::FacilityError,
    model::{
        definition::QueueDefinition,
        index::{ContextIndex, Index, MemberIndex},
        name::{MemberName, QueueName, matches_generic},
        space::ADMIN_ENTRIES_PER_MEMBER,
        work::Requests,
    },
    qmgr::{
        Access, State,
        tables::{sessions::Program, units::Phase},
    },
};

/// Units in doubt that have no connection are numbered from here.
const FIRST_UNRESOLVED_NUMBER: u64 = 1 << 32;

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
    pub requests: Requests,
}

pub(crate) struct LogDetails {
    pub end: u64,
    pub segments: usize,
    pub bytes_written: u64,
}

/// One member's part in a queue.
#[derive(Default)]
pub(crate) struct QueueUse {
    pub input_handles: u64,
    pub output_handles: u64,
    pub uncommitted: bool,
}

/// A connection, or a unit of work that is held apart from one.
pub(crate) struct ConnectionDetails {
    pub number: u64,
    pub member: MemberName,
    pub unit: UnitState,
    pub xid: Option<String>,
    pub queues: Vec<(QueueName, Access)>,
    pub program: Option<Program>,
}

/// Whether a queue is private, and whose.
pub(super) enum Owned {
    No,
    By(MemberName),
    ByEach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnitState {
    None,
    Active,
    Prepared,
    Unresolved,
}

pub(super) fn of_structure(state: &State, name: &str) -> Option<StructureDetails> {
    let index = state.structures().named(name)?;
    let structure = state.facility().structure(index);
    let connected = structure.connected().both(structure.reachable_by());
    let members = state.members().iter().map(|(index, member)| StructureUser {
        name: member.name().clone(),
        connected: connected.contains(index),
        has_used: structure.used_by().contains(index),
        data_set_bytes: structure.space().used().data_set_bytes[index.get()],
    });
    let failed_at = state.structures()[index]
        .failed_at()
        .map(|at| at.since_zero());
    Some(StructureDetails {
        failed_at,
        members: members.collect(),
    })
}

pub(super) fn of_admin(state: &State) -> AdminDetails {
    let admin = state.admin();
    AdminDetails {
        usable: admin.placement().primary().is_some() && !admin.is_lost(),
        bytes: admin.bytes(),
        entries: (state.members().len() * ADMIN_ENTRIES_PER_MEMBER) as u64,
        units: state.units().len() as u64,
        requests: admin.requests(),
    }
}

pub(super) fn queue_use(state: &State, queue: &str, member: &str) -> Option<QueueUse> {
    let list = state.facility().list_key(state.list_on(queue, member)?);
    let member = state.members().named(member)?;
    let mut used = QueueUse::default();
    for handle in state.sessions().open_handles() {
        if handle.list() == list && handle.port().member == member {
            used.input_handles += u64::from(handle.access().is_consumers());
            used.output_handles += u64::from(handle.access().includes(Access::OUTPUT));
        }
    }
    for (_, unit) in state.units().iter() {
        if unit.member() == member || unit.phase() == Phase::InDoubt {
            used.uncommitted |= unit
                .operations()
                .iter()
                .any(|operation| operation.entry.list == list);
        }
    }
    Some(used)
}

pub(super) fn owner_of(state: &State, queue: &str) -> Owned {
    let objects = state.objects();
    if objects.shared(queue).is_some() {
        return Owned::No;
    }
    let queue = objects.base_of(queue);
    let remote = objects.layout().remotes.get(queue);
    let queue = remote.map_or(queue, |remote| remote.transmission_queue());
    let temporary = || Some(objects[*objects.named(queue).first()?].definition());
    match objects.layout().queues.get(queue).or_else(temporary) {
        Some(definition) if definition.structure().is_none() => {
            definition.member.clone().map_or(Owned::ByEach, Owned::By)
        }
        _ => Owned::No,
    }
}

/// Those whose names match, on one member or on all.
pub(super) fn temporary_queues(
    state: &State,
    pattern: &str,
    member: Option<&str>,
) -> Vec<(QueueName, QueueDefinition)> {
    let mut found = Vec::new();
    for (index, own) in state.members().iter() {
        let page_set = state.structures().page_set(index);
        let Some(page_set) =
            page_set.filter(|_| member.is_none_or(|member| **own.name() == *member))
        else {
            continue;
        };
        for &list in state.facility().structure(page_set).lists() {
            let queue = &state.objects()[list];
            if queue.creator().is_some() && matches_generic(pattern, queue.name()) {
                found.push((queue.name().clone(), queue.definition().clone()));
            }
        }
    }
    found
}

/// In order of number.
pub(super) fn of_connections(state: &State) -> Vec<ConnectionDetails> {
    let mut connections = BTreeMap::new();
    for (index, context) in state.contexts().iter() {
        if let Ok(member) = context.member()
            && context.unit().is_some()
        {
            connections.insert(index, of_context(state, index, member));
        }
    }
    for (_, session) in state
        .sessions()
        .iter()
        .filter(|(_, session)| !session.is_broken())
    {
        let mut details = of_context(state, session.context(), session.member());
        details.program = session.program().cloned();
        for &handle in session.handles() {
            let handle = &state.sessions()[handle];
            let is_deleted = state.facility().check(handle.port()) == Err(FacilityError::Deleted);
            let queue = state
                .objects()
                .queues()
                .get(handle.list().index)
                .filter(|_| !is_deleted);
            details
                .queues
                .extend(queue.map(|queue| (queue.name().clone(), handle.access())));
        }
        connections.insert(session.context(), details);
    }
    let mut connections: Vec<_> = connections.into_values().collect();
    for (number, (unit, prepared)) in (FIRST_UNRESOLVED_NUMBER..).zip(state.units().prepared()) {
        if !connections
            .iter()
            .any(|connection| connection.xid.as_ref() == Some(&prepared.xid))
        {
            connections.push(ConnectionDetails {
                number,
                member: state.members()[state.units()[unit].member()].name().clone(),
                unit: UnitState::Unresolved,
                xid: Some(prepared.xid.clone()),
                queues: Vec::new(),
                program: None,
            });
        }
    }
    connections
}

fn of_context(state: &State, index: ContextIndex, member: MemberIndex) -> ConnectionDetails {
    let context = &state.contexts()[index];
    let prepared = context.prepared().and_then(|serial| {
        state
            .units()
            .prepared()
            .find(|(_, unit)| unit.serial == serial)
    });
    ConnectionDetails {
        number: index.get() as u64 + 1,
        member: state.members()[member].name().clone(),
        unit: match (context.prepared(), context.unit()) {
            (Some(_), _) => UnitState::Prepared,
            (None, Some(_)) => UnitState::Active,
            (None, None) => UnitState::None,
        },
        xid: prepared.map(|(_, prepared)| prepared.xid.clone()),
        queues: Vec::new(),
        program: None,
    }
}
