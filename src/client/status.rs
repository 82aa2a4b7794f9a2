//! The state of a group's members, structures and queues, as DISPLAY commands would show it.

use std::time::Duration;

use crate::{
    facility::Hold,
    model::{
        definition::QueueDefinition,
        index::StructureIndex,
        log_buffer::LOG_PAGE_BYTES,
        name::{FacilityName, MemberName, QueueName, StructureName},
        work::Requests,
    },
    qmgr::{
        Backup, State, StructureState,
        operations::backup,
        tables::units::{OperationKind, Phase},
    },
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
    /// What it has written to its log since the group was opened, if the group is simulated.
    pub log_writes: Option<LogWrites>,
}

/// The writes to a member's log on modelled hardware, as SMF's QJST section counts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogWrites {
    /// How many there were.
    pub count: u64,
    /// What they wrote, in whole pages of 4 KiB. A page that is written again counts again.
    pub bytes: u64,
    /// How long they took together.
    pub time: Duration,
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
    /// The requests that members have sent to it since the group was opened.
    pub requests: Requests,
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

/// A prepared unit of work. Its messages stay locked, through any failure, until it is resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InDoubt {
    /// The name that it was prepared under.
    pub xid: String,
    /// The member that prepared it.
    pub member: MemberName,
    /// How many puts it holds.
    pub puts: usize,
    /// How many gets it holds.
    pub gets: usize,
}

pub(super) fn of_members(state: &State, is_simulated: bool) -> Vec<MemberStatus> {
    let linked = state.linked_members();
    let mut statuses = Vec::new();
    for (index, member) in state.members().iter() {
        let totals = member.log().totals();
        let log_writes = LogWrites {
            count: totals.writes,
            bytes: totals.pages * LOG_PAGE_BYTES,
            time: Duration::from_nanos(totals.writing_nanos),
        };
        statuses.push(MemberStatus {
            name: member.name().clone(),
            active: member.is_active(),
            linked: linked.contains(index),
            connections: member.connections(),
            log_writes: is_simulated.then_some(log_writes),
        });
    }
    statuses
}

pub(super) fn of_structure(state: &State, index: StructureIndex) -> StructureStatus {
    let known = &state.structures()[index];
    let structure = state.facility().structure(index);
    let space = structure.space();
    let record = state
        .objects()
        .catalogue()
        .structures
        .get(known.name())
        .and_then(|point| point.backup.as_ref());
    let facilities = structure
        .placement()
        .copies()
        .map(|facility| state.objects().facility_name(facility));
    let failed_data_sets = space
        .failed_data_sets()
        .iter()
        .map(|member| state.members()[member].name());
    StructureStatus {
        name: known.name().clone(),
        state: known.state(),
        available: known.outage().is_over(),
        outage: known.outage().total(state.now()),
        fastest_outage: known.outage().fastest(state.now()),
        facilities: facilities.cloned().collect(),
        bytes: space.bytes(),
        entries: space.capacity().entries,
        entries_used: space.used().room.entries,
        elements: space.capacity().elements,
        elements_used: space.used().room.elements,
        fullness: space.fullness(),
        data_set_bytes: space.used().data_set_bytes.iter().sum(),
        failed_data_sets: failed_data_sets.cloned().collect(),
        backing_up: state.structures().is_backing_up(index),
        backup: record.map(|record| backup::described(state, known.name(), record)),
        requests: structure.requests(),
    }
}

/// Of the private queues of that name, only `member`'s counts if one is given.
pub(super) fn of_queue(state: &State, name: &str, member: Option<&str>) -> Option<QueueStatus> {
    let name = state.objects().base_of(name);
    let mut lists = state.objects().named(name);
    if let Some(member) = member {
        lists.retain(|list| state.list_on(name, member) == Some(*list));
    }
    let is_private = |queue: &QueueDefinition| match member {
        Some(member) => queue.is_private_on(member),
        None => queue.structure().is_none(),
    };
    if lists.is_empty()
        && !state
            .objects()
            .layout()
            .queues
            .get(name)
            .is_some_and(is_private)
    {
        return None;
    }
    let mut status = QueueStatus {
        name: name.parse().ok()?,
        depth: 0,
        peak_depth: 0,
        uncommitted_puts: 0,
        uncommitted_gets: 0,
        locked: 0,
        input_handles: 0,
        output_handles: 0,
        waiting: 0,
    };
    for index in lists {
        let queue = &state.objects()[index];
        let header = state.facility().header(index);
        let list = header.list();
        status.depth += list.depth();
        status.peak_depth += queue.peak_depth();
        status.uncommitted_puts += list.count(Hold::UncommittedPut);
        status.uncommitted_gets += list.count(Hold::UncommittedGet);
        status.locked += list.count(Hold::Locked);
        status.input_handles += queue.opens().input;
        status.output_handles += queue.opens().output;
        status.waiting += header.waiting();
    }
    Some(status)
}

pub(super) fn in_doubt(state: &State) -> Vec<InDoubt> {
    let mut in_doubt = Vec::new();
    for (index, prepared) in state.units().prepared() {
        let unit = &state.units()[index];
        if unit.phase() == Phase::Preparing {
            continue;
        }
        let operations = unit.operations();
        let puts = operations
            .iter()
            .filter(|operation| operation.kind == OperationKind::Put)
            .count();
        in_doubt.push(InDoubt {
            xid: prepared.xid.clone(),
            member: state.members()[unit.member()].name().clone(),
            puts,
            gets: operations.len() - puts,
        });
    }
    in_doubt
}
