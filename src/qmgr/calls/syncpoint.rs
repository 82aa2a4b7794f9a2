//! Units of work: gathering operations, committing or backing out, and applying the outcome.

use std::task::Waker;

use super::{log, room, wait};
use crate::{
    facility::{Hold, MultipleEntry},
    model::{
        index::{ContextIndex, MemberIndex, UnitIndex},
        reason::Reason,
        work::Work,
    },
    qmgr::{
        error::CommitError,
        marks::Mark,
        state::State,
        tables::{
            disk_room::REMOVAL_RECORD_BYTES,
            log_queue::Force,
            units::{Operation, OperationKind, Phase},
        },
    },
};

/// Gives the force to wait for, if the unit has persistent work. Otherwise it has taken effect.
#[inline]
pub(crate) fn commit(
    state: &mut State,
    context: ContextIndex,
    waker: &Waker,
    work: &mut Work,
) -> Result<Option<Force>, CommitError> {
    let Some(unit) = take_unit_in_flight(state, context)? else {
        return Ok(None);
    };
    meter(state, unit, work);
    if state.units[unit].is_persistent() {
        work.logged_commits += 1;
        return Ok(Some(log::append_unit(state, unit, waker)));
    }
    finish(state, unit, true);
    Ok(None)
}

pub(crate) fn back_out(
    state: &mut State,
    context: ContextIndex,
    work: &mut Work,
) -> Result<(), Reason> {
    state.contexts[context].member()?;
    if let Some(unit) = state.contexts[context].unit() {
        meter(state, unit, work);
    }
    back_out_unit_in_flight(state, context);
    Ok(())
}

/// Backs out without counting that against the messages got.
pub(crate) fn withdraw(state: &mut State, context: ContextIndex) {
    if let Some(unit) = state.contexts[context].unit() {
        state.units.set_counts_back_outs(unit, false);
    }
    back_out_unit_in_flight(state, context);
}

/// For the unit in flight and later ones, whatever backs them out.
pub(crate) fn count_back_outs(state: &mut State, context: ContextIndex, counts: bool) {
    let context = &mut state.contexts[context];
    context.set_counts_back_outs(counts);
    if let Some(unit) = context.unit() {
        state.units.set_counts_back_outs(unit, counts);
    }
}

/// 2009 once the context's member has ended, and 2003 once a failure has backed out its unit.
pub(crate) fn check(state: &State, context: ContextIndex) -> Result<(), Reason> {
    let context = &state.contexts[context];
    context.member()?;
    if context.is_rollback_only() {
        Err(Reason::BackedOut)
    } else {
        Ok(())
    }
}

/// Makes the unit of `from` part of that of `into`, on the same member. If a failure has undone one, neither commits.
pub(crate) fn merge(
    state: &mut State,
    into: ContextIndex,
    from: ContextIndex,
) -> Result<(), Reason> {
    let member = state.contexts[into].member()?;
    assert_eq!(
        state.contexts[from].member()?,
        member,
        "a unit of work is in one member's log"
    );
    match (state.contexts[into].unit(), state.contexts[from].unit()) {
        (Some(kept), Some(merged)) => {
            room::check_unit(state, into, state.units[merged].unlogged_bytes())?;
            state.units.merge(kept, merged);
        }
        (None, Some(moved)) => state.contexts[into].set_unit(moved),
        (_, None) => {}
    }
    state.contexts[from].take_unit();
    if state.contexts[from].is_rollback_only() {
        state.contexts[from].set_rollback_only(false);
        state.contexts[into].set_rollback_only(true);
    }
    Ok(())
}

/// Makes the get that `from` made last the unit of `into`, which has none.
pub(crate) fn split_last_get(
    state: &mut State,
    into: ContextIndex,
    from: ContextIndex,
) -> Result<(), Reason> {
    let member = state.contexts[from].member()?;
    if let Some(unit) = state.contexts[from].unit()
        && let [_, .., get] = *state.units[unit].operations()
    {
        assert_eq!(get.kind, OperationKind::Get, "only a get is split off");
        let log_bytes = if get.persistent {
            REMOVAL_RECORD_BYTES
        } else {
            0
        };
        let last = state.units[unit].operations().len() - 1;
        state.units.remove_at(unit, last, log_bytes);
        enlist(state, into, member, get, log_bytes);
        return Ok(());
    }
    let rollback_only = state.contexts[from].is_rollback_only();
    state.contexts[into].set_rollback_only(rollback_only);
    if let Some(unit) = state.contexts[from].take_unit() {
        state.contexts[into].set_unit(unit);
    }
    Ok(())
}

