//! STOP QMGR MODE(QUIESCE): a member asks its MQI programs to finish, and stops once they have.

use super::failure;
use crate::{
    model::index::MemberIndex,
    qmgr::{calls::wait, error::AdminError, event::EventKind, state::State},
};

pub(crate) fn begin(state: &mut State, name: &str) -> Result<(), AdminError> {
    let member = state.known_member(name)?;
    if !state.members[member].is_active() || state.members[member].is_quiescing() {
        return Ok(());
    }
    state.members.quiesce(member);
    let sessions = state
        .sessions
        .iter()
        .filter(|(_, session)| session.member() == member);
    let handles: Vec<_> = sessions
        .flat_map(|(_, session)| session.handles())
        .copied()
        .collect();
    for handle in handles {
        wait::wake_handle(state, handle);
    }
    if has_programs(state, member) {
        let text = format!("{name} is quiescing, and stops once its programs have disconnected");
        state.publish(EventKind::MemberQuiescing, name, text);
    }
    Ok(())
}

pub(super) fn stop_deserted_members(state: &mut State) {
    for member in state.members.quiescing().iter() {
        if !has_programs(state, member) {
            failure::stop_on_request(state, member);
        }
    }
}

fn has_programs(state: &State, member: MemberIndex) -> bool {
    state.sessions.iter().any(|(_, session)| {
        session.member() == member && !session.is_broken() && session.program().is_some()
    })
}
