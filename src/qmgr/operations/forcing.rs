//! The steps of a member's log writer.

use std::task::{Poll, Waker};

use super::failure;
use crate::{
    log::{
        error::StorageError,
        record::{PendingRecord, Record},
        segment::Location,
    },
    model::name::MemberName,
    qmgr::{
        calls::{log, syncpoint},
        error::AdminError,
        event::EventKind,
        state::State,
        tables::{
            log_queue::{Batch, Force},
            members::{EndedBy, MemberKey},
        },
    },
};

/// What a batch came to.
#[derive(Clone, Copy)]
pub(crate) struct Written {
    pub batch: Batch,
    pub real_bytes: u64,
    /// On modelled hardware.
    pub nanos: u64,
}

/// The writer's next step, or `None` once its member has ended.
#[inline]
pub(crate) fn take_batch(
    state: &mut State,
    member: MemberKey,
    records: &mut Vec<PendingRecord>,
    writer: &Waker,
) -> Poll<Option<Batch>> {
    if !state.members.is_running(member) {
        return Poll::Ready(None);
    }
    match state
        .members
        .log_mut(member.index)
        .take_batch(records, &state.costs.log_limits, writer)
    {
        Some(batch) => Poll::Ready(Some(batch)),
        None => Poll::Pending,
    }
}

/// Applies the units of a batch that is durable, and only then answers their callers. For a member that has been
/// fenced meanwhile this does nothing, and peer recovery reads the outcome.
#[inline]
pub(crate) fn apply_forced(
    state: &mut State,
    member: MemberKey,
    written: Written,
    copies: &mut Vec<Location>,
) {
    if !state.members.is_running(member) {
        return;
    }
    state.members.log_mut(member.index).note_write(
        written.batch.write,
        written.real_bytes,
        written.nanos,
    );
    state.disk.note_written(written.real_bytes);
    for _ in 0..written.batch.appends {
        let append = state.members.log_mut(member.index).pop_forced(copies);
        if let Some(unit) = append.unit {
            state.commit_times.record(state.now.nanos_since(append.at));
            syncpoint::decide(state, unit, true);
        }
        if let Some(caller) = append.waker {
            state.effects.wake(caller);
        }
    }
    state.effects.note_force();
}

/// A failed write or sync ends the member.
pub(crate) fn fail_log(state: &mut State, member: MemberKey, error: &StorageError) {
    if !state.members.is_running(member) {
        return;
    }
    let name = state.members[member.index].name().clone();
    state.publish(
        EventKind::LogFailed,
        &name,
        format!("{name} cannot write its log: {error}"),
    );
    failure::end_member(state, member.index, &format!("its log failed: {error}"));
    state.members.set_ended_by(member.index, EndedBy::Log);
}

/// Has a member log `bytes` for work that is not emulated. If `filled`, it really writes them.
pub(crate) fn append_other_work(
    state: &mut State,
    member: &str,
    bytes: u64,
    filled: bool,
) -> Result<(Force, MemberName), AdminError> {
    let member = state
        .members
        .named(member)
        .filter(|&member| state.members[member].is_active());
    let member = member.ok_or(AdminError::NoMember)?;
    let force = log::append(state, member, vec![Record::Other { bytes, filled }]);
    Ok((force, state.members[member].name().clone()))
}

/// Whether an active member has appends that are not applied yet.
pub(crate) fn is_committing(state: &State) -> bool {
    state
        .members
        .values()
        .any(|member| member.is_active() && !member.log().unforced().is_empty())
}

pub(crate) fn set_free_disk(state: &mut State, bytes: u64) {
    state.disk.set_free(bytes);
}