/// Adds an operation to a context's unit, which it begins if need be.
#[inline]
pub(super) fn enlist(
    state: &mut State,
    context: ContextIndex,
    member: MemberIndex,
    operation: Operation,
    log_bytes: u64,
) {
    let context = &mut state.contexts[context];
    assert_eq!(
        context.member(),
        Ok(member),
        "a context works through its own member"
    );
    let unit = context.unit().unwrap_or_else(|| {
        let unit = state.units.begin(member);
        context.set_unit(unit);
        unit
    });
    state
        .units
        .set_counts_back_outs(unit, context.counts_back_outs());
    state.units.add(unit, operation, log_bytes);
}

/// Persistent work outside syncpoint is a unit of its own.
pub(super) fn commit_alone(
    state: &mut State,
    context: ContextIndex,
    member: MemberIndex,
    operation: Operation,
    log_bytes: u64,
    waker: &Waker,
    work: &mut Work,
) -> Force {
    let unit = state.units.begin(member);
    state
        .units
        .set_counts_back_outs(unit, state.contexts[context].counts_back_outs());
    state.units.add(unit, operation, log_bytes);
    meter(state, unit, work);
    work.logged_commits += 1;
    log::append_unit(state, unit, waker)
}

/// A syncpoint writes to the admin structure, and has each structure move its puts and delete its gets.
#[inline]
pub(super) fn meter(state: &mut State, unit: UnitIndex, work: &mut Work) {
    state.admin.write(work);
    let mut puts = MultipleEntry::default();
    let mut gets = MultipleEntry::default();
    for operation in state.units[unit].operations() {
        let request = match operation.kind {
            OperationKind::Put => &mut puts,
            OperationKind::Get => &mut gets,
        };
        state.facility.include(request, operation.entry.list, work);
    }
}

/// The context's unit, if it has one that may go forward.
#[inline]
pub(super) fn take_unit_in_flight(
    state: &mut State,
    context: ContextIndex,
) -> Result<Option<UnitIndex>, CommitError> {
    state.contexts[context]
        .member()
        .map_err(CommitError::BackedOut)?;
    if state.contexts[context].is_rollback_only() {
        back_out_unit_in_flight(state, context);
        return Err(CommitError::BackedOut(Reason::BackedOut));
    }
    Ok(state.contexts[context].take_unit())
}

pub(in crate::qmgr) fn back_out_unit_in_flight(state: &mut State, context: ContextIndex) {
    let context = &mut state.contexts[context];
    context.set_rollback_only(false);
    if let Some(unit) = context.take_unit() {
        finish(state, unit, false);
    }
}

/// Moves a unit on, now that its log has said whether its latest append is durable.
#[inline]
pub(in crate::qmgr) fn decide(state: &mut State, unit: UnitIndex, durable: bool) {
    match (state.units[unit].phase(), durable) {
        (Phase::Committing, _) => finish(state, unit, durable),
        (Phase::Preparing, false) => finish(state, unit, false),
        (Phase::Resolving { commit }, true) => finish(state, unit, commit),
        (Phase::Preparing, true) | (Phase::Resolving { .. }, false) => {
            state.units.set_phase(unit, Phase::InDoubt)
        }
        (Phase::InFlight | Phase::InDoubt, _) => {
            unreachable!("such a unit has no append outstanding")
        }
    }
}

/// Makes a unit's outcome visible, on every list that is still in the epoch that the unit knew.
#[inline]
pub(in crate::qmgr) fn finish(state: &mut State, unit: UnitIndex, committed: bool) {
    let unit = state.units.remove(unit);
    for &operation in unit.operations() {
        if state.facility.is_current(operation.entry.list) {
            apply(state, operation, committed, unit.counts_back_outs());
        } else if committed && operation.persistent {
            state.mark(Mark::CommitOutlivedStructure);
        }
    }
    if let Some(prepared_at) = unit.prepared().and_then(|prepared| prepared.logged) {
        state.structures.note_resolution(prepared_at, committed);
    }
}

#[inline]
pub(in crate::qmgr) fn apply(
    state: &mut State,
    operation: Operation,
    committed: bool,
    counts_back_out: bool,
) {
    let entry = operation.entry;
    match (operation.kind, committed) {
        (OperationKind::Put, false) | (OperationKind::Get, true) => {
            state.facility.delete(entry);
            return;
        }
        (OperationKind::Get, false) if counts_back_out => {
            let returned = state.facility.entry_mut(entry);
            returned.backouts = returned.backouts.saturating_add(1);
        }
        (OperationKind::Put, true) | (OperationKind::Get, false) => {}
    }
    state.facility.move_to(entry, Hold::Available);
    wait::announce(state, entry);
}
