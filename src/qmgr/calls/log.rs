//! Appending to a member's log.
//!
//! A unit in flight is backed out the moment its member is fenced or one of its structures fails, under the same lock
//! as these steps. So the check of the epochs, the LRSN and the append are one step.

use std::{sync::Arc, task::Waker};

use crate::{
    log::record::{PendingRecord, Record},
    model::{
        id::Lrsn,
        index::{MemberIndex, UnitIndex},
        message::Envelope,
        work::Work,
    },
    qmgr::{
        state::State,
        stored::{Stored, put_record},
        tables::{
            log_queue::{Append, Buffering, Force},
            units::{OperationKind, Phase},
        },
    },
};

pub(crate) type NewRecord = Record<Arc<Envelope>>;

/// Models z/OS's logging of a message during its put. The real record waits for the commit.
#[inline]
pub(super) fn buffer_put(state: &mut State, member: MemberIndex, length: u32, work: &mut Work) {
    let log = state.members.log_mut(member);
    let backlog = log.buffer_put(length, &state.costs.log_limits);
    work.log_backlog_bytes = backlog.try_into().unwrap_or(u32::MAX);
    if let Some(writer) = log.take_writer_if_needed(&state.costs.log_limits) {
        state.effects.wake(writer);
    }
}

/// Appends a unit's persistent operations, and its prepare record if it has been named for one.
#[inline]
pub(super) fn append_unit(state: &mut State, index: UnitIndex, waker: &Waker) -> Force {
    let lrsn = state.sequence.next_lrsn(state.now);
    let unit = &state.units[index];
    let member = unit.member();
    let prepared = unit.prepared().is_some();
    for operation in unit
        .operations()
        .iter()
        .filter(|operation| operation.persistent)
    {
        let list = operation.entry.list;
        let sealed = state.facility.structure(list.structure).policy().encrypt;
        let address = state.address(list, state.facility.entry(operation.entry).key);
        let entry = state.facility.entry_mut(operation.entry);
        let record = match (operation.kind, &entry.content) {
            (OperationKind::Put, Stored::InMemory { envelope, .. }) => {
                entry.logged = lrsn;
                Record::Put(put_record(entry, address, sealed), Arc::clone(envelope))
            }
            (OperationKind::Put, Stored::InLog(..)) => {
                unreachable!("a put is in memory until it is logged")
            }
            (OperationKind::Get, _) => Record::Removal(address),
        };
        state.members.log_mut(member).push_record(PendingRecord {
            lrsn,
            prepared,
            last: false,
            record,
        });
    }
    if let Some(named) = unit.prepared() {
        assert_eq!(
            named.logged,
            Some(lrsn),
            "a prepared unit knows where its records are"
        );
        let record = Record::Prepare {
            xid: named.xid.clone(),
        };
        state.members.log_mut(member).push_record(PendingRecord {
            lrsn,
            prepared,
            last: false,
            record,
        });
    }
    state.units.set_phase(
        index,
        if prepared {
            Phase::Preparing
        } else {
            Phase::Committing
        },
    );
    let append = Append::new(lrsn, state.now, Some(index), Some(waker.clone()));
    close_append(state, member, append, Buffering::AllButPuts)
}

/// Appends records that stand or fall together, to the log of an active member. There must be at least one.
pub(in crate::qmgr) fn append(
    state: &mut State,
    member: MemberIndex,
    records: Vec<NewRecord>,
) -> Force {
    append_as(state, member, records, None, Buffering::Everything)
}

/// As [`append`]. The records may decide a unit.
pub(in crate::qmgr) fn append_as(
    state: &mut State,
    member: MemberIndex,
    records: Vec<NewRecord>,
    unit: Option<UnitIndex>,
    buffering: Buffering,
) -> Force {
    let lrsn = state.sequence.next_lrsn(state.now);
    for record in records {
        state.members.log_mut(member).push_record(PendingRecord {
            lrsn,
            prepared: false,
            last: false,
            record,
        });
    }
    close_append(
        state,
        member,
        Append::new(lrsn, state.now, unit, None),
        buffering,
    )
}

#[inline]
fn close_append(
    state: &mut State,
    member: MemberIndex,
    append: Append,
    buffering: Buffering,
) -> Force {
    assert!(
        append.lrsn.opening() <= state.objects.catalogue().openings,
        "an opening is counted before it appends"
    );
    assert!(
        state.members.active().contains(member),
        "only an active member appends"
    );
    let log = state.members.log_mut(member);
    let force = log.close_append(member, append, buffering, &state.costs.log_limits);
    if let Some(writer) = log.take_writer_if_needed(&state.costs.log_limits) {
        state.effects.wake(writer);
    }
    force
}

/// Has `waker` woken once the force has an outcome, if it has none yet.
pub(crate) fn wake_after(state: &mut State, force: &Force, waker: &Waker) {
    state
        .members
        .log_mut(force.member())
        .wake_after(force, waker);
}

/// The first record of any unit that is appended and not yet applied, in-doubt ones too; else the next LRSN.
pub(in crate::qmgr) fn oldest_unapplied(state: &State) -> Lrsn {
    let unforced = state
        .members
        .values()
        .filter_map(|member| member.log().unforced().front());
    let in_doubt = state
        .units
        .prepared()
        .filter_map(|(_, prepared)| prepared.logged);
    unforced
        .map(|append| append.lrsn)
        .chain(in_doubt)
        .fold(state.sequence.peek(), Lrsn::min)
}
