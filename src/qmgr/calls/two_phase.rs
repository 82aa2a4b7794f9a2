//! Two-phase commit: preparing a unit, and resolving one that is in doubt.

use std::task::Waker;

use super::{log, syncpoint};
use crate::{
    log::record::{MAX_XID_BYTES, Record},
    model::{
        index::{ContextIndex, MemberIndex, UnitIndex},
        name::MemberName,
        reason::Reason,
        space::ADMIN_ENTRIES_PER_MEMBER,
        work::Work,
    },
    qmgr::{
        error::CommitError,
        request::Resolution,
        state::State,
        tables::{
            log_queue::{Buffering, Force},
            members::MemberState,
            units::Phase,
        },
    },
};

/// Who decides a prepared unit.
#[derive(Clone, Copy)]
pub(crate) enum Resolver<'a> {
    /// The context that prepared it, through its own member.
    Context(ContextIndex),
    /// Whoever knows its name, through any member.
    Operator { xid: &'a str },
}

pub(crate) enum Resolving {
    /// A prepare or another resolution is on its way to a log. Try again after a force.
    NotYet,
    /// It had no persistent work.
    Done,
    Appended(Force, MemberName),
}

/// Why a unit was not resolved.
pub(crate) enum Unresolved {
    NoSuchUnit,
    NoMember,
    /// The member ended meanwhile, and its log decides whether the unit is still in doubt.
    MemberEnded(MemberName),
}

/// Gives the force to wait for, if the unit has persistent work.
pub(crate) fn prepare(
    state: &mut State,
    context: ContextIndex,
    xid: &str,
    waker: &Waker,
    work: &mut Work,
) -> Result<Option<Force>, CommitError> {
    let member = state.contexts[context]
        .member()
        .map_err(CommitError::BackedOut)?;
    let is_taken = state
        .units
        .find_prepared(|prepared| prepared.xid == xid)
        .is_some();
    if is_taken
        || !(1..=MAX_XID_BYTES).contains(&xid.len())
        || state.contexts[context].prepared().is_some()
    {
        return Err(CommitError::Refused(Reason::OptionsError));
    }
    if state.units.prepared().count() >= state.members.len() * ADMIN_ENTRIES_PER_MEMBER {
        return Err(CommitError::Refused(Reason::StorageMediumFull));
    }
    let unit = syncpoint::take_unit_in_flight(state, context)?;
    let unit = unit.unwrap_or_else(|| state.units.begin(member));
    let logged = state.units[unit]
        .is_persistent()
        .then(|| state.sequence.peek());
    let serial = state.units.name(unit, xid.to_owned(), logged);
    state.contexts[context].set_prepared(Some(serial));
    state.admin.write(work);
    if logged.is_none() {
        state.units.set_phase(unit, Phase::InDoubt);
        return Ok(None);
    }
    work.logged_commits += 1;
    Ok(Some(log::append_unit(state, unit, waker)))
}

pub(crate) fn resolve(
    state: &mut State,
    resolver: Resolver,
    resolution: Resolution,
    work: &mut Work,
) -> Result<Resolving, Unresolved> {
    let (member, unit) = find(state, resolver)?;
    if state.units[unit].phase() != Phase::InDoubt {
        return match stuck_log_holding(state, unit) {
            Some(member) => Err(Unresolved::MemberEnded(member)),
            None => Ok(Resolving::NotYet),
        };
    }
    let commit = resolution == Resolution::Commit;
    syncpoint::meter(state, unit, work);
    let Some(prepared_at) = state.units[unit]
        .prepared()
        .and_then(|prepared| prepared.logged)
    else {
        syncpoint::finish(state, unit, commit);
        return Ok(Resolving::Done);
    };
    work.logged_commits += 1;
    state.units.set_phase(unit, Phase::Resolving { commit });
    let record = Record::Resolution {
        unit: prepared_at,
        committed: commit,
    };
    let force = log::append_as(
        state,
        member,
        vec![record],
        Some(unit),
        Buffering::Everything,
    );
    Ok(Resolving::Appended(
        force,
        state.members[member].name().clone(),
    ))
}

/// Lets a context begin a new unit, whatever has become of the one that it prepared.
pub(crate) fn forget_prepared(state: &mut State, context: ContextIndex) {
    state.contexts[context].set_prepared(None);
}

/// The member to log the decision, and the unit.
fn find(state: &State, resolver: Resolver) -> Result<(MemberIndex, UnitIndex), Unresolved> {
    let (member, unit) = match resolver {
        Resolver::Context(context) => {
            let context = &state.contexts[context];
            let unit = state
                .units
                .find_prepared(|prepared| Some(prepared.serial) == context.prepared());
            (context.member().ok(), unit)
        }
        Resolver::Operator { xid } => {
            let unit = state.units.find_prepared(|prepared| prepared.xid == xid);
            (state.linked_members().first(), unit)
        }
    };
    Ok((
        member.ok_or(Unresolved::NoMember)?,
        unit.ok_or(Unresolved::NoSuchUnit)?,
    ))
}

/// The member whose log could not be sealed, if the unit's latest append is in it.
fn stuck_log_holding(state: &State, unit: UnitIndex) -> Option<MemberName> {
    let mut stuck = state
        .members
        .values()
        .filter(|member| matches!(member.state(), MemberState::Unsealed(_)));
    let holder = stuck.find(|member| {
        member
            .log()
            .unforced()
            .iter()
            .any(|append| append.unit == Some(unit))
    })?;
    Some(holder.name().clone())
}
