//! Making a failure last: a recovery that takes a while, a queue or a structure that stays full.

use std::time::Duration;

use crate::{
    model::name::StructureName,
    qmgr::{effects::Job, error::AdminError, event::EventKind, state::State, tables::holds::Hold},
};

pub(crate) fn place(state: &mut State, hold: Hold) {
    announce(state, &hold, EventKind::Filled, "is full");
    state.holds.place(hold);
}

pub(crate) fn lift(state: &mut State, hold: &Hold) {
    state.holds.lift(hold);
    if !state.holds.has(hold) {
        announce(state, hold, EventKind::RoomFreed, "has room again");
    }
    state.effects.note_change();
}

pub(crate) fn keep_connections_on(state: &mut State, member: &str) -> Result<(), AdminError> {
    let member = state.known_member(member)?;
    state.holds.keep_connections_on(member);
    Ok(())
}

pub(crate) fn delays_recovery(state: &State, structures: &[StructureName]) -> bool {
    let mut holds = structures.iter().cloned().map(Hold::Recovery);
    holds.any(|hold| state.holds.has(&hold))
}

/// Has a rebuild of the admin structure that has just begun take at least this long.
pub(crate) fn prolong_admin_rebuild(state: &mut State, span: Duration) {
    if state.admin.is_being_rebuilt() {
        let until = state.admin.paused_until().max(state.now + span);
        state.admin.lose(until);
        state.pauses_end = state.pauses_end.max(until);
        state.effects.start(Job::Resume(until));
    }
}

fn announce(state: &mut State, hold: &Hold, kind: EventKind, news: &str) {
    let (object, name): (_, &str) = match hold {
        Hold::FullQueue(name) => ("queue", name),
        Hold::FullStructure(name) => ("structure", name),
        Hold::Recovery(_) => return,
    };
    state.publish(kind, name, format!("{object} {name} {news}"));
}
