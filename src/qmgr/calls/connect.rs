//! Connecting and disconnecting, and the further contexts that a connection may begin.

use super::{open, syncpoint, wait};
use crate::{
    model::{
        index::{ContextIndex, MemberIndex, SessionIndex},
        reason::Reason,
    },
    qmgr::{state::State, tables::sessions::Program},
};

/// Which member a connection goes to.
#[derive(Clone, Copy)]
pub(crate) enum Choice<'a> {
    /// Each active one in turn.
    Any,
    /// The one of that name, or any if it is the group's.
    Named(&'a str),
    /// The same one of those that have lost the fewest links. Its clients share its private queues and its log's forces.
    BestLinked,
}

pub(crate) fn connect(state: &mut State, choice: Choice) -> Result<SessionIndex, Reason> {
    let member = choose_member(state, choice)?;
    if state.is_stopped() {
        return Err(Reason::QueueManagerNotAvailable);
    }
    state.members.count_connection(member)?;
    let context = state.contexts.begin(member);
    Ok(state.sessions.connect(member, context))
}

fn choose_member(state: &mut State, choice: Choice) -> Result<MemberIndex, Reason> {
    let mut active = state.members.active();
    let staying = active.without(state.members.quiescing());
    if !staying.is_empty() {
        active = staying;
    }
    let chosen = match choice {
        Choice::Named(name) if *name != *state.objects.catalogue().group => {
            return state
                .members
                .named(name)
                .ok_or(Reason::QueueManagerNameError);
        }
        _ if state.holds.home().is_some() => state.holds.home(),
        Choice::Any | Choice::Named(_) => {
            let linked = state.linked_members().both(active);
            state
                .members
                .next_in_turn(if linked.is_empty() { active } else { linked })
        }
        Choice::BestLinked => state
            .members
            .choose_together(active, |member| state.sysplex.links_lost_by(member)),
    };
    chosen.ok_or(Reason::QueueManagerNotAvailable)
}

/// Backs out the connection's own unit, and closes its handles. Its context is ended apart, as every context is.
pub(crate) fn disconnect(state: &mut State, session: SessionIndex) {
    if state.has_panicked() {
        return;
    }
    syncpoint::back_out_unit_in_flight(state, state.sessions[session].context());
    open::close_all(state, session);
    let session = state.sessions.disconnect(session);
    if !session.is_broken() {
        state.members.count_disconnection(session.member());
        state.members.note_departure(session.member());
    }
}

pub(crate) fn name_program(state: &mut State, session: SessionIndex, program: Program) {
    state.sessions.set_program(session, program);
}

/// Whether its member is waiting for it to go. 2009 once it is broken.
pub(crate) fn is_quiescing(state: &State, session: SessionIndex) -> Result<bool, Reason> {
    let member = state.sessions.member_of(session)?;
    Ok(state.members[member].is_quiescing())
}

/// Ends one connection from the queue manager's side, as losing its network does.
pub(crate) fn break_connection(state: &mut State, session: SessionIndex) {
    let Ok(member) = state.sessions.member_of(session) else {
        return;
    };
    let context = state.sessions[session].context();
    syncpoint::back_out_unit_in_flight(state, context);
    for handle in state.sessions[session].handles().to_vec() {
        wait::wake_handle(state, handle);
    }
    open::close_all(state, session);
    state.contexts.break_one(context);
    state.sessions.break_one(session);
    state.members.count_disconnection(member);
    state.members.note_departure(member);
}

/// Another context on the same member. It ends with that member, and may outlive its connection.
pub(crate) fn begin_context(state: &mut State, beside: ContextIndex) -> ContextIndex {
    state.contexts.begin_beside(beside)
}

/// Backs out its unit in flight. A prepared unit stays in doubt.
pub(crate) fn end_context(state: &mut State, context: ContextIndex) {
    if state.has_panicked() {
        return;
    }
    syncpoint::back_out_unit_in_flight(state, context);
    state.contexts.end(context);
}

/// Ends every connection to a member. Their units and handles stay for peer recovery to deal with.
pub(in crate::qmgr) fn break_connections(state: &mut State, member: MemberIndex) {
    state.members.forget_connections(member);
    state.sessions.break_all_on(member);
    state.contexts.break_all_on(member);
}
